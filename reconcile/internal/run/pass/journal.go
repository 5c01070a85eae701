package pass

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// A journal emits the events of one pass. It is safe for concurrent use.
type journal struct {
	events *stream.Journal
	// changed holds the nodes whose objects this pass changed because their inputs changed.
	changed once.Set[string]
}

// newJournal returns a journal that adds the graph and the instance to every event.
func newJournal(r Request) *journal {
	graph, instance := r.Compiled.Name(), r.Key.String()
	return &journal{events: stream.NewJournal(func(event api.Event) {
		event.Graph, event.Instance, event.InstanceKind = graph, instance, r.Key.Kind.Kind
		r.Emit(event)
	}, r.Memory.reported)}
}

// reportChange emits an event about a change that was not a repair, and records the event's node as changed.
func (j *journal) reportChange(event api.Event) {
	j.changed.Add(event.Node)
	j.events.Emit(event)
}

func (j *journal) reportObstacle(o assess.Obstacle) {
	event := api.Event{Type: o.Type, Node: o.Node, Object: o.Object, Reason: o.Reason, Message: o.Message}
	switch {
	case o.Retry > assess.RetryQuietly: // the stream folds the repeats
		event.Message += "; will retry"
		j.events.Emit(event)
		return
	case o.Type != api.EventError:
	case o.Retry == assess.RetryQuietly:
		event.Message += "; will retry"
	default:
		event.Message += "; waiting for a change"
	}
	j.events.EmitOnce(o.Identity(), event)
}

func childEvent(child *assess.Child, kind api.EventType, reason string) api.Event {
	return api.Event{Type: kind, Node: child.Node().ID, Object: child.Ref(), Reason: reason}
}
