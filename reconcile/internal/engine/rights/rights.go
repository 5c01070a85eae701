// Package rights says which RBAC rights kro needs to serve a graph. It asks no server.
package rights

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Right is the permission for one verb on one resource.
type Right struct {
	Verb string
	// Resource may name a subresource, as in shops/status.
	Resource schema.GroupResource
	// An empty Namespace stands for the whole cluster, and an empty Name for every object.
	Namespace, Name string
}

// Everything is the right of a kro that is installed without restrictions.
var Everything = Right{Verb: rbacv1.VerbAll, Resource: schema.GroupResource{Group: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll}}

func on(resource schema.GroupResource, namespace string, verbs ...string) (rights []Right) {
	for _, verb := range verbs {
		rights = append(rights, Right{Verb: verb, Resource: resource, Namespace: namespace})
	}
	return rights
}

// ToWatch returns the rights to run an informer for a kind. kro's informers always cover the whole cluster.
func ToWatch(kind *kinds.Kind) []Right {
	return on(kind.Resource().GroupResource(), "", "list", "watch")
}

func toRead(kind *kinds.Kind, namespace string) []Right {
	return slices.Concat(on(kind.Resource().GroupResource(), namespace, "get"), ToWatch(kind))
}

// ToUpdate returns the rights to apply a child that exists.
func ToUpdate(kind *kinds.Kind, namespace string) []Right {
	return slices.Concat(toRead(kind, namespace), on(kind.Resource().GroupResource(), namespace, "patch"))
}

// ToCreate returns the rights to apply a child that does not exist.
func ToCreate(kind *kinds.Kind, namespace string) []Right {
	return slices.Concat(ToUpdate(kind, namespace), on(kind.Resource().GroupResource(), namespace, "create"))
}

// ToDelete returns the rights to find and delete a child.
func ToDelete(kind *kinds.Kind, namespace string) []Right {
	return on(kind.Resource().GroupResource(), namespace, "list", "delete")
}

// ToServe returns the rights that a version of kro needs to reconcile the instances of a kind.
func ToServe(kro *dialect.Dialect, kind *kinds.Kind, namespace string) []Right {
	status := schema.GroupResource{Group: kind.GVK.Group, Resource: kind.Plural + "/status"}
	needed := slices.Concat(ToUpdate(kind, namespace), on(status, namespace, "update"))
	if kro.AppliesStatus {
		needed = append(needed, on(status, namespace, "patch")...)
	}
	return needed
}

// ToRefer returns the rights to read what an externalRef finds for an instance in a namespace.
func ToRefer(node *graph.Node, namespace string) []Right {
	return toRead(node.Kind, namespaceOf(node, namespace))
}

// namespaceOf returns where a node's objects are. For a node that chooses its own namespace, that may be anywhere.
func namespaceOf(node *graph.Node, ofInstance string) string {
	if !node.Kind.Namespaced || node.OwnNamespace {
		return ""
	}
	return ofInstance
}

// OfGraph returns the rights that kro needs over a graph's kinds in the whole life of an instance in a namespace.
func OfGraph(kro *dialect.Dialect, g *graph.Graph, namespace string) []Right {
	all := ToServe(kro, g.Kind(), namespace)
	for _, node := range g.Nodes() {
		if in := namespaceOf(node, namespace); node.External {
			all = append(all, toRead(node.Kind, in)...)
		} else {
			all = slices.Concat(all, ToCreate(node.Kind, in), ToDelete(node.Kind, in))
		}
	}
	return all
}

// verbOrder is the order in which RBAC rules usually list verbs. Other verbs come first.
var verbOrder = []string{"get", "list", "watch", "create", "update", "patch", "delete"}

// Rules returns one rule for each resource and name among the rights, in order. It ignores their namespaces.
func Rules(rights []Right) (rules []rbacv1.PolicyRule) {
	byTarget := func(a, b Right) int {
		return cmp.Or(cmp.Compare(a.Resource.Group, b.Resource.Group), cmp.Compare(a.Resource.Resource, b.Resource.Resource), cmp.Compare(a.Name, b.Name))
	}
	rights = slices.SortedFunc(slices.Values(rights), func(a, b Right) int {
		return cmp.Or(byTarget(a, b), cmp.Compare(slices.Index(verbOrder, a.Verb), slices.Index(verbOrder, b.Verb)), cmp.Compare(a.Verb, b.Verb))
	})
	for i, r := range rights {
		if i == 0 || byTarget(rights[i-1], r) != 0 {
			rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{r.Resource.Group}, Resources: []string{r.Resource.Resource}})
		}
		rule := &rules[len(rules)-1]
		if rule.Verbs = slices.Compact(append(rule.Verbs, r.Verb)); r.Name != "" {
			rule.ResourceNames = []string{r.Name}
		}
	}
	return rules
}

// DescribeMissing says which rules to add so that kro has the given rights.
func DescribeMissing(missing []Right) string {
	return "kro lacks a permission; add to its ClusterRole: " + Describe(missing)
}

// Describe returns rights as the rules of a role, in YAML's flow style.
func Describe(rights []Right) string {
	const mostRules = 10
	var texts []string
	for _, rule := range Rules(rights) {
		names := ""
		if len(rule.ResourceNames) > 0 {
			names = fmt.Sprintf(", resourceNames: [%q]", rule.ResourceNames[0])
		}
		texts = append(texts, fmt.Sprintf("{apiGroups: [%q], resources: [%s]%s, verbs: [%s]}", rule.APIGroups[0], plain(rule.Resources[0]), names, plain(rule.Verbs...)))
	}
	return phrase.Some(texts, mostRules)
}

// plain lists words in YAML's flow style, in which a wildcard needs quotes.
func plain(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if strings.HasPrefix(word, "*") {
			words[i] = `"` + word + `"`
		}
	}
	return strings.Join(words, ", ")
}
