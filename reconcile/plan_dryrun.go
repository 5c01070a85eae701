package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// errUnchecked says that the server gave no verdict, and the plan says why.
var errUnchecked = errors.New("not checked with the server")

type dryRunKey struct {
	object  objectKey
	digest  uint64
	manager string
}

type dryRunResult struct {
	reply *unstructured.Unstructured
	err   error
}

// dryRun asks the server, once, what an apply would do.
func (p *planner) dryRun(ctx context.Context, kind *kinds.Kind, object map[string]any, options kube.WriteOptions) (*unstructured.Unstructured, error) {
	key := keyOf(wrap(object))
	place := objectKey{kind: key.kind, namespace: key.namespace}
	switch _, denied := p.denied.Load(place); {
	case p.opts.Local:
		p.noteUnchecked("compared locally (--local): defaults, validation and admission were not checked")
		return nil, errUnchecked
	case p.coming[key.kind]:
		p.noteUnchecked(fmt.Sprintf("%s objects were compared locally: the server does not have their planned CRD", key.kind.Kind))
		return nil, errUnchecked
	case denied:
		return nil, errUnchecked
	}

	options.DryRun = true
	result, _ := p.dryRuns.get(dryRunKey{key, digest(object), options.Manager + fmt.Sprint(options.Force)}, func() (dryRunResult, error) {
		reply, err := p.client.Apply(ctx, key.at(kind), object, options)
		return dryRunResult{reply, err}, nil
	})
	if fault.LacksRight(result.err) && !fault.LacksRightToCreate(result.err) {
		p.denied.Store(place, true)
	}
	if fault.LacksRight(result.err) || fault.IsDryRunUnsupported(result.err) {
		p.noteUnchecked(fmt.Sprintf("%s objects were compared locally, without validation or admission: %s", key.kind.Kind, fault.Describe(result.err)))
		return nil, errUnchecked
	}
	return result.reply, result.err
}

// A prediction is what applying a child would lead to.
type prediction struct {
	// after may hold unknown values. It is a local guess unless verified.
	after    map[string]any
	changes  []delta.Change
	verified bool
	// firstStatus is the status that the server gives a new object.
	firstStatus any
	// refusal is the server's no; failure is its not answering.
	refusal, failure error
}

// predict asks the server about a child, and falls back on the local comparison.
func (d *draft) predict(ctx context.Context, f *finding) prediction {
	kind := f.kind()
	guess := prediction{after: asForecast(ctx, f).Object, changes: f.changes}
	if f.live != nil {
		if patch := childApplier(kind).Fixup(f.desired, f.live.Object); patch != nil {
			return d.predictFixup(ctx, f, patch, guess)
		}
	}

	sendable, complete := withoutUnknowns(f)
	reply, err := d.planner.dryRun(ctx, kind, sendable, childWrite)
	switch {
	case errors.Is(err, errUnchecked):
		guess.refusal = d.refusedLocally(f, guess.after)
	case fault.IsNamespaceMissing(err) && d.awaitsNamespace(f.key.namespace):
		d.planner.noteUnchecked(fmt.Sprintf("objects in the namespace %s were not checked with the server: it does not exist yet", f.key.namespace))
	case fault.IsRefusal(err) && !complete:
		d.planner.noteUnchecked(fmt.Sprintf("%s objects that hold values known only after apply were not checked with the server", f.key.kind.Kind))
	case fault.IsRefusal(err):
		guess.refusal = err
	case err != nil:
		guess.failure = err
	default:
		return verifiedPrediction(f, reply)
	}
	return guess
}

func verifiedPrediction(f *finding, reply *unstructured.Unstructured) prediction {
	kind, verified := f.kind(), prediction{after: reply.Object, verified: true}
	if f.live != nil {
		unknown := slices.DeleteFunc(slices.Clone(f.changes), func(c delta.Change) bool { return !field.HasUnknown(c.Desired) })
		verified.changes = slices.DeleteFunc(childApplier(kind).Between(f.desired, f.live.Object, reply.Object), func(c delta.Change) bool {
			return slices.ContainsFunc(unknown, func(u delta.Change) bool { return u.Path.Overlaps(c.Path) })
		})
		verified.changes = append(verified.changes, unknown...)
	}
	if field.HasUnknown(f.desired) {
		verified.after = childApplier(kind).Forecast(f.desired, reply.Object)
	}
	switch {
	case f.live == nil:
		verified.after, verified.firstStatus = delta.MarkAllocated(kind, f.desired, verified.after), reply.Object["status"]
	case len(verified.changes) > 0:
		verified.after = metadataPath("resourceVersion").With(verified.after, field.Unknown)
	}
	return verified
}

// predictFixup serves the edits that take a patch before the apply. Two dry
// runs cannot be chained, so the server checks the patch alone.
func (d *draft) predictFixup(ctx context.Context, f *finding, patch []byte, guess prediction) prediction {
	patched, err := delta.ApplyFixup(f.live.Object, patch)
	if err != nil {
		return guess
	}
	guess.after = metadataPath("resourceVersion").With(childApplier(f.kind()).Forecast(f.desired, patched), field.Unknown)
	d.planner.noteUnchecked(fmt.Sprintf("%s takes a patch and then an apply, which a dry run cannot chain: compared locally", f.ref()))
	if !d.planner.opts.Local {
		options := kube.WriteOptions{Manager: applyset.ChildManager, DryRun: true}
		if _, err := d.client.Patch(ctx, f.key.at(f.kind()), patch, options); fault.IsRefusal(err) && !fault.LacksRight(err) {
			guess.refusal = err
		}
	}
	return guess
}

// refusedLocally validates an instance of a graph whose CRD is not there to do it.
func (d *draft) refusedLocally(f *finding, after map[string]any) error {
	inner := d.planner.graphs[f.key.kind]
	if inner == nil || inner.graph == nil || !d.planner.coming[f.key.kind] {
		return nil
	}
	admitter, err := inner.admitter()
	if err != nil {
		return nil
	}
	normalized, _ := admitter.Normalize(statusPath.Without(after))
	if violations := admitter.Validate(normalized); len(violations) > 0 {
		return apierrors.NewBadRequest(andMore(violations[0].Path.String()+": "+violations[0].Message, len(violations)))
	}
	return nil
}

// withoutUnknowns returns an object that the server can judge: each unknown
// value is the live one, or left out. It is complete if none had to be left out.
func withoutUnknowns(f *finding) (object map[string]any, complete bool) {
	object, complete = f.desired, true
	if id := metadataPath("labels", applyset.LabelInstanceID); f.shared[applyset.LabelInstanceID] == field.Unknown {
		object = id.With(object, "unknown")
	}
	for _, path := range slices.Backward(f.child.Unknown) {
		if value, found := path.Get(content(f.live)); found {
			object = path.With(object, value)
		} else {
			object, complete = path.Without(object), false
		}
	}
	return object, complete
}

// contentOf returns an object without bookkeeping, or nil for nil.
func contentOf(kind *kinds.Kind, object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	return delta.Content(kind, object)
}
