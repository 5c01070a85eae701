package schedule

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/pass"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// maxWakeups limits the wakeups and edits that are kept for an instance while it is queued or in a pass.
const maxWakeups = 4096

type lane int

const (
	idle lane = iota
	bulkLane
	urgentLane
)

// An entry is the queue's state for one instance.
type entry struct {
	key object.Key

	lane    lane
	running bool
	// next collects what has happened since the last pass began.
	next pass.Trigger
	// deferred holds the wakeups that arrived during a pass. Only its result shows which of them are echoes.
	deferred []wakeup

	timer *time.Timer
	// retries counts the consecutive passes that failed, and repeats the consecutive passes that requeued at once.
	retries, repeats int
	// last is the result of the last pass. concluded is the result of the last pass that finished, or nil.
	last      pass.Result
	concluded *pass.Result
	// unanswered is the resourceVersion precondition of the last write to the instance that got no answer.
	unanswered string

	// Only the scheduler uses the remaining fields. A running pass owns memory and subscriptions.
	uid types.UID
	// compiled is the graph that the last pass used.
	compiled *definition.Compiled
	// ended is the instance from the last delete event for this name, or nil.
	ended         *unstructured.Unstructured
	memory        *pass.Memory
	subscriptions *cluster.Subscriptions
	// nested watches an instance that is in scope only as the child of another instance.
	nested *watch.Subscription
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// A wakeup is a request to queue an instance. If it has a reason, a Requeue event reports it.
type wakeup struct {
	reason, message string
	at              time.Time
	node            string
	object          api.ObjectRef
	// echo identifies the watch event, if the instance's own pass may have caused it.
	echo               pass.Echo
	edit               pass.Edit
	bulk, retryRefused bool
}

func echoOf(event watch.Event) pass.Echo {
	if event.Type == watch.Removed {
		return pass.Echo{UID: event.Object.GetUID()}
	}
	return pass.Echo{UID: event.Object.GetUID(), Version: event.Object.GetResourceVersion()}
}

// wakeupFor converts an event from one of an instance's subscriptions into a wakeup.
func wakeupFor(role cluster.Role, event watch.Event, keepEdit bool) wakeup {
	if event.Object == nil { // a cache has synced or failed
		return wakeup{bulk: true}
	}
	w := wakeup{at: time.Now(), object: object.Ref(event.Object), reason: "ChildChanged", message: "child changed"}
	switch role {
	case cluster.RoleReference: // no echo: even our own write changes an input of the graph
		w.reason, w.message = "ReferenceChanged", "reference changed"
		return w
	case cluster.RoleBelow: // only a change of health is reported
		return wakeup{bulk: true}
	case cluster.RoleWanted:
		w.reason, w.message = "ObjectChanged", "an object that the instance declares but does not own changed"
	default:
		w.node = applyset.NodeOf(event.Object)
		if event.Type == watch.Removed {
			w.reason, w.message = "ChildRemoved", "child deleted or unlabelled"
		} else if event.Old != nil && onlyStatusChanged(event.Old, event.Object) {
			w.bulk, w.message = true, "child changed: status"
		}
		if keepEdit && !w.bulk {
			w.edit = pass.Edit{Object: event.Object, Old: event.Old, Removed: event.Type == watch.Removed}
		}
	}
	w.echo = echoOf(event)
	return w
}

func onlyStatusChanged(old, current *unstructured.Unstructured) bool {
	return current.GetGeneration() != 0 && object.InstanceChange(old, current) == ""
}
