package stream

import (
	"fmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
)

// A Journal reports a lasting condition once. Work is done in rounds, such as the passes of an
// instance, and a condition is reported again only after a round without it. It is safe for concurrent use.
type Journal struct {
	// Emit reports an event whether or not it is a repeat.
	Emit func(api.Event)
	// previous holds the causes that occurred in the last round, and current the causes that have occurred in this round.
	previous, current *once.Set[string]
}

// NewJournal begins a round. Previous is what [Journal.Causes] returned for the last round, or nil.
func NewJournal(emit func(api.Event), previous *once.Set[string]) *Journal {
	return &Journal{Emit: emit, previous: previous, current: &once.Set[string]{}}
}

// Causes returns the causes that have occurred in this round.
func (j *Journal) Causes() *once.Set[string] { return j.current }

// EmitOnce reports an event, unless the same cause has already occurred in this round or the last round.
func (j *Journal) EmitOnce(cause string, event api.Event) {
	if j.current.Add(cause) && !j.previous.Has(cause) {
		j.Emit(event)
	}
}

// EmitDistinct is [Journal.EmitOnce] with the event's type, graph, object and message as the cause.
func (j *Journal) EmitDistinct(event api.Event) {
	j.EmitOnce(fmt.Sprint(event.Type, event.Graph, event.Object, event.Message), event)
}

// KeepPrevious carries the last round's causes over to this round, so that the next round does not report them again.
func (j *Journal) KeepPrevious() {
	for _, cause := range j.previous.Keys() {
		j.current.Add(cause)
	}
}
