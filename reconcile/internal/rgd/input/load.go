package input

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

var errNoFiles = errors.New("no ResourceGraphDefinition in the input: give one with -f")

// A Request says what to load. Only Options is required.
type Request struct {
	Options api.Options
	// Source is nil where there is no cluster.
	Source definition.Source
	// OwnerChain is set if the options select by an object.
	OwnerChain *OwnerChain
	// Abandoned also finds kinds whose RGD is deleted or unreadable, if the options ask for all graphs or for an unknown graph.
	Abandoned bool
	// KindsOnly is for commands that need no graph. It always finds abandoned kinds, and ignores errors in RGDs and instances.
	KindsOnly bool
	// StandIns means that documents of a kind that a graph uses stand in for live objects, so they are not reported as ignored.
	StandIns bool
	// SparesStored makes [Set.Check] ignore the errors of a definition from a file if the cluster's RGD has the same spec.
	SparesStored bool
	// Before, if set, replaces Source: its definitions are treated as the cluster's RGDs.
	Before *Set
	// Change, if set, says that a GitOps tool applies all of the documents. It also chooses the graphs and instances that it affects.
	Change *Change
	// Existing, if set, reports which instances in the input represent live objects. These are not validated against the schema.
	Existing func(object.Key) bool

	// The remaining fields are for commands that reload. Input replaces Options.Documents, and Stored replaces Source.RGDs.
	Input    *Classified
	Stored   *definition.Stored
	Previous *Previous
}

// A Set holds the definitions that one command or one reload sees. It compiles them lazily, so it is not safe for concurrent use.
type Set struct {
	// Selection is never nil, but is incomplete if Unselected is set.
	Selection *Selection
	// Unselected is why the options could not be resolved to graphs, or nil.
	Unselected error

	request Request
	// known holds one definition for each kind. A definition from a file overrides the cluster's RGD.
	known []*definition.Definition
	// strays holds the documents that are not an RGD, a CRD or an instance of a known kind.
	strays []api.Document
	// diagnostics holds the errors that are found in the documents without compiling them.
	diagnostics []api.Diagnostic
	compiler    *definition.Compiler
	// shadowed holds the cluster's RGDs whose kind is already defined by an older RGD.
	shadowed      []*definition.Definition
	storedUnknown bool
	// baselines is nil before the first [Set.Compile].
	baselines map[schema.GroupKind]*definition.Compiled
}

// Load reads the definitions and applies the options. It returns an error only if the source does, or if the kro version is unknown.
// [Set.Check] reports errors in the input.
func Load(ctx context.Context, r Request) (*Set, error) {
	if _, err := dialect.Named(r.Options.KroVersion); err != nil {
		return nil, err
	}
	r.Options = api.WithDefaults(r.Options)
	if r.Input == nil {
		r.Input = Classify(r.Options.Documents, r.Options.Limits)
	}
	if r.Previous != nil {
		r.Options.Targets = r.Previous.targets
	}
	stored, err := r.readStored(ctx)
	if err != nil {
		return nil, err
	}
	inCluster := stored.Definitions()
	if r.Before != nil {
		inCluster = r.Before.Given()
	}
	s := newSet(r, inCluster, stored)

	if r.Abandoned || r.KindsOnly {
		found, err := s.findAbandoned(ctx, stored)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			s = newSet(r, append(inCluster, found...), stored)
		}
	}
	return s, nil
}

func (r Request) readStored(ctx context.Context) (definition.Stored, error) {
	switch {
	case r.Stored != nil:
		return *r.Stored, nil
	case r.Before != nil:
		return definition.Stored{}, nil
	case r.Source == nil:
		return definition.Stored{Unavailable: errNoFiles}, nil
	}
	return r.Source.RGDs(ctx)
}

