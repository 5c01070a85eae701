package health

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// The kinds that other packages treat specially.
var (
	PodKind         = schema.GroupKind{Kind: "Pod"}
	ClaimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	StatefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

var (
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	daemonSetKind  = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	controllerKind = schema.GroupKind{Kind: "ReplicationController"}
	jobKind        = schema.GroupKind{Group: "batch", Kind: "Job"}

	workloadKinds = []schema.GroupKind{deploymentKind, StatefulSetKind, daemonSetKind, replicaSetKind, controllerKind, jobKind, PodKind}
)

// defaultProgressDeadline is that of a Deployment. It also applies to the workloads that have no such field.
const defaultProgressDeadline = 10 * time.Minute

// creationDeadline is how long a workload may lack a Pod that nothing delays. Only an event says why its controller cannot create one.
const creationDeadline = 30 * time.Second

// IsWorkload reports whether a kind is a Pod, or a built-in kind that runs Pods until a rollout or a Job is finished.
func IsWorkload(kind schema.GroupKind) bool { return slices.Contains(workloadKinds, kind) }

// ReplacesPods reports whether a change to the Pod template of a kind can start a rollout.
func ReplacesPods(kind schema.GroupKind) bool {
	return kind == deploymentKind || kind == StatefulSetKind || kind == daemonSetKind
}

// HasUpdatedPods reports whether a workload that [ReplacesPods] has a Pod of its current template.
func HasUpdatedPods(live *unstructured.Unstructured) bool {
	return number(live, "status", "updatedReplicas")+number(live, "status", "updatedNumberScheduled") > 0
}

func ofWorkload(live *unstructured.Unstructured, now time.Time) Report {
	kind := object.KeyOf(live).Kind
	if field.At[bool](live.Object, "spec", "suspend") && !ProblemOf(live).Failed {
		return Report{}
	}
	if kind != jobKind && number(live, "status", "observedGeneration") < live.GetGeneration() {
		return Report{State: Unobserved, Problem: problemNamed("no controller has observed its spec yet", "")}
	}
	result, err := kstatus.Compute(live)
	if err != nil {
		return Report{State: RollingOut, Problem: problemNamed("its status cannot be read", err.Error())}
	}
	problem := ProblemOf(live)
	switch c, _ := object.WorstCondition(live.Object); {
	case result.Status == kstatus.FailedStatus, c.Type == "FailureTarget":
		problem.Text = cmp.Or(problem.Text, result.Message)
		return Report{State: Failed, Problem: problem}
	case c.Type == "ReplicaFailure":
		return Report{State: Failing, Problem: problem}
	case kind == jobKind:
		return ofJob(live, problem, now)
	}

	ready, wanted := readyPods(live)
	// With the strategy OnDelete there is no rollout to finish, but the Pods must still be ready.
	if ready >= wanted && (result.Status == kstatus.CurrentStatus || text(live, "spec", "updateStrategy", "type") == "OnDelete") {
		return Report{}
	}
	if result.Status != kstatus.CurrentStatus {
		problem.Text = result.Message
	}
	report := Report{State: RollingOut, Problem: problemNamed(problem.Text, "")}
	if hasLostAvailability(live) {
		return Report{State: Failing, Problem: ProblemOf(live)}
	}
	if field.At[bool](live.Object, "spec", "paused") && ready >= wanted {
		return report
	}
	if lacksPods(live) {
		return unableToCreatePods(live, now)
	}
	return report.stalledAfter(lastProgress(live), cmp.Or(time.Duration(number(live, "spec", "progressDeadlineSeconds"))*time.Second, defaultProgressDeadline), now)
}

// ofJob differs from kstatus, which calls a Job current as soon as it has started.
func ofJob(live *unstructured.Unstructured, problem Problem, now time.Time) Report {
	switch {
	case problem.Text == "", hasCondition(live, object.Condition{Type: "Complete", Status: "True"}):
		return Report{}
	case text(live, "status", "startTime") == "":
		return Report{State: Unobserved, Problem: problemNamed("not started", "")}
	case lacksPods(live):
		return unableToCreatePods(live, now)
	}
	return Report{State: RollingOut, Problem: problem}
}

func lastProgress(live *unstructured.Unstructured) time.Time {
	return object.LastWrite(live, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
}

// lacksPods reports whether a workload that has no ReplicaFailure condition should have created another Pod by its own status.
func lacksPods(live *unstructured.Unstructured) bool {
	status := func(name string) int64 { return number(live, "status", name) }
	switch object.KeyOf(live).Kind {
	case StatefulSetKind:
		return status("replicas") < number(live, "spec", "replicas") && status("availableReplicas") == status("replicas")
	case daemonSetKind:
		return status("currentNumberScheduled") < status("desiredNumberScheduled")
	case jobKind:
		return status("active")+status("failed")+status("succeeded")+status("terminating") == 0 && number(live, "spec", "parallelism") > 0
	}
	return false
}

func unableToCreatePods(live *unstructured.Unstructured, now time.Time) Report {
	return Report{State: RollingOut, Problem: problemNamed("a Pod has not been created", "")}.stalledAfter(lastProgress(live), creationDeadline, now)
}

func ofPod(live *unstructured.Unstructured, now time.Time) Report {
	switch problem := ProblemOf(live); {
	case problem.Text == "":
		return Report{}
	case problem.Failed:
		return Report{State: Failed, Problem: problem}
	case problem.Failing:
		return Report{State: Failing, Problem: problem}
	case len(object.ConditionEntries(live.Object)) == 0:
		return Report{State: Unobserved, Problem: problem}
	default:
		return Report{State: RollingOut, Problem: problem}.stalledAfter(problem.Since, defaultProgressDeadline, now)
	}
}

// hasLostAvailability reports whether a Deployment has finished its rollout, and now has no available Pod. It will
// never miss a progress deadline, as that only applies during a rollout.
func hasLostAvailability(live *unstructured.Unstructured) bool {
	return number(live, "status", "availableReplicas") == 0 && hasCondition(live, object.Condition{Type: "Available", Status: "False"}) &&
		hasCondition(live, object.Condition{Type: "Progressing", Status: "True", Reason: "NewReplicaSetAvailable"})
}

// hasCondition compares the type, the status and, if want has one, the reason.
func hasCondition(live *unstructured.Unstructured, want object.Condition) bool {
	return object.HasCondition(live, func(c object.Condition) bool {
		return c.Type == want.Type && c.Status == want.Status && c.Reason == cmp.Or(want.Reason, c.Reason)
	})
}

// stalledAfter turns a rollout into a failure once it has made no progress for the given time.
func (r Report) stalledAfter(progressed time.Time, limit time.Duration, now time.Time) Report {
	switch deadline := progressed.Add(limit); {
	case progressed.IsZero():
	case now.Before(deadline):
		r.Deadline = deadline
	default:
		r.State, r.Problem.Reason, r.Problem.Since, r.Problem.Transient = Failing, "NoProgress", progressed, false
		r.Problem.Text = "no progress for over " + duration.HumanDuration(limit) + " (" + r.Problem.Text + ")"
	}
	return r
}

// readyPods returns how many Pods of a workload are ready, and how many it wants. Both are 0 for any other object.
func readyPods(live *unstructured.Unstructured) (ready, wanted int64) {
	switch object.KeyOf(live).Kind {
	case deploymentKind, replicaSetKind, StatefulSetKind, controllerKind:
		return number(live, "status", "readyReplicas"), number(live, "spec", "replicas")
	case daemonSetKind:
		return number(live, "status", "numberReady"), number(live, "status", "desiredNumberScheduled")
	}
	return 0, 0
}
