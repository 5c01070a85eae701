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

// A Sign shows which kro serves an instance or a kind. The zero value shows nothing.
type Sign struct {
	Release *dialect.Dialect
	// Version is that kro's label, if it is known. It is free text, and decides nothing.
	Version string
}

// SignOn returns what an instance shows, if a reconciler has served it.
func SignOn(instance *unstructured.Unstructured) Sign {
	_, hasHash := applyset.Annotation(instance, applyset.AnnotationHash)
	if _, hasInventory := applyset.Annotation(instance, applyset.AnnotationKinds); !hasHash && !hasInventory && !object.HasFinalizer(instance) {
		return Sign{}
	}
	return Sign{dialect.ByHash(hasHash), applyset.Label(instance, applyset.LabelVersion)}
}

// For returns the blueprint that serves an instance: by the release that was asked for, else
// by what the instance shows, else by what the cluster does. The source may be nil.
func (b *Blueprint) For(ctx context.Context, source Source, instance *unstructured.Unstructured) *Blueprint {
	sign := SignOn(instance)
	if sign.Release == nil && source != nil && instance.GetName() != "" {
		sign = source.Sign(ctx, b.Definition.InstanceKind(), b.Placement.Served, instance.GetNamespace())
	}
	if release := b.releaseBy(sign); release != sign.Release {
		sign = Sign{Release: release}
	}
	return b.as(sign)
}

// ForNew is For with an instance that no reconciler has served.
func (b *Blueprint) ForNew(ctx context.Context, source Source, namespace string) *Blueprint {
	return b.As(b.releaseBy(source.Sign(ctx, b.Definition.InstanceKind(), b.Placement.Served, namespace)))
}

// As returns the blueprint for a release.
func (b *Blueprint) As(release *dialect.Dialect) *Blueprint { return b.as(Sign{Release: release}) }

// Like returns the blueprint for the same release as another.
func (b *Blueprint) Like(other *Blueprint) *Blueprint {
	return b.as(Sign{other.Release, other.version})
}

func (b *Blueprint) as(sign Sign) *Blueprint {
	serving := *b
	serving.Release, serving.version, serving.Graph = sign.Release, sign.Version, cmp.Or(b.readings[sign.Release], b.Graph)
	return &serving
}

func (b *Blueprint) releaseBy(sign Sign) *dialect.Dialect {
	return cmp.Or(b.asked, sign.Release, dialect.Default)
}

// OwnerLabels returns the labels that an instance must have. Any other version
// than the one found would have kro and us rewrite each other's objects.
func (b *Blueprint) OwnerLabels(instance *unstructured.Unstructured) map[string]string {
	own, crd := instance.GetLabels(), b.Placement.CRDLabels()
	found := []string{crd[applyset.LabelVersion], b.version}
	if b.Release != dialect.All[0] { // the CRD keeps its version through an upgrade
		slices.Reverse(found)
	}
	version := cmp.Or(own[applyset.LabelVersion], b.Release.Label(found...))
	return applyset.OwnerLabels(b.Definition.OwnerName(), version, cmp.Or(own[applyset.LabelGraphID], crd[applyset.LabelGraphID]))
}

// Objections say where the release would not do what we do, if there is reason to think that it will be asked to.
func (b *Blueprint) Objections() (warnings []string) {
	for _, p := range b.problems {
		if p.Warning && p.Release == b.Release && (b.Definition.InCluster() || b.Release != dialect.Default) {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %s", b.Name(), p.Node, p.Message))
		}
	}
	return warnings
}

// Refusals say why the definition would not get past the release: it refuses it, or fails on it.
// The spec counts only if it is an edit.
func (b *Blueprint) Refusals(isEdit bool) (refused, failing []string) {
	d := b.Definition
	if other := d.namesake; other != nil {
		refused = append(refused, fmt.Sprintf("the stored one defines %s, and an RGD's kind and group cannot be changed", other.GroupKind()))
	}
	if d.OwnerName() != b.Name() {
		refused = append(refused, fmt.Sprintf("the kind %s belongs to the ResourceGraphDefinition %s, and kro gives it to none of another name", d.Header.GVK.Kind, d.OwnerName()))
	}
	for _, p := range b.problems {
		switch text := p.Node + ": " + p.Message; {
		case !isEdit || p.Release != b.Release:
		case p.Refused:
			refused = append(refused, text)
		case p.Feature != 0 && p.Feature != dialect.DeletionPolicy: // that one shows where a child goes
			failing = append(failing, text)
		}
	}
	return refused, failing
}

// Gates say which of kro's feature gates the definition needs.
func (b *Blueprint) Gates() (needs []string) {
	for _, p := range b.problems {
		if p.Gate != "" {
			needs = append(needs, p.Message)
		}
	}
	return needs
}

const newer = "newer than this plugin"

// Newer says why nothing can be told of the graph's instances, or is empty.
func (b *Blueprint) Newer() string {
	if b.UnknownField == "" {
		return ""
	}
	return fmt.Sprintf("the ResourceGraphDefinition %s is %s: it has the field %s", b.Definition.OwnerName(), newer, b.UnknownField)
}

// revisionField is where a later kro says which revision it keeps an instance on.
const revisionField = "graphRevision"

// NewerFor is [Blueprint.Newer], and also says so of an instance that is pinned to a revision.
func (b *Blueprint) NewerFor(instance *unstructured.Unstructured) string {
	_, pinned := applyset.Annotation(instance, applyset.AnnotationRevision)
	_, reported := object.StatusPath.Key(revisionField).Get(instance.Object)
	switch {
	case b.UnknownField != "":
		return b.Newer()
	case pinned:
		return "the instance is " + newer + ": the annotation " + applyset.AnnotationRevision + " pins it to a revision"
	case reported && !b.projects(revisionField):
		return "the instance is " + newer + ": status." + revisionField + " pins it to a revision"
	}
	return ""
}

// projects reports whether the definition, or the one that it stands in for, has a status field.
func (b *Blueprint) projects(name string) bool {
	at := field.Keys("spec", "schema", "status", name)
	_, own := at.Get(object.Unwrap(b.Definition.doc.Object))
	_, stored := at.Get(object.Unwrap(cmp.Or(b.Definition.stored, b.Definition).doc.Object))
	return own || stored
}
