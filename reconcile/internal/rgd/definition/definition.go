package definition

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
	// Differs is set on a file's if the cluster's for the same kind has another
	// spec, and StoredUnknown if the cluster's could not be asked for.
	Differs, StoredUnknown bool
	// Provisional is set on a file's that may not be what its author means now.
	Provisional bool

	// Document holds the spec to run. Its Object is nil if only a CRD tells of the RGD.
	Document api.Document
	// absence then says what is known of the RGD.
	absence string
	// stored is the cluster's definition that a file's stands in for.
	stored *Definition
	// sameName is the cluster's of the same name, if that has another kind or group.
	sameName *Definition
	// For the cluster's: the revision in force, or 0, whether the RGD has
	// another spec than that, and when it was last edited.
	revision int64
	outdated bool
	edited   time.Time
}

// GroupKind is that of the instances.
func (d *Definition) GroupKind() schema.GroupKind { return d.Header.GVK.GroupKind() }

// CRDName is the name of the instances' CRD.
func (d *Definition) CRDName() string { return d.Header.Plural + "." + d.Header.GVK.Group }

// InstanceKind is what can be told of the instance kind without compiling.
func (d *Definition) InstanceKind() *kinds.Kind {
	return &kinds.Kind{GVK: d.Header.GVK, Plural: d.Header.Plural, Namespaced: d.Header.Namespaced, HasStatus: true}
}

// Stored returns the cluster's definition that a file's stands in for, or else d itself.
func (d *Definition) Stored() *Definition { return cmp.Or(d.stored, d) }

// InCluster reports whether kro would serve this kind if it ran.
func (d *Definition) InCluster() bool { return !d.FromFile || d.stored != nil }

// IsStored is InCluster, unless only a CRD tells of the graph.
func (d *Definition) IsStored() bool { return d.InCluster() && !d.Stored().isPlaceholder() }

// IsAsStored reports whether the definition is the cluster's, or a file's with the same spec.
func (d *Definition) IsAsStored() bool { return d.InCluster() && !d.Differs }

// MayBeKros reports whether kro would serve an object with these labels: the cluster has the RGD, or the labels say so.
func (d *Definition) MayBeKros(labels map[string]string) bool {
	return d.InCluster() || d.IsDraft(labels)
}

// IsInactive reports whether kro says so of the cluster's RGD for this kind.
func (d *Definition) IsInactive() bool {
	stored := d.Stored()
	return !stored.FromFile && !stored.isPlaceholder() && object.State(stored.Document.Object) == "Inactive"
}

// OwnerName is the name on the labels of the CRD and the instances.
func (d *Definition) OwnerName() string { return d.Stored().Header.Name }

// UnchangedSince reports whether the cluster has an RGD for this kind whose spec is
// known not to have changed since then. Times are in whole seconds.
func (d *Definition) UnchangedSince(t time.Time) bool {
	stored := d.Stored()
	switch {
	case stored.FromFile || stored.isPlaceholder():
		return false
	case stored.Document.Object.GetGeneration() == 1:
		return !stored.Document.Object.GetCreationTimestamp().After(t)
	}
	return stored.edited.Before(t)
}

// Ref names the RGD in a result.
func (d *Definition) Ref() api.ObjectRef {
	ref := object.KindRef(RGDKind)
	ref.Name = d.Header.Name
	return ref
}

// IsDraft reports whether a file's definition may not be the one that governs
// an object with these labels.
func (d *Definition) IsDraft(labels map[string]string) bool {
	return d.Differs || d.StoredUnknown && labels[applyset.LabelGraphID] != ""
}

// DraftWarning says why the definition is a draft, and what that holds back.
func (d *Definition) DraftWarning(prunes bool) string {
	warning := fmt.Sprintf("%s is a draft: the cluster's ResourceGraphDefinition %s has another spec", d.Provenance(), d.OwnerName())
	if !d.Differs {
		warning = d.Provenance() + " is a draft: its objects belong to a ResourceGraphDefinition that may not be read"
	}
	if !prunes {
		warning += "; nothing is pruned without --prune"
	}
	return warning
}

// Revision is the number of the one in force, or 0 if that is not what runs.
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

// Position returns where a field's value begins in the definition's file, if it has one.
func (d *Definition) Position(path field.Path) api.Position { return d.PositionIn(path, 0) }

// PositionIn is Position for a byte of the value, or with a negative offset for its key.
func (d *Definition) PositionIn(path field.Path, offset int) api.Position {
	return PositionOf(d.Document, path, offset)
}

// unknownField returns the first field of the cluster's RGD that the language lacks, or is empty.
func (d *Definition) unknownField() string {
	if stored := d.Stored(); !stored.FromFile && !stored.isPlaceholder() {
		return graph.UnknownField(stored.Document.Object.Object).String()
	}
	return ""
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

// Spec returns the spec as kro's own types hold it: with their defaults, and without what they leave out.
func (d *Definition) Spec() map[string]any {
	spec, _ := withoutEmpty("spec", object.Unwrap(d.Document.Object)["spec"]).(map[string]any)
	for key, value := range map[string]string{"group": kroGroup, "scope": "Namespaced"} {
		if _, found := field.Keys("schema", key).Get(spec); !found {
			spec = field.Keys("schema", key).With(spec, value)
		}
	}
	return spec
}

// verbatim lists the fields of a definition within which an empty value means something.
var verbatim = []string{"types", "status", "labels", "annotations", "matchLabels", "values", "forEach"}

// withoutEmpty copies the value of a field, less its null, empty and zero entries.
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
		// Of a template, only the top is storage's to clean. An empty selector selects everything.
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

// KroTearsDown reports whether a kro that runs would finish the deletion of an instance.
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
