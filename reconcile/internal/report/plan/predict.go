package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A prediction is what applying a child would lead to.
type prediction struct {
	// after may hold unknown values. verified is set if it comes from a dry run, and open if the server may add defaults to it.
	after          map[string]any
	changes        []delta.Change
	verified, open bool
	// firstStatus is the status that the server gives a new object.
	firstStatus any
	// refusal is set if the server rejects the apply. failure is set if the request failed for another reason.
	refusal, failure error
}

// predict returns the result of a child's apply, which also fails if kro lacks a right for it.
func (ip *instancePlanner) predict(ctx context.Context, c *assess.Child) prediction {
	lacksRight := ip.checkRightsToApply(ctx, c)
	p := ip.predictWrite(ctx, c)
	if p.failure == nil && p.refusal == nil && (c.Live == nil || len(p.changes) > 0) {
		p.refusal = lacksRight()
	}
	return p
}

// predictWrite sends a dry run for a child, and falls back on the local forecast.
func (ip *instancePlanner) predictWrite(ctx context.Context, c *assess.Child) prediction {
	server, applier := ip.planner.server, c.Applier()
	forecast := assess.AsForecast(ctx, c)
	guess := prediction{after: forecast.Object, open: forecast.Open, changes: c.Changes}
	if c.Live != nil {
		if patch := applier.Fixup(c.Desired(), c.Live.Object); patch != nil {
			return ip.predictFixup(ctx, c, patch, guess)
		}
	}

	sendable, complete := withoutUnknowns(c)
	applied, err := server.write(ctx, dryRun{by: applier, object: sendable, live: c.Live, force: true})
	switch {
	case errors.Is(err, errUnchecked):
	case fault.IsNamespaceMissing(err) && ip.willHaveNamespace(c.Key.Namespace):
		server.noteUnchecked("objects in the namespace %s were not checked with the server: the namespace does not exist yet", c.Key.Namespace)
	case apierrors.IsNotFound(err) && !fault.IsNamespaceMissing(err) && c.Key.Kind.Group == rbacv1.GroupName:
		server.noteCheckable("%s objects were not checked with the server: binding a role that does not exist yet needs the verb bind", c.Key.Kind.Kind)
	case fault.IsRefusal(err) && !complete:
		server.noteUnchecked("%s objects that hold values known only after apply were not checked with the server", c.Key.Kind.Kind)
	case fault.IsRefusal(err):
		guess.refusal = err
		return guess
	case err != nil:
		guess.failure = err
		return guess
	default:
		return verified(c, applied.Object)
	}
	guess.refusal = ip.refusedLocally(ctx, c, object.Unwrap(c.Live))
	return guess
}

// willHaveNamespace reports whether a namespace that does not exist is about to be created, or is needed by the instance itself.
func (ip *instancePlanner) willHaveNamespace(name string) bool {
	return name == ip.key.Namespace || ip.planner.source.change.Namespace(name).After != nil || ip.others.createsNamespace(name)
}

func verified(c *assess.Child, applied map[string]any) prediction {
	if c.Live != nil {
		applied = delta.MarkNewlyAllocated(c.Kind(), c.Desired(), c.Live.Object, applied)
	}
	applier, p := c.Applier(), prediction{after: applied, verified: true}
	if field.HasUnknown(c.Desired()) {
		p.after = assess.Forecast(applier, c.Desired(), applied).Object
	}
	if c.Live == nil {
		p.after, p.firstStatus = delta.MarkAllocated(c.Kind(), c.Desired(), p.after), applied["status"]
		return p
	}
	unknown := slices.DeleteFunc(slices.Clone(c.Changes), func(change delta.Change) bool { return !field.HasUnknown(change.Desired) })
	undecided := delta.IndexOf(unknown)
	known := slices.DeleteFunc(c.ChangesTo(applied), func(change delta.Change) bool { return undecided.Overlaps(change.Path) })
	p.changes = slices.Concat(known, unknown)
	if len(p.changes) > 0 {
		p.after = object.MetadataPath("resourceVersion").With(p.after, field.Unknown)
	}
	return p
}

// predictFixup predicts a change that needs a patch before the apply. Dry runs cannot be chained, so
// the server checks only the patch.
func (ip *instancePlanner) predictFixup(ctx context.Context, c *assess.Child, patch []byte, guess prediction) prediction {
	patched, err := delta.ApplyFixup(c.Live.Object, patch)
	if err != nil {
		return guess
	}
	guess.after = object.MetadataPath("resourceVersion").With(assess.Forecast(c.Applier(), c.Desired(), patched).Object, field.Unknown)
	guess.refusal = cmp.Or(ip.planner.server.refusesPatch(ctx, c, patch), ip.refusedLocally(ctx, c, patched))
	ip.planner.server.noteUnchecked("%s was compared locally: it needs a patch and then an apply, and a dry run can check only one request", c.Ref())
	return guess
}

// refusedLocally validates the apply of a child to old, which may be nil, when the server cannot be asked.
func (ip *instancePlanner) refusedLocally(ctx context.Context, c *assess.Child, old map[string]any) error {
	if kind := c.Kind(); kind.Schema == nil && c.Action.IsChange() {
		ip.planner.server.noteCheckable("the fields of %s objects: there is no schema for them; give their CRD with -f", kind.GVK.Kind)
	}
	_, violations := c.Admit(ip.planner.source.set.Admitter(ctx, c.Kind().GVK), c.Desired(), old)
	return assess.Refusal(violations)
}

// withoutUnknowns returns an object that can be sent in a dry run: each unknown value is replaced with
// the live value, or else omitted. complete is false if a value was omitted.
func withoutUnknowns(c *assess.Child) (sendable map[string]any, complete bool) {
	sendable, complete = c.Desired(), true
	if applyset.Label(object.Wrap(sendable), applyset.LabelInstanceID) == field.Unknown {
		sendable = object.WithLabels(sendable, map[string]string{applyset.LabelInstanceID: "unknown"})
	}
	draft := field.Draft{Object: sendable}
	for _, path := range slices.Backward(c.Rendered.Unknown) {
		if value, found := path.Get(object.Unwrap(c.Live)); found {
			draft.Set(path, value)
		} else {
			draft.Remove(path)
			complete = false
		}
	}
	return draft.Object, complete
}
