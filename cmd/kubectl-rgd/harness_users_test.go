package main_test

import (
	"encoding/json"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// newUser returns the same sandbox, with the binary running as a new user who
// has just these rights in the namespace. Rules are a YAML list, as in a Role.
func (s *sandbox) newUser(rules string) *sandbox {
	s.t.Helper()
	user := s.as(uniqueName("user"))
	user.grant("Role", rules)
	return user
}

// grant gives the sandbox's user further rights through a Role or a
// ClusterRole, and returns once the API server honours them.
func (s *sandbox) grant(roleKind, rules string) {
	s.t.Helper()
	var parsed []rbacv1.PolicyRule
	check(s.t, yaml.UnmarshalStrict([]byte(s.expand(rules)), &parsed))
	if len(parsed) == 0 {
		return
	}
	flow, err := json.Marshal(parsed)
	check(s.t, err)
	s.apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]s
metadata: {name: %[2]s}
rules: %[3]s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]sBinding
metadata: {name: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]s, name: %[2]s}
subjects: [{kind: User, name: %[4]q}]
`, roleKind, uniqueName("grant"), flow, s.user))
	for _, rule := range parsed {
		s.awaitAllowed(rule)
	}
}

func (s *sandbox) awaitAllowed(rule rbacv1.PolicyRule) {
	s.t.Helper()
	if len(rule.Resources) == 0 {
		return
	}
	action := &authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		action.Name = rule.ResourceNames[0]
	}
	reviews := authorizationclient.NewForConfigOrDie(s.cluster.Config).SubjectAccessReviews()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: s.user, ResourceAttributes: action}}
	eventually(s.t, func() error {
		answer, err := reviews.Create(s.t.Context(), review, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return fmt.Errorf("%s may not %s %s", s.user, action.Verb, action.Resource)
		}
		return err
	})
}

// requests returns what the sandbox's user has asked of the API server so far,
// discovery included.
func (s *sandbox) requests() []cluster.Request {
	s.t.Helper()
	all, err := s.cluster.Requests()
	check(s.t, err)
	return filter(all, func(r cluster.Request) bool { return r.User == s.user })
}

// requestsDuring returns the user's requests that arrive while action runs.
func (s *sandbox) requestsDuring(action func()) []cluster.Request {
	s.t.Helper()
	earlier := len(s.requests())
	action()
	return s.requests()[earlier:]
}

// filter returns the items to keep, as in filter(s.requests(), cluster.Request.IsWrite).
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
