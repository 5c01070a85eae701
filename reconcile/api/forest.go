package api

import "time"

// A Forest is the result of Tree.
type Forest struct {
	Scope Scope `json:"scope"`
	// KroVersions is as in [Summary].
	KroVersions []string       `json:"kroVersions,omitempty"`
	Graphs      []Shape        `json:"graphs"`
	Instances   []InstanceTree `json:"instances"`
	// Unchecked says what could not be looked at below the unready objects.
	Unchecked []string `json:"unchecked,omitempty"`
}

// GraphState says whether a definition runs.
type GraphState string

// The states of a graph.
const (
	GraphActive GraphState = "Active"
	// GraphInactive: kro says so, or the definition cannot run in this cluster.
	GraphInactive GraphState = "Inactive"
	// GraphAbsent: the cluster has its CRD, and no RGD.
	GraphAbsent GraphState = "Absent"
	// GraphUnknown: the definition could not be read, or is newer than this plugin.
	GraphUnknown GraphState = "Unknown"
)

// A Shape is a graph without its instances. It has no nodes if it does not compile.
type Shape struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// State is empty without a cluster. Why explains any other than active.
	State GraphState  `json:"state,omitempty"`
	Why   []string    `json:"why,omitempty"`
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
	KroVersion string    `json:"kroVersion,omitempty"`
	State      State     `json:"state"`
	Created    time.Time `json:"created,omitzero"`
	// Deleted is when its deletion began.
	Deleted  time.Time `json:"deleted,omitzero"`
	Borrowed *Loan     `json:"borrowed,omitempty"`
	// Stale is set if its stored status is out of date.
	Stale bool       `json:"stale,omitempty"`
	Why   []string   `json:"why,omitempty"`
	Nodes []NodeTree `json:"nodes"`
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
	// Deleted is when its deletion began.
	Deleted time.Time `json:"deleted,omitzero"`
	Why     []string  `json:"why,omitempty"`
	// Warning is the latest event of that type about an object that is not ready.
	Warning *Warning `json:"warning,omitempty"`
	// Marked is set on the way down to the object of [Options.For].
	Marked bool `json:"marked,omitempty"`
	// Fields is filled in by Explain.
	Fields []Field `json:"fields,omitempty"`
	// Changes holds the fields that differ from what the graph declares.
	Changes []Change `json:"changes,omitempty"`
	// Nested is set where the object is an instance of another graph.
	Nested *InstanceTree `json:"nested,omitempty"`
	// Owned holds what lies below it by owner references, and is not ready or is marked.
	Owned []ObjectTree `json:"owned,omitempty"`
	// Alike counts further objects of the same owner that are left out, as they fail in the same way.
	Alike int `json:"alike,omitempty"`
}

// A Warning is a Kubernetes event of that type.
type Warning struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Time    time.Time `json:"time,omitzero"`
	Count   int64     `json:"count,omitempty"`
}

// A Field is a value that a template declares.
type Field struct {
	Path string `json:"path"`
	// Live and Desired are as in [Change], and Differs says that they do in more than spelling.
	Live    any  `json:"live,omitempty"`
	Desired any  `json:"desired,omitempty"`
	Differs bool `json:"differs,omitempty"`
	// Managers own the live value. A subresource follows a name in parentheses.
	Managers []string `json:"managers,omitempty"`
	Origin   *Origin  `json:"origin,omitempty"`
}
