package stream

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func (s *Stream) countLocked(event api.Event) {
	s.counts[event.Type]++
	if event.Type != api.EventDrift {
		return
	}
	changes := event.Changes
	if len(changes) == 0 {
		changes = []api.Change{{}}
	}
	for _, change := range changes {
		if key := (api.DriftCount{Manager: change.Manager, Kind: event.Object.Kind, Path: change.Path}); len(s.drift) < maxDriftCounts || s.drift[key] > 0 {
			s.drift[key]++
		}
	}
}

// Totals counts the events of each type, including folded and dropped events.
func (s *Stream) Totals() map[api.EventType]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.counts)
}

// Drift counts the changes in the Drift events by manager, kind and path, most frequent first.
func (s *Stream) Drift() (counts []api.DriftCount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for count, n := range s.drift {
		count.Count = n
		counts = append(counts, count)
	}
	slices.SortFunc(counts, func(a, b api.DriftCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Path, b.Path))
	})
	return counts
}
