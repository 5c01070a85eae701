package rights

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A Grant is a role or a binding. The API server accepts one only from a writer who holds all of the role's rules, or the right Instead.
type Grant struct {
	// Role is the role whose rules are granted, and Namespace is where, or empty for the whole cluster.
	Role      object.Key
	Namespace string
	// Instead is the verb escalate or bind on the role.
	Instead Right
}

// GrantOf returns what an object grants, or false if it is neither a role nor a binding.
func GrantOf(obj *unstructured.Unstructured) (g Grant, found bool) {
	key := object.KeyOf(obj)
	g = Grant{Role: key, Namespace: key.Namespace, Instead: Right{Verb: "escalate", Namespace: key.Namespace}}
	switch {
	case key.Kind.Group != rbacv1.GroupName:
		return Grant{}, false
	case strings.HasSuffix(key.Kind.Kind, "Binding"):
		g.Role.Kind.Kind, _, _ = unstructured.NestedString(obj.Object, "roleRef", "kind")
		g.Role.Name, _, _ = unstructured.NestedString(obj.Object, "roleRef", "name")
		g.Instead.Verb, g.Instead.Name = "bind", g.Role.Name
	}
	g.Instead.Resource = rbacv1.Resource("roles")
	if g.Role.Kind.Kind != "Role" {
		g.Role.Namespace, g.Instead.Resource = "", rbacv1.Resource("clusterroles")
	}
	return g, true
}

// GrantedBy returns the rights that a role grants in a namespace. It returns false if the role has rules that
// a [Right] cannot express, or that are not known yet: only escalate or bind is then certain to suffice.
func GrantedBy(role map[string]any, namespace string) (granted []Right, complete bool) {
	var typed rbacv1.ClusterRole
	content := map[string]any{"rules": role["rules"]}
	if role == nil || role["aggregationRule"] != nil || field.HasUnknown(content) || runtime.DefaultUnstructuredConverter.FromUnstructured(content, &typed) != nil {
		return nil, false
	}
	for _, rule := range typed.Rules {
		if len(rule.NonResourceURLs) > 0 {
			return nil, false
		}
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, right := range on(schema.GroupResource{Group: group, Resource: resource}, namespace, rule.Verbs...) {
					for _, right.Name = range names {
						granted = append(granted, right)
					}
				}
			}
		}
	}
	return granted, true
}
