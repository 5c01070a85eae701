package cluster

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// NewBorrower identifies the user for a run that handles loans. A server that refuses to name the user is not an error.
func (s *Session) NewBorrower(ctx context.Context) (loan.Borrower, error) {
	name, err := s.Client.WhoAmI(ctx)
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
		return loan.Borrower{}, err
	}
	account := "someone" // a container may have no entry for its user
	if current, err := user.Current(); err == nil {
		account = current.Username
	}
	host, _ := os.Hostname()
	return loan.NewBorrower(name, account+"@"+host), nil
}

const (
	// inForceLifetime is how long hand-backs share one reading of the definition in force.
	inForceLifetime = 2 * time.Second
	// revisionPatience is how long kro gets to make the revision for an edit. Until then, a hand-back would delete what the edit adds.
	revisionPatience = 5 * time.Second
)

type inForceReading struct {
	// compiled is nil if the definition is absent, may not be read or cannot run.
	compiled *definition.Compiled
	read     time.Time
}

// InForce reads the graph that kro runs now, past every cache: the draft may have been merged a moment ago. It
// returns nil if the RGD is absent, may not be read or cannot run.
func (s *Session) InForce(ctx context.Context, name string) (*definition.Compiled, error) {
	asked := time.Now()
	for {
		reading, err := s.inForce.Get(name, func() (inForceReading, error) {
			rgd, err := s.readInForce(ctx, name)
			for began := time.Now(); rgd != nil && rgd.Definition.IsAboutToChange() && time.Since(began) < revisionPatience && pace.Sleep(ctx, revisionPatience/20); {
				rgd, err = s.readInForce(ctx, name)
			}
			return inForceReading{rgd, time.Now()}, err
		})
		if err != nil || asked.Sub(reading.read) < inForceLifetime {
			return reading.compiled, err
		}
		s.inForce.Forget(name)
	}
}

func (s *Session) readInForce(ctx context.Context, name string) (*definition.Compiled, error) {
	request := input.Request{Options: s.Options, Source: s.newCatalog()}
	request.Options.Documents, request.Options.AllGraphs, request.Options.Targets = nil, false, []api.Target{{Graph: name}}
	set, err := input.Load(ctx, request)
	if err != nil || set.Unselected != nil {
		return nil, err
	}
	chosen, _ := set.Compile(ctx)
	rgd, err := set.ResolveCRD(ctx, chosen[0])
	if err = cmp.Or(chosen[0].Err, err); err != nil || !rgd.Servable() {
		return nil, err
	}
	return rgd, nil
}

// DraftChildren returns the children of an instance that a draft has marked, whether or not its inventory covers
// them. All instances share one search, so it misses what a draft writes after the first call.
func (s *Session) DraftChildren(ctx context.Context, in assess.Instance) (keys []object.Key, err error) {
	in.Store = sharedSearches{s.Reader(in.Compiled, nil, NewSubscriptions(s.Hub, in.Key(), nil))}
	listing := in.SearchMembers(ctx, applyset.LabelDraft)
	if len(listing.Unread) > 0 {
		s.searches.Clear()
		return nil, listing.Unread[0].Err
	}
	for _, m := range listing.Found {
		if assess.IsMember(m.Live, in.ID()) {
			keys = append(keys, m.Key())
		}
	}
	return keys, nil
}

type sharedSearches struct{ *Reader }

func (s sharedSearches) Search(ctx context.Context, search assess.Search) assess.Listing {
	listing, _ := s.session.searches.Get(search, func() (assess.Listing, error) { return s.Reader.Search(ctx, search), nil })
	return listing
}

// LentTo returns the instances of a graph that a borrower holds, in all namespaces or else in the session's own.
func (s *Session) LentTo(ctx context.Context, borrower loan.Borrower, d *definition.Definition) ([]*unstructured.Unstructured, error) {
	everywhere := kube.Ref{Resource: d.InstanceKind().Resource()}
	instances, err := s.Client.List(ctx, everywhere, "")
	if apierrors.IsForbidden(err) && d.Header.Namespaced {
		instances, err = s.Client.List(ctx, kube.Ref{Resource: everywhere.Resource, Namespace: s.Options.Namespace}, "")
	}
	if errors.Is(err, fault.ErrUnserved) {
		return nil, nil
	}
	return slices.DeleteFunc(instances, func(live *unstructured.Unstructured) bool { return !borrower.Holds(live) }), err
}
