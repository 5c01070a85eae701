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

// An Assessment is how an instance stands and what is due. The parts that cost a
// further read or walk are methods. It is not safe for concurrent use.
type Assessment struct {
	Instance Instance
	Phase    Phase
	// Walk holds the nodes and children. It is nil in a phase that walks no graph.
	Walk *Walk
	// Halt, if set, keeps every child from being changed.
	Halt Hold
	// Obstacles holds the root causes, in the graph, of the instance not being ready.
	// [Removal.Carry] and [Assessment.Status] can add to them.
	Obstacles Obstacles
	// Owned is where the members can be. That is more than the stored inventory says
	// if, for one, kubectl replace has wiped it. Reach adds the children of the walk.
	Owned, Reach applyset.Inventory
	// Mask hides the secrets seen so far: [Assessment.Removal] adds to them. Secrets
	// holds the values of the instance's live Secrets.
	Mask    mask.Mask
	Secrets []any

	view View
	// spares, if set, takes members out of a teardown.
	spares func(Member) bool
	// These are made on first use.
	rehearsal, unchanged, speculation *Walk
}

// Assess works out what is due.
func (in Instance) Assess(ctx context.Context, view View) *Assessment {
	return in.assess(ctx, view, in.hidingKnown())
}

// Apply walks again for the instance as it now is, and assesses what is left. Apply
// takes each child's action and answers with the server's reply, which feeds the
// dependents, so one call covers every level. There must be no halt.
func (a *Assessment) Apply(ctx context.Context, instance *unstructured.Unstructured, parallel int, apply Observer) *Assessment {
	in := a.Instance
	in.Object = instance
	return in.assess(ctx, View{observer: apply, absence: a.view.absence, parallel: parallel, applies: true, earlier: a.Walk}, a.Mask)
}

func (in Instance) assess(ctx context.Context, view View, known mask.Mask) *Assessment {
	a := &Assessment{Phase: in.Phase(), Owned: in.inventory(), Mask: known, Instance: in, view: view}
	a.Reach = a.Owned
	if a.Phase == Converging || a.Phase == Suspended && view.thorough {
		a.walk(ctx)
	} else {
		a.Mask = in.Mask(ctx)
	}
	if a.Phase == TearingDown {
		a.hideLiveSecrets(ctx)
	}
	// A halted pass writes no inventory, so the search can wait.
	if in.HasLostInventory() && (a.Phase == TearingDown || a.Phase == Converging && !a.Halt.Holds() && !a.Walk.FailedWith(ErrSyncing)) {
		a.recoverInventory(ctx)
	}
	return a
}

func (a *Assessment) walk(ctx context.Context) {
	in, view := a.Instance, a.view
	a.Walk, a.view.earlier = in.Walk(ctx, view), nil
	a.Mask = a.Mask.WithRedactor(a.Walk.Redact)
	a.Reach = a.Reach.Union(a.Walk.Inventory)
	a.hideLiveSecrets(ctx)
	a.Obstacles = a.Walk.Obstacles(a.Mask)
	if !view.applies && !a.Walk.FailedWith(ErrSyncing) && !in.Compiled.KroVersion.GoesOnAfterFailure {
		a.Halt = a.findHalt(ctx)
	}
	if a.Halt.Holds() {
		// What is not ready will not be made so, and is not the cause.
		a.Obstacles = slices.DeleteFunc(a.Obstacles, func(o Obstacle) bool { return o.Reason == reasonNotReady })
	}
	a.Halt = cmp.Or(in.Hold, a.Halt)
	if a.Phase == Suspended {
		a.Halt = Suspension
	}
}

// findHalt looks for an expression that fails on what exists now. One that only fails
// on what a pass will make of a child stops that pass when it gets there, as it does in kro.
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

// looksAhead reports whether the walk went by objects that do not exist in that form yet.
func (a *Assessment) looksAhead() bool {
	return a.view.observer != nil && !a.view.applies && a.Walk.NeedsApply()
}

// AsPassed returns the walk that a pass ends with: one of the live objects if it is
// halted, and else one that goes no further than the replies to its applies lead.
func (a *Assessment) AsPassed(ctx context.Context) *Walk {
	if !a.Halt.Holds() || !a.looksAhead() {
		return a.Rehearse(ctx)
	}
	if a.unchanged == nil {
		a.unchanged = a.Instance.Walk(ctx, View{overlay: a.view.overlay, absence: Cached})
	}
	return a.unchanged
}

// speculate returns a walk that goes past what is not ready, for the names that it finds there.
func (a *Assessment) speculate(ctx context.Context) *Walk {
	switch {
	case a.Walk != nil && a.view.speculate:
		return a.Walk
	case a.speculation == nil:
		a.speculation = a.Instance.Walk(ctx, View{observer: AsForecast, overlay: a.view.overlay, speculate: true, absence: Cached})
	}
	return a.speculation
}

// Due returns the children that an apply is known to change.
func (a *Assessment) Due() []*Child {
	return slices.DeleteFunc(slices.Clone(a.Walk.Children), func(c *Child) bool { return !c.Action.IsChange() || c.Action == Update && len(c.KnownChanges()) == 0 })
}

// NeedsApply reports whether a child is to be applied, and nothing halts that.
func (a *Assessment) NeedsApply() bool { return !a.Halt.Holds() && a.Walk.NeedsApply() }

// WalkLive renders the graph from the live objects, past what is not ready, in whatever phase.
func (a *Assessment) WalkLive(ctx context.Context) *Walk {
	return a.Instance.Walk(ctx, View{overlay: a.view.overlay, speculate: true, absence: a.view.absence, parallel: a.view.parallel})
}
