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

// An Outlook predicts the state of an instance after the due actions have been taken.
type Outlook struct {
	// Verdict is ready, waiting or failed. It is unknown if it depends on how other controllers react to a new or changed child.
	Verdict api.State
	// Why explains any other verdict than ready.
	Why string
	// Status is the status that matches the verdict, and First is the status that the next pass writes. Each is nil
	// if no status would be written, and has unknown values in the fields that depend on the result of an apply.
	Status, First map[string]any
	// Failures holds the errors of the status's own expressions.
	Failures Obstacles
	// LacksReady is set if the RGD's own Ready condition has no value, and the stored status has none either.
	LacksReady bool
}

// Outlook predicts the instance's state. removing holds the obstacles from [Removal.Carry]. The phase must be Converging.
//
// It looks at two moments. The next pass sees each child as just applied. Later, other controllers
// have acted, and whatever is still not ready then will stay so.
func (a *Assessment) Outlook(ctx context.Context, removing Obstacles) Outlook {
	if a.Halt.Holds() {
		status := a.Status(ctx, a.Obstacles)
		status.Fields = a.AsForecast(status, false)
		return a.outlookOf(status, status.Fields, a.Obstacles)
	}
	nextPass, later := a.NextPassWalk(ctx), a.afterControllers(ctx)
	inNextPass := slices.Concat(nextPass.Obstacles(a.Mask), removing)
	first := a.Status(ctx, inNextPass)
	first.Fields = a.AsForecast(first, nextPass.firstUndecided() != nil)

	lasting := slices.Concat(later.Obstacles(a.Mask), removing)
	if nothingMoves := nextPass == a.Walk && later == a.Walk && a.Walk.firstUndecided() == nil; nothingMoves || len(lasting) > 0 {
		return a.outlookOf(first, first.Fields, lasting)
	}
	return a.outlookAfterWait(later, first.Fields, nextPass.awaited(inNextPass))
}

// outlookAfterWait returns the outlook of an instance whose next pass meets no lasting obstacle.
// awaited describes what that pass waits for, if anything. Other controllers decide how the wait ends.
func (a *Assessment) outlookAfterWait(later *Walk, first map[string]any, awaited string) Outlook {
	ahead := later.obstacles(a.Mask, true)
	isUnknown := awaited != "" && len(ahead) == 0
	final := a.project(a.Walk, ahead)
	if later != a.Walk && final.Fields != nil && a.Instance.Compiled.Graph.HasConditions() {
		eventual := a.project(later, ahead)
		final.Fields["conditions"], final.readyPending = eventual.Fields["conditions"], eventual.readyPending
	}
	final.Fields = a.AsForecast(final, isUnknown)
	o := a.outlookOf(final, first, ahead)
	if isUnknown && len(o.Failures) == 0 {
		o.Verdict, o.Why = api.StateUnknown, awaited
	}
	return o
}

// awaited describes what a pass with these obstacles waits for or may wait for, or returns "".
func (w *Walk) awaited(obstacles Obstacles) string {
	if len(obstacles) > 0 {
		return obstacles.Summary()
	}
	if node := w.firstUndecided(); node != nil {
		return node.Node.ID + ": " + node.Why
	}
	return ""
}

// ConvergedInstance returns the instance as reconciling would leave it, with its finalizer, labels, inventory and status.
func (a *Assessment) ConvergedInstance(ctx context.Context) *unstructured.Unstructured {
	in := a.Instance
	content := in.Compiled.Normalize(in.Marked(a.Reach).Object)
	if status := a.Outlook(ctx, nil).Status; status != nil {
		content = object.StatusPath.With(content, status)
	}
	return object.Wrap(content)
}

// outlookOf builds the outlook for a status whose fields come from [Assessment.AsForecast].
func (a *Assessment) outlookOf(status Status, first map[string]any, obstacles Obstacles) Outlook {
	verdict := a.Verdict(status, obstacles)
	o := Outlook{Verdict: verdict.State, Status: status.Fields, First: first, Failures: status.Obstacles}
	_, stored := readyCondition(a.Instance.Object.Object)
	o.LacksReady = status.readyPending != "" && !stored
	switch {
	case obstacles.Failed():
		o.Why = obstacles.Summary()
	case len(o.Failures) > 0 && o.Status == nil:
		o.Why = o.Failures[0].Message + "; the instance's status will no longer be updated"
	case len(o.Failures) > 0:
		o.Why = o.Failures[0].Message
	case len(verdict.Reasons) > 0:
		o.Why = verdict.Reasons.Summary()
	}
	return o
}

// afterControllers repeats a speculative walk as it would go after other controllers have acted. The
// status of each changed child is treated as unknown, so a node that is still not ready will stay so.
func (a *Assessment) afterControllers(ctx context.Context) *Walk {
	if !a.view.speculate || !slices.ContainsFunc(a.Walk.Children, func(c *Child) bool { return c.Action.NeedsApply() || c.AfterControllers != nil }) {
		return a.Walk
	}
	return a.Replay(ctx, true, func(_ graph.Child, s ObservedChild) graph.Observed {
		if s.Child != nil && s.Child.AfterControllers == nil && s.Observed.Err == nil && s.Child.triggersController(s.Observed.Object) {
			s.Observed.Object, s.Observed.Forecast = object.StatusPath.With(s.Observed.Object, field.Unknown), true
		} else if s.Child != nil {
			return *cmp.Or(s.Child.AfterControllers, &s.Observed)
		}
		return s.Observed
	})
}

// triggersController reports whether changing the child to after gives its controller work that may change its status.
func (c *Child) triggersController(after map[string]any) bool {
	if c.Live == nil || !c.Action.NeedsApply() || !c.Kind().HasStatus && (c.Live.Object["status"] == nil || c.Desired()["status"] != nil) {
		return false
	}
	specDigest := func(content map[string]any) uint64 {
		generation, _ := object.MetadataPath("generation").Get(content)
		content = maps.Clone(content)
		content["metadata"], content["status"] = generation, nil
		return object.Digest(content)
	}
	return specDigest(c.Live.Object) != specDigest(after)
}

// firstUndecided returns the first node whose readiness is known only after an apply, or nil.
func (w *Walk) firstUndecided() *graph.NodeResult {
	if i := slices.IndexFunc(w.Nodes, func(n graph.NodeResult) bool { return n.Undecided || n.State == graph.Deferred }); i >= 0 {
		return &w.Nodes[i]
	}
	return nil
}

// AsForecast returns a status as the server would store it, or nil if none is written. inDoubt makes state and conditions unknown.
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
	isCRDCurrent := in.Existence == InCluster && in.Compiled.CRDState.CRD != nil && len(in.Compiled.Newest().CRDState.CRDChanges) == 0
	if isCRDCurrent && object.Digest(fields) == object.Digest(in.Object.Object["status"]) { // the server has stored just this
		return fields
	}
	fields, _ = in.Compiled.AsWritten(object.StatusPath.With(object.Identity(in.Object).Object, fields))["status"].(map[string]any)
	return fields
}
