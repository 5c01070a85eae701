package input

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// findAbandoned returns a placeholder definition for each kind that the options may refer to and that no known RGD defines. It finds
// these kinds through their CRDs or, if the RGDs may not be read, through discovery.
func (s *Set) findAbandoned(ctx context.Context, stored definition.Stored) (found []*definition.Definition, err error) {
	r := s.request
	_, unknownGraph := errors.AsType[*unknownGraphError](s.Unselected)
	_, unknownInstance := errors.AsType[*unknownInstanceError](s.Unselected)
	if !r.KindsOnly && !r.Options.AllGraphs && !unknownGraph && !unknownInstance && (s.Unselected == nil || len(s.known) > 0 || r.OwnerChain != nil) {
		return nil, nil
	}
	add := func(header graph.Header, labels map[string]string) {
		if d := stored.Placeholder(header, labels); definition.ByKind(slices.Concat(s.known, found), d.GroupKind()) == nil {
			found = append(found, d)
		}
	}
	crds, err := r.Source.GeneratedCRDs(ctx)
	for _, c := range crds {
		if len(c.Spec.Versions) > 0 {
			add(graph.Header{
				Name:       c.Labels[applyset.LabelGraphName],
				GVK:        schema.GroupVersionKind{Group: c.Spec.Group, Version: c.Spec.Versions[0].Name, Kind: c.Spec.Names.Kind},
				Plural:     c.Spec.Names.Plural,
				Namespaced: c.Spec.Scope == apiextensionsv1.NamespaceScoped,
				ShortNames: c.Spec.Names.ShortNames,
			}, c.Labels)
		}
	}
	if err != nil || len(crds) > 0 {
		return found, err
	}

	addKind := func(kind *kinds.Kind, name string, labels map[string]string) {
		if kind == nil {
			return
		}
		if _, isBuiltin := kinds.Builtin(kind.GVK); !isBuiltin {
			add(graph.Header{Name: cmp.Or(name, strings.ToLower(kind.GVK.Kind)), GVK: kind.GVK, Plural: kind.Plural, Namespaced: kind.Namespaced}, labels)
		}
	}
	if unknownInstance {
		instance := r.OwnerChain.Instance()
		kind, err := r.Source.Discover(ctx, instance.GroupVersionKind())
		addKind(kind, applyset.GraphOf(instance), instance.GetLabels())
		return found, err
	}
	for _, target := range r.Options.Targets {
		if stored.IsUnreadable() && r.OwnerChain == nil {
			kind, _ := r.Source.Lookup(ctx, target.Graph) // the caller reports the missing permission, which is the more useful error
			addKind(kind, target.Graph, nil)
		}
	}
	return found, nil
}
