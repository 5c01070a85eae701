package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// compileBaselines compiles the cluster's definitions that drafts stand in for.
// Doing without one only leaves causes unknown.
func (p *planner) compileBaselines(ctx context.Context) {
	cluster := &choice{opts: p.choice.opts}
	for _, def := range p.choice.known {
		if stored := cmp.Or(def.stored, def); !stored.fromFile {
			cluster.known = append(cluster.known, stored)
		}
	}
	compiler := p.newCompiler(ctx, cluster, p.in)
	for kind, b := range p.graphs {
		if !b.differs {
			continue
		}
		if base := compiler.compile(b.stored); base.graph != nil {
			if placed, err := p.place(ctx, base); err == nil {
				p.baselines[kind] = placed
			}
		}
	}
}

// causes tells why the children of one instance differ, by rendering them again
// with one input at a time as it was.
type causes struct {
	*draft
	// asStored is the cluster's definition on the live instance, and withDefinition
	// the new one on the live instance. They are nil where they would equal the next.
	asStored, withDefinition *walked
	rendered                 bool
}

func (c *causes) render(ctx context.Context) {
	if c.rendered || c.live == nil {
		return
	}
	c.rendered = true
	again := func(b *blueprint) *walked {
		s := *c.subject
		s.blueprint, s.instance, s.invented, s.planned, s.memory = b, c.live, false, nil, newMemory()
		s.trustMisses = true
		return new(s.walk(ctx, walkOptions{visit: asForecast, speculate: true}))
	}
	if instanceChange(c.live, c.instance) != "" {
		c.withDefinition = again(c.blueprint)
	}
	if base := c.planner.baselines[c.key.kind]; base != nil {
		c.asStored = again(base)
	}
}

// earlier returns the walks with an input as it was.
func (c *causes) earlier(ctx context.Context) []*walked {
	c.render(ctx)
	return slices.DeleteFunc([]*walked{c.asStored, c.withDefinition}, func(w *walked) bool { return w == nil })
}

// widen extends a mask to what was secret in a child before the change. If an
// earlier input renders the child as it is, all of that is known.
func (c *causes) widen(ctx context.Context, m mask, live *unstructured.Unstructured) mask {
	for _, w := range c.earlier(ctx) {
		var sensitive []field.Path
		if node := w.Node(applyset.Label(live, applyset.LabelNode)); node != nil {
			sensitive = node.Node.Sensitive
		}
		m = m.with(w.Redact, sensitive)
		m.wary = m.wary && !w.accountsFor(live)
	}
	return m
}

// accountsFor reports whether a walk renders all that we have written to an object.
func (w walked) accountsFor(live *unstructured.Unstructured) bool {
	f := w.findings[keyOf(live)]
	return f != nil && (f.verdict == inSync || f.verdict == differs && !slices.ContainsFunc(f.changes, func(c delta.Change) bool { return c.Ours }))
}

// contentOf returns an orphan as it may be shown, or nil if nothing tells which
// of its values came from a secret.
func (c *causes) contentOf(ctx context.Context, now walked, orphan member) map[string]any {
	for _, w := range c.earlier(ctx) {
		if w.accountsFor(orphan.Unstructured) {
			m := c.childMask(now.Redact, w.findings[keyOf(orphan.Unstructured)])
			return c.widen(ctx, m, orphan.Unstructured).object(contentOf(orphan.kind, orphan.Object))
		}
	}
	return nil
}

func (c *causes) explain(ctx context.Context, f *finding, change delta.Change, shown *Change) {
	var origin graph.Origin
	if change.Template != nil && !isOwnLabel(delta.Change{Path: change.Path}) {
		origin = f.child.Origin(change.Template)
	}
	shown.Cause = c.cause(ctx, f, change, origin)
	if shown.Unverified && c.inputBehind(f, change) != "" {
		shown.Unverified = false
	} else if shown.Unverified { // it may as well be a webhook's doing
		shown.Cause = CauseUnknown
	}
	if c.planner.opts.Explain && origin.Path != nil {
		shown.Origin = &Origin{Position: c.blueprint.doc.position(origin.Path, 0), Expression: origin.Expression}
		shown.Origin.Source = ""
		for _, input := range origin.Inputs {
			shown.Origin.Inputs = append(shown.Origin.Inputs, Input(input))
		}
	}
}

