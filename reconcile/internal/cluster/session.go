package cluster

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/once"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A Session is one command's connection to a cluster. It is safe for concurrent use.
type Session struct {
	// Options has its defaults.
	Options api.Options
	Client  *kube.Client
	Hub     *watch.Hub
	Catalog *Catalog

	warned once.Set[api.Diagnostic]
	// turn lets one warning at a time reach the caller.
	turn chan struct{}
}

// Connect sends no request. Notify may be nil.
func Connect(config *rest.Config, opts api.Options, access kube.Access, notify func(watch.Notice)) (*Session, error) {
	s := &Session{Options: api.WithDefaults(opts), turn: make(chan struct{}, 1)}
	config = kube.Guard(config, access, s.Options.Concurrency)
	var err error
	if s.Client, err = kube.New(config); err != nil {
		return nil, err
	}
	if s.Hub, err = watch.New(config, watch.Options{Notify: notify}); err != nil {
		return nil, err
	}
	s.Catalog = &Catalog{client: s.Client, warnf: s.Warnf}
	return s, nil
}

// Close ends all informers.
func (s *Session) Close() { s.Hub.Close() }

// At addresses an object for the client.
func At(kind *kinds.Kind, key object.Key) kube.Ref {
	return kube.Ref{Resource: kind.Resource(), Namespace: key.Namespace, Name: key.Name}
}

// InstanceShare is how many requests one instance may have in flight. It is fewer
// than one resource may have, so a slow instance never holds up its own kinds.
func (s *Session) InstanceShare() int { return max(s.Options.Concurrency/2, 1) }

// Request asks for the session's options to be loaded from this cluster.
func (s *Session) Request() definition.Request {
	return definition.Request{Options: s.Options, Source: s.Catalog}
}

// Load returns a set that has passed its check, and warns of the documents that it ignores.
func (s *Session) Load(ctx context.Context, request definition.Request) (*definition.Set, error) {
	set, err := definition.Load(ctx, request)
	if err != nil {
		return nil, err
	}
	ignored, err := set.Check(ctx)
	for _, warning := range ignored {
		s.warn(warning)
	}
	return set, err
}

// Warnf passes on each distinct warning once.
func (s *Session) Warnf(format string, args ...any) {
	s.warn(api.Diagnostic{Severity: api.SeverityWarning, Message: fmt.Sprintf(format, args...)})
}

// Warn is Warnf for texts as they are. It passes over empty ones.
func (s *Session) Warn(warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			s.Warnf("%s", warning)
		}
	}
}

func (s *Session) warn(d api.Diagnostic) {
	if s.Options.Warn == nil || !s.warned.Add(d) {
		return
	}
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.Options.Warn(d)
}

// Explain turns a failed request into one line for the user.
func (s *Session) Explain(err error) error {
	if _, isInvalid := errors.AsType[*api.InvalidError](err); err == nil || isInvalid {
		return err
	}
	switch {
	case fault.IsUnreachable(err):
		return fault.Explained(s.Client.Host()+": "+fault.Describe(err), err)
	case apierrors.IsUnauthorized(err):
		return fault.Explained(s.Client.Host()+" refused the credentials (Unauthorized): log in again", err)
	}
	return fault.Explained(fault.Describe(err), err)
}

// WriteCRD creates or updates a graph's CRD.
func (s *Session) WriteCRD(ctx context.Context, b *definition.Blueprint, dryRun bool) error {
	desired, live := crd.Encode(b.DesiredCRD()), b.Placement.CRD
	options := kube.WriteOptions{Manager: applyset.UpdateManager, DryRun: dryRun}
	if live == nil {
		_, err := s.Client.Create(ctx, kube.Ref{Resource: definition.CRDResource}, desired, options)
		if apierrors.IsAlreadyExists(err) { // another replica was quicker
			return nil
		}
		return err
	}
	patch := object.MetadataPath("resourceVersion").With(desired, live.ResourceVersion)
	for _, list := range []string{"shortNames", "categories"} {
		path := field.Keys("spec", "names", list)
		value, _ := path.Get(patch)
		patch = path.With(patch, value) // null removes what the definition has dropped
	}
	_, err := s.Client.Merge(ctx, kube.Ref{Resource: definition.CRDResource, Name: live.Name}, patch, options)
	return err
}
