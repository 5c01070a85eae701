package cluster

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// narrowNamespaces is how many namespaces get informers of their own before
// one for the whole cluster is cheaper.
const narrowNamespaces = 8

// ChildInformers says which informers hold children. It is safe for concurrent use.
type ChildInformers struct {
	selector      string
	allNamespaces bool
	listOnly      bool

	mu     sync.Mutex
	narrow []string
	// outsiders holds what [Reader.addOutsiders] has listed: the objects' keys, by ApplySet.
	outsiders once.Memo[kube.Ref, map[string][]object.Key]
}

// NewChildInformers caches only one graph's children if there is one graph.
// Several graphs share informers instead. With listOnly, they never watch.
func NewChildInformers(opts api.Options, graphs map[schema.GroupKind]*definition.Compiled, listOnly bool) *ChildInformers {
	c := &ChildInformers{selector: applyset.LabelPartOf, allNamespaces: opts.AllNamespaces, listOnly: listOnly}
	if len(graphs) == 1 && !opts.AllGraphs {
		only := slices.Collect(maps.Keys(graphs))[0]
		c.selector += "," + applyset.LabelInstanceKind + "=" + only.Kind
	}
	return c
}

// Covers reports whether these hold all that the others would.
func (c *ChildInformers) Covers(other *ChildInformers) bool {
	return c.selector == other.selector || c.holdAll()
}

// holdAll reports whether the ApplySet label alone puts an object in the caches.
func (c *ChildInformers) holdAll() bool { return c.selector == applyset.LabelPartOf }

// sources returns the sources for a namespace, the last for when the first is forbidden.
func (c *ChildInformers) sources(rgd *definition.Compiled, kind *kinds.Kind, namespace string) []watch.Source {
	narrow := watch.Source{Namespace: namespace, LabelSelector: c.selector, ListOnly: c.listOnly || rgd.CannotWatch(kind)}
	if namespace == "" || !c.allNamespaces && c.claimNarrow(namespace) {
		return []watch.Source{narrow}
	}
	wide := narrow
	wide.Namespace = ""
	return []watch.Source{wide, narrow}
}

func (c *ChildInformers) claimNarrow(namespace string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.narrow, namespace) && len(c.narrow) < narrowNamespaces {
		c.narrow = append(c.narrow, namespace)
	}
	return slices.Contains(c.narrow, namespace)
}

// Queries starts the informers that a graph's instances are sure to need, so that
// they sync side by side. The queries themselves match nothing.
func (c *ChildInformers) Queries(selection *input.Selection, rgd *definition.Compiled) []watch.Query {
	if !rgd.Servable() {
		return nil
	}
	var queries []watch.Query
	for _, node := range rgd.Graph.Nodes() {
		if node.External || rgd.Lacks(node.Kind.GVK) {
			continue
		}
		for _, namespace := range selection.Namespaces(rgd.Definition) {
			if !node.Kind.Namespaced {
				namespace = ""
			} else if node.OwnNamespace && !c.allNamespaces {
				continue
			}
			source := c.sources(rgd, node.Kind, namespace)[0]
			queries = append(queries, watch.Query{Resource: node.Kind.Resource(), Namespace: namespace, Owner: "nobody", Source: &source})
		}
	}
	return queries
}

// InstanceQueries returns what to ask for to see a graph's selected instances.
func InstanceQueries(selection *input.Selection, rgd *definition.Compiled, listOnly bool) []watch.Query {
	if !rgd.CRDState.Served || !selection.Chooses(rgd.GroupKind()) {
		return nil
	}
	var queries []watch.Query
	for _, namespace := range selection.Namespaces(rgd.Definition) {
		source := &watch.Source{Namespace: namespace, ListOnly: listOnly}
		source.LabelSelector, source.FieldSelector = selection.Selectors(rgd.Definition)
		queries = append(queries, watch.Query{Resource: rgd.Definition.InstanceKind().Resource(), Namespace: namespace, Source: source})
	}
	return queries
}
