package api

import "time"

// A Forest is the result of Tree.
type Forest struct {
	Scope Scope `json:"scope"`
	// KroVersions lists the versions of kro that were assumed for the instances, oldest first.
	KroVersions []string       `json:"kroVersions,omitempty"`
	Graphs      []Shape        `json:"graphs"`
	Instances   []InstanceTree `json:"instances"`
	// Unchecked lists what could not be read while looking for the cause of unready objects, such as their Pods and events.
	Unchecked []string `json:"unchecked,omitempty"`
}

// GraphState says whether a graph's instances can be reconciled.
type GraphState string

// The states of a graph.
const (
	GraphActive GraphState = "Active"
	// GraphInactive means that kro reports the RGD as inactive, or that it cannot run in this cluster.
	GraphInactive GraphState = "Inactive"
	// GraphAbsent means that the cluster has the graph's CRD but no RGD.
	GraphAbsent GraphState = "Absent"
	// GraphUnknown means that the RGD could not be read, or is newer than this plugin and not known to be Active.
	GraphUnknown GraphState = "Unknown"
)

// A Shape is a graph without its instances. Nodes is empty if the graph does not compile.
type Shape struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// State is empty if no cluster was asked. Why explains a state other than [GraphActive].
	State GraphState  `json:"state,omitempty"`
	Why   []string    `json:"why,omitempty"`
	Nodes []NodeShape `json:"nodes"`
}

// A NodeShape is one entry of an RGD's spec.resources.
type NodeShape struct {
	ID          string   `json:"id"`
	Kind        string   `json:"kind"`
	External    bool     `json:"external,omitempty"`
	Collection  bool     `json:"collection,omitempty"`
	Conditional bool     `json:"conditional,omitempty"`
	DependsOn   []string `json:"dependsOn,omitempty"`
}

// An InstanceTree is an instance and its nodes, in dependency order. At each level of the tree, Why
// lists the root causes of a state other than ready, one line each.
type InstanceTree struct {
	Graph    string `json:"graph,omitempty"`
	Kind     string `json:"kind"`
	Instance string `json:"instance"`
	// KroVersion is the version of kro that was assumed.
	KroVersion string `json:"kroVersion,omitempty"`
	// Revision is the revision that the instance is judged by. It is 0 unless kro pins revisions.
	Revision int64     `json:"revision,omitempty"`
	State    State     `json:"state"`
	Created  time.Time `json:"created,omitzero"`
	// Deleted is the instance's deletionTimestamp.
	Deleted  time.Time `json:"deleted,omitzero"`
	Borrowed *Loan     `json:"borrowed,omitempty"`
	// Stale is set if the status that the cluster stores for the instance is out of date.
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
	// Deleted is the object's deletionTimestamp.
	Deleted time.Time `json:"deleted,omitzero"`
	Why     []string  `json:"why,omitempty"`
	// Warning is the latest Warning event about the object, if the object is not ready.
	Warning *Warning `json:"warning,omitempty"`
	// Marked is set on the object that [Options.For] names, and on the objects that lead to it.
	Marked bool `json:"marked,omitempty"`
	// Fields is filled in by Explain.
	Fields []Field `json:"fields,omitempty"`
	// Changes holds the fields that differ from what the graph declares.
	Changes []Change `json:"changes,omitempty"`
	// Nested is set if the object is an instance of another graph.
	Nested *InstanceTree `json:"nested,omitempty"`
	// Owned holds the objects that this object owns through owner references, if they are not ready or are marked.
	Owned []ObjectTree `json:"owned,omitempty"`
	// Alike counts the objects with the same owner that are omitted because they fail in the same way as this object.
	Alike int `json:"alike,omitempty"`
}

// A Warning is a Kubernetes event of type Warning.
type Warning struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Time    time.Time `json:"time,omitzero"`
	Count   int64     `json:"count,omitempty"`
}

// A Field is a value that a template declares.
type Field struct {
	Path string `json:"path"`
	// Live and Desired are JSON values, and nil if the field is absent. Differs is set unless they are semantically equal.
	Live    any  `json:"live,omitempty"`
	Desired any  `json:"desired,omitempty"`
	Differs bool `json:"differs,omitempty"`
	// Managers lists the field managers that own the live value. A manager's subresource, if any, follows in parentheses.
	Managers []string `json:"managers,omitempty"`
	Origin   *Origin  `json:"origin,omitempty"`
}
