package definition

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A CRDState describes a definition's CRD in the cluster, and which of the graph's kinds the cluster serves.
type CRDState struct {
	// Known is set once the cluster has been asked.
	Known bool
	// Served says whether instances can be listed.
	Served bool
	// CRD is the live CRD. It is nil if there is none, or if the user may not read it.
	CRD *apiextensionsv1.CustomResourceDefinition
	// CRDChanges lists how the generated CRD differs from the live CRD.
	CRDChanges []crd.Difference
	// OtherPlural is the plural under which the cluster serves the kind, if the definition gives a different plural.
	OtherPlural string
	// Missing lists the graph's kinds that the cluster does not serve. Unwatchable lists the kinds that it serves without watch.
	Missing, Unwatchable []schema.GroupVersionKind

	// unserved and withoutWatch are like Missing and Unwatchable, and also cover the earlier revisions.
	unserved, withoutWatch []schema.GroupVersionKind
	// recordsRevisions is set if the CRD shows that kro pins revisions. hasAdditions is set if kro generates it otherwise than we do.
	recordsRevisions, hasAdditions bool
	// admitter prunes and defaults an instance as the cluster does. It is nil if the cluster's schema is unknown.
	admitter func() (*crd.Admitter, error)
}

// CRDLabels returns the labels of the live CRD, or nil if there is none.
func (state CRDState) CRDLabels() map[string]string {
	if state.CRD == nil {
		return nil
	}
	return state.CRD.Labels
}

func (state CRDState) equivalent(other CRDState) bool {
	sameCRD := state.CRD == other.CRD || state.CRD != nil && other.CRD != nil &&
		state.CRD.UID == other.CRD.UID && state.CRD.Generation == other.CRD.Generation && maps.Equal(state.CRD.Labels, other.CRD.Labels)
	return sameCRD && state.Served == other.Served && state.OtherPlural == other.OtherPlural && slices.Equal(state.unserved, other.unserved) && slices.Equal(state.withoutWatch, other.withoutWatch)
}

// using returns the state for a graph that uses some kinds.
func (state CRDState) using(uses []schema.GroupVersionKind) CRDState {
	isUnused := func(gvk schema.GroupVersionKind) bool { return !slices.Contains(uses, gvk) }
	state.Missing = slices.DeleteFunc(slices.Clone(state.unserved), isUnused)
	state.Unwatchable = slices.DeleteFunc(slices.Clone(state.withoutWatch), isUnused)
	return state
}

// ResolveCRD looks up the CRD and the graph's kinds in the cluster, and returns a copy with CRDState set.
func (rgd *Compiled) ResolveCRD(ctx context.Context, source Source) (*Compiled, error) {
	d, header := *rgd.Definition, rgd.Definition.Header
	live, err := source.CRD(ctx, rgd.Definition.CRDName())
	state := CRDState{Known: true, CRD: live}
	switch {
	case apierrors.IsForbidden(err), err == nil && live == nil:
		kind, failure := source.Discover(ctx, header.GVK)
		if failure != nil && err != nil {
			return nil, failure
		}
		if kind != nil && kind.Plural != header.Plural {
			state.OtherPlural = kind.Plural
		} else {
			state.Served = kind != nil && err != nil
		}
	case err != nil:
		return nil, err
	default:
		d.servedVersion = servedVersion(live, header)
		state.Served, state.recordsRevisions = crd.IsEstablished(live) && d.servedVersion != "", d.RecordsRevisions(live)
		state.admitter = sync.OnceValues(func() (*crd.Admitter, error) { return crd.NewAdmitter(live) })
	}
	for _, gvk := range rgd.usesOfAllRevisions() {
		kind, err := source.Kind(ctx, gvk)
		if err != nil {
			return nil, err
		}
		if kind == nil {
			state.unserved = append(state.unserved, gvk)
		} else if kind.Unwatchable {
			state.withoutWatch = append(state.withoutWatch, gvk)
		}
	}
	resolved := *rgd
	resolved.Definition, resolved.CRDState = &d, state.using(header.Uses)
	if rgd.Graph != nil {
		resolved.compareCRD(ctx, source)
	}
	return &resolved, nil
}

