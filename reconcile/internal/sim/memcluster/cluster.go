// Package memcluster simulates the life of one instance in a cluster that exists only in memory.
//
// Its passes carry out the same assessment as a real run. Forecasts and package admission replace the API server, and the
// caller's patches replace all other controllers. It allocates no IP address or port, and its UIDs and timestamps are fixed.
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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// The limits of a cluster. In each round, every instance gets one pass.
const (
	maxObjects = 5000
	maxRounds  = 100
)

// A Cluster is an in-memory cluster with one root instance. It is not safe for concurrent use.
type Cluster struct {
	fixture *offline.Fixture
	root    object.Key
	records map[object.Key]*record
	// members indexes the records by the ID of the ApplySet that applied them.
	members map[string]map[object.Key]*record
	// deletions counts how often each key was deleted. A deleted stand-in does not come back.
	deletions map[object.Key]int
	// given holds the caller's patches, and found what each externalRef found in the last round. Both are keyed by node path.
	given map[string][]*Patch
	found map[string]map[object.Key]Object

	descent nesting.Descent
	changes Changes
	// written holds the objects that the current round has changed.
	written []api.ObjectRef
	// err, if set, ends RunToFixpoint.
	err error
}

// Changes lists the children that were created and deleted, including those of nested instances.
type Changes struct{ Created, Deleted []api.ObjectRef }

// An Object is a child or a referenced object, with what is needed to display it.
type Object struct {
	Live *unstructured.Unstructured
	// Rendered is the child as its template last rendered it. It is nil for a referenced object.
	Rendered map[string]any
	Node     *graph.Node
	// Path is the node's ID, prefixed with the IDs of the nodes that it is nested in, such as topic.broker.
	Path string
	// Mask hides the object's secrets.
	Mask mask.Mask
}

// New returns a cluster that holds an instance which has not been reconciled yet, or the reasons why a
// server would reject the instance. The fixture must have the instance's RGD.
func New(fixture *offline.Fixture, instance api.Document) (*Cluster, []api.Diagnostic) {
	key := object.KeyOf(instance.Object)
	rgd := fixture.Graph(key.Kind)
	if refusals := api.Mistakes(rgd.CheckInstance(instance, nil)); len(refusals) > 0 {
		return nil, refusals
	}
	sim := &Cluster{
		fixture: fixture, root: key, records: map[object.Key]*record{}, members: map[string]map[object.Key]*record{},
		deletions: map[object.Key]int{}, given: map[string][]*Patch{},
	}
	sim.records[key] = &record{kind: rgd.Graph.Kind()}
	sim.write(sim.records[key], rgd.Normalize(object.Authored(instance.Object)))
	return sim, nil
}

// Edit merges a patch into the instance's spec, or returns why the server would refuse that.
func (sim *Cluster) Edit(patch map[string]any) []api.Diagnostic {
	r := sim.records[sim.root]
	if r == nil {
		return []api.Diagnostic{{Message: "the instance is gone"}}
	}
	rgd := sim.fixture.Graph(sim.root.Kind)
	stored := rgd.Normalize(r.stored)
	edited := merged(nil, stored, map[string]any{"spec": patch})
	if refusals := api.Mistakes(rgd.CheckInstance(api.Document{Object: object.Wrap(edited)}, object.Authored(object.Wrap(stored)))); len(refusals) > 0 {
		return refusals
	}
	sim.write(r, rgd.Normalize(edited))
	return nil
}

// Swap replaces the RGDs. The new fixture must have an RGD for every kind that the current fixture has.
func (sim *Cluster) Swap(fixture *offline.Fixture) { sim.fixture = fixture }

// Delete begins the deletion of the instance.
func (sim *Cluster) Delete() {
	if r := sim.records[sim.root]; r != nil {
		sim.remove(r)
	}
}

