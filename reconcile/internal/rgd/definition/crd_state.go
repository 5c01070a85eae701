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

// A CRDState is how a cluster stands to a definition.
type CRDState struct {
	// Known is set once the cluster has been asked.
	Known bool
	// Served says whether instances can be listed.
	Served bool
	// CRD is nil if there is none, or it may not be read.
	CRD *apiextensionsv1.CustomResourceDefinition
	// CRDChanges is how the generated CRD differs from it.
	CRDChanges []crd.Difference
	// OtherPlural is set if the kind is served, but not where the definition says.
	OtherPlural string
	// Missing lists the graph's kinds that the cluster does not serve, and
	// Unwatchable those that it serves without a watch.
	Missing, Unwatchable []schema.GroupVersionKind

	// admitter treats an instance as the cluster does. It is nil if that is not known.
	admitter func() (*crd.Admitter, error)
}

// CRDLabels is nil if the CRD is.
func (p CRDState) CRDLabels() map[string]string {
	if p.CRD == nil {
		return nil
	}
	return p.CRD.Labels
}

func (p CRDState) equivalent(other CRDState) bool {
	sameCRD := p.CRD == other.CRD || p.CRD != nil && other.CRD != nil &&
		p.CRD.UID == other.CRD.UID && p.CRD.Generation == other.CRD.Generation && maps.Equal(p.CRD.Labels, other.CRD.Labels)
	return sameCRD && p.Served == other.Served && p.OtherPlural == other.OtherPlural && slices.Equal(p.Missing, other.Missing) && slices.Equal(p.Unwatchable, other.Unwatchable)
}

// ResolveCRD returns the blueprint as it stands now to its CRD and its kinds.
func (rgd *Compiled) ResolveCRD(ctx context.Context, source Source) (*Compiled, error) {
	header := rgd.Definition.Header
	live, err := source.CRD(ctx, rgd.Definition.CRDName())
	p := CRDState{Known: true, CRD: live}
	switch {
	case apierrors.IsForbidden(err), err == nil && live == nil:
		kind, failure := source.Discover(ctx, header.GVK)
		if failure != nil && err != nil {
			return nil, failure
		}
		if kind != nil && kind.Plural != header.Plural {
			p.OtherPlural = kind.Plural
		} else {
			p.Served = kind != nil && err != nil
		}
	case err != nil:
		return nil, err
	default:
		p.Served = crd.IsEstablished(live) && serves(live, header.GVK)
		p.admitter = sync.OnceValues(func() (*crd.Admitter, error) { return crd.NewAdmitter(live) })
		if rgd.Graph != nil {
			p.CRDChanges = crd.Compare(live, rgd.Graph.CRD(), rgd.KroVersion)
		}
		if len(p.CRDChanges) > 0 && rgd.requestedVersion == nil { // only then is it worth asking
			p.CRDChanges = crd.Compare(live, rgd.Graph.CRD(), rgd.versionFor(source.DetectVersion(ctx, rgd.Definition.InstanceKind(), p.Served, "")))
		}
	}
	if rgd.Graph != nil && len(p.CRDChanges) == 0 {
		p.admitter = rgd.admitter
	}

	for _, gvk := range header.Uses {
		kind, err := source.Kind(ctx, gvk)
		if err != nil {
			return nil, err
		}
		if kind == nil {
			p.Missing = append(p.Missing, gvk)
		} else if kind.Unwatchable {
			p.Unwatchable = append(p.Unwatchable, gvk)
		}
	}
	if slices.Contains(rgd.used, nil) { // the status is typed from the schemas of the nodes
		p.CRDChanges = slices.DeleteFunc(p.CRDChanges, func(d crd.Difference) bool { return d.Field.HasPrefix(object.StatusPath) })
	}
	placed := *rgd
	placed.CRDState = p
	return &placed, nil
}

// ResolveCRDAfter returns the blueprint as it stands to a cluster that has run an earlier one, and serves every kind.
func (rgd *Compiled) ResolveCRDAfter(earlier *Compiled) *Compiled {
	placed, stored := *rgd, earlier.DesiredCRD()
	placed.CRDState = CRDState{Known: true, Served: true, CRD: stored, CRDChanges: crd.Compare(stored, rgd.Graph.CRD(), rgd.KroVersion), admitter: earlier.admitter}
	if plural := earlier.Definition.Header.Plural; plural != rgd.Definition.Header.Plural {
		placed.CRDState.OtherPlural = plural
	}
	return &placed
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

// ErrLacks returns what keeps a node of that kind waiting, or nil if the kind is served.
func (rgd *Compiled) ErrLacks(gvk schema.GroupVersionKind) error {
	if !rgd.Lacks(gvk) {
		return nil
	}
	return MissingKindError{gvk}
}

// A MissingKindError says that the cluster does not serve a node's kind.
type MissingKindError struct{ gvk schema.GroupVersionKind }

func (e MissingKindError) Error() string { return "the cluster does not serve " + describeKind(e.gvk) }

// Lacking names every kind that work waits for, or is empty.
func (rgd *Compiled) Lacking() string {
	return rgd.DescribeMissing(rgd.CRDState.Served, rgd.CRDState.Missing)
}

// DescribeMissing names the instance kind only alone: its CRD cannot be generated
// before the others are known.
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
