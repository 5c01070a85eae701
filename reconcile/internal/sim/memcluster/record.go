package memcluster

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// epoch is the time of everything that happens in a world.
const epoch = "2000-01-01T00:00:00Z"

// A record is one object that the world holds.
type record struct {
	kind *kinds.Kind
	// stored is as the passes left it, and live has what is given laid over that.
	stored map[string]any
	live   *unstructured.Unstructured

	// These are set for a child, by its last apply.
	owner    *record
	node     *graph.Node
	rendered map[string]any
	path     string
	index    int
	depth    int
	released bool

	// mask is an instance's, from its last pass.
	mask mask.Mask
}

// write stores an object as a server does. One that is being deleted goes with its last finalizer.
func (sim *Cluster) write(r *record, content map[string]any) {
	switch {
	case r.stored == nil:
		content = sim.asCreated(r.kind, content)
	case reflect.DeepEqual(content, r.stored):
		return
	default:
		content = asUpdated(content, r.stored)
	}
	r.stored = content
	sim.refresh(r)
	sim.written = append(sim.written, object.Ref(r.live))
}

// refresh lays what is given over a record.
func (sim *Cluster) refresh(r *record) {
	r.live = object.Wrap(sim.withGiven(r))
	if object.IsDeleting(r.live) && len(r.live.GetFinalizers()) == 0 {
		sim.drop(r)
	}
}

// remove deletes an object, and returns it if a finalizer holds it.
func (sim *Cluster) remove(r *record) *unstructured.Unstructured {
	sim.write(r, object.MetadataPath("deletionTimestamp").With(r.stored, epoch))
	if len(r.live.GetFinalizers()) > 0 {
		return r.live
	}
	return nil
}

func (sim *Cluster) drop(r *record) {
	key := object.KeyOf(r.live)
	delete(sim.records, key)
	sim.deletions[key]++
	if r.owner != nil {
		delete(sim.members[object.KeyOf(r.owner.live).ApplySet()], key)
		sim.changes.Deleted = append(sim.changes.Deleted, object.Ref(r.live))
	}
}

// asCreated adds what the server gives every object, where it is missing.
func (sim *Cluster) asCreated(kind *kinds.Kind, content map[string]any) map[string]any {
	key := object.KeyOf(object.Wrap(content))
	sum := sha256.Sum256(fmt.Append(nil, key.Kind, " ", key, " ", sim.deletions[key]))
	given := map[string]any{
		"uid": fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]), "creationTimestamp": epoch, "resourceVersion": "1",
	}
	if kind.HasStatus || !kind.Builtin {
		given["generation"] = int64(1)
	}
	own, _ := content["metadata"].(map[string]any)
	maps.Copy(given, own)
	content = object.MetadataPath().With(content, given)
	if status := kind.FirstStatus(); status != nil && content["status"] == nil {
		content["status"] = status
	}
	return content
}

// asUpdated counts the version on, and the generation if more than metadata and status has changed.
func asUpdated(content, old map[string]any) map[string]any {
	version, _ := strconv.Atoi(object.Wrap(old).GetResourceVersion())
	content = object.MetadataPath("resourceVersion").With(content, strconv.Itoa(version+1))
	orders := func(content map[string]any) map[string]any {
		return object.MetadataPath().Without(object.StatusPath.Without(content))
	}
	if generation := object.Wrap(old).GetGeneration(); generation > 0 && !reflect.DeepEqual(orders(content), orders(old)) {
		content = object.MetadataPath("generation").With(content, generation+1)
	}
	return content
}

// pathOf returns the path of one of an instance's nodes.
func (r *record) pathOf(node *graph.Node) string {
	if r.path == "" {
		return node.ID
	}
	return r.path + "." + node.ID
}
