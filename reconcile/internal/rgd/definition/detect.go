package definition

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A DetectedVersion is the version of kro that serves an instance or a kind. The zero value means that none was detected.
type DetectedVersion struct {
	KroVersion *dialect.Dialect
	// Label is the value of kro's version label, if known.
	Label string
	// Inconclusive is set if a later version leaves the same marks on an instance, so that only its children can tell.
	Inconclusive bool
}

// Release names the detected version for a user. That is its label if this plugin does not know the release.
func (v DetectedVersion) Release() string {
	if _, err := dialect.Named(v.Label); err != nil && dialect.OfLabel(v.Label) == v.KroVersion {
		return strings.TrimPrefix(v.Label, "v")
	}
	return v.KroVersion.Name
}

// Detect infers which version of kro serves an instance, whatever the user asked for. It asks the source,
// which may be nil, only if the instance does not tell.
func (rgd *Compiled) Detect(ctx context.Context, source Source, instance *unstructured.Unstructured) DetectedVersion {
	detected := DetectVersion(instance)
	switch {
	case source == nil || instance.GetName() == "":
	case detected.KroVersion == nil:
		detected = source.DetectVersion(ctx, rgd.Definition.InstanceKind(), rgd.CRDState.Served, instance.GetNamespace())
	case detected.Inconclusive && rgd.requestedVersion == nil:
		detected.KroVersion = cmp.Or(source.VersionOfChildren(ctx, instance), detected.KroVersion)
	}
	return rgd.asCapable(detected, rgd.pinsRevisionOf(instance) && source != nil)
}

// asCapable raises a detected version to the oldest that can do what kro is seen to do: pin revisions
// and, unless a label names the version, accept every feature of the RGD.
func (rgd *Compiled) asCapable(detected DetectedVersion, pins bool) DetectedVersion {
	isLabelled := detected.KroVersion != nil && dialect.OfLabel(detected.Label) == detected.KroVersion
	hasAccepted := !isLabelled && rgd.Definition.IsAsStored() && rgd.Definition.isAccepted()
	if !hasAccepted && !pins {
		return detected
	}
	detected.KroVersion = dialect.FirstThat(func(kro *dialect.Dialect) bool {
		return dialect.Compare(kro, detected.KroVersion) >= 0 && (!hasAccepted || rgd.IsKnownTo(kro)) && (kro.PinsRevisions || !pins)
	})
	return detected
}

// IsKnownTo reports whether a version of kro has every feature that the definition uses.
func (rgd *Compiled) IsKnownTo(kro *dialect.Dialect) bool {
	return !slices.ContainsFunc(rgd.problems, func(p graph.Problem) bool { return kro.Lacks(p.Feature) })
}

// DetectVersion infers the kro version from the marks on an instance. It returns the zero value if it was never reconciled.
func DetectVersion(instance *unstructured.Unstructured) DetectedVersion {
	_, hasHash := applyset.Annotation(instance, applyset.AnnotationHash)
	_, hasInventory := applyset.Annotation(instance, applyset.AnnotationKinds)
	if !hasHash && !hasInventory && !object.HasFinalizer(instance) {
		return DetectedVersion{}
	}
	_, hasContributions := applyset.Annotation(instance, applyset.AnnotationContributions)
	_, appliesStatus := delta.AppliedBy(applyset.StatusManager, instance.Object)
	detected := DetectedVersion{Label: applyset.Label(instance, applyset.LabelVersion)}
	switch labelled := dialect.OfLabel(detected.Label); {
	case !hasHash:
		detected.KroVersion = dialect.FirstThat(func(kro *dialect.Dialect) bool { return !kro.HashesInventory })
	case labelled != nil && labelled.HashesInventory: // unlike the next marks, the label does not outlive a downgrade
		detected.KroVersion = labelled
	case hasContributions || appliesStatus:
		detected.KroVersion = dialect.FirstThat(func(kro *dialect.Dialect) bool { return kro.AppliesStatus })
	default:
		detected.KroVersion, detected.Inconclusive = dialect.FirstThat(func(kro *dialect.Dialect) bool { return kro.HashesInventory }), true
	}
	return detected
}

// VersionOfChild returns the oldest version of kro that annotates a child in this way, or nil if it has no such annotations.
func VersionOfChild(child *unstructured.Unstructured) *dialect.Dialect {
	if applyset.ApplyOrder(child) == 0 {
		return nil
	}
	_, hasNode := applyset.Annotation(child, applyset.AnnotationNode)
	return dialect.FirstThat(func(kro *dialect.Dialect) bool { return kro.StampsOrder && kro.StampsNode == hasNode })
}
