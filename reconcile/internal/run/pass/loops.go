package pass

import (
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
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
)

// MaxAgain bounds the passes that may follow each other for no outside reason. It
// leaves an unstable node the time to be named.
const MaxAgain = 2 * churnRounds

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
	return pace.Doubled(firstLoopDelay, s.rounds-limit, lastLoopDelay)
}

func (s *streak) remaining(limit int) time.Duration {
	return s.delay(limit) - time.Since(s.last)
}

// A rivalry is the fight over one object with a writer that undoes our repairs.
type rivalry struct {
	repairs streak
	// message is what the Conflict row said.
	message         string
	reconcilerNamed bool
}

func (r *rivalry) established() bool {
	return r.repairs.rounds >= rivalRounds && time.Since(r.repairs.last) < rivalGap
}

// statusNode stands for the status among the nodes. No node can have that id.
const statusNode = "status"

// churn finds the nodes that never settle, because what they declare depends on
// our own writes.
type churn struct {
	graph      *graph.Graph
	generation int64
	nodes      map[string]*streak
}

func (c *churn) resetIfInputChanged(g *graph.Graph, generation int64) {
	if c.graph != g || c.generation != generation {
		*c = churn{graph: g, generation: generation}
	}
}

// note counts a pass in which some nodes changed. A status that loops changes in every pass.
func (c *churn) note(changed []string, status bool) {
	if status {
		changed = append(changed, statusNode)
	} else {
		delete(c.nodes, statusNode)
	}
	for _, node := range changed {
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

// rest returns why the instance must rest and for how long, which may be zero.
func (c *churn) rest() (assess.Obstacle, time.Duration) {
	for _, node := range c.graph.Nodes() {
		if streak := c.nodes[node.ID]; streak != nil && streak.remaining(churnRounds) > 0 {
			return assess.Obstacle{
				Type: api.EventConflict, Reason: "Unstable", Node: node.ID, Object: object.KindRef(node.Kind.GVK),
				Message: "the desired name or content of " + node.ID + " changes on every pass; backing off",
			}, streak.remaining(churnRounds)
		}
	}
	if streak := c.nodes[statusNode]; streak != nil {
		return assess.Obstacle{
			Type: api.EventConflict, Reason: "Unstable", Node: statusNode,
			Message: "the status changes on every pass: does it read what writing it changes? Backing off",
		}, streak.remaining(churnRounds)
	}
	return assess.Obstacle{}, 0
}
