package plan

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// errUnchecked says that the server gave no verdict, and the plan says why.
var errUnchecked = errors.New("not checked with the server")

// A server sends each distinct dry run once, and notes what it could not ask.
type server struct {
	// session is nil where there is no cluster.
	session *cluster.Session
	// unasked, if set, is why none at all is sent.
	unasked string
	// coming holds the kinds whose CRD the server does not have in its planned form.
	// It is complete before the first dry run.
	coming map[schema.GroupKind]bool

	replies   once.Memo[question, reply]
	unchecked once.Set[string]
	// denied holds the kinds and namespaces where we may not dry-run.
	denied once.Set[object.Key]
}

// A question is a dry run. For a delete, it has only the key.
type question struct {
	key     object.Key
	content uint64
	options kube.WriteOptions
}

type reply struct {
	object *unstructured.Unstructured
	err    error
}

func (s *server) noteUnchecked(format string, args ...any) {
	s.unchecked.Add(fmt.Sprintf(format, args...))
}

func (s *server) ask(q question, send func() (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	r, _ := s.replies.Get(q, func() (r reply, _ error) {
		r.object, r.err = send() // a refusal is an answer, and so is remembered
		return r, nil
	})
	return r.object, r.err
}

// apply asks what an apply would do.
func (s *server) apply(ctx context.Context, by delta.Applier, desired map[string]any, force bool) (*unstructured.Unstructured, error) {
	key := object.KeyOf(object.Wrap(desired))
	place := object.Key{Kind: key.Kind, Namespace: key.Namespace}
	switch {
	case s.unasked != "":
		s.noteUnchecked("%s", s.unasked)
		return nil, errUnchecked
	case s.coming[key.Kind]:
		s.noteUnchecked("%s objects were compared locally: the server does not have their planned CRD", key.Kind.Kind)
		return nil, errUnchecked
	case s.denied.Has(place):
		return nil, errUnchecked
	}

	options := kube.WriteOptions{Manager: by.Manager, Force: force, DryRun: true}
	applied, err := s.ask(question{key, object.Digest(desired), options}, func() (*unstructured.Unstructured, error) {
		return s.session.Client.Apply(ctx, cluster.At(by.Kind, key), desired, options)
	})
	if fault.LacksRight(err) && !fault.LacksRightToCreate(err) {
		s.denied.Add(place)
	}
	if why := fault.WhyNotJudged(err); why != "" {
		s.noteUnchecked("%s objects were compared locally, without the server's validation or admission: %s", key.Kind.Kind, why)
		return nil, errUnchecked
	}
	return applied, err
}

// refusesPatch returns admission's refusal of a child's fix-up.
func (s *server) refusesPatch(ctx context.Context, c *assess.Child, patch []byte) error {
	if s.unasked != "" {
		return nil
	}
	_, err := s.session.Client.Patch(ctx, cluster.At(c.Kind(), c.Key), patch, kube.WriteOptions{Manager: applyset.ChildManager, DryRun: true})
	if !isAdmissionRefusal(err) {
		return nil
	}
	return err
}

// refusesDelete returns admission's refusal to delete a member.
func (s *server) refusesDelete(ctx context.Context, m assess.Member, secrets mask.Mask) error {
	if s.unasked != "" || object.IsDeleting(m.Live) {
		return nil
	}
	key := object.KeyOf(m.Live)
	_, err := s.ask(question{key: key}, func() (*unstructured.Unstructured, error) {
		return s.session.Client.Delete(ctx, cluster.At(m.Kind, key), m.Live, true)
	})
	if isAdmissionRefusal(err) && !fault.IsDryRunUnsupported(err) {
		return err
	}
	if err != nil && !apierrors.IsConflict(err) {
		s.noteUnchecked("deleting %s objects was not checked with the server: %s", key.Kind.Kind, secrets.Error(err))
	}
	return nil
}

// isAdmissionRefusal leaves out a right that the planner lacks and the reconciler may have.
func isAdmissionRefusal(err error) bool { return fault.IsRefusal(err) && !fault.LacksRight(err) }
