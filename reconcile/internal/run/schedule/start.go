package schedule

import (
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// checkStarted lets passes begin once every graph's instances have been listed, or ends the run if a list has failed.
func (s *Scheduler) checkStarted() {
	q, out := s.queue, s.config.Stream
	if q.started || q.fatal != nil {
		return
	}
	if !s.endsByItself() && s.mode().ReplacesKro && s.instancesReadable() {
		s.open() // the start can no longer fail, so events need not wait for the children's informers
	}
	mayLackRights := s.config.Session.Options.AllGraphs && !s.config.Run.Once
	for _, f := range s.feeds {
		if !f.listed {
			return
		}
		for _, subscription := range f.instances {
			if _, err := subscription.Ready(); err != nil && (!mayLackRights || !apierrors.IsForbidden(err)) {
				q.fatal = err
				return
			}
		}
	}
	if err := s.snapshot.Selection.CheckFound(object.SortedKeys(q.entries)); err != nil && s.snapshot.Err == nil {
		if s.config.Run.Once {
			q.fatal = err
			return
		}
		out.Emit(api.Event{Type: api.EventWait, Reason: "InstanceMissing", Message: fault.Describe(err)})
	}
	if q.fatal = s.beginMode(); q.fatal != nil {
		return
	}
	q.started = true
	if willFail := s.endsByItself() && s.snapshot.Err != nil; !willFail || s.hasWork() {
		s.open()
	} else {
		s.outline() // a pass may still open the stream
	}
}

func (s *Scheduler) open() {
	if !s.opened {
		s.opened = true
		s.outline()
		s.config.Stream.Open()
	}
}

// outline estimates the longest names in the run's events from the graphs and the instances that are known so far.
func (s *Scheduler) outline() {
	const usualName = "instance"
	selection := s.snapshot.Selection
	for kind, f := range s.feeds {
		if !selection.Chooses(kind) {
			continue
		}
		keys := slices.DeleteFunc(slices.Collect(maps.Keys(selection.Documents)), func(key object.Key) bool { return key.Kind != kind })
		for _, subscription := range f.instances {
			for _, live := range subscription.List() {
				keys = append(keys, object.KeyOf(live))
			}
		}
		if len(keys) == 0 {
			keys = []object.Key{{Namespace: s.config.Session.Options.Namespace, Name: usualName}}
		}
		name := slices.MaxFunc(keys, func(a, b object.Key) int { return len(a.Name) - len(b.Name) }).Name
		longest := slices.MaxFunc(keys, func(a, b object.Key) int { return len(a.Namespace+a.Name) - len(b.Namespace+b.Name) })
		s.config.Stream.Widen(api.Outline{Instance: longest.String(), Object: kind.Kind + "/" + name})
		if f.compiled.Graph != nil {
			for _, node := range f.compiled.Graph.Nodes() {
				s.config.Stream.Widen(api.Outline{Object: node.Kind.GVK.Kind + "/" + node.GuessName(name)})
			}
		}
	}
}

func (s *Scheduler) instancesReadable() bool {
	for _, f := range s.feeds {
		for _, subscription := range f.instances {
			if ready, _ := subscription.Ready(); !ready {
				return false
			}
		}
	}
	return true
}

// hasWork reports whether some instance can be reconciled or torn down.
func (s *Scheduler) hasWork() bool {
	for _, e := range s.queue.entries {
		f := s.feeds[e.key.Kind]
		if f == nil {
			continue
		}
		if live, _ := f.get(e, s.selects); f.compiled.Runnable() || live != nil && object.IsDeleting(live) {
			return true
		}
	}
	return false
}
