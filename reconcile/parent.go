package reconcile

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// errStale says that the instance changed under the pass. The caches have caught up.
var errStale = errors.New("the instance keeps changing while it is reconciled")

// claim gives the instance its finalizer and labels, before any child exists.
func (p *pass) claim(ctx context.Context) error {
	labels := p.ownerLabels()
	if !p.write || hasFinalizer(p.instance) && hasEntries(p.instance.GetLabels(), labels) {
		return nil
	}
	marks := p.identity()
	marks.SetLabels(labels)
	marks.SetFinalizers([]string{applyset.Finalizer})
	err := p.applyToInstance(ctx, marks, applyset.LabellerManager)
	p.instance = p.latest
	return err
}

// cover makes sure that the inventory leads to an object before it is applied.
// The survey has foreseen most; this serves the rest.
func (p *pass) cover(ctx context.Context, key objectKey) error {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	stored, _ := applyset.ReadInventory(p.latest)
	if grown := stored.With(key.kind, key.namespace); !grown.Equal(stored) {
		return p.writeInventory(ctx, grown)
	}
	return nil
}

// writeInventory stores an inventory, unless it is there already.
func (p *pass) writeInventory(ctx context.Context, inventory applyset.Inventory) error {
	annotations := inventory.Annotations(p.latest, p.reader.id, applyset.Label(p.latest, applyset.LabelVersion))
	if applyset.Label(p.latest, applyset.LabelID) == p.reader.id && hasEntries(p.latest.GetAnnotations(), annotations) {
		return nil
	}
	marks := p.identity()
	marks.SetLabels(map[string]string{applyset.LabelID: p.reader.id})
	marks.SetAnnotations(annotations)
	return p.applyToInstance(ctx, marks, applyset.ParentManager)
}

// release removes our finalizer, and with it the instance if no other holds it.
func (p *pass) release(ctx context.Context) error {
	others := slices.DeleteFunc(p.latest.GetFinalizers(), func(name string) bool { return name == applyset.Finalizer })
	patch := p.identity()
	patch.SetResourceVersion(versionOf(p.latest))
	patch.SetFinalizers(append([]string{}, others...))
	kind := p.blueprint.instanceKind()
	reply, err := p.client.Merge(ctx, p.key.at(kind), patch.Object, kube.WriteOptions{Manager: applyset.UpdateManager})
	if err == nil && len(others) == 0 || apierrors.IsNotFound(err) {
		p.recordGone(kind, p.latest)
		return nil
	}
	return p.wroteInstance(ctx, reply, err)
}

func (p *pass) identity() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(p.blueprint.GVK)
	object.SetNamespace(p.key.namespace)
	object.SetName(p.key.name)
	return object
}

// applyToInstance is pinned, as a late apply would bring a deleted instance back.
func (p *pass) applyToInstance(ctx context.Context, marks *unstructured.Unstructured, manager string) error {
	ref := p.key.at(p.blueprint.instanceKind())
	reply, err := p.client.Apply(ctx, ref, pinned(marks.Object, p.latest), kube.WriteOptions{Manager: manager, Force: true})
	return p.wroteInstance(ctx, reply, err)
}

func (p *pass) wroteInstance(ctx context.Context, reply *unstructured.Unstructured, err error) error {
	kind := p.blueprint.instanceKind()
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		if _, err := p.reread(ctx, kind, p.key, p.latest); err != nil {
			return err
		}
		return errStale
	}
	if err == nil {
		p.latest = reply
		p.record(kind, reply)
	}
	return err
}

// confirmInstance asks the server whether the pass went by the current instance.
// It precedes what cannot be taken back: a delete, or an accusation.
func (p *pass) confirmInstance(ctx context.Context) error {
	if p.invented {
		return nil
	}
	live, err := p.reread(ctx, p.blueprint.instanceKind(), p.key, p.latest)
	if err == nil && (live == nil || instanceChange(p.latest, live) != "") {
		return errStale
	}
	return err
}

// instanceChange says what makes a new version of an instance worth a pass, if anything.
func instanceChange(old, current *unstructured.Unstructured) string {
	differs := func(name string) bool {
		before, _ := metadataPath(name).Get(old.Object)
		after, _ := metadataPath(name).Get(current.Object)
		return digest(before) != digest(after)
	}
	switch {
	case differs("uid"):
		return "instance re-created"
	case differs("deletionTimestamp"):
		return "instance deleted"
	case differs("generation"):
		return "spec changed"
	case differs("labels") || differs("annotations") || differs("finalizers") || differs("ownerReferences"):
		return "metadata changed"
	}
	return ""
}
