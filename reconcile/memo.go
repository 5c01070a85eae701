package reconcile

import "sync"

// A memo computes each value once, however many ask at a time. It does not
// remember a failure. The zero value is ready to use.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.entries == nil {
		m.entries = map[K]func() (V, error){}
	}
	entry, found := m.entries[key]
	if !found {
		entry = sync.OnceValues(compute)
		m.entries[key] = entry
	}
	m.mu.Unlock()

	value, err := entry()
	if err != nil && !found {
		m.forget(key)
	}
	return value, err
}

func (m *memo[K, V]) forget(key K) (known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known = m.entries[key]
	delete(m.entries, key)
	return known
}

func (m *memo[K, V]) clear() (known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known, m.entries = len(m.entries) > 0, nil
	return known
}
