package schedule

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A Steering lets a caller decide when a run takes on each of the selected instances, and learn how they fare. Its functions
// are called on one goroutine, and must not block.
type Steering struct {
	// Admissions delivers the instances to take on. The run starts with none.
	Admissions <-chan []object.Key
	// Passed is called after each pass that reaches a verdict. Live is nil if the instance no longer exists.
	Passed func(key object.Key, live *unstructured.Unstructured, verdict assess.Verdict)
	// Edited is called when an instance is created or edited, and when its conditions change, whether or not the run has taken it on.
	Edited func()
	// Switched is called with each snapshot.
	Switched func(*snapshot.Snapshot)
	// Connected is called when the connection to the API server is lost, and when it is back.
	Connected func(bool)
}

// followAdmissions blocks until done is closed.
func (s *Scheduler) followAdmissions(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case keys := <-s.config.Steering.Admissions:
			s.queue.inbox.post(func() {
				for _, key := range keys {
					s.admitted.Insert(key)
					s.queue.wake(s.queue.entry(key), wakeup{bulk: true})
				}
			})
		}
	}
}

// selects reports whether a live instance is in scope now.
func (s *Scheduler) selects(instance *unstructured.Unstructured) bool {
	return s.snapshot.Selection.Selects(instance) && (s.config.Steering == nil || s.admitted.Has(object.KeyOf(instance)))
}

// tellSteeringOfEdit reports a watch event that creates an instance or changes its spec or its conditions, if the run is steered.
func (s *Scheduler) tellSteeringOfEdit(event watch.Event) {
	if s.config.Steering == nil {
		return
	}
	if old, now := event.Old, event.Object; old == nil || old.GetGeneration() != now.GetGeneration() ||
		!reflect.DeepEqual(object.ConditionEntries(old.Object), object.ConditionEntries(now.Object)) {
		s.config.Steering.Edited()
	}
}

// tellSteering reports a verdict, if the run is steered.
func (s *Scheduler) tellSteering(key object.Key, live *unstructured.Unstructured, verdict assess.Verdict) {
	if s.config.Steering != nil {
		s.config.Steering.Passed(key, live, verdict)
	}
}
