package kube

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resources returns what a group version serves, subresources included. It is
// empty only where the server says so; any failure is an error. Asking for one
// group at a time keeps a broken group elsewhere from mattering.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	list, err := discover[metav1.APIResourceList](ctx, c, groupVersionPath(gv))
	return list.APIResources, err
}

// Versions returns the versions of a group, the preferred one first.
func (c *Client) Versions(ctx context.Context, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	found, err := discover[metav1.APIGroup](ctx, c, "/apis/"+group)
	versions := make([]string, len(found.Versions))
	for i, version := range found.Versions {
		versions[i] = version.Version
	}
	return versions, err
}

// OpenAPI returns the OpenAPI v3 document of a group version.
func (c *Client) OpenAPI(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	return read(ctx, c.rest.Get().AbsPath("/openapi/v3", groupVersionPath(gv)))
}

// Serves reports false if the server answers 404 for a resource that discovery
// may still list.
func (c *Client) Serves(ctx context.Context, resource schema.GroupVersionResource) bool {
	_, err := send(ctx, c.rest.Get().Param("limit", "1"), Ref{Resource: resource})
	return !apierrors.IsNotFound(err)
}

// Host names the server in messages.
func (c *Client) Host() string {
	url := c.rest.Get().URL()
	return url.Scheme + "://" + url.Host
}

func discover[T any](ctx context.Context, c *Client, path string) (T, error) {
	var document T
	body, err := read(ctx, c.rest.Get().AbsPath(path))
	if apierrors.IsNotFound(err) {
		return document, nil
	}
	if err == nil {
		err = json.Unmarshal(body, &document)
	}
	if err != nil {
		return document, fmt.Errorf("discovering %s: %w", path, err)
	}
	return document, nil
}
