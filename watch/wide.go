package watch

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/api"
)

// A wide informer serves any number of queries with one metadata watch on a namespace or the cluster. It lists each query once
// while that watch is open, and afterwards fetches the matching objects that change. A fetch is a list by name, which needs no
// "get" permission and returns a resourceVersion even if the object does not exist.

func wideScope(resource schema.GroupVersionResource, namespace string) *scope {
	return &scope{
		Source:   Source{Namespace: namespace},
		resource: resource,
		filter:   filter{namespace: namespace},
		fields:   fields.Everything(),
	}
}

// listWide only gets a resourceVersion to watch from, the first time. On a relist it scans the metadata, and fetches the wanted
// objects that have changed.
func (r *round) listWide(ctx context.Context) ([]*entry, string, error) {
	request := r.informer.scope.request()
	request.MetadataOnly = true
	r.update(func(i *informer, _ *outbox) { request.VersionOnly = !i.cache.listed })

	var entries []*entry
	var changed []objectKey
	resourceVersion, err := r.list(ctx, request, func(content map[string]any) {
		e := newEntry(content)
		r.update(func(i *informer, _ *outbox) {
			switch held := i.cache.store.entries[e.objectKey]; {
			case !i.cache.wants(e):
			case held != nil && e.version != 0 && held.version == e.version && !r.compareContent:
				entries = append(entries, held)
			default:
				changed = append(changed, e.objectKey)
			}
		})
	})
	if err != nil {
		return nil, "", err
	}
	fetched, err := r.fetchAll(ctx, changed)
	return append(entries, fetched...), resourceVersion, err
}

func (r *round) fetchAll(ctx context.Context, keys []objectKey) ([]*entry, error) {
	entries := make([]*entry, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readLimit)
	for n, key := range keys {
		group.Go(func() error {
			f, err := r.fetch(ctx, key)
			entries[n] = f.entry
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(entries, func(e *entry) bool { return e == nil }), err
}

func (r *round) fetch(ctx context.Context, key objectKey) (observation, error) {
	entries, resourceVersion, err := r.read(ctx, api.Request{
		Resource:      r.informer.scope.resource,
		Namespace:     key.namespace,
		FieldSelector: selectName(key.name),
	})
	if len(entries) == 0 {
		return observation{key: key, version: parseVersion(resourceVersion), deleted: true}, err
	}
	return observationOf(entries[0]), err
}

// A step is a watch event whose object may still be being fetched.
type step struct {
	resourceVersion string
	done            chan struct{}
	fact            *observation
	err             error
}

// followWide fetches the objects of several events concurrently, but applies the events in order, so that the
// watch can resume from the last one applied.
func (r *round) followWide(ctx context.Context, stream *api.Stream) error {
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, stream.Close)()
	steps := make(chan *step, readLimit)
	group.Go(func() error {
		for {
			s := r.nextStep(ctx, group, stream)
			select {
			case steps <- s:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	group.Go(func() error { return r.applySteps(ctx, steps) })
	group.Go(func() error { return r.readInterests(ctx) })
	return group.Wait()
}

// nextStep reads an event, and starts a fetch if it is wanted. The end of the stream is a step too, so that it is handled last.
func (r *round) nextStep(ctx context.Context, group *errgroup.Group, stream *api.Stream) *step {
	event, err := stream.Next()
	if err != nil || event.Type == apiwatch.Bookmark {
		return &step{resourceVersion: event.ResourceVersion(), err: err}
	}
	e := newEntry(event.Object)
	f := observation{key: e.objectKey, version: e.version, outside: true, deleted: event.Type == apiwatch.Deleted}
	s := &step{resourceVersion: event.ResourceVersion(), fact: &f}
	var wanted bool
	r.update(func(i *informer, _ *outbox) { wanted = !f.deleted && i.cache.wants(e) && i.cache.isNewer(f) })
	if wanted {
		s.done = make(chan struct{})
		group.Go(func() error {
			defer close(s.done)
			f, s.err = r.fetch(ctx, e.objectKey)
			return nil
		})
	}
	return s
}

func (r *round) applySteps(ctx context.Context, steps <-chan *step) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case s := <-steps:
			if s.done != nil {
				<-s.done
			}
			if s.err != nil {
				return s.err
			}
			r.advance(s.fact, s.resourceVersion)
		}
	}
}

// readInterests runs the initial list of each interest, until a list fails or ctx is done.
func (r *round) readInterests(ctx context.Context) error {
	hub, cache := r.informer.hub, &r.informer.cache
	group, ctx := errgroup.WithContext(ctx)
	// Stay below the pool's limit, so that fetches for watch events do not queue behind these lists.
	group.SetLimit(readLimit - 2)
	for ctx.Err() == nil {
		var n *interest
		hub.update(func(*outbox) {
			if n = cache.interests.dequeue(); n != nil {
				cache.reads++
			}
		})
		if n != nil {
			group.Go(func() error { return r.readInterest(ctx, n) })
			continue
		}
		select {
		case <-cache.interests.queued:
		case <-ctx.Done():
		}
	}
	return group.Wait()
}

func (r *round) readInterest(ctx context.Context, n *interest) error {
	entries, _, err := r.read(ctx, n.scope.request())
	i := r.informer
	if apierrors.IsNotFound(err) && n.scope.Namespace != i.scope.Namespace {
		err = nil // a namespaced query of a cluster-scoped resource must not fail the other queries
	}
	// A 429 is retried and a 403 moves the query to a narrower informer, so neither counts as a failure.
	counts := err != nil && ctx.Err() == nil && !apierrors.IsTooManyRequests(err) && !apierrors.IsForbidden(err)
	i.hub.update(func(out *outbox) {
		if err == nil && i.round == r {
			for _, e := range entries {
				i.cache.fill(out, e)
			}
			n.read = true
			n.reportState(out)
		} else {
			i.cache.interests.enqueue(n)
		}
		if counts {
			n.fail(out, err)
		}
		i.cache.reads--
		i.cache.pruneAhead()
	})
	return err
}
