package reconcile

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

const (
	// A rival is whoever undoes this many repairs, each within rivalGap of the last.
	rivalRounds = 5
	rivalGap    = 30 * time.Second
	// A node is unstable if its desired state changes this often, each time
	// within churnGap of when it could, while instance and graph stay the same.
	churnRounds = 10
	churnGap    = time.Second
	// Writes in such a loop slow down from the first delay to the last.
	firstLoopDelay, lastLoopDelay = 100 * time.Millisecond, 4 * time.Second
	// So do the retries of an error.
	firstRetryDelay, lastRetryDelay = 250 * time.Millisecond, 30 * time.Second
)

func doubling(first, last time.Duration, steps int) time.Duration {
	return min(first<<min(steps, 16), last)
}

// retryDelay is the wait before the nth retry, counted from 1.
func retryDelay(n int) time.Duration {
	return wait.Jitter(doubling(firstRetryDelay, lastRetryDelay, n-1), 0.25)
}

// A streak counts writes that follow each other closely.
type streak struct {
	rounds      int
	first, last time.Time
}

func (s *streak) add(gap time.Duration) {
	now := time.Now()
	if now.Sub(s.last) > gap {
		*s = streak{first: now}
	}
	s.rounds, s.last = s.rounds+1, now
}

// delay is the pause that follows the last write, once the streak is as long as limit.
func (s *streak) delay(limit int) time.Duration {
	if s.rounds < limit {
		return 0
	}
	return doubling(firstLoopDelay, lastLoopDelay, s.rounds-limit)
}

func (s *streak) remaining(limit int) time.Duration {
	return s.delay(limit) - time.Since(s.last)
}

// A rivalry is the fight over one object with a writer that undoes our repairs.
type rivalry struct {
	streak
	// message is what the Conflict row said.
	message   string
	twinNamed bool
}

func (r *rivalry) established() bool {
	return r.rounds >= rivalRounds && time.Since(r.last) < rivalGap
}

// noteRound counts a repair, and names the rival once there is one.
func (p *pass) noteRound(f *finding, drift *standingDrift) {
	r := &p.memory.of(f.key).rivalry
	if r.add(rivalGap); r.rounds != rivalRounds {
		return
	}
	what := "someone keeps deleting it"
	if len(drift.changes) > 0 {
		change := drift.changes[0]
		who := cmp.Or(change.Manager, "someone")
		if isOwnWrite(change) {
			who = "another reconciler (" + applyset.ChildManager + ")"
		}
		what = andMore(who+" keeps changing "+change.Path.String(), len(drift.changes))
	}
	r.message = fmt.Sprintf("%s: %d times in %s; repairs of this object now back off", what, r.rounds, since(r.first))
	p.report(Event{
		Type: EventConflict, Node: f.child.Node.ID, Object: f.ref(), Reason: "RivalWriter",
		Message: r.message, Changes: p.maskOf(f).changes(drift.changes),
	})
}

// holdOff puts off a repair that a rival would only undo. A change of the
// inputs is never put off.
func (p *pass) holdOff(f *finding) bool {
	known := p.memory.of(f.key)
	remaining := known.rivalry.remaining(rivalRounds)
	if remaining <= 0 || len(known.expected) > 0 || known.digest != f.digest {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heldOff = append(p.heldOff, obstacle{
		kind: EventConflict, node: f.child.Node.ID, object: f.ref(), message: known.rivalry.message, shown: true, drift: true,
	})
	p.after = min(cmp.Or(p.after, remaining), remaining)
	return true
}

// churn finds the nodes that never settle, because what they declare depends on
// our own writes.
type churn struct {
	graph      *graph.Graph
	generation int64
	nodes      map[string]*streak
}

func (c *churn) resetIfInputChanged(s *subject) {
	if c.graph != s.blueprint.graph || c.generation != s.instance.GetGeneration() {
		*c = churn{graph: s.blueprint.graph, generation: s.instance.GetGeneration()}
	}
}

func (c *churn) note(s *subject, changed map[string]bool) {
	c.resetIfInputChanged(s)
	for node := range changed {
		if c.nodes == nil {
			c.nodes = map[string]*streak{}
		}
		if c.nodes[node] == nil {
			c.nodes[node] = &streak{}
		}
		c.nodes[node].add(c.nodes[node].delay(churnRounds) + churnGap)
	}
}

func (c *churn) unstable() bool {
	for _, streak := range c.nodes {
		if streak.rounds >= churnRounds && streak.remaining(churnRounds) > -churnGap {
			return true
		}
	}
	return false
}

// check returns how long the instance must rest, and why.
func (c *churn) check(s *subject) (obstacle, time.Duration) {
	c.resetIfInputChanged(s)
	for _, node := range c.graph.Nodes() {
		if streak := c.nodes[node.ID]; streak != nil && streak.remaining(churnRounds) > 0 {
			return obstacle{
				kind: EventConflict, reason: "Unstable", node: node.ID, object: refToKind(node.Kind),
				message: "the desired name or content of " + node.ID + " changes on every pass; backing off",
			}, streak.remaining(churnRounds)
		}
	}
	return obstacle{}, 0
}
