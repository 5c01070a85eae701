package reconcile

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A tracker follows what graphs are made from: CRDs, RGDs and their revisions.
// It holds only metadata, and marks the supervisor dirty on a change that matters.
type tracker struct {
	*session
	dirty chan<- struct{}

	crds *watch.Subscription
	apis map[schema.GroupVersionResource]*watch.Subscription

	mu sync.Mutex
	// used holds the RGDs that the running graphs are made from.
	used map[string]bool
	// removed holds the CRDs that were seen to go.
	removed map[string]bool
	relists map[string]*time.Timer
}

func newTracker(s *session, dirty chan<- struct{}) *tracker {
	return &tracker{
		session: s, dirty: dirty,
		apis: map[schema.GroupVersionResource]*watch.Subscription{}, removed: map[string]bool{}, relists: map[string]*time.Timer{},
	}
}

// subscribe keeps a prompt first sync from the handler: nothing is read before it.
func (t *tracker) subscribe(resource schema.GroupVersionResource, handler func(watch.Event)) *watch.Subscription {
	var heard atomic.Bool
	return t.hub.Subscribe(watch.Query{Resource: resource, Source: &watch.Source{MetadataOnly: true}}, func(event watch.Event) {
		if heard.Swap(true) || event.Type != watch.Synced {
			handler(event)
		}
	})
}

// start follows CRDs. Doing without is no error.
func (t *tracker) start(ctx context.Context) error {
	t.crds = t.subscribe(crdResource, t.crdChanged)
	t.catalog.crdNames = func() (names []string) {
		for _, crd := range t.crds.List() {
			names = append(names, crd.GetName())
		}
		return names
	}
	if err := t.crds.Wait(ctx); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

func (t *tracker) followsCRDs() bool {
	ready, _ := t.crds.Ready()
	return ready
}

// followKro follows RGDs and revisions while the cluster has those APIs. It
// returns once a read of them can no longer miss a change.
func (t *tracker) followKro(ctx context.Context) error {
	for _, api := range []struct {
		resource schema.GroupVersionResource
		kind     string
		handler  func(watch.Event)
	}{
		{definitionResource, definitionKind.Kind, t.definitionChanged},
		{revisionResource, "GraphRevision", t.revisionChanged},
	} {
		kind, err := t.catalog.locate(ctx, schema.GroupKind{Group: api.resource.Group, Kind: api.kind})
		if err != nil {
			return err
		}
		switch following := t.apis[api.resource]; {
		case kind == nil && following != nil:
			following.Close()
			delete(t.apis, api.resource)
		case kind != nil && following == nil:
			t.apis[api.resource] = t.subscribe(api.resource, api.handler)
			t.revisions.clear()
		}
	}
	for _, subscription := range t.apis {
		_ = subscription.Wait(ctx) // the read that follows meets the same refusal
	}
	return nil
}

func (t *tracker) setUsed(names map[string]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.used = names
}

func (t *tracker) uses(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.used == nil || t.used[name]
}

func (t *tracker) definitionChanged(event watch.Event) {
	bystander := event.Type == watch.Modified && event.Object.GetGeneration() == event.Old.GetGeneration() && !t.uses(event.Object.GetName())
	if event.Type != watch.Failed && !bystander {
		signal(t.dirty)
	}
}

func (t *tracker) revisionChanged(event watch.Event) {
	switch event.Type {
	case watch.Synced:
		t.revisions.clear()
		signal(t.dirty)
	case watch.Added, watch.Removed:
		if t.revisions.forget(applyset.Label(event.Object, applyset.LabelGraphName)) {
			signal(t.dirty)
		}
	}
}

func (t *tracker) crdChanged(event watch.Event) {
	if event.Type == watch.Synced && t.catalog.groups.clear() {
		signal(t.dirty)
	}
	if event.Object == nil {
		return
	}
	name := event.Object.GetName()
	t.mu.Lock()
	returned := t.removed[name] && event.Type == watch.Added
	if delete(t.removed, name); event.Type == watch.Removed {
		t.removed[name] = true
	}
	t.mu.Unlock()

	resource := schema.ParseGroupResource(name)
	updated := event.Type == watch.Modified && event.Object.GetGeneration() != event.Old.GetGeneration() && !isDeleting(event.Object)
	if updated {
		t.schemaChanges.Store(name, time.Now())
		t.relistLater(resource)
	}
	if updated || returned {
		t.hub.Restart(resource)
	}
	if t.catalog.forget(resource.Group) {
		signal(t.dirty)
	}
}

// relistLater covers a server that learns of the new schema after we do, and
// until then prunes the new fields from what it sends.
func (t *tracker) relistLater(resource schema.GroupResource) {
	timer := time.AfterFunc(schemaLag, func() { t.hub.Restart(resource) })
	t.mu.Lock()
	earlier := t.relists[resource.String()]
	t.relists[resource.String()] = timer
	t.mu.Unlock()
	if earlier != nil {
		earlier.Stop()
	}
}
