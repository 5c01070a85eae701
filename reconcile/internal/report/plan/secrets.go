package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// extendMask extends m with what was secret in a child before the change. If an earlier walk renders
// the child exactly as it is, all of its secret fields are known, and dropped fields can be shown.
func (c *causes) extendMask(ctx context.Context, m mask.Mask, live *unstructured.Unstructured) mask.Mask {
	for _, e := range c.walkEarlier(ctx) {
		m = m.WithRedactor(e.walk.Redact)
		if node := e.walk.Node(applyset.NodeOf(live)); node != nil {
			m = m.WithFields(node.Node.Sensitive)
		}
		if matchingChild(e.walk, live) != nil {
			m = m.ShowingDropped()
		}
	}
	return m
}

// extendStatusMask extends m with what was secret in the status before the change.
func (c *causes) extendStatusMask(ctx context.Context, m mask.Mask) mask.Mask {
	for _, e := range c.walkEarlier(ctx) {
		m = m.WithRedactor(e.walk.Redact)
	}
	if c.baseline != nil {
		m = m.WithFields(c.baseline.Graph.Kind().Sensitive)
	}
	if c.traces.InForce && (c.instance.Existence == assess.SimulatedStore || c.traces.StatusIsOfDefinition()) {
		m = m.ShowingDropped()
	}
	return m
}

// hideEarlierSecrets masks, in the plan's messages, the live values that were secret before the change.
func (ip *instancePlanner) hideEarlierSecrets(ctx context.Context, why *causes) {
	if why.baseline == nil {
		return
	}
	hide := func(text *string) {
		if *text == "" {
			return
		}
		for _, e := range why.walkEarlier(ctx) {
			*text = e.walk.Redact(*text)
		}
	}
	for _, list := range [][]api.ObjectPlan{ip.plan.Objects, ip.plan.Untouched} {
		for i := range list {
			hide(&list[i].Message)
			if list[i].Kro != nil {
				hide(&list[i].Kro.Message)
			}
		}
	}
	if ip.plan.Status != nil {
		hide(&ip.plan.Status.Message)
	}
}

// shownContent returns an orphan's masked content, or nil if no earlier walk shows which of its values came from a secret.
func (c *causes) shownContent(ctx context.Context, m mask.Mask, orphan assess.Member) map[string]any {
	for _, e := range c.walkEarlier(ctx) {
		if child := matchingChild(e.walk, orphan.Live); child != nil {
			shown := c.extendMask(ctx, child.Mask(m), orphan.Live).Object(contentOf(orphan.Kind, orphan.Live.Object))
			return sharingWith(orphan.Live.Object, shown)
		}
	}
	return nil
}

// matchingChild returns the walk's child for a live object if it renders every field that we have written, or else nil.
func matchingChild(w *assess.Walk, live *unstructured.Unstructured) *assess.Child {
	child := w.Child(object.KeyOf(live))
	if child == nil || !child.Action.IsManaged() || slices.ContainsFunc(child.Changes, func(c delta.Change) bool { return c.Ours }) {
		return nil
	}
	return child
}

// instanceMask returns a mask for the secrets in some states of an instance, under rgd or its baseline. A state may be nil.
func (p *planner) instanceMask(ctx context.Context, rgd *definition.Compiled, states ...*unstructured.Unstructured) mask.Mask {
	m := assess.MaskOf(ctx, p.source.mask, rgd, states...)
	return assess.MaskOf(ctx, m, p.baselines[rgd.GroupKind()], states...)
}
