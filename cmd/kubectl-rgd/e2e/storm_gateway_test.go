//go:build unix

package e2e

import (
	"context"
	"path"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// heldWrites is what a gateway can hold besides the watches of a resource.
const heldWrites = "writes"

var kitPath = regexp.MustCompile(`/(?:kits|configmaps|secrets|serviceaccounts)/([a-z])(?:-\w+|/status)?$`)

// kitOf names the Kit that a request is about, or whose child it is about, if any.
func kitOf(x cluster.Exchange) string {
	if match := kitPath.FindStringSubmatch(x.URL.Path); match != nil {
		return match[1]
	}
	return ""
}

func isKitWrite(x cluster.Exchange) bool { return x.IsWrite() && kitOf(x) != "" }

// A stormTrouble answers some of the requests that match. It counts requests and
// not time, so that a client's back-off stays short.
type stormTrouble struct {
	matches     func(cluster.Exchange) bool
	skip, count int
	answer      func(cluster.Exchange)
}

// A stormGateway stands between one process and the API server. Its methods are
// safe for concurrent use.
type stormGateway struct {
	// inspect sees each write to a Kit or a child just before the server does.
	inspect func(cluster.Exchange)
	// misrouted is set once the process has been given a stray 404.
	misrouted atomic.Bool

	mu       sync.Mutex
	troubles []stormTrouble
	// held has a channel for all that is held, which is closed on release.
	held map[string]chan struct{}
	// watches has the means to cut each one that was opened.
	watches []context.CancelFunc
	// waiting counts the writes that are held, and landing those that the server has.
	waiting, landing int
}

func (g *stormGateway) handle(x cluster.Exchange) {
	if answer := g.troubleFor(x); answer != nil {
		answer(x)
		return
	}
	switch {
	case x.IsWatch():
		g.watch(x)
	case isKitWrite(x):
		g.serve(x)()
	default:
		x.Forward()
	}
}

func (g *stormGateway) add(trouble stormTrouble) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.troubles = append(g.troubles, trouble)
}

func (g *stormGateway) troubleFor(x cluster.Exchange) (answer func(cluster.Exchange)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range g.troubles {
		switch trouble := &g.troubles[i]; {
		case trouble.count == 0 || !trouble.matches(x):
		case trouble.skip > 0:
			trouble.skip--
		default:
			trouble.count--
			return trouble.answer
		}
	}
	return nil
}

// hold keeps back [heldWrites], or what the watches of a resource deliver.
func (g *stormGateway) hold(what string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held[what] == nil {
		g.held[what] = make(chan struct{})
	}
}

func (g *stormGateway) release(what string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if released := g.held[what]; released != nil {
		close(released)
		delete(g.held, what)
	}
}

// calm ends every trouble and every hold.
func (g *stormGateway) calm() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, released := range g.held {
		close(released)
	}
	clear(g.held)
	g.troubles = nil
}

func (g *stormGateway) watch(x cluster.Exchange) {
	ctx, cut := context.WithCancel(x.Context())
	defer cut()
	g.mu.Lock()
	g.watches = append(g.watches, cut)
	g.mu.Unlock()

	x.Request = x.WithContext(ctx)
	x.ForwardAfter(func() {
		g.mu.Lock()
		released := g.held[path.Base(x.URL.Path)]
		g.mu.Unlock()
		if released != nil {
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
	})
}

func (g *stormGateway) cutWatches() {
	g.mu.Lock()
	watches := g.watches
	g.watches = nil
	g.mu.Unlock()
	for _, cut := range watches {
		cut()
	}
}

// serve is [cluster.Exchange.Serve] for a write. One that is held is lost if its
// client goes. One that has left is seen through, so that none lands unnoticed.
func (g *stormGateway) serve(x cluster.Exchange) (answer func()) {
	for released := g.admit(); released != nil; released = g.admit() {
		select {
		case <-released:
			g.count(&g.waiting, -1)
		case <-x.Context().Done():
			g.count(&g.waiting, -1)
			return func() {}
		}
	}
	defer g.count(&g.landing, -1)
	g.inspect(x)
	return x.OutlivingClient().Serve()
}

// admit counts a write as landing, or as waiting for the channel that it returns.
func (g *stormGateway) admit() (released <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if released = g.held[heldWrites]; released != nil {
		g.waiting++
	} else {
		g.landing++
	}
	return released
}

func (g *stormGateway) count(writes *int, delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	*writes += delta
}

func (g *stormGateway) holdsAWrite() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.waiting > 0
}

// hasLanded reports whether the server has answered all the writes that it was given.
func (g *stormGateway) hasLanded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.landing == 0
}
