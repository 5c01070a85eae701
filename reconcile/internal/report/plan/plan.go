// Package plan turns assessments into a plan. It predicts applies with server-side dry runs, accounts for
// the effects that the plans of different instances have on each other, and finds the cause of each change.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/revision"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// maxRounds limits how often instances are planned again because of each other's plans.
const maxRounds = 50

// Build predicts what a run would change. It sends only reads and dry runs. If an RGD uses a kind that the cluster
// lacks or is newer than this plugin, it returns an error, together with the plan if there is anything else to report.
func Build(ctx context.Context, session *cluster.Session, opts api.DiffOptions) (*api.Plan, error) {
	kroRights := session.KroRights(ctx)
	if opts.Local || opts.By == api.ActorReconcile {
		kroRights = nil
	} else if opts.IsMerge() {
		kroRights.Prefetch(ctx)
	}
	s, err := clusterSource(ctx, session, opts)
	if err != nil {
		return nil, err
	}
	server := &server{session: session}
	if opts.Local {
		server.skipReason = "the API server's full validation, defaults and admission, because --local sends no dry runs"
	}
	p := newPlanner(ctx, s, opts, server)
	p.kroRights = kroRights
	plan, err := p.build(ctx)
	if plan == nil {
		return nil, session.Explain(err)
	}
	return plan, err
}

// BuildOffline is like Build, against the simulated state that the base would have left. It sends no request.
func BuildOffline(ctx context.Context, opts api.DiffOptions) (*api.Plan, error) {
	change := changeOf(opts)
	prior, err := offline.SimulatePrior(ctx, opts.Base, change, opts.Options)
	if err != nil {
		return nil, err
	}
	server := &server{skipReason: "full validation, admission, readiness, drift and the live instances, because no cluster was contacted"}
	for _, gap := range append(prior.Gaps, server.skipReason) {
		server.noteUnchecked("%s", gap)
	}
	opts.Base = new(*opts.Base)
	opts.Base.Unreadable = slices.Concat(opts.Base.Unreadable, prior.BaseMistakes)
	return newPlanner(ctx, priorStateSource(prior, change, opts), opts, server).build(ctx)
}

// A planner holds what the plans of all instances share.
type planner struct {
	source *source
	opts   api.DiffOptions
	server *server
	// baselines holds the cluster's RGD for each kind whose given RGD differs from it.
	baselines map[schema.GroupKind]*definition.Compiled
	// refused holds the kinds whose CRD change is refused, so that a run would not roll out their RGD.
	refused map[schema.GroupKind]bool
	// graphErr is the error of the first RGD that cannot be planned in full.
	graphErr error
	// assumed holds the versions of kro that each RGD's instances were planned for.
	assumed once.Set[assumption]
	nodes   once.Memo[*definition.Definition, revision.Nodes]
	// actors says for each graph whether kro acts. kroRights is nil if kro's rights are not asked about.
	actors    once.Memo[schema.GroupKind, bool]
	kroRights *cluster.KroRights
	// usedKinds holds the kinds that kro has worked with for each graph.
	usedKinds once.Memo[schema.GroupKind, []schema.GroupKind]
	unasked   once.Set[unaskedRight]
	// progress guards done, which counts the instances that have been planned.
	progress sync.Mutex
	done     int
}

type assumption struct {
	kind       schema.GroupKind
	kroVersion *dialect.Dialect
}

func newPlanner(ctx context.Context, s *source, opts api.DiffOptions, server *server) *planner {
	opts.Options = api.WithDefaults(opts.Options)
	return &planner{source: s, opts: opts, server: server, baselines: s.set.Baselines(ctx), refused: map[schema.GroupKind]bool{}}
}

