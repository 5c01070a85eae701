package watch

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// EventType says what an [Event] reports.
type EventType string

const (
	// Added means that an object was created or has come to match the query. It is not sent for the initial list.
	Added EventType = "Added"
	// Modified means that an object changed and still matches.
	Modified EventType = "Modified"
	// Removed means that an object was deleted, or no longer matches the query or its source.
	Removed EventType = "Removed"
	// Synced means that the subscription has become ready: for the first time, after a failure, or after [Hub.Restart].
	Synced EventType = "Synced"
	// Failed means that the subscription is not ready because of Err. The hub keeps retrying. The constant is
	// untyped because it is also a [NoticeType].
	Failed = "Failed"
)

// An Event notifies one subscriber of a change. Its objects are shared and read-only.
type Event struct {
	Type EventType
	// Object is the new state or, for Removed, the last known state.
	Object *unstructured.Unstructured
	// Old is the previously cached object, for Modified and Removed.
	Old *unstructured.Unstructured
	// Err is set with Failed.
	Err error
	// Recorded is true if [Hub.Record] or [Hub.Forget] caused the event.
	Recorded bool
}

// NoticeType says what a [Notice] reports. It can also be [Failed], which is sent once for each distinct error of an informer.
type NoticeType string

const (
	// Started means that an informer has listed and begun to watch. An informer that is refused sends Failed instead.
	Started NoticeType = "Started"
	// Stopped means that an informer lost its last subscriber.
	Stopped NoticeType = "Stopped"
	// Disconnected means that the API server is unreachable. It is sent once for each outage, and names no resource.
	Disconnected NoticeType = "Disconnected"
	// Reconnected means that the outage is over.
	Reconnected NoticeType = "Reconnected"
)

// A Notice reports a change in the state of the hub itself, and is meant for a log.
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

// An outbox collects events while the hub's lock is held, so that they can be delivered after it is released.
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
