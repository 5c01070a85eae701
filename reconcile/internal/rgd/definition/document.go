package definition

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// FromDocument returns the definition in an input document. If its instance kind cannot be read, it returns nil and the errors.
func FromDocument(doc api.Document, limits api.Limits) (*Definition, []api.Diagnostic) {
	header, ok := graph.ReadHeader(doc.Object.Object)
	d := &Definition{Header: header, FromFile: true, Document: doc}
	if !ok {
		_, problems := graph.Compile(doc.Object.Object, graph.Options{Kinds: builtinKind, CostLimit: limits.Cost, CollectionLimit: limits.Collection})
		return nil, d.diagnose(problems)
	}
	return d, nil
}

// RelativeTo returns a copy of a definition from a file, linked to the cluster's RGD of the same kind or name.
func (d *Definition) RelativeTo(inCluster []*Definition) *Definition {
	related := *d
	related.stored = ByKind(inCluster, d.GroupKind())
	if i := slices.IndexFunc(inCluster, func(other *Definition) bool { return other.Header.Name == d.Header.Name }); i >= 0 && related.stored == nil {
		related.sameName = inCluster[i]
	}
	related.Differs = related.stored != nil && !d.SameSpec(related.stored)
	return &related
}

// FileOf returns the name of the file that a document came from, or "the input".
func FileOf(doc api.Document) string {
	return cmp.Or(PositionOf(doc, nil, -1).File, "the input")
}

// PositionOf locates a field of a document. The offset is a byte in the field's value, or negative for its key.
func PositionOf(doc api.Document, path field.Path, offset int) api.Position {
	if doc.Locate == nil {
		return api.Position{}
	}
	return doc.Locate(path.Segments(), offset)
}

// Mistake returns an error diagnostic for a field of a document. It omits the source line, which in an instance could hold a secret.
func Mistake(doc api.Document, path field.Path, format string, args ...any) api.Diagnostic {
	at := PositionOf(doc, path, -1)
	at.Source = ""
	return api.Diagnostic{
		Severity: api.SeverityError,
		Position: at,
		Node:     object.Ref(doc.Object).String(),
		Path:     path.String(),
		Message:  fmt.Sprintf(format, args...),
	}
}