func (p *planner) build(ctx context.Context) (*api.Plan, error) {
	s := p.source
	var listing sync.WaitGroup
	defer listing.Wait()
	for _, d := range s.partlySelected() {
		if p.opts.Only == nil {
			listing.Go(func() { _, _ = s.allInstances(ctx, d) }) // prefetch: the result is cached
		}
	}

	plan := &api.Plan{Scope: s.set.Selection.Scope(len(s.keys)), Instances: []api.InstancePlan{}}
	for _, rgd := range s.chosen {
		plan.Graphs = append(plan.Graphs, rgd.Name())
	}
	var err error
	if plan.CRDs, err = p.planCRDs(ctx); err != nil {
		return nil, err
	}
	covered := map[object.Key]bool{}
	planned := withNested(p.planAll(ctx)...)
	for _, ip := range planned {
		if _, inScope := slices.BinarySearchFunc(s.keys, ip.key, object.Key.Compare); inScope {
			ip.plan.Parent = ""
		}
		covered[ip.key], plan.Instances = true, append(plan.Instances, ip.plan)
	}
	plan.Instances = append(plan.Instances, p.planPromotions(ctx, planned)...)
	plan.Definitions, plan.Others = slices.Concat(p.planRemovedDefinitions(), p.planDefinitions(ctx)), slices.Concat(p.planRemovedContainers(), p.planRevokedRights())
	p.countLeftOut(ctx, &plan.Scope, covered)
	p.noteUnseen()
	p.noteUnaskedRights()

	markMoves(plan)
	narrow(plan, p.opts.Causes, p.documentCauses())
	markRestarts(plan)
	plan.Instances = slices.DeleteFunc(plan.Instances, func(i api.InstancePlan) bool { return len(i.Entries()) == 0 && i.Status == nil && i.Message == "" })
	plan.Summary, plan.Unchecked = summarize(plan), slices.Sorted(slices.Values(p.server.unchecked.Keys()))
	plan.Checkable = slices.Sorted(slices.Values(p.server.checkable.Keys()))
	plan.KroVersions = dialect.Names(p.kroVersionsOf(func(schema.GroupKind) bool { return true })...)
	othersPlanned := slices.ContainsFunc(s.keys, func(key object.Key) bool { return s.graphs[key.Kind].Runnable() })
	if p.graphErr != nil && !othersPlanned && plan.Summary == (api.PlanSummary{Unknown: plan.Summary.Unknown, Held: plan.Summary.Held}) {
		return nil, p.graphErr
	}
	return plan, cmp.Or(ctx.Err(), p.graphErr)
}

// kroVersionsOf returns the versions of kro that were assumed for some kinds, oldest first.
func (p *planner) kroVersionsOf(among func(schema.GroupKind) bool) []*dialect.Dialect {
	assumed := p.assumed.Keys()
	return slices.DeleteFunc(slices.Clone(dialect.All), func(kro *dialect.Dialect) bool {
		return !slices.ContainsFunc(assumed, func(a assumption) bool { return a.kroVersion == kro && among(a.kind) })
	})
}

// planAll plans each instance on its own. It then plans again each instance that another plan affects,
// because both want the same object or one reads what the other writes.
func (p *planner) planAll(ctx context.Context) (roots []*plannedInstance) {
	planned := map[object.Key]*plannedInstance{}
	due, others := p.source.keys, effects{}
	for round := 0; len(due) > 0 && round < maxRounds; round++ {
		for _, ip := range pace.Map(p.opts.Concurrency, due, func(key object.Key) *plannedInstance {
			if round == 0 && p.opts.Progress != nil {
				defer p.countProgress()
			}
			return p.planSelected(ctx, key, others)
		}) {
			planned[ip.key] = ip
		}

		roots = topLevel(planned)
		due, others = nil, effectsOf(withNested(roots...))
		for _, root := range roots {
			if slices.ContainsFunc(withNested(root), func(ip *plannedInstance) bool { return ip.others.outdatedBy(others) }) {
				due = append(due, root.key)
			}
		}
	}
	if len(due) > 0 {
		p.graphErr = cmp.Or(p.graphErr, fmt.Errorf("the plan is incomplete: %s and other instances still affect each other after the limit of %d rounds", due[0], maxRounds))
	}
	return roots
}

