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
	// briefDelay caps the delay while a failure may still be transient.
	briefDelay = 400 * time.Millisecond
	longDelay  = 15 * time.Second
	jitter     = 0.25

	// These are how long an informer retries an error before it reports it.
	usualPatience    = 2 * time.Second
	throttlePatience = 15 * time.Second
	briefPatience    = 250 * time.Millisecond
)

// A backoff tracks a series of consecutive failed attempts.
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

// prepareRetry handles the error that ended an attempt, and blocks until the next attempt is due.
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

// isAbsent reports whether err is a 404 for an optional resource whose informer has not synced.
func (r *round) isAbsent(err error) bool {
	return r.informer.scope.Optional && apierrors.IsNotFound(err) && !r.hasSynced()
}

func (r *round) hasSynced() (synced bool) {
	r.update(func(i *informer, _ *outbox) { synced = i.synced })
	return synced
}

// patience returns how long to retry err before reporting it. It is short if a subscriber is waiting and the answer is unlikely to
// change. It is longer for a synced informer, whose error may come from an API server that is still starting.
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

// isExpired reports whether the server cannot resume from our resourceVersion, so that a relist is needed.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// retryAfter returns the server's Retry-After delay. It ignores the second that an initializing watch cache asks for, because that
// cache needs only a few milliseconds.
func retryAfter(err error) time.Duration {
	seconds, ok := apierrors.SuggestsClientDelay(err)
	if !ok || strings.Contains(err.Error(), "storage is (re)initializing") {
		return 0
	}
	return time.Duration(seconds) * time.Second
}
