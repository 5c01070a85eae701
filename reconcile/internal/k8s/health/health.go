// Package health reads what objects report about themselves: whether a rollout has finished, and whether it
// has failed. It builds on kstatus, as Flux does, and also looks at a workload's Pods.
package health

import (
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A State summarizes a [Report].
type State int

const (
	// Healthy means that the object reports no failure and, if it is a built-in workload, has finished its rollout.
	Healthy State = iota
	// Unobserved means that no controller has acted on a workload's current spec yet.
	Unobserved
	// RollingOut means that a controller is working on a workload.
	RollingOut
	// Failing means that the object reports a failure that may still pass.
	Failing
	// Failed means that the object's controller has given up on its current spec.
	Failed
)

// A Report is the health of one object.
type Report struct {
	State State
	// Problem explains any state other than Healthy.
	Problem Problem
	// Deadline, if set, is when a rollout counts as stalled unless its status changes before then.
	Deadline time.Time
}

// MayReport reports whether objects of a kind can be anything but healthy: workloads and custom resources can.
func MayReport(kind schema.GroupKind) bool {
	return IsWorkload(kind) || !scheme.Scheme.IsGroupRegistered(kind.Group)
}

// Of returns the health that an object's own status reports. See [FailingPod] for a workload's Pods.
func Of(live *unstructured.Unstructured, now time.Time) Report {
	switch kind := object.KeyOf(live).Kind; {
	case object.IsDeleting(live), !MayReport(kind):
		return Report{}
	case kind == PodKind:
		return ofPod(live, now)
	case IsWorkload(kind):
		return ofWorkload(live, now)
	}
	return ofCustomResource(live)
}

func ofCustomResource(live *unstructured.Unstructured) (worst Report) {
	observed, hasObserved, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	entries := object.ConditionEntries(live.Object)
	for _, entry := range entries {
		// Some controllers update status.observedGeneration only after a success, so the condition's own generation wins.
		generation, isKnown := entry["observedGeneration"].(int64)
		if !isKnown {
			generation, isKnown = observed, hasObserved
		}
		c := object.ReadCondition(entry)
		state := stateOfCondition(c)
		switch {
		case isKnown && generation != live.GetGeneration():
			continue
		case !isKnown && live.GetGeneration() > 1: // the condition may be about an earlier spec
			state = min(state, Failing)
		}
		if state > worst.State {
			worst = Report{State: state, Problem: problemOfCondition(c)}
		}
	}
	// kstatus knows further rules, such as that for a CRD whose names are not accepted.
	if worst.State == Healthy && len(entries) > 0 && kstatus.GetLegacyConditionsFn(live) != nil {
		if result, err := kstatus.Compute(live); err == nil && result.Status == kstatus.FailedStatus {
			return Report{State: Failing, Problem: problemNamed(result.Conditions[0].Reason, result.Message)}
		}
	}
	return worst
}

// terminalConditions are the types of condition by which a controller says that it will not try again.
var terminalConditions = []string{string(kstatus.ConditionStalled), "Failed", "ACK.Terminal"}

// failureReason matches reasons such as InstallFailed and ReconcileError, as opposed to Creating or ReconcilePaused.
var failureReason = regexp.MustCompile(`(?i)fail(ed|ure|ing|$)|error|denied|forbidden|invalid|timeout|timedout|DeadlineExceeded|^Unavailable$`)

func stateOfCondition(c object.Condition) State {
	switch {
	case c.Status == "True" && slices.Contains(terminalConditions, c.Type):
		return Failed
	case c.Status == "True" && (c.Type == "Degraded" || c.Type == "ACK.Recoverable"),
		c.Status == "False" && slices.Contains([]string{"Ready", "Synced", "Available", "Progressing", "Healthy"}, c.Type) && failureReason.MatchString(c.Reason):
		return Failing
	}
	return Healthy
}

func text(live *unstructured.Unstructured, path ...string) string {
	return field.At[string](live.Object, path...)
}

func number(live *unstructured.Unstructured, path ...string) int64 {
	return field.At[int64](live.Object, path...)
}
