package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

const (
	allowBreakingChanges = "kro.run/allow-breaking-changes"
	// establishTimeout is generous: with several API servers it takes 5 s.
	establishTimeout = 30 * time.Second
)

// A crdDecision says what to do about a graph's CRD.
type crdDecision struct {
	// action is ActionCreate, ActionUpdate or empty.
	action Action
	// warning says why a difference is left as it is.
	warning string
	// refusal says why the graph must not be rolled out.
	refusal error
}

func (b *blueprint) decideCRD(updateDraft bool) crdDecision {
	heldAsDraft := b.isDraft(b.crdLabels()) && !updateDraft
	switch {
	case b.graph == nil, b.liveCRD == nil && b.served, b.liveCRD != nil && b.liveCRD.DeletionTimestamp != nil:
		return crdDecision{}
	case b.liveCRD == nil && heldAsDraft:
		return crdDecision{warning: fmt.Sprintf("the CRD %s is not installed from a draft without --update-crd", b.crdName())}
	case b.liveCRD == nil:
		return crdDecision{action: ActionCreate}
	}
	if err := b.checkCRDOwner(); err != nil {
		return crdDecision{refusal: err}
	}

	noticed := slices.ContainsFunc(b.crdChanges, func(d crd.Difference) bool { return d.Noticed })
	stale := func(why string) crdDecision {
		return crdDecision{warning: fmt.Sprintf("the CRD %s is left stale (%s): %s", b.crdName(), describeDifferences(b.crdChanges), why)}
	}
	switch {
	case len(b.crdChanges) == 0:
		return crdDecision{}
	case b.breaksCRD() && b.revision > 0:
		return stale("kro refuses a breaking change to it, yet runs the new templates")
	case b.breaksCRD():
		return crdDecision{refusal: b.breakingChangeError()}
	case heldAsDraft:
		return stale("a draft changes it only with --update-crd")
	case !noticed && b.inCluster() && !b.differs:
		return stale("kro does not notice such a change")
	}
	return crdDecision{action: ActionUpdate}
}

func (b *blueprint) checkCRDOwner() error {
	labels := b.liveCRD.Labels
	owned, labelled := labels[applyset.LabelOwned]
	switch owner := labels[applyset.LabelGraphName]; {
	case owned != "true" && (labelled || labels[applyset.LabelManagedBy] != "kro"):
		return fmt.Errorf("the CRD %s exists and is not kro's: it lacks the label %s=true", b.crdName(), applyset.LabelOwned)
	case owner != b.ownerName():
		return fmt.Errorf("the CRD %s belongs to the ResourceGraphDefinition %q, not to %q", b.crdName(), owner, b.ownerName())
	case !crdServes(b.liveCRD, b.GVK) || (b.liveCRD.Spec.Scope == apiextensionsv1.NamespaceScoped) != b.Namespaced:
		return fmt.Errorf("the CRD %s has another kind, version or scope, and these cannot be changed", b.crdName())
	}
	return nil
}

func (b *blueprint) breaksCRD() bool {
	return slices.ContainsFunc(b.crdChanges, func(d crd.Difference) bool { return d.Breaking }) && !b.allowsBreakingChanges()
}

func (b *blueprint) breakingChangeError() error {
	breaking := slices.DeleteFunc(slices.Clone(b.crdChanges), func(d crd.Difference) bool { return !d.Breaking })
	return fmt.Errorf("breaking change to the CRD %s (%s); to allow it, annotate the ResourceGraphDefinition with %s: \"true\"",
		b.crdName(), describeDifferences(breaking), allowBreakingChanges)
}

func describeDifferences(differences []crd.Difference) string {
	texts := make([]string, len(differences))
	for i, d := range differences {
		texts[i] = d.Path + ": " + d.Message
	}
	return strings.Join(texts, "; ")
}

// ownedCRD returns the generated CRD with the labels that mark it as the graph's.
func (c *compiled) ownedCRD(found map[string]string) *apiextensionsv1.CustomResourceDefinition {
	owned := c.graph.CRD().DeepCopy()
	if owned.Labels == nil {
		owned.Labels = map[string]string{}
	}
	maps.Copy(owned.Labels, applyset.OwnerLabels(c.ownerName(), found))
	return owned
}

func encodeCRD(definition *apiextensionsv1.CustomResourceDefinition) map[string]any {
	// A CRD holds nothing that the converter cannot express.
	object, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(definition)
	delete(object, "status")
	return metadataPath("creationTimestamp").Without(object)
}

// writeCRD creates or updates a graph's CRD.
func (s *session) writeCRD(ctx context.Context, b *blueprint, dryRun bool) error {
	object := encodeCRD(b.ownedCRD(b.crdLabels()))
	options := kube.WriteOptions{Manager: applyset.UpdateManager, DryRun: dryRun}
	if b.liveCRD == nil {
		_, err := s.client.Create(ctx, kube.Ref{Resource: crdResource}, object, options)
		if apierrors.IsAlreadyExists(err) { // another replica was quicker
			return nil
		}
		return err
	}
	patch := metadataPath("resourceVersion").With(object, b.liveCRD.ResourceVersion)
	for _, list := range []string{"shortNames", "categories"} {
		path := field.Keys("spec", "names", list)
		value, _ := path.Get(patch)
		patch = path.With(patch, value) // null removes what the definition has dropped
	}
	_, err := s.client.Merge(ctx, kube.Ref{Resource: crdResource, Name: b.crdName()}, patch, options)
	return err
}

// awaitCRD blocks until a CRD is established or its names are refused.
func (s *session) awaitCRD(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, establishTimeout, errors.New("it was not established in time"))
	defer cancel()
	changed := make(chan struct{}, 1)
	source := &watch.Source{MetadataOnly: true}
	subscription := s.hub.Subscribe(watch.Query{Resource: crdResource, Name: name, Source: source}, func(watch.Event) { signal(changed) })
	defer subscription.Close()

	for {
		var retry <-chan time.Time
		if subscription.Wait(ctx) != nil { // no right to watch CRDs
			retry = time.After(100 * time.Millisecond)
		}
		s.catalog.forget(groupOfCRD(name))
		live, err := s.catalog.crd(ctx, name)
		switch {
		case err != nil:
			return err
		case live == nil:
			return errors.New("it was deleted")
		case isEstablished(live):
			return nil
		case apihelpers.IsCRDConditionFalse(live, apiextensionsv1.NamesAccepted):
			return errors.New(apihelpers.FindCRDCondition(live, apiextensionsv1.NamesAccepted).Message)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// signal marks a channel of capacity 1 without blocking.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
