package api

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The defaults for options that are zero.
const (
	DefaultConcurrency     = 16
	DefaultCostLimit       = 10_000_000
	DefaultCollectionLimit = 1000
)

// Options select graphs and instances. All commands share them.
type Options struct {
	// Documents is the user's input. Its RGDs take the place of the cluster's, its CRDs supply schemas, and its instances are selected.
	Documents []Document
	// Targets names the graphs to select. With no targets and no documents, the cluster's only RGD is selected.
	Targets []Target
	// AllGraphs selects every RGD in the cluster.
	AllGraphs bool
	// AllInstances selects the live instances as well as the instances in Documents.
	AllInstances bool
	// For names an object in Namespace as KIND/NAME, with any name for the kind that kubectl accepts. It selects the nearest
	// instance that owns the object, directly or through owner references, or else the object itself if it is an instance.
	For string

	// Namespace is where instances are selected, and the default for instances in Documents. Empty means "default".
	Namespace string
	// EnforceNamespace makes it an error for an instance in Documents to name another namespace.
	EnforceNamespace bool
	AllNamespaces    bool
	// Selector filters instances by label. Nil selects all instances.
	Selector labels.Selector
	// Only, if not nil, narrows the selection to the instances with these names, each as namespace/name. They need not exist.
	Only sets.Set[string]

	// KroVersion is the version of kro to behave as. If it is empty or "auto", the version is detected for each instance.
	KroVersion string
	// KroUser, if it has a name, is whom kro runs as. Otherwise that is looked up through kro's Lease.
	KroUser Subject

	Limits Limits
	// Concurrency is the maximum number of requests in flight, not counting watches.
	Concurrency int
	ShowSecrets bool
	// Warn receives each distinct warning once. It may be nil, and is never called concurrently.
	Warn func(Diagnostic)
}

// A Target selects a graph and, optionally, one of its instances. Graph is the name of an RGD, or the
// kind, plural or short name that it defines, in any letter case.
type Target struct {
	Graph    string
	Instance string
}

// Limits bound the work that one instance can cause.
type Limits struct {
	// Cost is the maximum CEL cost of one evaluation of one expression.
	Cost uint64
	// Collection is the maximum number of objects that one forEach may produce.
	Collection int
}

// Policy says how Run learns of changes to children.
type Policy string

// The policies. An empty Policy means PolicyReactive.
const (
	PolicyReactive Policy = "reactive"
	PolicyPeriodic Policy = "periodic"
)

// RunOptions configure Run.
type RunOptions struct {
	Options

	// Apply lets the run write. Without it, only GET requests are sent.
	Apply bool
	// Once ends the run when it can make no more progress by itself. With Wait, the run continues until
	// every instance is ready. Timeout limits a run with Once.
	Once    bool
	Wait    bool
	Timeout time.Duration
	// ShutdownTimeout is how long running passes may take to finish after the context ends.
	ShutdownTimeout time.Duration

	Policy Policy
	// Resync requeues every instance at this interval. Zero means never, which is an error with PolicyPeriodic.
	Resync time.Duration

	// Force writes even if a kro controller is running, or may be. With Borrow or HandBack, it overrides another user's loan or
	// suspension, and lets a draft make changes that no hand-back can undo.
	Force bool
	// TakeOwnership adopts an object even if Helm, Argo CD, Flux or a controller manages it.
	TakeOwnership bool
	// ForceConflicts takes over fields from other field managers when the instances in Documents are applied.
	ForceConflicts bool
	// UpdateCRD lets a draft change its CRD, and Prune lets it delete children. A draft is an RGD in
	// Documents that differs from the revision in force.
	UpdateCRD bool
	Prune     bool

	// Borrow suspends the selected instances for kro, and reconciles them in its place. They are handed back when the run ends,
	// unless Keep is set. HandBack only hands back instances that an earlier run borrowed. Borrow and HandBack need Apply.
	Borrow, Keep, HandBack bool
	// Delete, if set, deletes the selected instances. Without Apply, the run only reports what would be deleted.
	Delete *Deletion

	// Election, if set, enables leader election: the run waits until it holds a Lease. It needs Apply.
	Election *Election

	// Reloads, if set, delivers the input again whenever it changes.
	Reloads <-chan Reload
	// Outdated, if set, reports whether the files have changed since Documents was read. See [Reload.Outdated].
	Outdated func() bool
	// Begin, if set, is called once before the first event, from the goroutine that calls Emit.
	Begin func(Outline)
	// Emit receives the events in order, from one goroutine. If it falls far behind, events are dropped
	// and an Error event reports how many. If it returns an error, the run stops and returns that error.
	Emit func(Event) error
}

