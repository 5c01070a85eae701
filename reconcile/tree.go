package reconcile

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// Tree says where each selected instance stands, and why. It only reads.
func Tree(ctx context.Context, config *rest.Config, opts Options) (*Forest, error) {
	c, err := takeCensus(ctx, config, opts, censusOptions{access: kube.ReadOnly, lenient: true})
	if err != nil {
		return nil, err
	}
	defer c.hub.Close()

	keys := c.selected()
	forest := &Forest{Scope: Scope{Instances: len(keys), Where: c.choice.where()}, Graphs: []Shape{}}
	for _, def := range c.choice.chosen {
		if g := c.graphs[def.kind()].graph; g != nil {
			shape := Shape{Name: def.Name, Kind: def.GVK.Kind, Nodes: []NodeShape{}}
			for _, node := range g.Nodes() {
				shape.Nodes = append(shape.Nodes, shapeOf(node))
			}
			forest.Graphs = append(forest.Graphs, shape)
		}
	}
	forest.Instances = inParallel(c.opts.Concurrency, keys, func(key objectKey) InstanceTree {
		b := c.graphs[key.kind]
		if c.live[key] == nil {
			return InstanceTree{
				Graph: b.Name, Kind: key.kind.Kind, Instance: key.String(), State: StateWaiting,
				Why: []string{"it is not in the cluster"}, Nodes: []NodeTree{},
			}
		}
		return c.grow(ctx, b, c.live[key], 0)
	})
	return forest, ctx.Err()
}

func shapeOf(node *graph.Node) NodeShape {
	return NodeShape{
		ID: node.ID, Kind: node.Kind.GVK.Kind, DependsOn: node.DependsOn,
		External: node.External, Collection: node.Collection, Conditional: node.Conditional,
	}
}

// A grower builds the tree of one instance.
type grower struct {
	*subject
	census *census
	depth  int
	tree   InstanceTree
}

func (c *census) grow(ctx context.Context, b *blueprint, instance *unstructured.Unstructured, depth int) InstanceTree {
	g := &grower{subject: c.subject(b, instance), census: c, depth: depth}
	g.tree = InstanceTree{Graph: b.Name, Kind: b.GVK.Kind, Instance: g.key.String(), Created: instance.GetCreationTimestamp().Time, Nodes: []NodeTree{}}

	var found members
	why := unservedBecause(b)
	switch {
	case isDeleting(instance):
		found = g.members(ctx, g.inventory(), g.fromCache)
		g.fromInventory(ctx, found.owned(), StateDeleting)
		g.explainDeletion(found)
		g.tree.State = StateDeleting
	case why != "":
		found = g.members(ctx, g.inventory(), g.fromCache)
		g.fromInventory(ctx, found.owned(), StateUnserved)
		g.tree.State = StateUnserved
	default:
		w := g.walk(ctx, walkOptions{visit: asItIs, parallel: true})
		found = g.members(ctx, g.reach(w), g.fromCache)
		g.fromWalk(ctx, w, found)
	}
	if why != "" {
		g.tree.Why = append(g.tree.Why, why)
	}
	for _, unread := range found.unread {
		if !slices.ContainsFunc(g.tree.Nodes, func(n NodeTree) bool { return n.Kind == unread.ref.Kind && n.State == StateNotVisible }) {
			g.tree.Why = append(g.tree.Why, "its "+unread.ref.Kind+" objects are not visible: "+fault.Describe(unread.err))
		}
	}
	return g.tree
}

// unservedBecause says why a graph cannot run, or is empty.
func unservedBecause(b *blueprint) string {
	switch {
	case b.doc.Object == nil:
		return "nothing serves this instance: the ResourceGraphDefinition " + b.Name + " is gone"
	case b.err != nil:
		return "its graph could not be loaded: " + fault.Describe(b.err)
	case len(b.missing) > 0:
		return "its graph cannot run: " + b.lacking()
	case b.graph == nil:
		mistakes := slices.DeleteFunc(b.diagnostics(), func(d Diagnostic) bool { return d.Severity != SeverityError })
		return "its graph is invalid: " + andMore(mistakes[0].String(), len(mistakes))
	}
	return ""
}

// fromInventory lists members under their nodes, in dependency order as far as that is known.
func (g *grower) fromInventory(ctx context.Context, list []member, state State) {
	list = slices.Clone(list)
	slices.SortStableFunc(list, func(a, b member) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.node, b.node)) })
	for _, m := range list {
		i := slices.IndexFunc(g.tree.Nodes, func(n NodeTree) bool { return n.ID == m.node })
		if i < 0 {
			node := NodeTree{NodeShape: NodeShape{ID: m.node, Kind: m.GetKind()}, State: state}
			if g.blueprint.graph != nil && g.blueprint.graph.Node(m.node) != nil {
				node.NodeShape = shapeOf(g.blueprint.graph.Node(m.node))
			}
			i, g.tree.Nodes = len(g.tree.Nodes), append(g.tree.Nodes, node)
		}
		object := g.object(ctx, m.Unstructured, state)
		if state == StateDeleting && !isDeleting(m.Unstructured) {
			object.State = StateWaiting
		}
		g.tree.Nodes[i].Objects = append(g.tree.Nodes[i].Objects, object)
	}
}

func (g *grower) explainDeletion(found members) {
	lingering, queued := lingeringIn(found.owned())
	held := "nothing has started on it: is a reconciler running?"
	switch {
	case !hasFinalizer(g.instance):
		held = describeDeletion(g.instance)
	case len(lingering) > 0:
		held = heldDeletion(lingering, queued).String()
	case len(queued) == 0:
		held = describeDeletion(g.instance) + "; no children are left: is a reconciler running?"
	}
	g.tree.Why = append(g.tree.Why, held)
	for i := range g.tree.Nodes {
		node := &g.tree.Nodes[i]
		if !slices.ContainsFunc(node.Objects, func(o ObjectTree) bool { return o.State == StateDeleting }) {
			if node.State = StateWaiting; len(lingering) > 0 {
				node.Why = []string{"queued for deletion behind " + refTo(lingering[0].Unstructured).String()}
			}
		}
	}
}

// object describes a live object, and looks into it if it is an instance.
func (g *grower) object(ctx context.Context, live *unstructured.Unstructured, state State) ObjectTree {
	object := ObjectTree{Object: refTo(live), State: state, Created: live.GetCreationTimestamp().Time}
	if isDeleting(live) {
		object.State, object.Why = StateDeleting, []string{describeDeletion(live)}
	}
	if inner := g.census.graphs[keyOf(live).kind]; inner != nil && g.depth < maxNesting && g.owns(live) {
		object.Nested = new(g.census.grow(ctx, inner, live, g.depth+1))
	}
	return object
}
