package once

import "sync"

// A Memo computes each key's value once, even for concurrent callers. It does not cache errors. The zero value is ready to use.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct{ get func() (V, error) }

// Get returns the value for key, calling compute if needed. It blocks while another caller is computing the value.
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

// Start computes a value in the background, unless it is cached or in progress. An error is kept until a Get has returned it.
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

// Has reports whether the value for key is cached or being computed.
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
