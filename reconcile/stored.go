package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

var (
	errNoDefinitionAPI = errors.New("this cluster has no ResourceGraphDefinition API: give the definition with -f")
	errNoFiles         = errors.New("no ResourceGraphDefinition in the input: give one with -f")
)

// stored is the cluster's definitions.
type stored struct {
	definitions []*definition
	// refused is why there are none to be had: errNoDefinitionAPI, or a missing right.
	refused error
}

func (s *session) readStored(ctx context.Context) (stored, error) {
	objects, err := s.client.List(ctx, kube.Ref{Resource: definitionResource}, "")
	switch {
	case apierrors.IsNotFound(err):
		return stored{refused: errNoDefinitionAPI}, nil
	case apierrors.IsForbidden(err):
		return stored{refused: fmt.Errorf("%s; give the definition with -f", fault.Describe(err))}, nil
	case err != nil:
		return stored{}, err
	}
	var result stored
	for _, object := range objects {
		header, ok := graph.ReadHeader(object.Object)
		if ok && object.GetDeletionTimestamp() == nil {
			result.definitions = append(result.definitions,
				&definition{Header: header, doc: Document{Object: object}, edited: lastEdit(object)})
		}
	}
	// Of two RGDs for one kind, the older one owns the CRD.
	slices.SortStableFunc(result.definitions, func(a, b *definition) int {
		return a.doc.Object.GetCreationTimestamp().Compare(b.doc.Object.GetCreationTimestamp().Time)
	})
	return result, nil
}

func lastEdit(object *unstructured.Unstructured) time.Time {
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// inForce returns a stored definition with the spec that kro runs: that of its
// highest revision, whatever the RGD says.
func (s *session) inForce(ctx context.Context, def *definition) (*definition, error) {
	if def.fromFile || def.doc.Object == nil {
		return def, nil
	}
	highest, err := s.revisions.get(def.Name, func() (revision, error) { return s.highestRevision(ctx, def.Name) })
	if err != nil || highest.number == 0 {
		return def, err
	}
	object := field.Keys("spec").With(def.doc.Object.Object, highest.spec)
	header, ok := graph.ReadHeader(object)
	if !ok || header.GVK != def.GVK { // left by an earlier RGD of this name
		return def, nil
	}
	current := *def
	current.Header, current.revision, current.doc = header, highest.number, Document{Object: wrap(object)}
	current.outdated = !sameSpec(object, def.doc.Object.Object)
	return &current, nil
}

type revision struct {
	number int64
	spec   any
}

func (s *session) highestRevision(ctx context.Context, name string) (highest revision, err error) {
	objects, err := s.client.List(ctx, kube.Ref{Resource: revisionResource}, applyset.LabelGraphName+"="+name)
	switch {
	case apierrors.IsForbidden(err):
		s.warnf("cannot tell which revision is in force (%s), so the ResourceGraphDefinition's own spec is used", fault.Describe(err))
	case apierrors.IsNotFound(err), apierrors.IsBadRequest(err): // no such API, or a name too long for a label
	case err != nil:
		return highest, err
	}
	for _, object := range objects {
		number, _, _ := unstructured.NestedInt64(object.Object, "spec", "revision")
		spec, found := field.Keys("spec", "snapshot", "spec").Get(object.Object)
		if found && number > highest.number && !isDeleting(object) {
			highest = revision{number, spec}
		}
	}
	return highest, nil
}

// readAbandoned returns a definition without a spec for each generated CRD
// whose RGD is gone.
func (s *session) readAbandoned(ctx context.Context, known []*definition) ([]*definition, error) {
	objects, err := s.client.List(ctx, kube.Ref{Resource: crdResource}, applyset.LabelGraphName)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var abandoned []*definition
	for _, object := range objects {
		crd, err := decodeCRD(object)
		if err != nil || len(crd.Spec.Versions) == 0 {
			continue
		}
		def := &definition{Header: graph.Header{
			Name:       crd.Labels[applyset.LabelGraphName],
			GVK:        schema.GroupVersionKind{Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Kind: crd.Spec.Names.Kind},
			Plural:     crd.Spec.Names.Plural,
			Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
			ShortNames: crd.Spec.Names.ShortNames,
		}}
		if definitionOf(known, def.kind()) == nil {
			abandoned = append(abandoned, def)
		}
	}
	return abandoned, nil
}

func definitionOf(among []*definition, kind schema.GroupKind) *definition {
	for _, def := range among {
		if def.kind() == kind {
			return def
		}
	}
	return nil
}
