package offline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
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
	// Gaps describes what cannot be concluded from the documents. Untried describes an edited RGD that has no instance, if any.
	Gaps    []string
	Untried string

	opts    api.Options
	earlier map[schema.GroupKind]*definition.Compiled
	// standIns holds the documents that stand in for live objects. children holds the simulated children of each instance.
	standIns assess.Files
	children map[object.Key][]*unstructured.Unstructured
}

// SimulatePrior converges the instances in opts under the earlier RGDs. An instance is assumed to be
// unchanged unless the earlier documents have it too.
func SimulatePrior(ctx context.Context, earlier []api.Document, opts api.Options) (*PriorState, error) {
	p := &PriorState{
		opts: api.WithDefaults(opts), Mask: mask.New(opts), Graphs: map[schema.GroupKind]*definition.Compiled{},
		Live: map[object.Key]*unstructured.Unstructured{}, Documents: map[object.Key]api.Document{}, Rendered: map[object.Key]graph.Child{},
		Unnamed: map[object.Key][]*graph.Node{}, Shallow: map[object.Key]bool{}, children: map[object.Key][]*unstructured.Unstructured{},
	}
	before, err := loadEarlier(ctx, earlier, p.opts)
	if err != nil {
		return nil, err
	}
	_, p.earlier = before.Compile(ctx)
	if err := p.load(ctx, before); err != nil {
		return nil, err
	}
	for _, key := range p.Keys {
		if rgd := p.earlier[key.Kind]; rgd != nil {
			authored := object.Authored(p.asItWas(before, key))
			content, descent := assess.DocumentApplier(rgd).Record(authored, asCreated(object.Wrap(authored)).Object), &nesting.Descent{}
			p.Live[key] = p.converge(ctx, rgd, content, descent, 0)
			if descent.Overran() {
				p.Live[key], p.Shallow[key] = p.converge(ctx, rgd, content, &nesting.Descent{Shallow: true}, 0), true
			}
		}
	}
	p.noteGaps(before)
	return p, ctx.Err()
}

// loadEarlier loads the earlier documents, plus the CRDs and nested RGDs that they need and only the current documents have.
func loadEarlier(ctx context.Context, earlier []api.Document, opts api.Options) (*input.Set, error) {
	request := input.Request{
		Options:  api.Options{Documents: input.WithNeeds(earlier, opts.Documents), Namespace: opts.Namespace, KroVersion: opts.KroVersion, Limits: opts.Limits},
		StandIns: true, Existing: func(object.Key) bool { return true },
	}
	before, err := input.Load(ctx, request)
	if err != nil {
		return nil, err
	}
	_, err = before.Check(ctx)
	return before, err
}

func (p *PriorState) load(ctx context.Context, before *input.Set) (err error) {
	// An unedited instance only has to fit the earlier schema. The plan reports it if the new schema invalidates it.
	unedited := func(key object.Key) bool {
		rgd, doc := p.earlier[key.Kind], p.Set.Selection.Documents[key]
		return rgd != nil && rgd.Accepts(doc) && object.Digest(object.Authored(p.asItWas(before, key))) == object.Digest(object.Authored(doc.Object))
	}
	if p.Set, err = input.Load(ctx, input.Request{Options: p.opts, StandIns: true, Before: before, Existing: unedited}); err != nil {
		return err
	}
	p.Keys = object.SortedKeys(p.Set.Selection.Documents)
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
		if p.isRead(object.KeyOf(doc.Object).Kind) {
			standIns = append(standIns, doc.Object)
		}
	}
	p.standIns = assess.NewFiles(p.opts.Namespace, standIns...)
	return nil
}

// isRead reports whether a current or an earlier graph has a node of that kind.
func (p *PriorState) isRead(kind schema.GroupKind) bool {
	uses := func(rgd *definition.Compiled) bool {
		return slices.ContainsFunc(rgd.Definition.Header.Uses, func(gvk schema.GroupVersionKind) bool { return gvk.GroupKind() == kind })
	}
	return slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Values(p.Graphs)), maps.Values(p.earlier)), uses)
}

func (p *PriorState) asItWas(before *input.Set, key object.Key) *unstructured.Unstructured {
	return cmp.Or(before.Selection.Documents[key].Object, p.Set.Selection.Documents[key].Object)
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
		applier := assess.ChildApplier(c.Kind())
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
			p.Gaps = append(p.Gaps, fmt.Sprintf("the reference %s of %s finds nothing in the input: give what it refers to with -f", node.Node.ID, rgd.Name()))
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
	return assess.Instance{Object: instance, Compiled: rgd.For(ctx, nil, instance), Store: files, Existence: assess.SimulatedStore, BaseMask: p.Mask}
}

func (p *PriorState) noteGaps(before *input.Set) {
	tried := map[schema.GroupKind]bool{}
	for key := range p.children {
		tried[key.Kind] = true
	}
	for _, rgd := range p.Chosen {
		switch d := rgd.Definition; {
		case p.earlier[rgd.GroupKind()] == nil:
			p.Gaps = append(p.Gaps, rgd.Name()+" has no earlier definition, so it and its instances are planned as new")
		case definition.ByKind(p.Set.Given(), d.GroupKind()) == nil:
			p.Gaps = append(p.Gaps, rgd.Name()+" has only an earlier definition: if its RGD is deleted, nothing serves its instances")
		case d.Differs && !tried[rgd.GroupKind()]:
			p.Untried = cmp.Or(p.Untried, "the input has no instance of "+rgd.Name()+", so only its schema was compared")
		}
	}
	for _, key := range object.SortedKeys(before.Selection.Documents) {
		if _, stays := p.Set.Selection.Documents[key]; !stays {
			p.Gaps = append(p.Gaps, "the earlier documents have instances of "+key.Kind.Kind+" that are not selected now: deleting one deletes its children")
		}
	}
}
