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
	// Where describes the selection, for example "in namespace shop" or "in all namespaces with tier=web".
	Where string `json:"where"`
	// For is the path to the object that [Options.For] names, if that option is set.
	For *OwnerPath `json:"for,omitempty"`

	// LeftOut counts the live instances that an RGD in the documents would affect but the plan does not cover.
	// Widen says how to include them, and Uncounted says why there may be more. All three are set only in a [Plan].
	LeftOut   int    `json:"leftOut,omitempty"`
	Widen     string `json:"widen,omitempty"`
	Uncounted string `json:"uncounted,omitempty"`
}

// An OwnerPath is the chain of ownership from an instance down to an object.
type OwnerPath struct {
	// Objects begins with the instance.
	Objects []ObjectRef `json:"objects"`
}

// String formats the chain, for example "WebApp/shop > Deployment/shop".
func (p *OwnerPath) String() string {
	steps := make([]string, len(p.Objects))
	for i, ref := range p.Objects {
		steps[i] = ref.String()
	}
	return strings.Join(steps, " > ")
}

// A Summary is the result of Run.
type Summary struct {
	Scope Scope
	// KroVersions lists the versions of kro that were assumed for the instances, oldest first.
	KroVersions []string
	// Each instance in the scope is counted in exactly one of these five fields.
	Ready, Suspended, Degraded, Waiting, Failed int
	// Gone counts the instances whose teardown this run finished.
	Gone int
	// HandedBack counts the instances that this run returned to kro, and Borrowed counts the instances that stay borrowed.
	HandedBack, Borrowed int
	// Left names the instances that are counted in Borrowed.
	Left []InstanceName
	// Unrestored counts the instances on which a hand-back left something of the draft's.
	Unrestored int
	// Created names those of the Unserved instances that this run has created. CreatedAllDocuments is set unless an instance in
	// the documents existed before. InstalledCRD is set if the run has installed a CRD that no RGD in the cluster defines.
	Created                           []InstanceName
	CreatedAllDocuments, InstalledCRD bool
	// Events counts the events of each type, including repeats and dropped events.
	Events map[EventType]int
	// Drift counts the changes in the Drift events, most frequent first.
	Drift []DriftCount
	// Unready lists the degraded, waiting and failed instances.
	Unready []Unready
	// Unserved counts the instances that keep kro's finalizer although no controller is known to reconcile
	// them after this run. KroMayServe is set if a kro controller may still do so.
	Unserved    int
	KroMayServe bool
	// CutShort is set if the run was cancelled before it had ended by itself, and TimedOut if the timeout was the cause.
	CutShort, TimedOut bool
	Elapsed            time.Duration
}

// An InstanceName identifies an instance. Namespace is empty if the instance is cluster-scoped.
type InstanceName struct{ Graph, Namespace, Name string }

// A DriftCount says how often one manager changed one field of a kind.
type DriftCount struct {
	// Manager is empty if it is unknown. Path is empty if the object was deleted or lost its labels.
	Manager, Kind, Path string
	Count               int
}

// Unready is an instance that has not converged, and why.
type Unready struct {
	Graph, Instance string
	State           State
	Message         string
}

// State is the state of an instance, a node or an object.
type State string

// The states.
const (
	StateReady   State = "ready"
	StateWaiting State = "waiting"
	StateDrifted State = "drifted"
	// StateDegraded means that a child reports its own failure, although kro counts the instance as ready or it is suspended.
	StateDegraded   State = "degraded"
	StateExcluded   State = "excluded"
	StateFailed     State = "failed"
	StateDeleting   State = "deleting"
	StateNotVisible State = "not visible"
	StateSuspended  State = "suspended"
	StateUnserved   State = "unserved"
	// StateUnknown is used in a [StatusPlan] when the state cannot be known before the changes are applied.
	StateUnknown State = "unknown"
)

// A Rendering is the result of Render.
type Rendering struct {
	// CRDs holds the generated CRD of each selected graph.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Instances counts the instances that were rendered.
	Instances int
	// Objects holds their children, in dependency order.
	Objects []*unstructured.Unstructured
	// Skipped lists the nodes that could not be rendered.
	Skipped []SkippedNode
	// Warnings reports the objects that an API server would reject, and the documents that no node has read.
	Warnings []Diagnostic
}

// A SkippedNode is a node that could not be rendered: it waits for a value or, if Failed is set, an expression failed.
type SkippedNode struct {
	Position
	Instance, Node string
	Failed         bool
	Message        string
}

// A GraphName holds the names by which a [Target] can select a graph in the cluster.
type GraphName struct {
	Name, Kind, Plural string
}

// A RevisionList is the result of History.
type RevisionList struct {
	Graph string `json:"graph"`
	// Revisions holds the revisions that the cluster has kept, oldest first.
	Revisions []Revision `json:"revisions"`
	// Running says how many instances run each revision, newest first. It is empty unless kro pins revisions.
	Running []RevisionCount `json:"running,omitempty"`
	// Unaccepted is set if the RGD's spec differs from the revision that kro runs.
	Unaccepted bool `json:"unaccepted,omitempty"`
}

// A Revision is a spec that kro has accepted for a graph.
type Revision struct {
	Number  int64     `json:"number"`
	Created time.Time `json:"created,omitzero"`
	InForce bool      `json:"inForce,omitempty"`
	// Change summarizes the difference from the previous revision in one line. It quotes no values.
	Change string `json:"change"`
}

// An Evaluator evaluates CEL expressions against a snapshot of one instance and its objects. It is not safe for concurrent use.
type Evaluator interface {
	// Eval returns the masked JSON value of an expression. The expression may be wrapped in ${...}.
	Eval(ctx context.Context, expression string) (any, error)
	// Members returns the names of the fields at a path such as web.status. For an empty path, it returns the variables.
	Members(ctx context.Context, path string) []string
	// OwnerPath returns the chain from the instance to the object that [Options.For] names, or only the instance without that option.
	OwnerPath() *OwnerPath
}

// A Loan says who has borrowed an instance from kro.
type Loan struct {
	By    string    `json:"by"`
	Since time.Time `json:"since"`
}

func (l Loan) String() string {
	return "borrowed by " + l.By + " since " + l.Since.UTC().Format(time.RFC3339)
}
