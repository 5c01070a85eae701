package api

import (
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Scope says which instances a result covers.
type Scope struct {
	Instances int `json:"instances"`
	// Where reads like "in namespace shop" or "in all namespaces with tier=web".
	Where string `json:"where"`
}

// A Summary is how a Run ended.
type Summary struct {
	Scope Scope
	// KroVersions names the releases of kro that were assumed for the instances, the oldest first.
	KroVersions []string
	// Every instance in scope counts in one of these four.
	Ready, Suspended, Waiting, Failed int
	// Gone counts the instances whose teardown this run finished.
	Gone int
	// Events counts the events of each type, folded and dropped ones included.
	Events map[EventType]int
	// Unready lists the waiting and failed instances.
	Unready []Unready
	// Unserved counts the instances that keep a finalizer which, as far as can
	// be told, no controller serves once this run ends.
	Unserved int
	TimedOut bool
	Elapsed  time.Duration
}

// Unready is an instance that has not converged, and why.
type Unready struct {
	Graph, Instance string
	Failed          bool
	Message         string
}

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
)

// A Plan is what Run would change.
type Plan struct {
	Scope Scope `json:"scope"`
	// KroVersions is as in [Summary].
	KroVersions []string `json:"kroVersions,omitempty"`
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
	Message string `json:"message,omitempty"`
	// Self is what applying the instance's own document would do to it.
	Self    *ObjectPlan  `json:"self,omitempty"`
	Objects []ObjectPlan `json:"objects"`
	// Untouched lists objects that do not change but have foreign additions, or are spared.
	Untouched []ObjectPlan `json:"untouched,omitempty"`
}

// An ObjectPlan is what would happen to one object. For a node that cannot be
// rendered, Object has no name.
type ObjectPlan struct {
	Action  Action    `json:"action,omitempty"`
	Node    string    `json:"node,omitempty"`
	Object  ObjectRef `json:"object"`
	Message string    `json:"message,omitempty"`
	Changes []Change  `json:"changes,omitempty"`
	// Cause is why an object is created or deleted, where that can be told.
	Cause Cause `json:"cause,omitempty"`
	// HeldBy is the node that keeps this from happening. HeldUntil completes
	// "held back until", as in "Job/shop-migrate applies".
	HeldBy    string `json:"heldBy,omitempty"`
	HeldUntil string `json:"heldUntil,omitempty"`
	// Unreadable is set where the live state could not be read, or is newer than this plugin.
	Unreadable bool `json:"unreadable,omitempty"`
	// Foreign lists what other managers added and an apply would keep.
	Foreign []Change `json:"foreign,omitempty"`
	// Invalidates lists, for a CRD, the live instances that its new schema
	// would refuse or cut, each with the reason.
	Invalidates []string `json:"invalidates,omitempty"`
	// Before and After are the whole object without bookkeeping, or nil where
	// there is none. A masked value that changes differs between the two.
	Before map[string]any `json:"-"`
	After  map[string]any `json:"-"`
}

// State is where an instance, node or object stands in a [Forest].
type State string

// The states.
const (
	StateReady      State = "ready"
	StateWaiting    State = "waiting"
	StateDrifted    State = "drifted"
	StateExcluded   State = "excluded"
	StateFailed     State = "failed"
	StateDeleting   State = "deleting"
	StateNotVisible State = "not visible"
	StateSuspended  State = "suspended"
	StateUnserved   State = "unserved"
)

// A Forest is the result of Tree.
type Forest struct {
	Scope Scope `json:"scope"`
	// KroVersions is as in [Summary].
	KroVersions []string       `json:"kroVersions,omitempty"`
	Graphs      []Shape        `json:"graphs"`
	Instances   []InstanceTree `json:"instances"`
}

// A Shape is a graph without its instances.
type Shape struct {
	Name  string      `json:"name"`
	Kind  string      `json:"kind"`
	Nodes []NodeShape `json:"nodes"`
}

// A NodeShape is one entry of a definition's resources.
type NodeShape struct {
	ID          string   `json:"id"`
	Kind        string   `json:"kind"`
	External    bool     `json:"external,omitempty"`
	Collection  bool     `json:"collection,omitempty"`
	Conditional bool     `json:"conditional,omitempty"`
	DependsOn   []string `json:"dependsOn,omitempty"`
}

// An InstanceTree is an instance and its nodes, in dependency order. Here and
// below, Why holds the root causes of a state other than ready, a line each.
type InstanceTree struct {
	Graph    string `json:"graph,omitempty"`
	Kind     string `json:"kind"`
	Instance string `json:"instance"`
	// KroVersion names the release of kro that was assumed.
	KroVersion string     `json:"kroVersion,omitempty"`
	State      State      `json:"state"`
	Created    time.Time  `json:"created,omitzero"`
	Why        []string   `json:"why,omitempty"`
	Nodes      []NodeTree `json:"nodes"`
}

// A NodeTree is a node and its objects.
type NodeTree struct {
	NodeShape
	State   State        `json:"state"`
	Why     []string     `json:"why,omitempty"`
	Objects []ObjectTree `json:"objects,omitempty"`
}

// An ObjectTree is one object of a node.
type ObjectTree struct {
	Object  ObjectRef `json:"object"`
	State   State     `json:"state"`
	Created time.Time `json:"created,omitzero"`
	Why     []string  `json:"why,omitempty"`
	// Changes holds the fields that differ from what the graph declares.
	Changes []Change `json:"changes,omitempty"`
	// Nested is set where the object is an instance of another graph.
	Nested *InstanceTree `json:"nested,omitempty"`
}

// A Rendering is the result of Render.
type Rendering struct {
	// CRDs holds the generated CRD of each chosen graph.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Instances counts the instances that were rendered.
	Instances int
	// Objects holds their children, in dependency order.
	Objects []*unstructured.Unstructured
	// Skipped lists the nodes that could not be rendered.
	Skipped []SkippedNode
}

// A SkippedNode is a node that is pending or, if Failed, whose expression failed.
type SkippedNode struct {
	Position
	Instance, Node string
	Failed         bool
	Message        string
}

// A GraphName is how a graph in the cluster can be addressed.
type GraphName struct {
	Name, Kind, Plural string
}
