package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/gitops"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// A source provides the RGDs and instances to plan, from a cluster or a prior state. Exactly one of session and prior is set.
type source struct {
	session *cluster.Session
	prior   *offline.PriorState

	// chosen holds the selected RGDs, and graphs all RGDs by kind. keys lists the selected instances, and live has those that exist.
	set         *input.Set
	chosen      []*definition.Compiled
	graphs      map[schema.GroupKind]*definition.Compiled
	keys        []object.Key
	live        map[object.Key]*unstructured.Unstructured
	newInstance func(context.Context, *definition.Compiled, *unstructured.Unstructured) assess.Instance
	// documents holds the instances that are to be applied.
	documents map[object.Key]api.Document
	// change is nil if reconcile applies the documents, and not a GitOps tool.
	change *input.Change
	// parallel limits how many children of one instance are predicted concurrently.
	parallel int
	warn     func(...string)
	mask     mask.Mask

	// usesFlux reports whether Flux applies any of the chosen RGDs or their instances.
	usesFlux func() bool

	lists answers[schema.GroupKind, []*unstructured.Unstructured]
}

func clusterSource(ctx context.Context, session *cluster.Session, opts api.DiffOptions) (*source, error) {
	if opts.Revision != 0 {
		doc, err := session.Revision(ctx, opts.Revision)
		if err != nil {
			return nil, err
		}
		session.AddDocuments(doc)
	}
	leniency := cluster.OnlyValid
	if overlooksBroken(opts) {
		leniency = cluster.AlsoInvalid
	}
	change := changeOf(opts)
	f, err := cluster.ListFor(ctx, session, change, leniency)
	if err != nil {
		return nil, err
	}
	return &source{
		session: session, set: f.Set, chosen: f.Chosen, graphs: f.Graphs, keys: f.Keys, live: f.Live, newInstance: f.Instance,
		documents: f.Set.Selection.Documents, change: change, parallel: session.InstanceShare(), warn: session.Warn, mask: session.Mask,
		usesFlux: sync.OnceValue(func() bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(f.Live)), gitops.IsManagedByFlux) ||
				slices.ContainsFunc(f.Chosen, func(rgd *definition.Compiled) bool {
					return gitops.IsManagedByFlux(rgd.Definition.Stored().Document.Object)
				})
		}),
	}, nil
}

func priorStateSource(prior *offline.PriorState, change *input.Change, opts api.DiffOptions) *source {
	return &source{
		prior: prior, set: prior.Set, chosen: prior.Chosen, graphs: prior.Graphs, keys: prior.Keys, live: prior.Live, newInstance: prior.Instance,
		documents: prior.Documents, change: change, mask: prior.Mask, usesFlux: func() bool { return false },
		warn: func(warnings ...string) {
			for _, warning := range warnings {
				if warning != "" && opts.Warn != nil {
					opts.Warn(api.Diagnostic{Severity: api.SeverityWarning, Message: warning})
				}
			}
		},
	}
}

// documentCauses returns the causes that stand for the user's documents: definition, instance, both or neither.
func (p *planner) documentCauses() (causes []api.Cause) {
	s := p.source
	if len(s.set.Given()) > 0 || slices.ContainsFunc(s.chosen, func(rgd *definition.Compiled) bool { return s.set.Selection.Reached[rgd.GroupKind()] }) {
		causes = append(causes, api.CauseDefinition)
	}
	if len(s.documents)+len(s.set.Selection.Removed) > 0 || p.opts.Promote > 0 {
		causes = append(causes, api.CauseInstance)
	}
	return causes
}

// selected returns a graph's live instances that are in scope.
func (s *source) selected(d *definition.Definition) (instances []*unstructured.Unstructured) {
	for _, key := range s.keys {
		if live := s.live[key]; live != nil && key.Kind == d.GroupKind() {
			instances = append(instances, live)
		}
	}
	return instances
}

// partlySelected returns the definitions that the documents affect, and that may have live instances out of scope.
func (s *source) partlySelected() []*definition.Definition {
	affected := slices.Clone(s.set.Given())
	for _, rgd := range s.chosen {
		if !rgd.Definition.FromFile && s.set.Selection.Reached[rgd.GroupKind()] {
			affected = append(affected, rgd.Definition)
		}
	}
	return slices.DeleteFunc(affected, func(d *definition.Definition) bool {
		rgd := s.graphs[d.GroupKind()]
		return s.prior != nil || s.set.Selection.CoversAll(d) && rgd.CRDState.Served || rgd != nil && !rgd.CRDState.Served && rgd.CRDState.OtherPlural == ""
	})
}

// allInstances returns a graph's live instances, in scope or not. It asks the server at most once.
// With an error, it returns the instances in scope.
func (s *source) allInstances(ctx context.Context, d *definition.Definition) ([]*unstructured.Unstructured, error) {
	if rgd := s.graphs[d.GroupKind()]; s.prior != nil || s.set.Selection.CoversAll(d) && rgd.CRDState.Served {
		return s.selected(d), nil
	}
	instances, err := s.lists.get(d.GroupKind(), func() ([]*unstructured.Unstructured, error) { return s.list(ctx, d, "") })
	if err != nil {
		return s.selected(d), err
	}
	return instances, nil
}

func (s *source) list(ctx context.Context, d *definition.Definition, namespace string) ([]*unstructured.Unstructured, error) {
	kind, rgd := d.InstanceKind(), s.graphs[d.GroupKind()]
	if rgd != nil && rgd.CRDState.OtherPlural != "" {
		kind.Plural = rgd.CRDState.OtherPlural
	}
	collection := cluster.At(kind, object.Key{Namespace: namespace})
	if rgd != nil && rgd.CRDState.Served {
		return s.session.ListCached(ctx, collection)
	}
	instances, err := s.session.Client.List(ctx, collection, "")
	if errors.Is(err, fault.ErrUnserved) {
		return nil, nil
	}
	return instances, err
}

// changeOf returns what a GitOps tool will apply, or nil if the user asks what reconcile -f would do with the documents.
func changeOf(opts api.DiffOptions) *input.Change {
	if opts.By == api.ActorReconcile && !opts.IsMerge() {
		return nil
	}
	return input.NewChange(opts)
}
