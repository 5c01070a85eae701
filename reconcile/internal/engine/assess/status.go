package assess

import (
	"context"
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// The values of status.state.
const (
	StateInProgress = "IN_PROGRESS"
	StateActive     = "ACTIVE"
	StateError      = "ERROR"
	StateDeleting   = "DELETING"
)

// A Status is the status that a pass should write to an instance.
type Status struct {
	// Fields is nil if the stored status must be kept. Some versions of kro write no status if one of its expressions fails.
	Fields map[string]any
	// Obstacles holds the errors of the status's own expressions.
	Obstacles Obstacles
	// readyPending says why the RGD's own Ready condition has no value. Fields then lacks it, or keeps an outdated one.
	readyPending string
}

// Status returns what a pass writes, given all the obstacles that it has met.
func (a *Assessment) Status(ctx context.Context, obstacles Obstacles) Status {
	if a.Phase == TearingDown {
		return Status{Fields: a.Instance.deletingStatus(obstacles)}
	}
	if a.awaitsNewKind(obstacles) {
		return Status{}
	}
	w := a.FinalWalk(ctx)
	if stop := w.KroStop(); stop != nil && w.Node(stop.ID).State == graph.Broken && (a.Halt.Holds() || !a.looksAhead()) {
		// Our walk stopped a whole level early, but kro has already read the nodes that come before the broken node.
		further := a.Instance.Walk(ctx, View{overlay: a.view.overlay, speculate: true, absence: Cached})
		if further.FailedWith(ErrSyncing) {
			return Status{}
		}
		if further.KroStop() == stop {
			w = further
		}
	}
	return a.project(w, obstacles)
}

// awaitsNewKind reports whether a ready instance is only waiting for the cluster to serve kinds that it
// has never owned, because the RGD is ahead of the cluster. As in kro, such an instance keeps its status.
func (a *Assessment) awaitsNewKind(obstacles Obstacles) bool {
	instance := a.Instance.Object
	return len(obstacles) > 0 && object.State(instance) == StateActive && object.IsReconciled(instance) && !slices.ContainsFunc(obstacles, func(o Obstacle) bool {
		return o.Reason != reasonKindMissing || a.Owned.Covers(a.Walk.Node(o.Node).Node.Kind.GVK.GroupKind(), "")
	})
}

func (a *Assessment) project(w *Walk, obstacles Obstacles) Status {
	in := a.Instance
	state, builtin := stateAndConditions(obstacles)
	seen := w.result
	if stop := w.KroStop(); stop != nil {
		seen = seen.Before(stop)
	}
	projected := seen.Status(builtin)
	var status Status
	for _, err := range []error{projected.Err, projected.ConditionErr} {
		if err != nil {
			state = StateError
			status.Obstacles = append(status.Obstacles, Obstacle{Type: api.EventError, Reason: reasonExpressionFailed, Node: "status", Message: a.Mask.Error(err)})
		}
	}
	if projected.Err != nil && !w.kroVersion.GoesOnAfterFailure {
		return status
	}
	if projected.Err != nil { // the old fields stay
		state, builtin = stateAndConditions(slices.Concat(obstacles, status.Obstacles))
		projected = seen.Status(builtin)
		stored, _ := in.Object.Object["status"].(map[string]any)
		projected.Fields = field.Keys("state").With(stored, state)
	}

	update := conditionUpdate{conditions: builtin, builtin: builtin, state: state}
	if in.Compiled.Graph.HasConditions() {
		update.conditions, update.authored, update.keepOthers = projected.Conditions, true, projected.Incomplete
		status.readyPending = a.Mask.Text(projected.ReadyPending)
	}
	status.Fields = maps.Clone(projected.Fields)
	status.Fields["state"], status.Fields["conditions"] = state, update.mergedInto(in.Object)
	return status
}

// deletingStatus returns the status during a teardown. It keeps the projected fields and the RGD's own conditions.
func (in Instance) deletingStatus(obstacles Obstacles) map[string]any {
	stored, _ := in.Object.Object["status"].(map[string]any)
	fields := field.Keys("state").With(stored, StateDeleting)
	if in.Compiled.Graph == nil || !in.Compiled.Graph.HasConditions() {
		message := "deleting resources"
		if len(obstacles) > 0 {
			message = conditionMessage(obstacles)
		}
		builtin := builtinConditions("Unknown", "UnderDeletion", message)
		fields["conditions"] = conditionUpdate{conditions: builtin, builtin: builtin, state: StateDeleting, keepOthers: true}.mergedInto(in.Object)
	}
	return fields
}

// KroStop returns the node at which kro ends its pass, or nil. That is the first node that has a failing
// expression or a terminating child, or that depends on a node whose readyWhen fails to evaluate.
func (w *Walk) KroStop() *graph.Node {
	if w.kroVersion.GoesOnAfterFailure {
		return nil
	}
	breaksLate := func(id string) bool { return w.Node(id).BreaksLate }
	for _, node := range w.Nodes {
		own := node.State == graph.Broken && !node.BreaksLate || failedWith(node, errTerminating)
		if own && node.HeldBy == "" || node.State != graph.Excluded && slices.ContainsFunc(node.Node.DependsOn, breaksLate) {
			return node.Node
		}
	}
	return nil
}
