package watch

import (
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstDelay = 40 * time.Millisecond
	// briefDelay caps the delay while a failure may still be a passing one.
	briefDelay = 400 * time.Millisecond
	longDelay  = 15 * time.Second
	jitter     = 0.25

	// How long an informer bears an error before it reports it.
	usualPatience    = 2 * time.Second
	throttlePatience = 15 * time.Second
	briefPatience    = 250 * time.Millisecond
)

// backoff is an unbroken run of attempts that came to nothing.
type backoff struct {
	since    time.Time
	delay    time.Duration
	reported bool
}

func (t *backoff) age() time.Duration {
	if t.since.IsZero() {
		t.since = time.Now()
	}
	return time.Since(t.since)
}

// nextDelay returns zero at first, then doubles up to the limit.
func (t *backoff) nextDelay(limit time.Duration) time.Duration {
	delay := min(t.delay, limit)
	t.delay = max(2*delay, firstDelay)
	return wait.Jitter(delay, jitter)
}

// prepareRetry deals with the end of an attempt, and returns when the next is due.
func (r *round) prepareRetry(conn *connection, err error) {
	monitor := r.informer.hub.monitor
	if outage := monitor.diagnose(r.ctx, conn, err); outage != nil {
		r.awaitServer(conn, outage)
		return
	}
	expired := isExpired(err)
	if expired {
		r.resumeAt = ""
	}
	limit := longDelay
	switch {
	case r.isAbsent(err):
		r.fail(err)
		r.backoff.delay = longDelay
	case r.backoff.age() < r.patience(err) || conn.inGracePeriod():
		limit = briefDelay
	case err != nil && !expired:
		r.fail(err)
	}
	delay := r.backoff.nextDelay(limit)
	if err != nil && !expired {
		delay = max(delay, firstDelay, retryAfter(err))
	}
	select {
	case <-time.After(delay):
	case <-conn.ctx.Done():
	case <-r.ctx.Done():
	}
}

func (r *round) awaitServer(conn *connection, outage error) {
	r.update(func(i *informer, out *outbox) { i.setUnreachable(out, outage) })
	select {
	case <-conn.replaced:
	case <-r.ctx.Done():
		return
	}
	r.backoff = backoff{reported: r.backoff.reported}
	r.update(func(i *informer, _ *outbox) { i.outage = nil })
}

func (r *round) fail(err error) {
	r.resumeAt, r.backoff.reported = "", true
	split := r.informer.isWide() && apierrors.IsForbidden(err)
	r.update(func(i *informer, out *outbox) {
		if split {
			i.pool.splitWide(out, i)
		} else {
			i.setRefused(out, err)
		}
	})
	if split {
		r.end()
	}
}

// isAbsent reports whether err says that an optional resource is not there, and never was.
func (r *round) isAbsent(err error) bool {
	return r.informer.scope.Optional && apierrors.IsNotFound(err) && !r.hasSynced()
}

func (r *round) hasSynced() (synced bool) {
	r.update(func(i *informer, _ *outbox) { synced = i.synced })
	return synced
}

// patience is short where someone waits for an answer that is unlikely to change.
// An informer that has worked may instead have met a server that is starting.
func (r *round) patience(err error) time.Duration {
	switch {
	case r.backoff.reported:
		return 0
	case apierrors.IsTooManyRequests(err):
		return throttlePatience
	case r.hasSynced():
		return usualPatience
	case apierrors.IsNotFound(err):
		return r.informer.hub.newResourcePatience
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsBadRequest(err), apierrors.IsMethodNotSupported(err):
		return 0
	default:
		return usualPatience
	}
}

// isExpired tells whether the server cannot go on from our resourceVersion.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// retryAfter returns the delay that the server asks for. A watch cache that is
// being filled asks for a second and needs a few milliseconds.
func retryAfter(err error) time.Duration {
	seconds, ok := apierrors.SuggestsClientDelay(err)
	if !ok || strings.Contains(err.Error(), "storage is (re)initializing") {
		return 0
	}
	return time.Duration(seconds) * time.Second
}
