// Package compact makes decoded objects cheap to keep, by sharing what they have
// in common: short strings, and the field sets in managedFields, which are
// hundreds of small maps that hardly differ within a kind.
package compact

import (
	"hash/maphash"
	"maps"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/recent"
)

const (
	maxSharedLength = 64
	stringLimit     = 4096
	fieldSetLimit   = 1024
)

// A Compactor remembers a bounded number of values. It is safe for concurrent use.
// Package unique would forget a string at each collection, as no handle is kept.
type Compactor struct {
	seed maphash.Seed

	mu sync.Mutex
	// strings has each string in an interface, which saves that allocation too.
	strings   *recent.Map[string, any]
	fieldSets *recent.Map[uint64, map[string]any]
}

// New returns a Compactor.
func New() *Compactor {
	return &Compactor{
		seed:      maphash.MakeSeed(),
		strings:   recent.New[string, any](stringLimit),
		fieldSets: recent.New[uint64, map[string]any](fieldSetLimit),
	}
}

// Copy returns an equal object that shares no map or slice with the original.
// It may share them with other copies, and so must never be modified.
func (c *Compactor) Copy(object map[string]any) map[string]any {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.object(object, false)
}

func (c *Compactor) object(object map[string]any, inFieldSet bool) map[string]any {
	if object == nil {
		return nil
	}
	result := make(map[string]any, len(object))
	for name, value := range object {
		if set, ok := value.(map[string]any); ok && (inFieldSet || name == "fieldsV1") {
			value = c.fieldSet(set)
		} else {
			value = c.value(value)
		}
		if shared, ok := c.text(name).(string); ok {
			name = shared
		}
		result[name] = value
	}
	return result
}

func (c *Compactor) value(value any) any {
	switch v := value.(type) {
	case map[string]any:
		return c.object(v, false)
	case []any:
		if v == nil {
			return value
		}
		result := make([]any, len(v))
		for i, item := range v {
			result[i] = c.value(item)
		}
		return result
	case string:
		if shared := c.text(v); shared != nil {
			return shared
		}
	}
	return value
}

// text returns the shared copy of a string, or nil if it is too long to have one.
func (c *Compactor) text(s string) any {
	if len(s) > maxSharedLength {
		return nil
	}
	shared, ok := c.strings.Get(s)
	if !ok {
		shared = s
		c.strings.Put(s, shared)
	}
	return shared
}

func (c *Compactor) fieldSet(set map[string]any) map[string]any {
	hash := c.hash(set)
	shared, ok := c.fieldSets.Get(hash)
	if !ok || !equalSets(shared, set) {
		shared = c.object(set, true)
		c.fieldSets.Put(hash, shared)
	}
	return shared
}

// hash does not depend on the order of the keys.
func (c *Compactor) hash(set map[string]any) (sum uint64) {
	type member struct {
		name  string
		below uint64
	}
	for name, value := range set {
		below, _ := value.(map[string]any)
		sum += maphash.Comparable(c.seed, member{name, c.hash(below)})
	}
	return sum
}

// equalSets is false if either holds anything but maps.
func equalSets(a, b map[string]any) bool {
	return (a == nil) == (b == nil) && maps.EqualFunc(a, b, func(x, y any) bool {
		left, leftOK := x.(map[string]any)
		right, rightOK := y.(map[string]any)
		return leftOK && rightOK && equalSets(left, right)
	})
}
