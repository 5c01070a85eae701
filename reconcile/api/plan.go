package api

import "slices"

// Action is what a [Plan] expects to happen to an object.
type Action string

// The actions.
const (
	ActionCreate  Action = "create"
	ActionUpdate  Action = "update"
	ActionDelete  Action = "delete"
	ActionRelease Action = "release"
	ActionAdopt   Action = "adopt"
	ActionFail    Action = "fail"
	ActionUnknown Action = "unknown"
	// ActionNone says, in a [KroPlan], that kro leaves the object as it is.
	ActionNone Action = "none"
)

// A Plan is what Run would change.
type Plan struct {
	Scope Scope `json:"scope"`
	// Graphs names the chosen graphs.
	Graphs []string `json:"graphs,omitempty"`
	// Causes is as in [DiffOptions].
	Causes []Cause `json:"causes,omitempty"`
	// KroVersions is as in [Summary].
	KroVersions []string `json:"kroVersions,omitempty"`
	// Definitions holds the edited RGDs that kro would refuse, or fail on.
	Definitions []ObjectPlan `json:"definitions,omitempty"`
	// CRDs holds the changes to generated CRDs.
	CRDs []ObjectPlan `json:"crds,omitempty"`
	// Instances holds, in order, those of which there is something to say.
	Instances []InstancePlan `json:"instances"`
	Summary   PlanSummary    `json:"summary"`
	// Unchecked says what could not be checked with the server.
	Unchecked []string `json:"unchecked,omitempty"`
}

// PlanSummary counts a plan's objects, CRDs included. A held object counts
// under its action too, and an unreadable one under Unknown.
type PlanSummary struct {
	Create     int `json:"create"`
	Update     int `json:"update"`
	Delete     int `json:"delete"`
	Release    int `json:"release,omitempty"`
	Adopt      int `json:"adopt"`
	Fail       int `json:"fail"`
	Unknown    int `json:"unknown"`
	Held       int `json:"held"`
	Unreadable int `json:"unreadable,omitempty"`
	// Kro counts the objects with a [KroPlan].
	Kro int `json:"kro,omitempty"`
	// Status counts the instances whose status changes, and Unready those that stop being ready.
	Status  int `json:"status,omitempty"`
	Unready int `json:"unready,omitempty"`
}

// An InstancePlan is what would happen to one instance and its children.
type InstancePlan struct {
	Graph    string `json:"graph"`
	Kind     string `json:"kind"`
	Instance string `json:"instance"`
	// KroVersion names the release of kro that was assumed.
	KroVersion string `json:"kroVersion,omitempty"`
	// Parent is the Kind/namespace/name of the instance whose child this is, if
	// it was reached that way. Such an instance does not count in the scope.
	Parent string `json:"parent,omitempty"`
	// Message notes a state that shapes the plan: new, suspended, being deleted.
	Message  string `json:"message,omitempty"`
	Borrowed *Loan  `json:"borrowed,omitempty"`
	// Self is what would be written to the instance itself: its own document, and marks that it has lost.
	Self    *ObjectPlan  `json:"self,omitempty"`
	Objects []ObjectPlan `json:"objects"`
	// Untouched lists objects that do not change but have foreign additions, are
	// spared or are being deleted already, or that only kro would touch.
	Untouched []ObjectPlan `json:"untouched,omitempty"`
	// Status is nil if the instance is new, or its status stays as it is.
	Status *StatusPlan `json:"status,omitempty"`
}

// A StatusPlan is what would become of an instance's status.
type StatusPlan struct {
	// Changes holds the definition's own fields and conditions.
	Changes []Change `json:"changes,omitempty"`
	// From and To are ready, waiting or failed, and To can be unknown. Message says why it is not ready.
	From    State  `json:"from"`
	To      State  `json:"to"`
	Message string `json:"message,omitempty"`
	// These are as in [ObjectPlan]. Cause and Existing are about To.
	Cause     Cause  `json:"cause,omitempty"`
	Existing  bool   `json:"existing,omitempty"`
	HeldUntil string `json:"heldUntil,omitempty"`
	OnResume  bool   `json:"onResume,omitempty"`
}

// HasNewVerdict reports whether To is news. That it is unknown is news only of a ready instance.
func (s *StatusPlan) HasNewVerdict() bool {
	return s.To != s.From && (s.To != StateUnknown || s.From == StateReady)
}

// TurnsUnready reports whether a ready instance is known to stop being so. The receiver may be nil.
func (s *StatusPlan) TurnsUnready() bool {
	return s != nil && s.From == StateReady && (s.To == StateWaiting || s.To == StateFailed)
}

// An ObjectPlan is what would happen to one object. For a node that cannot be
// rendered, Object has no name.
type ObjectPlan struct {
	Action  Action    `json:"action,omitempty"`
	Node    string    `json:"node,omitempty"`
	Object  ObjectRef `json:"object"`
	Message string    `json:"message,omitempty"`
	Changes []Change  `json:"changes,omitempty"`
	// Cause is why an object is created, is deleted or fails, where that can be told.
	Cause Cause `json:"cause,omitempty"`
	// Existing is set if there are documents, and this is known to be due without them too. Drift never has it.
	Existing bool `json:"existing,omitempty"`
	// HeldBy is the node that keeps this from happening. HeldUntil completes
	// "held back until", as in "Job/shop-migrate applies".
	HeldBy    string `json:"heldBy,omitempty"`
	HeldUntil string `json:"heldUntil,omitempty"`
	// OnResume is set if what holds it is an instance's suspension.
	OnResume bool `json:"onResume,omitempty"`
	// Kro is set where the cluster stores the RGD, and kro would do worse.
	Kro *KroPlan `json:"kro,omitempty"`
	// Unreadable is set where the live state could not be read, or is newer than this plugin.
	Unreadable bool `json:"unreadable,omitempty"`
	// Foreign lists what other managers added and an apply would keep.
	Foreign []Change `json:"foreign,omitempty"`
	// Invalidates lists, for a CRD, the live instances that its new schema
	// would refuse or cut, each as "namespace/name: reason".
	Invalidates []string `json:"invalidates,omitempty"`
	// Before and After are the whole object without bookkeeping, or nil where
	// there is none. A masked value that changes differs between the two.
	Before map[string]any `json:"-"`
	After  map[string]any `json:"-"`
}

// A KroPlan is what kro would do to an object, whatever holds us back.
type KroPlan struct {
	Action Action `json:"action"`
	// Message says why, as in "kro ignores the deletion policy".
	Message string `json:"message"`
}

// Entries returns all that a plan says of objects.
func (p *Plan) Entries() []ObjectPlan {
	entries := slices.Concat(p.Definitions, p.CRDs)
	for i := range p.Instances {
		entries = append(entries, p.Instances[i].Entries()...)
	}
	return entries
}

// Entries returns Self, Objects and Untouched.
func (p *InstancePlan) Entries() []ObjectPlan {
	var self []ObjectPlan
	if p.Self != nil {
		self = append(self, *p.Self)
	}
	return slices.Concat(self, p.Objects, p.Untouched)
}

// Is reports whether we or kro would take an action.
func (o ObjectPlan) Is(action Action) bool {
	return o.Action == action || o.Kro != nil && o.Kro.Action == action
}
