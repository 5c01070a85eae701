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

// maxWakeups bounds what is kept for an instance that is queued or in a pass.
const maxWakeups = 4096

type lane int

const (
	idle lane = iota
	bulkLane
	urgentLane
)

// An entry is the record of one instance.
type entry struct {
	key object.Key

	lane    lane
	running bool
	// next gathers what the wakeups have to tell the next pass.
	next briefing
	// deferred holds the wakeups that came during a pass, and may be its echoes.
	deferred []wakeup

	timer *time.Timer
	// retries and repeats count the passes in a row that failed, and that asked for another.
	retries, repeats int
	// last is the result of the last pass, and concluded that of the last one that
	// came to a conclusion, if any.
	last      pass.Result
	concluded *pass.Result
	// unanswered is the last [pass.Result.Unanswered].
	unanswered string

	// The queue does not use the rest. A running pass owns memory and subscriptions.
	uid types.UID
	// compiled is that of the last pass.
	compiled *definition.Compiled
	// ended is as in [pass.Request].
	ended         *unstructured.Unstructured
	memory        *pass.Memory
	subscriptions *cluster.Subscriptions
	// nested follows an instance that is in scope only as another's child.
	nested *watch.Subscription
}

// A briefing is what happened to an instance since its last pass.
type briefing struct {
	woken time.Time
	edits []pass.Edit
	// afresh tries again what was refused for good.
	afresh bool
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// A wakeup is a reason for a pass. One without a reason gets no row.
type wakeup struct {
	reason, message string
	at              time.Time
	node            string
	object          api.ObjectRef
	// echo is set if the instance's own pass can have caused it.
	echo         pass.Echo
	edit         pass.Edit
	bulk, afresh bool
}

func echoOf(event watch.Event) pass.Echo {
	if event.Type == watch.Removed {
		return pass.Echo{UID: event.Object.GetUID()}
	}
	return pass.Echo{UID: event.Object.GetUID(), Version: event.Object.GetResourceVersion()}
}

// wakeupFor words an event of one of an instance's subscriptions.
func wakeupFor(role cluster.Role, event watch.Event, keepEdit bool) wakeup {
	if event.Object == nil { // a cache has synced or failed
		return wakeup{bulk: true}
	}
	w := wakeup{at: time.Now(), object: object.Ref(event.Object), reason: "ChildChanged", message: "child changed"}
	switch role {
	case cluster.RoleReference: // even our own write changes what the walk read
		w.reason, w.message = "ReferenceChanged", "reference changed"
		return w
	case cluster.RoleWanted:
		w.reason, w.message = "ObjectChanged", "wanted object changed"
	default:
		w.node = applyset.NodeOf(event.Object)
		if event.Type == watch.Removed {
			w.reason, w.message = "ChildRemoved", "child deleted or unlabelled"
		} else if event.Old != nil && onlyStatusChanged(event.Old, event.Object) {
			w.bulk, w.message = true, "child changed: status"
		}
		if keepEdit && !w.bulk {
			w.edit = pass.Edit{Object: event.Object, Removed: event.Type == watch.Removed}
		}
	}
	w.echo = echoOf(event)
	return w
}

func onlyStatusChanged(old, current *unstructured.Unstructured) bool {
	return current.GetGeneration() != 0 && object.InstanceChange(old, current) == ""
}
