// Package elect implements leader election. client-go's elector acquires and renews the Leases. This
// package chooses the Leases, and stops the leader's writes as soon as its last renewal is too old.
package elect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// ErrLost means that this process is no longer the leader.
var ErrLost = errors.New("stopped after losing the leader election Lease: another replica may have taken over")

// Config holds the dependencies and the options of a [Candidate].
type Config struct {
	Session *cluster.Session
	// REST and Access are the config and the access level that the session was created with.
	REST     *rest.Config
	Access   kube.Access
	Election api.Election
	// Standby is called each time that another replica is seen to become leader.
	Standby func(message string)
	// Lost is called, possibly more than once, if leadership is lost before [Candidate.Resign].
	Lost func()
}

// A Candidate is this process in an election.
type Candidate struct {
	config   Config
	lock     *lock
	duration time.Duration
	coverage atomic.Pointer[input.Coverage]

	leading, ended chan struct{}
	endTerm        context.CancelFunc
}

// New returns a candidate. It sends no request.
func New(config Config) (*Candidate, error) {
	// A Lease holds whole seconds.
	duration := (cmp.Or(config.Election.LeaseDuration, 15*time.Second) + time.Second - 1).Truncate(time.Second)
	// The election has its own client, so that a renewal never queues behind the run's requests.
	unpaced := rest.CopyConfig(config.REST)
	unpaced.QPS, unpaced.RateLimiter = -1, nil
	guarded := kube.Guard(unpaced, config.Access, 1, nil)
	httpClient, err := config.Session.Login.HTTPClient(guarded)
	if err != nil {
		return nil, err
	}
	client, err := coordination.NewForConfigAndClient(guarded, httpClient)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	c := &Candidate{config: config, duration: duration, leading: make(chan struct{}), ended: make(chan struct{}), lock: &lock{
		namespace: cmp.Or(config.Election.Namespace, config.Session.Options.Namespace), identity: host + "_" + rand.String(8),
		timeout: duration / 3, renewed: pace.NewSignal(), refused: make(chan error, 1),
	}}
	c.lock.client = announcingClient{LeaseInterface: client.Leases(c.lock.namespace), coverage: &c.coverage}
	c.want(config.Session.Options.Documents)
	return c, nil
}

// want sets and returns the names of the Leases that are needed to serve some documents.
func (c *Candidate) want(documents []api.Document) []string {
	wanted := []string{c.config.Election.Name}
	if c.config.Election.Name == "" {
		options := c.config.Session.Options
		options.Documents = documents
		wanted = defaultNames(options)
	}
	c.lock.wanted.Store(&wanted)
	return wanted
}

// CheckAccess reads the Leases once, to find a lasting error such as a missing permission, which the
// elector would retry silently. Call it before [Candidate.Await].
func (c *Candidate) CheckAccess(ctx context.Context) error {
	for _, name := range *c.lock.wanted.Load() {
		if _, err := c.config.Session.Client.Get(ctx, kube.Ref{Resource: cluster.LeaseResource, Namespace: c.lock.namespace, Name: name}); err != nil {
			return err
		}
	}
	return nil
}

// Claim switches to the Leases that other documents need. In the leader, it blocks until they are held. Calls must not overlap.
func (c *Candidate) Claim(ctx context.Context, documents []api.Document) error {
	wanted := c.want(documents)
	select {
	case <-c.leading:
	default:
		return nil
	}
	for !slices.Equal(c.lock.held.Load().names, wanted) {
		select {
		case <-c.lock.renewed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Await blocks until this process is the leader. If it returns nil, the caller must call [Candidate.Resign] later.
func (c *Candidate) Await(ctx context.Context) error {
	term, endTerm := context.WithCancel(context.WithoutCancel(ctx))
	c.endTerm = endTerm
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: c.lock, LeaseDuration: c.duration, RenewDeadline: c.renewDeadline(), RetryPeriod: c.duration / 8, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { c.lead(term, held) },
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != c.lock.identity && leader != "" {
					c.config.Standby(fmt.Sprintf("%s holds the Lease %s", leader, c.Leases()))
				}
			},
		},
	})
	if err != nil {
		endTerm()
		return err
	}
	go func() {
		defer close(c.ended)
		elector.Run(term)
	}()

	select {
	case <-c.leading:
		return nil
	case err = <-c.lock.refused:
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.Resign()
	return err
}

// lead checks the age of the last renewal for as long as this process leads. The elector alone would notice
// a loss only after a retry period plus the renew deadline, and by then a standby may have taken over.
func (c *Candidate) lead(term, held context.Context) {
	close(c.leading)
	for c.MayWrite() == nil && held.Err() == nil {
		pace.Sleep(held, c.duration/32)
	}
	if term.Err() == nil {
		c.config.Lost()
	}
}

// renewDeadline is how long after a renewal the leader may start a write. The last third of the Lease is left for requests in flight.
func (c *Candidate) renewDeadline() time.Duration { return c.duration * 2 / 3 }

// MayWrite calls Lost and returns [ErrLost] if the last renewal is too old. It checks the wall clock as well as the
// monotonic clock, which stops while a machine is suspended. Call it only after [Candidate.Await] has succeeded.
func (c *Candidate) MayWrite() error {
	began := c.lock.held.Load().began
	if time.Since(began) < c.renewDeadline() && time.Since(began.Round(0)) < c.renewDeadline() {
		return nil
	}
	c.config.Lost()
	return ErrLost
}

// Leases formats the names of the wanted Leases for a message.
func (c *Candidate) Leases() string { return c.lock.Describe() }

// Resign releases the Leases, and blocks until the elector has stopped.
func (c *Candidate) Resign() {
	c.endTerm()
	<-c.ended
}
