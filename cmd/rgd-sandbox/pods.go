package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// A podMarker stands in for the nodes: it reports each new Pod as started.
type podMarker struct {
	client *coreclient.CoreV1Client
}

func newPodMarker(config *rest.Config) (podMarker, error) {
	client, err := coreclient.NewForConfig(config)
	return podMarker{client}, err
}

// run returns when the context ends.
func (m podMarker) run(ctx context.Context) {
	mark := func(object any) {
		pod := object.(*corev1.Pod).DeepCopy()
		markStarted(pod)
		// After a failure the Pod is still pending, and comes round again.
		_, _ = m.client.Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "rgd-sandbox"})
	}
	pending := fields.OneTermEqualSelector("status.phase", string(corev1.PodPending))
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(m.client.RESTClient(), "pods", metav1.NamespaceAll, pending),
		ObjectType:    &corev1.Pod{},
		ResyncPeriod:  5 * time.Second,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: mark, UpdateFunc: func(_, object any) { mark(object) }},
	})
	informer.RunWithContext(ctx)
}

// markStarted makes a Job's Pod succeeded, and any other running and ready.
func markStarted(pod *corev1.Pod) {
	now := metav1.Now()
	phase, ready := corev1.PodRunning, corev1.ConditionTrue
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Job" {
		phase, ready = corev1.PodSucceeded, corev1.ConditionFalse
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now}}
	}
	pod.Status.Phase, pod.Status.StartTime = phase, &now
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: now}}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: state, Ready: ready == corev1.ConditionTrue})
	}
}
