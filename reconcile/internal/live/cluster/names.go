package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// GraphNames returns the name, kind and plural of each RGD in the cluster.
func GraphNames(ctx context.Context, s *Session) ([]api.GraphName, error) {
	stored, err := s.Catalog.RGDs(ctx)
	names := []api.GraphName{}
	for _, d := range stored.Definitions() {
		names = append(names, api.GraphName{Name: d.Header.Name, Kind: d.Header.GVK.Kind, Plural: d.Header.Plural})
	}
	return names, s.Explain(cmp.Or(err, stored.Unavailable))
}

// InstanceNames returns the names of the selected live instances, sorted. It compiles nothing.
func InstanceNames(ctx context.Context, s *Session) ([]string, error) {
	set, err := input.Load(ctx, s.Request())
	if err != nil {
		return nil, s.Explain(err)
	}
	if set.Unselected != nil {
		return nil, set.Unselected
	}
	var names []string
	for _, d := range set.Selection.Graphs {
		for _, namespace := range set.Selection.Namespaces(d) {
			err := s.Client.EachMetadata(ctx, At(d.InstanceKind(), object.Key{Namespace: namespace}), "", func(listed *metav1.PartialObjectMetadata) {
				instance := &unstructured.Unstructured{}
				instance.SetGroupVersionKind(d.Header.GVK)
				instance.SetNamespace(listed.Namespace)
				instance.SetName(listed.Name)
				instance.SetLabels(listed.Labels)
				if set.Selection.Selects(instance) {
					names = append(names, listed.Name)
				}
			})
			if err != nil && !errors.Is(err, fault.ErrUnserved) {
				return nil, s.Explain(err)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// ObjectNames returns shell completions for [api.Options.For]: every KIND/ if word has no slash yet, and otherwise every KIND/NAME.
func ObjectNames(ctx context.Context, s *Session, word string) (names []string, err error) {
	const enough = 2000
	kindName, _, hasName := strings.Cut(word, "/")
	if !hasName {
		for _, name := range s.Client.KindNames(ctx) {
			names = append(names, name+"/")
		}
		return names, nil
	}
	kind, err := s.Catalog.Lookup(ctx, kindName)
	if kind == nil {
		return nil, err
	}
	var in object.Key
	if kind.Namespaced && !s.Options.AllNamespaces {
		in.Namespace = s.Options.Namespace
	}
	objects, err := s.Client.Sample(ctx, At(kind, in), "", "", enough)
	for _, live := range objects {
		names = append(names, kindName+"/"+live.GetName())
	}
	return names, err
}
