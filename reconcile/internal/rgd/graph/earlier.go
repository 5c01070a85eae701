package graph

import (
	"reflect"
	"slices"
)

// reusable returns the earlier walk if it had the same graph, kro version and instance, and neither walk speculates or forecasts.
func (w *walk) reusable() *walk {
	if w.options.Earlier == nil {
		return nil
	}
	earlier := w.options.Earlier.walk
	guesses := func(w *walk) bool { return w.options.Speculate || w.options.Forecast }
	if earlier.graph != w.graph || earlier.options.KroVersion != w.options.KroVersion || guesses(w) || guesses(earlier) || !reflect.DeepEqual(earlier.instance, w.instance) {
		return nil
	}
	return earlier
}

// renderedEarlier returns a node's members from the earlier walk if its dependencies are the same objects in memory, or else nil.
func (w *walk) renderedEarlier(n *Node) []Outcome {
	if w.earlier == nil || !w.earlier.results[n.index].Rendered || slices.ContainsFunc(n.needs, w.changedSinceEarlier) {
		return nil
	}
	members := make([]Outcome, len(w.earlier.results[n.index].Outcomes))
	for i, m := range w.earlier.results[n.index].Outcomes {
		members[i].Child = m.Child
	}
	return members
}

func (w *walk) changedSinceEarlier(n *Node) bool {
	was, is := w.earlier.results[n.index], w.results[n.index]
	return was.State != is.State || !slices.EqualFunc(was.Outcomes, is.Outcomes, func(a, b Outcome) bool {
		return !a.Observed.Forecast && !b.Observed.Forecast && reflect.ValueOf(a.Observed.Object).UnsafePointer() == reflect.ValueOf(b.Observed.Object).UnsafePointer()
	})
}

// wasForecast reports whether the earlier walk found that a member needs a write. Such members go first in a large collection.
func (w *walk) wasForecast(n *Node, member int) bool {
	if w.earlier == nil {
		return false
	}
	members := w.earlier.results[n.index].Outcomes
	return member < len(members) && members[member].Observed.Forecast
}
