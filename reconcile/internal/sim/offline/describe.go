package offline

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/sample"
)

// Describe returns the API of the one chosen graph in the documents.
func Describe(ctx context.Context, opts api.Options) (*api.InstanceAPI, error) {
	opts.Warn = nil // the warnings are meant for the RGD's author
	in, err := read(ctx, input.Request{Options: opts, Existing: allExist})
	if err != nil {
		return nil, err
	}
	d, err := in.set.OnlyGraph()
	if err != nil {
		return nil, err
	}
	rgd := in.graphs[d.GroupKind()]
	return in.describe(ctx, rgd, rgd.Graph.CRD())
}

// DescribeServed returns the API of an RGD as the given CRD serves it. The RGD does not need to have compiled.
func DescribeServed(ctx context.Context, opts api.Options, set *input.Set, rgd *definition.Compiled, served *apiextensionsv1.CustomResourceDefinition) (*api.InstanceAPI, error) {
	return newWorkspace(ctx, api.WithDefaults(opts), set).describe(ctx, rgd, served)
}

func (in *workspace) describe(ctx context.Context, rgd *definition.Compiled, served *apiextensionsv1.CustomResourceDefinition) (*api.InstanceAPI, error) {
	admitter, err := crd.NewAdmitter(served)
	if err != nil {
		return nil, err
	}
	header := rgd.Definition.Header
	described := &api.InstanceAPI{Graph: rgd.Name(), APIVersion: header.GVK.GroupVersion().String(), Kind: header.GVK.Kind, Namespaced: header.Namespaced}
	if !in.opts.ShowSecrets {
		secret := assess.SecretFields(rgd)
		served, described.Hidden = crd.WithoutLiterals(served, func(l crd.Literal) bool { return secret.Overlaps(l.Field) })
	}
	described.Schema = crd.InstanceSchema(served)
	described.JSONSchema = crd.JSONSchema(described.Schema)

	// A violation in the instance outweighs any number in its children, which are only checked if the instance is valid.
	const ownWeight = 1_000_000
	faults := func(instance map[string]any) (found []string, weight int) {
		for _, v := range admitter.Check(instance, nil) {
			found = append(found, v.Redacted().String())
		}
		if len(found) > 0 || rgd.Graph == nil {
			return found, ownWeight * len(found)
		}
		r, resolved := newReview(in), object.Wrap(object.MetadataPath("namespace").With(instance, in.opts.Namespace))
		r.checkInstance(ctx, resolved, 0)
		for _, d := range r.findings {
			found = append(found, d.Node+": "+d.Message)
		}
		return found, len(found) + r.stuck
	}
	written := described.Schema.DeepCopy()
	delete(written.Properties, "status")
	written.Required = slices.Concat(written.Required, []string{"spec"})
	described.Example, described.Full = sample.Of(written, func(instance map[string]any) int { _, weight := faults(instance); return weight })
	described.Faults, _ = faults(described.Example)
	return described, ctx.Err()
}
