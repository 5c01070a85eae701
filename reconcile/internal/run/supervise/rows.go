package supervise

import (
	"errors"
	"fmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// rows reports what stands from one build to the next only once.
type rows struct {
	stream      *stream.Stream
	before, now *once.Set[string]
}

func newRows(s *stream.Stream) *rows { return &rows{stream: s, now: &once.Set[string]{}} }

// next returns the rows of the next build.
func (r *rows) next() *rows { return &rows{stream: r.stream, before: r.now, now: &once.Set[string]{}} }

func (r *rows) say(event api.Event) {
	if key := fmt.Sprint(event.Type, event.Graph, event.Object, event.Message); r.now.Add(key) && !r.before.Has(key) {
		r.stream.Emit(event)
	}
}

// sayBroken reports each mistake of a definition or an input in a row of its own.
func (r *rows) sayBroken(graphName string, err error, keepsRunning bool) {
	consequence := "; the graph waits for a fix"
	if keepsRunning {
		consequence = "; the last good graph keeps running"
	}
	say := func(message string) {
		r.say(api.Event{Type: api.EventError, Graph: graphName, Reason: "InvalidDefinition", Message: message + consequence})
	}
	invalid, ok := errors.AsType[*api.InvalidError](err)
	if !ok {
		say(fault.Describe(err))
		return
	}
	for _, d := range invalid.Diagnostics {
		if d.Hint == "" {
			say(d.String())
		} else {
			say(d.String() + " (" + d.Hint + ")")
		}
	}
}
