// Package offline holds the commands that need no cluster.
package offline

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// Validate returns every mistake and warning in the documents, in order.
func Validate(opts api.Options) []api.Diagnostic {
	ctx := context.Background()
	set, err := definition.Load(ctx, definition.Request{Options: opts})
	if err != nil {
		return []api.Diagnostic{{Severity: api.SeverityError, Message: err.Error()}}
	}
	diagnostics := set.Diagnostics(ctx)
	if set.Unselected != nil && api.Invalid(diagnostics) == nil {
		diagnostics = slices.Insert(diagnostics, 0, api.Diagnostic{Severity: api.SeverityError, Message: set.Unselected.Error()})
	}
	return diagnostics
}

// Render returns the children of the instances in the documents, as their
// templates give them. The other documents stand in for live objects.
func Render(ctx context.Context, opts api.Options) (*api.Rendering, error) {
	in, err := read(ctx, opts)
	if err != nil {
		return nil, err
	}
	rendering := &api.Rendering{Instances: len(in.keys)}
	for _, b := range in.chosen {
		rendering.CRDs = append(rendering.CRDs, b.DesiredCRD())
	}
	for _, key := range in.keys {
		instance := in.instance(ctx, key)
		instance.ShowSecrets = true
		if why := instance.Newer(); why != "" {
			rendering.Skipped = append(rendering.Skipped, api.SkippedNode{Instance: key.String(), Failed: true, Message: why})
			continue
		}
		add(rendering, instance, instance.Assess(ctx, survey.View{Observe: asTemplate, Speculate: true, Thorough: true}))
	}
	return rendering, ctx.Err()
}

// Inspect returns an evaluator over what [Render] makes of the one selected instance.
func Inspect(ctx context.Context, opts api.Options) (api.Evaluator, error) {
	in, err := read(ctx, opts)
	if err != nil {
		return nil, err
	}
	key, err := in.set.Selection.Only(in.keys)
	if err != nil {
		return nil, err
	}
	in.chosen, in.graphs = in.set.CompileToShow(ctx)
	instance := in.instance(ctx, key)
	instance.ShowSecrets = opts.ShowSecrets
	return instance.Evaluator(ctx, survey.View{Observe: asTemplate}, nil)
}

// Shapes returns the graphs in the documents, as a forest without instances.
func Shapes(ctx context.Context, opts api.Options) (*api.Forest, error) {
	in, err := read(ctx, opts)
	if err != nil {
		return nil, err
	}
	forest := &api.Forest{}
	for _, b := range in.chosen {
		forest.Graphs = append(forest.Graphs, b.Shape())
	}
	return forest, nil
}

// An input is documents that have passed their check.
type input struct {
	set    *definition.Set
	chosen []*definition.Blueprint
	graphs map[schema.GroupKind]*definition.Blueprint
	keys   []object.Key
	files  survey.Files
}

func read(ctx context.Context, opts api.Options) (*input, error) {
	opts = api.WithDefaults(opts)
	set, err := definition.Load(ctx, definition.Request{Options: opts, StandIns: true})
	if err != nil {
		return nil, err
	}
	if err := check(ctx, set, opts); err != nil {
		return nil, err
	}
	in := &input{set: set, keys: object.SortedKeys(set.Selection.Documents), files: survey.Files{Namespace: opts.Namespace}}
	in.chosen, in.graphs = set.Compile(ctx)
	for _, doc := range opts.Documents {
		in.files.Objects = append(in.files.Objects, doc.Object)
	}
	return in, nil
}

func (in *input) instance(ctx context.Context, key object.Key) survey.Instance {
	given := in.set.Selection.Documents[key].Object
	return survey.Instance{Object: asCreated(given), Blueprint: in.graphs[key.Kind].For(ctx, nil, given), Store: in.files, Invented: true, AssumeCRDs: true}
}

// check returns why a command cannot go on with its input, and else passes on the warnings.
func check(ctx context.Context, set *definition.Set, opts api.Options) error {
	ignored, err := set.Check(ctx)
	if err := cmp.Or(err, set.Selection.CheckFound(object.SortedKeys(set.Selection.Documents))); err != nil || opts.Warn == nil {
		return err
	}
	for _, warning := range append(ignored, set.Objections(ctx)...) {
		opts.Warn(warning)
	}
	return nil
}

// asCreated returns an instance that is not being deleted, and whose missing
// server metadata is unknown.
func asCreated(instance *unstructured.Unstructured) *unstructured.Unstructured {
	content := object.MetadataPath("deletionTimestamp").Without(instance.Object)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp"} {
		if value, _ := object.MetadataPath(name).Get(content); value == nil {
			content = object.MetadataPath(name).With(content, field.Unknown)
		}
	}
	return object.Wrap(content)
}

// asTemplate shows dependents a child without kro's labels, laid over its stand-in.
func asTemplate(_ context.Context, c *survey.Child) graph.Observed {
	return survey.Forecast(survey.ChildApplier(c.Kind()), c.Rendered.Object, object.Unwrap(c.Live))
}

func add(rendering *api.Rendering, instance survey.Instance, a *survey.Assessment) {
	for _, node := range a.Walk.Nodes {
		missing := node.Node.External && slices.ContainsFunc(node.Outcomes, func(o graph.Outcome) bool { return o.Observed.Object == nil })
		if failed := node.State == graph.Broken; failed || missing || !survey.IsDecided(node) {
			rendering.Skipped = append(rendering.Skipped, api.SkippedNode{
				Position: instance.Blueprint.Definition.Position(node.Path),
				Instance: instance.Key().String(), Node: node.Node.ID, Failed: failed, Message: node.Why,
			})
		}
		if node.Node.External {
			continue
		}
		for _, outcome := range node.Outcomes {
			rendering.Objects = append(rendering.Objects, object.Wrap(a.Mask.Object(outcome.Child.Object)))
		}
	}
}