// RunToFixpoint runs passes until nothing changes. It returns an error if that never happens, or a limit is exceeded.
func (sim *Cluster) RunToFixpoint(ctx context.Context) error {
	for round := 0; ; round++ {
		sim.written, sim.found = nil, map[string]map[object.Key]Object{}
		for _, r := range sim.served() {
			if err := cmp.Or(sim.pass(ctx, r), ctx.Err()); err != nil {
				return err
			}
		}
		if len(sim.written) == 0 || !sim.writesCanRequeue() {
			return nil
		}
		if round >= maxRounds {
			return fmt.Errorf("the instance never converges: %s still changes after %d passes", sim.written[0], maxRounds)
		}
	}
}

// writesCanRequeue reports whether the writes of one pass can create work for another. As in a real run,
// they cannot if there is a single instance that reads only its spec and the responses to its applies.
func (sim *Cluster) writesCanRequeue() bool {
	served, g := sim.served(), sim.Compiled().Graph
	return len(served) > 1 || len(served) == 1 && object.KeyOf(served[0].live) != sim.root || len(sim.changes.Deleted) > 0 && len(served) > 0 ||
		g.ReadsOwnMetadata() || len(sim.found) > 0
}

// served returns the records of the root instance and its nested instances, outermost first.
func (sim *Cluster) served() (served []*record) {
	for _, key := range object.SortedKeys(sim.records) {
		if r := sim.records[key]; sim.fixture.Graph(key.Kind) != nil && !r.released {
			served = append(served, r)
		}
	}
	slices.SortStableFunc(served, func(a, b *record) int { return a.depth - b.depth })
	return served
}

// TakeChanges returns the changes since it was last called.
func (sim *Cluster) TakeChanges() Changes {
	changes := sim.changes
	sim.changes = Changes{}
	return changes
}

// Root returns the root instance, ready to be assessed. It returns false if the instance is gone.
func (sim *Cluster) Root() (assess.Instance, bool) { return sim.Instance(sim.root) }

// Instance is like Root, for the root instance or a nested instance.
func (sim *Cluster) Instance(key object.Key) (assess.Instance, bool) {
	r, rgd := sim.records[key], sim.fixture.Graph(key.Kind)
	if r == nil || rgd == nil {
		return assess.Instance{}, false
	}
	return assess.Instance{Object: r.live, Compiled: rgd, Store: store{sim, r}, AssumeCRDs: true, ByKro: true, BaseMask: sim.fixture.Mask}, true
}

// Instances returns the root instance and all nested instances, outermost first.
func (sim *Cluster) Instances() (instances []assess.Instance) {
	for _, r := range sim.served() {
		instance, _ := sim.Instance(object.KeyOf(r.live))
		instances = append(instances, instance)
	}
	return instances
}

// Children returns the children of all instances, sorted by node path and then by collection index.
func (sim *Cluster) Children() (children []Object) {
	records := slices.DeleteFunc(slices.Collect(maps.Values(sim.records)), func(r *record) bool { return r.owner == nil || r.released })
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.index, b.index), object.KeyOf(a.live).Compare(object.KeyOf(b.live)))
	})
	for _, r := range records {
		m := r.owner.mask.WithTemplate(mask.Template{Rendered: r.rendered, Sensitive: r.node.Sensitive})
		children = append(children, Object{Live: r.live, Rendered: r.rendered, Node: r.node, Path: r.path, Mask: m})
	}
	return children
}

// Objects returns the children of the node at a path or, for an externalRef, the objects that it found.
func (sim *Cluster) Objects(path string) []Object {
	objects := slices.DeleteFunc(sim.Children(), func(o Object) bool { return o.Path != path })
	for _, key := range object.SortedKeys(sim.found[path]) {
		objects = append(objects, sim.found[path][key])
	}
	return objects
}

// Mask returns the mask for the root instance.
func (sim *Cluster) Mask() mask.Mask {
	m := sim.fixture.Mask
	if r := sim.records[sim.root]; r != nil {
		m = r.mask
	}
	return m.WithFields(sim.Compiled().Graph.Kind().Sensitive)
}

// Compiled returns the root instance's RGD.
func (sim *Cluster) Compiled() *definition.Compiled { return sim.fixture.Graph(sim.root.Kind) }
