package watch

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/selection"
)

// A term is an attribute with an exact value, such as a label. Objects and filters are both indexed by terms, so that either can be
// found from the other without a scan. Every object has the zero term.
type term struct{ attribute, value string }

// The leading space keeps these attributes distinct from any label key.
const (
	namespaceAttribute = " namespace"
	nameAttribute      = " name"
	ownerAttribute     = " owner"
)

// termRoom is enough for most objects, so that their terms need no allocation.
const termRoom = 24

func (e *entry) terms() []term { return e.appendTerms(make([]term, 0, termRoom)) }

func (e *entry) appendTerms(terms []term) []term {
	terms = append(terms, term{}, term{namespaceAttribute, e.namespace}, term{nameAttribute, e.name})
	for _, owner := range e.owners {
		terms = append(terms, term{ownerAttribute, string(owner)})
	}
	for name := range e.labels {
		terms = append(terms, term{name, e.labels.Get(name)})
	}
	return terms
}

// alternatives returns the sets of terms by which the filter's matches can be looked up, the likely most selective first. Any one
// set is enough, because every match has at least one term from each.
func (f filter) alternatives() [][]term {
	var ways [][]term
	if f.name != "" {
		ways = append(ways, []term{{nameAttribute, f.name}})
	}
	if f.owner != "" {
		ways = append(ways, []term{{ownerAttribute, string(f.owner)}})
	}
	ways = append(ways, f.labelAlternatives()...)
	if f.namespace != "" {
		ways = append(ways, []term{{namespaceAttribute, f.namespace}})
	}
	if len(ways) == 0 {
		return [][]term{{{}}}
	}
	return ways
}

func (f filter) labelAlternatives() (ways [][]term) {
	if f.labels == nil {
		return nil
	}
	requirements, _ := f.labels.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		var terms []term
		for value := range r.Values() {
			terms = append(terms, term{r.Key(), value})
		}
		ways = append(ways, terms)
	}
	return ways
}

// An index maps each term to a set of values.
type index[T comparable] map[term]bucket[T]

// A bucket is a non-empty set. Most buckets hold a single value, and so need no map.
type bucket[T comparable] struct {
	only T
	many map[T]struct{}
}

func (x index[T]) size(t term) int {
	if b, found := x[t]; found {
		return max(len(b.many), 1)
	}
	return 0
}

func (x index[T]) add(value T, terms []term) {
	for _, t := range terms {
		switch b, found := x[t]; {
		case !found:
			x[t] = bucket[T]{only: value}
		case b.many == nil:
			x[t] = bucket[T]{many: map[T]struct{}{b.only: {}, value: {}}}
		default:
			b.many[value] = struct{}{}
		}
	}
}

func (x index[T]) remove(value T, terms []term) {
	for _, t := range terms {
		b := x[t]
		delete(b.many, value)
		if len(b.many) == 0 && (b.many != nil || b.only == value) {
			delete(x, t)
		}
	}
}

// under yields the values indexed under the terms. A value is yielded once for each term that it has.
func (x index[T]) under(terms []term) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, t := range terms {
			b, found := x[t]
			if found && b.many == nil && !yield(b.only) {
				return
			}
			for value := range b.many {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// narrowest returns the filter's alternative with the fewest values indexed under it.
func (x index[T]) narrowest(f filter) (best []term) {
	least := -1
	for _, terms := range f.alternatives() {
		size := 0
		for _, t := range terms {
			size += x.size(t)
		}
		if least < 0 || size < least {
			best, least = terms, size
		}
	}
	return best
}

// A router finds the values whose filters match an object.
type router[T comparable] struct {
	index  index[T]
	routes map[T]route
}

type route struct {
	filter filter
	terms  []term
}

func newRouter[T comparable]() router[T] {
	return router[T]{index: index[T]{}, routes: map[T]route{}}
}

func (r router[T]) add(value T, f filter) {
	terms := r.index.narrowest(f)
	r.routes[value] = route{f, terms}
	r.index.add(value, terms)
}

func (r router[T]) remove(value T) {
	r.index.remove(value, r.routes[value].terms)
	delete(r.routes, value)
}

// matching returns each value whose filter matches e, which may be nil.
func (r router[T]) matching(e *entry) map[T]struct{} {
	if e == nil {
		return nil
	}
	matches := map[T]struct{}{}
	for value := range r.index.under(e.terms()) {
		if r.routes[value].filter.matches(e) {
			matches[value] = struct{}{}
		}
	}
	return matches
}

// A store holds one entry for each key.
type store struct {
	entries map[objectKey]*entry
	// index covers only the attributes that some filter has used, because most labels are never queried.
	index      index[*entry]
	attributes map[string]bool
}

func newStore() store {
	return store{entries: map[objectKey]*entry{}, index: index[*entry]{}, attributes: map[string]bool{}}
}

// prepareFor indexes the attributes that f uses. It must be called before [store.matching] is called with f.
func (s store) prepareFor(f filter) {
	for _, terms := range f.alternatives() {
		if len(terms) == 0 || s.attributes[terms[0].attribute] {
			continue
		}
		s.attributes[terms[0].attribute] = true
		for _, e := range s.entries {
			s.index.add(e, slices.DeleteFunc(e.terms(), func(t term) bool { return t.attribute != terms[0].attribute }))
		}
	}
}

// swap stores next under key, or deletes the key if next is nil, and returns the previous entry.
func (s store) swap(key objectKey, next *entry) *entry {
	old, isUnindexed := s.entries[key], func(t term) bool { return !s.attributes[t.attribute] }
	if old != nil {
		s.index.remove(old, slices.DeleteFunc(old.terms(), isUnindexed))
	}
	if next == nil {
		delete(s.entries, key)
	} else {
		s.entries[key] = next
		s.index.add(next, slices.DeleteFunc(next.terms(), isUnindexed))
	}
	return old
}

func (s store) matching(f filter) (matches []*entry) {
	for e := range s.index.under(s.index.narrowest(f)) {
		if f.matches(e) {
			matches = append(matches, e)
		}
	}
	return matches
}
