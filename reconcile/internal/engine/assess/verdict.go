package assess

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// reasonOwnCondition marks an instance that waits only because its definition says so.
const reasonOwnCondition = "ConditionNotMet"

// A Verdict says whether an instance is ready. Every command and every exit code goes by it.
// It never changes the status that a pass writes, which stays kro's.
type Verdict struct {
	State api.State
	// Reasons is empty for an instance that is ready, and may be for one that is not converging.
	Reasons Obstacles
}

// Verdict judges the instance by the obstacles that a command has met, and by the status
// that [Assessment.Status] returned for them.
func (a *Assessment) Verdict(status Status, met Obstacles) Verdict {
	reasons := slices.Concat(met, status.Obstacles)
	if a.Phase == Suspended {
		return Verdict{State: api.StateSuspended, Reasons: reasons}
	}
	// The built-in condition is True whenever the state is ACTIVE, so this one is the definition's own.
	if c, unready := UnreadyCondition(map[string]any{"status": status.Fields}); unready && status.Fields["state"] == StateActive {
		reasons = append(reasons, Obstacle{Type: api.EventWait, Reason: reasonOwnCondition, Message: "its own condition is " + c.Type + "=" + c.Status})
	}
	return VerdictOf(a.Phase, reasons)
}

// VerdictOf takes the state from the gravest reason or, if there is none, from the phase.
func VerdictOf(phase Phase, reasons Obstacles) Verdict {
	v := Verdict{Reasons: reasons}
	for _, o := range reasons {
		v.State = Graver(v.State, o.instanceState())
	}
	v.State = cmp.Or(v.State, stateOfPhase[phase])
	return v
}

// With returns the verdict of a converging instance once one more obstacle is known.
func (v Verdict) With(o Obstacle) Verdict {
	return VerdictOf(Converging, append(slices.Clip(v.Reasons), o))
}

var stateOfPhase = map[Phase]api.State{
	Converging: api.StateReady, Suspended: api.StateSuspended, Blocked: api.StateUnserved,
	TearingDown: api.StateDeleting, Finalized: api.StateDeleting,
}

// instanceState is the state that an obstacle puts its instance in.
func (o Obstacle) instanceState() api.State {
	switch {
	case o.State == api.StateDeleting: // only the child is being deleted
		return api.StateWaiting
	case o.State != "":
		return o.State
	case o.Failed():
		return api.StateFailed
	}
	return api.StateWaiting
}

// gravity orders the states that a whole takes from its parts, the mildest first.
var gravity = []api.State{
	"", api.StateExcluded, api.StateReady, api.StateNotVisible, api.StateDrifted, api.StateWaiting, api.StateDeleting, api.StateFailed,
}

// CompareStates orders states from the mildest to the gravest.
func CompareStates(a, b api.State) int {
	return cmp.Compare(slices.Index(gravity, a), slices.Index(gravity, b))
}

// Graver returns the graver of two states.
func Graver(a, b api.State) api.State {
	if CompareStates(a, b) < 0 {
		return b
	}
	return a
}

// IsPresumedReady reports whether an instance counts as ready in a summary although the user may not
// read some of its objects: all else is ready, and so is its stored status for the present spec.
func IsPresumedReady(state api.State, instance *unstructured.Unstructured) bool {
	return state == api.StateNotVisible && object.IsReconciled(instance) && StoredVerdict(instance) == api.StateReady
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
