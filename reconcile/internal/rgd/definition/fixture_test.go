package definition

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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// rgd returns a definition named after its kind, with those spec fields and one ConfigMap.
func rgd(kind, specFields string) string {
	return fmt.Sprintf(`{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: %s-graph}, spec: {
		schema: {apiVersion: v1alpha1, kind: %s, spec: {%s}},
		resources: [{id: page, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: page}}}]}}`, strings.ToLower(kind), kind, specFields)
}

var shop, blog = rgd("Shop", "title: string"), rgd("Blog", "title: string")

func instance(kind, metadata string) string {
	return fmt.Sprintf(`{apiVersion: kro.run/v1alpha1, kind: %s, metadata: {%s}, spec: {title: t}}`, kind, metadata)
}

func documents(t *testing.T, texts ...string) (all []api.Document) {
	t.Helper()
	for _, text := range texts {
		all = append(all, api.Document{Object: parse(t, text)})
	}
	return all
}

// facts is a source with fixed answers. It serves the built-in kinds.
type facts struct {
	stored    Stored
	revisions map[string]Revision
	crds      []*apiextensionsv1.CustomResourceDefinition
	// published is every kind's schema, and asked holds the kinds that it was asked for.
	published *spec.Schema
	asked     []string
	sign      DetectedVersion
}

func storing(t *testing.T, rgds ...string) *facts {
	f := &facts{}
	for _, text := range rgds {
		f.stored.RGDs = append(f.stored.RGDs, parse(t, text))
	}
	return f
}

// install adds the established CRD of a definition.
func (f *facts) install(t *testing.T, text string) {
	chosen, _ := load(t, Request{Options: api.Options{Documents: documents(t, text)}}).Compile(t.Context())
	installed := chosen[0].DesiredCRD()
	installed.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue}}
	f.crds = append(f.crds, installed)
}

func (f *facts) Expect(context.Context, Questions) {}

func (f *facts) RGDs(context.Context) (Stored, error) { return f.stored, nil }

func (f *facts) Revision(_ context.Context, name string) (Revision, error) {
	return f.revisions[name], nil
}

func (f *facts) GeneratedCRDs(context.Context) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	return f.crds, nil
}

func (f *facts) CRD(_ context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	for _, installed := range f.crds {
		if installed.Name == name {
			return installed, nil
		}
	}
	return nil, nil
}

func (f *facts) Kind(_ context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	return builtinKind(gvk), nil
}

func (f *facts) PublishedSchema(_ context.Context, gvk schema.GroupVersionKind) *spec.Schema {
	f.asked = append(f.asked, gvk.Kind)
	return f.published
}

func (f *facts) DetectVersion(context.Context, *kinds.Kind, bool, string) DetectedVersion {
	return f.sign
}

func (f *facts) Discover(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	return f.Kind(ctx, gvk)
}

func load(t *testing.T, r Request) *Set {
	t.Helper()
	set, err := Load(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// wantText requires a part of a text or, if that is empty, no text.
func wantText(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) || part == "" && got != "" {
		t.Errorf("%s is %q, want %q", what, got, part)
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func chosenNames(s *Set) string {
	var names []string
	for _, d := range s.Selection.Graphs {
		names = append(names, d.Header.Name+" from "+d.Provenance())
	}
	return strings.Join(names, ", ")
}

func (f *facts) Lookup(context.Context, string) (*kinds.Kind, error) { return nil, nil }
