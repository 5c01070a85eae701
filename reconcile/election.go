package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/supervise"
)

var errLeaseLost = errors.New("lost the leader's Lease, so another replica may be at work: stopped")

// elect blocks until this process holds the Lease. Lost is called if it ceases
// to before resign, which hands the Lease on.
func (r *run) elect(ctx context.Context, config *rest.Config, lost func()) (resign func(), err error) {
	if err := r.checkBeforeWaiting(ctx); err != nil {
		return nil, err
	}
	lease := metav1.ObjectMeta{Namespace: cmp.Or(r.opts.Election.Namespace, r.session.Options.Namespace), Name: r.opts.Election.Name}
	// The elector retries every failure in silence, so find the lasting ones first.
	if _, err := r.session.Client.Get(ctx, kube.Ref{Resource: supervise.LeaseResource, Namespace: lease.Namespace, Name: lease.Name}); err != nil {
		return nil, err
	}
	leases, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	identity := host + "_" + rand.String(8)
	duration := cmp.Or(r.opts.Election.LeaseDuration, 15*time.Second)
	lock := &reportingLock{
		Interface: &resourcelock.LeaseLock{LeaseMeta: lease, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity}},
		refused:   make(chan error, 1),
	}

	leading, ended := make(chan struct{}), make(chan struct{})
	term, endTerm := context.WithCancel(context.WithoutCancel(ctx))
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: duration, RenewDeadline: duration * 2 / 3, RetryPeriod: duration / 8, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) {
				context.AfterFunc(held, func() {
					if term.Err() == nil {
						lost()
					}
				})
				close(leading)
			},
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != identity && leader != "" {
					r.stream.Open()
					r.stream.Emit(Event{Type: EventWait, Reason: "Standby", Message: fmt.Sprintf("%s holds the Lease %s", leader, lock.Describe())})
				}
			},
		},
	})
	if err != nil {
		endTerm()
		return nil, err
	}
	go func() {
		defer close(ended)
		elector.Run(term)
	}()

	resign = func() { endTerm(); <-ended }
	select {
	case <-leading:
		return resign, nil
	case err = <-lock.refused:
	case <-ctx.Done():
		err = ctx.Err()
		if errors.Is(context.Cause(ctx), errTimedOut) {
			err = errors.New("timed out waiting for the Lease " + lock.Describe())
		}
	}
	resign()
	return nil, err
}

// checkBeforeWaiting refuses bad input now, and not on the day that a standby is needed.
func (r *run) checkBeforeWaiting(ctx context.Context) error {
	// Nothing follows the cluster during the wait.
	defer r.session.Catalog.ForgetGroups()
	defer r.session.Catalog.ForgetRevisions()
	_, err := r.session.Load(ctx, r.session.Request())
	return err
}

// A reportingLock tells when the Lease may not be written.
type reportingLock struct {
	resourcelock.Interface
	refused chan error
}

func (l *reportingLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.report(l.Interface.Create(ctx, record))
}

func (l *reportingLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.report(l.Interface.Update(ctx, record))
}

func (l *reportingLock) report(err error) error {
	if fault.LacksRight(err) || fault.IsNamespaceMissing(err) || fault.IsPermanent(err) {
		select {
		case l.refused <- err:
		default:
		}
	}
	return err
}
