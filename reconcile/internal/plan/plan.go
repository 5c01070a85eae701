// Package plan words assessments as a plan. It looks ahead with the server's dry
// runs, lets the plans of instances bear on each other, and finds the cause of each change.
package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// maxRounds bounds how often instances are planned again in the light of each other's plans.
const maxRounds = 6

// Build predicts what a run would change. It sends reads and dry runs only. Where a graph lacks
// a kind or is newer than we are, it returns that error, beside the plan if that has more to say.
func Build(ctx context.Context, session *cluster.Session, opts api.DiffOptions) (*api.Plan, error) {
	fleet, err := cluster.List(ctx, session, false)
	if err != nil {
		return nil, err
	}
	p := &planner{
		fleet: fleet, opts: opts, baselines: fleet.Set.Baselines(ctx), refused: map[schema.GroupKind]bool{},
		server: &server{client: session.Client, local: opts.Local, coming: map[schema.GroupKind]bool{}},
	}
	plan := &api.Plan{Scope: fleet.Scope(), Instances: []api.InstancePlan{}}
	if plan.CRDs, err = p.planCRDs(ctx); err != nil {
		return nil, session.Explain(err)
	}
	for _, root := range p.planAll(ctx) {
		root.visit(func(ip *instancePlanner) {
			instance := ip.plan
			if _, inScope := slices.BinarySearchFunc(fleet.Keys, ip.key, object.Key.Compare); inScope {
				instance.Parent = ""
			}
			if len(instance.Objects)+len(instance.Untouched) > 0 || instance.Self != nil || instance.Message != "" {
				plan.Instances = append(plan.Instances, instance)
			}
		})
	}
	plan.Summary, plan.Unchecked = summarize(plan), slices.Sorted(slices.Values(p.server.unchecked.Keys()))
	plan.KroVersions = fleet.KroVersions()
	othersPlanned := slices.ContainsFunc(fleet.Keys, func(key object.Key) bool { return fleet.Graphs[key.Kind].Runnable() })
	if p.trouble != nil && !othersPlanned && plan.Summary == (api.PlanSummary{Unknown: plan.Summary.Unknown, Held: plan.Summary.Held}) {
		return nil, p.trouble
	}
	return plan, cmp.Or(ctx.Err(), p.trouble)
}

// A planner holds what the plans of all instances share.
type planner struct {
	fleet  *cluster.Fleet
	opts   api.DiffOptions
	server *server
	// baselines holds the cluster's graph for each kind whose file differs from it.
	baselines map[schema.GroupKind]*definition.Blueprint
	// refused holds the graphs that a run would not roll out.
	refused map[schema.GroupKind]bool
	// trouble is the first graph that cannot be planned in full.
	trouble error
}

// planAll plans each instance alone, and then again those that the plans of
// others bear on: they want one object, or one reads what another writes.
func (p *planner) planAll(ctx context.Context) (roots []*instancePlanner) {
	planned := map[object.Key]*instancePlanner{}
	due, others, progress := p.fleet.Keys, effects{}, p.countProgress()
	for round := 0; len(due) > 0 && round < maxRounds; round++ {
		for _, ip := range pace.Map(p.fleet.Session.Options.Concurrency, due, func(key object.Key) *instancePlanner {
			if round == 0 {
				defer progress()
			}
			return p.planSelected(ctx, key, others)
		}) {
			planned[ip.key] = ip
		}

		roots = topLevel(planned)
		due, others = nil, effectsOf(roots)
		for _, root := range roots {
			if root.outdatedBy(others) {
				due = append(due, root.key)
			}
		}
	}
	return roots
}

// countProgress returns what to call for each planned instance.
func (p *planner) countProgress() func() {
	count := make(chan int, 1)
	count <- 0
	return func() {
		done := <-count + 1
		if p.opts.Progress != nil {
			p.opts.Progress(done, len(p.fleet.Keys))
		}
		count <- done
	}
}

// topLevel leaves out the instances that were also planned as another's child,
// where the parent's changes to them are taken into account.
func topLevel(planned map[object.Key]*instancePlanner) []*instancePlanner {
	roots := maps.Clone(planned)
	for _, outer := range planned {
		outer.visit(func(inner *instancePlanner) {
			if inner.key != outer.key {
				delete(roots, inner.key)
			}
		})
	}
	var ordered []*instancePlanner
	for _, key := range object.SortedKeys(roots) {
		ordered = append(ordered, roots[key])
	}
	return ordered
}

func (p *planner) planSelected(ctx context.Context, key object.Key, others effects) *instancePlanner {
	b, live := p.fleet.Graphs[key.Kind], p.fleet.Live[key]
	instance := live
	var self *api.ObjectPlan
	if doc, given := p.fleet.Set.Selection.Documents[key]; given && b.Graph == nil {
		instance = cmp.Or(live, doc.Object)
	} else if given {
		instance, self = p.planDocument(ctx, b, doc.Object, live)
	}
	ip := p.newInstancePlanner(ctx, b, instance, live, others)
	ip.plan.Self = self
	switch {
	case p.refused[key.Kind]:
		ip.instance.Hold = survey.Hold{By: "schema", Until: "the CRD " + b.Definition.CRDName() + " can be updated"}
	case self != nil && self.Action == api.ActionFail:
		ip.instance.Hold = survey.Hold{By: "schema", Until: self.Object.String() + " applies"}
	}
	ip.run(ctx)
	return ip
}

func summarize(plan *api.Plan) (s api.PlanSummary) {
	entries := slices.Clone(plan.CRDs)
	for _, instance := range plan.Instances {
		entries = append(entries, instance.Objects...)
		if instance.Self != nil {
			entries = append(entries, *instance.Self)
		}
	}
	counters := map[api.Action]*int{
		api.ActionCreate: &s.Create, api.ActionUpdate: &s.Update, api.ActionDelete: &s.Delete,
		api.ActionRelease: &s.Release, api.ActionAdopt: &s.Adopt, api.ActionFail: &s.Fail, api.ActionUnknown: &s.Unknown,
	}
	for _, entry := range entries {
		*counters[entry.Action]++
		if entry.HeldBy != "" {
			s.Held++
		}
		if entry.Unreadable {
			s.Unreadable++
		}
	}
	return s
}

// contentOf returns an object without bookkeeping, or nil for nil.
func contentOf(kind *kinds.Kind, content map[string]any) map[string]any {
	if content == nil {
		return nil
	}
	return delta.Content(kind, survey.WithoutStamps(content))
}
