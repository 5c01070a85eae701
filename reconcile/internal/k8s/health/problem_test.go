package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

func TestProblemOf(t *testing.T) {
	const pod, set = "apiVersion: v1, kind: Pod, ", "apiVersion: apps/v1, kind: ReplicaSet, "
	containers := func(list string) string { return pod + "status: {phase: Running, containerStatuses: [" + list + "]}" }
	const pulling = `{name: web, image: "shop:1.1", state: {waiting: {reason: ImagePullBackOff, message: Back-off}}}`
	for content, want := range map[string]Problem{
		pod + `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`: {},
		pod + "status: {phase: Succeeded}":                                            {},
		pod + "status: {phase: Pending}":                                              {Text: "Pending", Transient: true},
		pod + "status: {phase: Failed, reason: Evicted, message: Low on memory.}":     {Text: "Evicted", Message: "Low on memory.", Failed: true},
		pod + `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no room}]}`: {Text: "Unschedulable", Message: "no room"},
		containers(pulling): {Text: "ImagePullBackOff, shop:1.1"},
		containers("{name: a, state: {waiting: {reason: ContainerCreating}}}, " + pulling):               {Text: "ImagePullBackOff, shop:1.1"},
		containers("{name: a, state: {running: {}}}"):                                                    {Text: "container a runs, but is not ready", Transient: true},
		containers("{name: a, state: {terminated: {exitCode: 2, message: the log}}}"):                    {Text: "container a exited with 2"},
		containers("{name: a, state: {waiting: {reason: CreateContainerConfigError, message: no key}}}"): {Text: "CreateContainerConfigError", Message: "no key"},
		containers("{name: a, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}"): {
			Text: "CrashLoopBackOff, container a exited with 137 (OOMKilled), 4 restarts",
		},
		set + "spec: {replicas: 0}":                             {},
		set + "spec: {replicas: 2}, status: {readyReplicas: 1}": {Text: "1 of 2 Pods ready", Transient: true},
		set + `status: {conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: quota}]}`: {Text: "ReplicaFailure=True (FailedCreate)", Message: "quota"},
		"apiVersion: batch/v1, kind: Job": {Text: "not complete", Transient: true},
		"apiVersion: v1, kind: ConfigMap": {},
	} {
		var parsed map[string]any
		if err := yaml.Unmarshal([]byte("{"+content+"}"), &parsed); err != nil {
			t.Fatal(err)
		}
		if got := ProblemOf(object.Wrap(parsed)); got.Text != want.Text || got.Message != want.Message || got.Failed != want.Failed || got.Transient != want.Transient {
			t.Errorf("%s: got %+v, want %+v", content, got, want)
		}
	}
}
