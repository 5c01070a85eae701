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
	// A rival is another writer that undoes rivalRounds of our repairs in a row, each within rivalGap of the previous repair.
	rivalRounds = 5
	rivalGap    = 30 * time.Second
	// A node is unstable if its desired state changes churnRounds times while the instance and the graph
	// stay the same, each time within churnGap of the end of the back-off.
	churnRounds = 10
	churnGap    = time.Second
	// In both kinds of loop, the delay between writes doubles from firstLoopDelay up to lastLoopDelay.
	firstLoopDelay, lastLoopDelay = 100 * time.Millisecond, 4 * time.Second
)

// MaxImmediateRequeues limits how many passes in a row may requeue at once. It is high enough for an
// unstable node to be reported first.
const MaxImmediateRequeues = 2 * churnRounds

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

// delay returns the back-off after the last write. It is zero until the streak has limit rounds.
func (s *streak) delay(limit int) time.Duration {
	if s.rounds < limit {
		return 0
	}
	return pace.Doubled(firstLoopDelay, s.rounds-limit, lastLoopDelay)
}

func (s *streak) remaining(limit int) time.Duration {
	return s.delay(limit) - time.Since(s.last)
}

// A rivalry tracks the repairs of one object, to detect another writer that keeps undoing them.
type rivalry struct {
	repairs streak
	// message is the message of the Conflict event.
	message            string
	reconcilerReported bool
	// isPersistentReconciler is set once the rival has kept writing under our field manager, or kept deleting the object.
	isPersistentReconciler bool
}

func (r *rivalry) established() bool {
	return r.repairs.rounds >= rivalRounds && time.Since(r.repairs.last) < rivalGap
}

// statusNode is the key of the instance's status in churn.nodes. It is not a valid node id.
const statusNode = "status"

// churn detects nodes that never converge because their desired state depends on our own writes.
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

// note counts a pass that changed some nodes, or the status. A looping status changes in every pass, so any other pass resets it.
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

// backoff returns how long the instance must back off, and the obstacle that says why. Zero or less means no back-off.
func (c *churn) backoff() (assess.Obstacle, time.Duration) {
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
			Message: "the status changes on every pass, perhaps because it reads a field that each status update changes; backing off",
		}, streak.remaining(churnRounds)
	}
	return assess.Obstacle{}, 0
}
