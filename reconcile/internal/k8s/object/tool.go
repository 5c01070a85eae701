package object

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// ManagingTool names what an object plainly belongs to, such as "the Helm release shop/db", or returns "". It goes by the marks
// of Flux, Argo CD and Helm, and by a controlling owner other than the given instance.
func ManagingTool(obj, instance *unstructured.Unstructured) string {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	fluxName := func(controller string) string {
		return path.Join(labels[controller+".toolkit.fluxcd.io/namespace"], labels[controller+".toolkit.fluxcd.io/name"])
	}
	switch owner := metav1.GetControllerOf(obj); {
	case owner != nil && owner.UID != instance.GetUID():
		return "its controller " + owner.Kind + "/" + owner.Name
	case fluxName("helm") != "":
		return "Flux's HelmRelease " + fluxName("helm")
	case fluxName("kustomize") != "":
		return "Flux's Kustomization " + fluxName("kustomize")
	case annotations[argoTrackingID] != "" || labels[argoInstance] != "" || !LastWriteBy(obj, argoManager).IsZero():
		return "an Argo CD application"
	case annotations[helmRelease] != "":
		return "the Helm release " + path.Join(annotations[helmNamespace], annotations[helmRelease])
	case labels[applyset.LabelManagedBy] == "Helm":
		return "a Helm release"
	}
	return ""
}

const (
	argoTrackingID = "argocd.argoproj.io/tracking-id"
	argoInstance   = "argocd.argoproj.io/instance"
	argoManager    = "argocd-controller"
	helmRelease    = "meta.helm.sh/release-name"
	helmNamespace  = "meta.helm.sh/release-namespace"
)

// Predates reports whether an object existed before an instance. Creation times are in whole seconds, so within one second it does
// if anyone but a reconciler wrote it in that second.
func Predates(obj, instance *unstructured.Unstructured) bool {
	created, since := obj.GetCreationTimestamp(), instance.GetCreationTimestamp()
	if created.IsZero() || !created.Equal(&since) {
		return !created.IsZero() && created.Before(&since)
	}
	return !LastWrite(obj, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != applyset.ChildManager && entry.Subresource == "" && !created.Before(entry.Time)
	}).IsZero()
}
