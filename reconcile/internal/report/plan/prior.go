package plan

import (
	"cmp"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/revision"
)

// Without a cluster, a value can be unknown both before and after an edit. This file decides whether such a value
// changes by comparing the expressions and inputs that produce it. With a cluster, nothing here has any effect.

// earlierDefinition returns the instance's RGD in the prior state, or nil if there is no prior state or the instance is new.
func (ip *instancePlanner) earlierDefinition() *definition.Definition {
	if ip.planner.source.prior == nil || ip.live == nil {
		return nil
	}
	return cmp.Or(ip.baseline, ip.instance.Compiled).Definition
}

// sameInPriorState reports whether a part of a node is unchanged from the earlier RGD.
func (ip *instancePlanner) sameInPriorState(id string, part ...string) bool {
	earlier := ip.earlierDefinition()
	return earlier != nil && ip.planner.nodesOf(ip.instance.Compiled.Definition).Same(ip.planner.nodesOf(earlier), id, part...)
}

func (p *planner) nodesOf(d *definition.Definition) revision.Nodes {
	nodes, _ := p.nodes.Get(d, func() (revision.Nodes, error) { return revision.NodesOf(d), nil })
	return nodes
}

// compareWithPriorState adds a change for each unknown value of a child that will differ from the prior state.
func (ip *instancePlanner) compareWithPriorState(c *assess.Child) {
	earlier := ip.earlierDefinition()
	if earlier == nil {
		return
	}
	was, existed := ip.planner.source.prior.Rendered[c.Key]
	if !existed || !c.Action.IsManaged() {
		ip.recomputed.Add(c.Node().ID)
		return
	}
	// A list whose keys are unknown cannot be matched with itself. Whether its unknown values change is decided below.
	c.Changes = slices.DeleteFunc(c.Changes, func(change delta.Change) bool {
		before, _ := change.Path.Get(was.Object)
		after, _ := change.Path.Get(c.Rendered.Object)
		return field.HasUnknown(change.Desired) && object.Digest(before) == object.Digest(after)
	})
	if c.Action == assess.Update && len(c.Changes) == 0 {
		c.Action = assess.Keep
	}
	changed := delta.IndexOf(c.Changes)
	for _, path := range c.Rendered.Unknown {
		change := delta.Change{Path: path, Template: path, Live: field.Unknown, Desired: field.Unknown}
		from, to := was.Origin(path), c.Rendered.Origin(path)
		same := revision.DigestAt(earlier, from.Path) == revision.DigestAt(ip.instance.Compiled.Definition, to.Path) &&
			slices.Equal(from.Inputs, to.Inputs) && !ip.readsRecomputed(to.Inputs)
		if same {
			continue
		}
		ip.recomputed.Add(c.Node().ID)
		if value, _ := path.Get(was.Object); value == field.Unknown && !changed.Overlaps(path) {
			c.Action, c.Changes = assess.Update, append(c.Changes, change)
		}
	}
}

func (ip *instancePlanner) readsRecomputed(inputs []graph.Input) bool {
	return slices.ContainsFunc(inputs, func(in graph.Input) bool { return ip.recomputed.Has(in.Variable) })
}

// recomputedInStatus returns a change for each unknown value in the status that will differ from the prior state.
func (ip *instancePlanner) recomputedInStatus(stored, planned map[string]any) (changes []delta.Change) {
	earlier, rgd := ip.earlierDefinition(), ip.instance.Compiled
	if earlier == nil {
		return nil
	}
	field.Leaves(planned, func(at field.Path, leaf any) {
		was, _ := at.Get(stored)
		if leaf != field.Unknown || was != field.Unknown || at[0].Key == "state" || at[0].Key == "conditions" {
			return
		}
		at = slices.Concat(object.StatusPath, at)
		if !revision.SameInSchema(rgd.Definition, earlier, at) || slices.ContainsFunc(rgd.Graph.ReadByStatus(at), ip.recomputed.Has) {
			changes = append(changes, delta.Change{Path: at, Live: field.Unknown, Desired: field.Unknown})
		}
	})
	return changes
}

// staysUnnamed reports whether a node's object names were unknown in the prior state too, and none of its inputs has changed.
func (ip *instancePlanner) staysUnnamed(node graph.NodeResult) bool {
	id := node.Node.ID
	if !ip.sameInPriorState(id) || slices.ContainsFunc(node.Node.DependsOn, ip.recomputed.Has) || object.InstanceChange(ip.live, ip.instance.Object) != "" ||
		!slices.ContainsFunc(ip.planner.source.prior.Unnamed[ip.key], func(n *graph.Node) bool { return n.ID == id }) {
		return false
	}
	ip.planner.server.noteUnchecked("the objects of the unchanged node %s of %s, because their names are known only in a cluster", id, ip.plan.Graph)
	return true
}

// addUnnamed adds an entry for each node whose earlier object names are unknown, and which is now dropped or rendered.
func (ip *instancePlanner) addUnnamed(a *assess.Assessment) {
	if ip.earlierDefinition() == nil {
		return
	}
	for _, earlier := range ip.planner.source.prior.Unnamed[ip.key] {
		entry := api.ObjectPlan{Action: api.ActionDelete, Node: earlier.ID, Object: object.KindRef(earlier.Kind.GVK)}
		switch node := a.Walk.Node(earlier.ID); {
		case node == nil || node.State == graph.Excluded:
			entry.Message, entry.Risk = "the node no longer declares any objects; the names of its existing objects are known only in a cluster", riskOfDeletingKind(earlier.Kind)
		case node.Rendered:
			entry.Action, entry.Message = api.ActionUnknown, "the names of the node's existing objects are known only in a cluster"
		default:
			continue
		}
		ip.add(entry, assess.Hold{})
	}
}

// addUntried adds an entry for each dropped or edited node that the generated instances switch off, as real instances may have it.
func (ip *instancePlanner) addUntried(a *assess.Assessment) {
	prior := ip.planner.source.prior
	if prior == nil || !prior.Generated[ip.key] {
		return
	}
	isFirst := !slices.ContainsFunc(ip.planner.source.keys, func(key object.Key) bool { return key.Kind == ip.key.Kind && key.Compare(ip.key) < 0 })
	for _, earlier := range ip.baseline.Graph.Nodes() {
		if earlier.External || !isFirst || prior.WasTried(ip.key.Kind, earlier.ID) {
			continue
		}
		entry := api.ObjectPlan{Action: api.ActionDelete, Node: earlier.ID, Object: object.KindRef(earlier.Kind.GVK), Cause: api.CauseDefinition}
		switch node := a.Walk.Node(earlier.ID); {
		case node == nil || node.Node.External:
			entry.Message, entry.Risk = "the RGD no longer has this node, which real instances may include", riskOfDeletingKind(earlier.Kind)
		case !ip.sameInPriorState(earlier.ID):
			entry.Action, entry.Message = api.ActionUnknown, "the node is edited, but no generated instance includes it; add an instance that includes it with -f"
		default:
			continue
		}
		ip.add(entry, assess.Hold{})
	}
}
