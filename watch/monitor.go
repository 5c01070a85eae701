package watch

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/api"
)

const (
	probeInterval = 250 * time.Millisecond
	probeTimeout  = 5 * time.Second
	// A server that answers but does not report ready is used anyway after readyWait.
	readyWait = 3 * time.Second
	// For a grace period after an outage, errors are retried instead of reported. It is longer if the server was not ready.
	graceIfReady   = time.Second
	graceIfUnready = 20 * time.Second
)

// A monitor distinguishes an API server outage from the failure of one informer, and probes for recovery on behalf of all
// informers. It sends no requests until an informer gets an error.
type monitor struct {
	ctx        context.Context
	client     *api.Client
	goroutines *sync.WaitGroup
	notify     func(Notice)
	connection atomic.Pointer[connection]
}

// A connection represents the period between two outages.
type connection struct {
	// ctx is cancelled when the server becomes unreachable, with the error as its cause.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// replaced is closed when the server is back.
	replaced   chan struct{}
	graceUntil time.Time
	checks     singleflight.Group
}

func (c *connection) lost() error         { return context.Cause(c.ctx) }
func (c *connection) inGracePeriod() bool { return time.Now().Before(c.graceUntil) }

func newMonitor(ctx context.Context, client *api.Client, goroutines *sync.WaitGroup, notify func(Notice)) *monitor {
	m := &monitor{ctx: ctx, client: client, goroutines: goroutines, notify: notify}
	m.connect(0)
	return m
}

func (m *monitor) current() *connection { return m.connection.Load() }

func (m *monitor) connect(grace time.Duration) {
	c := &connection{replaced: make(chan struct{}), graceUntil: time.Now().Add(grace)}
	c.ctx, c.cancel = context.WithCancelCause(m.ctx)
	m.connection.Store(c)
}

// diagnose returns the outage that explains err, or nil if the server is reachable. It may block while it probes the server.
func (m *monitor) diagnose(ctx context.Context, conn *connection, err error) error {
	if conn.lost() != nil || !mayBeOutage(err) {
		return conn.lost()
	}
	checked := make(chan struct{})
	m.goroutines.Go(func() {
		defer close(checked)
		_, _, _ = conn.checks.Do("", func() (any, error) {
			m.check(conn, err)
			return nil, nil
		})
	})
	select {
	case <-checked:
	case <-ctx.Done():
	}
	return conn.lost()
}

// check declares an outage if the server does not answer. A connection that went silent counts as an outage even if the server
// answers now, because no events arrived in the meantime.
func (m *monitor) check(conn *connection, err error) {
	silent := errors.Is(err, api.ErrSilent) || utilnet.IsHTTP2ConnectionLost(err)
	if !silent {
		if _, err = m.probe(conn.ctx); err == nil {
			return
		}
	}
	if conn.lost() != nil {
		return
	}
	conn.cancel(err)
	m.client.Disconnect()
	m.notify(Notice{Type: Disconnected, Err: err})
	m.goroutines.Go(func() {
		if grace, back := m.awaitServer(); back {
			m.connect(grace)
			m.notify(Notice{Type: Reconnected})
			close(conn.replaced)
		}
	})
}

// awaitServer probes until the server is back or the hub closes. Probes overlap, because a dropped probe only fails by timeout.
func (m *monitor) awaitServer() (grace time.Duration, back bool) {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	answers := make(chan bool)
	var answering time.Time
	lastAnswer, next := time.Time{}, time.After(0)
	for {
		select {
		case <-ctx.Done():
			return 0, false
		case <-next:
			next = time.After(wait.Jitter(probeInterval, jitter))
			m.goroutines.Go(func() { m.probeInto(ctx, answers) })
		case ready := <-answers:
			if ready {
				return graceIfReady, true
			}
			if time.Since(lastAnswer) > 4*probeInterval {
				answering = time.Now()
			}
			if lastAnswer = time.Now(); lastAnswer.Sub(answering) >= readyWait {
				return graceIfUnready, true
			}
		}
	}
}

func (m *monitor) probeInto(ctx context.Context, answers chan<- bool) {
	if ready, err := m.probe(ctx); err == nil {
		select {
		case answers <- ready:
		case <-ctx.Done():
		}
	}
}

// probe returns an error if the API server does not answer. A 404 counts as ready, because a proxy may not forward /readyz.
func (m *monitor) probe(ctx context.Context) (ready bool, err error) {
	err = m.client.Ready(ctx, probeTimeout)
	if mayBeOutage(err) {
		return false, err
	}
	return err == nil || apierrors.IsNotFound(err), nil
}

// mayBeOutage reports whether the network or a gateway could have caused err.
func mayBeOutage(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return err != nil
	}
	code := status.Status().Code
	return code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout && !isExpired(err)
}
