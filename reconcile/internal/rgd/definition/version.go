package definition

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// For returns a copy of the RGD for an instance: at its revision, and for the kro version that serves it.
// That is the version that the user asked for, or else the one that is detected. The source may be nil.
func (rgd *Compiled) For(ctx context.Context, source Source, instance *unstructured.Unstructured) *Compiled {
	detected := rgd.Newest().Detect(ctx, source, instance)
	if kro := rgd.versionFor(detected); kro != detected.KroVersion {
		detected = DetectedVersion{KroVersion: kro}
	}
	return rgd.as(detected).RevisionFor(instance)
}

// ForNew is like For, for an instance that has never been reconciled.
func (rgd *Compiled) ForNew(ctx context.Context, source Source, namespace string) *Compiled {
	return rgd.As(rgd.versionFor(source.DetectVersion(ctx, rgd.Definition.InstanceKind(), rgd.CRDState.Served, namespace)))
}

// As returns a copy of the RGD at its newest revision that behaves as the given kro version.
func (rgd *Compiled) As(kro *dialect.Dialect) *Compiled {
	return rgd.as(DetectedVersion{KroVersion: kro})
}

// InsteadOf is like [Compiled.For], with the kro version that another graph has for the instance.
func (rgd *Compiled) InsteadOf(other *Compiled, instance *unstructured.Unstructured) *Compiled {
	return rgd.as(DetectedVersion{KroVersion: other.KroVersion, Label: other.versionLabel}).RevisionFor(instance)
}

func (rgd *Compiled) as(detected DetectedVersion) *Compiled {
	serving := *rgd.Newest()
	serving.KroVersion, serving.versionLabel, serving.Graph = detected.KroVersion, detected.Label, cmp.Or(serving.graphByVersion[detected.KroVersion], serving.Graph)
	return &serving
}

func (rgd *Compiled) versionFor(detected DetectedVersion) *dialect.Dialect {
	return cmp.Or(rgd.requestedVersion, rgd.asCapable(detected, rgd.CRDState.recordsRevisions).KroVersion, dialect.Default)
}

// OwnerLabels returns the labels that an instance must have. It keeps the version label that is already in use: with any other
// value, kro and this plugin would keep rewriting each other's objects.
func (rgd *Compiled) OwnerLabels(instance *unstructured.Unstructured) map[string]string {
	own, crd := instance.GetLabels(), rgd.CRDState.CRDLabels()
	found := []string{crd[applyset.LabelVersion], rgd.versionLabel}
	if rgd.KroVersion != dialect.All[0] { // the CRD keeps its version through an upgrade
		slices.Reverse(found)
	}
	version := cmp.Or(own[applyset.LabelVersion], rgd.KroVersion.Label(found...))
	return applyset.OwnerLabels(rgd.Definition.OwnerName(), version, cmp.Or(own[applyset.LabelGraphID], crd[applyset.LabelGraphID]))
}

// Objections returns the warnings specific to rgd.KroVersion, if the RGD is in the cluster or that version is not the default.
func (rgd *Compiled) Objections() (warnings []string) {
	for _, p := range rgd.problems {
		if p.Warning && slices.Contains(p.KroVersions, rgd.KroVersion) && (rgd.Definition.InCluster() || rgd.KroVersion != dialect.Default) {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %s", rgd.Name(), p.Node, p.Message))
		}
	}
	return warnings
}

// Refusals lists why rgd.KroVersion would refuse the definition, and why it would accept the definition but fail to run it. Problems
// in the spec are included only if isEdit is set.
func (rgd *Compiled) Refusals(isEdit bool) (refused, failing []string) {
	d := rgd.Definition
	if other := d.sameName; other != nil {
		refused = append(refused, fmt.Sprintf("the stored one defines %s, and an RGD's kind and group cannot be changed", other.GroupKind()))
	}
	if d.OwnerName() != rgd.Name() {
		refused = append(refused, fmt.Sprintf("the kind %s belongs to the ResourceGraphDefinition %s, and kro gives it to none of another name", d.Header.GVK.Kind, d.OwnerName()))
	}
	if isEdit {
		refused = append(refused, rgd.refusalsByPinning()...)
	}
	for _, p := range rgd.problems {
		switch text := strings.TrimPrefix(p.Node+": "+p.Message, ": "); {
		case !isEdit || !slices.Contains(p.KroVersions, rgd.KroVersion):
		case p.Refused:
			refused = append(refused, text)
		case p.Feature != 0 && p.Feature != dialect.DeletionPolicy: // a deletion policy is reported when the child is deleted
			failing = append(failing, text)
		}
	}
	return refused, failing
}

// refusalsByPinning lists why kro would refuse the definition, given whether its CRD shows that it pins revisions.
func (rgd *Compiled) refusalsByPinning() []string {
	_, hasRollout := graph.RolloutPath.Get(rgd.Definition.Document.Object.Object)
	switch state := rgd.CRDState; {
	case state.recordsRevisions && rgd.Definition.DeclaresRevisionField():
		return []string{"kro pins revisions, and so reserves the status fields " + strings.Join(object.RevisionFields, " and ")}
	case hasRollout && rgd.KroVersion.PinsRevisions && !state.recordsRevisions && state.CRDLabels()[applyset.LabelGraphID] != "":
		return []string{"kro refuses spec.rollout, as its feature gate " + graph.PinningGate + " is off"}
	}
	return nil
}

// Gates returns a message for each kro feature gate that the definition needs, unless its CRD shows that the gate is on.
func (rgd *Compiled) Gates() (needs []string) {
	for _, p := range rgd.problems {
		if p.Gate != "" && (p.Gate != graph.PinningGate || !rgd.CRDState.recordsRevisions) {
			needs = append(needs, p.Message)
		}
	}
	return needs
}
