// Package recent provides a map of bounded size. Unlike a full LRU cache, it has no lock and does not allocate per entry.
package recent

// A Map keeps at least the limit most recently used keys, and at most twice as many. Not even Get is safe for concurrent use.
type Map[K comparable, V any] struct {
	limit      int
	young, old map[K]V
}

// New returns an empty Map.
func New[K comparable, V any](limit int) *Map[K, V] {
	return &Map[K, V]{limit: limit, young: map[K]V{}, old: map[K]V{}}
}

// Get returns a key's value, and marks the key as recently used.
func (m *Map[K, V]) Get(key K) (V, bool) {
	value, ok := m.young[key]
	if !ok {
		if value, ok = m.old[key]; ok {
			m.Put(key, value)
		}
	}
	return value, ok
}

// Put sets a key's value.
func (m *Map[K, V]) Put(key K, value V) {
	if len(m.young) >= m.limit {
		clear(m.old)
		m.young, m.old = m.old, m.young
	}
	m.young[key] = value
}
