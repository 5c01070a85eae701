// Package kube sends the engine's requests: plain JSON, bounded in number and
// time, and never more than the command is allowed to write.
//
// Objects are read with client-go's dynamic client and pager. The rest is built on
// its REST client:
//
//   - Writes. The dynamic client drops the reply to a delete, which shows whether the object is still terminating.
//     It also parses a reply several times, which costs 50% more CPU, and nearly all of a run's requests are writes.
//   - Discovery and OpenAPI. The discovery client reads every group to find one,
//     treats any 404 as proof of absence, and reads an index before a schema.
package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
)

const pageSize, metadataPageSize = 250, 2000

// A Ref addresses an object or, without a name, a collection.
type Ref struct {
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
}

// IsGone reports whether an error from a request for this object proves that the object does not exist.
func (r Ref) IsGone(err error) bool { return fault.IsGone(err, r.Resource.GroupResource(), r.Name) }

// validate returns a BadRequest error, as a server would, for a name that cannot be part of a URL path.
func (r Ref) validate() error {
	for _, segment := range []string{r.Namespace, r.Name} {
		if problems := rest.IsValidPathSegmentName(segment); len(problems) > 0 {
			return apierrors.NewBadRequest(fmt.Sprintf("invalid name %q: %s", segment, strings.Join(problems, ", ")))
		}
	}
	return nil
}

// A Client sends requests to the API server. It is safe for concurrent use.
type Client struct {
	// Decode parses the reply to a write. It may be replaced before the client is first used.
	Decode func([]byte) (*unstructured.Unstructured, error)

	rest      *rest.RESTClient
	dynamic   *dynamic.DynamicClient
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
}

// New returns a client for a config from [Guard].
func New(config *rest.Config, login *Login) (*Client, error) {
	transport, err := login.HTTPClient(config)
	if err != nil {
		return nil, err
	}
	c := &Client{Decode: decode}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), transport); err != nil {
		return nil, err
	}
	c.dynamic = dynamic.New(c.rest)
	if c.metadata, err = metadata.NewForConfigAndClient(config, transport); err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, transport)
	return c, err
}

// Get returns an object. It returns nil and no error only if the server says that this object does not exist.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if err := ref.validate(); err != nil {
		return nil, err
	}
	object, err := c.dynamic.Resource(ref.Resource).Namespace(ref.Namespace).Get(withResource(ctx, ref.Resource), ref.Name, metav1.GetOptions{})
	if ref.IsGone(err) {
		return nil, nil
	}
	return object, err
}

// Sample returns at most n of the objects that match a label and a field selector, in one request.
func (c *Client) Sample(ctx context.Context, ref Ref, byLabel, byField string, n int64) (objects []*unstructured.Unstructured, err error) {
	options := metav1.ListOptions{LabelSelector: byLabel, FieldSelector: byField, Limit: n}
	list, err := c.dynamic.Resource(ref.Resource).Namespace(ref.Namespace).List(withResource(ctx, ref.Resource), options)
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

// List returns the objects that match a label selector and, if ref has a name, that name. The error
// wraps [fault.ErrUnserved] if the server definitely does not serve the resource.
func (c *Client) List(ctx context.Context, ref Ref, selector string) (objects []*unstructured.Unstructured, err error) {
	err = c.eachListed(ctx, ref, selector, pageSize, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.dynamic.Resource(ref.Resource).Namespace(ref.Namespace).List(ctx, options)
	}, func(item runtime.Object) { objects = append(objects, item.(*unstructured.Unstructured)) })
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// EachMetadata is like [Client.List], and calls visit with the metadata of each object. That costs both sides much less.
func (c *Client) EachMetadata(ctx context.Context, ref Ref, selector string, visit func(*metav1.PartialObjectMetadata)) error {
	return c.eachListed(ctx, ref, selector, metadataPageSize, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.metadata.Resource(ref.Resource).Namespace(ref.Namespace).List(ctx, options)
	}, func(item runtime.Object) { visit(item.(*metav1.PartialObjectMetadata)) })
}

func (c *Client) eachListed(ctx context.Context, ref Ref, selector string, size int64, page pager.ListPageFunc, visit func(runtime.Object)) error {
	if err := ref.validate(); err != nil {
		return err
	}
	options := metav1.ListOptions{LabelSelector: selector}
	if ref.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", ref.Name).String()
	}
	pages := pager.ListPager{PageSize: size, PageFn: page}
	err := pages.EachListItem(withResource(ctx, ref.Resource), options, func(item runtime.Object) error {
		visit(item)
		return nil
	})
	if apierrors.IsNotFound(err) && c.lacks(ctx, ref.Resource) {
		return fmt.Errorf("%w: %w", fault.ErrUnserved, err)
	}
	return err
}
