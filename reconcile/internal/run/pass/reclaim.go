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

// reclaim precedes pruning and teardown, which go by labels. A child can lose
// those while its node waits, or just before it leaves the graph, and so miss its
// repair. Each child that the walk, if any, does not reach gets that repair now, once.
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

// relabel touches only the very object that we have managed, and only if nobody has taken it.
func (p *pass) relabel(ctx context.Context, key object.Key, known *childMemory) error {
	kind, err := p.reader.Locate(ctx, key.Kind)
	if kind == nil {
		return err
	}
	// A cache that cannot be read holds up the deletions anyway.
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
	p.journal.rows.Emit(api.Event{Type: api.EventDrift, Node: known.node, Object: object.Ref(live), Reason: "Unlabelled", Message: unlabelledNote})
	p.journal.rows.Emit(api.Event{Type: api.EventRepair, Node: known.node, Object: object.Ref(live), Reason: "Reapplied", Message: "labels restored"})
	return nil
}
