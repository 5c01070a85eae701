package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// The field managers of a test's applies and of its patches.
const (
	authorManager = "case-author"
	editorManager = "someone-else"
)

type object = unstructured.Unstructured

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// parseObjects reads a stream of YAML or JSON documents.
func parseObjects(t testing.TB, text string) []*object {
	t.Helper()
	var objects []*object
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text)+1); ; {
		var next *object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		if next != nil {
			objects = append(objects, next)
		}
	}
}

// client returns a NotFound error if the kind is not served. The namespace is
// ignored for a cluster-scoped kind.
func (c *testCluster) client(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	resource, err := c.discover(kind)
	if err != nil {
		return nil, err
	}
	client := c.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name))
	if resource.Namespaced {
		return client.Namespace(namespace), nil
	}
	return client, nil
}

func (c *testCluster) discover(kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if known, ok := c.resources.Load(kind); ok {
		return known.(metav1.APIResource), nil
	}
	list, err := c.discovery.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err != nil {
		return metav1.APIResource{}, err
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			c.resources.Store(kind, resource)
			return resource, nil
		}
	}
	return metav1.APIResource{}, apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: "kinds"}, kind.Kind)
}

// clientFor waits for the kind to be served.
func (c *testCluster) clientFor(t testing.TB, ref reconcile.ObjectRef) (client dynamic.ResourceInterface) {
	t.Helper()
	eventually(t, func() (err error) {
		client, err = c.client(kindOf(ref), ref.Namespace)
		return err
	})
	return client
}

func kindOf(ref reconcile.ObjectRef) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

// applyObject is a forced server-side apply, in namespace unless the object has
// its own. It retries, as a changed CRD lags, and returns from applying a CRD
// only once that is served.
func (c *testCluster) applyObject(t testing.TB, namespace string, o *object) {
	t.Helper()
	if o.GetNamespace() != "" {
		namespace = o.GetNamespace()
	}
	client := c.clientFor(t, reconcile.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: namespace})
	eventually(t, func() error {
		_, err := client.Apply(t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: authorManager, Force: true})
		return err
	})
	if o.GroupVersionKind() == crdKind {
		c.awaitServed(t, o)
	}
}

// awaitServed waits until discovery and OpenAPI v3 have every served version.
func (c *testCluster) awaitServed(t testing.TB, o *object) {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &crd))
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		path := "apis/" + crd.Spec.Group + "/" + version.Name
		for url, want := range map[string]string{"/" + path: crd.Spec.Names.Kind, "/openapi/v3": path, "/openapi/v3/" + path: crd.Spec.Names.Kind} {
			eventually(t, func() error {
				body, err := c.discovery.RESTClient().Get().AbsPath(url).SetHeader("Accept", "application/json").DoRaw(t.Context())
				if err == nil && !bytes.Contains(body, []byte(`"`+want+`"`)) {
					return fmt.Errorf("%s does not mention %s", url, want)
				}
				return err
			})
		}
	}
}

// patchObject sends a JSON patch if patch is a list, and otherwise a merge patch.
func (c *testCluster) patchObject(t testing.TB, ref reconcile.ObjectRef, patch []byte, subresources ...string) *object {
	t.Helper()
	patchType := types.MergePatchType
	if bytes.HasPrefix(patch, []byte("[")) {
		patchType = types.JSONPatchType
	}
	patched, err := c.clientFor(t, ref).Patch(t.Context(), ref.Name, patchType, patch, metav1.PatchOptions{FieldManager: editorManager}, subresources...)
	check(t, err)
	return patched
}

// deleteObject does not wait, and needs no garbage collector.
func (c *testCluster) deleteObject(t testing.TB, ref reconcile.ObjectRef) {
	t.Helper()
	check(t, c.clientFor(t, ref).Delete(t.Context(), ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// listObjects looks in all namespaces if ref has none. A kind that is not served has no objects.
func (c *testCluster) listObjects(t testing.TB, ref reconcile.ObjectRef, opts metav1.ListOptions) []object {
	t.Helper()
	var list *unstructured.UnstructuredList
	client, err := c.client(kindOf(ref), ref.Namespace)
	if err == nil {
		list, err = client.List(t.Context(), opts)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	check(t, err)
	return list.Items
}
