package assess

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/admission"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// ReasonIrreversible means that a draft would make a change that no hand-back can undo.
const ReasonIrreversible = "Irreversible"

// Guards name the applies that kro would make, and that a run makes only if the user asks for them. The zero value allows all.
type Guards struct {
	// OtherTools refuses to adopt an object that another tool manages, and Adoption refuses to adopt any object.
	OtherTools, Adoption bool
	// Irreversible refuses a change that no hand-back could undo. BeyondKro also refuses one that kro could not undo.
	Irreversible, BeyondKro bool
	// Earlier returns the walk that a hand-back would apply. It may be nil.
	Earlier func(context.Context) *Walk
	// Nested, if set, extends the guards to the children of a nested instance. It returns the instance as its own reconciler sees
	// it, which has no graph if that is not known. NestedLoss also holds back a change that would cost it a child.
	Nested     func(context.Context, *unstructured.Unstructured) Instance
	NestedLoss bool

	depth int
}

// A guardError is the reason why a guard has stopped an apply.
type guardError struct {
	eventType       api.EventType
	reason, message string
}

func (e guardError) Error() string { return e.message }

// FirstIrreversible returns the first change that a guard finds irreversible, also behind nodes that are not ready.
func (in Instance) FirstIrreversible(ctx context.Context) (_ Obstacle, found bool) {
	in.Resumed = true
	a := in.Assess(ctx, ForComparison())
	for _, c := range a.Walk.Children {
		if guarded, _ := errors.AsType[guardError](c.Err); guarded.reason == ReasonIrreversible {
			o := Failure(c.Err, a.Mask)
			o.Node, o.Object = c.Node().ID, c.Ref()
			return o, true
		}
	}
	return Obstacle{}, false
}

// WalkOnce returns a function for [Guards.Earlier], which walks the instance's graph when it is first called.
func (in Instance) WalkOnce() func(context.Context) *Walk {
	var once sync.Once
	var walk *Walk
	return func(ctx context.Context) *Walk {
		once.Do(func() { walk = in.Walk(ctx, ForWatch(1)) })
		return walk
	}
}

// FormerOwner names the tool that manages an object which is to be adopted, or returns "".
func (c *Child) FormerOwner() string {
	if c.Action != Adopt {
		return ""
	}
	return object.ManagingTool(c.Live, c.shared.instance.Object)
}

func (g Guards) check(ctx context.Context, c *Child) error {
	switch {
	case c.Action == Adopt && g.Adoption:
		return guardError{api.EventConflict, "NotAdopted", "not adopted: it already exists, and handing the instance back to kro would delete it"}
	case g.OtherTools && c.FormerOwner() != "":
		return guardError{api.EventConflict, "NotAdopted", "it belongs to " + c.FormerOwner() + "; pass --take-ownership to adopt it anyway"}
	case !c.Action.IsChange():
		return nil
	}
	if why := g.whyIrreversible(ctx, c); why != "" {
		return guardError{api.EventConflict, ReasonIrreversible, "not changed, because " + why + "; pass --force to change it anyway"}
	}
	return g.checkBelow(ctx, c)
}

// whyIrreversible says why a hand-back could not undo an apply, or returns "". An apply that the server will refuse needs no
// undoing, and neither does one to a child that the hand-back deletes.
func (g Guards) whyIrreversible(ctx context.Context, c *Child) string {
	if !g.Irreversible || c.Live == nil || applyset.Label(c.Live, applyset.LabelDraft) == applyset.DraftAdded {
		return ""
	}
	applier, before := c.Applier(), delta.Content(c.Kind(), c.Live.Object)
	after, refusals := c.Admit(nil, c.Desired(), c.Live.Object)
	if len(refusals) > 0 {
		return ""
	}
	if undoing := admission.Check(admission.Write{Kind: c.Kind(), Applied: before, Merged: c.Live.Object, Old: after}); len(undoing) > 0 {
		return "the change could not be undone when the instance is handed back: " + undoing[0].Redacted().String()
	}
	if lost := g.lostValues(ctx, c); len(lost) > 0 {
		return fmt.Sprintf("handing the instance back could not restore %s, which the RGD that kro runs does not declare", lost[0].Path)
	}
	if g.BeyondKro && c.Key.Kind != secretKind && !field.HasUnknown(after) && (applier.Fixup(c.Desired(), c.Live.Object) != nil || applier.Fixup(before, after) != nil) {
		return "kro has to restore this child when the instance is handed back, and could not undo the change"
	}
	return ""
}

// lostValues returns the live values that an apply would replace, and that the earlier definition does not declare.
func (g Guards) lostValues(ctx context.Context, c *Child) []delta.Change {
	applier := c.Applier()
	lost := applier.Lost(c.KnownChanges(), nil, c.Live.Object)
	if len(lost) == 0 || g.Earlier == nil { // the walk is made only if it can matter
		return lost
	}
	if earlier := g.Earlier(ctx).Child(c.Key); earlier != nil {
		return applier.Lost(c.KnownChanges(), earlier.Desired(), c.Live.Object)
	}
	return lost
}

// checkBelow applies the guards to what a nested instance's own reconciler would do after an apply of that instance.
func (g Guards) checkBelow(ctx context.Context, c *Child) error {
	if g.Nested == nil || field.HasUnknown(c.Desired()) { // the apply itself knows every value
		return nil
	}
	mayLose := g.NestedLoss && applyset.GraphOf(c.Live) != ""
	inner := g.Nested(ctx, object.Wrap(Forecast(c.Applier(), c.Desired(), object.Unwrap(c.Live)).Object))
	if inner.Compiled == nil || inner.Compiled.Graph == nil || !new(nesting.Descent).Enters(g.depth, true) {
		if mayLose {
			return heldForLoss("the change may delete one of its children (the RGD " + applyset.GraphOf(c.Live) + " could not be read)")
		}
		return nil
	}
	earlier := inner
	earlier.Object = c.Live
	g.depth, g.BeyondKro, g.Earlier = g.depth+1, true, nil
	if c.Live != nil {
		g.Earlier = earlier.WalkOnce()
	}
	inner.Existence, inner.Guards = ExistenceOf(c.Live), g

	walk := inner.Walk(ctx, ForWatch(1))
	for _, child := range walk.Children {
		if isError[guardError](child.Err) {
			return fmt.Errorf("not applied, because of its child %s: %w", child.Ref(), child.Err)
		}
		if child.Action == Unknown && !child.IsHidden() && !IsKindMissing(child.Err) {
			return child.Err
		}
	}
	if !mayLose {
		return nil
	}
	return inner.checkNoLoss(ctx, walk)
}

// checkNoLoss returns an error if a nested instance has a member that the walk does not declare.
func (in Instance) checkNoLoss(ctx context.Context, walk *Walk) error {
	members, err := in.LiveMembers(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether the change would delete one of its children: %w", err)
	}
	for _, m := range members {
		switch child := walk.Child(m.Key()); {
		case object.IsDeleting(m.Live):
		case child == nil && walk.MayWant(m.Node(), m.Key()):
			return heldForLoss(fmt.Sprintf("the change may delete its child %s", m.Ref()))
		case child == nil:
			return heldForLoss(fmt.Sprintf("the change would delete its child %s", m.Ref()))
		case child.Action == Unknown:
			return child.Err
		}
	}
	return nil
}

func heldForLoss(why string) error {
	return guardError{api.EventWait, ReasonPruneHeld, "not changed, because the RGD is a draft and " + why + "; pass --prune to allow the change"}
}
