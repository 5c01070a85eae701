// Package tree builds a tree of each instance's live objects from its assessment, and summarizes the trees as an overview.
package tree

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// Build returns the state of each selected instance and its objects, with the reasons. It writes nothing to the cluster.
func Build(ctx context.Context, session *cluster.Session) (*api.Forest, error) {
	return buildForest(ctx, session, false)
}

// Explain is like [Build], and adds the declared fields of each child, or only of the child that the selection leads to.
func Explain(ctx context.Context, session *cluster.Session) (*api.Forest, error) {
	return buildForest(ctx, session, true)
}

func buildForest(ctx context.Context, session *cluster.Session, explain bool) (*api.Forest, error) {
	f, err := newForestBuilder(ctx, session, cluster.AlsoGone)
	if err != nil {
		return nil, err
	}
	f.explain = explain
	forest := &api.Forest{Scope: f.fleet.Scope(), Graphs: []api.Shape{}}
	forest.Instances = pace.Map(session.Options.Concurrency, f.fleet.Keys, func(key object.Key) api.InstanceTree {
		return f.build(ctx, key, newEvidence())
	})
	for _, rgd := range f.fleet.Chosen {
		forest.Graphs = append(forest.Graphs, rgd.Shape())
	}
	forest.KroVersions, forest.Unchecked = f.fleet.KroVersions(), f.unchecked()
	return forest, ctx.Err()
}

// Of returns the tree of a simulated instance. nested returns the [assess.Instance] for a child that is itself an instance.
func Of(ctx context.Context, instance assess.Instance, nested func(context.Context, *unstructured.Unstructured) (assess.Instance, bool)) api.InstanceTree {
	return (&forestBuilder{instance: nested}).buildLive(ctx, instance, newEvidence(), 0)
}

// A forestBuilder holds what all the trees of one command share. Only the field instance is required.
type forestBuilder struct {
	// instance prepares an object to be assessed. It returns false if no known RGD defines the object's kind.
	instance func(context.Context, *unstructured.Unstructured) (assess.Instance, bool)
	parallel int
	descent  nesting.Descent
	// ownerChain and selectedPath are set if the user selected the instance by naming an object.
	ownerChain   *input.OwnerChain
	selectedPath *api.OwnerPath
	fleet        *cluster.Fleet
	below        *cluster.Below
	explain      bool
	// onlyCauses is set if the trees are summarized and not shown, so that what is below a degraded child need not be read.
	onlyCauses  bool
	reconcilers *cluster.Reconcilers
	// leftToKro holds why some graphs could not be walked, although kro runs them.
	leftToKro once.Set[string]
}

// unchecked lists what the trees do not cover.
func (f *forestBuilder) unchecked() (lines []string) {
	for _, rgd := range f.fleet.Chosen {
		if rgd.IsLeftToKro() {
			f.leftToKro.Add(rgd.WhyUnsupported())
		}
	}
	for _, why := range slices.Sorted(slices.Values(f.leftToKro.Keys())) {
		lines = append(lines, "drift and missing children, because "+why)
	}
	return append(lines, f.below.Unchecked()...)
}

func newForestBuilder(ctx context.Context, session *cluster.Session, lenient cluster.Leniency) (*forestBuilder, error) {
	fleet, err := cluster.List(ctx, session, lenient)
	if err != nil {
		return nil, err
	}
	f := &forestBuilder{fleet: fleet, below: session.Below(), parallel: session.InstanceShare(), ownerChain: fleet.Set.Selection.OwnerChain, selectedPath: fleet.Set.Selection.OwnerPath}
	f.reconcilers = session.Reconcilers(ctx)
	f.instance = func(ctx context.Context, live *unstructured.Unstructured) (assess.Instance, bool) {
		if rgd := fleet.Graphs[object.KeyOf(live).Kind]; rgd != nil {
			return fleet.Instance(ctx, rgd, live), true
		}
		return assess.Instance{}, false
	}
	return f, nil
}

func (f *forestBuilder) build(ctx context.Context, key object.Key, seen *evidence) api.InstanceTree {
	if live := f.fleet.Live[key]; live != nil {
		instance, _ := f.instance(ctx, live)
		return f.buildLive(ctx, instance, seen, 0)
	}
	return api.InstanceTree{
		Graph: f.fleet.Graphs[key.Kind].Name(), Kind: key.Kind.Kind, Instance: key.String(), State: api.StateWaiting,
		Why: []string{"it is not in the cluster"}, Nodes: []api.NodeTree{},
	}
}

