package watch

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Subscription is a live view of the objects that match a query. It is safe for concurrent use.
type Subscription struct {
	hub       *Hub
	handler   func(Event)
	filter    filter
	scope     *scope
	hasSource bool
	invalid   error
	closed    atomic.Bool

	// informer is nil if the query is invalid or selects nothing, or if the subscription is closed.
	informer *informer
	// interest is set if the informer is a wide one.
	interest *interest
	// changed is closed when the state may have changed. It is nil unless Wait is blocked.
	changed chan struct{}
}

// Ready reports whether Get and List can be relied on. It returns false and no error while the subscription is
// syncing. An API error can be inspected with package apierrors, and is retried in the background. An outage
// fails only the subscriptions that are not ready yet.
func (s *Subscription) Ready() (bool, error) {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	return s.state()
}

// Wait blocks until the subscription is ready or has failed, or ctx ends.
func (s *Subscription) Wait(ctx context.Context) error {
	for {
		s.hub.mu.Lock()
		ready, err := s.state()
		if ready || err != nil {
			s.hub.mu.Unlock()
			return err
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.hub.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Get returns a matching object, shared and read-only, or nil.
func (s *Subscription) Get(namespace, name string) *unstructured.Unstructured {
	var e *entry
	s.hub.mu.RLock()
	if s.informer != nil {
		e = s.informer.cache.store.entries[objectKey{namespace, name}]
	}
	s.hub.mu.RUnlock()
	if !s.filter.matches(e) {
		return nil
	}
	return e.object
}

// List returns the matching objects, shared and read-only, in the API server's order.
func (s *Subscription) List() []*unstructured.Unstructured {
	var entries []*entry
	s.hub.mu.RLock()
	if s.informer != nil {
		entries = s.informer.cache.store.matching(s.filter)
	}
	s.hub.mu.RUnlock()
	slices.SortFunc(entries, func(a, b *entry) int { return a.compare(b.objectKey) })
	objects := make([]*unstructured.Unstructured, len(entries))
	for n, e := range entries {
		objects[n] = e.object
	}
	return objects
}

// Close ends the subscription, and stops its informer if no other subscription uses it. It never blocks, so a handler call that has
// already begun may still be running when it returns. It may be called more than once.
func (s *Subscription) Close() {
	var ended *round
	s.hub.mu.Lock()
	s.closed.Store(true)
	if s.informer != nil {
		ended = s.informer.pool.detach(s)
	}
	s.hub.mu.Unlock()
	ended.end()
}

func (s *Subscription) state() (ready bool, err error) {
	switch i := s.informer; {
	case s.closed.Load():
		return false, ErrClosed
	case i == nil:
		return s.invalid == nil, s.invalid
	case i.refusal != nil:
		return false, i.refusal
	case i.synced && s.interest.isRead():
		return true, nil
	case !s.interest.isRead() && s.interest.err != nil:
		return false, s.interest.err
	default:
		return false, i.outage
	}
}

// reportState queues a Synced or Failed event, unless the subscription is still syncing, and wakes the callers of Wait.
func (s *Subscription) reportState(out *outbox) {
	if ready, err := s.state(); ready {
		out.add(s, Event{Type: Synced})
	} else if err != nil {
		out.add(s, Event{Type: Failed, Err: err})
	}
	wakeWaiters(&s.changed)
}

// wakeWaiters closes and clears a channel that waiters create on demand.
func wakeWaiters(waiters *chan struct{}) {
	if *waiters != nil {
		close(*waiters)
		*waiters = nil
	}
}
