package watch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/api"
)

const (
	// A watch that stays open for steadyAfter counts as healthy, and resets the backoff.
	steadyAfter = time.Second
	// After a CRD changes, the server closes the watches that use the old schema within handoverTime.
	handoverTime = 5 * time.Second
)

// A round is an informer's list-and-watch loop from one Restart or Refresh to the next. It lists once and then watches, and relists
// only after a failure. Only the informer's goroutine uses the round's fields.
type round struct {
	informer *informer
	ctx      context.Context
	cancel   context.CancelFunc

	// resumeAt is the resourceVersion to watch from. If it is empty, the next attempt lists first.
	resumeAt       string
	compareContent bool
	// restarted is set from a Restart until the first watch after it has ended.
	restarted bool
	backoff   backoff
}

func (r *round) end() {
	if r != nil {
		r.cancel()
	}
}

// update calls Hub.update, but skips change if this is no longer the informer's current round.
func (r *round) update(change func(*informer, *outbox)) {
	r.informer.hub.update(func(out *outbox) {
		if r.informer.round == r {
			change(r.informer, out)
		}
	})
}

func (r *round) run() {
	for r.ctx.Err() == nil {
		conn := r.informer.hub.monitor.current()
		err := r.attempt(conn)
		if err == nil && r.informer.scope.ListOnly {
			<-r.ctx.Done()
		}
		if r.ctx.Err() == nil {
			r.prepareRetry(conn, err)
		}
	}
}

// attempt lists if needed, and then watches until the watch or the connection ends.
func (r *round) attempt(conn *connection) error {
	if err := conn.lost(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(conn.ctx, cancel)()

	if r.resumeAt == "" {
		if err := r.relist(ctx); err != nil {
			return err
		}
	}
	if r.informer.scope.ListOnly {
		r.setSteady()
		r.update((*informer).setSynced)
		return nil
	}
	return r.watch(ctx)
}

func (r *round) relist(ctx context.Context) error {
	list := r.listExact
	if r.informer.isWide() {
		list = r.listWide
	}
	entries, resourceVersion, err := list(ctx)
	if err != nil {
		return err
	}
	r.update(func(i *informer, out *outbox) {
		i.cache.replace(out, entries, parseVersion(resourceVersion), r.compareContent)
		i.compareContent = false
	})
	r.resumeAt, r.compareContent = resourceVersion, false
	return nil
}

func (r *round) listExact(ctx context.Context) ([]*entry, string, error) {
	return r.read(ctx, r.informer.scope.request())
}

// read lists the objects that a request selects, and returns them with the list's resourceVersion.
func (r *round) read(ctx context.Context, request api.Request) (entries []*entry, resourceVersion string, err error) {
	resourceVersion, err = r.list(ctx, request, func(content map[string]any) {
		entries = append(entries, r.entryFor(content))
	})
	return entries, resourceVersion, err
}

func (r *round) list(ctx context.Context, request api.Request, each func(map[string]any)) (string, error) {
	reads := r.informer.pool.reads
	if err := reads.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer reads.Release(1)
	hub := r.informer.hub
	hub.mu.RLock()
	since := hub.forgotten.last
	hub.mu.RUnlock()
	return hub.client.List(ctx, request, func(content map[string]any) {
		if since > 0 {
			uid := (&unstructured.Unstructured{Object: content}).GetUID()
			hub.mu.Lock()
			hub.forgotten.revoke(uid, since)
			hub.mu.Unlock()
		}
		each(content)
	})
}

func (r *round) entryFor(content map[string]any) *entry {
	if r.informer.scope.MetadataOnly {
		content = r.informer.hub.copyOf(metadataOf(content))
	}
	return newEntry(content)
}

// watch applies events until the watch ends. It returns nil if the server closed the watch normally.
func (r *round) watch(ctx context.Context) error {
	request, follow := r.informer.scope.request(), r.followExact
	if r.informer.isWide() {
		request.MetadataOnly, follow = true, r.followWide
	}
	stream, err := r.informer.hub.client.Watch(ctx, request, r.resumeAt, wait.Jitter(r.informer.hub.watchTimeout, 1))
	if apierrors.IsTooManyRequests(err) && !r.backoff.reported {
		// A 429 is usual for a new CRD. The list is valid, and the retried watch will miss no change.
		r.update((*informer).setSynced)
	}
	if err != nil {
		return err
	}
	defer stream.Close()
	r.update((*informer).setSynced)

	began, from := time.Now(), r.resumeAt
	err = follow(ctx, stream)
	ended := errors.Is(err, api.ErrEnded)
	if time.Since(began) >= steadyAfter || (ended && r.resumeAt != from) {
		r.setSteady()
	}
	if !ended {
		return err
	}
	if r.restarted && time.Since(began) < handoverTime {
		r.resumeAt, r.compareContent = "", true // the list may have used the old schema, so relist
	}
	r.restarted = false
	return nil
}

func (r *round) followExact(_ context.Context, stream *api.Stream) error {
	for {
		event, err := stream.Next()
		if err != nil {
			return err
		}
		var f *observation
		if event.Type != apiwatch.Bookmark {
			f = new(observationOf(r.entryFor(event.Object)))
			f.deleted = event.Type == apiwatch.Deleted
		}
		r.advance(f, event.ResourceVersion())
	}
}

func (r *round) advance(f *observation, resourceVersion string) {
	r.resumeAt = resourceVersion
	r.update(func(i *informer, out *outbox) { i.cache.observe(out, f, parseVersion(resourceVersion)) })
}

// setSteady resets the backoff, so that the next failure is retried at once and reported again.
func (r *round) setSteady() {
	r.backoff = backoff{}
	r.update(func(i *informer, _ *outbox) { i.reported = "" })
}
