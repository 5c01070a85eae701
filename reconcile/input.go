package reconcile

import (
	"cmp"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/suggest"
)

const kroGroup = "kro.run"

var (
	definitionKind = schema.GroupVersionKind{Group: kroGroup, Version: "v1alpha1", Kind: "ResourceGraphDefinition"}
	crdKind        = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

	definitionResource = definitionKind.GroupVersion().WithResource("resourcegraphdefinitions")
	revisionResource   = schema.GroupVersionResource{Group: "internal.kro.run", Version: "v1alpha1", Resource: "graphrevisions"}
	crdResource        = crdKind.GroupVersion().WithResource("customresourcedefinitions")
)

// input is the user's documents, sorted by what they are.
type input struct {
	definitions []*definition
	schemas     map[schema.GroupVersionKind]*kinds.Kind
	// objects holds the rest. Which of them are instances depends on the
	// cluster's definitions too.
	objects     []Document
	diagnostics []Diagnostic
}

func sortInput(documents []Document, limits Limits) *input {
	in := &input{schemas: map[schema.GroupVersionKind]*kinds.Kind{}}
	for _, doc := range documents {
		switch doc.Object.GroupVersionKind().GroupKind() {
		case definitionKind.GroupKind():
			in.addDefinition(doc, limits)
		case crdKind.GroupKind():
			in.addCRD(doc)
		default:
			in.objects = append(in.objects, doc)
		}
	}
	return in
}

func (in *input) addDefinition(doc Document, limits Limits) {
	header, ok := graph.ReadHeader(doc.Object.Object)
	def := &definition{Header: header, doc: doc, fromFile: true}
	if !ok {
		_, problems := graph.Compile(doc.Object.Object, limits.compileOptions(builtinKind))
		in.diagnostics = append(in.diagnostics, def.diagnose(problems)...)
		return
	}
	for _, other := range in.definitions {
		if other.kind() == def.kind() {
			in.diagnostics = append(in.diagnostics, doc.mistake(field.Keys("spec", "schema", "kind"),
				"two ResourceGraphDefinitions define the kind %s: this one, and %s at %s",
				def.kind(), other.Name, other.doc.position(field.Keys("spec", "schema", "kind"), -1)))
			return
		}
	}
	in.definitions = append(in.definitions, def)
}

func (in *input) addCRD(doc Document) {
	crd, err := decodeCRD(doc.Object)
	if err != nil {
		in.diagnostics = append(in.diagnostics, doc.mistake(nil, "not a valid CustomResourceDefinition: %v", err))
		return
	}
	for _, version := range crd.Spec.Versions {
		if kind, ok := kinds.FromCRD(crd, version.Name); ok {
			in.schemas[kind.GVK] = kind
		}
	}
}

func decodeCRD(object *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd)
}

func builtinKind(gvk schema.GroupVersionKind) *kinds.Kind {
	kind, _ := kinds.Builtin(gvk)
	return kind
}

// stray says what is wrong with a document whose kind no definition defines.
// It is a warning where the document may just be unrelated.
func (c *choice) stray(doc Document) Diagnostic {
	gvk, at := doc.Object.GroupVersionKind(), field.Keys("kind")
	near, misspelt := suggest.Closest(gvk.Kind, c.kindsIn(gvk.Group))
	var d Diagnostic
	switch {
	case c.uses(gvk.GroupKind()) || gvk.Group != kroGroup && !misspelt:
		d = doc.mistake(at, "ignored: %s is not a ResourceGraphDefinition, a CRD or an instance", refTo(doc.Object))
		d.Severity, d.Node = SeverityWarning, ""
	case gvk.Group == kroGroup && gvk.Kind == "ResourceGroup":
		return doc.mistake(at, "the kind ResourceGroup is retired: kro renamed it to ResourceGraphDefinition")
	case gvk.Group == kroGroup && gvk.Kind == "Graph":
		return doc.mistake(at, "kro's Graph kind is not supported, only ResourceGraphDefinition")
	case misspelt:
		d = doc.mistake(at, "no ResourceGraphDefinition defines the kind %s", gvk.GroupKind())
		d.Hint = fmt.Sprintf("did you mean %q?", near)
	default:
		d = doc.mistake(at, "no ResourceGraphDefinition defines the kind %s: add its file with -f", gvk.GroupKind())
	}
	if i := slices.IndexFunc(c.known, func(def *definition) bool { return def.GVK.Kind == gvk.Kind }); i >= 0 {
		d.Hint = fmt.Sprintf("the graph %s defines this kind under apiVersion: %s", c.known[i].Name, c.known[i].GVK.GroupVersion())
	}
	return d
}

// kindsIn returns the kinds of a group that mean something in the input.
func (c *choice) kindsIn(group string) []string {
	var names []string
	if group == kroGroup {
		names = append(names, definitionKind.Kind)
	}
	for _, def := range c.known {
		if def.GVK.Group == group {
			names = append(names, def.GVK.Kind)
		}
	}
	return names
}

// uses reports whether a definition has a node of that kind.
func (c *choice) uses(kind schema.GroupKind) bool {
	return slices.ContainsFunc(c.known, func(def *definition) bool {
		return slices.ContainsFunc(def.Uses, func(gvk schema.GroupVersionKind) bool { return gvk.GroupKind() == kind })
	})
}

// nothingUsable is the mistake of an input that chooses no graph.
func nothingUsable(documents []Document) Diagnostic {
	const message = "nothing usable in the input: it has no ResourceGraphDefinition, and no instance of a known one"
	if len(documents) == 0 {
		return Diagnostic{Severity: SeverityError, Message: message}
	}
	first := documents[0]
	return first.mistake(field.Keys("kind"), "%s (no ResourceGraphDefinition defines the kind %s)",
		message, first.Object.GroupVersionKind().GroupKind())
}

func (d Document) position(path field.Path, offset int) Position {
	if d.Locate == nil {
		return Position{}
	}
	return d.Locate(path.Segments(), offset)
}

func (d Document) source() string {
	return cmp.Or(d.position(nil, -1).File, "the input")
}

// mistake points at a field of the document. It quotes no source line, which
// in an instance could hold a secret.
func (d Document) mistake(path field.Path, format string, args ...any) Diagnostic {
	position := d.position(path, -1)
	position.Source = ""
	return Diagnostic{
		Severity: SeverityError,
		Position: position,
		Node:     refTo(d.Object).String(),
		Path:     path.String(),
		Message:  fmt.Sprintf(format, args...),
	}
}

// invalid returns the mistakes among diagnostics as an error, or nil.
func invalid(diagnostics []Diagnostic) error {
	var mistakes []Diagnostic
	for _, d := range diagnostics {
		if d.Severity == SeverityError {
			mistakes = append(mistakes, d)
		}
	}
	if mistakes == nil {
		return nil
	}
	return &InvalidError{Diagnostics: mistakes}
}
