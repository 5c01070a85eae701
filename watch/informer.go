package watch

import "context"

// An informer keeps one cache up to date, on a goroutine of its own, and knows
// whether it can be relied on. The hub's lock guards it.
type informer struct {
	hub    *Hub
	pool   *pool
	scope  *scope
	narrow bool
	cache  cache

	// round alone may change the informer. It is nil between two.
	round   *round
	opened  bool
	stopped bool
	// compareContent: the next list must compare contents, not only versions.
	compareContent bool
	// refreshed, if anyone waits, is closed when the next list has ended.
	refreshed chan struct{}

	synced  bool
	refusal error
	outage  error
	// reported is the text of the last refusal that made a notice.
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

// stop returns the round for the caller to end.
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