// A builder makes the tree of one instance.
type builder struct {
	forest     *forestBuilder
	instance   assess.Instance
	assessment *assess.Assessment
	depth      int
	tree       api.InstanceTree
	evidence   *evidence
	// findings holds the health of the members that are not known to be healthy.
	findings map[api.ObjectRef]assess.Finding
	// speculative is a walk that continues past nodes that are not ready. It is computed on first use.
	speculative *assess.Walk
}

func (f *forestBuilder) buildLive(ctx context.Context, instance assess.Instance, seen *evidence, depth int) api.InstanceTree {
	live, key, compiled := instance.Object, instance.Key(), instance.Compiled
	b := &builder{forest: f, instance: instance, depth: depth, evidence: seen, tree: api.InstanceTree{
		Graph: compiled.Name(), Kind: key.Kind.Kind, Instance: key.String(), KroVersion: compiled.KroVersion.Name, Revision: compiled.PinnedRevision(),
		Created: live.GetCreationTimestamp().Time, Deleted: object.DeletionBegan(live), Borrowed: loan.Describe(live), Nodes: []api.NodeTree{},
	}}
	b.assessment = b.instance.Assess(ctx, assess.ForTree(f.parallel))
	removal := b.assessment.Removal(ctx, assess.Cached)

	switch b.assessment.Phase {
	case assess.TearingDown, assess.Finalized:
		b.addTeardown(ctx, removal)
	case assess.Blocked:
		b.addBlocked(ctx, removal)
	default:
		b.addWalk(ctx, removal)
	}
	why := instance.WhyUnsupported()
	if !instance.AssumeCRDs {
		why = cmp.Or(why, compiled.WhyNotRunnable())
	}
	if b.isObserved() {
		f.leftToKro.Add(compiled.WhyUnsupported())
	} else if why != "" && b.assessment.Walk == nil {
		b.explain(why)
	}
	for _, m := range removal.Spared {
		b.explain(m.Ref().String() + " is " + assess.SparedNote)
	}
	for _, unread := range removal.Unread {
		if !slices.ContainsFunc(b.tree.Nodes, func(n api.NodeTree) bool { return n.Kind == unread.Kind.Kind && n.State == api.StateNotVisible }) {
			b.explain("its " + unread.Kind.Kind + " objects are not visible: " + b.assessment.Mask.Error(unread.Err))
		}
	}
	if parent := applyset.InstanceOf(live); parent != nil && depth == 0 && f.selectedPath != nil {
		b.explain("it is a child of " + parent.GetKind() + " " + object.KeyOf(parent).String())
	}
	if stale := compiled.DescribeStaleCRD(); stale != "" && b.tree.State != api.StateReady {
		b.explain(b.assessment.Mask.Text(stale))
	}
	return b.tree
}

func (b *builder) explain(why string) { b.tree.Why = append(b.tree.Why, why) }

// describeReconciler describes whether a reconciler is running that could do the outstanding work.
func (b *builder) describeReconciler() string {
	const question = "is a reconciler running?"
	if b.forest.reconcilers == nil || !b.instance.Compiled.Definition.MayBeKros(b.instance.Object.GetLabels()) {
		return question
	}
	kro := b.forest.reconcilers.Kro()
	if kro.State == api.LivenessUnknown {
		return question + " " + kro.Describe()
	}
	return kro.Describe()
}

// object returns the entry for a live object, with the object's own tree if it is a nested instance.
func (b *builder) object(ctx context.Context, live *unstructured.Unstructured, state api.State) api.ObjectTree {
	entry := b.forest.entry(live, state)
	if applyset.IsPartOf(live, b.instance.ID()) && b.forest.descent.Enters(b.depth, true) {
		if nested, known := b.forest.instance(ctx, live); known {
			entry.Nested = new(b.forest.buildLive(ctx, nested, b.evidence, b.depth+1))
		}
	}
	if b.forest.explainsAll() || b.forest.explain && b.forest.isLastChildInOwnerChain(live) {
		entry.Fields = b.fields(ctx, object.KeyOf(live))
	}
	return entry
}
