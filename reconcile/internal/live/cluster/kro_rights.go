package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/rights"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

var podResource = corev1.SchemeGroupVersion.WithResource("pods")

// KroRights asks the API server what kro may do. It asks each question once, and is safe for concurrent use.
type KroRights struct {
	session *Session
	subject func() (api.Subject, error)
	answers once.Memo[rights.Right, accessAnswer]
	roles   once.Memo[object.Key, *unstructured.Unstructured]
}

type accessAnswer struct {
	allowed bool
	err     error
}

// KroRights returns a view of kro's rights. It sends no request.
func (s *Session) KroRights(ctx context.Context) *KroRights {
	return &KroRights{session: s, subject: sync.OnceValues(func() (api.Subject, error) { return s.kroSubject(ctx) })}
}

// kroSubject returns whom kro runs as: the user from the options, or else the service account of the Pod that holds its Lease.
func (s *Session) kroSubject(ctx context.Context) (api.Subject, error) {
	subject := s.Options.KroUser
	if subject.User == "" {
		pod, err := s.kroPod(ctx)
		if err != nil {
			return subject, fmt.Errorf("cannot tell which user kro runs as (%s); give the user with --kro-user", s.Mask.Error(err))
		}
		account, _, _ := unstructured.NestedString(pod.Object, "spec", "serviceAccountName")
		subject.User = serviceaccount.MakeUsername(pod.GetNamespace(), cmp.Or(account, "default"))
	}
	subject.Groups = append(slices.Clip(subject.Groups), user.AllAuthenticated)
	if namespace, _, err := serviceaccount.SplitUsername(subject.User); err == nil {
		subject.Groups = append(subject.Groups, serviceaccount.MakeGroupNames(namespace)...)
	}
	return subject, nil
}

func (s *Session) kroPod(ctx context.Context) (*unstructured.Unstructured, error) {
	lease, err := s.Reconcilers(ctx).kroLease()
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(lease.holder, "_") // a holder is the host name, and an id of the process
	if name == "" {
		return nil, errors.New("nobody holds its Lease")
	}
	pod, err := s.Client.Get(ctx, kube.Ref{Resource: podResource, Namespace: lease.namespace, Name: name})
	if pod == nil && err == nil {
		err = fmt.Errorf("the holder of its Lease is not a Pod in the namespace %s", lease.namespace)
	}
	return pod, err
}

// Prefetch finds out in the background whom kro runs as, and whether it may do everything.
func (k *KroRights) Prefetch(ctx context.Context) {
	k.answers.Start(rights.Everything, func() (accessAnswer, error) { return k.review(ctx, rights.Everything), nil })
}

// Missing returns those of the needed rights that kro lacks. An error says why that cannot be told.
func (k *KroRights) Missing(ctx context.Context, needed []rights.Right) (missing []rights.Right, err error) {
	if everything := k.ask(ctx, rights.Everything); everything.allowed || everything.err != nil {
		return nil, everything.err
	}
	for i, answer := range pace.Map(k.session.Options.Concurrency, needed, func(right rights.Right) accessAnswer {
		// One answer for the whole cluster spares a question for each namespace.
		if everywhere := k.ask(ctx, rights.Right{Verb: right.Verb, Resource: right.Resource, Name: right.Name}); everywhere.allowed || everywhere.err != nil {
			return everywhere
		}
		return k.ask(ctx, right)
	}) {
		if err = cmp.Or(err, answer.err); !answer.allowed && answer.err == nil {
			missing = append(missing, needed[i])
		}
	}
	return missing, err
}

// MissingToGrant returns the rights that kro lacks to write a role or a binding. planned returns the role, or nil if it is the one in the cluster.
func (k *KroRights) MissingToGrant(ctx context.Context, grant rights.Grant, planned func() map[string]any) ([]rights.Right, error) {
	instead, err := k.Missing(ctx, []rights.Right{grant.Instead})
	if len(instead) == 0 {
		return nil, err
	}
	role := planned()
	if role == nil {
		stored, err := k.roles.Get(grant.Role, func() (*unstructured.Unstructured, error) {
			resource := rbacv1.SchemeGroupVersion.WithResource(grant.Instead.Resource.Resource)
			return k.session.Client.Get(ctx, kube.Ref{Resource: resource, Namespace: grant.Role.Namespace, Name: grant.Role.Name})
		})
		if err != nil {
			return nil, err
		}
		role = object.Unwrap(stored)
	}
	granted, complete := rights.GrantedBy(role, grant.Namespace)
	if !complete {
		return instead, nil
	}
	return k.Missing(ctx, granted)
}

func (k *KroRights) ask(ctx context.Context, right rights.Right) accessAnswer {
	answer, _ := k.answers.Get(right, func() (accessAnswer, error) { return k.review(ctx, right), nil })
	return answer
}

func (k *KroRights) review(ctx context.Context, right rights.Right) (answer accessAnswer) {
	subject, err := k.subject()
	if err != nil {
		return accessAnswer{err: err}
	}
	resource, subresource, _ := strings.Cut(right.Resource.Resource, "/")
	answer.allowed, answer.err = k.session.Client.IsAllowed(ctx, authorizationv1.SubjectAccessReviewSpec{
		User: subject.User, Groups: subject.Groups,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: right.Verb, Group: right.Resource.Group, Resource: resource, Subresource: subresource, Namespace: right.Namespace, Name: right.Name,
		},
	})
	return answer
}
