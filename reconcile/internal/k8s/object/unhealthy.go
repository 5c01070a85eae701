package object

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
)

// PodKind is the kind of a Pod, which is the last object in a chain of owner references.
var PodKind = schema.GroupKind{Kind: "Pod"}

// An Unhealthy describes a problem that an object's own status reports. The zero value means that the object is healthy.
type Unhealthy struct {
	// Text is a short summary, and Message is the controller's own message, if any. Either can contain a secret.
	Text, Message string
	// Reason is equal for objects with the same problem, so that they can be grouped.
	Reason string
	// Failed is set if the failure is terminal.
	Failed bool
	// Transient is set for a state that every rollout goes through.
	Transient bool
	// Since is when the problem began, or zero if the status does not say.
	Since time.Time
}

// UnhealthyOf returns the problem that an object's status reports. It understands Pods, workloads and conventional conditions.
func UnhealthyOf(live *unstructured.Unstructured) Unhealthy {
	if KeyOf(live).Kind == PodKind {
		return unhealthyPod(live)
	}
	if c, found := WorstCondition(live.Object); found {
		brief := Condition{Type: c.Type, Status: c.Status, Reason: c.Reason}
		return Unhealthy{Text: brief.String(), Message: c.Message, Reason: c.Type + c.Reason, Failed: c.Type == "Failed", Transient: c.Type == "Available", Since: c.Since}
	}
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(live.Object, path...)
		return n
	}
	var have, want int64
	switch KeyOf(live).Kind.String() {
	case "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "ReplicationController":
		have, want = number("status", "readyReplicas"), number("spec", "replicas")
	case "DaemonSet.apps":
		have, want = number("status", "numberReady"), number("status", "desiredNumberScheduled")
	case "Job.batch":
		if completed, _, _ := unstructured.NestedString(live.Object, "status", "completionTime"); completed == "" {
			return Unhealthy{Text: "not complete", Reason: "Incomplete", Transient: true}
		}
	}
	if have >= want {
		return Unhealthy{}
	}
	return Unhealthy{Text: fmt.Sprintf("%d of %s ready", have, phrase.Count(int(want), "Pod")), Reason: "Unready", Transient: true}
}

func unhealthyPod(live *unstructured.Unstructured) Unhealthy {
	var status corev1.PodStatus
	content, _ := live.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status) != nil || status.Phase == corev1.PodSucceeded {
		return Unhealthy{}
	}
	condition := func(name corev1.PodConditionType) (c corev1.PodCondition) {
		if i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == name }); i >= 0 {
			c = status.Conditions[i]
		}
		return c
	}
	ready, scheduled := condition(corev1.PodReady), condition(corev1.PodScheduled)
	var a Unhealthy
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if own := unhealthyContainer(container); a.Text == "" || a.Transient && own.Text != "" && !own.Transient {
			a = own
		}
	}
	switch {
	case status.Reason != "":
		a = unhealthyBecause(status.Reason, status.Message)
	case scheduled.Status == corev1.ConditionFalse:
		a = unhealthyBecause(cmp.Or(scheduled.Reason, "not scheduled"), scheduled.Message)
	case ready.Status == corev1.ConditionTrue && (a.Text == "" || a.Transient):
		return Unhealthy{}
	case a.Text != "":
	case status.Phase == corev1.PodRunning:
		a = unhealthyBecause(cmp.Or(ready.Reason, "running, but not ready"), ready.Message)
	default:
		a = unhealthyBecause(cmp.Or(string(status.Phase), "not started"), "")
		a.Transient = status.Phase != corev1.PodFailed
	}
	a.Failed, a.Since = status.Phase == corev1.PodFailed, cmp.Or(ready.LastTransitionTime.Time, live.GetCreationTimestamp().Time)
	return a
}

// unhealthyContainer omits the termination message, which can contain the end of the container's log.
func unhealthyContainer(c corev1.ContainerStatus) Unhealthy {
	exit := func(t *corev1.ContainerStateTerminated) string {
		return strings.TrimSuffix(fmt.Sprintf("container %s exited with %d (%s)", c.Name, t.ExitCode, t.Reason), " ()")
	}
	waiting, ended, last := c.State.Waiting, c.State.Terminated, c.LastTerminationState.Terminated
	switch {
	case ended != nil && ended.ExitCode != 0:
		return Unhealthy{Text: exit(ended), Reason: exit(ended)}
	case ended != nil, waiting == nil && c.Ready:
		return Unhealthy{}
	case last != nil && last.ExitCode != 0 && (waiting == nil || waiting.Reason == "CrashLoopBackOff"):
		state := "restarted"
		if waiting != nil {
			state = waiting.Reason
		}
		return Unhealthy{Text: state + ", " + exit(last) + ", " + phrase.Count(int(c.RestartCount), "restart"), Reason: exit(last)}
	case waiting == nil:
		text := "container " + c.Name + " runs, but is not ready"
		return Unhealthy{Text: text, Reason: text, Transient: true}
	case strings.Contains(waiting.Reason, "Image"): // a failing pull alternates between ErrImagePull and ImagePullBackOff
		return Unhealthy{Text: waiting.Reason + ", " + c.Image, Reason: "image " + c.Image}
	}
	a := unhealthyBecause(cmp.Or(waiting.Reason, "waiting"), waiting.Message)
	a.Transient = waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing"
	return a
}

func unhealthyBecause(reason, message string) Unhealthy {
	return Unhealthy{Text: reason, Message: message, Reason: reason}
}
