package tree

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// addMembers lists members under their nodes, in dependency order as far as that is known.
func (b *builder) addMembers(ctx context.Context, members []assess.Member, state api.State) {
	members = slices.Clone(members)
	slices.SortStableFunc(members, func(a, b assess.Member) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Node(), b.Node()))
	})
	for _, m := range members {
		i := slices.IndexFunc(b.tree.Nodes, func(n api.NodeTree) bool { return n.ID == m.Node() })
		if i < 0 {
			node := api.NodeTree{NodeShape: api.NodeShape{ID: m.Node(), Kind: m.Live.GetKind()}, State: state}
			if g := b.instance.Compiled.Graph; g != nil && g.Node(m.Node()) != nil {
				node.NodeShape = definition.ShapeOf(g.Node(m.Node()))
			}
			i, b.tree.Nodes = len(b.tree.Nodes), append(b.tree.Nodes, node)
		}
		entry := b.object(ctx, m.Live, state)
		if m.Release != "" || m.Unwanted != "" && b.assessment.Phase != assess.TearingDown {
			entry.Why = append(entry.Why, describeRemoval(m))
		}
		// Without a graph there is no readyWhen, so the object's own status decides.
		b.addDescendants(ctx, &entry, m.Live, b.assessment.Phase == assess.Blocked && health.ProblemOf(m.Live).Text != "" || b.looksBelow(entry.Object))
		b.addHealth(&entry)
		// Replace the entry if an externalRef has already listed the object.
		b.tree.Nodes[i].Objects = append(slices.DeleteFunc(b.tree.Nodes[i].Objects, func(o api.ObjectTree) bool { return o.Object == entry.Object }), entry)
	}
}

func describeRemoval(m assess.Member) string {
	verb := "pruned"
	if m.Release != "" {
		verb = "released"
	}
	if m.Held.Holds() {
		verb += " once " + m.Held.Until
	}
	return "to be " + verb + ": " + m.Why()
}

// addBlocked lists the members of an instance whose RGD could not be read or cannot run.
func (b *builder) addBlocked(ctx context.Context, removal assess.Removal) {
	if b.isObserved() {
		b.addObserved(ctx, removal)
		return
	}
	var obstacles assess.Obstacles
	if failure, found := b.instance.RevisionFailure(); found {
		b.tree.State = assess.VerdictOf(b.assessment.Phase, assess.Obstacles{failure}).State
		b.evidence.reports[keyOf(b.tree, "")] = failure
		b.addMembers(ctx, removal.Members, api.StateUnserved)
		return
	} else if state, _ := b.instance.Compiled.GraphState(); state == api.GraphUnknown || b.instance.WhyUnsupported() != "" {
		obstacles, b.evidence.uncertain = assess.Obstacles{{State: api.StateNotVisible}}, true
	}
	b.tree.State = assess.VerdictOf(b.assessment.Phase, obstacles).State
	b.addMembers(ctx, removal.Members, b.tree.State)
	if stored := assess.DescribeStored(b.instance.Object); b.tree.State == api.StateNotVisible && stored != "" {
		trouble, _ := object.WorstCondition(b.instance.Object.Object)
		b.explain(b.assessment.DescribeProblem(health.Problem{Text: "its status is " + stored, Message: trouble.Message}))
	}
}

// isObserved reports whether only kro can run the instance's graph, and is not known to be gone.
func (b *builder) isObserved() bool {
	return b.instance.Compiled.IsLeftToKro() && b.forest.reconcilers != nil && b.forest.reconcilers.Kro().State != api.LivenessDead
}

// addObserved judges an instance by its stored status, its inventory and the health of its members.
func (b *builder) addObserved(ctx context.Context, removal assess.Removal) {
	findings := b.checkHealth(ctx)
	b.addMembers(ctx, removal.Members, api.StateReady)
	verdict := b.assessment.ObservedVerdict(removal)
	for _, o := range verdict.Reasons {
		if o.Message != "" {
			b.explain(o.Message)
		}
	}
	state := verdict.WithHealth(findings).State
	for i, node := range b.tree.Nodes {
		for j, entry := range node.Objects {
			if entry.Nested != nil && entry.Deleted.IsZero() {
				node.Objects[j].State = asChild(entry.Nested.State)
			}
			b.tree.Nodes[i].State = assess.WorseState(b.tree.Nodes[i].State, node.Objects[j].State)
		}
		if worst := b.tree.Nodes[i].State; verdict.State != api.StateSuspended && worst != api.StateDeleting || worst == api.StateDegraded {
			state = assess.WorseState(state, worst)
		}
	}
	if b.tree.State = state; verdict.State == api.StateSuspended {
		b.explain(loan.WhySuspended(b.instance.Object))
	}
}

// addTeardown describes what blocks the instance's deletion, and which nodes are queued behind it.
func (b *builder) addTeardown(ctx context.Context, removal assess.Removal) {
	queued := map[string]assess.Hold{}
	obstacles := removal.Carry(func(wave []assess.Member, held assess.Hold) []assess.Deletion {
		for _, m := range wave {
			queued[m.Node()] = held
		}
		return assess.Undeleted(wave)
	})
	terminating := slices.DeleteFunc(slices.Clone(obstacles), func(o assess.Obstacle) bool { return o.Reason != assess.ReasonFinalizer })
	failure := assess.LastFailure(b.instance.Object)

	b.tree.State = assess.VerdictOf(b.assessment.Phase, nil).State
	switch {
	case b.assessment.Phase == assess.Finalized:
		b.explain(object.DescribeDeletion(b.instance.Object))
	case len(terminating) > 0:
		for _, o := range terminating {
			b.explain(o.String())
		}
	case b.isObserved():
		b.explain(strings.TrimSuffix("kro is deleting its children: "+b.assessment.Quote(assess.StoredMessage(b.instance.Object)), ": "))
	case removal.Hold.Holds():
		b.explain("its children are not deleted until " + removal.Hold.Until)
	case failure != "" && object.State(b.instance.Object) == assess.StateDeleting:
		b.explain("deleting its children has " + b.assessment.Mask.Text(failure))
	case len(removal.Members) == 0:
		b.explain(object.DescribeDeletion(b.instance.Object) + "; no children are left: " + b.describeReconciler())
	default:
		b.explain("deletion of its children has not started: " + b.describeReconciler())
	}

	b.addMembers(ctx, removal.Members, api.StateWaiting)
	for i, node := range b.tree.Nodes {
		if slices.ContainsFunc(node.Objects, func(o api.ObjectTree) bool { return o.State == api.StateDeleting }) {
			b.tree.Nodes[i].State = api.StateDeleting
		} else if j := slices.IndexFunc(terminating, func(o assess.Obstacle) bool { return o.Node == queued[node.ID].By }); j >= 0 {
			b.tree.Nodes[i].Why = []string{"will be deleted after " + terminating[j].Object.String()}
		}
	}
}
