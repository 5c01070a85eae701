package memcluster

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// epoch is the value of every timestamp in the cluster.
const epoch = "2000-01-01T00:00:00Z"

type record struct {
	kind *kinds.Kind
	// stored is the object as the passes wrote it. live is stored with the caller's patches merged in.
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

	// mask is set for an instance, by its last pass.
	mask mask.Mask
}

// write stores an object as an API server does. A terminating object is deleted when it has no finalizer left.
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
	sim.setLive(r, sim.withGiven(r))
	sim.written = append(sim.written, object.Ref(r.live))
}

// setLive sets the live object, which is the stored object with the caller's patches.
func (sim *Cluster) setLive(r *record, content map[string]any) {
	r.live = object.Wrap(content)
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

// asCreated fills in the metadata, what follows from the UID, and the initial status that a server gives a new object.
func (sim *Cluster) asCreated(kind *kinds.Kind, content map[string]any) map[string]any {
	key := object.KeyOf(object.Wrap(content))
	sum := sha256.Sum256(fmt.Append(nil, key.Kind, " ", key, " ", sim.deletions[key]))
	given := map[string]any{
		"uid": fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]), "creationTimestamp": epoch, "resourceVersion": "1",
	}
	if kind.HasStatus || !kind.Builtin {
		given["generation"] = int64(1)
	}
	maps.Copy(given, field.At[map[string]any](content, "metadata"))
	content = object.MetadataPath().With(content, given)
	if status := kind.FirstStatus(); status != nil && content["status"] == nil {
		content["status"] = status
	}
	return delta.WithUID(kind, content)
}

// asUpdated increments the resourceVersion, and also the generation if anything but metadata and status has changed.
func asUpdated(content, old map[string]any) map[string]any {
	version, _ := strconv.Atoi(object.Wrap(old).GetResourceVersion())
	content = object.MetadataPath("resourceVersion").With(content, strconv.Itoa(version+1))
	specOf := func(content map[string]any) map[string]any {
		return object.MetadataPath().Without(object.StatusPath.Without(content))
	}
	if generation := object.Wrap(old).GetGeneration(); generation > 0 && !reflect.DeepEqual(specOf(content), specOf(old)) {
		content = object.MetadataPath("generation").With(content, generation+1)
	}
	return content
}

func (r *record) pathOf(node *graph.Node) string {
	if r.path == "" {
		return node.ID
	}
	return r.path + "." + node.ID
}
