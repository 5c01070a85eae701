package kinds

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

func TestAgainstTheServer(t *testing.T) {
	server := cluster.ForTest(t, cluster.Options{})
	client, err := discovery.NewDiscoveryClientForConfig(server.Config)
	must(t, err)
	_, lists, err := client.ServerGroupsAndResources()
	must(t, err)

	for _, list := range lists {
		if !strings.HasPrefix(list.GroupVersion, "apiregistration.k8s.io/") { // not in client-go
			t.Run(list.GroupVersion, func(t *testing.T) { checkGroup(t, client, list) })
		}
	}
	t.Run("custom", func(t *testing.T) {
		must(t, client.RESTClient().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
			SetHeader("Content-Type", "application/yaml").Body([]byte(widgetCRD)).Do(t.Context()).Error())
		k, _ := FromCRD(widgetDefinition(t), "v1")
		checkSchema(t, k, openAPIDocument(t, client, k.GVK.GroupVersion()))
	})
}

func checkGroup(t *testing.T, client *discovery.DiscoveryClient, list *metav1.APIResourceList) {
	version, err := schema.ParseGroupVersion(list.GroupVersion)
	must(t, err)
	document := openAPIDocument(t, client, version)
	for _, resource := range list.APIResources {
		if strings.Contains(resource.Name, "/") || !slices.Contains(resource.Verbs, "patch") {
			continue
		}
		k := builtin(t, list.GroupVersion, resource.Kind)
		hasStatus := slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Name+"/status" })
		// A kind may gain a status in a release that is newer than the server.
		_, declaresStatus := checkSchema(t, k, document).Properties["status"]
		if k.Plural != resource.Name || k.Namespaced != resource.Namespaced || declaresStatus && k.HasStatus != hasStatus {
			t.Errorf("%s: plural %s, namespaced %t, status %t; the server has %v", k.GVK, k.Plural, k.Namespaced, k.HasStatus, resource)
		}
	}
}

func openAPIDocument(t *testing.T, client *discovery.DiscoveryClient, version schema.GroupVersion) (document []byte) {
	path := "/openapi/v3/apis/" + version.String()
	if version.Group == "" {
		path = "/openapi/v3/api/v1"
	}
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		var err error
		document, err = client.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx)
		return err == nil, nil
	}))
	return document
}

func checkSchema(t *testing.T, k *Kind, document []byte) (published *spec.Schema) {
	published, err := SchemaFromOpenAPI(document, k.GVK)
	must(t, err)
	compareSchemas(t, k.GVK.Kind, k.Schema, published)
	return published
}

// compareSchemas lets ours have more fields, as the server may be older.
func compareSchemas(t *testing.T, path string, ours, published *spec.Schema) {
	if got, want := summary(ours), summary(published); got != want {
		t.Errorf("%s: %s; the server has %s", path, got, want)
		return
	}
	for name, want := range published.Properties {
		if got, ok := ours.Properties[name]; ok {
			compareSchemas(t, path+"."+name, &got, &want)
		} else {
			t.Errorf("%s lacks %s", path, name)
		}
	}
	if published.Items != nil {
		compareSchemas(t, path+"[]", ours.Items.Schema, published.Items.Schema)
		for _, key := range mergeSchemaOf(published).Keys {
			if got, want := ours.Items.Schema.Properties[key].Default, published.Items.Schema.Properties[key].Default; want != nil && fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s: key %s defaults to %v; the server has %v", path, key, got, want)
			}
		}
	}
	if published.AdditionalProperties != nil {
		compareSchemas(t, path+"{}", ours.AdditionalProperties.Schema, published.AdditionalProperties.Schema)
	}
}
