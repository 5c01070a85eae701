package harness

import (
	"bytes"
	"context"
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

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// The field managers of a test's applies and of its patches.
const (
	AuthorManager = "case-author"
	EditorManager = "someone-else"
)

// An Object is one of any kind.
type Object = unstructured.Unstructured

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// ParseObjects reads a stream of YAML or JSON documents.
func ParseObjects(t testing.TB, text string) []*Object {
	t.Helper()
	var objects []*Object
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text)+1); ; {
		var next *Object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Check(t, err)
		if next != nil {
			objects = append(objects, next)
		}
	}
}

// client returns a NotFound error if the kind is not served. The namespace is
// ignored for a cluster-scoped kind.
func (c *Cluster) client(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	resource, err := c.Discover(kind)
	if err != nil {
		return nil, err
	}
	client := c.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name))
	if resource.Namespaced {
		return client.Namespace(namespace), nil
	}
	return client, nil
}

// Discover returns the resource that serves a kind, or a NotFound error.
func (c *Cluster) Discover(kind schema.GroupVersionKind) (metav1.APIResource, error) {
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

// ClientFor waits for the kind to be served.
func (c *Cluster) ClientFor(t testing.TB, ref api.ObjectRef) (client dynamic.ResourceInterface) {
	t.Helper()
	Eventually(t, func() (err error) {
		client, err = c.client(kindOf(ref), ref.Namespace)
		return err
	})
	return client
}

func kindOf(ref api.ObjectRef) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

// ApplyObject is a forced server-side apply, in namespace unless the object has
// its own. It retries, as a changed CRD lags, and returns from applying a CRD
// only once that is served.
func (c *Cluster) ApplyObject(t testing.TB, namespace string, o *Object) {
	t.Helper()
	if o.GetNamespace() != "" {
		namespace = o.GetNamespace()
	}
	client := c.ClientFor(t, api.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: namespace})
	Eventually(t, func() error {
		_, err := client.Apply(t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: AuthorManager, Force: true})
		return err
	})
	if o.GroupVersionKind() == crdKind {
		c.awaitServed(t, o)
	}
}

// awaitServed waits until discovery and OpenAPI v3 have every served version.
func (c *Cluster) awaitServed(t testing.TB, o *Object) {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &crd))
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		path := "apis/" + crd.Spec.Group + "/" + version.Name
		for url, want := range map[string]string{"/" + path: crd.Spec.Names.Kind, "/openapi/v3": path, "/openapi/v3/" + path: crd.Spec.Names.Kind} {
			Eventually(t, func() error {
				body, err := c.discovery.RESTClient().Get().AbsPath(url).SetHeader("Accept", "application/json").DoRaw(t.Context())
				if err == nil && !bytes.Contains(body, []byte(`"`+want+`"`)) {
					return fmt.Errorf("%s does not mention %s", url, want)
				}
				return err
			})
		}
	}
}

// PatchObject sends a JSON patch if patch is a list, and otherwise a merge patch.
func (c *Cluster) PatchObject(t testing.TB, ref api.ObjectRef, patch []byte, subresources ...string) *Object {
	t.Helper()
	patchType := types.MergePatchType
	if bytes.HasPrefix(patch, []byte("[")) {
		patchType = types.JSONPatchType
	}
	patched, err := c.ClientFor(t, ref).Patch(t.Context(), ref.Name, patchType, patch, metav1.PatchOptions{FieldManager: EditorManager}, subresources...)
	Check(t, err)
	return patched
}

// DeleteObject does not wait, and needs no garbage collector.
func (c *Cluster) DeleteObject(t testing.TB, ref api.ObjectRef) {
	t.Helper()
	Check(t, c.ClientFor(t, ref).Delete(t.Context(), ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// ListObjects looks in all namespaces if ref has none. A kind that is not served has no objects.
func (c *Cluster) ListObjects(t testing.TB, ref api.ObjectRef, opts metav1.ListOptions) []Object {
	t.Helper()
	var list *unstructured.UnstructuredList
	client, err := c.client(kindOf(ref), ref.Namespace)
	if err == nil {
		list, err = client.List(t.Context(), opts)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	Check(t, err)
	return list.Items
}

// removeCRDs deletes a group's CRDs without waiting for their objects. Every command lists the cluster's
// CRDs and API groups, so those that earlier tests have left would make each later test slower.
func (c *Cluster) removeCRDs(t testing.TB, group string) {
	ctx, crds := context.Background(), c.dynamic.Resource(crdKind.GroupVersion().WithResource("customresourcedefinitions"))
	served, err := c.discovery.ServerResourcesForGroupVersion(group + "/v1alpha1")
	if err != nil { // most likely the test has made none
		return
	}
	for _, resource := range served.APIResources {
		if name := resource.Name + "." + group; !strings.Contains(name, "/") {
			err := crds.Delete(ctx, name, metav1.DeleteOptions{})
			if err == nil {
				_, err = crds.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			}
			if !apierrors.IsNotFound(err) {
				Check(t, err)
			}
		}
	}
}
