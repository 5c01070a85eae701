package delta

import (
	"iter"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A fieldSet is a node of a managedFields tree, keyed by "f:name" for a field and by [itemID] for a list item.
// It is nil if nothing at or below it is owned.
type fieldSet map[string]any

// self is the key that marks a node with children as being owned itself.
const self = "."

func (s fieldSet) field(name string) fieldSet {
	key := append(make([]byte, 0, 128), "f:"...) // concatenating strings would allocate for a name as long as most label keys
	return asObject(s[string(append(key, name...))])
}

func (s fieldSet) item(id string) fieldSet {
	if child, ok := s[id]; ok || !strings.ContainsFunc(id, needsEscape) {
		return asObject(child)
	}
	// The server may have escaped the id differently.
	for key, child := range s {
		if normalizeID(key) == id {
			return asObject(child)
		}
	}
	return nil
}

// fields yields the children that are fields, by name.
func (s fieldSet) fields() iter.Seq2[string, fieldSet] {
	return func(yield func(string, fieldSet) bool) {
		for key, child := range s {
			if name, ok := strings.CutPrefix(key, "f:"); ok && !yield(name, asObject(child)) {
				return
			}
		}
	}
}

func (s fieldSet) children() int {
	if _, ok := s[self]; ok {
		return len(s) - 1
	}
	return len(s)
}

func (s fieldSet) isLeaf() bool {
	return s != nil && len(s) == 0
}

// isMember reports whether the node itself is owned, not just something below it.
func (s fieldSet) isMember() bool {
	return s.isLeaf() || s[self] != nil
}

type role int

const (
	otherManager role = iota
	ourApply
	// ourPatch is the Update entry that the server records for a Fixup patch.
	ourPatch
)

// A claim is what one entry of managedFields owns at and below some path.
type claim struct {
	role  role
	entry Object
	set   fieldSet
}

type claims []claim

func managedFields(live Object) []any {
	return field.At[[]any](live, "metadata", "managedFields")
}

// isEntryOf reports whether entry belongs to manager. The empty manager matches nothing, not even an entry without a name.
func isEntryOf(manager string, entry Object) bool {
	return manager != "" && text(entry, "manager") == manager
}

func (a Applier) claimOf(entry any) claim {
	c := claim{entry: asObject(entry)}
	c.set = asObject(c.entry["fieldsV1"])
	if isEntryOf(a.Manager, c.entry) && text(c.entry, "subresource") == "" {
		c.role = ourPatch
		if text(c.entry, "operation") == "Apply" {
			c.role = ourApply
		}
	}
	return c
}

func (a Applier) claimsOf(live Object) claims {
	entries := managedFields(live)
	all := make(claims, len(entries))
	for i, entry := range entries {
		all[i] = a.claimOf(entry)
	}
	return all
}

// at descends by the given steps, and returns the claims that own anything there. The Key of a step to a list item is its [itemID].
func (cs claims) at(steps ...field.Step) (below claims) {
	for _, c := range cs {
		for _, step := range steps {
			if step.IsIndex {
				c.set = c.set.item(step.Key)
			} else {
				c.set = c.set.field(step.Key)
			}
		}
		if c.set != nil {
			below = append(below, c)
		}
	}
	return below
}

// under is like at, for a path of map keys.
func (cs claims) under(keys ...string) claims { return cs.at(field.Keys(keys...)...) }

// members returns the claims on the node itself.
func (cs claims) members() claims {
	return slices.DeleteFunc(slices.Clone(cs), func(c claim) bool { return !c.set.isMember() })
}

// latest returns the newest claim with the given role, or the zero claim if there is none.
func (cs claims) latest(r role) (latest claim) {
	for _, c := range cs {
		if c.role == r && c.time() >= latest.time() {
			latest = c
		}
	}
	return latest
}

func (cs claims) has(r role) bool {
	return cs.latest(r).entry != nil
}

// time returns the entry's timestamp, which sorts as text. It is empty for a write to the scale subresource.
func (c claim) time() string {
	return text(c.entry, "time")
}

// attribute records the claim's manager and subresource in change.
func (c claim) attribute(change *Change) {
	change.Manager, change.Subresource = text(c.entry, "manager"), text(c.entry, "subresource")
}
