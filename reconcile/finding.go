package reconcile

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
)

// A verdict is how a live object stands to what the graph declares.
type verdict int

const (
	// inSync is certain. Anything less is differs, even with no change to show.
	inSync verdict = iota
	differs
	absent
	// unmanaged exists and belongs to no instance.
	unmanaged
	// taken belongs to another instance.
	taken
	terminating
	unreadable
)

var errTerminating = errors.New("it is being deleted")

// A takenError says that another instance owns the object.
type takenError struct{ owner string }

func (e takenError) Error() string { return "belongs to " + e.owner }

// A finding is one child, compared with its live object.
type finding struct {
	child graph.Child
	key   objectKey
	// shared holds the labels that all children of the instance get.
	shared map[string]string

	// desired is exactly what an apply would send, preconditions aside.
	desired map[string]any
	digest  uint64
	live    *unstructured.Unstructured
	verdict verdict
	changes []delta.Change
	// err is why the object cannot be applied: it is taken, terminating or unreadable.
	err error
}

func (f *finding) kind() *kinds.Kind { return f.child.Node.Kind }

func (f *finding) ref() ObjectRef { return refTo(wrap(f.child.Object)) }

// needsApply reports whether there is something to do, and it may be done.
func (f *finding) needsApply() bool {
	return f.verdict == differs || f.verdict == absent || f.verdict == unmanaged
}

// asItIs shows dependents the live object.
func asItIs(_ context.Context, f *finding) graph.Observed {
	if f.verdict == taken {
		return graph.Observed{Err: f.err}
	}
	return graph.Observed{Object: content(f.live), Err: f.err}
}

// asForecast shows dependents what an apply would probably return.
func asForecast(ctx context.Context, f *finding) graph.Observed {
	switch {
	case !f.needsApply() || f.verdict == differs && len(f.changes) == 0:
		return asItIs(ctx, f)
	case f.live == nil:
		return forecastCreate(f.kind(), f.desired)
	}
	object := childApplier(f.kind()).Forecast(f.desired, f.live.Object)
	for _, name := range []string{"resourceVersion", "generation"} {
		object = metadataPath(name).With(object, field.Unknown)
	}
	return graph.Observed{Object: object, Forecast: true}
}

// forecastCreate knows a CRD's defaults, but not those of a built-in kind.
func forecastCreate(kind *kinds.Kind, desired map[string]any) graph.Observed {
	created := delta.MarkAllocated(kind, desired, childApplier(kind).Forecast(desired, nil))
	return graph.Observed{Object: created, Forecast: true, Open: kind.Builtin || kind.Schema == nil}
}

// inspect finds the child's live object and judges it.
func (s *subject) inspect(ctx context.Context, f *finding) {
	live, err := s.find(ctx, f)
	if err != nil {
		f.verdict, f.err, f.desired = unreadable, err, s.labelled(f, nil)
		return
	}
	s.judge(f, live)
	s.follow(ctx, f)
}

func (s *subject) owns(object *unstructured.Unstructured) bool {
	return applyset.Label(object, applyset.LabelPartOf) == s.reader.id
}

func (s *subject) find(ctx context.Context, f *finding) (*unstructured.Unstructured, error) {
	children, err := s.reader.children(ctx, s.sources, f.kind(), f.key.namespace)
	if err != nil {
		return nil, err
	}
	if live := children.Get(f.key.namespace, f.key.name); live != nil {
		return live, nil
	}
	if s.reader.follows(f.kind(), f.key) {
		found, err := s.reader.others(ctx, roleWanted, f.kind(), f.key.namespace, f.key.name, nil)
		if errors.Is(err, errSyncing) {
			return nil, err
		}
		if len(found) > 0 {
			return found[0], nil
		}
	}
	if s.trustMisses {
		return nil, nil
	}
	return s.client.Get(ctx, f.key.at(f.kind()))
}

// follow wakes the instance when an object changes that it wants, does not own
// and is not about to take.
func (s *subject) follow(ctx context.Context, f *finding) {
	if s.reader.notify == nil || s.sources.listOnly || f.live == nil || s.owns(f.live) || s.trustMisses && f.needsApply() {
		return
	}
	found, err := s.reader.others(ctx, roleWanted, f.kind(), f.key.namespace, f.key.name, nil)
	// The owner may have let go between our read and the subscription.
	if err == nil && (len(found) == 0 || versionOf(found[0]) != versionOf(f.live)) {
		s.memory.unsettled.Store(true)
	}
}

// judge compares the child with live, which is nil if there is none.
func (s *subject) judge(f *finding, live *unstructured.Unstructured) {
	f.live, f.changes, f.err = live, nil, nil
	f.desired = s.labelled(f, live)
	f.digest = digest(f.desired)

	owner := applyset.Label(live, applyset.LabelPartOf)
	known := s.memory.of(f.key)
	switch {
	case live == nil:
		f.verdict = absent
	case owner != "" && owner != s.reader.id:
		f.verdict, f.err = taken, takenError{applyset.Owner(live)}
	case isDeleting(live):
		f.verdict, f.err = terminating, errTerminating
	case known.confirms(f):
		f.verdict = inSync
	default:
		comparison := childApplier(f.kind()).Compare(f.desired, live.Object)
		f.changes = slices.DeleteFunc(comparison.Changes, known.isRewrite(f))
		onlyRewrites := len(f.changes) == 0 && len(comparison.Changes) > 0 && childApplier(f.kind()).Fixup(f.desired, live.Object) == nil
		f.verdict = differs
		if _, applied := delta.AppliedBy(applyset.ChildManager, live.Object); owner == "" && !applied && known.uid != live.GetUID() {
			f.verdict = unmanaged
		} else if comparison.InSync || onlyRewrites {
			f.verdict = inSync
		}
	}
}

// labelled returns the rendered child with kro's labels.
func (s *subject) labelled(f *finding, live *unstructured.Unstructured) map[string]any {
	own := map[string]string{applyset.LabelNode: f.child.Node.ID}
	if f.child.Node.Collection {
		own[applyset.LabelCollectionIndex] = strconv.Itoa(f.child.Index)
		own[applyset.LabelCollectionSize] = strconv.Itoa(f.child.Size)
	}
	if version := applyset.Label(live, applyset.LabelVersion); version != "" {
		own[applyset.LabelVersion] = version
	}
	object := withEntries(f.child.Object, "labels", f.shared, own)

	_, ordered := applyset.Annotation(live, applyset.AnnotationApplyOrder)
	if live == nil {
		_, ordered = applyset.Annotation(s.instance, applyset.AnnotationHash)
	}
	if ordered {
		object = withEntries(object, "annotations", map[string]string{applyset.AnnotationApplyOrder: strconv.Itoa(f.child.Node.ApplyOrder)})
	}
	return delta.Clean(object)
}
