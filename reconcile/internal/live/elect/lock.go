package elect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// A lock presents several Leases to the elector as one lock, which is free only if all of them are.
// Only the elector's goroutine calls its methods, except for Describe.
type lock struct {
	client              coordination.LeasesGetter
	namespace, identity string
	timeout             time.Duration
	// wanted is sorted, so that when two replicas share several Leases, the replica that gets the first of them wins.
	wanted atomic.Pointer[[]string]
	// held is the last renewal, and renewed is raised after each. refused receives an error that retrying will not fix.
	held    atomic.Pointer[renewal]
	renewed pace.Signal
	refused chan error

	read map[string]*lease
}

type lease struct {
	lock   resourcelock.LeaseLock
	exists bool
}

// A renewal is a successful write to all wanted Leases. Other replicas start its countdown no earlier than began.
type renewal struct {
	began time.Time
	names []string
}

func (l *lock) Identity() string   { return l.identity }
func (l *lock) RecordEvent(string) {}

func (l *lock) Describe() string {
	return l.namespace + "/" + strings.Join(*l.wanted.Load(), ", ")
}

// Get returns the record of a Lease that another replica holds, if there is one. The bytes change whenever any Lease changes.
func (l *lock) Get(ctx context.Context) (shown *resourcelock.LeaderElectionRecord, all []byte, err error) {
	l.read = map[string]*lease{}
	for _, name := range *l.wanted.Load() {
		one := &lease{lock: resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: name}, Client: l.client, LockConfig: resourcelock.ResourceLockConfig{Identity: l.identity},
		}}
		bounded, cancel := context.WithTimeout(ctx, l.timeout)
		record, raw, err := one.lock.Get(bounded)
		cancel()
		if err != nil && !fault.IsGone(err, cluster.LeaseResource.GroupResource(), name) {
			l.read = nil
			return nil, nil, errors.New(fault.Describe(err)) // not wrapped, so that the elector cannot mistake it for NotFound
		}
		one.exists, l.read[name], all = err == nil, one, append(all, raw...)
		if one.exists && (shown == nil || l.rank(record) > l.rank(shown)) {
			shown = record
		}
	}
	if shown == nil {
		return nil, nil, apierrors.NewNotFound(cluster.LeaseResource.GroupResource(), l.Describe())
	}
	return shown, all, nil
}

// rank ranks a record: lowest if nobody holds it, then ours, then other replicas' records by their lease duration.
func (l *lock) rank(record *resourcelock.LeaderElectionRecord) int {
	switch record.HolderIdentity {
	case "":
		return -1
	case l.identity:
		return 0
	}
	return 1 + record.LeaseDurationSeconds
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.Update(ctx, record)
}

// Update writes each Lease, provided that it has not changed since it was last read or written.
func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	now := renewal{began: time.Now(), names: *l.wanted.Load()}
	if !slices.Equal(now.names, slices.Sorted(maps.Keys(l.read))) {
		return errors.New("the Leases have not been read yet")
	}
	for _, name := range now.names {
		if err := l.write(ctx, l.read[name], record); err != nil {
			l.report(err)
			return err
		}
	}
	if record.HolderIdentity == l.identity {
		l.held.Store(&now)
		l.renewed.Raise()
	}
	return nil
}

func (l *lock) write(ctx context.Context, one *lease, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	if one.exists {
		return one.lock.Update(ctx, record)
	}
	err := one.lock.Create(ctx, record)
	one.exists = err == nil
	return err
}

// report sends an error to refused if retrying will not fix it. The elector would retry it silently for ever.
func (l *lock) report(err error) {
	if fault.LacksRight(err) || fault.IsNamespaceMissing(err) || fault.IsPermanent(err) || errors.Is(err, kube.ErrNotAllowed) {
		select {
		case l.refused <- err:
		default:
		}
	}
}