// A Deletion says how instances are deleted. Deleting an instance does not need its RGD.
type Deletion struct {
	// Orphan keeps the children, and removes the instance's labels from them.
	Orphan bool
	// CRD also deletes each selected graph's CRD, if this plugin installed it and no instance or RGD needs it.
	CRD bool
}

// An Election names the Lease that replicas compete for.
type Election struct {
	Namespace string
	// Name is the Lease's name. If it is empty, names are derived from the options, with one Lease for each graph in the documents.
	Name string
	// LeaseDuration is how long a standby waits for a leader that has stopped renewing. Zero means 15 s.
	LeaseDuration time.Duration
}

// A Reload is the whole input after a change, or the error from reading it.
type Reload struct {
	Documents []Document
	Err       error
	// Provisional is set if a file may be only partly written. Nothing is pruned until a reload that is not provisional follows.
	Provisional bool
	// Outdated, if set, reports whether the input has changed again, so that another reload will follow.
	// It is called before pruning, and must be safe for concurrent use.
	Outdated func() bool
}

// DiffOptions configure Diff.
type DiffOptions struct {
	Options

	// Base, if set, is the input before the change. What it has and Documents lack is planned as removed.
	Base *Base
	// By says whose actions to predict. If it is empty, that is kro for each graph that the cluster stores, and in a plan without a cluster.
	By Actor
	// Merged says that a GitOps tool will apply Documents, so that the cluster will store their new RGDs too. Base implies it.
	Merged bool

	// Local compares objects locally, and sends no dry runs.
	Local bool
	// Explain fills in [Change.Origin], and ShowForeign [ObjectPlan.Foreign].
	Explain     bool
	ShowForeign bool
	// Causes, if not empty, limits the plan to changes with these causes. Changes with an unknown cause are always included.
	Causes []Cause
	// Revision, if not 0, plans a rollback of the single selected graph to that revision.
	Revision int64
	// Promote, if not 0, plans pinning each selected instance to that revision.
	Promote int64
	// Progress, if set, is called after each instance is planned. It is never called concurrently.
	Progress func(done, total int)
}

// IsMerge reports whether the documents are known to be applied by a GitOps tool.
func (o DiffOptions) IsMerge() bool { return o.Merged || o.Base != nil }

// A Base is the user's input as it was before a change.
type Base struct {
	Documents []Document
	// Unreadable holds the errors of the files that could not be read or built.
	Unreadable []Diagnostic
	// Nearby holds the documents of deleted files beside or below the paths that were read. It may repeat some of Documents.
	Nearby []Document
}

// An Actor is a reconciler whose actions a [Plan] predicts.
type Actor string

// The actors.
const (
	ActorKro       Actor = "kro"
	ActorReconcile Actor = "reconcile"
)

// A Subject is a user of the API server, as RBAC sees it.
type Subject struct {
	User   string
	Groups []string
}

// WithDefaults returns o with the defaults in place of zero values.
func WithDefaults(o Options) Options {
	o.Namespace = cmp.Or(o.Namespace, metav1.NamespaceDefault)
	o.Concurrency = cmp.Or(max(o.Concurrency, 0), DefaultConcurrency)
	o.Limits.Cost = cmp.Or(o.Limits.Cost, DefaultCostLimit)
	o.Limits.Collection = cmp.Or(o.Limits.Collection, DefaultCollectionLimit)
	if o.Selector == nil {
		o.Selector = labels.Everything()
	}
	return o
}
