package definition

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Definition is an RGD and where it came from. It is immutable.
type Definition struct {
	Header   graph.Header
	FromFile bool
	// Differs is set on a definition from a file if another spec is in force for the same kind. Until the definition is compiled, that
	// is taken to be the spec of the cluster's RGD. StoredUnknown is set if the user may not read the cluster's RGDs.
	Differs, StoredUnknown bool
	// Provisional is set on a definition from a file that may no longer be what its author intends.
	Provisional bool

	// Document holds the spec to run. Its Object is nil for a placeholder: see [Stored.Placeholder].
	Document api.Document
	// absence says why a placeholder has no RGD.
	absence string
	// stored is the cluster's RGD for the same kind, which a definition from a file overrides.
	stored *Definition
	// sameName is the cluster's RGD of the same name, if it defines a different kind or group.
	sameName *Definition
	// For an RGD from the cluster, revision is the number of the revision in force (or 0), and outdated is set if the RGD's spec
	// differs from that revision.
	revision int64
	outdated bool
	// failed is set if kro could not compile the revision. hasNoRevisions is set if the cluster is known to keep none.
	failed, hasNoRevisions bool
	// servedVersion, if set, is the API version in which the instances are read and written, in place of the definition's own.
	servedVersion string
	// For a definition from a file, revisionRead is set if the revision in force could be read. wasDraft is set if the
	// definition differed from an RGD that has been deleted since.
	revisionRead, wasDraft bool
	// otherVersions holds the cluster's RGD and its revisions, once the definition has been compiled.
	otherVersions []*Definition
}

// GroupKind returns the group and kind of the instances.
func (d *Definition) GroupKind() schema.GroupKind { return d.Header.GVK.GroupKind() }

// CRDName is the name of the instances' CRD.
func (d *Definition) CRDName() string { return d.Header.Plural + "." + d.Header.GVK.Group }

// InstanceKind describes the instance kind without its schema, which only compiling provides.
func (d *Definition) InstanceKind() *kinds.Kind {
	gvk := d.GroupKind().WithVersion(cmp.Or(d.servedVersion, d.Header.GVK.Version))
	return &kinds.Kind{GVK: gvk, Plural: d.Header.Plural, Namespaced: d.Header.Namespaced, HasStatus: true}
}

// Stored returns the cluster's RGD that a definition from a file overrides, or else d itself.
func (d *Definition) Stored() *Definition { return cmp.Or(d.stored, d) }

// InCluster reports whether the cluster has an RGD, or a placeholder, for this kind. If kro is running, it would serve the kind.
func (d *Definition) InCluster() bool { return !d.FromFile || d.stored != nil }

// IsStored reports whether the cluster has an RGD for this kind. Unlike InCluster, it is false for a placeholder.
func (d *Definition) IsStored() bool { return d.InCluster() && !d.Stored().isPlaceholder() }

// MayBeStored reports whether the cluster has the RGD or, if RGDs may not be read, whether an object with these labels has an RGD's id.
func (d *Definition) MayBeStored(labels map[string]string) bool {
	return d.IsStored() || d.StoredUnknown && labels[applyset.LabelGraphID] != ""
}

// IsAsStored reports whether the definition came from the cluster, or from a file with the spec that is in force.
func (d *Definition) IsAsStored() bool { return d.InCluster() && !d.Differs }

// MayBeKros reports whether kro may serve an object with these labels: the cluster has the RGD, or the labels suggest that it does.
func (d *Definition) MayBeKros(labels map[string]string) bool {
	return d.InCluster() || d.MayBeStored(labels)
}

// IsInactive reports whether kro has marked the cluster's RGD for this kind as Inactive.
func (d *Definition) IsInactive() bool { return d.storedState() == "Inactive" }

// storedObject returns the RGD that was read from the cluster for this kind, or nil.
func (d *Definition) storedObject() *unstructured.Unstructured {
	if d.Stored().FromFile {
		return nil
	}
	return d.Stored().Document.Object
}

// storedState returns the status.state of the cluster's RGD for this kind, or "".
func (d *Definition) storedState() string {
	return object.State(object.Wrap(object.Unwrap(d.storedObject())))
}

// compared returns the definition in force that a compiled definition from a file was compared with, or else d itself.
func (d *Definition) compared() *Definition {
	if d.FromFile && len(d.otherVersions) > 0 {
		return d.otherVersions[0]
	}
	return d
}

// isActive reports whether kro has marked the cluster's RGD for this kind as Active.
func (d *Definition) isActive() bool { return d.storedState() == "Active" }

// isSettled reports whether kro has done all that it does for the spec in force: the
// RGD is Active as of its last edit, or has been edited since that spec.
func (d *Definition) isSettled() bool {
	if !d.isActive() {
		return d.compared().outdated
	}
	rgd := d.Stored().Document.Object
	return d.compared().outdated || !object.IsForEarlierSpec(rgd)
}

// isAccepted reports whether kro is known to have compiled the spec in force.
func (d *Definition) isAccepted() bool {
	return !d.compared().failed && (d.isSettled() || d.isActive() && d.compared().revision > 0)
}

