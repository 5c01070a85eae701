package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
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
	found := g.members(ctx, g.inventory(), g.fromCache)

	why := unservedBecause(b)
	switch {
	case isDeleting(instance):
		g.fromInventory(ctx, found.owned(), StateDeleting)
		g.explainDeletion(found)
		g.tree.State = StateDeleting
	case why != "":
		g.fromInventory(ctx, found.owned(), StateUnserved)
		g.tree.State = StateUnserved
	default:
		g.fromWalk(ctx, found)
	}
	if why != "" {
		g.tree.Why = append(g.tree.Why, why)
	}
	for _, unread := range found.unread {
		if !slices.ContainsFunc(g.tree.Nodes, func(n NodeTree) bool { return n.Kind == unread.ref.Kind && n.State == StateNotVisible }) {
			g.tree.Why = append(g.tree.Why, "its "+unread.ref.Kind+" objects are not visible: "+kube.Describe(unread.err))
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
		return "its graph could not be loaded: " + kube.Describe(b.err)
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

func (g *grower) fromWalk(ctx context.Context, found members) {
	w := g.walk(ctx, walkOptions{visit: asItIs, parallel: true})
	for _, node := range w.Nodes {
		g.tree.Nodes = append(g.tree.Nodes, g.node(ctx, w, node))
	}
	// What exists and was not reached: orphans, and the objects of nodes that wait.
	unreached := slices.DeleteFunc(found.owned(), func(m member) bool { return w.findings[keyOf(m.Unstructured)] != nil })
	g.fromInventory(ctx, unreached, StateWaiting)
	for _, orphan := range found.orphans(w) {
		g.annotate(orphan, "to be pruned: "+whyOrphaned(w, orphan))
	}

	for _, node := range g.tree.Nodes {
		g.tree.State = worse(g.tree.State, node.State)
	}
	if g.tree.State == "" || g.tree.State == StateExcluded {
		g.tree.State = StateReady
	} else if g.tree.State == StateDeleting {
		g.tree.State = StateWaiting
	}
	out := outcome{obstacles: w.obstacles(w.Redact)}
	before := len(out.obstacles)
	g.project(w, &out)
	for _, o := range out.obstacles[before:] {
		g.tree.State, g.tree.Why = StateFailed, append(g.tree.Why, o.String())
	}

	switch {
	case applyset.Suspended(g.instance):
		g.tree.State, g.tree.Why = StateSuspended, append(g.tree.Why, "suspended by the annotation kro.run/reconcile")
	case g.instance.Object["status"] == nil && !hasFinalizer(g.instance):
		g.tree.Why = append(g.tree.Why, "no reconciler has picked it up")
	case storedState(g.instance) == stateError && g.tree.State != StateFailed && g.tree.State != StateReady:
		// Only the reconciler has seen the server's refusal.
		if trouble, found := ownTrouble(g.instance.Object); found {
			g.tree.State, g.tree.Why = StateFailed, append(g.tree.Why, "its last pass reported: "+w.Redact(trouble.Message))
		}
	}
}

func (g *grower) annotate(m member, why string) {
	for _, node := range g.tree.Nodes {
		for i, object := range node.Objects {
			if object.Object == refTo(m.Unstructured) {
				node.Objects[i].Why = append(object.Why, why)
			}
		}
	}
}

func (g *grower) node(ctx context.Context, w walked, result graph.NodeResult) NodeTree {
	node := NodeTree{NodeShape: shapeOf(result.Node)}
	switch result.State {
	case graph.Ready:
		node.State = StateReady
	case graph.Excluded:
		node.State, node.Why = StateExcluded, []string{result.Why}
	case graph.Broken:
		node.State, node.Why = StateFailed, []string{result.Why}
	default:
		node.State = StateWaiting
		if err := w.unread[node.ID]; err != nil {
			node.State, node.Why = StateNotVisible, []string{kube.Describe(err)}
		} else if len(result.Members) == 0 {
			node.Why = []string{result.Why}
		}
	}
	for _, m := range result.Members {
		if object, shown := g.member(ctx, w, result, m); shown {
			node.Objects = append(node.Objects, object)
			node.State = worse(node.State, object.State)
		} else if node.Why == nil && result.State != graph.Ready {
			node.Why = []string{result.Why}
		}
	}
	if result.State == graph.Failed && slices.ContainsFunc(node.Objects, func(o ObjectTree) bool { return o.State == StateNotVisible }) {
		node.State = StateNotVisible
	}
	return node
}

func (g *grower) member(ctx context.Context, w walked, node graph.NodeResult, m graph.Member) (object ObjectTree, shown bool) {
	f := w.findingOf(node.Node, m)
	switch {
	case m.Observed.Object != nil:
		object = g.object(ctx, wrap(m.Observed.Object), StateReady)
	case m.Child.Object != nil:
		object = ObjectTree{Object: refTo(wrap(m.Child.Object)), State: StateWaiting}
	default:
		return object, false
	}

	if f != nil && f.verdict == differs && len(f.changes) > 0 {
		object.Changes = g.mask(w.Redact, node.Node.Sensitive).unverified(f.changes)
		if slices.ContainsFunc(f.changes, func(c delta.Change) bool { return !isOwnWrite(c) }) {
			object.State = StateDrifted
		}
	}
	o, blocked := w.obstacleOf(node, m, w.Redact)
	switch trouble, _ := ownTrouble(m.Observed.Object); {
	case f != nil && f.verdict == absent:
		object.Why = []string{"it does not exist"}
	case f != nil && f.verdict == unmanaged:
		object.State, object.Why = StateWaiting, []string{"it exists but belongs to no instance: to be adopted"}
	case f != nil && f.verdict == unreadable:
		object.State, object.Why = StateNotVisible, []string{o.message}
	case errors.Is(m.Observed.Err, errTerminating):
	case blocked && (o.failed() || trouble.Type == "Failed"):
		object.State, object.Why = StateFailed, []string{o.message}
	case blocked:
		object.State, object.Why = StateWaiting, []string{o.message}
	case trouble.Type == "Failed": // ready by its readyWhen, and still worth knowing
		object.Why = []string{w.Redact(trouble.String())}
	}
	return object, true
}

// gravity orders the states that a parent takes from its parts.
var gravity = []State{"", StateExcluded, StateReady, StateDrifted, StateWaiting, StateNotVisible, StateDeleting, StateFailed}

func worse(a, b State) State {
	return gravity[max(slices.Index(gravity, a), slices.Index(gravity, b))]
}
