// Package offline implements the commands that need no cluster, and loads the fixtures and prior states of simulations.
package offline

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// Inspect returns an evaluator over the objects that [Render] produces for the single selected instance.
func Inspect(ctx context.Context, opts api.Options) (api.Evaluator, error) {
	in, err := read(ctx, input.Request{Options: opts})
	if err != nil {
		return nil, err
	}
	key, err := in.set.Selection.Only(in.keys)
	if err != nil {
		return nil, err
	}
	return in.instance(ctx, in.set.Selection.Documents[key].Object).Evaluator(ctx, assess.ForRender(asTemplate), nil)
}

// Shapes returns the graphs in the documents, as a forest without instances.
func Shapes(ctx context.Context, opts api.Options) (*api.Forest, error) {
	in, err := read(ctx, input.Request{Options: opts})
	if err != nil {
		return nil, err
	}
	forest := &api.Forest{}
	for _, rgd := range in.chosen {
		forest.Graphs = append(forest.Graphs, rgd.Shape())
	}
	return forest, nil
}

// A workspace is the user's documents, compiled.
type workspace struct {
	opts   api.Options
	set    *input.Set
	chosen []*definition.Compiled
	graphs map[schema.GroupKind]*definition.Compiled
	keys   []object.Key
	files  assess.Files
	mask   mask.Mask
}

func newWorkspace(ctx context.Context, opts api.Options, set *input.Set) *workspace {
	in := &workspace{opts: opts, set: set, keys: object.SortedKeys(set.Selection.Documents), mask: mask.New(opts)}
	in.chosen, in.graphs = set.Compile(ctx)
	return in
}

// allExist is the [input.Request.Existing] of a command that takes every instance in its input to exist already.
func allExist(object.Key) bool { return true }

// read loads the documents, and returns an error if they have mistakes.
func read(ctx context.Context, request input.Request) (*workspace, error) {
	in, err := load(ctx, request)
	if err != nil {
		return nil, err
	}
	return in, check(ctx, in.set, in.opts)
}

func load(ctx context.Context, request input.Request) (*workspace, error) {
	request.Options, request.StandIns = api.WithDefaults(request.Options), true
	set, err := input.Load(ctx, request)
	if err != nil {
		return nil, err
	}
	in := newWorkspace(ctx, request.Options, set)
	objects := make([]*unstructured.Unstructured, len(in.opts.Documents))
	for i, doc := range in.opts.Documents {
		objects[i] = object.Wrap(withUnknowns(doc.Object.Object))
	}
	in.files = assess.NewFiles(in.opts.Namespace, objects...)
	return in, nil
}

func (in *workspace) instance(ctx context.Context, given *unstructured.Unstructured) assess.Instance {
	return assess.Instance{
		Object: asCreated(given), Compiled: in.graphs[object.KeyOf(given).Kind].For(ctx, nil, given), Store: in.files,
		Existence: assess.NotInCluster, AssumeCRDs: true, BaseMask: in.mask,
	}
}

// check returns an error if the command cannot continue with its input. Otherwise it passes the warnings to opts.Warn.
func check(ctx context.Context, set *input.Set, opts api.Options) error {
	ignored, err := set.Check(ctx)
	if err := cmp.Or(err, set.Selection.CheckFound(object.SortedKeys(set.Selection.Documents))); err != nil || opts.Warn == nil {
		return err
	}
	for _, warning := range append(ignored, set.Objections(ctx)...) {
		opts.Warn(warning)
	}
	return nil
}

// asCreated returns the instance without a deletionTimestamp, and with unknown values for missing server-set metadata.
func asCreated(instance *unstructured.Unstructured) *unstructured.Unstructured {
	content := object.MetadataPath("deletionTimestamp").Without(instance.Object)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp"} {
		if field.At[any](content, "metadata", name) == nil {
			content = object.MetadataPath(name).With(content, field.Unknown)
		}
	}
	return object.Wrap(content)
}

// withUnknowns turns the "(known after apply)" that [Render] prints back into unknown values.
func withUnknowns(content map[string]any) map[string]any {
	draft := field.Draft{Object: content}
	field.Leaves(content, func(at field.Path, value any) {
		if value == api.KnownAfterApply {
			draft.Set(at, field.Unknown)
		}
	})
	return draft.Object
}
