package reconcile

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// planDocument returns an instance as its document would leave it, and the plan for that.
func (p *planner) planDocument(ctx context.Context, b *blueprint, doc Document, live *unstructured.Unstructured) (*unstructured.Unstructured, *ObjectPlan) {
	kind, desired, instance := b.graph.Kind(), authored(doc.Object), b.overlay(doc, live)
	self := &ObjectPlan{Action: ActionCreate, Object: refTo(doc.Object)}
	var changes []delta.Change
	if live != nil {
		comparison := childApplier(kind).Compare(desired, asAppliedByDocument(live))
		if self.Action, changes = ActionUpdate, comparison.Changes; len(changes) == 0 {
			return instance, nil
		}
	}

	m := p.instanceMask(ctx, b, instance, live)
	redact := m.redact
	reply, err := p.dryRun(ctx, kind, desired, kube.WriteOptions{Manager: documentManager})
	if apierrors.IsConflict(err) {
		self.Message = "another manager owns these fields: reconcile needs --force-conflicts"
		reply, err = p.dryRun(ctx, kind, desired, kube.WriteOptions{Manager: documentManager, Force: true})
	}
	switch {
	case errors.Is(err, errUnchecked):
	case fault.IsNamespaceMissing(err):
		self.Message = "its namespace has to be created first"
	case fault.IsRefusal(err):
		self.Action, self.Message = ActionFail, redact(fault.Describe(err))
	case err != nil:
		self.Action, self.Unreadable, self.Message = ActionUnknown, true, redact(fault.Describe(err))
	case live == nil:
		instance = wrap(delta.MarkAllocated(kind, desired, reply.Object))
	default:
		if instance, changes = reply, childApplier(kind).Between(desired, live.Object, reply.Object); len(changes) == 0 {
			return instance, nil
		}
	}

	self.Changes = m.changes(changes)
	for i := range self.Changes {
		if self.Changes[i].Cause = CauseInstance; self.Changes[i].Manager == documentManager {
			self.Changes[i].Manager = ""
		}
	}
	self.Before, self.After = m.objects(contentOf(kind, content(live)), contentOf(kind, instance.Object), changes)
	return instance, self
}

// instanceMask hides what is secret in some states of an instance, by its graph
// or by the one that this stands in for. A state can be nil.
func (p *planner) instanceMask(ctx context.Context, b *blueprint, states ...*unstructured.Unstructured) mask {
	m := p.mask(keepText)
	for _, b := range []*blueprint{b, p.baselines[b.kind()]} {
		for _, instance := range states {
			if b != nil && instance != nil {
				m = m.with(p.redactorOf(ctx, b.compiled, instance), b.graph.Kind().Sensitive)
			}
		}
	}
	return m
}
