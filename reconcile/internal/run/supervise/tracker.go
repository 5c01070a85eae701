package supervise

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A tracker watches what graphs are built from: CRDs, RGDs and GraphRevisions. It caches only their
// metadata, and raises dirty when a change needs a new build.
type tracker struct {
	hub     *watch.Hub
	catalog *cluster.Catalog
	dirty   pace.Signal

	crds *watch.Subscription
	// kro holds the subscriptions to RGDs and GraphRevisions, if the cluster serves them.
	kro map[schema.GroupVersionResource]*watch.Subscription

	mu sync.Mutex
	// used holds the names of the RGDs that the running graphs were built from.
	used map[string]bool
	// removed holds the names of the CRDs that were deleted during the run.
	removed map[string]bool
	relists map[schema.GroupResource]*time.Timer
}

func newTracker(hub *watch.Hub, catalog *cluster.Catalog, dirty pace.Signal) *tracker {
	return &tracker{
		hub: hub, catalog: catalog, dirty: dirty,
		kro: map[schema.GroupVersionResource]*watch.Subscription{}, removed: map[string]bool{}, relists: map[schema.GroupResource]*time.Timer{},
	}
}

// subscribe watches a resource's metadata. If the first event is Synced, the handler does not get it: nothing has been read yet.
func (t *tracker) subscribe(resource schema.GroupVersionResource, optional bool, handler func(watch.Event)) *watch.Subscription {
	var heard atomic.Bool
	return t.hub.Subscribe(watch.Query{Resource: resource, Source: &watch.Source{MetadataOnly: true, Optional: optional}}, func(event watch.Event) {
		if heard.Swap(true) || event.Type != watch.Synced {
			handler(event)
		}
	})
}

// start starts the watches, and does not block. Most clusters have kro's APIs, so they are watched until discovery shows otherwise.
func (t *tracker) start(ctx context.Context) {
	t.crds = t.subscribe(definition.CRDResource, false, t.crdChanged)
	t.catalog.CRDNames = func(ctx context.Context) ([]string, error) { return cluster.NamesIn(ctx, t.crds) }
	t.kro[definition.RGDResource] = t.subscribe(definition.RGDResource, true, t.rgdChanged)
	t.kro[definition.RevisionResource] = t.subscribe(definition.RevisionResource, true, t.revisionChanged)
	t.catalog.ExpectLocations(ctx, definition.RGDKind.GroupKind(), definition.RevisionKind.GroupKind())
}

// awaitCRDs blocks until the CRD informer has synced. Lacking the right to watch CRDs is not an error.
func (t *tracker) awaitCRDs(ctx context.Context) error {
	if err := t.crds.Wait(ctx); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// matchesCache reports whether a list of RGDs that was read before the informer synced matches the informer's cache.
func (t *tracker) matchesCache(stored definition.Stored) bool {
	followed := t.kro[definition.RGDResource]
	if ready, _ := followed.Ready(); !ready {
		return stored.Unavailable != nil
	}
	return stored.Unavailable == nil && len(followed.List()) == len(stored.RGDs) && !slices.ContainsFunc(stored.RGDs, func(rgd *unstructured.Unstructured) bool {
		now := followed.Get("", rgd.GetName())
		return now == nil || now.GetResourceVersion() != rgd.GetResourceVersion()
	})
}

func (t *tracker) followsCRDs() bool {
	ready, _ := t.crds.Ready()
	return ready
}

// followRGDs watches RGDs and GraphRevisions if the cluster serves them, and reports whether it serves
// RGDs. It blocks until the informers have synced, so that any change after a later read causes an event.
func (t *tracker) followRGDs(ctx context.Context) (served bool, err error) {
	if err := t.follow(ctx, definition.RGDKind, definition.RGDResource, t.rgdChanged); err != nil {
		return false, err
	}
	if err := t.follow(ctx, definition.RevisionKind, definition.RevisionResource, t.revisionChanged); err != nil {
		return false, err
	}
	for _, subscription := range t.kro {
		_ = subscription.Wait(ctx) // the read that follows gets the same error
	}
	return t.kro[definition.RGDResource] != nil, nil
}

func (t *tracker) follow(ctx context.Context, gvk schema.GroupVersionKind, resource schema.GroupVersionResource, handler func(watch.Event)) error {
	kind, err := t.catalog.Locate(ctx, gvk.GroupKind())
	if err != nil {
		return err
	}
	// A 404 for a kind that discovery lists may come from a server that lags. Subscribe again, this time not as optional, to retry it.
	if following := t.kro[resource]; following != nil && (kind == nil || apierrors.IsNotFound(following.Wait(ctx))) {
		following.Close()
		delete(t.kro, resource)
	}
	if kind != nil && t.kro[resource] == nil {
		t.kro[resource] = t.subscribe(resource, false, handler)
		t.catalog.ForgetRevisions()
	}
	return nil
}

// use records which RGDs the graphs were built from. For other RGDs, an update that leaves the spec unchanged is ignored.
func (t *tracker) use(graphs map[schema.GroupKind]*definition.Compiled) {
	used := map[string]bool{}
	for _, rgd := range graphs {
		used[rgd.Definition.OwnerName()] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.used = used
}

func (t *tracker) uses(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.used == nil || t.used[name]
}

func (t *tracker) rgdChanged(event watch.Event) {
	irrelevant := event.Type == watch.Modified && event.Object.GetGeneration() == event.Old.GetGeneration() && !t.uses(event.Object.GetName())
	if event.Type != watch.Failed && !irrelevant {
		t.dirty.Raise()
	}
}

func (t *tracker) revisionChanged(event watch.Event) {
	switch event.Type {
	case watch.Synced:
		t.catalog.ForgetRevisions()
		t.dirty.Raise()
	case watch.Added, watch.Removed:
		if t.catalog.ForgetRevision(applyset.Label(event.Object, applyset.LabelGraphName)) {
			t.dirty.Raise()
		}
	}
}

func (t *tracker) crdChanged(event watch.Event) {
	if event.Type == watch.Synced && t.catalog.ForgetGroups() {
		t.dirty.Raise()
	}
	if event.Object == nil {
		return
	}
	name := event.Object.GetName()
	t.mu.Lock()
	returned := t.removed[name] && event.Type == watch.Added
	if event.Type == watch.Removed {
		t.removed[name] = true
	} else {
		delete(t.removed, name)
	}
	t.mu.Unlock()

	resource := schema.ParseGroupResource(name)
	updated := event.Type == watch.Modified && event.Object.GetGeneration() != event.Old.GetGeneration() && !object.IsDeleting(event.Object)
	if updated {
		t.catalog.NoteSchemaChange(resource)
		t.relistLater(resource)
	}
	if updated || returned {
		t.hub.Restart(resource)
	}
	if t.catalog.ForgetGroup(resource.Group) {
		t.dirty.Raise()
	}
}

// relistLater restarts a resource's informers after a delay. A server may learn of a CRD's new schema
// later than we do, and until then it prunes the new fields from the objects that it sends.
func (t *tracker) relistLater(resource schema.GroupResource) {
	timer := time.AfterFunc(cluster.SchemaLag, func() { t.hub.Restart(resource) })
	t.mu.Lock()
	earlier := t.relists[resource]
	t.relists[resource] = timer
	t.mu.Unlock()
	if earlier != nil {
		earlier.Stop()
	}
}