func newSet(r Request, inCluster []*definition.Definition, stored definition.Stored) *Set {
	s := &Set{request: r, diagnostics: slices.Clone(r.Input.diagnostics), storedUnknown: stored.IsUnreadable()}
	for _, file := range r.Input.definitions {
		d := file.RelativeTo(inCluster)
		d.Provisional, d.StoredUnknown = r.Input.provisional, s.storedUnknown
		s.known = append(s.known, d)
	}
	for _, d := range inCluster {
		if definition.ByKind(s.known, d.GroupKind()) == nil {
			s.known = append(s.known, d)
		} else if definition.ByKind(inCluster, d.GroupKind()) != d {
			s.shadowed = append(s.shadowed, d)
		}
	}

	s.Selection = &Selection{opts: r.Options, names: map[schema.GroupKind][]string{}, Documents: map[object.Key]api.Document{}, change: r.Change, Reached: r.Change.reached(s.known)}
	if r.OwnerChain != nil {
		s.Unselected = s.Selection.chooseByOwnerChain(r.OwnerChain, s.known, stored.Unavailable)
	} else {
		s.Unselected = s.Selection.chooseGraphs(s.known, r.Input.others, stored.Unavailable)
	}
	for _, doc := range r.Input.others {
		if d := definition.ByKind(s.known, groupKindOf(doc)); d == nil {
			s.strays = append(s.strays, doc)
		} else if slices.Contains(s.Selection.Graphs, d) {
			s.diagnostics = append(s.diagnostics, s.Selection.addDocument(d, doc)...)
		}
	}

	s.Selection.addRemoved()

	s.compiler = r.newCompiler(s.known, s.Selection.Graphs)
	if r.Previous != nil {
		// Removing the last instance from the files must not select the whole fleet.
		s.Selection.onlyDocuments = r.Previous.onlyDocuments
		s.compiler.Previous = r.Previous.compiled
	}
	return s
}

func (r Request) newCompiler(known, chosen []*definition.Definition) *definition.Compiler {
	return definition.NewCompiler(r.Options, r.Source, r.Input.schemas, known, chosen)
}

// OnlyGraph returns the chosen graph, or an error unless exactly one is chosen.
func (s *Set) OnlyGraph() (*definition.Definition, error) {
	switch {
	case s.Unselected != nil && !errors.Is(s.Unselected, ErrSeveralGraphs):
		return nil, s.Unselected
	case len(s.Selection.Graphs) != 1:
		return nil, fmt.Errorf("name one graph; the graphs are: %s", formatNames(s.known))
	}
	return s.Selection.Graphs[0], nil
}

// Shadowed describes each RGD in the cluster that kro refuses because an older, chosen RGD defines the same kind.
func (s *Set) Shadowed() (why []string) {
	for _, d := range s.shadowed {
		if owner := definition.ByKind(s.Selection.Graphs, d.GroupKind()); owner != nil {
			why = append(why, fmt.Sprintf("%s cannot run: its kind %s belongs to %s", d.Header.Name, d.Header.GVK.Kind, owner.OwnerName()))
		}
	}
	return why
}

// StoredUnknown reports whether the user may not read the cluster's RGDs.
func (s *Set) StoredUnknown() bool { return s.storedUnknown }

// Known returns one definition for each kind, chosen or not.
func (s *Set) Known() []*definition.Definition { return s.known }

// Given returns the definitions from the input, chosen or not.
func (s *Set) Given() []*definition.Definition { return s.known[:len(s.request.Input.definitions)] }

// Unobtainable describes the kinds that a graph needs and that neither the cluster nor the input provides, or returns "".
func (s *Set) Unobtainable(rgd *definition.Compiled) string {
	return rgd.DescribeMissing(true, slices.DeleteFunc(slices.Clone(rgd.CRDState.Missing), func(gvk schema.GroupVersionKind) bool {
		inner := definition.ByKind(s.Selection.Graphs, gvk.GroupKind())
		return s.request.Input.schemas[gvk] != nil || inner != nil && inner.Header.GVK == gvk
	}))
}

// Previous carries state to the next reload. The same graphs stay chosen when others appear, and unchanged graphs are reused.
type Previous struct {
	targets       []api.Target
	onlyDocuments bool
	compiled      map[schema.GroupKind]*definition.Compiled
}

// AsPrevious returns the state for the next reload. It omits the cluster's other RGDs, so that they are not kept in memory.
func (s *Set) AsPrevious() *Previous {
	p := &Previous{targets: s.request.Options.Targets, onlyDocuments: s.Selection.onlyDocuments, compiled: s.compiler.Done()}
	if s.request.Previous == nil && s.Unselected == nil {
		p.targets = s.Selection.pinnedTargets(s.known)
	}
	return p
}
