package schedule

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// summary counts the instances by the verdict of their last pass.
func (s *Scheduler) summary() api.Summary {
	if !s.queue.started {
		return api.Summary{}
	}
	summary := api.Summary{Gone: s.queue.tornDown, Scope: s.snapshot.Selection.Scope(0), KroMayServe: s.snapshot.KroMayServe}
	for _, r := range s.queue.returns {
		countReturn(&summary, r)
	}
	created := s.snapshot.Created
	for _, d := range s.snapshot.Selection.Graphs {
		rgd := s.snapshot.Graphs[d.GroupKind()]
		summary.InstalledCRD = summary.InstalledCRD || rgd != nil && rgd.WhyCRDStays() == "" && created.CRDs.Has(d.GroupKind())
	}
	summary.CreatedAllDocuments = !slices.ContainsFunc(object.SortedKeys(s.snapshot.Selection.Documents), func(key object.Key) bool { return !created.Instances.Has(key) })
	entries := maps.Clone(s.queue.entries)
	for key := range s.snapshot.Unapplied {
		entries[key] = cmp.Or(entries[key], &entry{})
	}

	var assumed once.Set[*dialect.Dialect]
	for _, key := range object.SortedKeys(entries) {
		e, rgd := entries[key], s.snapshot.Graphs[key.Kind]
		if rgd == nil || e.concluded != nil && e.concluded.Phase == assess.Finalized && (s.mode().ReplacesKro || len(e.concluded.Verdict.Reasons) == 0) {
			continue
		}
		summary.Scope.Instances++
		assumed.Add(e.last.KroVersion)
		// With leader election, another replica takes over the finalizers when this run ends.
		if e.last.Effects.HasFinalizer && s.config.Run.Election == nil && s.snapshot.Grant(rgd).Write && s.mode().ReplacesKro {
			summary.Unserved++
			if created.Instances.Has(key) {
				summary.Created = append(summary.Created, nameOf(e))
			}
		}
		verdict := s.verdict(key, e)
		switch verdict.State {
		case api.StateReady, api.StateDeleting: // only a dry run ends with an instance that is deleting and not blocked
			summary.Ready++
			continue
		case api.StateSuspended:
			summary.Suspended++
			continue
		case api.StateDegraded:
			summary.Degraded++
		case api.StateFailed:
			summary.Failed++
		default:
			summary.Waiting++
			verdict.State = api.StateWaiting
		}
		summary.Unready = append(summary.Unready, api.Unready{Graph: rgd.Name(), Instance: key.String(), State: verdict.State, Message: verdict.Summary()})
	}
	for _, key := range s.named {
		if e, rgd := entries[key], s.snapshot.Graphs[key.Kind]; rgd != nil && (e == nil || e.concluded != nil && e.concluded.Phase == assess.Finalized) {
			summary.Scope.Instances, summary.Failed = summary.Scope.Instances+1, summary.Failed+1
			summary.Unready = append(summary.Unready, api.Unready{Graph: rgd.Name(), Instance: key.String(), State: api.StateFailed, Message: "it was deleted during the wait"})
		}
	}
	summary.KroVersions = dialect.Names(append(assumed.Keys(), s.queue.teardownVersions.Keys()...)...)
	return summary
}

func nameOf(e *entry) api.InstanceName { return instanceName(e.compiled.Definition, e.key) }

// instanceName names an instance so that a command without -f finds it. For a user who may not read RGDs, only the kind does that.
func instanceName(d *definition.Definition, key object.Key) api.InstanceName {
	name := api.InstanceName{Graph: d.OwnerName(), Namespace: key.Namespace, Name: key.Name}
	if d.StoredUnknown {
		name.Graph = strings.ToLower(key.Kind.Kind)
	}
	return name
}

// verdict returns the verdict of an instance's last pass, unless the scheduler knows another reason why the instance is not ready.
func (s *Scheduler) verdict(key object.Key, e *entry) assess.Verdict {
	because := func(kind api.EventType, message string) assess.Verdict {
		return assess.VerdictOf(assess.Converging, assess.Obstacles{{Type: kind, Message: message}})
	}
	switch {
	case s.snapshot.Unapplied[key] != "":
		return because(api.EventError, s.snapshot.Unapplied[key])
	case e.concluded == nil:
		return because(api.EventWait, "not reconciled before the run ended")
	case len(e.concluded.Verdict.Reasons) > 0:
	case e.concluded.Verdict.State == api.StateUnserved:
		return because(api.EventWait, "its RGD cannot run")
	case s.config.Run.Wait && len(e.concluded.Verdict.Health) > 0:
		return e.concluded.Verdict.AwaitingRollouts()
	case s.config.Run.Once && (e.lane != idle || s.queue.awaited[e]):
		return because(api.EventWait, "still had work to do when the run ended")
	}
	if verdict := e.concluded.Verdict; verdict.State == api.StateNotVisible { // a run that does not wait does not judge rollouts
		return assess.VerdictOf(e.concluded.Phase, nil)
	}
	return e.concluded.Verdict
}
