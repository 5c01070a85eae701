package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/crd"
)

// A blueprint is a compiled definition and how the cluster stands to it. It is
// immutable once made.
type blueprint struct {
	*compiled
	// served says whether instances can be listed.
	served bool
	// liveCRD is nil if there is none, or it may not be read.
	liveCRD *apiextensionsv1.CustomResourceDefinition
	// crdChanges is how the generated CRD differs from it.
	crdChanges   []crd.Difference
	liveAdmitter func() (*crd.Admitter, error)
	// missing lists the graph's kinds that the cluster does not serve.
	missing []schema.GroupVersionKind
	// stopped is set on a graph that must not be rolled out.
	stopped bool
}

// halted returns a blueprint that only tears down.
func (b *blueprint) halted() *blueprint {
	halted := *b
	halted.stopped = true
	return &halted
}

// rolledOut reports whether there is a graph, and it was let through.
func (b *blueprint) rolledOut() bool { return b != nil && b.graph != nil && !b.stopped }

// placed reports whether the cluster's side is known.
func (b *blueprint) placed() bool { return b.liveAdmitter != nil }

func (b *blueprint) lacks(gvk schema.GroupVersionKind) bool { return slices.Contains(b.missing, gvk) }

// equivalent reports whether a pass would do the same under either.
func (b *blueprint) equivalent(other *blueprint) bool {
	crdOf := func(b *blueprint) string {
		if b.liveCRD == nil {
			return ""
		}
		return fmt.Sprint(b.liveCRD.UID, b.liveCRD.Generation, b.liveCRD.Labels)
	}
	return b.graph == other.graph && b.served == other.served && b.stopped == other.stopped && slices.Equal(b.missing, other.missing) &&
		crdOf(b) == crdOf(other) && b.differs == other.differs && b.storedUnknown == other.storedUnknown &&
		b.ownerName() == other.ownerName() && b.inCluster() == other.inCluster()
}

// runnable reports whether more than teardown can be done.
func (b *blueprint) runnable() bool {
	return b.rolledOut() && b.served && len(b.missing) == 0
}

// lacking names every kind that work waits for, or is empty. The instance kind
// is named only alone: its CRD cannot be generated before the others are known.
func (b *blueprint) lacking() string {
	var names []string
	for _, gvk := range b.missing {
		if gvk != b.GVK {
			names = append(names, describeKind(gvk)+b.neededBy(gvk))
		}
	}
	switch {
	case names != nil:
		return "the cluster does not serve " + strings.Join(names, "; ")
	case !b.served || b.lacks(b.GVK):
		return "the cluster does not serve " + describeKind(b.GVK) + ": its CRD is not installed"
	}
	return ""
}

func (b *blueprint) neededBy(gvk schema.GroupVersionKind) string {
	if b.graph == nil {
		return ""
	}
	var nodes []string
	for _, node := range b.graph.Nodes() {
		if node.Kind.GVK == gvk {
			nodes = append(nodes, node.ID)
		}
	}
	return ", needed by " + strings.Join(nodes, ", ")
}

func describeKind(gvk schema.GroupVersionKind) string {
	return fmt.Sprintf("%s (%s)", gvk.Kind, gvk.GroupVersion())
}

func (b *blueprint) crdLabels() map[string]string {
	if b.liveCRD == nil {
		return nil
	}
	return b.liveCRD.Labels
}

// place looks up the CRD and the kinds of a compiled definition.
func (s *session) place(ctx context.Context, c *compiled) (*blueprint, error) {
	b := &blueprint{compiled: c}
	b.liveAdmitter = sync.OnceValues(func() (*crd.Admitter, error) {
		switch {
		case b.graph != nil && len(b.crdChanges) == 0:
			return b.admitter()
		case b.liveCRD == nil:
			return nil, errors.New("the CRD is not known")
		}
		return crd.NewAdmitter(b.liveCRD)
	})
	var err error
	switch b.liveCRD, err = s.catalog.crd(ctx, c.crdName()); {
	case apierrors.IsForbidden(err):
		kind, err := s.catalog.discover(ctx, c.GVK)
		if err != nil {
			return nil, err
		}
		b.served = kind != nil
	case err != nil:
		return nil, err
	case b.liveCRD != nil:
		b.served = isEstablished(b.liveCRD) && crdServes(b.liveCRD, c.GVK)
		if c.graph != nil {
			b.crdChanges = crd.Compare(b.liveCRD, c.graph.CRD())
		}
	}

	for _, gvk := range c.Uses {
		kind, err := s.catalog.kind(ctx, gvk)
		if err != nil {
			return nil, err
		}
		if kind == nil {
			b.missing = append(b.missing, gvk)
		}
	}
	return b, nil
}

func crdServes(definition *apiextensionsv1.CustomResourceDefinition, gvk schema.GroupVersionKind) bool {
	for _, version := range definition.Spec.Versions {
		if version.Name == gvk.Version {
			return version.Served && definition.Spec.Names.Kind == gvk.Kind
		}
	}
	return false
}

// normalized returns an instance as expressions must see it. The server has
// done that, unless the CRD was changed a moment ago or is not the draft's.
// Where kro runs new templates on an old CRD, the old CRD decides.
func (b *blueprint) normalized(instance *unstructured.Unstructured) map[string]any {
	admitter, err := b.admitter()
	if err != nil || b.revision > 0 && b.breaksCRD() {
		return instance.Object
	}
	object, _ := admitter.Normalize(instance.Object)
	return object
}

// asStored returns an instance as the cluster's CRD prunes and defaults it.
func (b *blueprint) asStored(instance map[string]any) map[string]any {
	admitter, err := b.liveAdmitter()
	if err != nil {
		return instance
	}
	object, _ := admitter.Normalize(instance)
	return object
}
