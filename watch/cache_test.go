package watch

import (
	"flag"
	"fmt"
	"maps"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
)

func testEntry(name, uid string, at int, labels map[string]any) *entry {
	return newEntry(map[string]any{"metadata": map[string]any{
		"namespace": "default", "name": name, "uid": uid, "resourceVersion": strconv.Itoa(at), "labels": labels,
	}})
}

// A history is what happened on a server. Its fact at index n has version n+1.
type history []observation

func drawHistory(t *rapid.T) (h history) {
	uids := map[string]string{}
	for at := 1; at <= 12; at++ {
		name := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name")
		existed := uids[name] != ""
		if !existed {
			uids[name] = fmt.Sprint("uid", at)
		}
		f := observationOf(testEntry(name, uids[name], at, nil))
		f.outside = rapid.Bool().Draw(t, "outside")
		if f.deleted = existed && rapid.Bool().Draw(t, "deleted"); f.deleted {
			delete(uids, name)
		}
		h = append(h, f)
	}
	return h
}

func (h history) stateAt(position int) map[objectKey]*entry {
	state := map[objectKey]*entry{}
	for _, f := range h[:position] {
		state[f.key] = f.entry
		if f.deleted || f.outside {
			delete(state, f.key)
		}
	}
	return state
}

func TestACacheNeverGoesBackAndEndsAsTheServerIs(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		h, c, out := drawHistory(t), newCache(newTombstones()), &outbox{}
		newest := map[objectKey]version{}
		for position := 0; position < len(h); {
			n := rapid.IntRange(0, len(h)-1).Draw(t, "index")
			switch f := h[n]; rapid.SampledFrom([]string{"watch", "reply", "list"}).Draw(t, "source") {
			case "watch":
				position++
				c.observe(out, &h[position-1], version(position))
			case "list":
				position = max(position, n)
				var entries []*entry
				for _, e := range h.stateAt(position) {
					entries = append(entries, e)
				}
				c.replace(out, entries, version(position), false)
				if position == 0 {
					clear(newest)
				}
			case "reply":
				if f.deleted {
					c.forgotten.add(f.entry.uid)
					c.forget(out, f.entry)
				} else {
					c.record(out, f)
				}
				newest[f.key] = max(newest[f.key], f.version)
			}
			for key, e := range c.store.entries {
				if e.version < newest[key] {
					t.Fatalf("%s went back from %d to %d", key.name, newest[key], e.version)
				}
				newest[key] = e.version
			}
		}
		if want := h.stateAt(len(h)); !maps.Equal(c.store.entries, want) {
			t.Fatalf("the cache holds %v, want %v", c.store.entries, want)
		}
		if len(c.ahead) > 0 {
			t.Fatalf("still remembers %v", c.ahead)
		}
	})
}

func TestIndexesLookAtLittleMoreThanTheMatches(t *testing.T) {
	routes, objects := newRouter[int](), newStore()
	filterOf := func(n int) filter {
		return filter{namespace: "default", labels: labels.SelectorFromSet(labels.Set{"app": "web", "n": strconv.Itoa(n)})}
	}
	entryOf := func(n int) *entry {
		return testEntry(strconv.Itoa(n), "uid", 1, map[string]any{"app": "web", "n": strconv.Itoa(n)})
	}
	for n := range 1000 {
		routes.add(n, filterOf(n))
		objects.swap(entryOf(n).objectKey, entryOf(n))
		if n == 700 { // both those before and those after are to be found
			objects.prepareFor(filterOf(n))
		}
	}
	var looks int
	for range routes.index.under(entryOf(500).terms()) {
		looks++
	}
	for range objects.index.under(objects.index.narrowest(filterOf(500))) {
		looks++
	}
	if looks != 3 {
		t.Errorf("looked at %d candidates, want the two matches and the first filter", looks)
	}
	for n := range 1000 {
		routes.remove(n)
		objects.swap(entryOf(n).objectKey, nil)
	}
	if len(routes.index)+len(objects.index) > 0 {
		t.Errorf("terms are left: %v, %v", routes.index, objects.index)
	}
}
