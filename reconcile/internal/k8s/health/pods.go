package health

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// PodSelector returns the selector of a built-in workload's Pods, or nil for any other object.
func PodSelector(workload *unstructured.Unstructured) labels.Selector {
	kind := object.KeyOf(workload).Kind
	content, found, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	if kind == controllerKind {
		content = map[string]any{"matchLabels": content}
	}
	var selector metav1.LabelSelector
	if !found || !IsWorkload(kind) || runtime.DefaultUnstructuredConverter.FromUnstructured(content, &selector) != nil {
		return nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return nil
	}
	return parsed
}

// FailingPod returns the newest of a workload's Pods that is failing, or that was ready and leaves it with none, and its problem.
// It returns nil if there is none. selected holds the Pods that match [PodSelector], some of which may belong to another workload.
func FailingPod(workload *unstructured.Unstructured, selected []*unstructured.Unstructured) (*unstructured.Unstructured, Problem) {
	newestFirst := slices.SortedFunc(slices.Values(selected), func(a, b *unstructured.Unstructured) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	// A Pod that has failed stays until it is collected. It matters only until a Job has replaced it.
	awaitsRetry := object.KeyOf(workload).Kind == jobKind && number(workload, "status", "active") == 0
	for _, pod := range newestFirst {
		if object.IsDeleting(pod) || !runs(workload, pod) {
			continue
		}
		if problem := ProblemOf(pod); problem.Failing && (!problem.Failed || awaitsRetry) {
			return pod, problem
		} else if ready, wanted := readyPods(workload); problem.WasReady && ready == 0 && wanted > 0 {
			return pod, problem
		}
	}
	return nil, Problem{}
}

// runs reports whether a Pod belongs to a workload. A Deployment names each of its ReplicaSets after itself and a hash.
func runs(workload, pod *unstructured.Unstructured) bool {
	return slices.ContainsFunc(pod.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		if object.KeyOf(workload).Kind != deploymentKind {
			return owner.UID == workload.GetUID()
		}
		hash, found := strings.CutPrefix(owner.Name, workload.GetName()+"-")
		return owner.Kind == replicaSetKind.Kind && found && !strings.Contains(hash, "-")
	})
}

// ClaimsOf returns the names of the claims that a Pod mounts.
func ClaimsOf(pod *unstructured.Unstructured) (names []string) {
	for _, volume := range object.MapsAt(pod.Object, "spec", "volumes") {
		if name := field.At[string](volume, "persistentVolumeClaim", "claimName"); name != "" {
			names = append(names, name)
		} else if volume["ephemeral"] != nil {
			names = append(names, pod.GetName()+"-"+field.At[string](volume, "name"))
		}
	}
	return names
}

// MakesClaim reports whether a claim's name follows from one of a StatefulSet's claim templates. By default, such a claim has no owner.
func MakesClaim(set *unstructured.Unstructured, claim string) bool {
	return slices.ContainsFunc(object.MapsAt(set.Object, "spec", "volumeClaimTemplates"), func(template map[string]any) bool {
		ordinal, found := strings.CutPrefix(claim, object.Wrap(template).GetName()+"-"+set.GetName()+"-")
		_, err := strconv.ParseUint(ordinal, 10, 32)
		return found && err == nil
	})
}
