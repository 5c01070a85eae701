package assess

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// reasonOwnCondition means that an instance waits only because the Ready condition that its RGD defines is not True.
const reasonOwnCondition = "ConditionNotMet"

// A Verdict says whether an instance is ready. Every command and every exit code uses it. It does not
// affect the status that a pass writes, which stays the same as kro's.
type Verdict struct {
	State api.State
	// Reasons is empty for a ready instance. It may also be empty for an instance that is not converging.
	Reasons Obstacles
}

// Verdict returns the instance's verdict, given the obstacles that a command has met and the [Assessment.Status] for them.
func (a *Assessment) Verdict(status Status, obstacles Obstacles) Verdict {
	reasons := slices.Concat(obstacles, status.Obstacles)
	if a.Phase == Suspended {
		return Verdict{State: api.StateSuspended, Reasons: reasons}
	}
	if why := status.unmetCondition(); why != "" {
		reasons = append(reasons, Obstacle{Type: api.EventWait, Reason: reasonOwnCondition, Message: why})
	}
	return VerdictOf(a.Phase, reasons)
}

// unmetCondition says why the RGD's own Ready condition is not True although nothing else is wrong, or returns "".
func (s Status) unmetCondition() string {
	switch c, unready := UnreadyCondition(map[string]any{"status": s.Fields}); {
	case s.Fields["state"] != StateActive:
	case s.readyPending != "":
		return "its own Ready condition has no value: " + s.readyPending
	case unready: // the built-in condition is True whenever the state is ACTIVE
		return "its own condition is " + c.Type + "=" + c.Status
	}
	return ""
}

// VerdictOf returns a verdict with the worst state among reasons or, if there are none, the state for the phase.
func VerdictOf(phase Phase, reasons Obstacles) Verdict {
	v := Verdict{Reasons: reasons}
	for _, o := range reasons {
		v.State = WorseState(v.State, o.instanceState())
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

// severity orders the states that an instance or a node can take from its parts, from best to worst.
var severity = []api.State{
	"", api.StateExcluded, api.StateReady, api.StateNotVisible, api.StateDrifted, api.StateWaiting, api.StateDeleting, api.StateFailed,
}

// CompareStates orders states from best to worst.
func CompareStates(a, b api.State) int {
	return cmp.Compare(slices.Index(severity, a), slices.Index(severity, b))
}

// WorseState returns the worse of two states.
func WorseState(a, b api.State) api.State {
	if CompareStates(a, b) < 0 {
		return b
	}
	return a
}

// IsPresumedReady reports whether a summary counts an instance as ready although the user may not read some of its
// objects. That requires all other objects to be ready, and a stored status that says ready for the current generation.
func IsPresumedReady(state api.State, instance *unstructured.Unstructured) bool {
	return state == api.StateNotVisible && object.IsReconciled(instance) && StoredVerdict(instance) == api.StateReady
}

// StoredVerdict returns what an instance's stored status says: ready, waiting or failed.
func StoredVerdict(instance *unstructured.Unstructured) api.State {
	switch _, unready := UnreadyCondition(instance.Object); {
	case object.State(instance) == StateError:
		return api.StateFailed
	case object.State(instance) != StateActive || unready:
		return api.StateWaiting
	}
	return api.StateReady
}

// UnreadyCondition returns the Ready condition if it exists and is not True. It may be built in or defined by the RGD.
func UnreadyCondition(instance map[string]any) (c object.Condition, found bool) {
	c, found = readyCondition(instance)
	return c, found && c.Status != "True"
}

func readyCondition(instance map[string]any) (c object.Condition, found bool) {
	for _, entry := range object.ConditionEntries(instance) {
		if c = object.ReadCondition(entry); c.Type == "Ready" {
			return c, true
		}
	}
	return c, false
}
