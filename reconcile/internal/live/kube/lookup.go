package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// Lookup finds a kind by any name that kubectl accepts, such as deploy or deployments.v1.apps. It
// reads all of discovery, and returns nil if there is no such kind.
func (c *Client) Lookup(ctx context.Context, name string, warn func(string)) (*kinds.Kind, error) {
	cached := memory.NewMemCacheClientWithContext(c.discovery)
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, cached)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewShortcutExpanderWithContext(restmapper.NewDiscoveryRESTMapperWithContext(groups), cached, warn)
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(name))
	var gvk schema.GroupVersionKind
	if versioned != nil {
		gvk, _ = mapper.KindForWithContext(ctx, *versioned) // on failure, try the whole suffix as the group
	}
	if gvk.Empty() {
		gvk, err = mapper.KindForWithContext(ctx, unversioned.WithVersion(""))
	}
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	mapping, err := mapper.RESTMappingWithContext(ctx, gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", name, err)
	}
	return &kinds.Kind{GVK: gvk, Plural: mapping.Resource.Resource, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}, nil
}

// KindNames returns the lower-case names and short names of all kinds. It skips the groups whose discovery fails.
func (c *Client) KindNames(ctx context.Context) (names []string) {
	lists, _ := discovery.ServerPreferredResourcesWithContext(ctx, c.discovery)
	for _, list := range lists {
		for _, resource := range list.APIResources {
			names = append(append(names, strings.ToLower(resource.Kind)), resource.ShortNames...)
		}
	}
	return names
}

// ListableKinds returns the kinds whose objects can be listed and deleted, without their schemas. It skips the
// groups whose discovery fails, as those are aggregated APIs that are down, unless all of it fails.
func (c *Client) ListableKinds(ctx context.Context) (found []*kinds.Kind, err error) {
	lists, err := discovery.ServerPreferredResourcesWithContext(ctx, c.discovery)
	if err != nil && (len(lists) == 0 || !discovery.IsGroupDiscoveryFailedError(err)) {
		return nil, err
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		for _, resource := range list.APIResources {
			found = append(found, &kinds.Kind{GVK: schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind), Plural: resource.Name, Namespaced: resource.Namespaced})
		}
	}
	slices.SortFunc(found, func(a, b *kinds.Kind) int { return strings.Compare(a.GVK.String(), b.GVK.String()) })
	return found, nil
}
