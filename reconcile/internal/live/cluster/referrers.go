package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// findReferrers returns the instances that refer to the chain's object, in order. It returns none if an instance owns the object.
func (s *Session) findReferrers(ctx context.Context, chain *input.OwnerChain) ([]object.Key, error) {
	target, request := chain.Objects[0], s.Request()
	named := len(request.Options.Targets) > 0
	set, err := input.Load(ctx, request)
	if err != nil || chain.IsOwnedBy(set.Known()) {
		return nil, err
	}
	candidates := set.Known()
	if named {
		candidates = set.Selection.Graphs
	}
	kind := object.KeyOf(target).Kind
	request.Options.Targets, request.Options.AllGraphs, request.Options.AllInstances = nil, false, true
	for _, d := range candidates {
		if slices.Contains(d.Header.RefersTo, kind) {
			request.Options.Targets = append(request.Options.Targets, api.Target{Graph: d.GroupKind().String()})
		}
	}
	if len(request.Options.Targets) == 0 {
		return nil, nil
	}

	request.Options.AllNamespaces, request.Options.EnforceNamespace = true, false
	fleet, err := s.list(ctx, request, AlsoGone)
	if apierrors.IsForbidden(err) && !s.Options.AllNamespaces {
		s.Warnf("instances in other namespaces may also refer to %s, but you are not allowed to list them", object.Ref(target))
		request.Options.AllNamespaces = false
		fleet, err = s.list(ctx, request, AlsoGone)
	}
	if err != nil {
		return nil, err
	}
	return fleet.referringTo(ctx, target), nil
}

func (f *Fleet) referringTo(ctx context.Context, target *unstructured.Unstructured) (referrers []object.Key) {
	for i, refers := range pace.Map(f.Session.Options.Concurrency, f.Keys, func(key object.Key) bool {
		rgd, live := f.Graphs[key.Kind], f.Live[key]
		return live != nil && rgd.Graph != nil && f.Instance(ctx, rgd, live).RefersTo(ctx, target)
	}) {
		if refers {
			referrers = append(referrers, f.Keys[i])
		}
	}
	return referrers
}
