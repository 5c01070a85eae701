// Package once avoids repeated work: a [Set] deduplicates messages, and a [Memo] caches computed values.
package once

import (
	"maps"
	"slices"
	"sync"
)

// A Set records the keys that have been seen. It is safe for concurrent use, and the zero value is ready to use.
type Set[K comparable] struct {
	mu   sync.Mutex
	keys map[K]struct{}
}

// Add adds key to the set, and reports whether it was new.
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

// Has reports whether key was added. A nil set is empty.
func (s *Set[K]) Has(key K) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, known := s.keys[key]
	return known
}

// Keys returns the keys in no particular order. A nil set is empty.
func (s *Set[K]) Keys() []K {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.keys))
}
