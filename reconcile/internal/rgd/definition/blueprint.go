package definition

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Blueprint is a compiled definition and how the cluster stands to it. It is immutable.
type Blueprint struct {
	Definition *Definition
	// Graph is nil if the definition is invalid or gone, or Err is set.
	Graph *graph.Graph
	// Err says that the cluster could not be asked about the spec or a kind.
	Err error
	// Placement is zero before [Blueprint.Place].
	Placement Placement
	// UnknownField is a field of the cluster's RGD that we do not know, if it has one.
	UnknownField string

	// Release is the kro to behave as. Only after [Blueprint.For] is it an instance's.
	Release *dialect.Dialect

	// asked is the release that the user has named, or nil, and version what a sibling is labelled with.
	asked   *dialect.Dialect
	version string
	// readings holds the graph as each release finds its expressions, where they differ and it would run.
	readings map[*dialect.Dialect]*graph.Graph
	problems []graph.Problem
	// used holds the kinds of Header.Uses, nil where nothing is known of one.
	used []*kinds.Kind
	// nested names the graphs whose kinds are among those.
	nested map[schema.GroupKind]string
	// widened holds the built-in kinds whose fields the cluster was asked for.
	widened []schema.GroupVersionKind
	// inherited holds the spec fields that an enclosing graph fills with secrets.
	inherited []field.Path
	admitter  func() (*crd.Admitter, error)
	withheld  bool
	// onStoredCRD is set if the graph runs although its CRD was refused.
	onStoredCRD bool
}

// Name is the RGD's.
func (b *Blueprint) Name() string { return b.Definition.Header.Name }

// GroupKind is that of the instances.
func (b *Blueprint) GroupKind() schema.GroupKind { return b.Definition.GroupKind() }

// Admitter treats an instance as the generated CRD does. [Blueprint.KnowsInstances] must hold.
func (b *Blueprint) Admitter() (*crd.Admitter, error) { return b.admitter() }

// Absent returns why there is no definition, if only a CRD tells of the graph.
func (b *Blueprint) Absent() error {
	if !b.Definition.isGone() {
		return nil
	}
	return errors.New(b.Definition.absence)
}

// Invalid returns the definition's mistakes as an error, or nil.
func (b *Blueprint) Invalid() error { return api.Invalid(b.diagnostics()) }

func (b *Blueprint) diagnostics() []api.Diagnostic { return b.Definition.diagnose(b.problems) }

// Warnings say where what runs may not be what the user expects.
func (b *Blueprint) Warnings() []string {
	var warnings []string
	if d := b.Definition; d.outdated {
		warnings = append(warnings, fmt.Sprintf(
			"the ResourceGraphDefinition %s differs from the spec in force, revision %d; using that revision, as kro does", b.Name(), d.revision))
	}
	for i, kind := range b.used {
		if kind != nil && kind.Schema == nil {
			warnings = append(warnings, fmt.Sprintf("no schema for %s could be read: its fields are not checked", describeKind(b.Definition.Header.Uses[i])))
		}
	}
	for _, gvk := range b.Placement.Unwatchable {
		warnings = append(warnings, fmt.Sprintf("the server cannot watch %s: a run reads it again only at each --resync", describeKind(gvk)))
	}
	return warnings
}

// Withheld returns a blueprint that is not rolled out, and so only tears down.
func (b *Blueprint) Withheld() *Blueprint {
	withheld := *b
	withheld.withheld = true
	return &withheld
}

// RolledOut reports whether there is a graph, and it was let through. The receiver may be nil.
func (b *Blueprint) RolledOut() bool { return b != nil && b.Graph != nil && !b.withheld }

// InPlaceOf returns a blueprint that goes on running although the definition is now another's.
func (b *Blueprint) InPlaceOf(present *Blueprint) *Blueprint {
	last := *b
	last.UnknownField = present.UnknownField
	return &last
}

// Servable reports whether more than teardown can be done: every node but those
// of a missing kind. The receiver may be nil.
func (b *Blueprint) Servable() bool { return b.RolledOut() && b.Placement.Served }

// Runnable reports whether it is servable, and lacks no kind. The receiver may be nil.
func (b *Blueprint) Runnable() bool { return b.Servable() && len(b.Placement.Missing) == 0 }

// WhyNotRunnable is empty for a graph that is runnable or only withheld.
func (b *Blueprint) WhyNotRunnable() string {
	verdict, detail := b.flaw()
	return verdict + detail
}

// flaw is [Blueprint.WhyNotRunnable] in two parts. The first speaks of an instance, and may be empty.
func (b *Blueprint) flaw() (verdict, detail string) {
	switch mistakes := api.Mistakes(b.diagnostics()); {
	case b.Definition.isGone():
		return "", b.Definition.absence
	case b.UnknownField != "":
		return "", b.Newer()
	case b.Err != nil:
		return "its graph could not be loaded: ", fault.Describe(b.Err)
	case len(b.Placement.Missing) == 0 && len(mistakes) > 0:
		return "its graph is invalid: ", phrase.AndMore(mistakes[0].String(), len(mistakes))
	case b.Lacking() != "":
		return "its graph cannot run: ", b.Lacking()
	}
	return "", ""
}

// Equivalent reports whether a pass would do the same under either.
func (b *Blueprint) Equivalent(other *Blueprint) bool {
	d, o := b.Definition, other.Definition
	return b.Graph == other.Graph && b.withheld == other.withheld && b.Placement.equivalent(other.Placement) &&
		b.UnknownField == other.UnknownField && d.Provisional == o.Provisional &&
		d.Differs == o.Differs && d.StoredUnknown == o.StoredUnknown && d.OwnerName() == o.OwnerName() && d.InCluster() == o.InCluster()
}

// NestedGraph names the graph of a kind that this one uses, if its definition is at hand.
func (b *Blueprint) NestedGraph(gk schema.GroupKind) string { return b.nested[gk] }

// UsedKind returns the served version of a kind that the graph uses, or nil.
func (b *Blueprint) UsedKind(gk schema.GroupKind) *kinds.Kind {
	for i, kind := range b.used {
		if kind != nil && kind.GVK.GroupKind() == gk && !b.Lacks(b.Definition.Header.Uses[i]) {
			return kind
		}
	}
	return nil
}

// Normalize returns an instance as expressions must see it. The server has done
// that, unless the CRD was changed a moment ago or is not the draft's. Where kro
// runs new templates on an old CRD, the old CRD decides.
func (b *Blueprint) Normalize(instance map[string]any) map[string]any {
	if b.onStoredCRD || b.Definition.revision > 0 && b.breaksCRD() {
		return instance
	}
	return normalize(b.admitter, instance)
}

// AsWritten returns an instance as its CRD will store it, once the graph is rolled out.
func (b *Blueprint) AsWritten(instance map[string]any) map[string]any {
	if b.onStoredCRD || b.DecideCRD(true).Action == "" {
		return b.AsStored(b.Normalize(instance))
	}
	return b.Normalize(instance)
}

// AsStored returns an instance as the cluster's CRD prunes and defaults it.
func (b *Blueprint) AsStored(instance map[string]any) map[string]any {
	return normalize(b.Placement.admitter, instance)
}

func normalize(by func() (*crd.Admitter, error), instance map[string]any) map[string]any {
	if by == nil {
		return instance
	}
	admitter, err := by()
	if err != nil {
		return instance
	}
	normalized, _ := admitter.Normalize(instance)
	return normalized
}
