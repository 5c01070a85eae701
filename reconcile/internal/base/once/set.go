// Package once keeps a thing from being said, or computed, twice.
package once

import (
	"maps"
	"slices"
	"sync"
)

// A Set remembers what has been said. The zero value is ready to use, by several
// goroutines at once.
type Set[K comparable] struct {
	mu   sync.Mutex
	keys map[K]struct{}
}

// Add reports whether the key is new.
func (s *Set[K]) Add(key K) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys == nil {
		s.keys = map[K]struct{}{}
	}
	_, known := s.keys[key]
	s.keys[key] = struct{}{}
	return !known
}

// Has reports whether the key was added. A nil set has none.
func (s *Set[K]) Has(key K) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, known := s.keys[key]
	return known
}

// Keys returns the keys in no order. A nil set has none.
func (s *Set[K]) Keys() []K {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.keys))
}
