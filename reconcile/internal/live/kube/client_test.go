package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
)

var forced = WriteOptions{Manager: "test", Force: true}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// manifest returns an object in the default namespace, and where it goes.
func manifest(apiVersion, kind, name, fields string) (Ref, *unstructured.Unstructured) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &object.Object); err != nil {
		panic(err)
	}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetName(name)
	return Ref{object.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(kind) + "s"), "default", name}, object
}

const (
	deploymentFields = `spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}}`
	widgetCRD        = `spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`
)

func connect(config *rest.Config, access Access) *Client {
	return must(New(Guard(config, access, 16, nil), NewLogin(config)))
}

func TestClient(t *testing.T) {
	server := cluster.ForTest(t, cluster.Options{})
	c := connect(server.Config, ReadWrite)
	ref, crd := manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", widgetCRD)
	ref.Namespace = ""
	must(c.Apply(t.Context(), ref, crd.Object, forced))

	t.Run("delete", func(t *testing.T) { testDelete(t, c) })
	t.Run("list", func(t *testing.T) {
		testListPages(t, c)
		testRequests(t, server.Config)
	})
	t.Run("errors", func(t *testing.T) { testErrors(t, c, server.Config) })
	t.Run("discovery", func(t *testing.T) { testDiscovery(t, c) })
	t.Run("create-only apply", func(t *testing.T) { testCreateOnlyApply(t, c) })
}

// Kubernetes does not document this, and the engine's safety rests on it.
func testCreateOnlyApply(t *testing.T, c *Client) {
	for _, kind := range [][3]string{
		{"v1", "ConfigMap"}, {"v1", "Service", `spec: {ports: [{port: 80}]}`}, {"apps/v1", "Deployment", deploymentFields},
		{"rbac.authorization.k8s.io/v1", "Role"}, {"example.com/v1", "Widget"},
	} {
		ref, object := manifest(kind[0], kind[1], "once", kind[2])
		served := func(ctx context.Context) (bool, error) {
			served, _ := c.Serves(ctx, ref.Resource) // a new CRD can be half there
			return served, nil
		}
		if err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, served); err != nil {
			t.Fatal(err)
		}
		object.SetResourceVersion("1")
		created := must(c.Apply(t.Context(), ref, object.Object, forced))
		object.SetLabels(map[string]string{"second": "apply"})
		if _, err := c.Apply(t.Context(), ref, object.Object, forced); !apierrors.IsConflict(err) {
			t.Errorf("%s: an apply at resourceVersion 1 to an existing object got %v", kind[1], err)
		}

		must(c.Delete(t.Context(), ref, created, false))
		object.SetUID(created.GetUID())
		object.SetResourceVersion(created.GetResourceVersion())
		if _, err := c.Apply(t.Context(), ref, object.Object, forced); !apierrors.IsConflict(err) {
			t.Errorf("%s: an apply with the uid of a deleted object got %v", kind[1], err)
		}
	}
}

func testDelete(t *testing.T, c *Client) {
	ctx := t.Context()
	ref, object := manifest("v1", "ConfigMap", "doomed", "")
	first := must(c.Apply(ctx, ref, object.Object, forced))
	must(c.Delete(ctx, ref, first, true))
	if must(c.Get(ctx, ref)) == nil {
		t.Error("a dry run deleted it")
	}
	for range 2 {
		if left := must(c.Delete(ctx, ref, first, false)); left != nil || must(c.Get(ctx, ref)) != nil {
			t.Errorf("%v is left", left)
		}
	}

	second := must(c.Apply(ctx, ref, object.Object, forced))
	object.SetFinalizers([]string{"example.com/hold"})
	held := must(c.Apply(ctx, ref, object.Object, forced))
	first.SetResourceVersion(held.GetResourceVersion())
	for what, seen := range map[string]*unstructured.Unstructured{"uid": first, "resourceVersion": second} {
		if _, err := c.Delete(ctx, ref, seen, false); !apierrors.IsConflict(err) {
			t.Errorf("with an old %s: got %v", what, err)
		}
	}
	if must(c.Delete(ctx, ref, held, false)) == nil {
		t.Error("an object with a finalizer is said to be gone")
	}
}

func testListPages(t *testing.T, c *Client) {
	const n = pageSize + 1
	var collection Ref
	for i := range n {
		ref, object := manifest("v1", "ConfigMap", fmt.Sprint("page", i), `metadata: {labels: {paged: "yes"}}`)
		collection = Ref{Resource: ref.Resource, Namespace: ref.Namespace}
		must(c.Create(t.Context(), collection, object.Object, WriteOptions{}))
	}
	if list := must(c.List(t.Context(), collection, "paged")); len(list) != n || list[pageSize].GetKind() != "ConfigMap" {
		t.Errorf("got %d objects, want %d ConfigMaps", len(list), n)
	}
}

