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

// A DetectedVersion shows which kro serves an instance or a kind. The zero value shows nothing.
type DetectedVersion struct {
	KroVersion *dialect.Dialect
	// Label is that kro's label, if it is known. It is free text, and decides nothing.
	Label string
}

// DetectVersion returns what an instance shows, if a reconciler has served it.
func DetectVersion(instance *unstructured.Unstructured) DetectedVersion {
	_, hasHash := applyset.Annotation(instance, applyset.AnnotationHash)
	if _, hasInventory := applyset.Annotation(instance, applyset.AnnotationKinds); !hasHash && !hasInventory && !object.HasFinalizer(instance) {
		return DetectedVersion{}
	}
	return DetectedVersion{dialect.ByHash(hasHash), applyset.Label(instance, applyset.LabelVersion)}
}

// For returns the blueprint that serves an instance: by the release that was asked for, else
// by what the instance shows, else by what the cluster does. The source may be nil.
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

// ForNew is For with an instance that no reconciler has served.
func (rgd *Compiled) ForNew(ctx context.Context, source Source, namespace string) *Compiled {
	return rgd.As(rgd.versionFor(source.DetectVersion(ctx, rgd.Definition.InstanceKind(), rgd.CRDState.Served, namespace)))
}

// As returns the blueprint for a release.
func (rgd *Compiled) As(kro *dialect.Dialect) *Compiled {
	return rgd.as(DetectedVersion{KroVersion: kro})
}

// Like returns the blueprint for the same release as another.
func (rgd *Compiled) Like(other *Compiled) *Compiled {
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

// OwnerLabels returns the labels that an instance must have. Any other version
// than the one found would have kro and us rewrite each other's objects.
func (rgd *Compiled) OwnerLabels(instance *unstructured.Unstructured) map[string]string {
	own, crd := instance.GetLabels(), rgd.CRDState.CRDLabels()
	found := []string{crd[applyset.LabelVersion], rgd.versionLabel}
	if rgd.KroVersion != dialect.All[0] { // the CRD keeps its version through an upgrade
		slices.Reverse(found)
	}
	version := cmp.Or(own[applyset.LabelVersion], rgd.KroVersion.Label(found...))
	return applyset.OwnerLabels(rgd.Definition.OwnerName(), version, cmp.Or(own[applyset.LabelGraphID], crd[applyset.LabelGraphID]))
}

// Objections say where the release would not do what we do, if there is reason to think that it will be asked to.
func (rgd *Compiled) Objections() (warnings []string) {
	for _, p := range rgd.problems {
		if p.Warning && p.KroVersion == rgd.KroVersion && (rgd.Definition.InCluster() || rgd.KroVersion != dialect.Default) {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %s", rgd.Name(), p.Node, p.Message))
		}
	}
	return warnings
}

// Refusals say why the definition would not get past the release: it refuses it, or fails on it.
// The spec counts only if it is an edit.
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
		case p.Feature != 0 && p.Feature != dialect.DeletionPolicy: // that one shows where a child goes
			failing = append(failing, text)
		}
	}
	return refused, failing
}

// Gates say which of kro's feature gates the definition needs.
func (rgd *Compiled) Gates() (needs []string) {
	for _, p := range rgd.problems {
		if p.Gate != "" {
			needs = append(needs, p.Message)
		}
	}
	return needs
}

const newer = "newer than this plugin"

// Newer says why nothing can be told of the graph's instances, or is empty.
func (rgd *Compiled) Newer() string {
	if rgd.UnknownField == "" {
		return ""
	}
	return fmt.Sprintf("the ResourceGraphDefinition %s is %s: it has the field %s", rgd.Definition.OwnerName(), newer, rgd.UnknownField)
}

// revisionField is where a later kro says which revision it keeps an instance on.
const revisionField = "graphRevision"

// NewerFor is [Compiled.Newer], and also says so of an instance that is pinned to a revision.
func (rgd *Compiled) NewerFor(instance *unstructured.Unstructured) string {
	_, pinned := applyset.Annotation(instance, applyset.AnnotationRevision)
	_, reported := object.StatusPath.Key(revisionField).Get(instance.Object)
	switch {
	case rgd.UnknownField != "":
		return rgd.Newer()
	case pinned:
		return "the instance is " + newer + ": the annotation " + applyset.AnnotationRevision + " pins it to a revision"
	case reported && !rgd.declaresStatusField(revisionField):
		return "the instance is " + newer + ": status." + revisionField + " pins it to a revision"
	}
	return ""
}

// declaresStatusField reports whether the definition, or the one that it stands in for, has a status field.
func (rgd *Compiled) declaresStatusField(name string) bool {
	at := field.Keys("spec", "schema", "status", name)
	_, own := at.Get(object.Unwrap(rgd.Definition.Document.Object))
	_, stored := at.Get(object.Unwrap(rgd.Definition.Stored().Document.Object))
	return own || stored
}
