package api

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Defaults for the options that are left zero.
const (
	DefaultConcurrency     = 16
	DefaultCostLimit       = 10_000_000
	DefaultCollectionLimit = 1000
)

// Options choose graphs and instances.
type Options struct {
	// Documents is the user's input. Its definitions stand in for the
	// cluster's, its CRDs supply schemas and its instances are the selection.
	Documents []Document
	// Targets names graphs. With no targets and no documents, the cluster's
	// only definition is chosen.
	Targets []Target
	// AllGraphs chooses every definition in the cluster.
	AllGraphs bool
	// AllInstances selects live instances beside those in Documents.
	AllInstances bool
	// For names an object in Namespace as KIND/NAME, in any of kubectl's spellings. It selects the
	// nearest instance that the object is a child of, lies below by owner references, or is.
	For string

	// Namespace holds the selected instances, and is given to those in
	// Documents that have none. Empty means "default".
	Namespace string
	// EnforceNamespace refuses a document's instance from another namespace.
	EnforceNamespace bool
	AllNamespaces    bool
	// Selector narrows instances by label. Nil selects all.
	Selector labels.Selector

	// KroVersion names the release of kro to behave as. Empty, or "auto", tells it for each instance.
	KroVersion string

	Limits Limits
	// Concurrency bounds the requests in flight, watches aside.
	Concurrency int
	ShowSecrets bool
	// Warn receives each distinct warning once. It may be nil, and is never
	// called concurrently.
	Warn func(Diagnostic)
}

// A Target is a graph and, optionally, one of its instances. Graph is a
// definition's name or its kind, plural or short name, in any letter case.
type Target struct {
	Graph    string
	Instance string
}

// Limits bound the work that one instance can cause.
type Limits struct {
	// Cost is the CEL cost of one evaluation of one expression.
	Cost uint64
	// Collection is the number of members of one forEach.
	Collection int
}

// Policy says how Run learns of changes to children.
type Policy string

// The policies. The zero value is reactive.
const (
	PolicyReactive Policy = "reactive"
	PolicyPeriodic Policy = "periodic"
)

// RunOptions configure Run.
type RunOptions struct {
	Options

	// Apply lets the run write. Without it, only GET requests are sent.
	Apply bool
	// Once ends the run when nothing more can be done without someone else.
	// With Wait it goes on until every instance is ready. Timeout bounds both.
	Once    bool
	Wait    bool
	Timeout time.Duration
	// ShutdownTimeout is how long running passes get once the context ends.
	ShutdownTimeout time.Duration

	Policy Policy
	// Resync requeues every instance at this interval. Zero means never, which
	// PolicyPeriodic refuses.
	Resync time.Duration

	// Force runs beside a live kro controller. With Borrow or HandBack, it overrules another user's hold on an instance.
	Force bool
	// ForceConflicts takes fields of the documents' instances from other managers.
	ForceConflicts bool
	// UpdateCRD and Prune lift the guards on a draft: a definition in Documents
	// that differs from the cluster's.
	UpdateCRD bool
	Prune     bool

	// Borrow suspends the selected instances for kro and serves them. They are handed back
	// at the end, unless Keep is set. HandBack does only that. Each needs Apply.
	Borrow, Keep, HandBack bool
	// Delete, if set, has the run delete the selected instances, or without Apply report what that takes.
	Delete *Deletion

	// Election, if set, makes the run wait until it holds a Lease. It needs Apply.
	Election *Election

	// Reloads, if set, delivers the input again whenever it changes.
	Reloads <-chan Reload
	// Outdated is as in [Reload], for Documents.
	Outdated func() bool
	// Begin, if set, is called once before the first event, from the same goroutine.
	Begin func(Outline)
	// Emit receives events in order, from one goroutine. If it falls far
	// behind, events are dropped and an Error event counts them. An error from
	// it stops the run, which returns that error.
	Emit func(Event) error
}

// A Deletion says how instances are deleted. It needs no definition.
type Deletion struct {
	// Orphan keeps the children, without the instance's labels.
	Orphan bool
	// CRD also removes each chosen graph's CRD, if this plugin installed it and nothing needs it.
	CRD bool
}

// An Election names the Lease that replicas compete for.
type Election struct {
	Namespace string
	// Name, if empty, is derived from the options, and there is a Lease for each graph in the documents.
	Name string
	// LeaseDuration is how long a standby waits for a silent leader. Zero means 15 s.
	LeaseDuration time.Duration
}

// A Reload is the whole input after a change, or why it cannot be read.
type Reload struct {
	Documents []Document
	Err       error
	// Provisional says that the input may be half written. Nothing is pruned by
	// it: a reload that is not provisional must follow.
	Provisional bool
	// Outdated, if set, reports whether the input has changed again, so that another
	// reload is on its way. It is asked before pruning, by several goroutines at once.
	Outdated func() bool
}

// DiffOptions configure Diff.
type DiffOptions struct {
	Options

	// Local sends no dry run.
	Local bool
	// Explain fills in [Change.Origin], and ShowForeign [ObjectPlan.Foreign].
	Explain     bool
	ShowForeign bool
	// Causes, if there are any, narrows the plan to them, and to what has none that can be told.
	Causes []Cause
	// Revision, if not 0, plans a return to that revision of the one chosen graph.
	Revision int64
	// Progress, if set, is told of each planned instance, never concurrently.
	Progress func(done, total int)
}

// WithDefaults fills in the options that are left zero.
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
