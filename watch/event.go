package watch

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// EventType says what an [Event] reports.
type EventType string

const (
	// Added means that an object was created or has come to match the query.
	// The first list sends none.
	Added EventType = "Added"
	// Modified means that an object changed and still matches.
	Modified EventType = "Modified"
	// Removed means that an object was deleted, or no longer matches the query
	// or its source.
	Removed EventType = "Removed"
	// Synced means that the subscription has become ready: for the first time,
	// after a failure, or after [Hub.Restart].
	Synced EventType = "Synced"
	// Failed means that the subscription is not ready because of Err. The hub
	// keeps trying. It is a [NoticeType] too, and so has no type of its own.
	Failed = "Failed"
)

// An Event is news for one subscriber. Its objects are shared and read-only.
type Event struct {
	Type EventType
	// Object is the new state or, with Removed, the last one known.
	Object *unstructured.Unstructured
	// Old is what the subscriber could read before, with Modified and Removed.
	Old *unstructured.Unstructured
	// Err is set with Failed.
	Err error
	// Recorded is true if [Hub.Record] or [Hub.Forget] caused the event.
	Recorded bool
}

// NoticeType says what a [Notice] reports: one of these, or [Failed], which is
// sent once for each distinct refusal that an informer meets.
type NoticeType string

const (
	// Started means that an informer has listed and began to watch. One that is
	// refused sends Failed instead.
	Started NoticeType = "Started"
	// Stopped means that an informer lost its last subscriber.
	Stopped NoticeType = "Stopped"
	// Disconnected means that the API server was lost. It is sent once for each
	// outage, and names no resource.
	Disconnected NoticeType = "Disconnected"
	// Reconnected ends an outage.
	Reconnected NoticeType = "Reconnected"
)

// A Notice is news of the hub itself, fit for a log.
type Notice struct {
	Type NoticeType
	// Resource, Namespace, Name and Selector are the informer's scope.
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
	Selector  string
	// Err is set with Failed and Disconnected.
	Err error
}

// An outbox collects events under the hub's lock, to deliver them without it.
type outbox struct {
	recorded   bool
	deliveries []delivery
}

type delivery struct {
	to    *Subscription
	event Event
}

func (o *outbox) add(to *Subscription, event Event) {
	event.Recorded = o.recorded
	o.deliveries = append(o.deliveries, delivery{to, event})
}

func (o *outbox) deliver() {
	for _, d := range o.deliveries {
		if d.to.handler != nil && !d.to.closed.Load() {
			d.to.handler(d.event)
		}
	}
}
