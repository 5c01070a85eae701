package watch

import "time"

// SetWatchTimeout must be called before the first subscription.
func (h *Hub) SetWatchTimeout(timeout time.Duration) { h.watchTimeout = timeout }

// Held counts what a hub holds.
type Held struct{ Pools, Informers, Handlers, Objects int }

func (h *Hub) Held() Held {
	h.mu.RLock()
	defer h.mu.RUnlock()
	held := Held{Pools: len(h.pools)}
	for _, p := range h.pools {
		for i := range p.informers.routes {
			held.Informers++
			held.Handlers += len(i.cache.subscribers.routes)
			held.Objects += len(i.cache.store.entries)
		}
	}
	return held
}
