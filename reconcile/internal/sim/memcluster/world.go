// Package memcluster plays the life of one instance in a cluster that exists only in memory.
//
// Its passes carry out the same assessment as a run's. In place of the API server it has a
// forecast and package admission, and in place of every other controller what it is given.
// It allocates no address or port, and its UIDs and times are fixed.
package memcluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// The limits of a world. Each round gives every instance one pass.
const (
	maxObjects = 5000
	maxNested  = 1000
	maxRounds  = 100
)

// A World is not safe for concurrent use.
type World struct {
	stage   *offline.Stage
	root    object.Key
	records map[object.Key]*record
	// members holds the records by the ApplySet that has applied them.
	members map[string]map[object.Key]*record
	// deletions counts them by key. A stand-in that has been deleted stays so.
	deletions map[object.Key]int
	// given holds what others write, and found what references have found in the last round. Both go by node path.
	given map[string][]*Patch
	found map[string]map[object.Key]Object

	// nested counts the instances that passes have created.
	nested  int
	changes Changes
	// written holds what the present round has changed.
	written []api.ObjectRef
	// trouble ends a Settle.
	trouble error
}

// Changes lists the children that have come and gone, nested ones too.
type Changes struct{ Created, Deleted []api.ObjectRef }

// An Object is a child or what a reference has found, with what is needed to show it.
type Object struct {
	Live *unstructured.Unstructured
	// Rendered is a child as its template last gave it.
	Rendered map[string]any
	Node     *graph.Node
	// Path is the node's id, after those of the nodes that its graph is nested in: topic.broker.
	Path string
	// Mask hides its secrets.
	Mask mask.Mask
}

// New returns a world with an instance that no pass has seen, or why the server would refuse that.
// The stage must have its graph.
func New(stage *offline.Stage, instance api.Document) (*World, []api.Diagnostic) {
	key := object.KeyOf(instance.Object)
	b := stage.Graph(key.Kind)
	if refusals := api.Mistakes(b.CheckInstance(instance, nil)); len(refusals) > 0 {
		return nil, refusals
	}
	w := &World{
		stage: stage, root: key, records: map[object.Key]*record{}, members: map[string]map[object.Key]*record{},
		deletions: map[object.Key]int{}, given: map[string][]*Patch{},
	}
	w.records[key] = &record{kind: b.Graph.Kind()}
	w.write(w.records[key], b.Normalize(object.Authored(instance.Object)))
	return w, nil
}

// Edit merges a patch into the instance's spec, or returns why the server would refuse that.
func (w *World) Edit(patch map[string]any) []api.Diagnostic {
	r := w.records[w.root]
	if r == nil {
		return []api.Diagnostic{{Message: "the instance is gone"}}
	}
	b := w.stage.Graph(w.root.Kind)
	stored := b.Normalize(r.stored)
	edited := merged(nil, stored, map[string]any{"spec": patch})
	if refusals := api.Mistakes(b.CheckInstance(api.Document{Object: object.Wrap(edited)}, object.Authored(object.Wrap(stored)))); len(refusals) > 0 {
		return refusals
	}
	w.write(r, b.Normalize(edited))
	return nil
}

// Swap goes over to other definitions, which must include every kind of the present ones.
func (w *World) Swap(stage *offline.Stage) { w.stage = stage }

// Delete begins the deletion of the instance.
func (w *World) Delete() {
	if r := w.records[w.root]; r != nil {
		w.remove(r)
	}
}

// Settle runs passes until nothing changes. It fails if that is not to be had.
func (w *World) Settle(ctx context.Context) error {
	for round := 0; ; round++ {
		w.written, w.found = nil, map[string]map[object.Key]Object{}
		for _, r := range w.served() {
			w.pass(ctx, r)
			if err := cmp.Or(ctx.Err(), w.trouble); err != nil {
				return err
			}
		}
		if len(w.written) == 0 || !w.hearsItself() {
			return nil
		}
		if round >= maxRounds {
			return fmt.Errorf("it never comes to rest: %s still changes after %d passes", w.written[0], maxRounds)
		}
	}
}

// hearsItself reports whether what a pass writes can give work to another. As in a run, it
// cannot where a lone instance reads nothing but its spec and the replies to its applies.
func (w *World) hearsItself() bool {
	served, g := w.served(), w.Blueprint().Graph
	return len(served) > 1 || len(served) == 1 && object.KeyOf(served[0].live) != w.root || len(w.changes.Deleted) > 0 && len(served) > 0 ||
		g.ReadsOwnMetadata() || len(w.found) > 0
}

// served returns the records of the instance and of those nested in it, the outer ones first.
func (w *World) served() (served []*record) {
	for _, key := range object.SortedKeys(w.records) {
		if r := w.records[key]; w.stage.Graph(key.Kind) != nil && !r.released {
			served = append(served, r)
		}
	}
	slices.SortStableFunc(served, func(a, b *record) int { return a.depth - b.depth })
	return served
}

// TakeChanges returns those since it was last called.
func (w *World) TakeChanges() Changes {
	changes := w.changes
	w.changes = Changes{}
	return changes
}

// Root readies the instance to be assessed, unless it is gone.
func (w *World) Root() (assess.Instance, bool) { return w.Instance(w.root) }

// Instance does the same for any that the world serves.
func (w *World) Instance(key object.Key) (assess.Instance, bool) {
	r, b := w.records[key], w.stage.Graph(key.Kind)
	if r == nil || b == nil {
		return assess.Instance{}, false
	}
	return assess.Instance{Object: r.live, Blueprint: b, Store: store{w, r}, AssumeCRDs: true, ShowSecrets: w.stage.Options.ShowSecrets}, true
}

// Instances returns all that it serves.
func (w *World) Instances() (instances []assess.Instance) {
	for _, r := range w.served() {
		instance, _ := w.Instance(object.KeyOf(r.live))
		instances = append(instances, instance)
	}
	return instances
}

// Children returns those of the instance and of the nested ones, by node path and then in their collection's order.
func (w *World) Children() (children []Object) {
	records := slices.DeleteFunc(slices.Collect(maps.Values(w.records)), func(r *record) bool { return r.owner == nil || r.released })
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.index, b.index), object.KeyOf(a.live).Compare(object.KeyOf(b.live)))
	})
	for _, r := range records {
		m := r.owner.mask.WithTemplate(mask.Template{Rendered: r.rendered, Sensitive: r.node.Sensitive})
		children = append(children, Object{Live: r.live, Rendered: r.rendered, Node: r.node, Path: r.path, Mask: m})
	}
	return children
}

// Objects returns the children of the node at a path, or what it refers to.
func (w *World) Objects(path string) []Object {
	objects := slices.DeleteFunc(w.Children(), func(o Object) bool { return o.Path != path })
	for _, key := range object.SortedKeys(w.found[path]) {
		objects = append(objects, w.found[path][key])
	}
	return objects
}

// Mask hides the secrets of the instance itself.
func (w *World) Mask() mask.Mask {
	m := mask.New(w.stage.Options.ShowSecrets)
	if r := w.records[w.root]; r != nil {
		m = r.mask
	}
	return m.WithFields(w.stage.Graph(w.root.Kind).Graph.Kind().Sensitive)
}

// Blueprint is the instance's.
func (w *World) Blueprint() *definition.Blueprint { return w.stage.Graph(w.root.Kind) }
