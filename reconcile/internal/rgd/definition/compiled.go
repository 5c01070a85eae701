package definition

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Compiled is a compiled RGD together with the state of its CRD in the cluster. It is immutable.
type Compiled struct {
	Definition *Definition
	// Graph is nil if the definition is invalid or a placeholder, or if Err is set.
	Graph *graph.Graph
	// Err is set if the RGD's revision, or a kind that it uses, could not be read from the cluster.
	Err error
	// CRDState is zero before [Compiled.ResolveCRD].
	CRDState CRDState

	// KroVersion is the version of kro to behave as. [Compiled.For] sets it to the version that serves a given instance.
	KroVersion *dialect.Dialect

	// requestedVersion is the kro version that the user asked for, or nil. versionLabel is the version label found on instances.
	requestedVersion *dialect.Dialect
	versionLabel     string
	compilation
	// baseline is the graph in force, if the definition is from a file and differs from it.
	baseline *Compiled
	// revisions is nil without a cluster. pinned is set by [Compiled.RevisionFor], if kro pins the instance's revision.
	revisions *revisions
	pinned    pinned
	// promoted is set if every instance runs this graph, whatever its revision.
	promoted bool
	// widened holds the built-in kinds whose bundled schema is extended with the schema that the cluster publishes.
	widened []schema.GroupVersionKind
	// inherited holds the fields that other definitions make secret. traced identifies the other versions that it covers.
	inherited graph.Inherited
	traced    []tracedVersion
	// hasUntracedSecrets is set if there is no graph, and the definition may handle secrets.
	hasUntracedSecrets bool
	withheld           bool
	// onStoredCRD is set if the graph runs on the cluster's existing CRD because the update to that CRD was refused.
	onStoredCRD bool
}

// A compilation holds the inputs and results of compiling one spec, apart from the graph itself.
type compilation struct {
	// used holds the kind for each entry of Header.Uses, or nil where the kind is unknown.
	used []*kinds.Kind
	// nested maps each used kind that another RGD defines to the name of that RGD.
	nested map[schema.GroupKind]string
	// graphByVersion is set if kro versions find different expressions in the RGD. It omits the versions that reject the RGD.
	graphByVersion map[*dialect.Dialect]*graph.Graph
	problems       []graph.Problem
	admitter       func() (*crd.Admitter, error)
	// unsupported says why this plugin cannot tell what a spec asks for although kro may run it, or is empty.
	unsupported string
}

// Name returns the name of the RGD.
func (rgd *Compiled) Name() string { return rgd.Definition.Header.Name }

// GroupKind returns the group and kind of the instances.
func (rgd *Compiled) GroupKind() schema.GroupKind { return rgd.Definition.GroupKind() }

// Admitter returns what prunes, defaults and validates instances as the generated CRD does. [Compiled.KnowsInstances] must be true.
func (rgd *Compiled) Admitter() (*crd.Admitter, error) { return rgd.Newest().admitter() }

// Absent returns an error that says why the RGD is unavailable if the definition is a placeholder, and otherwise nil.
func (rgd *Compiled) Absent() error {
	if !rgd.Definition.isPlaceholder() {
		return nil
	}
	return errors.New(rgd.Definition.absence)
}

// Invalid returns the definition's mistakes as an error, or nil.
func (rgd *Compiled) Invalid() error { return api.Invalid(rgd.Diagnostics()) }

// Diagnostics returns the definition's mistakes and warnings, apart from those of [Compiled.Schemaless].
func (rgd *Compiled) Diagnostics() []api.Diagnostic {
	return rgd.Definition.diagnose(slices.DeleteFunc(slices.Clone(rgd.problems), func(p graph.Problem) bool { return !p.Schemaless.Empty() }))
}

// Schemaless yields a warning for each node whose kind has no schema.
func (rgd *Compiled) Schemaless(yield func(schema.GroupVersionKind, api.Diagnostic) bool) {
	for i, d := range rgd.Definition.diagnose(rgd.problems) {
		if kind := rgd.problems[i].Schemaless; !kind.Empty() && !yield(kind, d) {
			return
		}
	}
}

// VersionDiagnostics returns the diagnostics that hold for only some versions of kro.
func (rgd *Compiled) VersionDiagnostics() []api.Diagnostic {
	return rgd.Definition.diagnose(slices.DeleteFunc(slices.Clone(rgd.problems), func(p graph.Problem) bool { return p.KroVersions == nil }))
}

