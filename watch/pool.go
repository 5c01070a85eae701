package watch

import (
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// narrowLimit is how many queries without a Source get an informer of their own, per resource.
	narrowLimit = 3
	// namespaceLimit is how many namespaces get their own wide informer before a cluster-wide one serves the rest.
	namespaceLimit = 2
	// readLimit bounds the lists of a resource that are in flight.
	readLimit = 8
)

// A pool holds the informers of one resource, and chooses one for each subscription. The hub's lock guards it.
type pool struct {
	hub      *Hub
	resource schema.GroupVersionResource
	reads    *semaphore.Weighted

	// informers holds every informer, indexed by namespace and name, which no update to an object can change.
	informers router[*informer]
	// exact holds the informers that cache everything that their source selects.
	exact map[Source]*informer
	// narrow counts the exact informers that were started for a query without a source.
	narrow int
	// wide holds, by namespace, the informers that cache only what is subscribed to. The key "" is the whole cluster.
	wide map[string]*informer
	// forbidden holds the namespaces in which a wide informer got a 403.
	forbidden map[string]bool
}

func (h *Hub) poolOf(resource schema.GroupVersionResource) *pool {
	if h.pools[resource] == nil {
		h.pools[resource] = &pool{
			hub:       h,
			resource:  resource,
			reads:     semaphore.NewWeighted(readLimit),
			informers: newRouter[*informer](),
			exact:     map[Source]*informer{},
			wide:      map[string]*informer{},
			forbidden: map[string]bool{},
		}
	}
	return h.pools[resource]
}

func (p *pool) assign(s *Subscription) {
	i := p.choose(s)
	s.informer, s.interest = i, nil
	i.cache.subscribers.add(s, s.filter)
	i.cache.store.prepareFor(s.filter)
	if i.isWide() {
		s.interest = i.cache.interests.join(s)
	}
}

func (p *pool) choose(s *Subscription) *informer {
	if i := p.exact[s.scope.Source]; i != nil {
		return i
	}
	if s.hasSource {
		return p.startExact(s.scope, false)
	}
	namespace := s.scope.Namespace
	covering := []*informer{p.wide[namespace], p.wide[""]}
	for _, i := range covering {
		if i != nil && i.cache.interests.bySource[s.scope.Source] != nil {
			return i
		}
	}
	if p.narrow < narrowLimit {
		return p.startExact(s.scope, true)
	}
	for _, i := range covering {
		if i != nil {
			return i
		}
	}
	switch {
	case !p.forbidden[namespace] && (len(p.wide) < namespaceLimit || p.forbidden[""]):
		return p.startWide(namespace)
	case !p.forbidden[namespace] && !p.forbidden[""]:
		return p.startWide("")
	default:
		return p.startExact(s.scope, true)
	}
}

func (p *pool) startExact(scope *scope, narrow bool) *informer {
	i := p.start(scope)
	i.narrow = narrow
	if narrow {
		p.narrow++
	}
	p.exact[scope.Source] = i
	return i
}

func (p *pool) startWide(namespace string) *informer {
	i := p.start(wideScope(p.resource, namespace))
	i.cache.interests = newInterests()
	p.wide[namespace] = i
	return i
}

func (p *pool) start(scope *scope) *informer {
	i := &informer{hub: p.hub, pool: p, scope: scope, cache: newCache(p.hub.forgotten)}
	p.informers.add(i, filter{namespace: scope.filter.namespace, name: scope.filter.name})
	p.hub.goroutines.Go(i.run)
	return i
}

// detach removes a subscription from its informer. If that stops the informer, it returns a round that the caller must end.
func (p *pool) detach(s *Subscription) *round {
	i := s.informer
	i.cache.subscribers.remove(s)
	if i.isWide() {
		i.cache.leave(s)
	}
	s.informer, s.interest = nil, nil
	wakeWaiters(&s.changed)
	if len(i.cache.subscribers.routes) > 0 {
		return nil
	}
	ended := p.stop(i)
	if len(p.informers.routes) == 0 {
		delete(p.hub.pools, p.resource)
	}
	return ended
}

func (p *pool) stop(i *informer) *round {
	p.informers.remove(i)
	if i.isWide() {
		delete(p.wide, i.scope.Namespace)
	} else {
		delete(p.exact, i.scope.Source)
	}
	if i.narrow {
		p.narrow--
	}
	return i.stop()
}

// splitWide stops a wide informer that got a 403, and moves its subscribers to informers with a narrower scope.
func (p *pool) splitWide(out *outbox, i *informer) {
	p.forbidden[i.scope.Namespace] = true
	p.stop(i)
	for s := range i.cache.subscribers.routes {
		p.assign(s)
		s.reportState(out)
	}
}
