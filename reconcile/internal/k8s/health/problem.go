package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A Problem is something wrong that an object's own status reports. The zero value means that the object is healthy.
type Problem struct {
	// Text is a short summary, and Message is the controller's own message, if any. Either can contain a secret.
	Text, Message string
	// Reason is equal for objects with the same problem, so that they can be grouped.
	Reason string
	// Failed is set if the failure is terminal.
	Failed bool
	// Failing is set if a Pod crashes, cannot pull an image, cannot start a container or cannot be scheduled.
	Failing bool
	// WasReady is set if a running Pod has stopped being ready.
	WasReady bool
	// Transient is set for a state that every rollout goes through.
	Transient bool
	// Since is when the problem began, or zero if the status does not say.
	Since time.Time
}

// ProblemOf returns the problem that an object's status reports. It understands Pods, workloads and conventional conditions.
func ProblemOf(live *unstructured.Unstructured) Problem {
	if object.KeyOf(live).Kind == PodKind {
		return podProblem(live)
	}
	if c, found := object.WorstCondition(live.Object); found {
		return problemOfCondition(c)
	}
	switch phase := text(live, "status", "phase"); object.KeyOf(live).Kind {
	case jobKind:
		if text(live, "status", "completionTime") == "" {
			return Problem{Text: "not complete", Reason: "Incomplete", Transient: true}
		}
	case ClaimKind:
		if phase != string(corev1.ClaimBound) {
			return Problem{Text: "not bound", Reason: phase, Transient: true}
		}
	}
	have, want := readyPods(live)
	if have >= want {
		return Problem{}
	}
	return Problem{Text: fmt.Sprintf("%d of %s ready", have, phrase.Count(int(want), "Pod")), Reason: "Unready", Transient: true}
}

func problemOfCondition(c object.Condition) Problem {
	brief := object.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason}
	return Problem{Text: brief.String(), Message: c.Message, Reason: c.Type + c.Reason, Failed: c.Type == "Failed", Transient: c.Type == "Available", Since: c.Since}
}

// clockSlack is how long a kubelet may take to report the first status of a container that has started.
const clockSlack = 10 * time.Second

func podProblem(live *unstructured.Unstructured) Problem {
	var status corev1.PodStatus
	content, _ := live.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status) != nil || status.Phase == corev1.PodSucceeded {
		return Problem{}
	}
	condition := func(name corev1.PodConditionType) (c corev1.PodCondition) {
		if i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == name }); i >= 0 {
			c = status.Conditions[i]
		}
		return c
	}
	ready, scheduled := condition(corev1.PodReady), condition(corev1.PodScheduled)
	var a Problem
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if own := containerProblem(container); a.Text == "" || a.Transient && own.Text != "" && !own.Transient {
			a = own
		}
	}
	switch {
	case status.Reason != "":
		a = problemNamed(status.Reason, status.Message)
		a.Failing = status.Phase == corev1.PodFailed
	case scheduled.Status == corev1.ConditionFalse:
		a = problemNamed(cmp.Or(scheduled.Reason, "not scheduled"), scheduled.Message)
		a.Failing = scheduled.Reason != corev1.PodReasonSchedulingGated
	case ready.Status == corev1.ConditionTrue && (a.Text == "" || a.Transient):
		return Problem{}
	case a.Text != "":
	case status.Phase == corev1.PodRunning:
		a = problemNamed(cmp.Or(ready.Reason, "running, but not ready"), ready.Message)
	default:
		a = problemNamed(cmp.Or(string(status.Phase), "not started"), "")
		a.Failing, a.Transient = status.Phase == corev1.PodFailed, status.Phase != corev1.PodFailed
	}
	// The Ready condition of a Pod that has never been ready is no newer than the start of its containers.
	a.WasReady = ready.Status == corev1.ConditionFalse && len(status.ContainerStatuses) > 0 && !slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running == nil || ready.LastTransitionTime.Sub(c.State.Running.StartedAt.Time) < clockSlack
	})
	a.Failed, a.Since = status.Phase == corev1.PodFailed, cmp.Or(ready.LastTransitionTime.Time, live.GetCreationTimestamp().Time)
	return a
}

// containerProblem omits the termination message, which can contain the end of the container's log.
func containerProblem(c corev1.ContainerStatus) Problem {
	exit := func(t *corev1.ContainerStateTerminated) string {
		return strings.TrimSuffix(fmt.Sprintf("container %s exited with %d (%s)", c.Name, t.ExitCode, t.Reason), " ()")
	}
	waiting, ended, last := c.State.Waiting, c.State.Terminated, c.LastTerminationState.Terminated
	switch {
	case ended != nil && ended.ExitCode != 0:
		return Problem{Text: exit(ended), Reason: exit(ended), Failing: true}
	case ended != nil, waiting == nil && c.Ready:
		return Problem{}
	case last != nil && last.ExitCode != 0 && (waiting == nil || waiting.Reason == "CrashLoopBackOff"):
		state := "restarted"
		if waiting != nil {
			state = waiting.Reason
		}
		return Problem{Text: state + ", " + exit(last) + ", " + phrase.Count(int(c.RestartCount), "restart"), Reason: exit(last), Failing: true}
	case waiting == nil:
		text := "container " + c.Name + " runs, but is not ready"
		return Problem{Text: text, Reason: text, Transient: true}
	case strings.Contains(waiting.Reason, "Image"): // a failing pull alternates between ErrImagePull and ImagePullBackOff
		return Problem{Text: waiting.Reason + ", " + c.Image, Reason: "image " + c.Image, Failing: true}
	}
	a := problemNamed(cmp.Or(waiting.Reason, "waiting"), waiting.Message)
	a.Transient = waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing"
	a.Failing = !a.Transient && waiting.Reason != ""
	return a
}

func problemNamed(reason, message string) Problem {
	return Problem{Text: reason, Message: message, Reason: reason}
}
