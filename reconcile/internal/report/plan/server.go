package plan

import (
	"context"
	"errors"
	"fmt"
	"sync"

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

// errUnchecked means that the server did not check an object. The reason is recorded in server.unchecked.
var errUnchecked = errors.New("not checked with the server")

// A server sends each distinct dry run once, and records what could not be checked.
type server struct {
	// session is nil if there is no cluster.
	session *cluster.Session
	// skipReason, if set, is the reason why no dry run is sent at all.
	skipReason string
	// pendingCRDs holds the kinds whose planned CRD the server does not have yet. It is filled before the first dry run.
	pendingCRDs map[schema.GroupKind]bool

	replies answers[dryRunKey, *unstructured.Unstructured]
	// unchecked holds all that was not checked, and checkable the part of it that the user can do something about.
	unchecked, checkable once.Set[string]
	// denied holds the kinds and namespaces in which the user lacks the permission for a dry run.
	denied once.Set[object.Key]
}

// A dryRunKey identifies a dry run. For a delete, only key is set.
type dryRunKey struct {
	key     object.Key
	content uint64
	options kube.WriteOptions
}

// answers sends the request for each key once. Unlike a [once.Memo], it keeps an error too.
type answers[K comparable, V any] struct {
	memo once.Memo[K, func() (V, error)]
}

func (a *answers[K, V]) get(key K, send func() (V, error)) (V, error) {
	answer, _ := a.memo.Get(key, func() (func() (V, error), error) { return sync.OnceValues(send), nil })
	return answer()
}

// noteUnchecked records what only an apply can show, or what the user has asked to leave out.
func (s *server) noteUnchecked(format string, args ...any) {
	s.unchecked.Add(fmt.Sprintf(format, args...))
}

// noteCheckable records what a right, a flag or a CRD would have let the plan check, or what a limit has cut short.
func (s *server) noteCheckable(format string, args ...any) {
	s.noteUnchecked(format, args...)
	s.checkable.Add(fmt.Sprintf(format, args...))
}

// A dryRun is a server-side apply of object or, if patch is set, that merge patch to it.
type dryRun struct {
	by            delta.Applier
	object, patch map[string]any
	force         bool
	// live is the object that is written to, or nil.
	live *unstructured.Unstructured
}

// write sends a dry run. It returns errUnchecked if the server cannot check the object.
func (s *server) write(ctx context.Context, request dryRun) (*unstructured.Unstructured, error) {
	key := object.KeyOf(object.Wrap(request.object))
	place := object.Key{Kind: key.Kind, Namespace: key.Namespace}
	switch {
	case s.skipReason != "":
		s.noteUnchecked("%s", s.skipReason)
		return nil, errUnchecked
	case s.pendingCRDs[key.Kind]:
		s.noteUnchecked("%s objects were compared locally: their new or changed CRD is not installed yet", key.Kind.Kind)
		return nil, errUnchecked
	case s.denied.Has(place):
		return nil, errUnchecked
	}

	send, body := s.session.Client.Apply, request.object
	options := kube.WriteOptions{Manager: request.by.Manager, Force: request.force, DryRun: true}
	if request.patch != nil {
		send, body, options.Force = s.session.Client.Merge, request.patch, false
	}
	applied, err := s.replies.get(dryRunKey{key, object.Digest(body), options}, func() (*unstructured.Unstructured, error) {
		reply, err := send(ctx, cluster.At(request.by.Kind, key), body, options)
		if err != nil {
			return nil, err
		}
		return object.Wrap(sharingWith(object.Unwrap(request.live), reply.Object)), nil
	})
	if fault.LacksRight(err) && !fault.LacksRightToCreate(err) {
		s.denied.Add(place)
	}
	if why := fault.WhyNotJudged(err); why != "" {
		note := s.noteCheckable
		if fault.IsDryRunUnsupported(err) {
			note = s.noteUnchecked
		}
		note("%s objects were compared locally, without the server's validation or admission: %s", key.Kind.Kind, why)
		return nil, errUnchecked
	}
	return applied, err
}

// refusesPatch sends a child's fix-up patch as a dry run, and returns the error if admission rejects it.
func (s *server) refusesPatch(ctx context.Context, c *assess.Child, patch []byte) error {
	if s.skipReason != "" {
		return nil
	}
	_, err := s.session.Client.Patch(ctx, cluster.At(c.Kind(), c.Key), patch, kube.WriteOptions{Manager: applyset.ChildManager, DryRun: true})
	if !isAdmissionRefusal(err) {
		return nil
	}
	return err
}

// refusesDelete sends a dry-run delete for a member, and returns the error if admission rejects it.
func (s *server) refusesDelete(ctx context.Context, m assess.Member, secrets mask.Mask) error {
	if s.skipReason != "" || object.IsDeleting(m.Live) {
		return nil
	}
	key := object.KeyOf(m.Live)
	_, err := s.replies.get(dryRunKey{key: key}, func() (*unstructured.Unstructured, error) {
		return s.session.Client.Delete(ctx, cluster.At(m.Kind, key), m.Live, true)
	})
	if isAdmissionRefusal(err) && !fault.IsDryRunUnsupported(err) {
		return err
	}
	if fault.IsDryRunUnsupported(err) {
		s.noteUnchecked("deleting %s objects was not checked with the server: %s", key.Kind.Kind, secrets.Error(err))
	} else if err != nil && !apierrors.IsConflict(err) {
		s.noteCheckable("deleting %s objects was not checked with the server: %s", key.Kind.Kind, secrets.Error(err))
	}
	return nil
}

// isAdmissionRefusal reports whether err is a rejection other than by RBAC. The reconciler may have permissions that we lack.
func isAdmissionRefusal(err error) bool { return fault.IsRefusal(err) && !fault.LacksRight(err) }
