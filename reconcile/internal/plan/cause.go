package plan

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// causes tells why the children of one instance differ, by assessing it again
// with one input at a time as it was.
type causes struct {
	instance survey.Instance
	// live is the instance in the cluster and baseline the cluster's graph, if
	// that is another. Either may be nil.
	live        *unstructured.Unstructured
	baseline    *definition.Blueprint
	withOrigins bool

	// oldInstance is the planned graph on the live instance, and oldBoth the baseline
	// on it. Each is nil where that input has not changed.
	oldInstance, oldBoth *survey.Walk
	walked               bool
}

// walkEarlier returns the walks with an input as it was, which it makes on first use.
func (c *causes) walkEarlier(ctx context.Context) []*survey.Walk {
	if !c.walked && c.live != nil {
		c.walked = true
		if object.InstanceChange(c.live, c.instance.Object) != "" {
			c.oldInstance = c.walkLive(ctx, c.instance.Blueprint)
		}
		if c.baseline != nil {
			c.oldBoth = c.walkLive(ctx, c.baseline)
		}
	}
	return slices.DeleteFunc([]*survey.Walk{c.oldBoth, c.oldInstance}, func(w *survey.Walk) bool { return w == nil })
}

func (c *causes) walkLive(ctx context.Context, b *definition.Blueprint) *survey.Walk {
	earlier := c.instance
	earlier.Blueprint, earlier.Object, earlier.Invented = b.Like(c.instance.Blueprint), c.live, false
	return earlier.Walk(ctx, survey.View{Observe: survey.AsForecast, Speculate: true, Absence: survey.Cached})
}

// blame returns the first input whose earlier state gives a walk that differs, or is empty.
func (c *causes) blame(ctx context.Context, differs func(*survey.Walk) bool) api.Cause {
	c.walkEarlier(ctx)
	switch {
	case c.live == nil || c.oldInstance != nil && differs(c.oldInstance):
		return api.CauseInstance
	case c.oldBoth != nil && differs(c.oldBoth):
		return api.CauseDefinition
	}
	return ""
}

// ofDelete tells why a member is no longer wanted, or is empty.
func (c *causes) ofDelete(ctx context.Context, orphan survey.Member) api.Cause {
	return c.blame(ctx, func(earlier *survey.Walk) bool { return earlier.Child(object.KeyOf(orphan.Live)) != nil })
}

// ofCreate tells why a child is absent, or is empty.
func (c *causes) ofCreate(ctx context.Context, child *survey.Child) api.Cause {
	cause := c.blame(ctx, func(earlier *survey.Walk) bool { return earlier.Child(child.Key) == nil })
	if cause == "" && c.wasDeleted(child) {
		return api.CauseDrift
	}
	return cause
}

// wasDeleted reports whether the last pass, with the same inputs, must have had a child that is absent.
func (c *causes) wasDeleted(child *survey.Child) bool {
	node, lastPass := child.Node(), lastWrite(c.live, applyset.UpdateManager)
	// Other objects, and the instance's own labels, change without a new generation.
	mayBeNew := c.instance.Blueprint.Graph.ReadsOwnMetadata() ||
		len(node.DependsOn) > 0 && (node.Collection || node.Conditional || child.Rendered.Origin(object.MetadataPath("name")).ReadsNodes)
	return object.State(c.live) == survey.StateActive && object.IsReconciled(c.live) && c.definitionStoodSince(lastPass) && !mayBeNew
}

// explain gives a shown change its cause and, if asked for, its origin.
func (c *causes) explain(ctx context.Context, m mask.Mask, child *survey.Child, change delta.Change, shown *api.Change) {
	var origin graph.Origin
	if change.Template != nil && !survey.IsOwnLabel(change.Path) {
		origin = child.Rendered.Origin(change.Template)
	}
	switch input := c.inputBehind(ctx, child, change); {
	case input != "":
		shown.Cause, shown.Unverified = input, false
	case shown.Unverified: // it may as well be a webhook's doing
		shown.Cause = api.CauseUnknown
	default:
		shown.Cause = c.withSameInputs(child, change, origin)
	}
	if c.withOrigins && origin.Path != nil {
		shown.Origin = &api.Origin{Position: c.instance.Blueprint.Definition.Position(origin.Path), Expression: m.Text(origin.Expression)}
		shown.Origin.Source = ""
		for _, input := range origin.Inputs {
			shown.Origin.Inputs = append(shown.Origin.Inputs, api.Input{Name: input.Name, Value: m.Text(input.Value)})
		}
	}
}

// inputBehind returns the input without whose change the field would be left as
// it is or set otherwise, if there is one.
func (c *causes) inputBehind(ctx context.Context, child *survey.Child, change delta.Change) api.Cause {
	sameChange := func(other delta.Change) bool {
		if other.Desired == nil && change.Desired == nil && other.Path.SameField(change.Path) && change.Path[len(change.Path)-1].IsIndex {
			return true // which item of a list goes depends on how the others line up
		}
		return other.Path.Overlaps(change.Path) &&
			(len(other.Path) != len(change.Path) || object.Digest(other.Desired) == object.Digest(localValue(child, change)))
	}
	return c.blame(ctx, func(w *survey.Walk) bool {
		earlier := w.Child(child.Key)
		return earlier == nil || !slices.ContainsFunc(earlier.Changes, sameChange)
	})
}

// localValue is what the local comparison wants at a change's path. The server's
// answer can be spelt otherwise, or rewritten.
func localValue(child *survey.Child, change delta.Change) any {
	if i := slices.IndexFunc(child.Changes, func(local delta.Change) bool { return slices.Equal(local.Path, change.Path) }); i >= 0 {
		return child.Changes[i].Desired
	}
	return change.Desired
}

// withSameInputs tells why a field differs where no planned input is behind it.
func (c *causes) withSameInputs(child *survey.Child, change delta.Change, origin graph.Origin) api.Cause {
	switch {
	case child.Action == survey.Adopt || child.Live == nil:
	case change.Manager != "" || change.Ours && !change.IsOwnWrite():
		return api.CauseDrift
	case !object.IsReconciled(c.live):
		if origin.ReadsInstance {
			return api.CauseInstance
		}
	case origin.ReadsNodes:
	case change.Ours:
		return api.CauseDefinition
	case c.definitionStoodSince(lastWrite(child.Live, applyset.ChildManager)):
		return api.CauseDrift
	}
	return api.CauseUnknown
}

// definitionStoodSince reports whether the definition in force is known, and is no newer than that.
func (c *causes) definitionStoodSince(t time.Time) bool {
	d := c.instance.Blueprint.Definition
	return d.InCluster() && d.Differs == (c.baseline != nil) && !d.Edited().After(t)
}

func lastWrite(live *unstructured.Unstructured, manager string) time.Time {
	return object.LastWrite(live, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
}
