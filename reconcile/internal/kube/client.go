// Package kube sends the engine's requests: plain JSON, bounded in number and
// time, and never more than the command is allowed to write.
//
// Lists are paged by client-go's pager. The requests themselves are built on
// its REST client, as the clients above that would each change something:
//
//   - The dynamic client drops the reply to a delete, which tells whether the
//     object lingers. It parses every other reply several times, which makes a
//     request for one object cost half as much CPU again. It refuses an invalid
//     name with a bare error, and an apply that has managedFields.
//   - The discovery client reads every group to find the versions of one, and
//     an index before an OpenAPI document.
//   - Both judge a reply by its content type, and so word one that is not from
//     an API server as a missing serializer.
package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 250

// A Ref addresses an object or, without a name, a collection.
type Ref struct {
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
}

// A Client is safe for concurrent use.
type Client struct {
	rest *rest.RESTClient
}

// New returns a client for a config from [Guard].
func New(config *rest.Config) (*Client, error) {
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	return &Client{rest: client}, err
}

// Get returns nil for an object that does not exist.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	object, err := sendForObject(ctx, c.rest.Get(), ref)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// List returns the objects that match a label selector, reading page by page.
func (c *Client) List(ctx context.Context, ref Ref, selector string) ([]*unstructured.Unstructured, error) {
	// Unlike pager.New, this does not answer an expired token with one unbounded list.
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.page(ctx, ref, options)
	}}
	list, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(*unstructured.Unstructured))
		return nil
	})
	return objects, err
}

func (c *Client) page(ctx context.Context, ref Ref, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	body, err := send(ctx, c.rest.Get().SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion), ref)
	if err != nil {
		return nil, err
	}
	page := &unstructured.UnstructuredList{}
	if err := page.UnmarshalJSON(body); err != nil {
		return nil, fmt.Errorf("reading a list of %s: %w", ref.Resource.GroupResource(), err)
	}
	return page, nil
}

// WriteOptions qualify a write.
type WriteOptions struct {
	Manager string
	// Force takes fields from other managers. It is for Apply only.
	Force  bool
	DryRun bool
}

func (o WriteOptions) on(request *rest.Request) *rest.Request {
	request.Param("fieldManager", o.Manager)
	if o.Force {
		request.Param("force", "true")
	}
	if o.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request
}

// Apply is a server-side apply.
func (c *Client) Apply(ctx context.Context, ref Ref, object map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return sendJSON(ctx, opts.on(c.rest.Patch(types.ApplyYAMLPatchType)), ref, object)
}

// Merge is a JSON merge patch.
func (c *Client) Merge(ctx context.Context, ref Ref, patch map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return sendJSON(ctx, opts.on(c.rest.Patch(types.MergePatchType)), ref, patch)
}

// Patch is a JSON patch.
func (c *Client) Patch(ctx context.Context, ref Ref, patch []byte, opts WriteOptions) (*unstructured.Unstructured, error) {
	return sendForObject(ctx, opts.on(c.rest.Patch(types.JSONPatchType)).Body(patch), ref)
}

// Create posts an object to a collection.
func (c *Client) Create(ctx context.Context, collection Ref, object map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return sendJSON(ctx, opts.on(c.rest.Post()), collection, object)
}

// UpdateStatus replaces the status, provided that the object's resourceVersion is current.
func (c *Client) UpdateStatus(ctx context.Context, ref Ref, object map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return sendJSON(ctx, opts.on(c.rest.Put().SubResource("status")), ref, object)
}

// Delete deletes exactly the given version of an object, and leaves its
// dependents to the garbage collector. It returns the object if that lingers,
// and nil if it is gone.
func (c *Client) Delete(ctx context.Context, ref Ref, seen *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, error) {
	options := metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(seen.GetUID()), ResourceVersion: new(seen.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	request := c.rest.Delete()
	if dryRun {
		// The server reads the body alone; the guard reads the query alone.
		options.DryRun = []string{metav1.DryRunAll}
		request.Param("dryRun", metav1.DryRunAll)
	}
	reply, err := sendJSON(ctx, request, ref, options)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil || !lingers(reply):
		return nil, err
	}
	return reply, nil
}

// lingers reads the reply to a delete, which is a Status or the object, and
// for some kinds the object even when it is gone.
func lingers(reply *unstructured.Unstructured) bool {
	if reply.GetDeletionTimestamp() == nil {
		return false
	}
	grace := reply.GetDeletionGracePeriodSeconds()
	return len(reply.GetFinalizers()) > 0 || grace == nil || *grace > 0
}

func sendJSON[T any](ctx context.Context, request *rest.Request, ref Ref, body T) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return sendForObject(ctx, request.Body(data), ref)
}

func sendForObject(ctx context.Context, request *rest.Request, ref Ref) (*unstructured.Unstructured, error) {
	body, err := send(ctx, request, ref)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(body, &object.Object); err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", ref.Resource.GroupResource(), ref.Name, err)
	}
	return object, nil
}

func send(ctx context.Context, request *rest.Request, ref Ref) ([]byte, error) {
	for _, segment := range []string{ref.Namespace, ref.Name} {
		if problems := rest.IsValidPathSegmentName(segment); len(problems) > 0 {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("invalid name %q: %s", segment, strings.Join(problems, ", ")))
		}
	}
	request.AbsPath(groupVersionPath(ref.Resource.GroupVersion())).
		NamespaceIfScoped(ref.Namespace, ref.Namespace != "").
		Resource(ref.Resource.Resource)
	if ref.Name != "" {
		request.Name(ref.Name)
	}
	return read(withResource(ctx, ref.Resource.GroupResource()), request)
}

func read(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func groupVersionPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}
