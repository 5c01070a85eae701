package input

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Classified holds the input documents, grouped into RGDs, CRDs and the rest. It is immutable.
type Classified struct {
	Documents []api.Document

	provisional bool
	definitions []*definition.Definition
	// claimed maps each [definition.Claim] to the definition that has it.
	claimed   map[string]*definition.Definition
	schemas   map[schema.GroupVersionKind]*kinds.Kind
	admitters map[schema.GroupVersionKind]func() (*crd.Admitter, error)
	// others holds the remaining documents. Which of them are instances also depends on the cluster's RGDs.
	others      []api.Document
	diagnostics []api.Diagnostic
}

// Classify groups documents into RGDs, CRDs and the rest.
func Classify(documents []api.Document, limits api.Limits) *Classified {
	in := &Classified{
		Documents: documents, claimed: map[string]*definition.Definition{},
		schemas: map[schema.GroupVersionKind]*kinds.Kind{}, admitters: map[schema.GroupVersionKind]func() (*crd.Admitter, error){},
	}
	for _, doc := range documents {
		switch groupKindOf(doc) {
		case definition.RGDKind.GroupKind():
			in.addDefinition(doc, limits)
		case definition.CRDKind.GroupKind():
			in.addCRD(doc)
		default:
			in.others = append(in.others, doc)
		}
	}
	return in
}

// WithNeeds returns documents plus what they need from others: all CRDs, and the RGDs of their instances and of the kinds that they use.
func WithNeeds(documents, others []api.Document) []api.Document {
	crds := slices.DeleteFunc(slices.Clone(others), func(doc api.Document) bool { return groupKindOf(doc) != definition.CRDKind.GroupKind() })
	documents = slices.Concat(crds, documents)
	have, available := Classify(documents, api.Limits{}).definitions, Classify(others, api.Limits{}).definitions
	var wanted []schema.GroupKind
	wantUsesOf := func(d *definition.Definition) {
		for _, gvk := range d.Header.Uses {
			wanted = append(wanted, gvk.GroupKind())
		}
	}
	for _, doc := range documents {
		wanted = append(wanted, groupKindOf(doc))
	}
	for _, d := range have {
		wantUsesOf(d)
	}
	for ; len(wanted) > 0; wanted = wanted[1:] {
		if needed := definition.ByKind(available, wanted[0]); needed != nil && definition.ByKind(have, wanted[0]) == nil {
			have, documents = append(have, needed), append(documents, needed.Document)
			wantUsesOf(needed)
		}
	}
	return documents
}

// Replacing merges later into earlier, replacing documents for the same object. An RGD also replaces an RGD for the same kind.
func Replacing(earlier, later []api.Document) []api.Document {
	replaces := func(doc, old api.Document) bool {
		if groupKindOf(doc) != definition.RGDKind.GroupKind() || groupKindOf(old) != definition.RGDKind.GroupKind() {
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

// AsProvisional returns a copy whose definitions will be marked [definition.Definition.Provisional].
func (in *Classified) AsProvisional() *Classified {
	provisional := *in
	provisional.provisional = true
	return &provisional
}

func (in *Classified) addDefinition(doc api.Document, limits api.Limits) {
	d, mistakes := definition.FromDocument(doc, limits)
	if d == nil {
		in.diagnostics = append(in.diagnostics, mistakes...)
		return
	}
	for _, claim := range d.Claims() {
		if other := in.claimed[claim.What]; other != nil {
			in.diagnostics = append(in.diagnostics, *d.Collision(other))
			return
		}
	}
	for _, claim := range d.Claims() {
		in.claimed[claim.What] = d
	}
	in.definitions = append(in.definitions, d)
}

func (in *Classified) addCRD(doc api.Document) {
	given, err := crd.Decode(doc.Object.Object)
	if err != nil {
		in.diagnostics = append(in.diagnostics, definition.Mistake(doc, nil, "not a valid CustomResourceDefinition: %v", err))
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
