package stream

import (
	"fmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
)

// A Journal reports a lasting condition once. The work goes in rounds, such as the passes of an
// instance, and a condition is reported again only after a round without it. It is safe for concurrent use.
type Journal struct {
	// Emit reports an event whether or not it is a repeat.
	Emit func(api.Event)
	// previous and current hold the causes that the last round met, and that this one has met so far.
	previous, current *once.Set[string]
}

// NewJournal begins a round. Previous is what [Journal.Causes] returned for the last round, or nil.
func NewJournal(emit func(api.Event), previous *once.Set[string]) *Journal {
	return &Journal{Emit: emit, previous: previous, current: &once.Set[string]{}}
}

// Causes returns the causes that this round has met.
func (j *Journal) Causes() *once.Set[string] { return j.current }

// EmitOnce reports an event, unless this round or the last one has met the same cause.
func (j *Journal) EmitOnce(cause string, event api.Event) {
	if j.current.Add(cause) && !j.previous.Has(cause) {
		j.Emit(event)
	}
}

// EmitDistinct is [Journal.EmitOnce] for an event that is its own cause.
func (j *Journal) EmitDistinct(event api.Event) {
	j.EmitOnce(fmt.Sprint(event.Type, event.Graph, event.Object, event.Message), event)
}

// KeepPrevious counts the last round's causes as met in this one too.
func (j *Journal) KeepPrevious() {
	for _, cause := range j.previous.Keys() {
		j.current.Add(cause)
	}
}
