package plan

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/gitops"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// An instance keeps the default that the server stored with it. This file finds the cases in which it cannot be told which default that is.

// addDefaultHazard adds an entry if a document leaves out a field whose default the same change edits. The server stores the default
// of the CRD that it has at that moment, and kro updates the CRD only after the GitOps tool has applied the definition.
func (ip *instancePlanner) addDefaultHazard(document *unstructured.Unstructured) {
	p, rgd, baseline := ip.planner, ip.instance.Compiled.Newest(), ip.baseline
	if baseline == nil || !ip.instance.ByKro || rgd.Graph == nil || p.source.change == nil {
		return
	}
	early, _ := p.writeOf(baseline, document, ip.live)
	late, _ := p.writeOf(rgd, document, ip.live)
	var paths []string
	for _, change := range assess.DocumentApplier(rgd).Between(nil, rgd.Normalize(early.Result), late.Result) {
		// A field that only the new schema has gets the document applied again.
		if _, isGiven := change.Path.Get(document.Object); !isGiven && change.Live != nil {
			paths = append(paths, change.Path.String())
		}
	}
	if len(paths) > 0 {
		ip.add(api.ObjectPlan{
			Action: api.ActionUnknown, Object: object.Ref(document),
			Message: "if the instance is applied before kro has updated the CRD, it keeps the old default of " + phrase.Some(paths, 3) + "; set the field in the instance's file, or merge the RGD first",
		}, assess.Hold{})
	}
}

// addUnstoredDefaultHazard adds an entry for each child that is pruned if the instance follows an edited default.
// The server fills a default in on every read, so an instance shows one that was never stored with it, and that the edit replaces.
func (ip *instancePlanner) addUnstoredDefaultHazard(ctx context.Context, removal assess.Removal) {
	rgd := ip.instance.Compiled
	if ip.baseline == nil || ip.live == nil || len(rgd.CRDState.CRDChanges) == 0 || ip.isWrittenSinceCRD() {
		return
	}
	explicit := field.Keys("spec").With(ip.live.Object, gitops.OwnedSpec(ip.live))
	following, paths := field.Draft{Object: ip.instance.Object.Object}, []string(nil)
	for _, change := range assess.DocumentApplier(rgd).Between(nil, ip.baseline.Normalize(explicit), rgd.Normalize(explicit)) {
		_, isGiven := change.Path.Get(object.Unwrap(ip.planner.source.documents[ip.key].Object))
		if planned, _ := change.Path.Get(following.Object); change.Live != nil && object.Digest(planned) == object.Digest(change.Live) && !isGiven {
			following.Set(change.Path, change.Desired)
			paths = append(paths, change.Path.String())
		}
	}
	if len(paths) == 0 {
		return
	}
	instance := ip.instance
	instance.Object = object.Wrap(following.Object)
	for _, entry := range ip.prunedMeanwhile(instance.Walk(ctx, assess.ForInterim(ip.overlay)), removal) {
		entry.Message = "it will be deleted unless the API server has stored the old default of " + phrase.Some(paths, 3) + " in the instance; set that field in the instance first"
		ip.add(entry, assess.Hold{})
	}
}

// isWrittenSinceCRD reports whether the instance is known to have been stored under the present CRD, and so with all of its defaults.
func (ip *instancePlanner) isWrittenSinceCRD() bool {
	crd := ip.instance.Compiled.CRDState.CRD
	if crd == nil || crd.Generation <= 1 {
		return crd != nil && crd.Generation == 1
	}
	written := object.LastWrite(ip.live, func(metav1.ManagedFieldsEntry) bool { return true })
	for _, entry := range crd.ManagedFields {
		if entry.Subresource == "" && (entry.Time == nil || !entry.Time.Time.Before(written)) {
			return false
		}
	}
	return len(crd.ManagedFields) > 0
}
