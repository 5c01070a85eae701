package once

import "sync"

// A Memo computes each value once, however many ask at a time. It does not
// remember a failure. The zero value is ready to use.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct{ get func() (V, error) }

// Get returns the value for a key, and computes it if nobody has.
func (m *Memo[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	e, _ := m.entry(key, compute)
	value, err := e.get()
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.entries[key] == e {
			delete(m.entries, key)
		}
	}
	return value, err
}

// Start begins to compute a value in the background, unless somebody has. A failure is kept for one Get.
func (m *Memo[K, V]) Start(key K, compute func() (V, error)) {
	if e, isNew := m.entry(key, compute); isNew {
		go func() { _, _ = e.get() }()
	}
}

func (m *Memo[K, V]) entry(key K, compute func() (V, error)) (_ *entry[V], isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]*entry[V]{}
	}
	if isNew = m.entries[key] == nil; isNew {
		m.entries[key] = &entry[V]{sync.OnceValues(compute)}
	}
	return m.entries[key], isNew
}

// Has reports whether a value is there, or on its way.
func (m *Memo[K, V]) Has(key K) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key] != nil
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
