package rights

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// aggregationLabel makes kro's Helm chart add a ClusterRole's rules to the controller's, if rbac.mode is aggregation.
const aggregationLabel = "rbac.kro.run/aggregate-to-controller"

// ClusterRole returns the least ClusterRole with which each of some versions of kro can serve a graph.
func ClusterRole(rgd *definition.Compiled, versions []*dialect.Dialect) *rbacv1.ClusterRole {
	needed := toGrant(rgd.Definition.Document.Object.Object)
	for _, kro := range versions {
		needed = append(needed, OfGraph(kro, rgd.Graph, "")...)
	}
	return &rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		ObjectMeta: metav1.ObjectMeta{Name: "kro:graph:" + rgd.Name(), Labels: map[string]string{aggregationLabel: "true"}},
		Rules:      Rules(needed),
	}
}

// toGrant returns the rights to write a definition's roles and bindings. Holding a role's rules is less than
// escalate or bind, so that is preferred where the definition spells the rules out and they have no wildcard.
func toGrant(rgd map[string]any) (needed []Right) {
	// templates holds each template under the expression that gives its object's name.
	templates := map[string]*unstructured.Unstructured{}
	for _, at := range graph.TemplatePaths(rgd) {
		id, _ := at.Key("id").Get(rgd)
		value, _ := at.Key("template").Get(rgd)
		template, _ := value.(map[string]any)
		templates[fmt.Sprintf("${%s.metadata.name}", id)] = object.Wrap(template)
	}
	for _, template := range templates {
		grant, grants := GrantOf(template)
		if !grants {
			continue
		}
		var role map[string]any
		for name, other := range templates {
			if other.GroupVersionKind().GroupKind() == grant.Role.Kind && (other.GetName() == grant.Role.Name || name == grant.Role.Name) {
				role = other.Object
			}
		}
		if granted, complete := GrantedBy(role, ""); complete && !slices.ContainsFunc(granted, isOpenEnded) {
			needed = append(needed, granted...)
			continue
		}
		if isComputed(grant.Instead.Name) {
			grant.Instead.Name = ""
		}
		if isComputed(grant.Role.Kind.Kind) {
			needed = append(needed, Right{Verb: grant.Instead.Verb, Resource: rbacv1.Resource("roles"), Name: grant.Instead.Name})
		}
		needed = append(needed, grant.Instead)
	}
	return needed
}

func isComputed(text string) bool { return strings.Contains(text, "${") }

// isOpenEnded reports whether a right from a template has a wildcard or an expression.
func isOpenEnded(r Right) bool {
	text := r.Verb + r.Resource.String() + r.Name
	return isComputed(text) || strings.Contains(text, "*")
}

// OfAggregated returns the rights that a ClusterRole, which may be nil, gives kro through its Helm chart.
func OfAggregated(role *unstructured.Unstructured) []Right {
	if role == nil || role.GetLabels()[aggregationLabel] != "true" {
		return nil
	}
	granted, _ := GrantedBy(role.Object, "")
	return granted
}

// IsAmong reports whether some rights for the whole cluster include this one, be it through a wildcard.
func (r Right) IsAmong(granted []Right) bool {
	covers := func(pattern, value string) bool { return pattern == value || pattern == rbacv1.ResourceAll }
	return slices.ContainsFunc(granted, func(g Right) bool {
		return covers(g.Verb, r.Verb) && covers(g.Resource.Group, r.Resource.Group) && covers(g.Resource.Resource, r.Resource.Resource) && (g.Name == "" || g.Name == r.Name)
	})
}
