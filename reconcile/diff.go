package reconcile

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// maxRounds bounds how often instances are planned again in the light of each other's plans.
const maxRounds = 6

// Diff predicts what [Run] would change. It sends reads and dry runs only.
func Diff(ctx context.Context, config *rest.Config, opts DiffOptions) (*Plan, error) {
	access := kube.DryRunOnly
	if opts.Local {
		access = kube.ReadOnly
	}
	c, err := takeCensus(ctx, config, opts.Options, censusOptions{access: access})
	if err != nil {
		return nil, err
	}
	defer c.hub.Close()

	p := &planner{census: c, opts: opts, baselines: map[schema.GroupKind]*blueprint{}, coming: map[schema.GroupKind]bool{}}
	p.compileBaselines(ctx)
	plan := &Plan{Instances: []InstancePlan{}}
	if plan.CRDs, err = p.planCRDs(ctx); err != nil {
		return nil, c.explain(err)
	}
	keys := c.selected()
	plan.Scope = Scope{Instances: len(keys), Where: c.choice.where()}
	for _, d := range p.planAll(ctx, keys) {
		plan.add(d, keys)
	}
	plan.count()
	plan.Unchecked = p.uncheckedNotes()
	return plan, ctx.Err()
}

// A planner holds what the plans of all instances share.
type planner struct {
	*census
	opts DiffOptions
	// baselines holds the cluster's graph for each kind whose file differs from it.
	baselines map[schema.GroupKind]*blueprint
	// coming holds the kinds whose CRD the server does not have in its planned form.
	coming map[schema.GroupKind]bool
	// refused holds the graphs that reconcile would not roll out.
	refused []schema.GroupKind

	dryRuns memo[dryRunKey, dryRunResult]
	// unchecked holds each note on what the server was not asked.
	unchecked sync.Map
	// denied holds the places where we may not dry-run.
	denied sync.Map
}

func (p *planner) noteUnchecked(note string) { p.unchecked.Store(note, true) }

func (p *planner) uncheckedNotes() []string {
	var notes []string
	for note := range p.unchecked.Range {
		if text, ok := note.(string); ok {
			notes = append(notes, text)
		}
	}
	slices.Sort(notes)
	return notes
}

// planAll plans each instance alone, and then again those that the plans of
// others bear on: they want one object, or one reads what another writes.
func (p *planner) planAll(ctx context.Context, keys []objectKey) []*draft {
	drafts := map[objectKey]*draft{}
	progress := make(chan int, 1)
	progress <- 0
	var roots []*draft
	for round, due, known := 0, keys, (world{}); len(due) > 0 && round < maxRounds; round++ {
		for _, d := range inParallel(p.session.opts.Concurrency, due, func(key objectKey) *draft {
			d := p.planSelected(ctx, key, known)
			if round == 0 && p.opts.Progress != nil {
				done := <-progress + 1
				p.opts.Progress(done, len(keys))
				progress <- done
			}
			return d
		}) {
			drafts[d.key] = d
		}

		roots = topLevel(drafts)
		known, due = worldOf(roots), nil
		for _, d := range roots {
			if d.outdatedBy(known) {
				due = append(due, d.key)
			}
		}
	}
	return roots
}

// topLevel leaves out the instances that were also planned as another's child,
// where the parent's changes to them are taken into account.
func topLevel(drafts map[objectKey]*draft) []*draft {
	roots := maps.Clone(drafts)
	for _, d := range drafts {
		d.visit(func(inner *draft) {
			if inner.key != d.key {
				delete(roots, inner.key)
			}
		})
	}
	var ordered []*draft
	for _, key := range sortedKeys(roots) {
		ordered = append(ordered, roots[key])
	}
	return ordered
}

func (p *planner) planSelected(ctx context.Context, key objectKey, known world) *draft {
	b, live := p.graphs[key.kind], p.live[key]
	instance := live
	doc, given := p.choice.documents[key]
	var self *ObjectPlan
	if given {
		instance, self = p.planDocument(ctx, b, doc, live)
	}
	d := p.newDraft(b, instance, live, known)
	d.plan.Self = self
	switch {
	case slices.Contains(p.refused, key.kind):
		d.hold = hold{by: "schema", until: "the CRD " + b.crdName() + " can be updated"}
	case self != nil && self.Action == ActionFail:
		d.hold = hold{by: "schema", until: self.Object.String() + " applies"}
	}
	d.make(ctx)
	return d
}

// add appends an instance's plan and those nested in it, if there is anything to say.
func (plan *Plan) add(root *draft, selected []objectKey) {
	root.visit(func(d *draft) {
		instance := d.plan
		if _, inScope := slices.BinarySearchFunc(selected, d.key, objectKey.compare); inScope {
			instance.Parent = ""
		}
		if len(instance.Objects)+len(instance.Untouched) > 0 || instance.Self != nil || instance.Message != "" {
			plan.Instances = append(plan.Instances, instance)
		}
	})
}

func (plan *Plan) count() {
	objects := slices.Clone(plan.CRDs)
	for _, instance := range plan.Instances {
		if objects = append(objects, instance.Objects...); instance.Self != nil {
			objects = append(objects, *instance.Self)
		}
	}
	s := &plan.Summary
	counters := map[Action]*int{
		ActionCreate: &s.Create, ActionUpdate: &s.Update, ActionDelete: &s.Delete,
		ActionAdopt: &s.Adopt, ActionFail: &s.Fail, ActionUnknown: &s.Unknown,
	}
	for _, object := range objects {
		*counters[object.Action]++
		if object.HeldBy != "" {
			s.Held++
		}
		if object.Unreadable {
			s.Unreadable++
		}
	}
}
