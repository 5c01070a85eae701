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

// An Echo identifies the event that one of our writes, or reads, will cause.
type Echo struct {
	UID types.UID
	// Version is empty for a removal.
	Version string
}

// A recorder puts the server's replies into the caches, where they wake everyone
// but this instance. It is safe for concurrent use.
type recorder struct {
	client *kube.Client
	hub    *watch.Hub
	echoes *once.Set[Echo]
}

func (r *recorder) record(kind *kinds.Kind, reply *unstructured.Unstructured) {
	r.echoes.Add(Echo{reply.GetUID(), reply.GetResourceVersion()})
	r.hub.RecordShared(kind.Resource(), reply)
}

func (r *recorder) recordGone(kind *kinds.Kind, gone *unstructured.Unstructured) {
	r.echoes.Add(Echo{UID: gone.GetUID()})
	r.hub.Forget(kind.Resource(), gone)
}

// recordReleased is record for an object that leaves the instance's caches.
func (r *recorder) recordReleased(kind *kinds.Kind, reply *unstructured.Unstructured) {
	r.echoes.Add(Echo{UID: reply.GetUID()})
	r.record(kind, reply)
}

// reread asks the server about an object whose cached copy, if any, proved stale.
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
