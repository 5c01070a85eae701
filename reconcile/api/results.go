package api

import (
	"context"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Scope says which instances a result covers.
type Scope struct {
	Instances int `json:"instances"`
	// Where reads like "in namespace shop" or "in all namespaces with tier=web".
	Where string `json:"where"`
	// For is set if [Options.For] made the selection.
	For *Way `json:"for,omitempty"`

	// In a [Plan], LeftOut counts the live instances that a given definition governs
	// and the plan does not cover. Widen says how to bring them in, and Uncounted
	// why there may be more.
	LeftOut   int    `json:"leftOut,omitempty"`
	Widen     string `json:"widen,omitempty"`
	Uncounted string `json:"uncounted,omitempty"`
}

// A Way leads from an instance down to an object.
type Way struct {
	// Objects begins with the instance.
	Objects []ObjectRef `json:"objects"`
}

// String reads like "WebApp/shop > Deployment/shop".
func (w *Way) String() string {
	steps := make([]string, len(w.Objects))
	for i, ref := range w.Objects {
		steps[i] = ref.String()
	}
	return strings.Join(steps, " > ")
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
	// HandedBack counts the instances that this run returned to kro, and Borrowed those that it leaves borrowed.
	HandedBack, Borrowed int
	// Left names the instances that count in Borrowed or in Unserved.
	Left []InstanceName
	// Graphs names the chosen ones. WholeGraph is set if nothing picks among the instances of one,
	// and OwnsCRD if the CRD of one was installed from a file, and no RGD defines it.
	Graphs              []string
	WholeGraph, OwnsCRD bool
	// Events counts the events of each type, folded and dropped ones included.
	Events map[EventType]int
	// Drift counts the changes in the Drift events, the most frequent first.
	Drift []DriftCount
	// Unready lists the waiting and failed instances.
	Unready []Unready
	// Unserved counts the instances that keep a finalizer which, as far as can be told, no
	// controller serves once this run ends. KroMayServe is set if kro cannot be ruled out.
	Unserved    int
	KroMayServe bool
	TimedOut    bool
	Elapsed     time.Duration
}

// An InstanceName finds an instance in the cluster. Namespace is empty if it is cluster-scoped.
type InstanceName struct{ Graph, Namespace, Name string }

// A DriftCount says how often one manager changed one field of a kind.
type DriftCount struct {
	// Manager is empty where nobody can be named, and Path for an object that was deleted or unlabelled.
	Manager, Kind, Path string
	Count               int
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
	// Warnings says what a server would refuse of the objects, and which documents no node has read.
	Warnings []Diagnostic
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

// An Evaluator evaluates CEL in the scope of one instance, as that was when it was read.
// It is not safe for concurrent use.
type Evaluator interface {
	// Eval returns the masked JSON value of an expression, which may stand in ${...}.
	Eval(ctx context.Context, expression string) (any, error)
	// Members returns the fields at a path such as web.status, or for "" the variables.
	Members(ctx context.Context, path string) []string
	// Way begins with the instance, and goes on to the object of [Options.For].
	Way() *Way
}

// A Loan says who has borrowed an instance from kro.
type Loan struct {
	By    string    `json:"by"`
	Since time.Time `json:"since"`
}

func (l Loan) String() string {
	return "borrowed by " + l.By + " since " + l.Since.UTC().Format(time.RFC3339)
}
