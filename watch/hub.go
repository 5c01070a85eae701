package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/compact"
)

// ErrClosed is returned by a subscription after it or its hub has been closed.
var ErrClosed = errors.New("the subscription is closed")

// Options configure a [Hub].
type Options struct {
	// Notify, if set, is called with one notice at a time, in order, on one of the
	// hub's goroutines. It must not block.
	Notify func(Notice)
	// NewResourcePatience is how long an initial list retries a 404 before it fails. Zero means 250 ms. Raise it if every resource
	// is known to exist: a new CRD can take seconds to reach all the API servers of a cluster.
	NewResourcePatience time.Duration
	// Wrap, if set, wraps the whole transport, including authentication, and so also sees the errors of a credential plugin.
	Wrap func(http.RoundTripper) http.RoundTripper
}

// A Hub runs the informers that its subscriptions need. It is safe for concurrent use.
type Hub struct {
	client       *api.Client
	monitor      *monitor
	decoder      *compact.Decoder
	notify       func(Notice)
	watchTimeout time.Duration
	// newResourcePatience is how long an initial list retries a 404.
	newResourcePatience time.Duration

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	// mu guards the fields below, and those of every pool, informer and subscription.
	mu        sync.RWMutex
	closed    bool
	pools     map[schema.GroupVersionResource]*pool
	forgotten *tombstones
	notices   []Notice
	notifying bool
	// delivering counts the outboxes whose events are not yet delivered. Flush waits on it.
	delivering *sync.WaitGroup
}

// New returns a hub. It sends no requests. The config's rate limit and timeout apply to lists, but not to watches.
func New(config *rest.Config, opts Options) (*Hub, error) {
	decoder := compact.New()
	client, err := api.NewClient(config, decoder, opts.Wrap)
	if err != nil {
		return nil, fmt.Errorf("creating a client: %w", err)
	}
	h := &Hub{
		client:       client,
		decoder:      decoder,
		notify:       opts.Notify,
		watchTimeout: 5 * time.Minute,
		pools:        map[schema.GroupVersionResource]*pool{},
		forgotten:    newTombstones(),
		delivering:   new(sync.WaitGroup),

		newResourcePatience: cmp.Or(opts.NewResourcePatience, briefPatience),
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.monitor = newMonitor(h.ctx, client, &h.goroutines, func(n Notice) {
		h.update(func(*outbox) { h.queueNotice(n) })
	})
	return h, nil
}

// Connect opens a connection in the background, which saves the first list a round trip or two if other work precedes that list.
func (h *Hub) Connect() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		h.goroutines.Go(func() { _ = h.client.Ready(h.ctx, connectTimeout) }) // the first list will report any error
	}
}

const connectTimeout = 10 * time.Second

// Subscribe starts following a query, and does not block. Existing objects are not replayed as events: read the subscription when
// it is ready, and again when the handler is called. An invalid query returns a subscription that stays failed.
//
// The handler may be nil, and must not block. It is called with no lock held, possibly from several goroutines at once, and may
// call any method of the hub except Refresh, Flush and Close.
func (h *Hub) Subscribe(query Query, handler func(Event)) *Subscription {
	s := &Subscription{hub: h, handler: handler, filter: query.filter(), hasSource: query.Source != nil}
	var err error
	if s.scope, err = h.scopeOf(query.Resource, query.source()); err != nil {
		s.invalid = fmt.Errorf("invalid query for %s: %w", query.Resource.GroupResource(), err)
		return s
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		s.closed.Store(true)
	} else if !query.selectsNothing() {
		h.poolOf(query.Resource).assign(s)
	}
	return s
}

// scopeOf parses a source, or reuses the parsed scope of the informer that already serves it.
func (h *Hub) scopeOf(resource schema.GroupVersionResource, source Source) (*scope, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if p := h.pools[resource]; p != nil && p.exact[source] != nil {
		return p.exact[source].scope, nil
	}
	return parseScope(resource, source)
}

// Flush blocks until the handlers have been called for every change that the caches held when it was called. A cache is updated
// before its handlers run, so call Flush before concluding from a lack of events that nothing has changed.
func (h *Hub) Flush() {
	later := new(sync.WaitGroup)
	later.Add(1) // a Flush that overlaps this one waits for the same deliveries
	defer later.Done()
	h.mu.Lock()
	earlier := h.delivering
	h.delivering = later
	h.mu.Unlock()
	earlier.Wait()
}

// Restart makes the informers of a resource relist at once, and replace even the objects whose resourceVersion is unchanged. Call
// it when a CRD has changed or been re-created. The subscriptions are not ready until the relist is done.
func (h *Hub) Restart(resource schema.GroupResource) {
	h.interrupt(func(i *informer) bool {
		if i.scope.resource.GroupResource() != resource {
			return false
		}
		i.synced, i.refusal, i.compareContent = false, nil, true
		return true
	})
}

// Refresh relists every ListOnly source and sends the differences. It blocks until each list has finished or
// failed, or ctx is done.
func (h *Hub) Refresh(ctx context.Context) {
	var lists []chan struct{}
	h.interrupt(func(i *informer) bool {
		if i.scope.ListOnly {
			if i.refreshed == nil {
				i.refreshed = make(chan struct{})
			}
			lists = append(lists, i.refreshed)
		}
		return i.scope.ListOnly
	})
	for _, done := range lists {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// Close closes every subscription and connection, and waits for the hub's
// goroutines to end. It may be called more than once, but not by a handler.
func (h *Hub) Close() {
	h.mu.Lock()
	h.closed = true
	for _, p := range h.pools {
		for i := range p.informers.routes {
			for s := range i.cache.subscribers.routes {
				s.closed.Store(true)
				p.detach(s)
			}
		}
	}
	h.mu.Unlock()
	h.cancel()
	h.goroutines.Wait()
	h.client.Disconnect()
}

// interrupt ends the current round of each informer that choose selects, which makes the informer relist.
func (h *Hub) interrupt(choose func(*informer) bool) {
	var rounds []*round
	h.mu.Lock()
	for _, p := range h.pools {
		for i := range p.informers.routes {
			if choose(i) {
				rounds = append(rounds, i.round)
				i.round = nil
			}
		}
	}
	h.mu.Unlock()
	for _, r := range rounds {
		r.end()
	}
}

// update runs change under the lock, and then delivers the notices and events that change has queued.
func (h *Hub) update(change func(*outbox)) {
	var out outbox
	h.mu.Lock()
	change(&out)
	// Record and Forget run on the caller's goroutine, and Notify must only be called on the hub's goroutines.
	notify := !out.recorded && len(h.notices) > 0 && !h.notifying
	h.notifying = h.notifying || notify
	delivering := h.delivering
	delivering.Add(1)
	h.mu.Unlock()
	defer delivering.Done()
	if notify {
		h.sendNotices()
	}
	out.deliver()
}

func (h *Hub) queueNotice(n Notice) {
	if h.notify != nil {
		h.notices = append(h.notices, n)
	}
}

func (h *Hub) sendNotices() {
	for {
		h.mu.Lock()
		notices := h.notices
		h.notices, h.notifying = nil, len(notices) > 0
		h.mu.Unlock()
		if len(notices) == 0 {
			return
		}
		for _, n := range notices {
			h.notify(n)
		}
	}
}
