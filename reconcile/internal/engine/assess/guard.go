package assess

import (
	"context"
	"errors"
	"fmt"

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
	// Immutable refuses a change that the API server would not let anyone undo. BeyondKro also refuses one that kro could not undo.
	Immutable, BeyondKro bool
	// Nested, if set, holds back a change to a nested instance that would cost it a child. It returns the instance as its own
	// reconciler sees it, which has no graph if that is not known.
	Nested func(context.Context, *unstructured.Unstructured) Instance

	depth int
}

// A guardError is the reason why a guard has stopped an apply.
type guardError struct {
	eventType       api.EventType
	reason, message string
}

func (e guardError) Error() string { return e.message }

func isGuardError(err error) bool { _, is := errors.AsType[guardError](err); return is }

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
		return guardError{api.EventConflict, "NotAdopted", "it exists and belongs to no instance: if it were adopted, it would be deleted at the hand-back"}
	case g.OtherTools && c.FormerOwner() != "":
		return guardError{api.EventConflict, "NotAdopted", "it belongs to " + c.FormerOwner() + "; --take-ownership adopts it all the same"}
	case c.Action != Update && c.Action != Adopt:
		return nil
	}
	if why := g.whyIrreversible(c); why != "" {
		return guardError{api.EventConflict, ReasonIrreversible, "not changed, because " + why + "; --force changes it all the same"}
	}
	var err error
	if c.loss, err = g.lossBelow(ctx, c); c.loss != "" {
		return guardError{api.EventWait, ReasonPruneHeld, "not changed, because the definition is a draft and " + c.loss + "; --prune allows that"}
	}
	return err
}

// whyIrreversible says why a hand-back could not undo an apply, or returns "". An apply that the server will refuse needs no undoing.
func (g Guards) whyIrreversible(c *Child) string {
	if !g.Immutable {
		return ""
	}
	applier, before := ChildApplier(c.Kind()), delta.Content(c.Kind(), c.Live.Object)
	after, refusals := c.Admit(nil, c.Desired(), c.Live.Object)
	if len(refusals) > 0 {
		return ""
	}
	if undoing := admission.Check(admission.Write{Kind: c.Kind(), Applied: before, Merged: c.Live.Object, Old: after}); len(undoing) > 0 {
		return "the hand-back could not undo it: " + undoing[0].Redacted().String()
	}
	if g.BeyondKro && c.Key.Kind != secretKind && !field.HasUnknown(after) && (applier.Fixup(c.Desired(), c.Live.Object) != nil || applier.Fixup(before, after) != nil) {
		return "kro could not undo it, and without the right to list ResourceGraphDefinitions neither could the hand-back"
	}
	return ""
}

// lossBelow says which child a nested instance would or may lose if it were applied, or returns "".
func (g Guards) lossBelow(ctx context.Context, c *Child) (string, error) {
	if g.Nested == nil || applyset.GraphOf(c.Live) == "" || field.HasUnknown(c.Desired()) { // the apply itself knows every value
		return "", nil
	}
	inner := g.Nested(ctx, c.Live)
	if inner.Compiled == nil || inner.Compiled.Graph == nil || !new(nesting.Descent).Enters(g.depth, true) {
		return "the graph " + applyset.GraphOf(c.Live) + " is not at hand to tell whether the change would delete one of its children", nil
	}
	inner.Object = object.Wrap(ChildApplier(c.Kind()).Forecast(c.Desired(), c.Live.Object))
	inner.Guards = Guards{Nested: g.Nested, depth: g.depth + 1}
	members, err := inner.LiveMembers(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot tell whether the change would delete one of its children: %w", err)
	}
	walk := inner.Walk(ctx, ForWatch(1))
	for _, m := range members {
		switch child := walk.Child(m.Key()); {
		case object.IsDeleting(m.Live):
		case child == nil && walk.MayWant(m.Node(), m.Key()):
			return fmt.Sprintf("the change may delete its child %s", m.Ref()), nil
		case child == nil:
			return fmt.Sprintf("the change would delete its child %s", m.Ref()), nil
		case child.Action == Unknown:
			return "", child.Err
		case child.loss != "":
			return fmt.Sprintf("in its child %s, %s", m.Ref(), child.loss), nil
		}
	}
	return "", nil
}
