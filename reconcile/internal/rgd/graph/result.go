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
	// KroVersion is the one to walk as. Nil means the default.
	KroVersion *dialect.Dialect
	// Child receives each rendered object and returns the observed one.
	Child func(context.Context, Child) Observed
	// Reference reads an externalRef: no object or one, if it is by name.
	Reference func(context.Context, Reference) ([]Object, error)
	// Parallel bounds the callbacks in flight. Up to 1, they run in order on
	// the caller's goroutine.
	Parallel int
	// Forecast says that the instance may hold field.Unknown.
	Forecast bool
	// Speculate goes on past a node that is not ready or has failed, and hands
	// its dependents over with HeldBy set. What they miss of it is unknown.
	Speculate   bool
	ShowSecrets bool
	// Earlier, if set, is another walk of the same graph. A node whose inputs are the same in both is not rendered again.
	Earlier *Result
	// Judged, if set, is told how each entry of includeWhen and readyWhen came out, by its path in the definition.
	Judged func(test field.Path, holds bool)
}

// A Child is one rendered object.
type Child struct {
	Node *Node
	// Object has its namespace but none of kro's labels. The receiver may keep
	// it, and must copy what it wants to change.
	Object Object
	// Index and Size place the child in its collection.
	Index, Size int
	// Unknown lists where Object holds field.Unknown: never in its identity.
	Unknown []field.Path

	source *renderInputs
}

// An Origin is the part of a template that yields a value.
type Origin struct {
	// Path starts at the root of the definition.
	Path field.Path
	// Expression is empty for a literal, and masked if it spells out a secret.
	Expression                string
	Inputs                    []Input
	ReadsInstance, ReadsNodes bool
}

// An Input is something that an expression read. Value is short and masked.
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

// Observed is what became of a child.
type Observed struct {
	// Object is nil if the child does not exist.
	Object Object
	// Err fails the node. When speculating, Object still feeds its dependents.
	Err error
	// KeepsLive says, beside Err, that Object is the live object and stays as it
	// is. Once it is ready, its dependents go on with it.
	KeepsLive bool
	// Forecast says that Object may hold field.Unknown at any depth.
	Forecast bool
	// Open says that a forecast lacks the server's defaults, so that a declared
	// property which is absent is unknown too.
	Open bool
	// Presumed takes the object for ready where only an unknown value could say otherwise.
	Presumed bool
}

// A State is how far a walk got with a node.
type State int

// The states of a node.
const (
	// Ready: all its objects exist and pass readyWhen.
	Ready State = iota
	// NotReady: it was handed over, but is absent or does not pass readyWhen.
	NotReady
	// Excluded: by its own includeWhen or by that of a dependency.
	Excluded
	// Pending: not rendered, as a dependency is not ready or data is missing.
	Pending
	// Deferred: not rendered, as only an apply would tell what it consists of.
	Deferred
	// Failed: a callback returned an error.
	Failed
	// Broken: an expression failed for good.
	Broken
)

func (s State) String() string {
	return [...]string{"Ready", "NotReady", "Excluded", "Pending", "Deferred", "Failed", "Broken"}[s]
}

// A NodeResult is what a walk found out about one node.
type NodeResult struct {
	Node  *Node
	State State
	// Rendered is set if every member was rendered and handed over.
	Rendered bool
	// SwitchedOff is set if the instance alone excludes the node. With some releases it may still wait.
	SwitchedOff bool
	// Undecided is set if the node is NotReady only as readyWhen is unknown.
	Undecided bool
	// BlockedBy is the root cause, if that is another node.
	BlockedBy string
	// WaitsOn holds the ids of the nodes whose missing data keeps a Pending node
	// from rendering. Where the failure does not tell which, it holds every node
	// that the expression reads. It is empty beside BlockedBy.
	WaitsOn []string
	// HeldBy is as in Child.
	HeldBy string
	// Why explains the state in one masked line.
	Why string
	// Path locates, in the definition, the value behind Why, and Offset the expression in it that failed.
	Path   field.Path
	Offset int
	// BreaksLate is set if the node is Broken by readyWhen, after the hand-over.
	BreaksLate bool
	Outcomes   []Outcome

	// keepsLive is set if the node failed, but its objects stand and are ready.
	keepsLive bool
}

// An Outcome is what became of one object of a node.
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

// Before returns the result with a Status that sees only the nodes placed before
// one, and nothing speculated. That is all kro knows when a node ends its pass.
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

// A Condition is an entry of status.conditions, without its bookkeeping.
type Condition = expr.Condition

// Status is what a definition projects into its instance. Errors are masked.
type Status struct {
	// Fields never has state or conditions. After a forecast it may hold field.Unknown.
	Fields Object
	// Conditions are the definition's own, in order.
	Conditions []Condition
	// Incomplete is set if a condition was pending, failed or duplicated: the
	// earlier conditions of other types are then to be kept.
	Incomplete bool
	// ConditionErr puts the instance in error.
	ConditionErr error
	// Err is a hard error in a field.
	Err error
}
