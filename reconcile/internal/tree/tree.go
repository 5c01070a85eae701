// Package tree words assessments of the live objects as a forest.
package tree

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// Build says where each selected instance stands, and why. It only reads.
func Build(ctx context.Context, session *cluster.Session) (*api.Forest, error) {
	fleet, err := cluster.List(ctx, session, cluster.AlsoGone)
	if err != nil {
		return nil, err
	}
	forest := &api.Forest{Scope: fleet.Scope(), Graphs: []api.Shape{}}
	for _, b := range fleet.Chosen {
		if b.Graph == nil {
			continue
		}
		shape := api.Shape{Name: b.Name(), Kind: b.GroupKind().Kind, Nodes: []api.NodeShape{}}
		for _, node := range b.Graph.Nodes() {
			shape.Nodes = append(shape.Nodes, shapeOf(node))
		}
		forest.Graphs = append(forest.Graphs, shape)
	}
	forest.Instances = pace.Map(session.Options.Concurrency, fleet.Keys, func(key object.Key) api.InstanceTree {
		if live := fleet.Live[key]; live != nil {
			return build(ctx, fleet, live, 0)
		}
		return api.InstanceTree{
			Graph: fleet.Graphs[key.Kind].Name(), Kind: key.Kind.Kind, Instance: key.String(), State: api.StateWaiting,
			Why: []string{"it is not in the cluster"}, Nodes: []api.NodeTree{},
		}
	})
	for _, b := range fleet.Chosen {
		session.Warn(b.Newer())
	}
	forest.KroVersions = fleet.KroVersions()
	return forest, ctx.Err()
}

func shapeOf(node *graph.Node) api.NodeShape {
	return api.NodeShape{
		ID: node.ID, Kind: node.Kind.GVK.Kind, DependsOn: node.DependsOn,
		External: node.External, Collection: node.Collection, Conditional: node.Conditional,
	}
}

// A builder makes the tree of one instance.
type builder struct {
	fleet      *cluster.Fleet
	instance   survey.Instance
	assessment *survey.Assessment
	depth      int
	tree       api.InstanceTree
}

func build(ctx context.Context, fleet *cluster.Fleet, live *unstructured.Unstructured, depth int) api.InstanceTree {
	key := object.KeyOf(live)
	instance := fleet.Instance(ctx, fleet.Graphs[key.Kind], live)
	blueprint := instance.Blueprint
	b := &builder{fleet: fleet, instance: instance, depth: depth, tree: api.InstanceTree{
		Graph: blueprint.Name(), Kind: key.Kind.Kind, Instance: key.String(), KroVersion: blueprint.Release.Name,
		Created: live.GetCreationTimestamp().Time, Nodes: []api.NodeTree{},
	}}
	b.assessment = b.instance.Assess(ctx, survey.View{Thorough: true, Parallel: fleet.Session.InstanceShare()})
	removal := b.assessment.Removal(ctx, survey.Cached)

	switch b.assessment.Phase {
	case survey.TearingDown, survey.Finalized:
		b.addTeardown(ctx, removal)
	case survey.Blocked:
		b.tree.State = api.StateUnserved
		if instance.Newer() != "" {
			b.tree.State = api.StateNotVisible
		}
		b.addMembers(ctx, removal.Members, b.tree.State)
	default:
		b.addWalk(ctx, removal)
	}
	if why := cmp.Or(instance.Newer(), blueprint.WhyNotRunnable()); why != "" && b.assessment.Walk == nil {
		b.explain(why)
	}
	for _, m := range removal.Spared {
		b.explain(m.Ref().String() + " is " + survey.SparedNote)
	}
	for _, unread := range removal.Unread {
		if !slices.ContainsFunc(b.tree.Nodes, func(n api.NodeTree) bool { return n.Kind == unread.Kind.Kind && n.State == api.StateNotVisible }) {
			b.explain("its " + unread.Kind.Kind + " objects are not visible: " + b.assessment.Mask.Error(unread.Err))
		}
	}
	return b.tree
}

func (b *builder) explain(why string) { b.tree.Why = append(b.tree.Why, why) }

// object describes a live object, and looks into it if it is a nested instance.
func (b *builder) object(ctx context.Context, live *unstructured.Unstructured, state api.State) api.ObjectTree {
	entry := api.ObjectTree{Object: object.Ref(live), State: state, Created: live.GetCreationTimestamp().Time}
	if object.IsDeleting(live) {
		entry.State, entry.Why = api.StateDeleting, []string{object.DescribeDeletion(live)}
	}
	if b.fleet.Graphs[object.KeyOf(live).Kind] != nil && b.depth < survey.MaxNesting && applyset.IsPartOf(live, b.instance.ID()) {
		entry.Nested = new(build(ctx, b.fleet, live, b.depth+1))
	}
	return entry
}

// gravity orders the states that a parent takes from its parts.
var gravity = []api.State{
	"", api.StateExcluded, api.StateReady, api.StateDrifted, api.StateWaiting, api.StateNotVisible, api.StateDeleting, api.StateFailed,
}

func worse(a, b api.State) api.State {
	return gravity[max(slices.Index(gravity, a), slices.Index(gravity, b))]
}
