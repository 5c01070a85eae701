package watch

// readAttempts is how often an interest's first read may fail before its subscribers hear of it.
const readAttempts = 3

// An interest is what the equal queries on a wide informer have in common.
type interest struct {
	scope       *scope
	subscribers map[*Subscription]struct{}
	// read: the objects that existed before the interest did are in the cache.
	read bool
	// failures counts the first reads that failed. err is set once they are too many.
	failures int
	err      error
}

// fail counts a failed read. A slow one leaves the watch open for long enough
// to seem steady, so the informer as a whole might never report it.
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

// isRead is true of nil, which a subscription on an exact informer has.
func (n *interest) isRead() bool { return n == nil || n.read }

// interests decide what a wide informer keeps. The hub's lock guards them.
type interests struct {
	bySource map[Source]*interest
	router   router[*interest]
	// unread is the queue for a first read. Those in it may have lost their subscribers.
	unread []*interest
	// queued has a value when unread has grown.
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

// dequeue returns nil if no interest waits for its first read.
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

// leave ends a subscription's interest, and drops what nobody else wants.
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
