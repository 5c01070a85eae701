package definition

import (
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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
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
	return sameCRD && state.Served == other.Served && state.OtherPlural == other.OtherPlural && slices.Equal(state.Missing, other.Missing) && slices.Equal(state.Unwatchable, other.Unwatchable)
}

// ResolveCRD looks up the CRD and the graph's kinds in the cluster, and returns a copy with CRDState set.
func (rgd *Compiled) ResolveCRD(ctx context.Context, source Source) (*Compiled, error) {
	header := rgd.Definition.Header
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
		state.Served = crd.IsEstablished(live) && serves(live, header.GVK)
		state.admitter = sync.OnceValues(func() (*crd.Admitter, error) { return crd.NewAdmitter(live) })
		if rgd.Graph != nil {
			state.CRDChanges = crd.Compare(live, rgd.Graph.CRD(), rgd.KroVersion)
		}
		if len(state.CRDChanges) > 0 && rgd.requestedVersion == nil { // the version matters only if the CRD differs
			state.CRDChanges = crd.Compare(live, rgd.Graph.CRD(), rgd.versionFor(source.DetectVersion(ctx, rgd.Definition.InstanceKind(), state.Served, "")))
		}
	}
	if rgd.Graph != nil && len(state.CRDChanges) == 0 {
		state.admitter = rgd.admitter
	}

	for _, gvk := range header.Uses {
		kind, err := source.Kind(ctx, gvk)
		if err != nil {
			return nil, err
		}
		if kind == nil {
			state.Missing = append(state.Missing, gvk)
		} else if kind.Unwatchable {
			state.Unwatchable = append(state.Unwatchable, gvk)
		}
	}
	if slices.Contains(rgd.used, nil) { // the status schema cannot be inferred without every node's schema
		state.CRDChanges = slices.DeleteFunc(state.CRDChanges, func(d crd.Difference) bool { return d.Field.HasPrefix(object.StatusPath) })
	}
	resolved := *rgd
	resolved.CRDState = state
	return &resolved, nil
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

func serves(c *apiextensionsv1.CustomResourceDefinition, gvk schema.GroupVersionKind) bool {
	return c.Spec.Names.Kind == gvk.Kind && apihelpers.HasServedCRDVersion(c, gvk.Version)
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
			advice = ": the graph waits on itself, as its own node " + node.ID + " would install that CRD; install it first, or from another graph"
		}
	}
	return ", needed by " + strings.Join(nodes, ", ") + advice
}

func describeKind(gvk schema.GroupVersionKind) string {
	return fmt.Sprintf("%s (%s)", gvk.Kind, gvk.GroupVersion())
}