// Warnings describes where the graph may run differently from what the user expects.
func (rgd *Compiled) Warnings() []string {
	var warnings []string
	if d := rgd.Definition; d.outdated {
		warnings = append(warnings, fmt.Sprintf(
			"the ResourceGraphDefinition %s differs from revision %d, which kro runs; using that revision", rgd.Name(), d.revision))
	}
	for i, kind := range rgd.used {
		if kind != nil && kind.Schema == nil {
			warnings = append(warnings, fmt.Sprintf("no schema for %s could be read: its fields are not checked", describeKind(rgd.Definition.Header.Uses[i])))
		}
	}
	for _, gvk := range rgd.CRDState.Unwatchable {
		warnings = append(warnings, fmt.Sprintf("the server cannot watch %s: changes are noticed only at each --resync", describeKind(gvk)))
	}
	return warnings
}

// Withheld returns a copy that is not rolled out. It can only be used to tear instances down.
func (rgd *Compiled) Withheld() *Compiled {
	withheld := *rgd
	withheld.withheld = true
	return &withheld
}

// RolledOut reports whether there is a graph and it has not been withheld. The receiver may be nil.
func (rgd *Compiled) RolledOut() bool { return rgd != nil && rgd.Graph != nil && !rgd.withheld }

// InPlaceOf returns a copy of the last good RGD, to keep running while the present version cannot be rolled out.
func (rgd *Compiled) InPlaceOf(present *Compiled) *Compiled {
	last := *rgd
	last.unsupported = present.unsupported
	return &last
}

// Servable reports whether instances can be reconciled, except for nodes whose kind is missing. The receiver may be nil.
func (rgd *Compiled) Servable() bool { return rgd.RolledOut() && rgd.CRDState.Served }

// Runnable reports whether the graph is servable and the cluster serves every kind that it uses. The receiver may be nil.
func (rgd *Compiled) Runnable() bool { return rgd.Servable() && len(rgd.CRDState.Missing) == 0 }

// WhyNotRunnable says why the graph cannot run. It returns "" if the graph is runnable, or is merely withheld.
func (rgd *Compiled) WhyNotRunnable() string {
	verdict, detail := rgd.notRunnableParts()
	return verdict + detail
}

// notRunnableParts splits [Compiled.WhyNotRunnable] into a prefix about the instance, which may be empty, and the cause.
func (rgd *Compiled) notRunnableParts() (verdict, detail string) {
	switch mistakes := api.Mistakes(rgd.Diagnostics()); {
	case rgd.Definition.isPlaceholder():
		return "", rgd.Definition.absence
	case rgd.unsupported != "":
		return "", rgd.unsupported
	case rgd.WhyRevisionUnavailable() != "":
		return "", rgd.WhyRevisionUnavailable()
	case rgd.Err != nil:
		return "its RGD could not be loaded: ", fault.Describe(rgd.Err)
	case len(rgd.CRDState.Missing) == 0 && len(mistakes) > 0:
		return "its RGD is invalid: ", phrase.AndMore(mistakes[0].String(), len(mistakes))
	case rgd.MissingKindsMessage() != "":
		return "its RGD cannot run: ", rgd.MissingKindsMessage()
	}
	return "", ""
}

// Equivalent reports whether a reconcile pass would behave the same with either RGD.
func (rgd *Compiled) Equivalent(other *Compiled) bool {
	d, o := rgd.Definition, other.Definition
	return rgd.Graph == other.Graph && rgd.withheld == other.withheld && rgd.CRDState.equivalent(other.CRDState) &&
		rgd.unsupported == other.unsupported && rgd.revisions.equal(other.revisions) && d.Provisional == o.Provisional &&
		d.Differs == o.Differs && rgd.IsDraft() == other.IsDraft() && d.AwaitsRevision() == o.AwaitsRevision() &&
		(!d.AwaitsRevision() || d.IsInactive() == o.IsInactive()) &&
		d.StoredUnknown == o.StoredUnknown && d.OwnerName() == o.OwnerName() && d.InCluster() == o.InCluster() &&
		(!d.Differs || d.Stored().SameSpec(o.Stored()))
}

// NestedGraph returns the name of the RGD that defines a kind used by this graph, or "" if no known RGD does.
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

// Normalize prunes and defaults an instance as expressions must see it. The API server has already done so, unless the CRD has just
// changed or the RGD is a draft. Where kro runs new templates on an old CRD, that CRD decides.
func (rgd *Compiled) Normalize(instance map[string]any) map[string]any {
	switch rgd = rgd.Newest(); { // all revisions share the CRD of the newest
	case rgd.onStoredCRD || rgd.Definition.revision > 0 && rgd.breaksCRD():
		return instance
	case rgd.kroMissesCRDChange(), rgd.CRDState.hasAdditions && len(rgd.CRDState.CRDChanges) == 0:
		return rgd.AsStored(instance)
	}
	normalized := normalize(rgd.admitter, instance)
	if status, found := normalized["status"].(map[string]any); found && rgd.CRDState.recordsRevisions {
		return object.StatusPath.With(normalized, withRevisionsOf(object.Wrap(instance), status))
	}
	return normalized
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
