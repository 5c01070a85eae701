package definition

import (
	"errors"
	"fmt"
	"slices"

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

// A Compiled is a compiled definition and how the cluster stands to it. It is immutable.
type Compiled struct {
	Definition *Definition
	// Graph is nil if the definition is invalid or gone, or Err is set.
	Graph *graph.Graph
	// Err says that the cluster could not be asked about the spec or a kind.
	Err error
	// CRDState is zero before [Compiled.ResolveCRD].
	CRDState CRDState
	// UnknownField is a field of the cluster's RGD that we do not know, if it has one.
	UnknownField string

	// KroVersion is the kro to behave as. Only after [Compiled.For] is it an instance's.
	KroVersion *dialect.Dialect

	// requestedVersion is the release that the user has named, or nil, and version what a sibling is labelled with.
	requestedVersion *dialect.Dialect
	versionLabel     string
	// graphByVersion holds the graph as each release finds its expressions, where they differ and it would run.
	graphByVersion map[*dialect.Dialect]*graph.Graph
	problems       []graph.Problem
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
func (rgd *Compiled) Name() string { return rgd.Definition.Header.Name }

// GroupKind is that of the instances.
func (rgd *Compiled) GroupKind() schema.GroupKind { return rgd.Definition.GroupKind() }

// Admitter treats an instance as the generated CRD does. [Compiled.KnowsInstances] must hold.
func (rgd *Compiled) Admitter() (*crd.Admitter, error) { return rgd.admitter() }

// Absent returns why there is no definition, if only a CRD tells of the graph.
func (rgd *Compiled) Absent() error {
	if !rgd.Definition.isPlaceholder() {
		return nil
	}
	return errors.New(rgd.Definition.absence)
}

// Invalid returns the definition's mistakes as an error, or nil.
func (rgd *Compiled) Invalid() error { return api.Invalid(rgd.Diagnostics()) }

// Diagnostics returns the definition's mistakes and warnings.
func (rgd *Compiled) Diagnostics() []api.Diagnostic { return rgd.Definition.diagnose(rgd.problems) }

// VersionDiagnostics returns the diagnostics that hold for only some versions of kro.
func (rgd *Compiled) VersionDiagnostics() []api.Diagnostic {
	return rgd.Definition.diagnose(slices.DeleteFunc(slices.Clone(rgd.problems), func(p graph.Problem) bool { return p.KroVersion == nil }))
}

// Warnings say where what runs may not be what the user expects.
func (rgd *Compiled) Warnings() []string {
	var warnings []string
	if d := rgd.Definition; d.outdated {
		warnings = append(warnings, fmt.Sprintf(
			"the ResourceGraphDefinition %s differs from the spec in force, revision %d; using that revision, as kro does", rgd.Name(), d.revision))
	}
	for i, kind := range rgd.used {
		if kind != nil && kind.Schema == nil {
			warnings = append(warnings, fmt.Sprintf("no schema for %s could be read: its fields are not checked", describeKind(rgd.Definition.Header.Uses[i])))
		}
	}
	for _, gvk := range rgd.CRDState.Unwatchable {
		warnings = append(warnings, fmt.Sprintf("the server cannot watch %s: a run reads it again only at each --resync", describeKind(gvk)))
	}
	return warnings
}

// Withheld returns a blueprint that is not rolled out, and so only tears down.
func (rgd *Compiled) Withheld() *Compiled {
	withheld := *rgd
	withheld.withheld = true
	return &withheld
}

// RolledOut reports whether there is a graph, and it was let through. The receiver may be nil.
func (rgd *Compiled) RolledOut() bool { return rgd != nil && rgd.Graph != nil && !rgd.withheld }

// InPlaceOf returns a blueprint that goes on running although the definition is now another's.
func (rgd *Compiled) InPlaceOf(present *Compiled) *Compiled {
	last := *rgd
	last.UnknownField = present.UnknownField
	return &last
}

// Servable reports whether more than teardown can be done: every node but those
// of a missing kind. The receiver may be nil.
func (rgd *Compiled) Servable() bool { return rgd.RolledOut() && rgd.CRDState.Served }

// Runnable reports whether it is servable, and lacks no kind. The receiver may be nil.
func (rgd *Compiled) Runnable() bool { return rgd.Servable() && len(rgd.CRDState.Missing) == 0 }

// WhyNotRunnable is empty for a graph that is runnable or only withheld.
func (rgd *Compiled) WhyNotRunnable() string {
	verdict, detail := rgd.notRunnableParts()
	return verdict + detail
}

// notRunnableParts is [Compiled.WhyNotRunnable] in two parts. The first speaks of an instance, and may be empty.
func (rgd *Compiled) notRunnableParts() (verdict, detail string) {
	switch mistakes := api.Mistakes(rgd.Diagnostics()); {
	case rgd.Definition.isPlaceholder():
		return "", rgd.Definition.absence
	case rgd.UnknownField != "":
		return "", rgd.Newer()
	case rgd.Err != nil:
		return "its graph could not be loaded: ", fault.Describe(rgd.Err)
	case len(rgd.CRDState.Missing) == 0 && len(mistakes) > 0:
		return "its graph is invalid: ", phrase.AndMore(mistakes[0].String(), len(mistakes))
	case rgd.Lacking() != "":
		return "its graph cannot run: ", rgd.Lacking()
	}
	return "", ""
}

// Equivalent reports whether a pass would do the same under either.
func (rgd *Compiled) Equivalent(other *Compiled) bool {
	d, o := rgd.Definition, other.Definition
	return rgd.Graph == other.Graph && rgd.withheld == other.withheld && rgd.CRDState.equivalent(other.CRDState) &&
		rgd.UnknownField == other.UnknownField && d.Provisional == o.Provisional &&
		d.Differs == o.Differs && d.StoredUnknown == o.StoredUnknown && d.OwnerName() == o.OwnerName() && d.InCluster() == o.InCluster()
}

// NestedGraph names the graph of a kind that this one uses, if its definition is at hand.
func (rgd *Compiled) NestedGraph(gk schema.GroupKind) string { return rgd.nested[gk] }

// UsedKind returns the served version of a kind that the graph uses, or nil.
func (rgd *Compiled) UsedKind(gk schema.GroupKind) *kinds.Kind {
	for i, kind := range rgd.used {
		if kind != nil && kind.GVK.GroupKind() == gk && !rgd.Lacks(rgd.Definition.Header.Uses[i]) {
			return kind
		}
	}
	return nil
}

// Normalize returns an instance as expressions must see it. The server has done
// that, unless the CRD was changed a moment ago or is not the draft's. Where kro
// runs new templates on an old CRD, the old CRD decides.
func (rgd *Compiled) Normalize(instance map[string]any) map[string]any {
	if rgd.onStoredCRD || rgd.Definition.revision > 0 && rgd.breaksCRD() {
		return instance
	}
	return normalize(rgd.admitter, instance)
}

// AsWritten returns an instance as its CRD will store it, once the graph is rolled out.
func (rgd *Compiled) AsWritten(instance map[string]any) map[string]any {
	if rgd.onStoredCRD || rgd.DecideCRD(true).Action == "" {
		return rgd.AsStored(rgd.Normalize(instance))
	}
	return rgd.Normalize(instance)
}

// AsStored returns an instance as the cluster's CRD prunes and defaults it.
func (rgd *Compiled) AsStored(instance map[string]any) map[string]any {
	return normalize(rgd.CRDState.admitter, instance)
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
