package watch

import "context"

// An informer keeps one cache up to date on its own goroutine, and tracks whether the cache is synced. An exact informer caches
// everything in its scope, and a wide informer only what is subscribed to (see wide.go). The hub's lock guards it.
type informer struct {
	hub    *Hub
	pool   *pool
	scope  *scope
	narrow bool
	cache  cache

	// round is the only round that may modify the informer. It is nil between rounds.
	round   *round
	opened  bool
	stopped bool
	// compareContent makes the next list compare objects by content, not only by version.
	compareContent bool
	// refreshed is closed when the next list has finished or failed. It is nil unless Refresh is waiting.
	refreshed chan struct{}

	synced  bool
	refusal error
	outage  error
	// reported is the text of the last error that was sent as a Failed notice.
	reported string
}

func (i *informer) isWide() bool { return i.cache.interests != nil }

func (i *informer) run() {
	for {
		r := &round{informer: i}
		r.ctx, r.cancel = context.WithCancel(i.hub.ctx)
		var stopped bool
		i.hub.update(func(*outbox) {
			if stopped = i.stopped; !stopped {
				i.round, r.restarted, r.compareContent = r, i.compareContent, i.compareContent
			}
		})
		if stopped {
			r.end()
			return
		}
		r.run()
	}
}

// stop marks the informer as stopped, and returns its current round, which the caller must end.
func (i *informer) stop() *round {
	if i.opened {
		i.notice(Stopped, nil)
	}
	wakeWaiters(&i.refreshed)
	ended := i.round
	i.stopped, i.round = true, nil
	return ended
}

func (i *informer) setSynced(out *outbox) {
	if !i.opened && !i.scope.ListOnly {
		i.opened = true
		i.notice(Started, nil)
	}
	i.outage = nil
	wakeWaiters(&i.refreshed)
	if i.synced {
		return
	}
	i.synced, i.refusal = true, nil
	for s := range i.cache.subscribers.routes {
		s.reportState(out)
	}
}

func (i *informer) setRefused(out *outbox, err error) {
	wakeWaiters(&i.refreshed)
	known := i.refusal != nil && i.refusal.Error() == err.Error()
	i.synced, i.refusal = false, err
	if i.reported != err.Error() {
		i.reported = err.Error()
		i.notice(Failed, err)
	}
	if known {
		return
	}
	for s := range i.cache.subscribers.routes {
		s.reportState(out)
	}
}

// setUnreachable fails the subscribers that are still syncing.
func (i *informer) setUnreachable(out *outbox, err error) {
	wakeWaiters(&i.refreshed)
	known := i.outage != nil
	i.outage = err
	if known || i.refusal != nil {
		return
	}
	for s := range i.cache.subscribers.routes {
		if ready, _ := s.state(); !ready {
			s.reportState(out)
		}
	}
}

func (i *informer) notice(what NoticeType, err error) {
	i.hub.queueNotice(Notice{
		Type:      what,
		Resource:  i.scope.resource,
		Namespace: i.scope.Namespace,
		Name:      i.scope.filter.name,
		Selector:  i.scope.LabelSelector,
		Err:       err,
	})
}
