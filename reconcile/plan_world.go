package reconcile

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// An effect is what one instance's plan does to an object.
type effect struct {
	// by is the instance's ApplySet id, and owner its name for people.
	by, owner string
	// after is nil for a deletion.
	after map[string]any
	// claims is set where the object does not belong to the instance yet.
	claims bool
}

// A world is what the last round of plans would do, by object.
type world map[objectKey][]effect

func worldOf(roots []*draft) world {
	w := world{}
	for _, root := range roots {
		root.visit(func(d *draft) {
			for key, e := range d.effects {
				w[key] = append(w[key], e)
			}
		})
	}
	return w
}

// rival returns the instance that claims an object before the given one does.
func (w world) rival(key objectKey, id string) (owner string, found bool) {
	i := slices.IndexFunc(w[key], func(e effect) bool { return e.claims })
	if i < 0 || w[key][i].by == id {
		return "", false
	}
	return w[key][i].owner, true
}

// releases reports whether the owner of an object deletes it.
func (w world) releases(f *finding) bool {
	owner := applyset.Label(f.live, applyset.LabelPartOf)
	return slices.ContainsFunc(w[f.key], func(e effect) bool { return e.by == owner && e.after == nil })
}

// overlay returns what a reference will find once the plans are carried out.
func (w world) overlay(ref graph.Reference, found []map[string]any) []map[string]any {
	kind := ref.Node.Kind.GVK.GroupKind()
	objects := map[objectKey]map[string]any{}
	for _, object := range found {
		objects[keyOf(wrap(object))] = object
	}
	change := func(key objectKey) {
		for _, e := range w[key] {
			delete(objects, key)
			if e.after != nil {
				if refers(ref, wrap(e.after)) {
					objects[key] = e.after
				}
				return
			}
		}
	}
	if ref.Selector == nil {
		change(objectKey{kind, ref.Namespace, ref.Name})
	} else {
		for key := range w {
			if key.kind == kind && (ref.Namespace == "" || key.namespace == ref.Namespace) {
				change(key)
			}
		}
	}
	overlaid := make([]map[string]any, 0, len(objects))
	for _, key := range sortedKeys(objects) {
		overlaid = append(overlaid, objects[key])
	}
	return overlaid
}

// A question is something that a plan asked of the world, and the answer that it went by.
type question struct {
	ask    func(world) uint64
	answer uint64
}

// consult asks the world, and notes the question so that a new answer is noticed.
func consult[T any](d *draft, ask func(world) T) T {
	answer := ask(d.world)
	q := question{ask: func(w world) uint64 { return digest(ask(w)) }, answer: digest(answer)}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.questions = append(d.questions, q)
	return answer
}

func (d *draft) outdatedBy(w world) (outdated bool) {
	d.visit(func(d *draft) {
		outdated = outdated || len(w)+len(d.world) > 0 && slices.ContainsFunc(d.questions, func(q question) bool { return q.ask(w) != q.answer })
	})
	return outdated
}
