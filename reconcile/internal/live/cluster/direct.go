package cluster

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A directStore is an [assess.Store] that asks the API server each time, and starts no informer.
type directStore struct{ *Reader }

// DirectStore returns a store for work that must not rely on a cache, or that looks at an instance which the run does not watch.
func (s *Session) DirectStore(rgd *definition.Compiled, instance object.Key) assess.Store {
	return directStore{s.Reader(rgd, nil, NewSubscriptions(s.Hub, instance, nil))}
}

func (d directStore) Child(ctx context.Context, kind *kinds.Kind, key object.Key, _ assess.Freshness) (*unstructured.Unstructured, error) {
	return d.session.Client.Get(ctx, At(kind, key))
}

func (directStore) Follow(context.Context, *kinds.Kind, *unstructured.Unstructured) {}

func (d directStore) Reference(ctx context.Context, ref graph.Reference) ([]*unstructured.Unstructured, error) {
	at := At(ref.Node.Kind, object.Key{Namespace: ref.Namespace, Name: ref.Name})
	if ref.Selector != nil {
		return d.session.Client.List(ctx, at, ref.Selector.String())
	}
	live, err := d.session.Client.Get(ctx, at)
	if live == nil {
		return nil, err
	}
	return []*unstructured.Unstructured{live}, nil
}

func (d directStore) Members(ctx context.Context, inventory applyset.Inventory, from assess.Freshness) assess.Listing {
	if from == assess.Cached {
		from = assess.Fresh
	}
	return d.Reader.Members(ctx, inventory, from)
}

// Search implements [assess.Store].
func (r *Reader) Search(ctx context.Context, search assess.Search) assess.Listing {
	ctx, _ = kube.HoldWarnings(ctx) // the user has not asked for the deprecated kinds
	all, err := r.session.Client.ListableKinds(ctx)
	if err != nil {
		return assess.Listing{Unread: []assess.Unread{{Kind: api.ObjectRef{Kind: "APIResource"}, Err: err}}}
	}
	all = slices.DeleteFunc(all, func(kind *kinds.Kind) bool {
		return kind.Plural == "events" || search.Namespace != "" && !kind.Namespaced || !search.Resource.Empty() && search.Resource != kind.Resource().GroupResource()
	})
	return joined(pace.Map(r.session.Options.Concurrency, all, func(kind *kinds.Kind) (part assess.Listing) {
		found, err := r.session.Client.List(ctx, At(kind, object.Key{Namespace: search.Namespace}), search.Selector)
		if err != nil && !errors.Is(err, fault.ErrUnserved) {
			part.Unread = []assess.Unread{{GroupKind: kind.GVK.GroupKind(), Kind: object.KindRef(kind.GVK), Err: err}}
		}
		for _, live := range found {
			part.Found = append(part.Found, assess.Member{Live: live, Kind: kind})
		}
		return part
	})...)
}
