package health

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// parse reads the inside of a YAML flow mapping.
func parse(t *testing.T, content string) *unstructured.Unstructured {
	t.Helper()
	var parsed map[string]any
	if err := yaml.Unmarshal([]byte("---\n{"+content+"}"), &parsed); err != nil {
		t.Fatal(err)
	}
	return object.Wrap(parsed)
}

// second is an object at generation 2, whose status was last written at the given time before noon.
func second(apiVersion, kind, written, rest string) string {
	return "apiVersion: " + apiVersion + ", kind: " + kind +
		`, metadata: {name: web, uid: "1", generation: 2, managedFields: [{subresource: status, time: "2026-01-01T` + written + `:00Z"}]}, ` + rest
}

func TestOf(t *testing.T) {
	const (
		rolledOut  = `conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`
		allReady   = "observedGeneration: 2, replicas: 2, updatedReplicas: 2, currentReplicas: 2, readyReplicas: 2, availableReplicas: 2"
		oneReady   = "observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 1, availableReplicas: 1"
		two        = "spec: {replicas: 2, progressDeadlineSeconds: 600}, "
		onDelete   = "spec: {replicas: 2, updateStrategy: {type: OnDelete}}, "
		pastItsDue = `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`
	)
	apps := func(kind, rest string) string { return second("apps/v1", kind, "11:59", rest) }
	job := func(rest string) string { return second("batch/v1", "Job", "08:00", rest) }
	custom := func(status string) string { return second("example.com/v1", "Bucket", "08:00", "status: {"+status+"}") }
	for name, c := range map[string]struct {
		object string
		want   State
		text   string
	}{
		"a finished rollout":                {apps("Deployment", two+"status: {"+allReady+", "+rolledOut+"}"), Healthy, ""},
		"no controller":                     {apps("Deployment", two+"status: {}"), Unobserved, "no controller"},
		"no controller, and no replicas":    {apps("StatefulSet", "spec: {replicas: 0}"), Unobserved, "no controller"},
		"an earlier spec missed its time":   {apps("Deployment", two+"status: {observedGeneration: 1, "+pastItsDue+"}"), Unobserved, "no controller"},
		"a missed deadline":                 {apps("Deployment", two+"status: {"+oneReady+", "+pastItsDue+"}"), Failed, "ProgressDeadlineExceeded"},
		"a Pod is being replaced":           {apps("Deployment", two+"status: {"+oneReady+", "+rolledOut+"}"), RollingOut, "Available: 1/2"},
		"a Pod has been missing for long":   {second("apps/v1", "Deployment", "11:49", two+"status: {"+oneReady+", "+rolledOut+"}"), Failing, "no progress for over 10m"},
		"a StatefulSet is stuck":            {second("apps/v1", "StatefulSet", "11:49", "spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 1}"), Failing, "no progress for over 10m"},
		"a longer deadline":                 {second("apps/v1", "Deployment", "11:49", "spec: {replicas: 2, progressDeadlineSeconds: 3600}, status: {"+oneReady+"}"), RollingOut, ""},
		"a paused rollout":                  {second("apps/v1", "Deployment", "08:00", "spec: {replicas: 1, paused: true}, status: {"+oneReady+"}"), RollingOut, ""},
		"every Pod is down after a rollout": {apps("Deployment", two+"status: {observedGeneration: 2, "+strings.Replace(rolledOut, "True", "False", 1)+"}"), Failing, "Available=False"},
		"OnDelete, and ready":               {apps("StatefulSet", onDelete+"status: {"+allReady+"}"), Healthy, ""},
		"OnDelete, and not ready":           {apps("StatefulSet", onDelete+"status: {"+oneReady+"}"), RollingOut, "1 of 2 Pods ready"},
		"a DaemonSet on OnDelete":           {apps("DaemonSet", onDelete+"status: {observedGeneration: 2, desiredNumberScheduled: 2, numberReady: 2}"), Healthy, ""},

		"a Job that has no Pod":         {job(`spec: {parallelism: 1}, status: {startTime: "2026-01-01T08:00:00Z"}`), Failing, "a Pod has not been created"},
		"a StatefulSet that has no Pod": {apps("StatefulSet", "spec: {replicas: 2}, status: {observedGeneration: 2}"), Failing, "a Pod has not been created"},
		"a Job that has not started":    {job("status: {}"), Unobserved, "not started"},
		"a Job that runs for hours":     {job(`status: {startTime: "2026-01-01T08:00:00Z", active: 1}`), RollingOut, "not complete"},
		"a suspended Job":               {job("spec: {suspend: true}"), Healthy, ""},
		"a complete Job":                {job(`status: {conditions: [{type: Complete, status: "True"}]}`), Healthy, ""},
		"a failed Job":                  {job(`status: {conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]}`), Failed, "DeadlineExceeded"},
		"a Job that is about to fail":   {job(`status: {conditions: [{type: FailureTarget, status: "True"}]}`), Failed, "FailureTarget"},
		"a failed Pod":                  {second("v1", "Pod", "11:59", "status: {phase: Failed}"), Failed, "Failed"},
		"a gated Pod":                   {second("v1", "Pod", "11:59", `status: {conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]}`), RollingOut, ""},

		"stalled":                        {custom(`observedGeneration: 2, conditions: [{type: Stalled, status: "True"}]`), Failed, "Stalled"},
		"stalled on an earlier spec":     {custom(`observedGeneration: 1, conditions: [{type: Stalled, status: "True"}]`), Healthy, ""},
		"stalled on an unknown spec":     {custom(`conditions: [{type: Stalled, status: "True"}]`), Failing, "Stalled"},
		"the condition's own generation": {custom(`observedGeneration: 1, conditions: [{type: Ready, status: "False", reason: InstallFailed, observedGeneration: 2}]`), Failing, "InstallFailed"},
		"still being created":            {custom(`conditions: [{type: Ready, status: "False", reason: Creating}]`), Healthy, ""},
		"a failover":                     {custom(`conditions: [{type: Ready, status: "False", reason: FailoverInProgress}]`), Healthy, ""},
		"a denied request":               {custom(`conditions: [{type: Ready, status: "False", reason: AccessDenied}]`), Failing, "AccessDenied"},
		"a sync that fails":              {custom(`conditions: [{type: Synced, status: "False", reason: ReconcileError}]`), Failing, "ReconcileError"},
		"a sync that is paused":          {custom(`conditions: [{type: Synced, status: "False", reason: ReconcilePaused}]`), Healthy, ""},
		"a status of another shape":      {custom("conditions: fine, observedGeneration: abc"), Healthy, ""},
		"a CRD whose names are taken": {
			second("apiextensions.k8s.io/v1", "CustomResourceDefinition", "11:59", `status: {conditions: [{type: NamesAccepted, status: "False", reason: KindConflict}]}`), Failing, "KindConflict",
		},
	} {
		if got := Of(parse(t, c.object), noon); got.State != c.want || !strings.Contains(got.Problem.Text, c.text) {
			t.Errorf("%s: got %+v, want the state %d and %q", name, got, c.want, c.text)
		}
	}
	if got := Of(parse(t, apps("Deployment", two+"status: {"+oneReady+"}")), noon).Deadline; !got.Equal(noon.Add(9 * time.Minute)) {
		t.Errorf("got the deadline %v, want ten minutes after the last progress", got)
	}
}

