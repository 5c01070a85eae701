package definition

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// An Input is the user's documents, sorted by what they are. It is immutable.
type Input struct {
	Documents []api.Document

	provisional bool
	definitions []*Definition
	schemas     map[schema.GroupVersionKind]*kinds.Kind
	admitters   map[schema.GroupVersionKind]func() (*crd.Admitter, error)
	// others holds the rest. Which of them are instances depends on the
	// cluster's definitions too.
	others      []api.Document
	diagnostics []api.Diagnostic
}

// NewInput sorts documents.
func NewInput(documents []api.Document, limits api.Limits) *Input {
	in := &Input{Documents: documents, schemas: map[schema.GroupVersionKind]*kinds.Kind{}, admitters: map[schema.GroupVersionKind]func() (*crd.Admitter, error){}}
	for _, doc := range documents {
		switch groupKindOf(doc) {
		case RGDKind.GroupKind():
			in.addDefinition(doc, limits)
		case crdKind.GroupKind():
			in.addCRD(doc)
		default:
			in.others = append(in.others, doc)
		}
	}
	return in
}

// WithNeeds returns some documents with those of the others that they need: the CRDs, and the definitions of the kinds that they use.
func WithNeeds(documents, others []api.Document) []api.Document {
	crds := slices.DeleteFunc(slices.Clone(others), func(doc api.Document) bool { return groupKindOf(doc) != crdKind.GroupKind() })
	documents = slices.Concat(crds, documents)
	have, available := NewInput(documents, api.Limits{}).definitions, NewInput(others, api.Limits{}).definitions
	for i := 0; i < len(have); i++ {
		for _, gvk := range have[i].Header.Uses {
			if needed := byKind(available, gvk.GroupKind()); needed != nil && byKind(have, gvk.GroupKind()) == nil {
				have, documents = append(have, needed), append(documents, needed.doc)
			}
		}
	}
	return documents
}

// Replacing returns some documents in place of their namesakes among earlier ones. A definition also replaces one of its kind.
func Replacing(earlier, later []api.Document) []api.Document {
	replaces := func(doc, old api.Document) bool {
		if groupKindOf(doc) != RGDKind.GroupKind() || groupKindOf(old) != RGDKind.GroupKind() {
			return object.KeyOf(doc.Object) == object.KeyOf(old.Object)
		}
		header, _ := graph.ReadHeader(doc.Object.Object)
		oldHeader, _ := graph.ReadHeader(old.Object.Object)
		return header.Name == oldHeader.Name || header.GVK.GroupKind() == oldHeader.GVK.GroupKind()
	}
	kept := slices.DeleteFunc(slices.Clone(earlier), func(old api.Document) bool {
		return slices.ContainsFunc(later, func(doc api.Document) bool { return replaces(doc, old) })
	})
	return append(kept, later...)
}

// AsProvisional returns the same input, with definitions that are [Definition.Provisional].
func (in *Input) AsProvisional() *Input {
	provisional := *in
	provisional.provisional = true
	return &provisional
}

func (in *Input) addDefinition(doc api.Document, limits api.Limits) {
	header, ok := graph.ReadHeader(doc.Object.Object)
	d := &Definition{Header: header, FromFile: true, doc: doc}
	if !ok {
		_, problems := graph.Compile(doc.Object.Object, compileOptions(limits, builtinKind))
		in.diagnostics = append(in.diagnostics, d.diagnose(problems)...)
		return
	}
	if other := byKind(in.definitions, d.GroupKind()); other != nil {
		at := field.Keys("spec", "schema", "kind")
		in.diagnostics = append(in.diagnostics, mistake(doc, at,
			"two ResourceGraphDefinitions define the kind %s: this one, and %s at %s", d.GroupKind(), other.Header.Name, position(other.doc, at, -1)))
		return
	}
	in.definitions = append(in.definitions, d)
}

func (in *Input) addCRD(doc api.Document) {
	given, err := crd.Decode(doc.Object.Object)
	if err != nil {
		in.diagnostics = append(in.diagnostics, mistake(doc, nil, "not a valid CustomResourceDefinition: %v", err))
		return
	}
	for _, version := range given.Spec.Versions {
		if kind, ok := kinds.FromCRD(given, version.Name); ok {
			in.schemas[kind.GVK] = kind
			if kind.Schema != nil {
				in.admitters[kind.GVK] = sync.OnceValues(func() (*crd.Admitter, error) { return crd.AdmitterOf(version.Schema.OpenAPIV3Schema) })
			}
		}
	}
}

func groupKindOf(doc api.Document) schema.GroupKind { return doc.Object.GroupVersionKind().GroupKind() }

// FileOf names where a document came from.
func FileOf(doc api.Document) string {
	return cmp.Or(position(doc, nil, -1).File, "the input")
}

func position(doc api.Document, path field.Path, offset int) api.Position {
	if doc.Locate == nil {
		return api.Position{}
	}
	return doc.Locate(path.Segments(), offset)
}

// mistake points at a field of a document. It quotes no source line, which in an
// instance could hold a secret.
func mistake(doc api.Document, path field.Path, format string, args ...any) api.Diagnostic {
	at := position(doc, path, -1)
	at.Source = ""
	return api.Diagnostic{
		Severity: api.SeverityError,
		Position: at,
		Node:     object.Ref(doc.Object).String(),
		Path:     path.String(),
		Message:  fmt.Sprintf(format, args...),
	}
}
