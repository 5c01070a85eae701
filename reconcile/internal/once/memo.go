package once

import "sync"

// A Memo computes each value once, however many ask at a time. It does not
// remember a failure. The zero value is ready to use.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]func() (V, error)
}

// Get returns the value for a key, and computes it if nobody has.
func (m *Memo[K, V]) Get(key K, compute func() (V, error)) (V, error) {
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
		m.Forget(key)
	}
	return value, err
}

// Forget drops a value, and reports whether there was one.
func (m *Memo[K, V]) Forget(key K) (known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known = m.entries[key]
	delete(m.entries, key)
	return known
}

// Clear drops all values, and reports whether there were any.
func (m *Memo[K, V]) Clear() (known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known, m.entries = len(m.entries) > 0, nil
	return known
}
