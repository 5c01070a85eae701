package definition

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

const kroGroup = "kro.run"

// The kinds that graphs are built from, and their resources.
var (
	RGDKind      = schema.GroupVersionKind{Group: kroGroup, Version: "v1alpha1", Kind: "ResourceGraphDefinition"}
	RevisionKind = schema.GroupVersionKind{Group: "internal.kro.run", Version: "v1alpha1", Kind: "GraphRevision"}
	CRDKind      = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

	RGDResource      = RGDKind.GroupVersion().WithResource("resourcegraphdefinitions")
	RevisionResource = RevisionKind.GroupVersion().WithResource("graphrevisions")
	CRDResource      = CRDKind.GroupVersion().WithResource("customresourcedefinitions")
)

// A Source reads RGDs, CRDs and schemas from a cluster.
type Source interface {
	// Expect announces upcoming lookups so that the source can prefetch them concurrently. It does not block.
	Expect(context.Context, Questions)
	// RGDs returns the cluster's definitions.
	RGDs(context.Context) (Stored, error)
	// Revision returns an RGD's highest revision, or the zero value.
	Revision(ctx context.Context, rgd string) (Revision, error)
	// GeneratedCRDs returns the CRDs that are labelled with the name of an RGD, if the user may read them.
	GeneratedCRDs(context.Context) ([]*apiextensionsv1.CustomResourceDefinition, error)
	// CRD returns the CRD of that name, or nil if there is none.
	CRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error)
	// Kind returns a kind with its schema, or nil if no such object can be created.
	Kind(context.Context, schema.GroupVersionKind) (*kinds.Kind, error)
	// PublishedSchema returns a kind's schema from the OpenAPI document, or nil if it cannot be read.
	PublishedSchema(context.Context, schema.GroupVersionKind) *spec.Schema
	// DetectVersion detects which version of kro would serve a new instance of a kind in a namespace.
	DetectVersion(ctx context.Context, kind *kinds.Kind, served bool, namespace string) DetectedVersion
	// VersionOfChildren detects the version of kro from a child of an instance, or else from kro's own CRDs. It may return nil.
	VersionOfChildren(ctx context.Context, instance *unstructured.Unstructured) *dialect.Dialect
	// Discover returns a kind without its schema, or nil if discovery does not list it.
	Discover(context.Context, schema.GroupVersionKind) (*kinds.Kind, error)
	// Lookup is like Discover, but takes any resource name that kubectl accepts.
	Lookup(ctx context.Context, name string) (*kinds.Kind, error)
}

// Questions are the arguments with which the methods of a [Source] are about to be called.
type Questions struct {
	Revisions, CRDs []string
	Kinds           []schema.GroupVersionKind
}

// Stored is the result of listing a cluster's RGDs.
type Stored struct {
	RGDs []*unstructured.Unstructured
	// Unavailable is why the RGDs could not be listed: [ErrNoAPI], or a missing permission.
	Unavailable error
}

// ErrNoAPI means that the cluster does not serve the RGD API.
var ErrNoAPI error = UnavailableError{Why: "this cluster has no ResourceGraphDefinition API"}

// An UnavailableError says why a cluster's RGDs cannot be listed.
type UnavailableError struct{ Why string }

func (e UnavailableError) Error() string { return e.Why + "; give the RGD with -f" }

// A Revision is a spec that kro has accepted for an RGD.
type Revision struct {
	Number  int64
	Created time.Time
	Spec    map[string]any
	// Failed is set if kro could not compile it.
	Failed bool
	// IsAbsent is set by [Source.Revision] if the revisions could be listed, and there are none.
	IsAbsent bool
	// Earlier is set by [Source.Revision], and holds the revisions that the cluster keeps besides.
	Earlier []Revision
}

// Definitions returns the RGDs that define a kind and are not being deleted, oldest first. The oldest RGD of a kind owns the CRD.
func (s Stored) Definitions() []*Definition {
	var definitions []*Definition
	for _, rgd := range s.RGDs {
		if header, ok := graph.ReadHeader(rgd.Object); ok && !object.IsDeleting(rgd) {
			definitions = append(definitions, &Definition{Header: header, Document: api.Document{Object: rgd}})
		}
	}
	slices.SortStableFunc(definitions, func(a, b *Definition) int {
		return a.Document.Object.GetCreationTimestamp().Compare(b.Document.Object.GetCreationTimestamp().Time)
	})
	return definitions
}

// inForce returns a stored RGD with the spec that kro runs, which is that of its highest revision.
func (d *Definition) inForce(ctx context.Context, source Source) (*Definition, error) {
	if d.revision > 0 {
		return d, nil
	}
	highest, err := source.Revision(ctx, d.Header.Name)
	if err != nil || highest.Number == 0 {
		unrevised := *d
		unrevised.hasNoRevisions = highest.IsAbsent
		return &unrevised, err
	}
	running := *cmp.Or(d.At(highest), d)
	running.otherVersions = []*Definition{d}
	for _, revision := range highest.Earlier {
		if earlier := d.At(revision); earlier != nil {
			running.otherVersions = append(running.otherVersions, earlier)
		}
	}
	return &running, nil
}

// At returns a stored definition with a revision's spec, or nil if the revision defines another kind: an earlier RGD left it behind.
// It keeps the RGD's own rollout strategy, as a change to that issues no revision.
func (d *Definition) At(revision Revision) *Definition {
	rgd := field.Keys("spec").With(d.Document.Object.Object, revision.Spec)
	rgd = graph.RolloutPath.Without(rgd)
	if rollout, found := graph.RolloutPath.Get(d.Document.Object.Object); found {
		rgd = graph.RolloutPath.With(rgd, rollout)
	}
	header, ok := graph.ReadHeader(rgd)
	if !ok || !d.Header.Defines(header.GVK) && !header.Defines(d.Header.GVK) {
		return nil
	}
	then := *d
	then.failed = revision.Failed
	then.Header, then.revision, then.Document = header, revision.Number, api.Document{Object: object.Wrap(rgd)}
	then.outdated = !then.SameSpec(d)
	return &then
}

// IsUnreadable reports whether the cluster may have RGDs that the user has no right to list.
func (s Stored) IsUnreadable() bool {
	return s.Unavailable != nil && !errors.Is(s.Unavailable, ErrNoAPI)
}

// Placeholder returns a definition without a spec, for a kind whose RGD is deleted, absent or unreadable. The labels come from the
// kind's CRD or from an instance.
func (s Stored) Placeholder(header graph.Header, labels map[string]string) *Definition {
	d := &Definition{Header: header, StoredUnknown: s.IsUnreadable()}
	switch rgd := "the ResourceGraphDefinition " + header.Name; {
	case d.StoredUnknown:
		d.absence = "you are not allowed to read its ResourceGraphDefinition: give the RGD with -f"
	case slices.ContainsFunc(s.RGDs, func(other *unstructured.Unstructured) bool {
		return other.GetName() == header.Name && other.GetDeletionTimestamp() != nil
	}):
		d.absence = rgd + " is being deleted"
	case labels[applyset.LabelGraphID] != "": // only a stored RGD has an id
		d.absence = "kro does not reconcile this instance: " + rgd + " has been deleted"
	default:
		d.absence = "the cluster has no ResourceGraphDefinition " + header.Name + ": if the RGD is in a file, give the file with -f"
	}
	return d
}
