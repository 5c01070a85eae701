package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// LeaseResource is the API resource of Leases.
var LeaseResource = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}

// A Session is one command's connection to a cluster. It is safe for concurrent use.
type Session struct {
	// Options has the defaults filled in.
	Options api.Options
	// Mask must be applied to every text and value from the cluster before it is shown.
	Mask    mask.Mask
	Login   *kube.Login
	Client  *kube.Client
	Hub     *watch.Hub
	Catalog *Catalog
	// Throttled is told when the server begins to answer 429. It warns, unless it is replaced before the first request.
	Throttled func(message string)

	// ownerChain is set by [Session.ResolveOwnerChain].
	ownerChain *input.OwnerChain
	// stored is set by [Session.prefetchRGDs], for a command that reads the RGDs only once.
	stored      func() *definition.Stored
	reconcilers atomic.Pointer[Reconcilers]
	inForce     once.Memo[string, inForceReading]
	searches    once.Memo[assess.Search, assess.Listing]
	memberLists once.Memo[kube.Ref, *memberListQueue]
	warned      once.Set[api.Diagnostic]
	// turn is a lock that serializes the calls of Options.Warn.
	turn chan struct{}
}

// Connect creates a session, and sends no request. Notify receives the informers' notices, and may be nil.
func Connect(config *rest.Config, opts api.Options, access kube.Access, notify func(watch.Notice)) (*Session, error) {
	s := &Session{Options: api.WithDefaults(opts), Mask: mask.New(opts), Login: kube.NewLogin(config), turn: make(chan struct{}, 1)}
	s.Throttled = func(message string) { s.Warn(message) }
	guarded := kube.Guard(config, access, s.Options.Concurrency, func() {
		s.Throttled("the API server is throttling requests (429); slowing down until it recovers")
	})
	var err error
	if s.Client, err = kube.New(guarded, s.Login); err != nil {
		return nil, err
	}
	forLists := rest.CopyConfig(guarded)
	forLists.Timeout = config.Timeout
	if s.Hub, err = watch.New(forLists, watch.Options{Notify: notify, NewResourcePatience: CRDLag, Wrap: s.Login.Wrap}); err != nil {
		return nil, err
	}
	s.Client.Decode = s.Hub.Decode
	s.Catalog = s.newCatalog()
	return s, nil
}

// A Server is a cluster's address and credentials, for a package that opens sessions but sends no request of its own.
type Server struct{ Config *rest.Config }

// WithSession connects to a server, runs a command that ends by itself, and closes the session.
func WithSession[T any](ctx context.Context, server Server, opts api.Options, access kube.Access, command func(context.Context, *Session) (T, error)) (result T, err error) {
	session, err := Connect(server.Config, opts, access, nil)
	if err != nil {
		return result, err
	}
	defer session.Close()
	if opts.For != "" {
		session.prefetchRGDs(ctx)
	}
	if err := session.ResolveOwnerChain(ctx); err != nil {
		return result, err
	}
	return command(ctx, session)
}

func (s *Session) newCatalog() *Catalog {
	return &Catalog{client: s.Client, warnf: s.Warnf, CRDNames: s.listCRDNames}
}

// listCRDNames is the default [Catalog.CRDNames], for a command that does not watch CRDs. It lists them only once.
func (s *Session) listCRDNames(ctx context.Context) ([]string, error) {
	source := &watch.Source{MetadataOnly: true, ListOnly: true}
	return NamesIn(ctx, s.Hub.Subscribe(watch.Query{Resource: definition.CRDResource, Source: source}, nil))
}

// ListCached lists a collection that is known to be served, at most once. The objects are compact, and must not be modified.
func (s *Session) ListCached(ctx context.Context, collection kube.Ref) ([]*unstructured.Unstructured, error) {
	source := &watch.Source{Namespace: collection.Namespace, ListOnly: true}
	list := s.Hub.Subscribe(watch.Query{Resource: collection.Resource, Source: source}, nil)
	if err := list.Wait(ctx); err != nil {
		return nil, err
	}
	return list.List(), nil
}

// Close stops all informers.
func (s *Session) Close() { s.Hub.Close() }

// At returns the client's reference to an object of a kind.
func At(kind *kinds.Kind, key object.Key) kube.Ref {
	return kube.Ref{Resource: kind.Resource(), Namespace: key.Namespace, Name: key.Name}
}

// InstanceShare returns how many requests one instance may have in flight. That is below the limit for
// one resource, so a slow instance never blocks other instances that use the same kinds.
func (s *Session) InstanceShare() int { return max(s.Options.Concurrency/2, 1) }

// AddDocuments adds to the user's input. It must be called before the session is used concurrently.
func (s *Session) AddDocuments(documents ...api.Document) {
	s.Options.Documents = slices.Concat(s.Options.Documents, documents)
}

// Request returns the request that loads the session's options from this cluster.
func (s *Session) Request() input.Request {
	request := input.Request{Options: s.Options, Source: s.Catalog, OwnerChain: s.ownerChain}
	if s.stored != nil {
		request.Stored = s.stored()
	}
	return request
}

// Load loads and checks the input, and warns about the documents that are ignored.
func (s *Session) Load(ctx context.Context, request input.Request) (*input.Set, error) {
	set, err := input.Load(ctx, request)
	if err != nil {
		return nil, err
	}
	ignored, err := set.Check(ctx)
	for _, warning := range ignored {
		s.warn(warning)
	}
	return set, err
}

// Warnf formats a warning and passes it to Options.Warn, unless it has been passed before.
func (s *Session) Warnf(format string, args ...any) {
	s.warn(api.Diagnostic{Severity: api.SeverityWarning, Message: fmt.Sprintf(format, args...)})
}

// Warn is [Session.Warnf] without formatting. It skips empty strings.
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

// Explain formats the error of a failed request as one line for the user. It returns nil for nil.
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

// credentialTries is how often [Session.AwaitUnauthorized] pings the server, which takes about 4 s.
const credentialTries = 5

// AwaitUnauthorized blocks until the server keeps rejecting the credentials, and returns its 401 error. It returns
// nil when ctx ends. A single 401 is not enough, because client-go responds to it by fetching new credentials.
func (s *Session) AwaitUnauthorized(ctx context.Context) error {
	for {
		select {
		case <-s.Login.Refused:
		case <-ctx.Done():
			return nil
		}
		for try := 1; ; try++ {
			err := s.Client.Ping(ctx)
			if !apierrors.IsUnauthorized(err) {
				break
			}
			if try == credentialTries {
				return err
			}
			pace.Sleep(ctx, pace.RetryDelay(try))
		}
	}
}

// WriteCRD creates or updates a graph's CRD. The server's warnings are masked with m, because they can quote a secret's default.
func (s *Session) WriteCRD(ctx context.Context, rgd *definition.Compiled, m mask.Mask, dryRun bool) error {
	ctx, releaseWarnings := kube.HoldWarnings(ctx)
	defer releaseWarnings(m.Text)
	desired, live := crd.Encode(rgd.DesiredCRD()), rgd.CRDState.CRD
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