// OwnerName returns the RGD name that the CRD and the instances are labelled with.
func (d *Definition) OwnerName() string { return d.Stored().Header.Name }

// UnchangedSince reports whether the cluster's RGD for this kind is known not to have changed since t. Times are in whole seconds.
func (d *Definition) UnchangedSince(t time.Time) bool {
	switch rgd := d.storedObject(); {
	case rgd == nil:
		return false
	case rgd.GetGeneration() == 1:
		return !rgd.GetCreationTimestamp().After(t)
	default:
		lastEdit := object.LastWrite(rgd, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "" })
		return lastEdit.Before(t) && rgd.GetCreationTimestamp().Time.Before(t)
	}
}

// Ref returns a reference to the RGD.
func (d *Definition) Ref() api.ObjectRef {
	ref := object.KindRef(RGDKind)
	ref.Name = d.Header.Name
	return ref
}

// Revision returns the number of the revision in force, or 0 if the spec does not come from a revision.
func (d *Definition) Revision() int64 { return d.revision }

// Provenance says where the definition came from.
func (d *Definition) Provenance() string {
	switch {
	case d.FromFile:
		return FileOf(d.Document)
	case d.revision > 0:
		return fmt.Sprintf("the cluster, revision %d", d.revision)
	}
	return "the cluster"
}

// Position returns where a field's value begins in the definition's file, or the zero value if there is no file.
func (d *Definition) Position(path field.Path) api.Position { return d.PositionIn(path, 0) }

// PositionIn returns the position of a byte offset in a field's value. A negative offset gives the position of the field's key.
func (d *Definition) PositionIn(path field.Path, offset int) api.Position {
	return PositionOf(d.Document, path, offset)
}

func (d *Definition) isPlaceholder() bool { return d.Document.Object == nil }

func (d *Definition) diagnose(problems []graph.Problem) []api.Diagnostic {
	diagnostics, unquoted := make([]api.Diagnostic, len(problems)), map[int]bool{}
	for i, p := range problems {
		diagnostics[i] = api.Diagnostic{
			Severity: api.SeverityError,
			Position: PositionOf(d.Document, p.Path, p.Offset),
			Graph:    d.Document.Object.GetName(),
			Node:     p.Node,
			Path:     p.Path.String(),
			Message:  p.Message,
			Hint:     p.Hint,
		}
		if p.Warning {
			diagnostics[i].Severity = api.SeverityWarning
		}
		if p.Redacted {
			unquoted[diagnostics[i].Line] = true
		}
	}
	for i := range diagnostics {
		if unquoted[diagnostics[i].Line] {
			diagnostics[i].Source = ""
		}
	}
	return diagnostics
}

// SameSpec compares two definitions as the API server would store them.
func (d *Definition) SameSpec(other *Definition) bool {
	return object.Digest(d.Spec()) == object.Digest(other.Spec())
}

// Spec returns the spec as kro's Go types would store it: with defaults applied and empty fields omitted.
func (d *Definition) Spec() map[string]any {
	spec, _ := withoutEmpty("spec", object.Unwrap(d.Document.Object)["spec"]).(map[string]any)
	if !d.Header.Manual { // the default strategy
		spec = graph.RolloutPath[1:].Without(spec)
	}
	for key, value := range map[string]string{"group": kroGroup, "scope": "Namespaced"} {
		if _, found := field.Keys("schema", key).Get(spec); !found {
			spec = field.Keys("schema", key).With(spec, value)
		}
	}
	return spec
}

// verbatim lists the fields of a definition in which empty values are significant and must be kept.
var verbatim = []string{"types", "status", "labels", "annotations", "matchLabels", "values", "forEach"}

// withoutEmpty returns a copy of a field's value without its null, empty and zero entries.
func withoutEmpty(name string, value any) any {
	if slices.Contains(verbatim, name) {
		return value
	}
	if items, isList := value.([]any); isList {
		kept := make([]any, len(items))
		for i, item := range items {
			kept[i] = withoutEmpty(name, item)
		}
		return kept
	}
	entries, isMapping := value.(map[string]any)
	if !isMapping {
		return value
	}
	kept := map[string]any{}
	for key, inner := range entries {
		// Storage drops empty values only at the top level of a template. An empty selector is kept, as it selects everything.
		if name != "template" && (name != "schema" || key != "spec") {
			inner = withoutEmpty(key, inner)
		}
		if !isEmpty(inner) || key == "selector" && inner != nil {
			kept[key] = inner
		}
	}
	return kept
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	entries, isMapping := value.(map[string]any)
	return value == nil || value == "" || value == int64(0) || isList && len(list) == 0 || isMapping && len(entries) == 0
}

// KroTearsDown reports whether kro, if it is running, would finalize a deleted instance.
func (d *Definition) KroTearsDown() bool {
	return d.StoredUnknown || d.IsStored() && !d.IsInactive()
}

// ByKind returns the first definition of a kind, or nil.
func ByKind(among []*Definition, kind schema.GroupKind) *Definition {
	for _, d := range among {
		if d.GroupKind() == kind {
			return d
		}
	}
	return nil
}
