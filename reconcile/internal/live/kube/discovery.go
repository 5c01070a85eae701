package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
)

const discoveryLag = 100 * time.Millisecond

// Resources returns the resources and subresources of a group version. An empty result without an error means
// that the server does not serve it. Only that group is read, so a broken API group elsewhere does not matter.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	var list metav1.APIResourceList
	err := c.discover(ctx, groupVersionPath(gv), gv, &list)
	return list.APIResources, err
}

// Versions returns the versions of a group, the preferred one first.
func (c *Client) Versions(ctx context.Context, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	var found metav1.APIGroup
	err := c.discover(ctx, "/apis/"+group, schema.GroupVersion{Group: group}, &found)
	return versionsOf(found), err
}

func versionsOf(group metav1.APIGroup) []string {
	versions := make([]string, len(group.Versions))
	for i, version := range group.Versions {
		versions[i] = version.Version
	}
	return versions
}

// discover reads the discovery document of a group or a group version, and leaves into empty if there is none. A gateway's 404
// looks the same as the server's, so the list of all groups must confirm it. The two can disagree briefly after a CRD changes.
func (c *Client) discover(ctx context.Context, path string, gv schema.GroupVersion, into runtime.Object) error {
	for try := 1; ; try++ {
		err := c.discovery.RESTClient().Get().AbsPath(path).Do(ctx).Into(into)
		if err == nil || apierrors.IsNotFound(err) && c.omits(ctx, gv) {
			return nil
		}
		if !apierrors.IsNotFound(err) || try == pace.FewTries || !pace.Sleep(ctx, discoveryLag) {
			return fmt.Errorf("discovering %s: %w", path, err)
		}
	}
}

// omits reports whether the server's list of API groups could be read and does not contain the group or version.
func (c *Client) omits(ctx context.Context, gv schema.GroupVersion) bool {
	if gv.Group == "" {
		return gv.Version != "v1"
	}
	var all metav1.APIGroupList
	err := c.discovery.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&all)
	return err == nil && len(all.Groups) > 0 && !slices.ContainsFunc(all.Groups, func(group metav1.APIGroup) bool {
		return group.Name == gv.Group && (gv.Version == "" || slices.Contains(versionsOf(group), gv.Version))
	})
}

// lacks reports whether discovery has answered, and does not list a resource.
func (c *Client) lacks(ctx context.Context, resource schema.GroupVersionResource) bool {
	served, err := c.Resources(ctx, resource.GroupVersion())
	return err == nil && !slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
}

// OpenAPI returns the OpenAPI v3 document of a group version.
func (c *Client) OpenAPI(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	return read(ctx, c.rest.Get().AbsPath("/openapi/v3", groupVersionPath(gv)))
}

// Serves reports whether a resource that discovery listed earlier is still served. A 404 counts only if discovery now agrees.
func (c *Client) Serves(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	for try := 1; ; try++ {
		_, err := c.dynamic.Resource(resource).List(withResource(ctx, resource), metav1.ListOptions{Limit: 1})
		switch {
		case !apierrors.IsNotFound(err):
			return true, nil
		case c.lacks(ctx, resource):
			return false, nil
		case try == pace.FewTries || !pace.Sleep(ctx, discoveryLag):
			return false, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
	}
}

// Ping returns nil if the server answers and accepts the credentials.
func (c *Client) Ping(ctx context.Context) error {
	_, err := read(ctx, c.rest.Get().AbsPath("/api"))
	return err
}

// Host returns the server's scheme and host, for use in messages.
func (c *Client) Host() string {
	url := c.rest.Get().URL()
	return url.Scheme + "://" + url.Host
}
