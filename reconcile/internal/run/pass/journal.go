package pass

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
)

// A journal writes the rows of one pass. It is safe for concurrent use.
type journal struct {
	graph, instance string
	emit            func(api.Event)
	// before and standing hold the causes of the rows that stood after the last
	// pass, and that stand after this one.
	before, standing *once.Set[string]
	// changed holds the nodes that followed a change of their inputs.
	changed once.Set[string]
}

func (j *journal) say(event api.Event) {
	event.Graph, event.Instance = j.graph, j.instance
	j.emit(event)
}

// sayChange reports that a node followed a change of its inputs.
func (j *journal) sayChange(event api.Event) {
	j.changed.Add(event.Node)
	j.say(event)
}

// sayOnce reports an event unless its cause is standing already.
func (j *journal) sayOnce(cause string, event api.Event) {
	if j.standing.Add(cause) && !j.before.Has(cause) {
		j.say(event)
	}
}

func (j *journal) keepStanding() {
	for _, cause := range j.before.Keys() {
		j.standing.Add(cause)
	}
}

func (j *journal) sayObstacle(o assess.Obstacle) {
	event := api.Event{Type: o.Type, Node: o.Node, Object: o.Object, Reason: o.Reason, Message: o.Message}
	switch {
	case o.Retry > assess.RetryQuietly: // the stream folds the repeats
		event.Message += "; will retry"
		j.say(event)
		return
	case o.Type != api.EventError:
	case o.Retry == assess.RetryQuietly:
		event.Message += "; will retry"
	default:
		event.Message += "; waiting for a change"
	}
	j.sayOnce(o.Identity(), event)
}

// about begins a row about a child.
func about(child *assess.Child, kind api.EventType, reason string) api.Event {
	return api.Event{Type: kind, Node: child.Node().ID, Object: child.Ref(), Reason: reason}
}
