//go:build unix

package e2e

import (
	"fmt"
	"sync"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// killAtWrite runs reconcile --once, and kills it when the server has carried
// out its nth write but not answered. It reports false if there were fewer.
func killAtWrite(s *harness.Sandbox, n int) bool {
	s.T.Helper()
	var turn sync.Mutex
	writes, reached := 0, make(chan struct{})
	p := s.Plain().Intercepted(func(x cluster.Exchange) {
		if !x.IsWrite() {
			x.Forward()
			return
		}
		turn.Lock()
		if writes++; writes < n {
			x.Forward()
		} else if writes == n {
			x.Serve()
			close(reached)
		}
		doomed := writes >= n
		turn.Unlock()
		if doomed {
			<-x.Context().Done()
		}
	}).Foreground("reconcile", 0, "--once")
	select {
	case <-reached:
		p.Kill()
		return true
	case <-p.Exited:
		p.Wait().WantCode(0)
		return false
	}
}

func TestAKillAtAnyWriteLosesNothing(t *testing.T) {
	t.Parallel()
	const full = "parts: [p], vault: true"
	settled := func(s *harness.Sandbox) {
		s.Kit("a", full)
		s.ReconcileOnce(0)
	}
	for _, tc := range []struct {
		name              string
		before, meanwhile func(*harness.Sandbox)
		writes            int
		want              []string
	}{
		{
			name:      "create, then another spec and graph",
			before:    func(s *harness.Sandbox) { s.Kit("a", full) },
			meanwhile: func(s *harness.Sandbox) { s.Kit("a", "parts: [q]"); s.WriteKitGraph() },
			writes:    7, want: []string{"ConfigMap/a-base", "ConfigMap/a-q"},
		},
		{
			name:      "create, then deleted",
			before:    func(s *harness.Sandbox) { s.Kit("a", full) },
			meanwhile: func(s *harness.Sandbox) { s.Delete("Kit/a") },
			writes:    7,
		},
		{
			name:      "prune, then a part is wanted again",
			before:    func(s *harness.Sandbox) { settled(s); s.Kit("a", ""); s.WriteKitGraph() },
			meanwhile: func(s *harness.Sandbox) { s.Kit("a", "parts: [p]") },
			writes:    5, want: []string{"ConfigMap/a-base", "ConfigMap/a-p"},
		},
		{
			name:      "teardown, then another graph",
			before:    func(s *harness.Sandbox) { settled(s); s.Delete("Kit/a") },
			meanwhile: func(s *harness.Sandbox) { s.WriteKitGraph() },
			writes:    5,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t)
			for n := 1; n <= tc.writes && !t.Failed(); n++ {
				s.WriteKitGraph(harness.KitAccount)
				tc.before(s)
				if !killAtWrite(s, n) {
					t.Fatalf("there was no write %d", n)
				}
				survivor := s.Field("ConfigMap/a-base", ".metadata.uid")
				tc.meanwhile(s)
				s.ReconcileOnce(0)
				harness.WantStrings(t, fmt.Sprint("objects after a kill at write ", n), s.KitObjects(), tc.want...)
				if tc.want == nil {
					harness.WantStrings(t, "instances", s.Names("Kit"))
					continue
				}
				if survivor != "" {
					s.WantField("ConfigMap/a-base", ".metadata.uid", survivor)
				}
				s.Delete("Kit/a") // the inventory must still lead to every child
				s.ReconcileOnce(0)
				s.WantKitObjects()
			}
		})
	}
}