// inputBehind returns the input without whose change the field would be left as
// it is or set otherwise, if there is one.
func (c *causes) inputBehind(f *finding, change delta.Change) Cause {
	differs := func(w *walked) bool {
		earlier := w.findings[f.key]
		return earlier == nil || !slices.ContainsFunc(earlier.changes, func(other delta.Change) bool {
			if other.Desired == nil && change.Desired == nil && sameField(other.Path, change.Path) && isIndex(change.Path[len(change.Path)-1]) {
				return true // which item of a list goes depends on how the others line up
			}
			return other.Path.Overlaps(change.Path) && (len(other.Path) != len(change.Path) || digest(other.Desired) == digest(localValue(f, change)))
		})
	}
	return c.blame(differs)
}

// blame returns the first input whose earlier state gives a walk that differs.
func (c *causes) blame(differs func(*walked) bool) Cause {
	switch {
	case c.live == nil || c.withDefinition != nil && differs(c.withDefinition):
		return CauseInstance
	case c.asStored != nil && differs(c.asStored):
		return CauseDefinition
	}
	return ""
}

// ofCreate tells why a child is absent, or is empty.
func (c *causes) ofCreate(ctx context.Context, f *finding) Cause {
	c.render(ctx)
	cause := c.blame(func(earlier *walked) bool { return earlier.findings[f.key] == nil })
	if cause == "" && c.wasDeleted(f) {
		return CauseDrift
	}
	return cause
}

// ofDelete tells why a member is no longer wanted, or is empty.
func (c *causes) ofDelete(ctx context.Context, orphan member) Cause {
	c.render(ctx)
	return c.blame(func(earlier *walked) bool { return earlier.findings[keyOf(orphan.Unstructured)] != nil })
}

// wasDeleted reports whether the last pass, with the same inputs, must have had a child that is absent.
func (c *causes) wasDeleted(f *finding) bool {
	node, lastPass := f.child.Node, lastWrite(c.live, applyset.UpdateManager)
	// Other objects, and the instance's own labels, change without a new generation.
	mayBeNew := c.blueprint.graph.ReadsOwnMetadata() ||
		len(node.DependsOn) > 0 && (node.Collection || node.Conditional || f.child.Origin(metadataPath("name")).ReadsNodes)
	return storedState(c.live) == stateActive && isReconciled(c.live) && c.definitionStoodSince(lastPass) && !mayBeNew
}

func (c *causes) cause(ctx context.Context, f *finding, change delta.Change, origin graph.Origin) Cause {
	c.render(ctx)
	switch input := c.inputBehind(f, change); {
	case input != "":
		return input
	case f.verdict == unmanaged || f.live == nil:
		return CauseUnknown
	case change.Manager != "" || change.Ours && !isOwnWrite(change):
		return CauseDrift
	case !isReconciled(c.live):
		if origin.ReadsInstance {
			return CauseInstance
		}
	case !change.Ours:
		if c.definitionStoodSince(lastWrite(f.live, applyset.ChildManager)) && !origin.ReadsNodes {
			return CauseDrift
		}
	case !origin.ReadsNodes:
		return CauseDefinition
	}
	return CauseUnknown
}

// localValue is what the local comparison wants at a change's path. The server's
// answer can be spelt otherwise, or rewritten.
func localValue(f *finding, change delta.Change) any {
	if i := slices.IndexFunc(f.changes, func(c delta.Change) bool { return slices.Equal(c.Path, change.Path) }); i >= 0 {
		return f.changes[i].Desired
	}
	return change.Desired
}

// definitionStoodSince reports whether the definition in force is known, and is no newer than that.
func (c *causes) definitionStoodSince(t time.Time) bool {
	known := c.blueprint.inCluster() && c.blueprint.differs == (c.asStored != nil)
	return known && !cmp.Or(c.blueprint.stored, c.blueprint.definition).edited.After(t)
}

// isReconciled reports whether a pass has seen the instance's current spec.
func isReconciled(instance *unstructured.Unstructured) bool {
	return slices.ContainsFunc(storedConditions(instance.Object), func(entry map[string]any) bool {
		return entry["observedGeneration"] == instance.GetGeneration()
	})
}

func lastWrite(live *unstructured.Unstructured, manager string) (last time.Time) {
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == manager && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