// testRequests pins what each read sends, and in which lane. It needs the
// objects of testListPages.
func testRequests(t *testing.T, admin *rest.Config) {
	var sent []string
	var expire bool
	config := rest.CopyConfig(admin)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			lane, _ := r.Context().Value(resourceKey{}).(schema.GroupResource)
			query := r.URL.Query()
			if query.Has("continue") {
				query.Set("continue", "next")
			}
			sent = append(sent, strings.TrimSpace(r.URL.Path+"?"+query.Encode()+" "+lane.String()))
			if expire && query.Has("continue") {
				const expired = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`
				return &http.Response{StatusCode: http.StatusGone, Body: io.NopCloser(strings.NewReader(expired))}, nil
			}
			return next.RoundTrip(r)
		})
	})
	c, ctx := connect(config, ReadOnly), t.Context()
	apps, maps := schema.GroupVersion{Group: "apps", Version: "v1"}, schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	pages := []string{
		"/api/v1/namespaces/default/configmaps?labelSelector=paged&limit=250 configmaps",
		"/api/v1/namespaces/default/configmaps?continue=next&labelSelector=paged&limit=250 configmaps",
	}
	check := func(want ...string) {
		t.Helper()
		if !slices.Equal(sent, want) {
			t.Errorf("sent %q, want %q", sent, want)
		}
		sent = nil
	}

	must(c.List(ctx, Ref{Resource: maps, Namespace: "default"}, "paged"))
	check(pages...)
	must(c.List(ctx, Ref{Resource: apps.WithResource("deployments")}, ""))
	check("/apis/apps/v1/deployments?limit=250 deployments.apps")
	must(c.Serves(ctx, maps))
	check("/api/v1/configmaps?limit=1 configmaps")
	must(c.Versions(ctx, apps.Group))
	must(c.Resources(ctx, apps))
	must(c.OpenAPI(ctx, apps))
	check("/apis/apps?", "/apis/apps/v1?", "/openapi/v3/apis/apps/v1?")

	expire = true
	if list, err := c.List(ctx, Ref{Resource: maps, Namespace: "default"}, "paged"); list != nil || !apierrors.IsResourceExpired(err) {
		t.Errorf("after an expired token: got %d objects and %v", len(list), err)
	}
	check(pages...)

	ended, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := c.List(ended, Ref{Resource: maps}, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context ended: got %v", err)
	}
}

func testErrors(t *testing.T, c *Client, admin *rest.Config) {
	apply := func(c *Client, namespace, name, fields string) error {
		ref, object := manifest("apps/v1", "Deployment", name, fields)
		ref.Namespace = namespace
		_, err := c.Apply(t.Context(), ref, object.Object, forced)
		return err
	}
	if err := apply(c, "default", "web", deploymentFields); err != nil {
		t.Fatal(err)
	}
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = "nobody"

	classes := map[string]func(error) bool{
		"permanent": fault.IsPermanent, "refusal": fault.IsRefusal, "unauthorized": fault.LacksRight, "namespace": fault.IsNamespaceMissing, "unreachable": fault.IsUnreachable,
	}
	for _, tc := range []struct {
		err           error
		text, classes string
	}{
		{apply(c, "default", "web", strings.ReplaceAll(deploymentFields, "app: a", "app: b")), "spec.selector is immutable", "permanent refusal"},
		{apply(c, "default", "web", "spec: {colour: red}"), ".spec.colour: field not declared in schema", "permanent refusal"},
		{apply(c, "default", "a/b", ""), `invalid name "a/b": may not contain '/'`, "permanent refusal"},
		{apply(c, "nowhere", "web", deploymentFields), `namespaces "nowhere" not found`, "namespace refusal"},
		{apply(connect(config, ReadWrite), "default", "web", ""), "forbidden: cannot patch deployments.apps in namespace default", "refusal unauthorized"},
	} {
		if got := fault.Describe(tc.err); got != tc.text {
			t.Errorf("got %q, want %q", got, tc.text)
		}
		for class, is := range classes {
			if is(tc.err) != strings.Contains(tc.classes, class) {
				t.Errorf("%s: %s is %v", tc.text, class, is(tc.err))
			}
		}
	}
}

func testDiscovery(t *testing.T, c *Client) {
	ctx, gone := t.Context(), schema.GroupVersion{Group: "gone.example.com", Version: "v1"}
	if got := must(c.Versions(ctx, "autoscaling")); !slices.Equal(got, []string{"v2", "v1"}) {
		t.Errorf("got the versions %v", got)
	}
	if len(must(c.Resources(ctx, schema.GroupVersion{Version: "v1"}))) == 0 {
		t.Error("the core group has no resources")
	}
	if len(must(c.Versions(ctx, gone.Group))) > 0 || len(must(c.Resources(ctx, gone))) > 0 || must(c.Serves(ctx, gone.WithResource("gizmos"))) {
		t.Error("a group that does not exist is served")
	}
}
