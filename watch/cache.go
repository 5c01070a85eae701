package watch

import (
	"maps"
	"reflect"
)

// A cache merges what lists, a watch and the caller's own requests say about
// some objects, in whatever order that arrives, and tells subscribers what
// changed. No object ever goes back to an older state. The hub's lock guards it.
type cache struct {
	store       store
	subscribers router[*Subscription]
	// interests is set if the cache keeps only what is subscribed to.
	interests *interests
	forgotten *tombstones

	listed bool
	// position is how far lists and the watch have come.
	position version
	// ahead has the keys whose state, or absence, is known beyond position.
	ahead map[objectKey]version
	// reads counts the first reads of interests that are under way. A reply may be
	// older than position, so meanwhile ahead keeps every key that changes.
	reads int
}

func newCache(forgotten *tombstones) cache {
	return cache{
		store:       newStore(),
		subscribers: newRouter[*Subscription](),
		forgotten:   forgotten,
		ahead:       map[objectKey]version{},
	}
}

// A observation is the state of one key at one version.
type observation struct {
	key     objectKey
	version version
	// entry is nil if the object's content is not known.
	entry *entry
	// outside: the object exists, but does not belong in the cache.
	outside bool
	// deleted: as far as the watch can see, the object does not exist.
	deleted bool
}

func observationOf(e *entry) observation {
	return observation{key: e.objectKey, version: e.version, entry: e}
}

// newest returns the version of what is known about a key.
func (c *cache) newest(key objectKey) version {
	if held := c.store.entries[key]; held != nil {
		return max(held.version, c.ahead[key])
	}
	return c.ahead[key]
}

func (c *cache) isNewer(f observation) bool {
	newest := c.newest(f.key)
	// The reply to a delete can carry the version of the deletion itself.
	return f.version == 0 || f.version > newest || (f.deleted && f.version == newest)
}

// observe takes a step of the watch. A bookmark has no fact.
func (c *cache) observe(out *outbox, f *observation, position version) {
	c.position = position
	if f == nil {
		c.pruneAhead()
		return
	}
	if c.isNewer(*f) {
		c.apply(out, *f)
	}
	if c.reads == 0 && c.ahead[f.key] <= position {
		delete(c.ahead, f.key)
	}
}

// record takes the reply to someone else's request.
func (c *cache) record(out *outbox, f observation) {
	if c.interests != nil && !c.listed {
		return // every interest is yet to be read
	}
	if f.version > c.position && c.isNewer(f) {
		c.apply(out, f)
	}
}

// forget removes a deleted object, or an earlier one of the same name.
func (c *cache) forget(out *outbox, deleted *entry) {
	at := deleted.version
	if held := c.store.entries[deleted.objectKey]; held != nil {
		if held.uid != deleted.uid && held.version >= deleted.version {
			return
		}
		at = max(at, held.version)
	}
	c.apply(out, observation{key: deleted.objectKey, version: at, deleted: true})
}

// fill takes an object from the first read of an interest. The watch may have
// passed over that very version, when nobody wanted it.
func (c *cache) fill(out *outbox, e *entry) {
	if f := observationOf(e); c.isNewer(f) || (c.store.entries[f.key] == nil && f.version == c.newest(f.key)) {
		c.apply(out, f)
	}
}

// replace takes a complete list. With distrust, equal versions do not prove
// that the contents are equal.
func (c *cache) replace(out *outbox, entries []*entry, position version, compareContent bool) {
	if position == 0 || position < c.position {
		clear(c.ahead) // the server's history is not the one that we followed
	}
	c.position = position
	listed := make(map[objectKey]bool, len(entries))
	for _, e := range entries {
		listed[e.objectKey] = true
		if c.ahead[e.objectKey] <= max(position, e.version) && !c.hasEqual(e, compareContent) {
			c.apply(out, observationOf(e))
		}
	}
	for key := range c.store.entries {
		if !listed[key] && c.ahead[key] <= position {
			c.apply(out, observation{key: key, deleted: true})
		}
	}
	c.listed = true
	c.pruneAhead()
}

func (c *cache) hasEqual(e *entry, compareContent bool) bool {
	held := c.store.entries[e.objectKey]
	if held == nil || held.version != e.version || held.uid != e.uid {
		return false
	}
	return (e.version != 0 && !compareContent) || reflect.DeepEqual(held.object.Object, e.object.Object)
}

func (c *cache) pruneAhead() {
	if c.reads == 0 {
		maps.DeleteFunc(c.ahead, func(_ objectKey, v version) bool { return v <= c.position })
	}
}

// apply makes a fact the state of its key.
func (c *cache) apply(out *outbox, f observation) {
	if f.version > c.ahead[f.key] && (f.version > c.position || c.reads > 0) {
		c.ahead[f.key] = f.version
	}
	next := f.entry
	if f.deleted || f.outside || !c.wants(next) {
		next = nil
	}
	old := c.store.swap(f.key, next)
	last := f.entry
	if old != nil && (last == nil || last.uid != old.uid) {
		last = old
	}
	c.queueEvents(out, old, next, last)
}

func (c *cache) wants(e *entry) bool {
	if c.forgotten.has(e.uid) {
		return false
	}
	return c.interests == nil || c.interests.match(e)
}

// queueEvents words a change for each subscriber. last is old's latest known state.
func (c *cache) queueEvents(out *outbox, old, next, last *entry) {
	before, after := c.subscribers.matching(old), c.subscribers.matching(next)
	for s := range before {
		if _, stays := after[s]; stays && old.uid == next.uid {
			delete(after, s)
			out.add(s, Event{Type: Modified, Object: next.object, Old: old.object})
		} else {
			out.add(s, Event{Type: Removed, Object: last.object, Old: old.object})
		}
	}
	for s := range after {
		if out.recorded || (c.listed && s.interest.isRead()) {
			out.add(s, Event{Type: Added, Object: next.object})
		}
	}
}
