package assess

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// An Outlook is how an instance will stand once what is due has been done.
type Outlook struct {
	// Verdict is ready, waiting or failed. It is unknown where the instance only
	// waits for what others will make of a new or changed child.
	Verdict api.State
	// Why explains any other verdict than ready.
	Why string
	// Status is the one that goes with the verdict, and First that of the next pass. Either
	// is nil where none would be written, and has unknown values where only the applies can tell.
	Status, First map[string]any
	// Failures holds what goes wrong in the status's own expressions.
	Failures Obstacles
}

// Outlook takes what a removal adds to the obstacles. The phase must be Converging.
func (a *Assessment) Outlook(ctx context.Context, removing Obstacles) Outlook {
	if a.Halt.Holds() {
		status := a.Status(ctx, a.Obstacles)
		fields := a.AsForecast(status, false)
		return outlookOf(fields, fields, a.Obstacles, status.Obstacles)
	}
	rehearsal, settled := a.Rehearse(ctx), a.afterControllers(ctx)
	passing, lasting := slices.Concat(rehearsal.Obstacles(a.Mask), removing), slices.Concat(settled.Obstacles(a.Mask), removing)
	next := a.Status(ctx, passing)
	first := a.AsForecast(next, rehearsal.inDoubt() != nil)
	if atRest := rehearsal == a.Walk && settled == a.Walk && a.Walk.inDoubt() == nil; atRest || len(lasting) > 0 {
		return outlookOf(first, first, lasting, next.Obstacles)
	}

	ahead := settled.obstaclesAhead(a.Mask)
	inDoubt := rehearsal.inDoubt()
	waits := len(ahead) == 0 && (len(passing) > 0 || inDoubt != nil)
	final := a.project(a.Walk, ahead)
	if settled != a.Walk && final.Fields != nil && a.Instance.Compiled.Graph.HasConditions() {
		final.Fields["conditions"] = a.project(settled, ahead).Fields["conditions"]
	}
	o := outlookOf(a.AsForecast(final, waits), first, ahead, final.Obstacles)
	switch {
	case !waits || len(o.Failures) > 0:
	case len(passing) > 0:
		o.Verdict, o.Why = api.StateUnknown, passing.Summary()
	default:
		o.Verdict, o.Why = api.StateUnknown, inDoubt.Node.ID+": "+inDoubt.Why
	}
	return o
}

// Left returns the instance as passes would leave it: marked, with its inventory and its status.
func (a *Assessment) Left(ctx context.Context) *unstructured.Unstructured {
	in := a.Instance
	content := in.Compiled.Normalize(in.Marked(a.Reach).Object)
	if status := a.Outlook(ctx, nil).Status; status != nil {
		content = object.StatusPath.With(content, status)
	}
	return object.Wrap(content)
}

func outlookOf(status, first map[string]any, met, failures Obstacles) Outlook {
	o := Outlook{Verdict: api.StateReady, Status: status, First: first, Failures: failures}
	switch unready, found := UnreadyCondition(map[string]any{"status": status}); {
	case met.Failed():
		o.Verdict, o.Why = api.StateFailed, met.Summary()
	case len(failures) > 0 && status == nil:
		o.Verdict, o.Why = api.StateFailed, failures[0].Message+"; the stored status stays as it is, and so goes stale"
	case len(failures) > 0:
		o.Verdict, o.Why = api.StateFailed, failures[0].Message
	case len(met) > 0:
		o.Verdict, o.Why = api.StateWaiting, met.Summary()
	case found:
		o.Verdict, o.Why = api.StateWaiting, "its own condition is "+unready.Type+"="+unready.Status
	}
	return o
}

// StoredVerdict is what an instance's status says: ready, waiting or failed.
func StoredVerdict(instance *unstructured.Unstructured) api.State {
	switch _, unready := UnreadyCondition(instance.Object); {
	case object.State(instance) == StateError:
		return api.StateFailed
	case object.State(instance) != StateActive || unready:
		return api.StateWaiting
	}
	return api.StateReady
}

// UnreadyCondition returns the condition Ready unless it is True. A definition can have one of its own.
func UnreadyCondition(instance map[string]any) (c object.Condition, found bool) {
	for _, entry := range object.ConditionEntries(instance) {
		if c = object.ReadCondition(entry); c.Type == "Ready" && c.Status != "True" {
			return c, true
		}
	}
	return c, false
}

// afterControllers repeats a speculative walk as it would go once other controllers have acted. What
// they report of a changed child is unknown, so whatever is still not ready will stay so.
func (a *Assessment) afterControllers(ctx context.Context) *Walk {
	if !a.view.Speculate || !slices.ContainsFunc(a.Walk.Children, func(c *Child) bool { return c.Action.NeedsApply() || c.Settled != nil }) {
		return a.Walk
	}
	return a.Replay(ctx, true, func(_ graph.Child, s ObservedChild) graph.Observed {
		if s.Child != nil && s.Child.Settled == nil && s.Observed.Err == nil && s.Child.upsetsStatus(s.Observed.Object) {
			s.Observed.Object, s.Observed.Forecast = object.StatusPath.With(s.Observed.Object, field.Unknown), true
		} else if s.Child != nil {
			return *cmp.Or(s.Child.Settled, &s.Observed)
		}
		return s.Observed
	})
}

// upsetsStatus reports whether going over to a state gives the child's controller something to do.
func (c *Child) upsetsStatus(after map[string]any) bool {
	if c.Live == nil || !c.Action.NeedsApply() || !c.Kind().HasStatus && (c.Live.Object["status"] == nil || c.Desired()["status"] != nil) {
		return false
	}
	orders := func(content map[string]any) uint64 {
		generation, _ := object.MetadataPath("generation").Get(content)
		content = maps.Clone(content)
		content["metadata"], content["status"] = generation, nil
		return object.Digest(content)
	}
	return orders(c.Live.Object) != orders(after)
}

// inDoubt returns the first node of which only an apply can tell if it is ready, or nil.
func (w *Walk) inDoubt() *graph.NodeResult {
	if i := slices.IndexFunc(w.Nodes, func(n graph.NodeResult) bool { return n.Undecided || n.State == graph.Deferred }); i >= 0 {
		return &w.Nodes[i]
	}
	return nil
}

// AsForecast returns a status as the server would store it, or nil if none is written. With inDoubt,
// its state and its conditions are unknown.
func (a *Assessment) AsForecast(status Status, inDoubt bool) map[string]any {
	fields, in := status.Fields, a.Instance
	if fields == nil {
		return nil
	}
	if inDoubt {
		fields["state"], fields["conditions"] = field.Unknown, field.Unknown
	} else if conditions, _ := fields["conditions"].([]any); object.State(in.Object) != fields["state"] {
		for i := range conditions {
			fields = field.Keys("conditions").Index(i).Key("lastTransitionTime").With(fields, field.Unknown)
		}
	}
	fields, _ = in.Compiled.AsWritten(object.StatusPath.With(object.Identity(in.Object).Object, fields))["status"].(map[string]any)
	return fields
}
