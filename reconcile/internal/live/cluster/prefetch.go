package cluster

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// An owner chain is read one object at a time. This file reads meanwhile what the command will need next. It only saves round trips.

// maxPrefetchedGroups limits the API groups whose discovery is read in case the owner chain leads to one of their instances.
const maxPrefetchedGroups = 8

// prefetchRGDs starts reading the RGDs, and then the discovery of their groups. If it fails, the command reads them itself.
func (s *Session) prefetchRGDs(ctx context.Context) {
	s.Hub.Connect()
	s.stored = sync.OnceValue(func() *definition.Stored {
		stored, err := s.Catalog.RGDs(ctx)
		if err != nil {
			return nil
		}
		started := sets.New[schema.GroupVersion]()
		for _, d := range stored.Definitions() {
			if gv := d.Header.GVK.GroupVersion(); !started.Has(gv) && len(started) < maxPrefetchedGroups {
				started.Insert(gv)
				go func() { _, _ = s.Catalog.Discover(ctx, d.Header.GVK) }()
			}
		}
		return &stored
	})
	go s.stored()
}

// prefetchGraph starts reading the kinds, the CRD and the revisions of one graph, if the RGDs were prefetched.
func (s *Session) prefetchGraph(ctx context.Context, kind schema.GroupKind) {
	if s.stored == nil || s.stored() == nil {
		return
	}
	if d := definition.ByKind(s.stored().Definitions(), kind); d != nil {
		s.Catalog.Expect(ctx, definition.Questions{Revisions: []string{d.OwnerName()}, CRDs: []string{d.CRDName()}, Kinds: d.Header.Uses})
	}
}
