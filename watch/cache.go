package watch

import (
	"maps"
	"reflect"
)

// A cache merges the results of lists, watch events and the caller's own requests, which arrive in any order, and notifies
// subscribers of the changes. An object never goes back to an older state. The hub's lock guards the cache.
type cache struct {
	store       store
	subscribers router[*Subscription]
	// interests is set for a wide informer, whose cache keeps only the objects that are subscribed to.
	interests *interests
	forgotten *tombstones

	listed bool
	// position is the resourceVersion that the last list or watch event has reached.
	position version
	// ahead holds the keys whose state, or deletion, is known at a version later than position.
	ahead map[objectKey]version
	// reads counts the initial lists of interests that are in flight. Their results may be older than position, so until they
	// finish, ahead keeps every key that changes.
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

// An observation is the state of one key at one version.
type observation struct {
	key     objectKey
	version version
	// entry is nil if the object's content is not known.
	entry *entry
	// outside means that the object exists, but does not belong in this cache.
	outside bool
	// deleted means that the object was deleted, or no longer matches the watch's selectors.
	deleted bool
}

func observationOf(e *entry) observation {
	return observation{key: e.objectKey, version: e.version, entry: e}
}

// newest returns the latest version at which the key's state is known.
func (c *cache) newest(key objectKey) version {
	if held := c.store.entries[key]; held != nil {
		return max(held.version, c.ahead[key])
	}
	return c.ahead[key]
}

func (c *cache) isNewer(f observation) bool {
	newest := c.newest(f.key)
	// The response to a delete request can have the same version as the Deleted event.
	return f.version == 0 || f.version > newest || (f.deleted && f.version == newest)
}

// observe applies a watch event. For a bookmark, f is nil.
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

// record applies the response to a request that the hub's user made.
func (c *cache) record(out *outbox, f observation) {
	if c.interests != nil && !c.listed {
		return // the initial list of each interest will return the object
	}
	if f.version > c.position && c.isNewer(f) {
		c.apply(out, f)
	}
}

// forget removes a deleted object, or an older object with the same name.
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

// fill applies an object from an interest's initial list. The watch may have skipped this same version before it was wanted.
func (c *cache) fill(out *outbox, e *entry) {
	if f := observationOf(e); c.isNewer(f) || (c.store.entries[f.key] == nil && f.version == c.newest(f.key)) {
		c.apply(out, f)
	}
}

// replace applies a complete list. With compareContent, objects are compared by content even if their versions are equal.
func (c *cache) replace(out *outbox, entries []*entry, position version, compareContent bool) {
	if position == 0 || position < c.position {
		clear(c.ahead) // the server's versions are not comparable with those seen so far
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

// apply makes an observation the current state of its key, and queues the resulting events.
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

// queueEvents queues an event for each subscriber that the change affects. last is the latest known state of old.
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
