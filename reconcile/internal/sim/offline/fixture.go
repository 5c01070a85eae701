package offline

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/admission"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// A Fixture is what a cluster holds before any instance is created: RGDs, CRDs and other objects. It is immutable.
type Fixture struct {
	Options api.Options
	Mask    mask.Mask
	// Graphs holds the RGDs in order, each compiled for the version of kro to simulate.
	Graphs   []*definition.Compiled
	StandIns assess.Files
	// Refusal, if set, is the reason why kro would reject the upgrade from the earlier fixture's RGDs.
	Refusal error

	input *workspace
}

// NewFixture compiles the documents in opts. If earlier is not nil, they replace its documents of the
// same name, and its other documents are kept.
func NewFixture(ctx context.Context, opts api.Options, earlier *Fixture) (*Fixture, error) {
	request := input.Request{Options: opts, Existing: allExist}
	if earlier != nil {
		request.Options.Documents, request.Before = input.Replacing(earlier.Options.Documents, opts.Documents), earlier.input.set
	}
	in, err := read(ctx, request)
	if err != nil {
		return nil, err
	}
	s := &Fixture{Options: in.opts, Mask: in.mask, input: in}
	for _, rgd := range in.chosen {
		s.Graphs = append(s.Graphs, rgd.As(rgd.KroVersion))
		if earlier != nil && s.Refusal == nil {
			resolved, _ := in.set.ResolveCRD(ctx, rgd) // it can only fail when it reads from a cluster
			s.Refusal = resolved.RefusalOfEdit()
		}
	}
	var objects []*unstructured.Unstructured
	for _, doc := range in.opts.Documents {
		objects = append(objects, doc.Object)
	}
	s.StandIns = assess.NewFiles(in.opts.Namespace, objects...)
	return s, nil
}

// Graph returns the RGD that defines a kind, or nil.
func (s *Fixture) Graph(kind schema.GroupKind) *definition.Compiled {
	if i := slices.IndexFunc(s.Graphs, func(rgd *definition.Compiled) bool { return rgd.GroupKind() == kind }); i >= 0 {
		return s.Graphs[i]
	}
	return nil
}

// Admit returns the result of applying a child to old, which may be nil, and the reasons why a server would reject it.
func (s *Fixture) Admit(ctx context.Context, c *assess.Child, old map[string]any) (map[string]any, []crd.Violation) {
	return c.Admit(s.input.set.Admitter(ctx, c.Kind().GVK), c.Desired(), old)
}

// Misfits returns the fields of a partial object that its kind does not have, or that have the wrong type.
func (s *Fixture) Misfits(ctx context.Context, kind *kinds.Kind, part map[string]any) []crd.Violation {
	return admission.Misfits(kind, s.input.set.Admitter(ctx, kind.GVK), part)
}
