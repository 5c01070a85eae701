package assess

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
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
