package offline

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// A PriorState is a simulated cluster as earlier RGDs would have left it, together with the current
// documents to compare it with. Values that only a server decides are unknown in it. It is immutable.
type PriorState struct {
	// Set, Chosen and Graphs hold the current RGDs.
	Set    *input.Set
	Chosen []*definition.Compiled
	Graphs map[schema.GroupKind]*definition.Compiled
	// Keys holds the selected instances in order, Live those that existed, and Documents those that are new or edited.
	Keys      []object.Key
	Live      map[object.Key]*unstructured.Unstructured
	Documents map[object.Key]api.Document

	// Rendered holds each child as the earlier RGD rendered it. Unnamed holds each instance's nodes whose object names are unknown.
	Rendered map[object.Key]graph.Child
	Unnamed  map[object.Key][]*graph.Node
	// Shallow holds the instances that exceeded the nesting limits, so that only their own children were followed.
	Shallow map[object.Key]bool
	// Mask is the command's base mask.
	Mask mask.Mask
	// Generated holds the instances that were made up, because the input has none of their graph.
	Generated map[object.Key]bool
	// Gaps describes what cannot be concluded from the documents. Untried describes an edited RGD that has no instance even so, if any.
	Gaps    []string
	Untried string
	// BaseMistakes holds the errors of the earlier documents that could not be used at all.
	BaseMistakes []api.Diagnostic

	opts    api.Options
	change  *input.Change
	earlier map[schema.GroupKind]*definition.Compiled
	// standIns holds the documents that stand in for live objects. children holds the simulated children of each instance.
	standIns assess.Files
	children map[object.Key][]*unstructured.Unstructured
}

// SimulatePrior converges the instances under the RGDs of the base. If the base has no instance of a kind, those in opts are taken to exist.
func SimulatePrior(ctx context.Context, base *api.Base, change *input.Change, opts api.Options) (*PriorState, error) {
	p := &PriorState{
		opts: api.WithDefaults(opts), change: change, Mask: mask.New(opts), Graphs: map[schema.GroupKind]*definition.Compiled{},
		Live: map[object.Key]*unstructured.Unstructured{}, Documents: map[object.Key]api.Document{}, Rendered: map[object.Key]graph.Child{},
		Unnamed: map[object.Key][]*graph.Node{}, Shallow: map[object.Key]bool{}, Generated: map[object.Key]bool{},
		children: map[object.Key][]*unstructured.Unstructured{},
	}
	before, err := p.loadEarlier(ctx, input.WithNeeds(base.Documents, opts.Documents), opts.Documents)
	if err != nil {
		return nil, err
	}
	p.earlier = before.graphs
	if err := p.load(ctx, before.set, base); err != nil {
		return nil, err
	}
	for _, key := range p.Keys {
		if rgd, was := p.earlier[key.Kind], p.asItWas(key); rgd != nil && was != nil {
			p.simulate(ctx, rgd, was)
		}
	}
	p.generateMissing(ctx, before)
	return p, ctx.Err()
}

// loadEarlier loads the earlier documents. It leaves out a definition that has mistakes, which the change may be
// repairing. If the earlier documents have instances of it, the definition among substitutes takes its place.
func (p *PriorState) loadEarlier(ctx context.Context, documents, substitutes []api.Document) (*workspace, error) {
	before, err := load(ctx, input.Request{
		Options:  api.Options{Documents: documents, Namespace: p.opts.Namespace, KroVersion: p.opts.KroVersion, Limits: p.opts.Limits},
		Existing: allExist,
	})
	if err != nil {
		return nil, err
	}
	for _, rgd := range before.chosen {
		if mistakes := api.Mistakes(rgd.Diagnostics()); len(mistakes) > 0 {
			p.Gaps = append(p.Gaps, fmt.Sprintf("the RGD %s in the --from files could not run: %s", rgd.Name(), phrase.AndMore(mistakes[0].String(), len(mistakes))))
			isUnusable := func(doc api.Document) bool { return doc.Object == rgd.Definition.Document.Object }
			substitutes = slices.DeleteFunc(slices.Clone(substitutes), isUnusable)
			return p.loadEarlier(ctx, input.WithNeeds(slices.DeleteFunc(documents, isUnusable), substitutes), substitutes)
		}
	}
	// The earlier definitions have run, so the cluster's kro has all of their features.
	oldest := dialect.FirstThat(func(kro *dialect.Dialect) bool {
		return !slices.ContainsFunc(before.chosen, func(rgd *definition.Compiled) bool { return !rgd.IsKnownTo(kro) })
	})
	if requested, _ := dialect.Named(p.opts.KroVersion); requested == nil && oldest != dialect.Default {
		p.opts.KroVersion = oldest.Name
		return p.loadEarlier(ctx, documents, substitutes)
	}
	p.BaseMistakes = api.Mistakes(before.set.DocumentDiagnostics())
	return before, nil
}

// simulate converges an instance, and makes it a live one.
func (p *PriorState) simulate(ctx context.Context, rgd *definition.Compiled, instance *unstructured.Unstructured) {
	key, authored := object.KeyOf(instance), object.Authored(instance)
	content, descent := assess.DocumentApplier(rgd).Record(authored, asCreated(object.Wrap(authored)).Object), &nesting.Descent{}
	p.Live[key] = p.converge(ctx, rgd, content, descent, 0)
	if descent.Overran() {
		p.Live[key], p.Shallow[key] = p.converge(ctx, rgd, content, &nesting.Descent{Shallow: true}, 0), true
	}
}

