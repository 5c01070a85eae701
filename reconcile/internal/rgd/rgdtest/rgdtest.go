// Package rgdtest holds the definitions and helpers that the tests of several packages share.
package rgdtest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// Parse reads one YAML object.
func Parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// RGD returns a definition named after its kind, with those spec fields and one ConfigMap.
func RGD(kind, specFields string) string {
	return fmt.Sprintf(`{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: %s-graph}, spec: {
		schema: {apiVersion: v1alpha1, kind: %s, spec: {%s}},
		resources: [{id: page, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: page}}}]}}`, strings.ToLower(kind), kind, specFields)
}

// Shop and Blog are two definitions with the field title.
var (
	Shop = RGD("Shop", "title: string")
	Blog = RGD("Blog", "title: string")
)

// Instance returns an instance with those entries in its metadata.
func Instance(kind, metadata string) string {
	return fmt.Sprintf(`{apiVersion: kro.run/v1alpha1, kind: %s, metadata: {%s}, spec: {title: t}}`, kind, metadata)
}

// Documents parses texts as the user's input.
func Documents(t *testing.T, texts ...string) (all []api.Document) {
	t.Helper()
	for _, text := range texts {
		all = append(all, api.Document{Object: Parse(t, text)})
	}
	return all
}

// A Source is a cluster with fixed answers. It serves the built-in kinds.
type Source struct {
	Stored    definition.Stored
	Revisions map[string]definition.Revision
	CRDs      []*apiextensionsv1.CustomResourceDefinition
	// Published is the schema that PublishedSchema returns for every kind. Asked records the kinds that it was called with.
	Published *spec.Schema
	Asked     []string
	// Detected and OfChildren are what DetectVersion and VersionOfChildren return.
	Detected   definition.DetectedVersion
	OfChildren *dialect.Dialect
}

// Storing returns a source that has the given RGDs.
func Storing(t *testing.T, rgds ...string) *Source {
	f := &Source{}
	for _, text := range rgds {
		f.Stored.RGDs = append(f.Stored.RGDs, Parse(t, text))
	}
	return f
}

// Install adds the established CRD of a definition.
func (f *Source) Install(t *testing.T, text string) {
	chosen, _ := Load(t, input.Request{Options: api.Options{Documents: Documents(t, text)}}).Compile(t.Context())
	installed := chosen[0].DesiredCRD()
	installed.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue}}
	f.CRDs = append(f.CRDs, installed)
}

// Expect implements [definition.Source].
func (f *Source) Expect(context.Context, definition.Questions) {}

// RGDs implements [definition.Source].
func (f *Source) RGDs(context.Context) (definition.Stored, error) { return f.Stored, nil }

// Revision implements [definition.Source].
func (f *Source) Revision(_ context.Context, name string) (definition.Revision, error) {
	return f.Revisions[name], nil
}

// GeneratedCRDs implements [definition.Source].
func (f *Source) GeneratedCRDs(context.Context) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	return f.CRDs, nil
}

// CRD implements [definition.Source].
func (f *Source) CRD(_ context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	for _, installed := range f.CRDs {
		if installed.Name == name {
			return installed, nil
		}
	}
	return nil, nil
}

// Kind implements [definition.Source].
func (f *Source) Kind(_ context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	kind, _ := kinds.Builtin(gvk)
	return kind, nil
}

// PublishedSchema implements [definition.Source].
func (f *Source) PublishedSchema(_ context.Context, gvk schema.GroupVersionKind) *spec.Schema {
	f.Asked = append(f.Asked, gvk.Kind)
	return f.Published
}

// DetectVersion implements [definition.Source].
func (f *Source) DetectVersion(context.Context, *kinds.Kind, bool, string) definition.DetectedVersion {
	return f.Detected
}

// VersionOfChildren implements [definition.Source].
func (f *Source) VersionOfChildren(context.Context, *unstructured.Unstructured) *dialect.Dialect {
	return f.OfChildren
}

// Discover implements [definition.Source].
func (f *Source) Discover(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	return f.Kind(ctx, gvk)
}

// Lookup implements [definition.Source].
func (f *Source) Lookup(context.Context, string) (*kinds.Kind, error) { return nil, nil }

// Load is [input.Load], and fails the test on an error.
func Load(t *testing.T, r input.Request) *input.Set {
	t.Helper()
	set, err := input.Load(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// WantText fails the test unless got contains part. If part is empty, got must be empty too.
func WantText(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) || part == "" && got != "" {
		t.Errorf("%s is %q, want %q", what, got, part)
	}
}

// TextOf returns an error's message, or an empty string for nil.
func TextOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
