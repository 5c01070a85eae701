package api

import "time"

// EventType says what an [Event] is about.
type EventType string

// The types of event.
const (
	EventGraph      EventType = "Graph"      // a definition was loaded, reloaded or removed
	EventWatch      EventType = "Watch"      // an informer started
	EventUnwatch    EventType = "Unwatch"    // an informer stopped
	EventRequeue    EventType = "Requeue"    // an instance went back on the queue
	EventDrift      EventType = "Drift"      // someone else changed what the graph declares
	EventRepair     EventType = "Repair"     // that drift is gone
	EventCreate     EventType = "Create"     // an object was created
	EventUpdate     EventType = "Update"     // an object followed a change of its inputs
	EventDelete     EventType = "Delete"     // an object was pruned or torn down
	EventRelease    EventType = "Release"    // an object left its instance, and stays
	EventAdopt      EventType = "Adopt"      // an unmanaged object was taken over
	EventWait       EventType = "Wait"       // work is blocked
	EventReady      EventType = "Ready"      // an instance converged
	EventConflict   EventType = "Conflict"   // an object has another owner or a rival writer
	EventError      EventType = "Error"      // something failed
	EventConnection EventType = "Connection" // the API server was lost or is back
	EventBorrow     EventType = "Borrow"     // an instance was taken from kro, or handed back
)

// EventTypes returns them all.
func EventTypes() []EventType {
	return []EventType{
		EventGraph, EventWatch, EventUnwatch, EventRequeue, EventDrift, EventRepair, EventCreate, EventUpdate,
		EventDelete, EventRelease, EventAdopt, EventWait, EventReady, EventConflict, EventError, EventConnection, EventBorrow,
	}
}

// An Event is one thing that Run saw or did.
type Event struct {
	Time  time.Time `json:"time"`
	Type  EventType `json:"type"`
	Graph string    `json:"graph,omitempty"`
	// Instance is namespace/name, or the name of a cluster-scoped instance.
	Instance string    `json:"instance,omitempty"`
	Node     string    `json:"node,omitempty"`
	Object   ObjectRef `json:"object,omitzero"`
	// Resource names an informer's resource, such as deployments.apps.
	Resource string `json:"resource,omitempty"`
	// Reason is one CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message is one line, and does not repeat Changes.
	Message string `json:"message,omitempty"`
	// Pending is set where a run that may not write would have acted.
	Pending bool     `json:"pending,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// KroVersion names, on a Ready event, the release of kro that was assumed.
	KroVersion string `json:"kroVersion,omitempty"`
	// Count is set where this event stands for that many repeats of an earlier one.
	Count int `json:"count,omitempty"`
	// Round numbers a Drift and its Repair, once a Conflict has named the fight that they belong to.
	Round int `json:"round,omitempty"`
}

// An Outline is a guess at the longest names in a run's events, for a printer to make room.
type Outline struct {
	// Instance is as in [Event], and Object is Kind/name.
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

// Strings that stand in for a value in results.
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
	// Aspect says what the path does not: in a CRD, the part of the field's schema, such as
	// minimum, and in a status, the condition's type.
	Aspect  string `json:"aspect,omitempty"`
	Live    any    `json:"live,omitempty"`
	Desired any    `json:"desired,omitempty"`
	// Manager set the live value, through Subresource if that is not empty.
	// It is empty where nobody can be named.
	Manager     string `json:"manager,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	// Unverified is set where the server was not asked and the field is still
	// ours: the input changed, or a webhook rewrites the value.
	Unverified bool `json:"unverified,omitempty"`
	// Breaking is set on a change to a CRD that can invalidate instances.
	Breaking bool  `json:"breaking,omitempty"`
	Cause    Cause `json:"cause,omitempty"`
	// Existing is as in [ObjectPlan].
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

// An Input is something that an expression read, with its value as short text.
type Input struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
