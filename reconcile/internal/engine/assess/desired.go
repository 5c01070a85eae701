package assess

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// desiredBeside returns what to apply, given a live object or nil. A release that may leave out empty
// optionals does so by a gate that we cannot see, so the live object has to tell.
func (c *Child) desiredBeside(live *unstructured.Unstructured) map[string]any {
	asRendered := c.marked(c.Rendered.Object, live)
	if live == nil || !c.family.instance.Compiled.KroVersion.MayOmitEmpty {
		return asRendered
	}
	if sparse := c.Rendered.WithoutEmpty(); sparse != nil {
		sparse = c.marked(sparse, live)
		if other := c.compareAs(sparse, live); other.InSync || len(other.Changes) < len(c.compareAs(asRendered, live).Changes) {
			return sparse
		}
	}
	return asRendered
}

// marked adds kro's labels and stamps, and keeps what another kro has added that our apply would drop.
func (c *Child) marked(rendered map[string]any, live *unstructured.Unstructured) map[string]any {
	own := map[string]string{applyset.LabelNode: applyset.AsLabel(c.family.instance.Compiled.KroVersion, c.Node().ID)}
	if c.Node().Collection {
		own[applyset.LabelCollectionIndex] = strconv.Itoa(c.Rendered.Index)
		own[applyset.LabelCollectionSize] = strconv.Itoa(c.Rendered.Size)
	}
	if version := applyset.Label(live, applyset.LabelVersion); version != "" {
		own[applyset.LabelVersion] = version
	}
	desired := object.WithLabels(rendered, c.family.labels, own)
	if stamps := c.stamps(); len(stamps) > 0 {
		desired = object.WithAnnotations(desired, stamps)
	}
	return delta.Clean(delta.Retain(applyset.ChildManager, desired, object.Unwrap(live), applyset.IsUnknownOnChild))
}

func (c *Child) stamps() map[string]string {
	in := c.family.instance
	return applyset.Stamps(in.Object, in.Compiled.KroVersion, c.Node().ID, c.Node().ApplyOrder())
}

// compareAs leaves the stamps out of the comparison.
func (c *Child) compareAs(desired map[string]any, live *unstructured.Unstructured) delta.Comparison {
	return ChildApplier(c.Kind()).Compare(withStampsOf(live.Object, desired), live.Object)
}

func withStampsOf(live, desired map[string]any) map[string]any {
	annotations := object.MetadataPath("annotations")
	for _, key := range applyset.StampKeys {
		if _, found := annotations.Key(key).Get(desired); found {
			desired = annotations.Key(key).Without(desired)
		}
	}
	return delta.Retain(applyset.ChildManager, delta.Clean(desired), live, isStampKey)
}

func isStampKey(key string) bool { return slices.Contains(applyset.StampKeys, key) }

// needsStamp reports whether kro would misplace the live child. The node can be told by its label.
func (c *Child) needsStamp() bool {
	for key, want := range c.stamps() {
		if got, found := applyset.Annotation(c.Live, key); got != want && (found || key != applyset.AnnotationNode) {
			return true
		}
	}
	return false
}

// wasReleased tells a release from the loss of labels alone: it takes kro's annotations too.
// Nothing tells them apart on a child that is to have none.
func (c *Child) wasReleased() bool {
	_, marks := applyset.Marks(c.Live)
	isMarked := func(obj *unstructured.Unstructured) bool {
		return slices.ContainsFunc(marks, func(key string) bool { _, found := applyset.Annotation(obj, key); return found })
	}
	return applyset.Label(c.Live, applyset.LabelInstanceID) == "" && !isMarked(c.Live) && isMarked(object.Wrap(c.Desired()))
}

// ChangesTo returns how the live object differs from the reply to its apply, stamps aside.
func (c *Child) ChangesTo(reply map[string]any) []delta.Change {
	annotations := object.MetadataPath("annotations")
	return slices.DeleteFunc(ChildApplier(c.Kind()).Between(c.Desired(), c.Live.Object, reply), func(change delta.Change) bool {
		return len(change.Path) == len(annotations)+1 && change.Path.HasPrefix(annotations) && isStampKey(change.Path[len(annotations)].Key)
	})
}

// WithoutStamps returns an object as it is shown.
func WithoutStamps(content map[string]any) map[string]any { return withStampsOf(nil, content) }
