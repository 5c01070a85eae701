package definition

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// compareCRD sets the changes from the live CRD to the generated CRD. The rest of CRDState must be set.
func (rgd *Compiled) compareCRD(ctx context.Context, source Source) {
	state := &rgd.CRDState
	if state.CRD != nil {
		state.CRDChanges = crd.Compare(state.CRD, rgd.generatedCRD(rgd.Graph), rgd.KroVersion)
	}
	if len(state.CRDChanges) == 0 && !state.recordsRevisions {
		state.admitter = rgd.admitter
		return
	}
	found := len(state.CRDChanges)
	if found > 0 && rgd.requestedVersion == nil { // the version matters only if the CRD differs
		kro := rgd.versionFor(source.DetectVersion(ctx, rgd.Definition.InstanceKind(), state.Served, ""))
		state.CRDChanges = crd.Compare(state.CRD, rgd.generatedCRD(rgd.Graph), kro)
	}
	if d := rgd.Definition; found > 0 && d.isSettled() && (!d.Differs || rgd.baseline != nil) {
		// The CRD that kro has made is the truth. What no edit explains is a difference between kro's generator and ours.
		edited := rgd.editedAspects()
		state.CRDChanges = slices.DeleteFunc(state.CRDChanges, func(c crd.Difference) bool { return !edited.Has(aspect{c.Path, c.Aspect}) })
	}
	for i, c := range state.CRDChanges {
		if c.Aspect == "default" && rgd.Definition.Header.Manual && state.recordsRevisions {
			state.CRDChanges[i].Breaking, state.CRDChanges[i].Message = true, c.Message+", which reaches pinned instances too"
		}
	}
	state.hasAdditions = state.recordsRevisions || len(state.CRDChanges) < found
	if slices.Contains(rgd.used, nil) { // the status schema cannot be inferred without every node's schema
		state.CRDChanges = slices.DeleteFunc(state.CRDChanges, isInStatus)
	}
}

func isInStatus(d crd.Difference) bool { return d.Field.HasPrefix(object.StatusPath) }

// An aspect identifies a [crd.Difference] without its values.
type aspect struct{ path, name string }

// editedAspects returns the parts of the CRD that differ between this definition and the one in force, or an earlier revision.
// kro leaves the CRD stale after some edits, so the earlier revisions count too.
func (rgd *Compiled) editedAspects() sets.Set[aspect] {
	var differences []crd.Difference
	if rgd.baseline != nil {
		differences = crd.Compare(rgd.baseline.Graph.CRD(), rgd.Graph.CRD(), rgd.KroVersion)
	}
	for _, then := range rgd.Definition.otherVersions {
		if then.revision == 0 {
			continue
		}
		if g, _ := graph.Compile(graph.InstancesOnly(then.Document.Object.Object), graph.Options{Kinds: builtinKind}); g != nil {
			differences = append(differences, slices.DeleteFunc(crd.Compare(g.CRD(), rgd.Graph.CRD(), rgd.KroVersion), isInStatus)...)
		}
	}
	edited := sets.New[aspect]()
	for _, d := range differences {
		edited.Insert(aspect{d.Path, d.Aspect})
	}
	return edited
}

// generatedCRD returns a graph's CRD with the revision fields that kro has added to the live CRD. The result must not be changed.
func (rgd *Compiled) generatedCRD(g *graph.Graph) *apiextensionsv1.CustomResourceDefinition {
	if !rgd.CRDState.recordsRevisions {
		return g.CRD()
	}
	return crd.WithStatusFieldsOf(rgd.CRDState.CRD, g.CRD(), object.RevisionFields...)
}

// CRDBeforeEdit returns the CRD to show as the starting point of a change, or nil if there is no live CRD.
func (rgd *Compiled) CRDBeforeEdit() *apiextensionsv1.CustomResourceDefinition {
	from := rgd.CRDState.CRD
	if from == nil {
		return nil
	} else if rgd.CRDState.hasAdditions && rgd.baseline != nil {
		from = rgd.generatedCRD(rgd.baseline.Graph)
	}
	before := rgd.DesiredCRD()
	before.Spec.Versions, before.Spec.Names, before.Spec.Conversion = from.Spec.Versions, from.Spec.Names, nil
	if len(from.Spec.Versions) > 1 {
		before.Spec.Conversion = from.Spec.Conversion
	}
	return before
}

// UncheckedEdit returns a part of the schema that the definition edits, and whose effect on the CRD is unknown, or "".
func (rgd *Compiled) UncheckedEdit() string {
	if rgd.baseline == nil {
		return ""
	}
	before, after := rgd.baseline.Graph.Unchecked(), rgd.Graph.Unchecked()
	for _, part := range slices.Concat(after, before) {
		if !slices.Contains(before, part) || !slices.Contains(after, part) {
			return part.What
		}
	}
	return ""
}

// UncheckedSchema describes the parts of the schema whose effect on the CRD is unknown, or returns "".
func (rgd *Compiled) UncheckedSchema() string {
	if rgd.Graph == nil || len(rgd.Graph.Unchecked()) == 0 {
		return ""
	}
	parts := rgd.Graph.Unchecked()
	return "what " + phrase.AndMore(parts[0].What, len(parts)) + " adds to the CRD of " + rgd.Name() + ", which this plugin does not know"
}
