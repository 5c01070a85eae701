package definition

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A DetectedVersion is the version of kro that serves an instance or a kind. The zero value means that none was detected.
type DetectedVersion struct {
	KroVersion *dialect.Dialect
	// Label is the value of kro's version label, if known. It is free text, so no behaviour depends on it.
	Label string
}

// DetectVersion infers the kro version from an instance's annotations. It returns the zero value if it was never reconciled.
func DetectVersion(instance *unstructured.Unstructured) DetectedVersion {
	_, hasHash := applyset.Annotation(instance, applyset.AnnotationHash)
	if _, hasInventory := applyset.Annotation(instance, applyset.AnnotationKinds); !hasHash && !hasInventory && !object.HasFinalizer(instance) {
		return DetectedVersion{}
	}
	return DetectedVersion{dialect.ByHash(hasHash), applyset.Label(instance, applyset.LabelVersion)}
}

// For returns a copy of the RGD for the kro version that serves an instance. That is the version that the user asked for, or else
// the version detected on the instance, or else the version detected in the cluster. The source may be nil.
func (rgd *Compiled) For(ctx context.Context, source Source, instance *unstructured.Unstructured) *Compiled {
	detected := DetectVersion(instance)
	if detected.KroVersion == nil && source != nil && instance.GetName() != "" {
		detected = source.DetectVersion(ctx, rgd.Definition.InstanceKind(), rgd.CRDState.Served, instance.GetNamespace())
	}
	if kro := rgd.versionFor(detected); kro != detected.KroVersion {
		detected = DetectedVersion{KroVersion: kro}
	}
	return rgd.as(detected)
}

// ForNew is like For, for an instance that has never been reconciled.
func (rgd *Compiled) ForNew(ctx context.Context, source Source, namespace string) *Compiled {
	return rgd.As(rgd.versionFor(source.DetectVersion(ctx, rgd.Definition.InstanceKind(), rgd.CRDState.Served, namespace)))
}

// As returns a copy of the RGD that behaves as the given kro version.
func (rgd *Compiled) As(kro *dialect.Dialect) *Compiled {
	return rgd.as(DetectedVersion{KroVersion: kro})
}

// WithKroVersionOf returns a copy of the RGD that behaves as the same kro version as other.
func (rgd *Compiled) WithKroVersionOf(other *Compiled) *Compiled {
	return rgd.as(DetectedVersion{other.KroVersion, other.versionLabel})
}

func (rgd *Compiled) as(detected DetectedVersion) *Compiled {
	serving := *rgd
	serving.KroVersion, serving.versionLabel, serving.Graph = detected.KroVersion, detected.Label, cmp.Or(rgd.graphByVersion[detected.KroVersion], rgd.Graph)
	return &serving
}

func (rgd *Compiled) versionFor(detected DetectedVersion) *dialect.Dialect {
	return cmp.Or(rgd.requestedVersion, detected.KroVersion, dialect.Default)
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
		if p.Warning && p.KroVersion == rgd.KroVersion && (rgd.Definition.InCluster() || rgd.KroVersion != dialect.Default) {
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
	for _, p := range rgd.problems {
		switch text := p.Node + ": " + p.Message; {
		case !isEdit || p.KroVersion != rgd.KroVersion:
		case p.Refused:
			refused = append(refused, text)
		case p.Feature != 0 && p.Feature != dialect.DeletionPolicy: // a deletion policy is reported when the child is deleted
			failing = append(failing, text)
		}
	}
	return refused, failing
}

// Gates returns a message for each kro feature gate that the definition needs.
func (rgd *Compiled) Gates() (needs []string) {
	for _, p := range rgd.problems {
		if p.Gate != "" {
			needs = append(needs, p.Message)
		}
	}
	return needs
}

const newer = "newer than this plugin"

// WhyUnsupported returns a message if the RGD has a field that this plugin does not know, so its instances cannot be assessed, or else "".
func (rgd *Compiled) WhyUnsupported() string {
	if rgd.UnknownField == "" {
		return ""
	}
	return fmt.Sprintf("the ResourceGraphDefinition %s is %s: it has the field %s", rgd.Definition.OwnerName(), newer, rgd.UnknownField)
}

// revisionField is the status field in which a later version of kro records the revision that an instance is pinned to.
const revisionField = "graphRevision"

// WhyUnsupportedFor is like [Compiled.WhyUnsupported], but also returns a message for an instance that is pinned to a revision.
func (rgd *Compiled) WhyUnsupportedFor(instance *unstructured.Unstructured) string {
	_, pinned := applyset.Annotation(instance, applyset.AnnotationRevision)
	_, reported := object.StatusPath.Key(revisionField).Get(instance.Object)
	switch {
	case rgd.UnknownField != "":
		return rgd.WhyUnsupported()
	case pinned:
		return "the instance is " + newer + ": the annotation " + applyset.AnnotationRevision + " pins it to a revision"
	case reported && !rgd.declaresStatusField(revisionField):
		return "the instance is " + newer + ": status." + revisionField + " pins it to a revision"
	}
	return ""
}

// declaresStatusField reports whether the definition, or the cluster's RGD that it overrides, declares the status field.
func (rgd *Compiled) declaresStatusField(name string) bool {
	at := field.Keys("spec", "schema", "status", name)
	_, own := at.Get(object.Unwrap(rgd.Definition.Document.Object))
	_, stored := at.Get(object.Unwrap(rgd.Definition.Stored().Document.Object))
	return own || stored
}
