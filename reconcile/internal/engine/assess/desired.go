package assess

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// desiredGiven returns what to apply, given the live object or nil. Some versions of kro omit empty optional values,
// depending on a feature gate that we cannot see. For those versions, it returns the form that is closer to the live object.
func (c *Child) desiredGiven(live *unstructured.Unstructured) map[string]any {
	asRendered := c.withBookkeeping(c.Rendered.Object, live)
	if live == nil || !c.shared.instance.Compiled.KroVersion.MayOmitEmpty {
		return asRendered
	}
	if sparse := c.Rendered.WithoutEmpty(); sparse != nil {
		sparse = c.withBookkeeping(sparse, live)
		if other := c.compareAs(sparse, live); other.InSync || len(other.Changes) < len(c.compareAs(asRendered, live).Changes) {
			return sparse
		}
	}
	return asRendered
}

// withBookkeeping adds kro's labels and annotations, and retains those from another version of kro that our apply would drop.
func (c *Child) withBookkeeping(rendered map[string]any, live *unstructured.Unstructured) map[string]any {
	own := map[string]string{applyset.LabelNode: applyset.AsLabel(c.shared.instance.Compiled.KroVersion, c.Node().ID)}
	if c.Node().Collection {
		own[applyset.LabelCollectionIndex] = strconv.Itoa(c.Rendered.Index)
		own[applyset.LabelCollectionSize] = strconv.Itoa(c.Rendered.Size)
	}
	if version := applyset.Label(live, applyset.LabelVersion); version != "" {
		own[applyset.LabelVersion] = version
	}
	if mark := applyset.Label(live, applyset.LabelDraft); mark != "" && applyset.Suspended(c.shared.instance.Object) && !c.shared.instance.Restores {
		own[applyset.LabelDraft] = mark
		rendered = c.Applier().Removable(rendered, live.Object)
	}
	desired := object.WithLabels(rendered, c.shared.labels, own)
	if stamps := c.stamps(); len(stamps) > 0 {
		desired = object.WithAnnotations(desired, stamps)
	}
	return delta.Clean(delta.Retain(applyset.ChildManager, desired, object.Unwrap(live), applyset.IsUnknownOnChild))
}

func (c *Child) stamps() map[string]string {
	in := c.shared.instance
	return applyset.Stamps(in.Object, in.Compiled.KroVersion, c.Node().ID, c.Node().ApplyOrder(in.Compiled.KroVersion))
}

// compareAs compares desired with live, and ignores the annotations in [applyset.StampKeys].
func (c *Child) compareAs(desired map[string]any, live *unstructured.Unstructured) delta.Comparison {
	return c.Applier().Compare(withStampsOf(live.Object, desired), live.Object)
}

var annotationsPath, labelsPath = object.MetadataPath("annotations"), object.MetadataPath("labels")

func withStampsOf(live, desired map[string]any) map[string]any {
	for _, key := range applyset.StampKeys {
		if _, found := applyset.Annotation(object.Wrap(desired), key); found {
			desired = annotationsPath.Key(key).Without(desired)
		}
	}
	return delta.Retain(applyset.ChildManager, delta.Clean(desired), live, isStampKey)
}

func isStampKey(key string) bool { return slices.Contains(applyset.StampKeys, key) }

// needsStamp reports whether one of kro's annotations is wrong or missing. The node annotation may be missing, as a label has it.
func (c *Child) needsStamp() bool {
	for key, want := range c.stamps() {
		if got, found := applyset.Annotation(c.Live, key); got != want && (found || key != applyset.AnnotationNode) {
			return true
		}
	}
	return false
}

// wasReleased reports whether the child was released, as opposed to having only lost its labels: a release also
// removes kro's annotations. For a child that gets no such annotations the two look the same, and it returns false.
func (c *Child) wasReleased() bool {
	_, marks := applyset.Marks(c.Live)
	isMarked := func(obj *unstructured.Unstructured) bool {
		return slices.ContainsFunc(marks, func(key string) bool { _, found := applyset.Annotation(obj, key); return found })
	}
	return applyset.Label(c.Live, applyset.LabelInstanceID) == "" && !isMarked(c.Live) && isMarked(object.Wrap(c.Desired()))
}

// ChangesTo returns the differences between the live object and the response to its apply, ignoring [applyset.StampKeys] and a draft's mark.
func (c *Child) ChangesTo(reply map[string]any) []delta.Change {
	return slices.DeleteFunc(c.Applier().Between(c.Desired(), c.Live.Object, reply), func(change delta.Change) bool {
		return keyIn(labelsPath, change.Path) == applyset.LabelDraft || isStampKey(keyIn(annotationsPath, change.Path))
	})
}

// keyIn returns the key of the entry that path names in the map at section, or "" if it names something else.
func keyIn(section, path field.Path) string {
	if len(path) != len(section)+1 || !path.HasPrefix(section) {
		return ""
	}
	return path[len(section)].Key
}

// WithoutStamps returns an object without the annotations in [applyset.StampKeys], for display.
func WithoutStamps(content map[string]any) map[string]any { return withStampsOf(nil, content) }
