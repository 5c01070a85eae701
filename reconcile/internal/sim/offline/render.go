package offline

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/rights"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// Render returns the rendered children of the instances in the documents. The other documents stand in for live objects.
func Render(ctx context.Context, opts api.Options) (*api.Rendering, error) {
	opts.ShowSecrets = true
	in, err := read(ctx, input.Request{Options: opts})
	if err != nil {
		return nil, err
	}
	rendering, r := &api.Rendering{Instances: len(in.keys)}, newReview(in)
	caveat := func(format string, args ...any) {
		rendering.Warnings = append(rendering.Warnings, api.Diagnostic{Message: fmt.Sprintf(format, args...)})
	}
	for _, rgd := range in.chosen {
		rendering.CRDs = append(rendering.CRDs, rgd.DesiredCRD())
		if unknown := rgd.UncheckedSchema(); unknown != "" {
			caveat("not checked or rendered: %s", unknown)
		}
	}
	for _, key := range in.keys {
		instance := in.instance(ctx, in.set.Selection.Documents[key].Object)
		if pin, _ := object.PinOf(instance.Object); pin.Number > 0 {
			caveat("%s %s is pinned to revision %d, but is rendered with the RGD in the input", key.Kind.Kind, key, pin.Number)
		}
		a := instance.Assess(ctx, assess.ForRender(asTemplate))
		rendering.Skipped = append(rendering.Skipped, skipped(instance, a.Walk)...)
		for _, node := range a.Walk.Nodes {
			for _, outcome := range node.Outcomes {
				if !node.Node.External {
					rendering.Objects = append(rendering.Objects, object.Wrap(a.Mask.Object(outcome.Child.Object)))
				}
			}
		}
		r.checkChildren(ctx, instance, a, 0)
	}
	rendering.Warnings = slices.Concat(rendering.Warnings, in.set.LongNames(), r.diagnostics(), r.unusedStandIns())
	for i := range rendering.Warnings {
		rendering.Warnings[i].Severity = api.SeverityWarning
	}
	return rendering, ctx.Err()
}

// Roles returns the least ClusterRole with which kro can serve each of the chosen graphs.
func Roles(ctx context.Context, opts api.Options) (roles []*rbacv1.ClusterRole, err error) {
	in, err := read(ctx, input.Request{Options: opts, Existing: allExist})
	if err != nil {
		return nil, err
	}
	versions := dialect.All
	if named, _ := dialect.Named(opts.KroVersion); named != nil {
		versions = []*dialect.Dialect{named}
	}
	for _, rgd := range in.chosen {
		for _, node := range rgd.Graph.Nodes() {
			if node.Kind.Schema == nil && opts.Warn != nil {
				opts.Warn(api.Diagnostic{Severity: api.SeverityWarning, Message: fmt.Sprintf("the resource name %s is a guess: give the CRD of %s with -f", node.Kind.Plural, node.Kind.GVK.Kind)})
			}
		}
		roles = append(roles, rights.ClusterRole(rgd, versions))
	}
	return roles, nil
}

// asTemplate is an [assess.Observer] that merges a child, without kro's labels, into its stand-in.
// Values that a server allocates stay unknown unless the stand-in has them.
func asTemplate(_ context.Context, c *assess.Child) graph.Observed {
	applier, template := c.Applier(), c.Rendered.Object
	if c.Live == nil {
		return assess.Forecast(applier, template, nil)
	}
	observed := assess.Forecast(applier, template, c.Live.Object)
	if object.Digest(observed.Object) == object.Digest(applier.Forecast(template, nil)) { // the stand-in adds nothing
		return assess.Forecast(applier, template, nil)
	}
	draft := field.Draft{Object: observed.Object}
	field.Leaves(delta.MarkAllocated(c.Kind(), template, observed.Object), func(at field.Path, value any) {
		if given, _ := at.Get(draft.Object); value == field.Unknown && given == nil && c.Live.GetUID() == "" {
			draft.Set(at, value)
		}
	})
	observed.Object = draft.Object
	return observed
}

// skipped lists the nodes that a walk could not render.
func skipped(instance assess.Instance, w *assess.Walk) (nodes []api.SkippedNode) {
	for _, node := range w.Nodes {
		missing := node.Node.External && slices.ContainsFunc(node.Outcomes, func(o graph.Outcome) bool { return o.Observed.Object == nil })
		if failed := node.State == graph.Broken; failed || missing || !assess.IsDecided(node) {
			nodes = append(nodes, api.SkippedNode{
				Position: instance.Compiled.Definition.PositionIn(node.Path, node.Offset),
				Instance: instance.Key().String(), Node: node.Node.ID, Failed: failed, Message: node.Why,
			})
		}
	}
	return nodes
}
