package harness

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

// NewUser returns the same sandbox, with the binary running as a new user who
// has just these rights in the namespace. Rules are a YAML list, as in a Role.
func (s *Sandbox) NewUser(rules string) *Sandbox {
	s.T.Helper()
	user := s.As(UniqueName("user"))
	user.Grant("Role", rules)
	return user
}

// User is the name of the sandbox's user.
func (s *Sandbox) User() string { return s.user }

// Grant gives the sandbox's user further rights through a Role or a
// ClusterRole, and returns once the API server honours them.
func (s *Sandbox) Grant(roleKind, rules string) {
	s.T.Helper()
	var parsed []rbacv1.PolicyRule
	Check(s.T, yaml.UnmarshalStrict([]byte(s.Expand(rules)), &parsed))
	if len(parsed) == 0 {
		return
	}
	flow, err := json.Marshal(parsed)
	Check(s.T, err)
	s.Apply(fmt.Sprintf(`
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
`, roleKind, UniqueName("grant"), flow, s.user))
	for _, rule := range parsed {
		s.awaitAllowed(rule)
	}
}

func (s *Sandbox) awaitAllowed(rule rbacv1.PolicyRule) {
	s.T.Helper()
	if len(rule.Resources) == 0 {
		return
	}
	action := &authorizationv1.ResourceAttributes{Namespace: s.NS, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		action.Name = rule.ResourceNames[0]
	}
	reviews := authorizationclient.NewForConfigOrDie(s.Cluster.Config).SubjectAccessReviews()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: s.user, ResourceAttributes: action}}
	Eventually(s.T, func() error {
		answer, err := reviews.Create(s.T.Context(), review, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return fmt.Errorf("%s may not %s %s", s.user, action.Verb, action.Resource)
		}
		return err
	})
}

// Requests returns what the sandbox's user has asked of the API server so far,
// discovery included.
func (s *Sandbox) Requests() []cluster.Request {
	s.T.Helper()
	all, err := s.Cluster.Requests()
	Check(s.T, err)
	return Filter(all, func(r cluster.Request) bool { return r.User == s.user })
}

// RequestsDuring returns the user's requests that arrive while action runs.
func (s *Sandbox) RequestsDuring(action func()) []cluster.Request {
	s.T.Helper()
	earlier := len(s.Requests())
	action()
	return s.Requests()[earlier:]
}

// Filter returns the items to keep, as in Filter(s.Requests(), cluster.Request.IsWrite).
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// WritesDuring is RequestsDuring for the requests that ask for a change.
func (s *Sandbox) WritesDuring(action func()) []cluster.Request {
	s.T.Helper()
	return Filter(s.RequestsDuring(action), cluster.Request.IsWrite)
}

// WantNoWriteDuring fails if the sandbox's user sends a write while action runs.
func (s *Sandbox) WantNoWriteDuring(action func()) {
	s.T.Helper()
	if writes := s.WritesDuring(action); len(writes) > 0 {
		s.T.Errorf("got the writes %v", writes)
	}
}

// OpenWatches counts the watches that the sandbox's user holds on a resource.
func (s *Sandbox) OpenWatches(resource string) int {
	s.T.Helper()
	return len(Filter(s.Requests(), func(r cluster.Request) bool { return r.Verb == "watch" && r.Resource == resource && !r.Done }))
}

// AwaitOpenWatches waits until OpenWatches is want.
func (s *Sandbox) AwaitOpenWatches(resource string, want int) {
	s.T.Helper()
	Eventually(s.T, func() error {
		if got := s.OpenWatches(resource); got != want {
			return fmt.Errorf("got %d watches on %s, want %d", got, resource, want)
		}
		return nil
	})
}
