//go:build unix

package e2e

import (
	"math"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// A stormProcess is a reconciler behind a gateway of its own.
type stormProcess struct {
	*harness.Process
	gateway *stormGateway
	// number is what the history calls it.
	number int
}

// signal spares a process that has just lost its Lease. Its exit is judged elsewhere.
func (p *stormProcess) signal(signal syscall.Signal) { _ = p.Cmd.Process.Signal(signal) }

func (s *storm) newGateway() *stormGateway {
	return &stormGateway{inspect: s.inspectWrite, held: map[string]chan struct{}{}}
}

func (s *storm) start(g *stormGateway, flags ...string) *stormProcess {
	args := append([]string{"reconcile", "-f", "graph.yaml", s.asKro}, flags...)
	p := &stormProcess{Process: s.Behind(g.handle).Start(args...), gateway: g, number: len(s.processes) + 1}
	s.processes = append(s.processes, p)
	s.log("start process %d with %s", p.number, flags)
	return p
}

func (s *storm) startReplica() *stormProcess {
	if s.elected {
		return s.start(s.newGateway(), "--output=json", "--leader-elect", "--leader-elect-duration=2s")
	}
	return s.start(s.newGateway(), "--output=json")
}

// up sees to it that a reconciler is running. It does not wait for its start.
func (s *storm) up() {
	s.replaceIfEnded()
	if s.running == nil {
		s.running = s.startReplica()
	}
}

// replaceIfEnded plays the kubelet.
func (s *storm) replaceIfEnded() {
	if s.running != nil && !s.running.Running() {
		s.wantExcusedExit(s.running)
		s.running = s.startReplica()
	}
}

// wantExcusedExit waits for a process that was not told to end. It may have lost
// its Lease, as on a busy machine, or met a stray 404 before it got to work.
func (s *storm) wantExcusedExit(p *stormProcess) {
	s.T.Helper()
	r := p.Wait()
	lostLease := strings.Contains(r.Stderr, "Lease")
	falseStart := p.gateway.misrouted.Load() && !strings.Contains(r.Stdout, `"type":"Ready"`)
	if r.Code != 2 || !lostLease && !falseStart {
		s.T.Fatalf("process %d ended by itself, with exit %d: %s", p.number, r.Code, r.Stderr)
	}
}

func (s *storm) useElection(elected bool) {
	if s.elected != elected {
		s.kill()
		s.elected = elected
	}
}

// kill is kill -9, at a moment when the cluster leads to every child. What it does
// not lead to is known only to the process, which gets the time to put that right.
func (s *storm) kill() {
	if s.running == nil {
		return
	}
	s.await("every child to be in an inventory", func() error {
		g := s.running.gateway
		g.hold(heldWrites) // so that the answer stays true
		s.awaitTrue("writes to land", g.hasLanded)
		err := s.findStrays()
		if err != nil {
			g.calm()
		}
		return err
	})
	s.log("kill process %d", s.running.number)
	if s.running.Kill().Code != -1 {
		s.wantExcusedExit(s.running)
	}
	s.running = nil
}

// killAtWrite kills a new process when the server has carried out its nth write but not answered.
func (s *storm) killAtWrite() {
	s.kill()
	s.change()
	var reached atomic.Bool
	g, n := s.newGateway(), 1+s.IntN(6)
	g.add(stormTrouble{matches: isKitWrite, skip: n - 1, count: 1, answer: func(x cluster.Exchange) {
		g.serve(x)
		g.hold(heldWrites)
		reached.Store(true)
		<-x.Context().Done()
	}})
	p := s.start(g, "--once")
	s.awaitTrue("the write, or the end", func() bool { return reached.Load() || !p.Running() })
	if !reached.Load() {
		p.Wait().WantCode(0)
		return
	}
	s.log("kill process %d at write %d", p.number, n)
	p.Kill()
	s.awaitTrue("writes to land", g.hasLanded)
}

// sleep stops the reconciler, perhaps just as it writes, while another does its work.
func (s *storm) sleep() {
	kit := s.anyKit()
	s.useElection(false)
	s.catchUp(kit)
	sleeper, spec := s.running, s.specs[kit]
	if s.oneIn(2) {
		s.log("hold the writes")
		sleeper.gateway.hold(heldWrites)
		if s.oneIn(2) {
			s.deleteKit(kit)
		} else {
			s.deleteChild(s.pick(s.childrenOf(kit)...))
		}
		s.awaitTrue("a write", sleeper.gateway.holdsAWrite)
	}
	s.suspend(sleeper)
	s.moveOn(kit, spec)
	s.start(s.newGateway(), "--once").Wait().WantCode(0)
	s.wake(sleeper)
}

// failOver takes the leader away in one of four ways, and leaves the work to a standby.
func (s *storm) failOver() {
	kit := s.anyKit()
	s.useElection(true)
	s.catchUp(kit)
	leader := s.running
	s.running = s.startReplica()
	s.awaitTrue("the standby's start", func() bool { return s.running.Output() != "" })

	switch s.pick("kill", "terminate", "isolate", "suspend", "suspend") {
	case "kill":
		s.change()
		standby := s.running
		s.running = leader
		s.kill()
		s.running = standby
	case "terminate":
		s.change()
		s.log("terminate process %d", leader.number)
		leader.signal(syscall.SIGTERM)
		if leader.Wait().Code != 0 {
			s.wantExcusedExit(leader)
		}
	case "isolate":
		s.log("let the Lease requests of process %d hang", leader.number)
		leader.gateway.add(stormTrouble{
			count:   math.MaxInt,
			matches: func(x cluster.Exchange) bool { return strings.Contains(x.URL.Path, "/leases") },
			answer:  func(x cluster.Exchange) { <-x.Context().Done() },
		})
		s.stir()
		s.wantExcusedExit(leader)
	case "suspend":
		s.suspend(leader)
		s.moveOn(kit, s.specs[kit])
		s.settle()            // a re-created Kit must be served before it changes
		s.catchUp(s.anyKit()) // only the Lease's next holder can serve this
		s.wake(leader)
		s.wantExcusedExit(leader)
	}
	s.awaitTrue("writes to land", leader.gateway.hasLanded)
}

func (s *storm) suspend(p *stormProcess) {
	s.log("suspend process %d", p.number)
	p.signal(syscall.SIGSTOP)
}

// moveOn outdates what a sleeper knows of a Kit, which had settled with that spec.
func (s *storm) moveOn(kit string, spec stormSpec) {
	switch action := s.IntN(4); {
	case action == 0:
		s.recreate(kit, spec)
	case action == 1 && !s.leaving[kit]:
		s.changeSpec(kit)
		s.change()
	default:
		s.deleteKit(kit)
		s.change()
	}
}

// wake resumes a process, which may hear of the children before it hears of their Kits.
func (s *storm) wake(p *stormProcess) {
	late := s.pick("kits", "kits", "configmaps", "nothing")
	s.log("resume process %d, which hears of %s late", p.number, late)
	p.gateway.hold(late)
	p.gateway.release(heldWrites)
	p.signal(syscall.SIGCONT)
	s.linger()
	p.gateway.release(late)
}
