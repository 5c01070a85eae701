// Package elect lets one of several replicas work at a time. client-go's elector takes
// and renews the Leases; this package chooses them, and ends a term by our own clock.
package elect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// ErrLost says that the term is over.
var ErrLost = errors.New("lost the leader's Lease, so another replica may be at work: stopped")

// Config is what a candidate works with.
type Config struct {
	Session *cluster.Session
	// REST and Access are those that the session was made from.
	REST     *rest.Config
	Access   kube.Access
	Election api.Election
	// Standby is told each time that another replica is found to lead.
	Standby func(message string)
	// Lost is called, maybe more than once, if the term ends before [Candidate.Resign].
	Lost func()
}

// A Candidate is this process in an election.
type Candidate struct {
	config   Config
	lock     *lock
	duration time.Duration

	leading, ended chan struct{}
	endTerm        context.CancelFunc
}

// New sends no request.
func New(config Config) (*Candidate, error) {
	// A Lease holds whole seconds.
	duration := (cmp.Or(config.Election.LeaseDuration, 15*time.Second) + time.Second - 1).Truncate(time.Second)
	// A guard of its own keeps a renewal from queueing behind the work.
	unpaced := rest.CopyConfig(config.REST)
	unpaced.QPS, unpaced.RateLimiter = -1, nil
	guarded := kube.Guard(unpaced, config.Access, 1)
	httpClient, err := config.Session.Login.HTTPClient(guarded)
	if err != nil {
		return nil, err
	}
	client, err := coordination.NewForConfigAndClient(guarded, httpClient)
	host, _ := os.Hostname()
	c := &Candidate{config: config, duration: duration, leading: make(chan struct{}), ended: make(chan struct{}), lock: &lock{
		client: client, namespace: cmp.Or(config.Election.Namespace, config.Session.Options.Namespace), identity: host + "_" + rand.String(8),
		timeout: duration / 3, renewed: pace.NewSignal(), refused: make(chan error, 1),
	}}
	c.want(config.Session.Options.Documents)
	return c, err
}

// want sets the Leases that some documents need, and returns them.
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

// CheckAccess reads the Leases once, before [Candidate.Await]. It finds a lasting
// failure, such as a missing right, which the elector would retry in silence.
func (c *Candidate) CheckAccess(ctx context.Context) error {
	for _, name := range *c.lock.wanted.Load() {
		if _, err := c.config.Session.Client.Get(ctx, kube.Ref{Resource: cluster.LeaseResource, Namespace: c.lock.namespace, Name: name}); err != nil {
			return err
		}
	}
	return nil
}

// Claim precedes going over to other documents. In a leader it blocks until their Leases
// are held. Calls must not overlap.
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

// Await blocks until this process leads. Unless it fails, [Candidate.Resign] must follow.
func (c *Candidate) Await(ctx context.Context) error {
	term, endTerm := context.WithCancel(context.WithoutCancel(ctx))
	c.endTerm = endTerm
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: c.lock, LeaseDuration: c.duration, RenewDeadline: c.tenure(), RetryPeriod: c.duration / 8, ReleaseOnCancel: true,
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

// lead lasts for the term. The elector gives up only after a pause and a whole deadline, when a standby may have begun.
func (c *Candidate) lead(term, held context.Context) {
	close(c.leading)
	for c.MayWrite() == nil && held.Err() == nil {
		pace.Sleep(held, c.duration/32)
	}
	if term.Err() == nil {
		c.config.Lost()
	}
}

// tenure is how long a renewal lets us write. It leaves a third of the Lease for requests under way.
func (c *Candidate) tenure() time.Duration { return c.duration * 2 / 3 }

// MayWrite fails, and ends the term, once the last renewal is too old by either of our
// clocks: the monotonic one stands still while a machine sleeps. It follows [Candidate.Await].
func (c *Candidate) MayWrite() error {
	began := c.lock.held.Load().began
	if time.Since(began) < c.tenure() && time.Since(began.Round(0)) < c.tenure() {
		return nil
	}
	c.config.Lost()
	return ErrLost
}

// Leases names those that are wanted.
func (c *Candidate) Leases() string { return c.lock.Describe() }

// Resign hands the Leases on.
func (c *Candidate) Resign() {
	c.endTerm()
	<-c.ended
}
