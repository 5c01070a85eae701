package graph

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// WalkOptions say what a walk does with the objects that it renders and reads.
type WalkOptions struct {
	// KroVersion is the version of kro to behave as. Nil means the default.
	KroVersion *dialect.Dialect
	// Child receives each rendered object and returns the observed one.
	Child func(context.Context, Child) Observed
	// Reference reads the objects of an externalRef. For a reference by name, it returns at most one.
	Reference func(context.Context, Reference) ([]Object, error)
	// Parallel bounds the concurrent callbacks. If it is 0 or 1, they run in order on the caller's goroutine.
	Parallel int
	// Forecast says that the instance may hold field.Unknown.
	Forecast bool
	// Speculate continues past a node that is not ready or has failed. Its dependents are rendered with [NodeResult.HeldBy] set, and
	// any data that they need from it and that is missing becomes unknown.
	Speculate   bool
	ShowSecrets bool
	// Judged, if set, is called with the path and the result of each includeWhen and readyWhen entry whose result is known.
	Judged func(test field.Path, holds bool)
}

// A Child is one rendered object.
type Child struct {
	Node *Node
	// Object has its namespace but none of kro's labels. The callback may keep it, but must copy any part before changing it.
	Object Object
	// Index is the child's position in its collection, and Size is the number of members.
	Index, Size int
	// Unknown lists the paths at which Object holds field.Unknown. The name and namespace are always known.
	Unknown []field.Path

	source *renderInputs
}

// An Origin is the part of a template that yields a value.
type Origin struct {
	// Path starts at the root of the definition.
	Path field.Path
	// Expression is empty for a literal, and masked if its text may contain a secret.
	Expression                string
	Inputs                    []Input
	ReadsInstance, ReadsNodes bool
}

// An Input is a variable or field that an expression read. Value is shortened, and masked if it is sensitive.
type Input struct {
	Name, Value string
	// Variable is the first part of Name.
	Variable string
}

// A Reference asks for the objects of an externalRef.
type Reference struct {
	Node *Node
	// Namespace is empty for all namespaces, and for a cluster-scoped kind.
	Namespace, Name string
	// Selector is nil when the reference is by name.
	Selector labels.Selector
}

// Observed is what the [WalkOptions.Child] callback reports about a child.
type Observed struct {
	// Object is nil if the child does not exist.
	Object Object
	// Err fails the node. When speculating, its dependents can still read Object.
	Err error
	// KeepsLive, together with Err, means that Object is the live object and is left unchanged. If it is ready, dependents proceed.
	KeepsLive bool
	// Forecast says that Object may hold field.Unknown at any depth.
	Forecast bool
	// Open means that a forecast lacks the server's defaults, so an absent property that the schema declares is unknown too.
	Open bool
	// Presumed treats the object as ready if the result of readyWhen is unknown.
	Presumed bool
}

// A State is how far a walk got with a node.
type State int

// The states of a node.
const (
	// Ready means that all of the node's objects exist and pass readyWhen.
	Ready State = iota
	// NotReady means that the node was rendered, but an object is absent or does not pass readyWhen.
	NotReady
	// Excluded means that the includeWhen of the node, or of a dependency, is false.
	Excluded
	// Pending means that the node was not rendered, because a dependency is not ready or data is missing.
	Pending
	// Deferred means that the node was not rendered, because which objects it has is known only after an apply.
	Deferred
	// Failed means that a callback returned an error.
	Failed
	// Broken means that an expression failed with an error that waiting will not fix.
	Broken
)

func (s State) String() string {
	return [...]string{"Ready", "NotReady", "Excluded", "Pending", "Deferred", "Failed", "Broken"}[s]
}

// A NodeResult is what a walk found out about one node.
type NodeResult struct {
	Node  *Node
	State State
	// Rendered is set if every member was rendered and passed to the callback.
	Rendered bool
	// SwitchedOff is set if the instance alone excludes the node. Some kro versions still wait for its dependencies first.
	SwitchedOff bool
	// Undecided is set if the node is NotReady only because the result of readyWhen is unknown.
	Undecided bool
	// BlockedBy is the id of the node that is the root cause of this state, if that is another node.
	BlockedBy string
	// WaitsOn holds the ids of the nodes whose missing data keeps a Pending node from rendering. If the error does not identify the
	// node, it holds every node that the expression reads. It is empty if BlockedBy is set.
	WaitsOn []string
	// HeldBy is set on a speculated node. It is the id of the node that keeps this node from being applied.
	HeldBy string
	// Why explains the state in one masked line.
	Why string
	// Path locates the value in the definition that Why is about. Offset is the byte in it where the failed expression starts.
	Path   field.Path
	Offset int
	// BreaksLate is set if the node is Broken because of readyWhen, which is evaluated after the callbacks.
	BreaksLate bool
	Outcomes   []Outcome

	// keepsLive is set if the node failed, but its live objects exist and are ready.
	keepsLive bool
	// reference is what an externalRef asks for, once it is rendered.
	reference Reference
}

// An Outcome is the result for one object of a node.
type Outcome struct {
	// Child is zero for a reference.
	Child    Child
	Observed Observed
	Ready    bool
	Why      string
}

// A Result is the outcome of a walk.
type Result struct {
	// Nodes is in the order of Graph.Nodes.
	Nodes []NodeResult

	walk *walk
}

// Node returns the result for the node with that id, or nil.
func (r *Result) Node(id string) *NodeResult {
	if n := r.walk.graph.byID[id]; n != nil {
		return &r.Nodes[n.index]
	}
	return nil
}

// Before returns a copy whose Status sees only the nodes before stop, and none that were speculated. That is all that kro knows when
// stop ends its reconcile.
func (r *Result) Before(stop *Node) *Result {
	w := *r.walk
	w.options.Speculate = false
	w.bindInstance()
	for i := range r.Nodes[:stop.index] {
		if r.Nodes[i].HeldBy == "" {
			w.bind(&r.Nodes[i])
		}
	}
	return &Result{Nodes: r.Nodes, walk: &w}
}

// A Condition is an entry of status.conditions, without lastTransitionTime and observedGeneration.
type Condition = expr.Condition

// Status is the status that a definition computes for its instance. Secrets in its errors are masked.
type Status struct {
	// Fields never has state or conditions. After a forecast it may hold field.Unknown.
	Fields Object
	// Conditions holds the conditions that the definition declares, in order.
	Conditions []Condition
	// Incomplete is set if a condition was pending, failed or duplicated. Existing conditions of other types must then be kept.
	Incomplete bool
	// ReadyPending says what the definition's own Ready condition is missing, if it cannot be evaluated yet.
	ReadyPending string
	// ConditionErr is set if a condition failed or was duplicated. It puts the instance in the error state.
	ConditionErr error
	// Err is the first error in a status field, other than missing data.
	Err error
}
