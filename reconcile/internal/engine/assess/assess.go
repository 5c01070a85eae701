package assess

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// An Assessment holds the state of an instance and the actions that are due for it. Whatever needs
// another read or another walk of the graph is a method. It is not safe for concurrent use.
type Assessment struct {
	Instance Instance
	Phase    Phase
	// Walk holds the nodes and children. It is nil in a phase that does not walk the graph.
	Walk *Walk
	// Halt, if set, is the reason why no child may be changed.
	Halt Hold
	// Obstacles holds the root causes in the graph that keep the instance from being ready.
	// [Removal.Carry] and [Assessment.Status] can return more.
	Obstacles Obstacles
	// Owned holds the kinds and namespaces that existing members can be in. It is larger than the stored inventory if,
	// for example, kubectl replace has wiped that. Reach is Owned plus the kinds and namespaces of the walk's children.
	Owned, Reach applyset.Inventory
	// Mask hides the secrets seen so far; [Assessment.Removal] extends it. Secrets holds the values of the live Secrets.
	Mask    mask.Mask
	Secrets []any

	view View
	// skipMember, if set, selects the members that a teardown leaves alone.
	skipMember func(Member) bool
	// whyRemoved, if set, replaces the instance's deletion as the reason why a teardown removes members.
	whyRemoved string
	// These walks are computed on first use.
	nextPass, halted, speculation *Walk
}

// Assess reads the instance's live objects from its store, and decides which actions are due. It writes nothing.
func (in Instance) Assess(ctx context.Context, view View) *Assessment {
	return in.assess(ctx, view, in.maskKnownSecrets())
}

// Apply walks the graph again for the given state of the instance, and returns an assessment of what is left to
// do. It calls apply for each child, which takes the child's action and returns the server's response. Dependents
// are rendered from that response, so one call covers every level of the graph. The assessment must not be halted.
func (a *Assessment) Apply(ctx context.Context, instance *unstructured.Unstructured, parallel int, apply Observer) *Assessment {
	in := a.Instance
	in.Object = instance
	return in.assess(ctx, View{observer: apply, absence: a.view.absence, parallel: parallel, applies: true}, a.Mask)
}

func (in Instance) assess(ctx context.Context, view View, known mask.Mask) *Assessment {
	a := &Assessment{Phase: in.Phase(), Owned: in.inventory(), Mask: known, Instance: in, view: view}
	a.Reach = a.Owned
	if a.Phase == Converging || a.Phase == Suspended && view.anyPhase {
		a.walk(ctx)
	} else {
		a.Mask = in.Mask(ctx)
	}
	if a.Phase == TearingDown {
		a.hideLiveSecrets(ctx)
	}
	// A halted pass writes no inventory, so the search for lost members can wait.
	if in.HasLostInventory() && (a.Phase == TearingDown || a.Phase == Converging && !a.Halt.Holds() && !a.Walk.FailedWith(ErrSyncing)) {
		a.recoverInventory(ctx)
	}
	return a
}

func (a *Assessment) walk(ctx context.Context) {
	in, view := a.Instance, a.view
	a.Walk = in.Walk(ctx, view)
	a.Mask = a.Mask.WithRedactor(a.Walk.Redact)
	a.Reach = a.Reach.Union(a.Walk.Inventory)
	a.hideLiveSecrets(ctx)
	a.Obstacles = a.Walk.Obstacles(a.Mask)
	if !view.applies && !a.Walk.FailedWith(ErrSyncing) && !in.Compiled.KroVersion.GoesOnAfterFailure {
		a.Halt = a.findHalt(ctx)
	}
	if a.Halt.Holds() {
		// A halted pass applies nothing, so nodes that are not ready are a consequence and not a root cause.
		a.Obstacles = slices.DeleteFunc(a.Obstacles, func(o Obstacle) bool { return o.Reason == reasonNotReady })
	}
	a.Halt = cmp.Or(in.Hold, a.Halt)
	if a.Phase == Suspended {
		a.Halt = Suspension
	}
}

// findHalt returns a hold if an expression fails on the objects that exist now. An expression that only fails
// on the result of an apply does not halt the pass in advance: the pass stops when it gets there, as in kro.
func (a *Assessment) findHalt(ctx context.Context) Hold {
	live := sync.OnceValue(func() *Walk {
		if !a.looksAhead() {
			return a.Walk
		}
		return a.WalkLive(ctx)
	})
	for _, node := range a.Walk.Nodes {
		if node.State == graph.Broken && !node.BreaksLate && node.HeldBy == "" && live().Node(node.Node.ID).State == graph.Broken {
			return a.Walk.HoldBy(node.Node.ID)
		}
	}
	return Hold{}
}

// looksAhead reports whether the walk used predicted objects in place of live objects.
func (a *Assessment) looksAhead() bool {
	return a.view.observer != nil && !a.view.applies && a.Walk.NeedsApply()
}

// FinalWalk returns the walk that a real pass would end with. A halted pass sees only the live
// objects. Any other pass gets as far as the responses to its applies allow.
func (a *Assessment) FinalWalk(ctx context.Context) *Walk {
	if !a.Halt.Holds() || !a.looksAhead() {
		return a.NextPassWalk(ctx)
	}
	if a.halted == nil {
		a.halted = a.Instance.Walk(ctx, View{overlay: a.view.overlay, absence: Cached})
	}
	return a.halted
}

// speculate returns a walk that continues past nodes that are not ready, to learn the names of their dependents.
func (a *Assessment) speculate(ctx context.Context) *Walk {
	switch {
	case a.Walk != nil && a.view.speculate:
		return a.Walk
	case a.speculation == nil:
		a.speculation = a.Instance.Walk(ctx, ForInterim(a.view.overlay))
	}
	return a.speculation
}

// Due returns the children that an apply is known to change.
func (a *Assessment) Due() []*Child {
	return slices.DeleteFunc(slices.Clone(a.Walk.Children), func(c *Child) bool { return !c.Action.IsChange() || c.Action == Update && len(c.KnownChanges()) == 0 })
}

// NeedsApply reports whether some child needs an apply and the assessment is not halted.
func (a *Assessment) NeedsApply() bool { return !a.Halt.Holds() && a.Walk.NeedsApply() }

// WalkLive renders the graph from the live objects in any phase, and continues past nodes that are not ready.
func (a *Assessment) WalkLive(ctx context.Context) *Walk {
	return a.Instance.Walk(ctx, View{overlay: a.view.overlay, speculate: true, absence: a.view.absence, parallel: a.view.parallel})
}