func TestFailingPod(t *testing.T) {
	const (
		pulling = "status: {containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]}"
		exited  = "status: {phase: Failed, containerStatuses: [{state: {terminated: {exitCode: 1}}}]}"
	)
	pod := func(owner, rest string) string {
		return "apiVersion: v1, kind: Pod, metadata: {name: p, ownerReferences: [{" + owner + "}]}, " + rest
	}
	web := second("apps/v1", "Deployment", "11:59", "status: {}")
	for name, c := range map[string]struct {
		workload, pod string
		want          bool
	}{
		"a Deployment's Pod":                {web, pod("kind: ReplicaSet, name: web-7c9", pulling), true},
		"a canary with the same labels":     {web, pod("kind: ReplicaSet, name: web-canary-7c9", pulling), false},
		"a Pod that is starting":            {web, pod("kind: ReplicaSet, name: web-7c9", "status: {containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]}"), false},
		"an evicted Pod that was replaced":  {web, pod("kind: ReplicaSet, name: web-7c9", "status: {phase: Failed, reason: Evicted}"), false},
		"a Job that backs off":              {second("batch/v1", "Job", "11:59", "status: {}"), pod(`uid: "1"`, exited), true},
		"a Job that is trying again":        {second("batch/v1", "Job", "11:59", "status: {active: 1}"), pod(`uid: "1"`, exited), false},
		"the Pod of an earlier StatefulSet": {second("apps/v1", "StatefulSet", "11:59", "status: {}"), pod(`uid: "0"`, pulling), false},
	} {
		if got, _ := FailingPod(parse(t, c.workload), []*unstructured.Unstructured{parse(t, c.pod)}); got != nil != c.want {
			t.Errorf("%s: got %v, want a failing Pod: %t", name, got, c.want)
		}
	}
}
