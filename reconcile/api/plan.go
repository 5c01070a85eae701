package api

import (
	"fmt"
	"slices"
)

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
	// ActionNone is used only in a [KroPlan], and means that kro leaves the object unchanged.
	ActionNone Action = "none"
)

// A Risk is the harm that an action can do even if it succeeds.
type Risk string

// The risks.
const (
	// RiskDataLoss marks the delete of an object that holds data, or that stands for something outside the cluster.
	RiskDataLoss Risk = "data-loss"
	// RiskRestart marks a change to a Pod template.
	RiskRestart Risk = "restart"
)

// A Plan is what kro, or Run, would change.
type Plan struct {
	Scope Scope `json:"scope"`
	// Graphs names the selected graphs.
	Graphs []string `json:"graphs,omitempty"`
	// Causes lists the causes that the plan was limited to, if any.
	Causes []Cause `json:"causes,omitempty"`
	// KroVersions lists the versions of kro that were assumed for the instances, oldest first.
	KroVersions []string `json:"kroVersions,omitempty"`
	// Definitions holds the RGDs that are deleted, and the edited RGDs that kro would reject or fail to run.
	Definitions []ObjectPlan `json:"definitions,omitempty"`
	// CRDs holds the changes to generated CRDs.
	CRDs []ObjectPlan `json:"crds,omitempty"`
	// Others holds the other documents that instances depend on as a whole: a removed Namespace or CRD, or a ClusterRole of kro's.
	Others []ObjectPlan `json:"others,omitempty"`
	// Instances holds the instances that have something to report, in order.
	Instances []InstancePlan `json:"instances"`
	Summary   PlanSummary    `json:"summary"`
	// Unchecked lists what could not be checked with the API server.
	Unchecked []string `json:"unchecked,omitempty"`
	// Checkable lists those of Unchecked that a right, a flag or a CRD would have let the plan check, or that a limit has cut short.
	Checkable []string `json:"checkable,omitempty"`
	// Gate is set by the caller that judges the plan.
	Gate *Gate `json:"gate,omitempty"`
}

// A Gate is the verdict on a plan.
type Gate struct {
	// FailOn lists what the plan must not have, and Tripped those of them that it has.
	FailOn  []string `json:"failOn"`
	Tripped []string `json:"tripped"`
}

// PlanSummary counts a plan's objects by action, including CRDs. An object that is held back also
// counts under its action, and an unreadable object also counts under Unknown.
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
	// DataLoss and Restart count the objects with each [Risk].
	DataLoss int `json:"dataLoss,omitempty"`
	Restart  int `json:"restart,omitempty"`
	// Kro counts the objects with a [KroPlan].
	Kro int `json:"kro,omitempty"`
	// OnPromotion counts the objects that change only once a pinned instance is promoted. They also count under their actions.
	OnPromotion int `json:"onPromotion,omitempty"`
	// Status counts the instances whose status changes, and Unready those that stop being ready.
	Status  int `json:"status,omitempty"`
	Unready int `json:"unready,omitempty"`
}

// An InstancePlan is what would happen to one instance and its children.
type InstancePlan struct {
	Graph    string `json:"graph"`
	Kind     string `json:"kind"`
	Instance string `json:"instance"`
	// By is whose actions are planned, and KroVersion the version of kro that was assumed.
	By         Actor  `json:"by,omitempty"`
	KroVersion string `json:"kroVersion,omitempty"`
	// Revision is the revision that the instance runs after the change. It is 0 unless kro pins revisions.
	Revision int64 `json:"revision,omitempty"`
	// OnPromotion is set on a second plan for an instance that stays behind an edited RGD. That plan has what
	// else changes once the instance is promoted from Revision to the edit.
	OnPromotion bool `json:"onPromotion,omitempty"`
	// Parent is set if this instance is planned as the child of another instance, and is that instance's
	// Kind/namespace/name. A nested instance is not counted in the [Scope].
	Parent string `json:"parent,omitempty"`
	// Message names a state that affects the plan: the instance is new, generated, suspended or being deleted.
	Message  string `json:"message,omitempty"`
	Borrowed *Loan  `json:"borrowed,omitempty"`
	// Self is what would be written to the instance itself: its document from the input, any of kro's metadata that it lacks, or its delete.
	Self    *ObjectPlan  `json:"self,omitempty"`
	Objects []ObjectPlan `json:"objects"`
	// Untouched lists objects that would not change but are worth reporting: they have fields from other
	// managers, are spared from deletion, are already being deleted, or are left behind by kro.
	Untouched []ObjectPlan `json:"untouched,omitempty"`
	// Status is nil if the instance is new, or its status would not change.
	Status *StatusPlan `json:"status,omitempty"`
}

