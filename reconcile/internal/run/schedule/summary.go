package schedule

import (
	"cmp"
	"maps"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
)

// summary says how the instances stood after their last passes.
func (s *Scheduler) summary() api.Summary {
	if !s.queue.started {
		return api.Summary{}
	}
	summary := api.Summary{Gone: s.queue.tornDown, HandedBack: s.queue.handedBack, Scope: s.snapshot.Selection.Scope(0), KroMayServe: s.snapshot.KroMayServe}
	summary.WholeGraph = s.snapshot.Selection.Whole() != nil
	for _, d := range s.snapshot.Selection.Graphs {
		rgd := s.snapshot.Graphs[d.GroupKind()]
		summary.Graphs, summary.OwnsCRD = append(summary.Graphs, d.Header.Name), summary.OwnsCRD || rgd != nil && rgd.WhyCRDStays() == ""
	}
	entries := maps.Clone(s.queue.entries)
	for key := range s.snapshot.Unapplied {
		entries[key] = cmp.Or(entries[key], &entry{})
	}

	var assumed once.Set[*dialect.Dialect]
	for _, key := range object.SortedKeys(entries) {
		e, rgd := entries[key], s.snapshot.Graphs[key.Kind]
		if rgd == nil || e.concluded != nil && e.concluded.Phase == assess.Finalized && (s.mode() == cluster.Serve || len(e.concluded.Obstacles) == 0) {
			continue
		}
		summary.Scope.Instances++
		assumed.Add(e.last.KroVersion)
		if e.last.HasFinalizer && !s.config.Replicated && s.snapshot.Grant(rgd).Write && s.mode() == cluster.Serve {
			summary.Unserved++
			summary.Left = append(summary.Left, nameOf(e))
		}
		why, failed := s.whyUnready(key, e)
		switch {
		case failed:
			summary.Failed++
		case why != "":
			summary.Waiting++
		case e.concluded.Phase == assess.Suspended:
			summary.Suspended++
		default:
			summary.Ready++
		}
		if why != "" {
			summary.Unready = append(summary.Unready, api.Unready{Graph: rgd.Name(), Instance: key.String(), Failed: failed, Message: why})
		}
	}
	summary.KroVersions = dialect.Names(append(assumed.Keys(), s.queue.toreDownAs.Keys()...)...)
	return summary
}

func nameOf(e *entry) api.InstanceName {
	return api.InstanceName{Graph: e.compiled.Definition.OwnerName(), Namespace: e.key.Namespace, Name: e.key.Name}
}

// whyUnready is empty for an instance that is ready or suspended.
func (s *Scheduler) whyUnready(key object.Key, e *entry) (why string, failed bool) {
	switch {
	case s.snapshot.Unapplied[key] != "":
		return s.snapshot.Unapplied[key], true
	case e.concluded == nil:
		return "not reached before the run ended", false
	case len(e.concluded.Obstacles) > 0:
		return e.concluded.Obstacles.Summary(), e.concluded.Obstacles.Failed()
	case e.concluded.Phase == assess.Blocked:
		return "its graph cannot run", false
	case s.config.Once && (e.lane != idle || s.queue.awaited[e]):
		return "still had work to do when the run ended", false
	}
	return "", false
}
