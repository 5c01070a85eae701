package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/suggest"
)

// A definition is an RGD and where it came from.
type definition struct {
	graph.Header
	// doc holds the spec to run. Its Object is nil if the RGD is gone and only
	// its CRD tells of it.
	doc      Document
	fromFile bool

	// For the cluster's: the revision in force, or 0, whether the RGD has
	// another spec than that, and when it was last edited.
	revision int64
	outdated bool
	edited   time.Time

	// For a file's: the cluster's definition of the same kind, and whether that
	// has another spec or could not be asked for.
	stored        *definition
	differs       bool
	storedUnknown bool
}

func (d *definition) kind() schema.GroupKind { return d.GVK.GroupKind() }

func (d *definition) crdName() string { return d.Plural + "." + d.GVK.Group }

// instanceKind is what can be told of the instance kind without compiling.
func (d *definition) instanceKind() *kinds.Kind {
	return &kinds.Kind{GVK: d.GVK, Plural: d.Plural, Namespaced: d.Namespaced, HasStatus: true}
}

// inCluster reports whether kro would serve this kind if it ran.
func (d *definition) inCluster() bool { return !d.fromFile || d.stored != nil }

// ownerName is the name on the labels of the CRD and the instances.
func (d *definition) ownerName() string {
	if d.stored != nil {
		return d.stored.Name
	}
	return d.Name
}

// isDraft reports whether a file's definition may not be the one that governs
// an object with these labels.
func (d *definition) isDraft(labels map[string]string) bool {
	return d.differs || d.storedUnknown && labels[applyset.LabelGraphID] != ""
}

func (d *definition) allowsBreakingChanges() bool {
	value, _ := applyset.Annotation(d.doc.Object, allowBreakingChanges)
	return value == "true"
}

// source says where the definition came from.
func (d *definition) source() string {
	switch {
	case d.fromFile:
		return d.doc.source()
	case d.revision > 0:
		return fmt.Sprintf("the cluster, revision %d", d.revision)
	}
	return "the cluster"
}

func (d *definition) answersTo(name string) bool {
	names := append([]string{d.Name, d.GVK.Kind, d.Plural, d.kind().String(), d.crdName()}, d.ShortNames...)
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func (d *definition) diagnose(problems []graph.Problem) []Diagnostic {
	diagnostics := make([]Diagnostic, len(problems))
	for i, p := range problems {
		diagnostics[i] = Diagnostic{
			Severity: SeverityError,
			Position: d.doc.position(p.Path, p.Offset),
			Graph:    d.doc.Object.GetName(),
			Node:     p.Node,
			Path:     p.Path.String(),
			Message:  p.Message,
			Hint:     p.Hint,
		}
		if p.Warning {
			diagnostics[i].Severity = SeverityWarning
		}
	}
	return diagnostics
}

// sameSpec compares two RGDs as the API server would store them.
func sameSpec(a, b map[string]any) bool {
	return digest(storedSpec(a)) == digest(storedSpec(b))
}

func storedSpec(rgd map[string]any) map[string]any {
	spec := withoutEmpty(rgd["spec"])
	schemaFields := withoutEmpty(spec["schema"])
	for key, value := range map[string]string{"group": kroGroup, "scope": "Namespaced"} {
		if schemaFields[key] == nil {
			schemaFields[key] = value
		}
	}
	resources, _ := spec["resources"].([]any)
	nodes := make([]any, len(resources))
	for i, resource := range resources {
		nodes[i] = withoutEmpty(resource)
		// Storing an RGD drops the nulls at the top of a template too.
		if template, found := field.Keys("template").Get(nodes[i]); found {
			nodes[i] = field.Keys("template").With(withoutEmpty(resource), withoutEmpty(template))
		}
	}
	return map[string]any{"schema": schemaFields, "resources": nodes}
}

// withoutEmpty copies a mapping, less its null and empty entries.
func withoutEmpty(mapping any) map[string]any {
	entries, _ := mapping.(map[string]any)
	kept := map[string]any{}
	for key, value := range entries {
		list, isList := value.([]any)
		object, isObject := value.(map[string]any)
		if value != nil && (!isList || len(list) > 0) && (!isObject || len(object) > 0) {
			kept[key] = value
		}
	}
	return kept
}

// An unknownGraphError says that no definition answers to a name.
type unknownGraphError struct {
	name  string
	known []*definition
}

func (e *unknownGraphError) Error() string {
	if len(e.known) == 0 {
		return fmt.Sprintf("unknown graph %q: there is no ResourceGraphDefinition; give one with -f", e.name)
	}
	message := fmt.Sprintf("unknown graph %q; there are: %s", e.name, listDefinitions(e.known))
	names := make([]string, len(e.known))
	for i, def := range e.known {
		names[i] = def.Name
	}
	if near, ok := suggest.Closest(e.name, names); ok && len(names) > 1 {
		message += fmt.Sprintf("; did you mean %q?", near)
	}
	return message
}

// findDefinition prefers a definition's own name to the names of its kind.
func findDefinition(among []*definition, name string) (*definition, error) {
	var matches []*definition
	for _, def := range among {
		if strings.EqualFold(def.Name, name) || strings.EqualFold(def.ownerName(), name) {
			return def, nil
		}
		if def.answersTo(name) {
			matches = append(matches, def)
		}
	}
	switch len(matches) {
	case 0:
		return nil, &unknownGraphError{name: name, known: among}
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%q could be several graphs; name one of: %s", name, listDefinitions(matches))
}

func listDefinitions(definitions []*definition) string {
	names := make([]string, len(definitions))
	for i, def := range definitions {
		names[i] = fmt.Sprintf("%s (%s)", def.Name, def.kind())
	}
	return strings.Join(names, ", ")
}
