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

	// In a [Plan], LeftOut counts the live instances that a given definition governs
	// and the plan does not cover. Widen says how to bring them in, and Uncounted
	// why there may be more.
	LeftOut   int    `json:"leftOut,omitempty"`
	Widen     string `json:"widen,omitempty"`
	Uncounted string `json:"uncounted,omitempty"`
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
	// StateUnknown is, in a [StatusPlan], what only the rollout will tell.
	StateUnknown State = "unknown"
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

// A RevisionList is the result of History.
type RevisionList struct {
	Graph string `json:"graph"`
	// Revisions holds those that the cluster has kept, the oldest first.
	Revisions []Revision `json:"revisions"`
	// Unaccepted is set if the RGD has another spec than the revision in force.
	Unaccepted bool `json:"unaccepted,omitempty"`
}

// A Revision is a spec that kro has accepted for a graph.
type Revision struct {
	Number  int64     `json:"number"`
	Created time.Time `json:"created,omitzero"`
	InForce bool      `json:"inForce,omitempty"`
	// Change says in one line how it differs from the one before. It quotes no value.
	Change string `json:"change"`
}