// A StatusPlan is how an instance's status would change.
type StatusPlan struct {
	// Changes holds the changes to the status fields and conditions that the RGD declares.
	Changes []Change `json:"changes,omitempty"`
	// From and To are ready, waiting or failed, and To can also be unknown or unserved. Message says why the instance would not be ready.
	From    State  `json:"from"`
	To      State  `json:"to"`
	Message string `json:"message,omitempty"`
	// Cause is why the state changes, and Existing is set if it would change even without the documents. HeldUntil
	// completes "held back until", and OnResume is set if the change waits for the instance to be resumed.
	Cause     Cause  `json:"cause,omitempty"`
	Existing  bool   `json:"existing,omitempty"`
	HeldUntil string `json:"heldUntil,omitempty"`
	OnResume  bool   `json:"onResume,omitempty"`
	// Allowed is set if the user has accepted the changes to the instance, so that they trip no gate.
	Allowed bool `json:"allowed,omitempty"`
}

// HasNewVerdict reports whether the state changes. A change to unknown counts only if the instance is ready now.
func (s *StatusPlan) HasNewVerdict() bool {
	return s.To != s.From && (s.To != StateUnknown || s.From == StateReady)
}

// TurnsUnready reports whether a ready instance would become waiting, failed or unserved. The receiver may be nil.
func (s *StatusPlan) TurnsUnready() bool {
	return s != nil && s.From == StateReady && slices.Contains([]State{StateWaiting, StateFailed, StateUnserved}, s.To)
}

// An ObjectPlan is what would happen to one object. For a node that cannot be rendered, Object has no name.
type ObjectPlan struct {
	Action  Action    `json:"action,omitempty"`
	Node    string    `json:"node,omitempty"`
	Object  ObjectRef `json:"object"`
	Message string    `json:"message,omitempty"`
	Changes []Change  `json:"changes,omitempty"`
	// Cause is why the object would be created, be deleted or fail, if that is known.
	Cause Cause `json:"cause,omitempty"`
	// Existing is set if there are documents, and the action is known to be pending without them too. It is never set for drift.
	Existing bool `json:"existing,omitempty"`
	// HeldBy is the node that the action waits for. HeldUntil completes "held back until", for example "Job/shop-migrate applies".
	HeldBy    string `json:"heldBy,omitempty"`
	HeldUntil string `json:"heldUntil,omitempty"`
	// OnResume is set if the action waits for a suspended instance to be resumed.
	OnResume bool `json:"onResume,omitempty"`
	Risk     Risk `json:"risk,omitempty"`
	// MovesTo is set on the delete of an object that another instance creates, and is that instance's Kind/namespace/name.
	MovesTo string `json:"movesTo,omitempty"`
	// Allowed is set if the user has accepted the action, so that it trips no gate.
	Allowed bool `json:"allowed,omitempty"`
	// Kro is set if kro acts otherwise than Run would, and says why. Action is then kro's.
	Kro *KroPlan `json:"kro,omitempty"`
	// Unreadable is set if the live state could not be read, or is newer than this plugin.
	Unreadable bool `json:"unreadable,omitempty"`
	// Foreign lists the fields that other managers added and that an apply would keep.
	Foreign []Change `json:"foreign,omitempty"`
	// Invalidates lists, for a CRD, the live instances that its new schema would reject or prune, each as "namespace/name: reason".
	Invalidates []string `json:"invalidates,omitempty"`
	// Before and After are the whole object without bookkeeping metadata, or nil if the object does not
	// exist. If a masked value changes, its placeholders in Before and After differ. They share memory, and must not be modified.
	Before map[string]any `json:"-"`
	After  map[string]any `json:"-"`
}

// A KroPlan is what kro would do to an object, without the safeguards of this plugin.
type KroPlan struct {
	Action Action `json:"action"`
	// Message says why, for example "kro ignores the deletion policy".
	Message string `json:"message"`
}

// Entries returns every [ObjectPlan] in the plan: for RGDs, CRDs, instances and children.
func (p *Plan) Entries() []ObjectPlan {
	entries := slices.Concat(p.Definitions, p.CRDs, p.Others)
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

// Incomplete returns an error if the plan has entries whose live state is unknown. No gate can judge such a plan.
func (p *Plan) Incomplete() error {
	if n := p.Summary.Unreadable; n > 0 {
		return fmt.Errorf("the plan is incomplete: live state could not be read or understood for %d of its entries", n)
	}
	return nil
}