// usesOfAllRevisions returns the kinds that the graph and its earlier revisions use.
func (rgd *Compiled) usesOfAllRevisions() []schema.GroupVersionKind {
	uses := slices.Clone(rgd.Definition.Header.Uses)
	earlier := cmp.Or(rgd.revisions, &revisions{}).earlier
	for _, number := range slices.Sorted(maps.Keys(earlier)) {
		for _, gvk := range earlier[number].inputs.Definition.Header.Uses {
			if !slices.Contains(uses, gvk) {
				uses = append(uses, gvk)
			}
		}
	}
	return uses
}

// ResolveCRDAfter is ResolveCRD for a simulated cluster that has the CRD of an earlier definition and serves every kind.
func (rgd *Compiled) ResolveCRDAfter(earlier *Compiled) *Compiled {
	resolved, stored := *rgd, earlier.DesiredCRD()
	resolved.CRDState = CRDState{Known: true, Served: true, CRD: stored, CRDChanges: crd.Compare(stored, rgd.Graph.CRD(), rgd.KroVersion), admitter: earlier.admitter}
	if plural := earlier.Definition.Header.Plural; plural != rgd.Definition.Header.Plural {
		resolved.CRDState.OtherPlural = plural
	}
	return &resolved
}

// servedVersion returns the first of a definition's API versions that a CRD serves for its kind, or "".
func servedVersion(c *apiextensionsv1.CustomResourceDefinition, header graph.Header) string {
	for _, version := range append([]string{header.GVK.Version}, header.PreviousVersions...) {
		if c.Spec.Names.Kind == header.GVK.Kind && apihelpers.HasServedCRDVersion(c, version) {
			return version
		}
	}
	return ""
}

// Lacks reports whether the graph uses a kind that the cluster does not serve.
func (rgd *Compiled) Lacks(gvk schema.GroupVersionKind) bool {
	return slices.Contains(rgd.CRDState.Missing, gvk)
}

// CannotWatch reports whether the server has no watch for a kind.
func (rgd *Compiled) CannotWatch(kind *kinds.Kind) bool {
	return kind.Unwatchable || slices.Contains(rgd.CRDState.Unwatchable, kind.GVK)
}

// ErrLacks returns a [MissingKindError] if the graph uses the kind and the cluster does not serve it, and otherwise nil.
func (rgd *Compiled) ErrLacks(gvk schema.GroupVersionKind) error {
	if !rgd.Lacks(gvk) {
		return nil
	}
	return MissingKindError{gvk}
}

// A MissingKindError says that the cluster does not serve a node's kind.
type MissingKindError struct{ gvk schema.GroupVersionKind }

func (e MissingKindError) Error() string { return "the cluster does not serve " + describeKind(e.gvk) }

// MissingKindsMessage describes the kinds that the graph needs and the cluster does not serve, or returns "".
func (rgd *Compiled) MissingKindsMessage() string {
	return rgd.DescribeMissing(rgd.CRDState.Served, rgd.CRDState.Missing)
}

// DescribeMissing formats the missing kinds. It names the instance kind only if no other kind is missing, because the instance CRD
// cannot be generated until the other kinds are known.
func (rgd *Compiled) DescribeMissing(served bool, missing []schema.GroupVersionKind) string {
	own := rgd.Definition.Header.GVK
	var names []string
	for _, gvk := range missing {
		if gvk != own {
			names = append(names, describeKind(gvk)+rgd.neededBy(gvk))
		}
	}
	switch {
	case names != nil:
		return "the cluster does not serve " + strings.Join(names, "; ")
	case !served || slices.Contains(missing, own):
		return "the cluster does not serve " + describeKind(own) + ": its CRD is not installed"
	}
	return ""
}

func (rgd *Compiled) neededBy(gvk schema.GroupVersionKind) string {
	if rgd.Graph == nil {
		return ""
	}
	var nodes []string
	var advice string
	for _, node := range rgd.Graph.Nodes() {
		if node.Kind.GVK == gvk {
			nodes = append(nodes, node.ID)
		}
		if node.Defines == gvk.GroupKind() && !rgd.CRDState.Served {
			advice = ": the RGD's own node " + node.ID + " would install that CRD, but cannot run before the CRD exists; install the CRD first, or from another RGD"
		}
	}
	return ", needed by " + strings.Join(nodes, ", ") + advice
}

func describeKind(gvk schema.GroupVersionKind) string {
	return fmt.Sprintf("%s (%s)", gvk.Kind, gvk.GroupVersion())
}
