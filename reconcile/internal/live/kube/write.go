package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// WriteOptions are the options of a create, update or patch request.
type WriteOptions struct {
	Manager string
	// Force takes over conflicting fields from other managers. It is only for Apply.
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
	return c.sendJSON(ctx, opts.on(c.rest.Patch(types.ApplyYAMLPatchType)), ref, object)
}

// Merge is a JSON merge patch.
func (c *Client) Merge(ctx context.Context, ref Ref, patch map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return c.sendJSON(ctx, opts.on(c.rest.Patch(types.MergePatchType)), ref, patch)
}

// Patch is a JSON patch.
func (c *Client) Patch(ctx context.Context, ref Ref, patch []byte, opts WriteOptions) (*unstructured.Unstructured, error) {
	return c.send(ctx, opts.on(c.rest.Patch(types.JSONPatchType)).Body(patch), ref)
}

// Create posts an object to a collection.
func (c *Client) Create(ctx context.Context, collection Ref, object map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return c.sendJSON(ctx, opts.on(c.rest.Post()), collection, object)
}

// UpdateStatus replaces the status, provided that the object's resourceVersion is current.
func (c *Client) UpdateStatus(ctx context.Context, ref Ref, object map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return c.sendJSON(ctx, opts.on(c.rest.Put().SubResource("status")), ref, object)
}

// Delete deletes exactly the given version of an object, and leaves its dependents to the garbage
// collector. It returns the object if it is still terminating, and nil if it is gone.
func (c *Client) Delete(ctx context.Context, ref Ref, seen *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, error) {
	options := metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(seen.GetUID()), ResourceVersion: new(seen.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	request := c.rest.Delete()
	if dryRun {
		// The server reads only the body, and the guard reads only the query, so both need the option.
		options.DryRun = []string{metav1.DryRunAll}
		request.Param("dryRun", metav1.DryRunAll)
	}
	reply, err := c.sendJSON(ctx, request, ref, options)
	switch {
	case ref.IsGone(err):
		return nil, nil
	case err != nil || !isTerminating(reply):
		return nil, err
	}
	return reply, nil
}

// isTerminating reports whether the reply to a delete shows an object that is still terminating. The reply
// is a Status or the object, and some kinds return the object even when it is gone.
func isTerminating(reply *unstructured.Unstructured) bool {
	if reply.GetDeletionTimestamp() == nil {
		return false
	}
	grace := reply.GetDeletionGracePeriodSeconds()
	return len(reply.GetFinalizers()) > 0 || grace == nil || *grace > 0
}

func (c *Client) sendJSON(ctx context.Context, request *rest.Request, ref Ref, body any) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return c.send(ctx, request.Body(data), ref)
}

func (c *Client) send(ctx context.Context, request *rest.Request, ref Ref) (*unstructured.Unstructured, error) {
	if err := ref.validate(); err != nil {
		return nil, err
	}
	request.AbsPath(groupVersionPath(ref.Resource.GroupVersion())).
		NamespaceIfScoped(ref.Namespace, ref.Namespace != "").
		Resource(ref.Resource.Resource)
	if ref.Name != "" {
		request.Name(ref.Name)
	}
	body, err := read(withResource(ctx, ref.Resource), request)
	if err != nil {
		return nil, err
	}
	object, err := c.Decode(body)
	if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", ref.Resource.GroupResource(), ref.Name, err)
	}
	return object, nil
}

func decode(reply []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	return object, json.Unmarshal(reply, &object.Object)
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
