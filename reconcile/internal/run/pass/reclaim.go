package pass

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// reclaim restores the labels of children that the walk does not reach, because pruning and teardown find
// children by label. A child misses its normal repair if it loses its labels while its node is waiting,
// or just before it leaves the graph. Each child is checked once. The walk is nil in a teardown.
func (p *pass) reclaim(ctx context.Context, w *assess.Walk) error {
	for key, known := range p.request.Memory.children.byKey {
		if known.node == "" || w != nil && w.Child(key) != nil {
			continue
		}
		if err := p.relabel(ctx, key, known); err != nil {
			return err
		}
		known.node = ""
	}
	return nil
}

// relabel restores a child's labels, provided that it is the object that we managed (by UID) and no other instance has taken it.
func (p *pass) relabel(ctx context.Context, key object.Key, known *childMemory) error {
	kind, err := p.reader.Locate(ctx, key.Kind)
	if kind == nil {
		return err
	}
	// If the cache cannot be read, deletions are blocked anyway.
	if cached, err := p.reader.CachedMember(ctx, kind, key); err != nil || cached != nil {
		return nil
	}
	live, err := p.recorder.client.Get(ctx, cluster.At(kind, key))
	if live == nil || live.GetUID() != known.uid || object.IsDeleting(live) {
		return err
	}
	owner := applyset.Label(live, applyset.LabelPartOf)
	if _, applied := delta.AppliedBy(applyset.ChildManager, live.Object); !applied || owner != "" && owner != p.writer.applySet {
		return nil
	}

	kro := p.instance.Compiled.KroVersion
	shared := applyset.ChildLabels(p.instance.Object, kro, p.instance.OwnerLabels()[applyset.LabelVersion])
	patch := object.WithLabels(pinned(map[string]any{}, live), shared, map[string]string{applyset.LabelNode: applyset.AsLabel(kro, known.node)})
	reply, err := p.recorder.client.Merge(ctx, cluster.At(kind, key), patch, kube.WriteOptions{Manager: applyset.ChildManager})
	if apierrors.IsConflict(err) || cluster.At(kind, key).IsGone(err) {
		return errStale
	} else if err != nil {
		return err
	}
	p.recorder.record(kind, reply)
	p.journal.events.Emit(api.Event{Type: api.EventDrift, Node: known.node, Object: object.Ref(live), Reason: "Unlabelled", Message: unlabelledNote})
	p.journal.events.Emit(api.Event{Type: api.EventRepair, Node: known.node, Object: object.Ref(live), Reason: "Reapplied", Message: "labels restored"})
	return nil
}
