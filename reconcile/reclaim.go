package reconcile

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// reclaim precedes pruning and teardown, which go by labels. A child can lose
// those while its node waits, or just before it leaves the graph, and so miss its
// repair. Each child that the walk does not reach gets that repair now, once.
func (p *pass) reclaim(ctx context.Context, reached map[objectKey]*finding) error {
	for key, known := range p.memory.children {
		if known.node == "" || reached[key] != nil {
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
func (p *pass) relabel(ctx context.Context, key objectKey, known *childMemory) error {
	kind, err := p.locate(ctx, key.kind)
	if kind == nil {
		return err
	}
	// A cache that cannot be read holds up the deletions anyway.
	if children, err := p.reader.children(ctx, p.sources, kind, key.namespace); err != nil || children.Get(key.namespace, key.name) != nil {
		return nil
	}
	live, err := p.client.Get(ctx, key.at(kind))
	if live == nil || live.GetUID() != known.uid || isDeleting(live) {
		return err
	}
	if _, applied := delta.AppliedBy(applyset.ChildManager, live.Object); !applied || !p.owns(live) && applyset.Label(live, applyset.LabelPartOf) != "" {
		return nil
	}

	labels := applyset.ChildLabels(p.instance, p.ownerLabels()[applyset.LabelVersion])
	patch := withEntries(pinned(map[string]any{}, live), "labels", labels, map[string]string{applyset.LabelNode: known.node})
	reply, err := p.client.Merge(ctx, key.at(kind), patch, kube.WriteOptions{Manager: applyset.ChildManager})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errStale
	} else if err != nil {
		return err
	}
	p.record(kind, reply)
	p.report(Event{Type: EventDrift, Node: known.node, Object: refTo(live), Reason: "Unlabelled", Message: unlabelledNote})
	p.report(Event{Type: EventRepair, Node: known.node, Object: refTo(live), Reason: "Reapplied", Message: "labels restored"})
	return nil
}
