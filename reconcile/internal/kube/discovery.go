package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resources returns what a group version serves, subresources included. It is
// empty only where the server says so; any failure is an error. Asking for one
// group at a time keeps a broken group elsewhere from mattering.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	list, err := c.discovery.ServerResourcesForGroupVersionWithContext(ctx, gv.String())
	if err != nil {
		return nil, discoveryFailure(groupVersionPath(gv), err)
	}
	return list.APIResources, nil
}

// Versions returns the versions of a group, the preferred one first.
func (c *Client) Versions(ctx context.Context, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	var found metav1.APIGroup
	if err := c.discovery.RESTClient().Get().AbsPath("/apis", group).Do(ctx).Into(&found); err != nil {
		return nil, discoveryFailure("/apis/"+group, err)
	}
	versions := make([]string, len(found.Versions))
	for i, version := range found.Versions {
		versions[i] = version.Version
	}
	return versions, nil
}

// OpenAPI returns the OpenAPI v3 document of a group version.
func (c *Client) OpenAPI(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	return read(ctx, c.rest.Get().AbsPath("/openapi/v3", groupVersionPath(gv)))
}

// Serves reports false if the server answers 404 for a resource that discovery
// may still list.
func (c *Client) Serves(ctx context.Context, resource schema.GroupVersionResource) bool {
	_, err := c.dynamic.Resource(resource).List(inLaneOf(ctx, resource), metav1.ListOptions{Limit: 1})
	return !apierrors.IsNotFound(err)
}

// Host names the server in messages.
func (c *Client) Host() string {
	url := c.rest.Get().URL()
	return url.Scheme + "://" + url.Host
}

// discoveryFailure is nil for a 404, which says that there is nothing to find.
func discoveryFailure(path string, err error) error {
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("discovering %s: %w", path, err)
}
