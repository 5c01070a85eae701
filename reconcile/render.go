package reconcile

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
)

// Render returns the children of the instances in the documents, as their
// templates give them, without kro's labels. The other documents stand in for
// live objects. It makes no request and masks nothing.
func Render(ctx context.Context, opts Options) (*Rendering, error) {
	c, compiler, err := chooseOffline(opts)
	diagnostics := slices.Concat(compiler.definitionDiagnostics(), compiler.inputDiagnostics())
	world := standIns{namespace: c.opts.Namespace}
	for _, doc := range opts.Documents {
		world.objects = append(world.objects, doc.Object)
	}
	if mistakes := invalid(inOrder(append(diagnostics, c.strayDiagnostics()...))); mistakes != nil {
		return nil, mistakes
	}
	if err == nil {
		err = c.absentTargets(sortedKeys(c.documents))
	}
	if err != nil {
		return nil, err
	}

	for _, doc := range c.strays {
		if opts.Warn != nil && !c.uses(doc.Object.GroupVersionKind().GroupKind()) {
			opts.Warn(c.stray(doc))
		}
	}
	rendering := &Rendering{Instances: len(c.documents)}
	for _, def := range c.chosen {
		rendering.CRDs = append(rendering.CRDs, compiler.compile(def).ownedCRD(nil))
	}
	for _, key := range sortedKeys(c.documents) {
		owner := compiler.compile(definitionOf(c.chosen, key.kind))
		if err := rendering.add(ctx, owner, c.documents[key].Object, world); err != nil {
			return nil, err
		}
	}
	return rendering, ctx.Err()
}

func (r *Rendering) add(ctx context.Context, owner *compiled, instance *unstructured.Unstructured, world standIns) error {
	admitter, err := owner.admitter()
	if err != nil {
		return err
	}
	object, _ := admitter.Normalize(instance.Object)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp"} {
		if value, _ := metadataPath(name).Get(object); value == nil {
			object = metadataPath(name).With(object, field.Unknown)
		}
	}
	key := keyOf(instance)
	object = withEntries(object, "labels", applyset.OwnerLabels(owner.Name, instance.GetLabels()),
		map[string]string{applyset.LabelID: applyset.ID(key.kind, key.namespace, key.name)})

	options := graph.WalkOptions{Child: world.child, Reference: world.reference, Forecast: true, Speculate: true, ShowSecrets: true}
	result := owner.graph.Walk(ctx, object, options)
	for _, node := range result.Nodes {
		missing := node.Node.External && slices.ContainsFunc(node.Members, func(m graph.Member) bool { return m.Observed.Object == nil })
		if node.State == graph.Broken || missing || !node.Rendered && node.State != graph.Excluded {
			r.Skipped = append(r.Skipped, SkippedNode{
				Position: owner.doc.position(node.Path, 0),
				Instance: key.String(), Node: node.Node.ID, Failed: node.State == graph.Broken, Message: node.Why,
			})
		}
		for _, member := range node.Members {
			if !node.Node.External {
				shown, _ := mask{off: true}.value(member.Child.Object, nil, nil, "").(map[string]any)
				r.Objects = append(r.Objects, wrap(shown))
			}
		}
	}
	return nil
}

// standIns are the objects that take the place of a cluster.
type standIns struct {
	objects []*unstructured.Unstructured
	// namespace is where an object is that names none.
	namespace string
}

// find returns the objects of a kind in a namespace, or in all, as a server would store them.
func (s standIns) find(kind *kinds.Kind, namespace string, match func(*unstructured.Unstructured) bool) []map[string]any {
	found := map[objectKey]map[string]any{}
	for _, object := range s.objects {
		if object.GroupVersionKind().GroupKind() != kind.GVK.GroupKind() || !match(object) {
			continue
		}
		stored := wrap(childApplier(kind).Forecast(object.Object, nil)).DeepCopy()
		for _, kept := range []field.Path{statusPath, metadataPath()} {
			if value, ok := kept.Get(object.DeepCopy().Object); ok {
				stored.Object = kept.With(stored.Object, value)
			}
		}
		if kind.Namespaced && stored.GetNamespace() == "" {
			stored.SetNamespace(s.namespace)
		}
		if namespace == "" || stored.GetNamespace() == namespace {
			found[keyOf(stored)] = stored.Object
		}
	}
	objects := make([]map[string]any, 0, len(found))
	for _, key := range sortedKeys(found) {
		objects = append(objects, found[key])
	}
	return objects
}

func (s standIns) child(_ context.Context, child graph.Child) graph.Observed {
	kind, key := child.Node.Kind, keyOf(wrap(child.Object))
	given := s.find(kind, key.namespace, func(o *unstructured.Unstructured) bool { return o.GetName() == key.name })
	if len(given) > 0 {
		return graph.Observed{Object: childApplier(kind).Forecast(child.Object, given[0]), Forecast: true}
	}
	return forecastCreate(kind, child.Object)
}

func (s standIns) reference(_ context.Context, ref graph.Reference) ([]map[string]any, error) {
	return s.find(ref.Node.Kind, ref.Namespace, func(o *unstructured.Unstructured) bool { return refers(ref, o) }), nil
}

// refers applies a reference's name or selector.
func refers(ref graph.Reference, object *unstructured.Unstructured) bool {
	if ref.Selector == nil {
		return object.GetName() == ref.Name
	}
	return ref.Selector.Matches(labels.Set(object.GetLabels()))
}

// offlineWalk is a walk with no live objects at all.
func offlineWalk(showSecrets bool) graph.WalkOptions {
	var nothing standIns
	return graph.WalkOptions{Child: nothing.child, Reference: nothing.reference, Forecast: true, Speculate: true, ShowSecrets: showSecrets}
}
