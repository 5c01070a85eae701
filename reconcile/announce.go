package reconcile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
)

// announce reports what is new about a graph. If nothing is, it returns the
// running blueprint, so that its instances are left in peace.
func (s *supervisor) announce(b *blueprint, next *snapshot) *blueprint {
	last := s.running()[b.kind()]
	if !b.rolledOut() {
		if last != nil && last.equivalent(b) {
			return last
		}
		return b
	}
	s.warnOfSource(b)
	draft := b.isDraft(b.crdLabels())
	if draft && s.opts.Apply {
		s.warnf("%s", draftWarning(b, s.opts))
	}
	if !last.rolledOut() || !sameSpec(last.doc.Object.Object, b.doc.Object.Object) {
		event := Event{Type: EventGraph, Graph: b.Name, Reason: "Loaded"}
		verb := "loaded"
		if last.rolledOut() {
			event.Reason, verb = "Reloaded", "reloaded"
		}
		event.Message = fmt.Sprintf("%s from %s: kind %s, %s", verb, b.source(), b.GVK.Kind, count(len(b.graph.Nodes()), "node"))
		if draft {
			event.Message += ", a draft"
		}
		s.stream.emit(event)
	}
	if lacking := b.lacking(); lacking != "" {
		s.say(Event{Type: EventWait, Graph: b.Name, Reason: "KindMissing", Message: lacking})
		next.trouble = cmp.Or(next.trouble, errors.New(b.Name+" cannot run: "+lacking))
	}
	if last != nil && last.equivalent(b) {
		return last
	}
	return b
}

func draftWarning(b *blueprint, opts RunOptions) string {
	warning := fmt.Sprintf("%s is a draft: the cluster's ResourceGraphDefinition %s has another spec", b.source(), b.ownerName())
	if !b.differs {
		warning = b.source() + " is a draft: its objects belong to a ResourceGraphDefinition that may not be read"
	}
	if !opts.Prune {
		warning += "; nothing is pruned without --prune"
	}
	return warning
}

// say reports an event unless the last build did.
func (s *supervisor) say(event Event) {
	key := fmt.Sprint(event.Type, event.Graph, event.Object, event.Message)
	if !s.said[key] && !s.saying[key] {
		s.stream.emit(event)
	}
	s.saying[key] = true
}

// sayBroken reports each mistake of a definition or an input in a row of its own.
func (s *supervisor) sayBroken(graph string, err error, keepsRunning bool) {
	messages := []string{fault.Describe(err)}
	if mistakes, ok := errors.AsType[*InvalidError](err); ok {
		messages = nil
		for _, d := range mistakes.Diagnostics {
			if messages = append(messages, d.String()); d.Hint != "" {
				messages[len(messages)-1] += " (" + d.Hint + ")"
			}
		}
	}
	next := "; the graph waits for a fix"
	if keepsRunning {
		next = "; the last good graph keeps running"
	}
	for _, message := range messages {
		s.say(Event{Type: EventError, Graph: graph, Reason: "InvalidDefinition", Message: message + next})
	}
}
