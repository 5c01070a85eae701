package watch

// readAttempts is how many times an interest's initial list must fail before its subscribers are notified.
const readAttempts = 3

// An interest is one distinct query on a wide informer, shared by all subscriptions with the same scope.
type interest struct {
	scope       *scope
	subscribers map[*Subscription]struct{}
	// read is set once the initial list has put the objects that already existed into the cache.
	read bool
	// failures counts the failed initial lists. err is set when it reaches readAttempts.
	failures int
	err      error
}

// fail counts a failed initial list. If the list fails slowly, the watch stays open long enough to look healthy, and the informer
// itself might never report the error.
func (n *interest) fail(out *outbox, err error) {
	if n.failures++; n.failures == readAttempts {
		n.err = err
		n.reportState(out)
	}
}

func (n *interest) reportState(out *outbox) {
	for s := range n.subscribers {
		s.reportState(out)
	}
}

// isRead reports whether the initial list is done. It is true for nil, the interest of a subscription on an exact informer.
func (n *interest) isRead() bool { return n == nil || n.read }

// interests holds the queries that decide what a wide informer keeps. The hub's lock guards it.
type interests struct {
	bySource map[Source]*interest
	router   router[*interest]
	// unread queues the interests that need an initial list. Some may have no subscribers left.
	unread []*interest
	// queued is signalled when unread grows.
	queued chan struct{}
}

func newInterests() *interests {
	return &interests{bySource: map[Source]*interest{}, router: newRouter[*interest](), queued: make(chan struct{}, 1)}
}

func (x *interests) match(e *entry) bool { return len(x.router.matching(e)) > 0 }

func (x *interests) join(s *Subscription) *interest {
	n := x.bySource[s.scope.Source]
	if n == nil {
		n = &interest{scope: s.scope, subscribers: map[*Subscription]struct{}{}}
		x.bySource[s.scope.Source] = n
		x.router.add(n, n.scope.filter)
		x.enqueue(n)
	}
	n.subscribers[s] = struct{}{}
	return n
}

func (x *interests) enqueue(n *interest) {
	x.unread = append(x.unread, n)
	select {
	case x.queued <- struct{}{}:
	default:
	}
}

// dequeue returns the next interest that needs an initial list, or nil if there is none.
func (x *interests) dequeue() *interest {
	for len(x.unread) > 0 {
		n := x.unread[0]
		x.unread[0], x.unread = nil, x.unread[1:]
		if len(n.subscribers) > 0 {
			return n
		}
	}
	return nil
}

// leave removes a subscription from its interest, and evicts the objects that no other interest matches.
func (c *cache) leave(s *Subscription) {
	n := s.interest
	delete(n.subscribers, s)
	if len(n.subscribers) > 0 {
		return
	}
	delete(c.interests.bySource, n.scope.Source)
	c.interests.router.remove(n)
	c.store.prepareFor(n.scope.filter)
	for _, e := range c.store.matching(n.scope.filter) {
		if !c.interests.match(e) {
			c.store.swap(e.objectKey, nil)
		}
	}
}
