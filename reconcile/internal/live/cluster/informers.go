package cluster

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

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

// narrowNamespaces is how many namespaces get their own informers. Further namespaces share a cluster-wide informer.
const narrowNamespaces = 8

// ChildInformers decides which informers cache the children. It is safe for concurrent use.
type ChildInformers struct {
	selector string
	// applySets is set if the selector names these ApplySets.
	applySets sets.Set[string]
	// byKind is set if the selector requires the instance-kind label, which a member may have lost.
	byKind        bool
	allNamespaces bool
	listOnly      bool

	mu     sync.Mutex
	narrow []string
	// selective holds the lists below children that select by label on the server.
	selective []subscriptionKey
	// outsiders caches the keys of the members that the informers miss, by collection and ApplySet. See [Reader.addOutsiders].
	outsiders once.Memo[kube.Ref, map[string][]object.Key]
}

// NewChildInformers returns informers that select only the graph's own children if there is one graph, and the
// members of every ApplySet if there are several. With listOnly, the informers list once and never watch.
func NewChildInformers(opts api.Options, graphs map[schema.GroupKind]*definition.Compiled, listOnly bool) *ChildInformers {
	c := &ChildInformers{selector: applyset.LabelPartOf, allNamespaces: opts.AllNamespaces, listOnly: listOnly}
	if len(graphs) == 1 && !opts.AllGraphs {
		only := slices.Collect(maps.Keys(graphs))[0]
		c.selector, c.byKind = c.selector+","+applyset.LabelInstanceKind+"="+only.Kind, true
	}
	return c
}

// maxExcludedKinds is the most kinds that one label selector names, which keeps its URL under 4 KiB.
const maxExcludedKinds = 50

// selectByExclusion selects the children of one kind by leaving out those of every other graph that the cluster has. That
// includes the members that have lost the instance-kind label, and so saves a second list of each kind for them.
func (c *ChildInformers) selectByExclusion(kind string, known []*definition.Definition) {
	others := sets.New[string]()
	for _, d := range known {
		if other := d.GroupKind().Kind; other != kind && other != "" && len(validation.IsValidLabelValue(other)) == 0 {
			others.Insert(other)
		}
	}
	if !c.byKind || len(others) > maxExcludedKinds {
		return
	}
	if c.selector, c.byKind = applyset.LabelPartOf, false; len(others) > 0 {
		c.selector += "," + applyset.LabelInstanceKind + " notin (" + strings.Join(sets.List(others), ",") + ")"
	}
}

// narrowedTo returns informers that select only the members of some instances, or nil if there are none or too many to name.
func (c *ChildInformers) narrowedTo(instances []object.Key) *ChildInformers {
	if len(instances) == 0 || len(instances) > maxNamedInstances {
		return nil
	}
	ids := sets.New[string]()
	for _, key := range instances {
		ids.Insert(key.ApplySet())
	}
	return &ChildInformers{selector: selectMembers(sets.List(ids)), applySets: ids, allNamespaces: c.allNamespaces, listOnly: c.listOnly}
}

// Covers reports whether c caches every object that other would.
func (c *ChildInformers) Covers(other *ChildInformers) bool {
	return c.selector == other.selector || c.selector == applyset.LabelPartOf
}

// hasWhole reports whether the informers cache every member of an ApplySet, whichever other labels it has lost.
func (c *ChildInformers) hasWhole(applySet string) bool {
	return !c.byKind && (c.applySets == nil || c.applySets.Has(applySet))
}

// sources returns the informer source for a kind in a namespace, followed by any fallback for when the first is forbidden.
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

// claimSelector reports whether a list below a child should select on the server. Each such list
// makes the server scan the namespace, so after the first few, one list for each namespace is cheaper.
func (c *ChildInformers) claimSelector(key subscriptionKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.selective, key) && len(c.selective) < narrowLists {
		c.selective = append(c.selective, key)
	}
	return slices.Contains(c.selective, key)
}

// Queries returns queries that start the informers that a graph's instances will certainly need, so
// that they sync in parallel. The queries themselves match no object.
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

// InstanceQueries returns the queries for a graph's selected instances.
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