func (p *PriorState) load(ctx context.Context, before *input.Set, base *api.Base) (err error) {
	// An unedited instance only has to fit the earlier schema. The plan reports it if the new schema invalidates it.
	unedited := func(key object.Key) bool {
		rgd, doc, was := p.earlier[key.Kind], p.Set.Selection.Documents[key], p.asItWas(key)
		return rgd != nil && was != nil && rgd.Accepts(doc) && object.Digest(object.Authored(was)) == object.Digest(object.Authored(doc.Object))
	}
	if p.Set, err = input.Load(ctx, input.Request{Options: p.opts, StandIns: true, Before: before, Change: p.change, Existing: unedited}); err != nil {
		return err
	}
	p.Keys = slices.SortedFunc(slices.Values(slices.Concat(object.SortedKeys(p.Set.Selection.Documents), object.SortedKeys(p.Set.Selection.Removed))), object.Key.Compare)
	if err := check(ctx, p.Set, p.opts); err != nil {
		return err
	}
	chosen, all := p.Set.Compile(ctx)
	for kind, rgd := range all {
		if p.Graphs[kind], err = p.Set.ResolveCRD(ctx, rgd); err != nil {
			return err
		}
	}
	for _, rgd := range chosen {
		p.Chosen = append(p.Chosen, p.Graphs[rgd.GroupKind()])
	}
	for key, doc := range p.Set.Selection.Documents {
		if !unedited(key) {
			p.Documents[key] = doc
		}
	}
	var standIns []*unstructured.Unstructured
	for _, doc := range p.opts.Documents {
		// What a reference could find is new if the base has others of its kind. Any other document stands for a live object.
		kind := object.KeyOf(doc.Object).Kind
		if p.someGraph(func(h graph.Header) bool { return h.UsesKind(kind) }) && (!p.change.HasBase(kind) || !p.someGraph(func(h graph.Header) bool { return slices.Contains(h.RefersTo, kind) })) {
			standIns = append(standIns, doc.Object)
		}
	}
	for _, doc := range base.Documents {
		if p.someGraph(func(h graph.Header) bool { return h.UsesKind(object.KeyOf(doc.Object).Kind) }) {
			standIns = append(standIns, doc.Object)
		}
	}
	p.standIns = assess.NewFiles(p.opts.Namespace, standIns...)
	return nil
}

// someGraph reports whether a current or an earlier graph passes a test.
func (p *PriorState) someGraph(test func(graph.Header) bool) bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Values(p.Graphs)), maps.Values(p.earlier)), func(rgd *definition.Compiled) bool { return test(rgd.Definition.Header) })
}

// asItWas returns a selected instance as it was before the change, or nil if it is new.
func (p *PriorState) asItWas(key object.Key) *unstructured.Unstructured {
	if !p.change.HasBase(key.Kind) {
		return p.Set.Selection.Documents[key].Object
	}
	return p.change.Edits(key.Kind, key.Namespace != "")[key].Before
}

// converge simulates reconciling an instance, records its children, and returns the instance with its status.
func (p *PriorState) converge(ctx context.Context, rgd *definition.Compiled, content map[string]any, descent *nesting.Descent, depth int) *unstructured.Unstructured {
	given := object.Wrap(content)
	key := object.KeyOf(given)
	instance := p.Instance(ctx, rgd, given)
	instance.AssumeCRDs, instance.Resumed = true, true
	var children []*unstructured.Unstructured
	a := instance.Assess(ctx, assess.ForPlan(func(ctx context.Context, c *assess.Child) graph.Observed {
		if c.Err != nil {
			return c.AsLive()
		}
		applier := c.Applier()
		observed := assess.Forecast(applier, c.Desired(), object.Unwrap(c.Live))
		observed.Object, observed.Presumed = applier.Record(c.Desired(), observed.Object), true
		if inner := p.earlier[c.Key.Kind]; inner != nil && descent.Enters(depth, false) {
			observed.Object = p.converge(ctx, inner, object.StatusPath.Without(observed.Object), descent, depth+1).Object
		}
		children, p.Rendered[c.Key] = append(children, object.Wrap(observed.Object)), c.Rendered
		return c.MarkSimulated(observed)
	}, nil, 0))
	if a.Phase != assess.Converging {
		return given
	}
	p.children[key], p.Unnamed[key] = children, nil
	for _, node := range a.Walk.Nodes {
		switch {
		case node.Node.External && node.Rendered && !slices.ContainsFunc(node.Outcomes, func(o graph.Outcome) bool { return o.Observed.Object != nil }):
			p.Gaps = append(p.Gaps, fmt.Sprintf("the externalRef %s of %s matches no object in the input: add the object with -f", node.Node.ID, rgd.Name()))
		case !node.Node.External && !assess.IsDecided(node) && node.State != graph.Broken:
			p.Unnamed[key] = append(p.Unnamed[key], node.Node)
		}
	}
	return a.ConvergedInstance(ctx)
}

// Instance returns a selected or nested instance, ready to be assessed against the prior state.
func (p *PriorState) Instance(ctx context.Context, rgd *definition.Compiled, instance *unstructured.Unstructured) assess.Instance {
	key := object.KeyOf(instance)
	files := p.standIns.For(key, p.children[key]...)
	return assess.Instance{Object: instance, Compiled: rgd.For(ctx, nil, instance), Store: files, Existence: assess.SimulatedStore, ByKro: true, BaseMask: p.Mask}
}
