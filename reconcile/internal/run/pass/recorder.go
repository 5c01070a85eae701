package pass

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// An Echo identifies the watch event that one of the pass's own writes or reads will cause.
type Echo struct {
	UID types.UID
	// Version is empty for a removal.
	Version string
}

// A recorder writes the server's replies into the informer caches, and notes their echoes so that they
// do not requeue this instance. Other subscribers are still notified. It is safe for concurrent use.
type recorder struct {
	client *kube.Client
	hub    *watch.Hub
	echoes *once.Set[Echo]
	// suspended, if set, is the store of a hand-back, which is a cache too.
	suspended *cluster.SuspendedStore
}

func (r *recorder) record(kind *kinds.Kind, reply *unstructured.Unstructured) {
	r.echoes.Add(Echo{reply.GetUID(), reply.GetResourceVersion()})
	r.hub.RecordShared(kind.Resource(), reply)
	r.invalidate(reply)
}

func (r *recorder) recordGone(kind *kinds.Kind, gone *unstructured.Unstructured) {
	r.echoes.Add(Echo{UID: gone.GetUID()})
	r.hub.Forget(kind.Resource(), gone)
	r.invalidate(gone)
}

func (r *recorder) invalidate(changed *unstructured.Unstructured) {
	if r.suspended != nil {
		r.suspended.Forget(object.KeyOf(changed))
	}
}

// sawGone reports whether the pass has recorded that an instance is gone.
func (r *recorder) sawGone(instance *unstructured.Unstructured) bool {
	return r.echoes.Has(Echo{UID: instance.GetUID()})
}

// recordReleased records an object whose labels were removed, which the instance's informers will report as a removal.
func (r *recorder) recordReleased(kind *kinds.Kind, reply *unstructured.Unstructured) {
	r.echoes.Add(Echo{UID: reply.GetUID()})
	r.record(kind, reply)
}

// reread gets an object from the server and updates the caches. Cached is the stale copy, and may be nil.
func (r *recorder) reread(ctx context.Context, kind *kinds.Kind, key object.Key, cached *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := r.client.Get(ctx, cluster.At(kind, key))
	if err != nil {
		return nil, err
	}
	if cached != nil && (live == nil || live.GetUID() != cached.GetUID()) {
		r.recordGone(kind, cached)
	}
	if live != nil {
		r.record(kind, live)
	}
	return live, nil
}
