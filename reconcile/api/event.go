package api

import "time"

// EventType says what an [Event] is about.
type EventType string

// The types of event.
const (
	EventGraph      EventType = "Graph"      // a definition was loaded, reloaded or removed
	EventWatch      EventType = "Watch"      // an informer started
	EventUnwatch    EventType = "Unwatch"    // an informer stopped
	EventRequeue    EventType = "Requeue"    // an instance was queued again
	EventDrift      EventType = "Drift"      // someone else changed a field that the graph declares
	EventRepair     EventType = "Repair"     // drift was undone
	EventCreate     EventType = "Create"     // an object was created
	EventUpdate     EventType = "Update"     // an object was updated because its inputs changed
	EventDelete     EventType = "Delete"     // an object was pruned, or deleted with its instance
	EventRelease    EventType = "Release"    // an object was removed from its instance, but not deleted
	EventAdopt      EventType = "Adopt"      // an unmanaged object was taken over
	EventWait       EventType = "Wait"       // work is blocked
	EventReady      EventType = "Ready"      // an instance converged
	EventDegraded   EventType = "Degraded"   // a child reports its own failure
	EventHealthy    EventType = "Healthy"    // a degraded child has recovered
	EventConflict   EventType = "Conflict"   // an object has another owner, or another writer keeps changing it
	EventError      EventType = "Error"      // something failed
	EventConnection EventType = "Connection" // the connection to the API server was lost or restored
	EventBorrow     EventType = "Borrow"     // an instance was taken from kro, or handed back
	EventWave       EventType = "Wave"       // a rollout has taken a step
)

// EventTypes returns every type of event.
func EventTypes() []EventType {
	return []EventType{
		EventGraph, EventWatch, EventUnwatch, EventRequeue, EventDrift, EventRepair, EventCreate, EventUpdate,
		EventDelete, EventRelease, EventAdopt, EventWait, EventReady, EventDegraded, EventHealthy,
		EventConflict, EventError, EventConnection, EventBorrow, EventWave,
	}
}

// An Event is one thing that Run saw or did.
type Event struct {
	Time  time.Time `json:"time"`
	Type  EventType `json:"type"`
	Graph string    `json:"graph,omitempty"`
	// Instance is namespace/name, or the name of a cluster-scoped instance.
	Instance string `json:"instance,omitempty"`
	// InstanceKind is the kind of the instance. It is set on the events of a pass.
	InstanceKind string    `json:"-"`
	Node         string    `json:"node,omitempty"`
	Object       ObjectRef `json:"object,omitzero"`
	// Resource is the resource that an informer watches, such as deployments.apps.
	Resource string `json:"resource,omitempty"`
	// Reason is one CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message is one line, and does not repeat Changes.
	Message string `json:"message,omitempty"`
	// Pending is set if the event describes what a read-only run would have done.
	Pending bool     `json:"pending,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// KroVersion is the version of kro that was assumed. It is set on Ready events.
	KroVersion string `json:"kroVersion,omitempty"`
	// Count is set if this event summarizes that many repeats of an earlier event.
	Count int `json:"count,omitempty"`
	// Round numbers the Drift and Repair events of an object, once a Conflict event has reported that it keeps drifting.
	Round int `json:"round,omitempty"`

	// Only Wave events have these: the wave that they are about, its plan, and the trees of the instances that have stopped it.
	Wave  *Wave          `json:"wave,omitempty"`
	Plan  *Plan          `json:"plan,omitempty"`
	Trees []InstanceTree `json:"trees,omitempty"`
}

// An Outline estimates the longest names in a run's events, so that a printer can size its columns.
type Outline struct {
	// Instance is the longest namespace/name of an instance, and Object the longest Kind/name of an object.
	Instance, Object string
	// CRD is the Kind/name of a CRD that the run installs or changes, or is empty.
	CRD string
}

// An ObjectRef names an object.
type ObjectRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// String returns Kind/name.
func (r ObjectRef) String() string {
	if r.Name == "" {
		return r.Kind
	}
	return r.Kind + "/" + r.Name
}

// Placeholders for values that a result cannot show.
const (
	KnownAfterApply = "(known after apply)"
	Masked          = "(sensitive)"
)

// Cause says why a field differs.
type Cause string

// The causes of a [Change].
const (
	CauseDefinition Cause = "definition"
	CauseInstance   Cause = "instance"
	CauseDrift      Cause = "drift"
	CauseUnknown    Cause = "unknown"
)

// A Change is one field that differs. Live and Desired are JSON values, and
// nil where the field is absent.
type Change struct {
	Path string `json:"path"`
	// Aspect adds to Path. In a CRD it is the schema keyword that changes, such as minimum. In a status it is the condition's type.
	Aspect  string `json:"aspect,omitempty"`
	Live    any    `json:"live,omitempty"`
	Desired any    `json:"desired,omitempty"`
	// Manager is the field manager that set the live value, or empty if it is unknown. Subresource is the
	// subresource that the manager wrote to, if any.
	Manager     string `json:"manager,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	// Unverified is set if no dry run has confirmed the change and our field manager still owns the field.
	// Either an input has changed, or a webhook rewrites the value.
	Unverified bool `json:"unverified,omitempty"`
	// Breaking is set on a change to a CRD that can invalidate instances.
	Breaking bool  `json:"breaking,omitempty"`
	Cause    Cause `json:"cause,omitempty"`
	// Existing is set if the change is known to be pending even without the documents. It is never set for drift.
	Existing bool    `json:"existing,omitempty"`
	Origin   *Origin `json:"origin,omitempty"`
}

// An Origin is the part of a definition that gives a field its value.
type Origin struct {
	Position
	// Expression is empty for a literal.
	Expression string  `json:"expression,omitempty"`
	Inputs     []Input `json:"inputs,omitempty"`
}

// An Input is a value that an expression read, formatted as short text.
type Input struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
