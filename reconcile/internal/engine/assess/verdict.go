package assess

import (
	"cmp"
	"slices"
	"strings"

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
	// Reasons says why kro would not count the instance as ready. It may be empty for an instance that is not converging.
	Reasons Obstacles
	// Health is empty unless [Verdict.WithHealth] has set it.
	Health Findings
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
		return "the Ready condition that its RGD defines has no value: " + s.readyPending
	case unready: // the built-in condition is True whenever the state is ACTIVE
		return "its RGD sets the condition " + c.Type + "=" + c.Status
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

// WithReport returns the verdict given what [Assessment.Reported] found. A report adds nothing to a verdict that is as bad already.
func (v Verdict) WithReport(reported Obstacle) Verdict {
	if CompareStates(reported.instanceState(), v.State) <= 0 {
		return v
	}
	return v.With(reported)
}

// WithHealth returns the verdict given the members' own health. A rollout that is still in progress does not change the state.
func (v Verdict) WithHealth(findings Findings) Verdict {
	v.Health = findings
	for _, f := range findings {
		// The instance waits for an object that will never be ready.
		if f.Final && f.Problem.Failed && slices.ContainsFunc(v.Reasons, func(o Obstacle) bool { return o.Object == f.Object }) {
			v.State = api.StateFailed
		}
		if f.State != "" {
			v.State = WorseState(v.State, f.State)
		}
	}
	return v
}

// AwaitingRollouts returns the verdict for a command that waits for rollouts: an unfinished rollout then makes the instance wait.
func (v Verdict) AwaitingRollouts() Verdict {
	if len(v.Health) > 0 && CompareStates(v.State, api.StateDegraded) < 0 {
		v.State = api.StateWaiting
	}
	return v
}

// Summary describes why the instance is not ready and healthy, or returns "".
func (v Verdict) Summary() string {
	var parts []string
	for _, obstacles := range []Obstacles{v.Reasons, v.Health.In(api.StateDegraded, api.StateNotVisible)} {
		if len(obstacles) > 0 {
			parts = append(parts, obstacles.Summary())
		}
	}
	if rollouts := v.Health.In(""); parts == nil && len(rollouts) > 0 {
		return rollouts.Summary()
	}
	return strings.Join(parts, "; ")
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
	"", api.StateExcluded, api.StateReady, api.StateNotVisible, api.StateDrifted, api.StateDegraded,
	api.StateWaiting, api.StateDeleting, api.StateFailed,
}

// CompareStates orders states from best to worst.
func CompareStates(a, b api.State) int {
	return cmp.Compare(slices.Index(severity, a), slices.Index(severity, b))
}

// WorseState returns the worse of two states.
func WorseState(a, b api.State) api.State { return slices.MaxFunc([]api.State{a, b}, CompareStates) }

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
	return firstCondition(instance, func(entry map[string]any) bool { return entry["type"] == "Ready" })
}

func firstCondition(instance map[string]any, matches func(entry map[string]any) bool) (c object.Condition, found bool) {
	entries := object.ConditionEntries(instance)
	if i := slices.IndexFunc(entries, matches); i >= 0 {
		return object.ReadCondition(entries[i]), true
	}
	return c, false
}
