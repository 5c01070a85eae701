package harness

import (
	"context"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"
)

// PodSpec is the least that a Pod needs, as the inside of a YAML flow mapping.
const PodSpec = `containers: [{name: web, image: "web:1"}]`

// The statuses that a kubelet or the scheduler gives a Pod of [PodSpec].
const (
	PodCannotPull = `{containerStatuses: [{name: web, image: "web:1", imageID: "", ready: false, restartCount: 0, state: {waiting: {reason: ImagePullBackOff}}}]}`
	PodCrashes    = `{phase: Running, containerStatuses: [{name: web, image: "web:1", imageID: "", ready: false, restartCount: 3,
		state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, reason: Error}}}]}`
	PodUnschedulable = `{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no room}]}`
)

// WorkloadNode declares the workload <instance>-web, which has no readyWhen. Its Pods have the label app=web.
func WorkloadNode(kind string) string {
	const template = `template: {metadata: {labels: {app: web}}, spec: {` + PodSpec + `%s}}`
	if kind == "Job" {
		return ChildNode("web", "batch/v1", kind, `spec: {manualSelector: true, selector: {matchLabels: {app: web}}, `+fmt.Sprintf(template, ", restartPolicy: Never")+`}`)
	}
	return ChildNode("web", "apps/v1", kind, `spec: {selector: {matchLabels: {app: web}}, `+fmt.Sprintf(template, "")+`}`)
}

// Observe stands in for the controller of a Deployment, a StatefulSet or a DaemonSet. It marks the
// current generation as observed, and sets the given status fields, which are the inside of a YAML flow mapping.
func (s *Sandbox) Observe(workload, fields string) {
	s.T.Helper()
	s.Patch(workload, fmt.Sprintf(`status: {observedGeneration: %d, %s}`, s.Get(workload).GetGeneration(), fields), "status")
}

// RollOut stands in for the controller of a Deployment, and reports that its rollout has finished.
func (s *Sandbox) RollOut(deployment string) {
	s.T.Helper()
	s.Observe(deployment, rolledOut(s.Get(deployment)))
}

func rolledOut(deployment *Object) string {
	replicas, _, _ := unstructured.NestedInt64(deployment.Object, "spec", "replicas")
	return fmt.Sprintf(`replicas: %d, updatedReplicas: %[1]d, readyReplicas: %[1]d, availableReplicas: %[1]d,
		conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`, replicas)
}

// StalledRollout is the status of a Deployment that has missed its progress deadline, while its old Pod is still available.
const StalledRollout = `replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
	conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, message: timed out}]`

// ControlDeployments stands in for the controller of the sandbox's Deployments until the
// test ends. Each rollout finishes at once, except that one to the image tag "bad" stalls.
func (s *Sandbox) ControlDeployments() {
	s.T.Helper()
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.T.Cleanup(func() { stop(); running.Wait() })
	client := s.Cluster.ClientFor(s.T, s.Ref("Deployment"))
	w, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	Check(s.T, err)
	running.Go(func() {
		for event := range w.ResultChan() {
			if event.Type != watch.Added && event.Type != watch.Modified {
				continue
			}
			deployment := event.Object.(*Object)
			status := rolledOut(deployment)
			if strings.Contains(JSON(deployment.Object["spec"]), `:bad"`) {
				status = StalledRollout
			}
			// With the resourceVersion, a patch for an earlier state fails, and the event of the later state follows.
			patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{metadata: {resourceVersion: %q}, status: {observedGeneration: %d, %s}}`,
				deployment.GetResourceVersion(), deployment.GetGeneration(), status))
			if err == nil {
				_, err = client.Patch(ctx, deployment.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: EditorManager}, "status")
			}
			if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				s.T.Errorf("the stand-in for the Deployment controller: %v", err)
			}
		}
	})
}

// StartPod gives a workload the Pod <workload>-x with a status, and returns the Pod's name. A Deployment also gets a ReplicaSet.
func (s *Sandbox) StartPod(workload, status string) string {
	s.T.Helper()
	owner := s.Get(workload)
	pod := owner.GetName() + "-x"
	ownedBy := func(o *Object) string {
		return fmt.Sprintf(`labels: {app: web}, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]`, o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID())
	}
	if owner.GetKind() == "Deployment" {
		s.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s-7c9, %s},
			spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {%s}}}}`, owner.GetName(), ownedBy(owner), PodSpec))
		owner = s.Get("ReplicaSet/" + owner.GetName() + "-7c9")
	}
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {%s}}`, pod, ownedBy(owner), PodSpec))
	s.Patch("Pod/"+pod, "status: "+status, "status")
	return "Pod/" + pod
}

// WebGraph returns a graph for Notes with the Deployment <instance>-web, and more nodes. It has the
// image web:<tag>, except for the Note named stalls, whose rollout [Sandbox.ControlDeployments] stalls.
func WebGraph(tag, stalls string, nodes ...string) string {
	image := fmt.Sprintf(`"${schema.metadata.name == '%s' ? 'web:bad' : 'web:%s'}"`, stalls, tag)
	return Graph("Note", append(nodes, strings.Replace(WorkloadNode("Deployment"), `"web:1"`, image, 1))...)
}

// WantImageTags checks the image tags of the sandbox's Deployments, in the order of their names.
func (s *Sandbox) WantImageTags(want string) {
	s.T.Helper()
	var tags []string
	for _, name := range s.Names("Deployment") {
		tags = append(tags, strings.TrimPrefix(s.Field("Deployment/"+name, ".spec.template.spec.containers[0].image"), "web:"))
	}
	WantStrings(s.T, "the image tags", tags, strings.Fields(want)...)
}