// countProgress counts one more planned instance. It is safe for concurrent use.
func (p *planner) countProgress() {
	p.progress.Lock()
	defer p.progress.Unlock()
	p.done++
	p.opts.Progress(p.done, len(p.source.keys))
}

// topLevel drops the instances that were also planned as another's child. The nested plan includes the parent's changes.
func topLevel(planned map[object.Key]*plannedInstance) []*plannedInstance {
	roots := maps.Clone(planned)
	for _, outer := range planned {
		for _, inner := range withNested(outer.inner...) {
			if inner.key != outer.key {
				delete(roots, inner.key)
			}
		}
	}
	return inOrder(roots)
}

func (p *planner) planSelected(ctx context.Context, key object.Key, others effects) *plannedInstance {
	rgd, live := p.source.graphs[key.Kind], p.source.live[key]
	instance := live
	var self *api.ObjectPlan
	switch doc, given := p.source.documents[key]; {
	case p.source.whyPruned(key) != "":
		instance, self = p.planPruned(ctx, rgd, live, p.source.whyPruned(key))
	case given && rgd.Graph == nil:
		instance = cmp.Or(live, doc.Object)
	case given:
		instance, self = p.planDocument(ctx, rgd, doc.Object, live)
	case p.opts.Promote > 0:
		instance = object.Pinned(live, p.opts.Promote)
	}
	run := func(shallow bool) *instancePlanner {
		if shallow {
			p.server.noteCheckable("%s %s %v, so only its first level of nested instances was planned", key.Kind.Kind, key, nesting.ErrLimit)
		}
		ip := p.newInstancePlanner(ctx, rgd, instance, live, others)
		ip.descent = &nesting.Descent{Shallow: shallow}
		if self != nil {
			ip.plan.Self = new(*self) // copied, because run adds to it
		}
		if self != nil && self.Action == api.ActionFail && instance != live {
			ip.instance.Hold = assess.Hold{By: "schema", Until: self.Object.String() + " is applied"}
		}
		ip.run(ctx)
		if doc, given := p.source.documents[key]; given && !object.IsDeleting(instance) {
			ip.addDefaultHazard(doc.Object)
		}
		ip.recordOwnEffect()
		if prior := p.source.prior; prior != nil && prior.Generated[key] && (len(ip.plan.Objects) > 0 || ip.plan.Status != nil) {
			ip.plan.Message = "generated"
		}
		return ip
	}
	ip := run(p.source.prior != nil && p.source.prior.Shallow[key])
	if ip.descent.Overran() {
		ip = run(true)
	}
	return ip.plannedInstance
}

func summarize(plan *api.Plan) (s api.PlanSummary) {
	counters := map[api.Action]*int{
		api.ActionCreate: &s.Create, api.ActionUpdate: &s.Update, api.ActionDelete: &s.Delete,
		api.ActionRelease: &s.Release, api.ActionAdopt: &s.Adopt, api.ActionFail: &s.Fail, api.ActionUnknown: &s.Unknown,
	}
	count := func(counter *int, condition bool) {
		if condition {
			*counter++
		}
	}
	for _, entry := range plan.Entries() {
		count(counters[entry.Action], entry.Action != "")
		count(&s.Held, entry.HeldBy != "")
		count(&s.Unreadable, entry.Unreadable)
		count(&s.Kro, entry.Kro != nil)
		count(&s.DataLoss, entry.Risk == api.RiskDataLoss)
		count(&s.Restart, entry.Risk == api.RiskRestart)
	}
	for _, instance := range plan.Instances {
		if instance.OnPromotion {
			s.OnPromotion += len(instance.Objects)
		}
		count(&s.Status, instance.Status != nil)
		count(&s.Unready, instance.Status.TurnsUnready())
	}
	return s
}
