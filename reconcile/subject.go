package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// A subject is one instance, with the means to read what it declares and owns.
// Its methods never write.
type subject struct {
	*session
	blueprint *blueprint
	sources   *childSources
	reader    *reader
	memory    *memory

	key      objectKey
	instance *unstructured.Unstructured
	// invented is set if the instance does not exist yet, and holds unknown values.
	invented bool
	// trustMisses takes a child that is not in the cache for absent. That is
	// safe where a create-only apply follows.
	trustMisses bool
	// planned, if set, lays what a plan will do over what a reference finds.
	planned func(graph.Reference, []map[string]any) []map[string]any
}

// ownerLabels returns the labels that the instance must have.
func (s *subject) ownerLabels() map[string]string {
	return applyset.OwnerLabels(s.blueprint.ownerName(), s.instance.GetLabels(), s.blueprint.crdLabels())
}

// asManaged returns the instance as it is once a pass has marked it.
func (s *subject) asManaged() *unstructured.Unstructured {
	managed := wrap(withEntries(s.instance.Object, "labels", s.ownerLabels(), map[string]string{applyset.LabelID: s.reader.id}))
	if !hasFinalizer(managed) {
		managed.SetFinalizers(append(managed.GetFinalizers(), applyset.Finalizer))
	}
	return managed
}

// A walked is a walk of the graph and what was found of each child.
type walked struct {
	*graph.Result
	findings map[objectKey]*finding
	// ordered holds the same findings in dependency order.
	ordered []*finding
	// unread holds, by node, why a reference could not be read.
	unread map[string]error
	// asLive walks again, over the live objects as they are.
	asLive func() walked
}

type walkOptions struct {
	// visit says what a child looks like to its dependents.
	visit func(context.Context, *finding) graph.Observed
	// speculate goes on past what is not ready.
	speculate bool
	// parallel is worth setting where visit sends requests.
	parallel bool
}

// walk renders the graph, and compares each child with its live object before visiting it.
func (s *subject) walk(ctx context.Context, opts walkOptions) walked {
	instance := s.asManaged()
	shared := applyset.ChildLabels(instance, applyset.Label(instance, applyset.LabelVersion))
	w := walked{findings: map[objectKey]*finding{}, unread: map[string]error{}}
	w.asLive = sync.OnceValue(func() walked { return s.walk(ctx, walkOptions{visit: asItIs, speculate: true}) })
	var mu sync.Mutex

	options := graph.WalkOptions{Forecast: s.invented, Speculate: opts.speculate, ShowSecrets: s.opts.ShowSecrets}
	options.Reference = func(ctx context.Context, ref graph.Reference) ([]map[string]any, error) {
		objects, err := s.reference(ctx, ref)
		if err != nil {
			mu.Lock()
			w.unread[ref.Node.ID] = err
			mu.Unlock()
		}
		return objects, err
	}
	options.Child = func(ctx context.Context, child graph.Child) graph.Observed {
		f := &finding{child: child, key: keyOf(wrap(child.Object)), shared: shared}
		mu.Lock()
		first := w.findings[f.key]
		if first == nil {
			w.findings[f.key] = f
		}
		mu.Unlock()
		if first != nil {
			return graph.Observed{Err: twinError{first.child.Node.ID}}
		}
		s.inspect(ctx, f)
		return f.leftStanding(opts.visit(ctx, f))
	}
	if opts.parallel {
		options.Parallel = s.instanceShare()
	}
	w.Result = s.blueprint.graph.Walk(ctx, s.blueprint.normalized(instance), options)

	for _, node := range w.Nodes {
		for _, member := range node.Members {
			if f := w.findingOf(node.Node, member); f != nil {
				w.ordered = append(w.ordered, f)
			}
		}
	}
	return w
}

// leftStanding shows dependents the live object of a child that cannot be
// changed, as kro does. Another instance's secrets are not shown.
func (f *finding) leftStanding(observed graph.Observed) graph.Observed {
	refused := f.needsApply() && observed.Err != nil && fault.IsRefusal(observed.Err)
	if f.live != nil && (refused || f.verdict == taken && len(f.kind().Sensitive) == 0) {
		return graph.Observed{Object: f.live.Object, Err: observed.Err, Stands: true}
	}
	return observed
}

// findingOf returns nil for a reference, and for a twin.
func (w walked) findingOf(node *graph.Node, member graph.Member) *finding {
	if f := w.findings[keyOf(wrap(member.Child.Object))]; f != nil && f.child.Node == node {
		return f
	}
	return nil
}

// A twinError says that two nodes render one object, and would overwrite each other for ever.
type twinError struct{ other string }

func (e twinError) Error() string {
	return fmt.Sprintf("the node %s declares the same object", e.other)
}

func (s *subject) reference(ctx context.Context, ref graph.Reference) ([]map[string]any, error) {
	objects, err := s.reader.others(ctx, roleReference, ref.Node.Kind, ref.Namespace, ref.Name, ref.Selector)
	if apierrors.IsForbidden(err) && ref.Selector == nil {
		object, failure := s.client.Get(ctx, objectKey{namespace: ref.Namespace, name: ref.Name}.at(ref.Node.Kind))
		if failure == nil {
			if s.reader.notify != nil {
				s.warnf("changes to the reference %s are not followed: %s", ref.Node.ID, fault.Describe(err))
			}
			if objects, err = nil, nil; object != nil {
				objects = append(objects, object)
			}
		}
	}
	found := make([]map[string]any, len(objects))
	for i, object := range objects {
		found[i] = object.Object
	}
	if s.planned != nil && err == nil {
		found = s.planned(ref, found)
	}
	return found, err
}

// errors returns what the walk's callbacks failed with.
func (w walked) errors() []error {
	all := slices.Collect(maps.Values(w.unread))
	for _, node := range w.Nodes {
		for _, member := range node.Members {
			if member.Observed.Err != nil {
				all = append(all, member.Observed.Err)
			}
		}
	}
	return all
}

func (w walked) failedWith(target error) bool {
	return slices.ContainsFunc(w.errors(), func(err error) bool { return errors.Is(err, target) })
}

// incomplete returns the first node that keeps the walk from being one to prune by.
func (w walked) incomplete() *graph.NodeResult {
	for i, node := range w.Nodes {
		held := node.HeldBy != "" && node.State != graph.Excluded
		if held || node.State == graph.Failed || node.State != graph.Excluded && !node.Rendered {
			return &w.Nodes[i]
		}
	}
	return nil
}

// blocker returns a node whose expression fails on what exists now. Nothing may
// be applied then. One that only fails on what this pass will make of a child
// stops the pass when it gets there, as it does in kro.
func (w walked) blocker() *graph.NodeResult {
	for i, node := range w.Nodes {
		if node.State == graph.Broken && !node.BreaksLate && node.HeldBy == "" && w.breaksOnLive(node.Node.ID) {
			return &w.Nodes[i]
		}
	}
	return nil
}

func (w walked) breaksOnLive(id string) bool {
	return !slices.ContainsFunc(w.ordered, (*finding).needsApply) || w.asLive().Node(id).State == graph.Broken
}

// inventory returns the kinds and namespaces of the children that the walk reached.
func (w walked) inventory(stored applyset.Inventory) applyset.Inventory {
	inventory := stored.Empty()
	for key, f := range w.findings {
		if f.verdict != unreadable {
			inventory = inventory.With(key.kind, key.namespace)
		}
	}
	return inventory
}
