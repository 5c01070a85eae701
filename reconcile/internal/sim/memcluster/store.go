package memcluster

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A store is the [assess.Store] of one instance. Its walks must not be parallel.
type store struct {
	cluster  *Cluster
	instance *record
}

func (s store) Child(ctx context.Context, kind *kinds.Kind, key object.Key, from assess.Freshness) (*unstructured.Unstructured, error) {
	if r := s.cluster.records[key]; r != nil {
		return r.live, nil
	}
	standIn, err := s.cluster.fixture.StandIns.Child(ctx, kind, key, from)
	if standIn == nil || s.cluster.deletions[key] > 0 {
		return nil, err
	}
	return object.Wrap(s.cluster.asCreated(kind, standIn.Object)), nil
}

func (store) Follow(context.Context, *kinds.Kind, *unstructured.Unstructured) {}

func (s store) Reference(ctx context.Context, ref graph.Reference) ([]*unstructured.Unstructured, error) {
	sim, kind, path := s.cluster, ref.Node.Kind, s.instance.pathOf(ref.Node)
	found, err := sim.fixture.StandIns.Reference(ctx, ref)
	found = slices.DeleteFunc(found, func(o *unstructured.Unstructured) bool { return sim.deletions[object.KeyOf(o)] > 0 })
	for key, r := range sim.records {
		if key.Kind == kind.GVK.GroupKind() {
			found = append(found, r.live)
		}
	}
	namespace := cmp.Or(s.instance.live.GetNamespace(), sim.fixture.Options.Namespace)
	found, _ = assess.NewFiles(namespace, found...).Reference(ctx, ref)
	if patches := sim.given[path]; len(patches) > 0 {
		found, _ = assess.NewFiles(namespace, applyToReferenced(ref, found, patches)...).Reference(ctx, ref)
	}

	if sim.found[path] == nil {
		sim.found[path] = map[object.Key]Object{}
	}
	for i, o := range found {
		found[i] = object.Wrap(sim.asCreated(kind, o.Object))
		sim.found[path][object.KeyOf(o)] = Object{Live: found[i], Node: ref.Node, Path: path, Mask: sim.Mask().WithFields(ref.Node.Sensitive)}
	}
	return found, err
}

func (s store) Members(ctx context.Context, inventory applyset.Inventory, _ assess.Freshness) assess.Listing {
	return s.MembersOf(ctx, object.KeyOf(s.instance.live).ApplySet(), inventory)
}

func (s store) MembersOf(_ context.Context, id string, inventory applyset.Inventory) (listing assess.Listing) {
	members := s.cluster.members[id]
	for _, key := range object.SortedKeys(members) {
		if inventory.Covers(key.Kind, key.Namespace) {
			listing.Found = append(listing.Found, assess.Member{Live: members[key].live, Kind: members[key].kind})
		}
	}
	return listing
}

func (s store) Search(_ context.Context, search assess.Search) (listing assess.Listing) {
	for _, key := range object.SortedKeys(s.cluster.records) {
		if r := s.cluster.records[key]; search.Finds(assess.Member{Live: r.live, Kind: r.kind}) {
			listing.Found = append(listing.Found, assess.Member{Live: r.live, Kind: r.kind})
		}
	}
	return listing
}
