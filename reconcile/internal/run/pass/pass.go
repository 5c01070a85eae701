// Package pass reconciles one instance once, like a controller's Reconcile method. It carries out the instance's assessment or,
// in a read-only run, reports what it would do. It adds what only a run knows: the server's replies, and what earlier passes saw.
package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
)

// A Request is the input of one pass.
type Request struct {
	Env
	Target
	Trigger
	// Subscriptions and Memory last from one pass to the next. The pass owns them until it returns.
	Subscriptions *cluster.Subscriptions
	Memory        *Memory
}

// An Env is what the passes over all instances of a graph share.
type Env struct {
	Session  *cluster.Session
	Snapshot *snapshot.Snapshot
	// Compiled is the graph. If the snapshot no longer has it, a borrowed instance keeps the graph of its last pass.
	Compiled *definition.Compiled
	Emit     func(api.Event)
	// AwaitsRollouts is set if the run goes on until every workload has finished its rollout.
	AwaitsRollouts bool
	// SendsDryRuns lets a pass that may not write ask the server whether a difference is a webhook's doing.
	SendsDryRuns bool
	// Borrowed, if set, indexes the members of the instances that the run hands back together.
	Borrowed *cluster.MemberIndex
}

// A Target is the instance that a pass reconciles.
type Target struct {
	Key object.Key
	// Live is the instance in the cluster. Document is the instance from the user's files, which a read-only pass
	// merges over Live. If both are nil, the pass only cleans up after an instance that is gone.
	Live, Document *unstructured.Unstructured
	// Ended is the instance from the last delete event for this key, or nil.
	Ended *unstructured.Unstructured
	// Cached returns the instance as the caches have it at the time of the call, or nil.
	Cached func() *unstructured.Unstructured
	// PlanDeletion is set if Live is one of the instances that the run was asked to delete.
	PlanDeletion bool
	// IsNested is set if the instance is a child of another instance that the run has looked into.
	IsNested bool
}

// A Trigger is what has happened to an instance since its last pass.
type Trigger struct {
	// Woken is when the first cause of this pass arrived.
	Woken time.Time
	Edits []Edit
	// RetryRefused retries the applies that failed with a permanent error.
	RetryRefused bool
}

// A Result is the state of an instance after a pass, and when it needs another.
type Result struct {
	// KroVersion is the version of kro that was assumed.
	KroVersion *dialect.Dialect
	Phase      assess.Phase
	Verdict    assess.Verdict
	// Unfinished is set if the pass stopped early, because a cache was syncing or stale. Ignore Phase and Verdict then.
	Unfinished bool
	Requeue    Requeue
	Effects    Effects
}

// A Requeue says when an instance needs its next pass. With the zero value, it waits for a watch event.
type Requeue struct {
	// Now asks for a pass at once, and After for a pass after that delay. Awaited keeps the run from ending before then.
	Now     bool
	After   time.Duration
	Awaited bool
	// OnSync is set if a cache is syncing, and will requeue the instance. OnReload is set if the RGD has changed,
	// and the supervisor has yet to load it.
	OnSync, OnReload bool
}

// Effects are what a pass did in the cluster, as far as the scheduler needs to know.
type Effects struct {
	// Echoes identifies the watch events that the pass caused itself, which need no further pass.
	Echoes *once.Set[Echo]
	// Unanswered is the resourceVersion precondition of a write to the instance that got no answer. Any update
	// of that version needs a pass, because it may be that write.
	Unanswered string
	// HasFinalizer is set if the instance has kro's finalizer afterwards.
	HasFinalizer bool
	// ToreDown is set if the pass finished a teardown.
	ToreDown bool
	Return   Return
}

// NotConverging returns the verdict for an instance that has requeued itself more than [MaxImmediateRequeues] times in a row.
func NotConverging() assess.Verdict {
	return assess.VerdictOf(assess.Converging, assess.Obstacles{{Type: api.EventError, Reason: assess.ReasonRequestFailed, Message: staleMessage, Retry: assess.RetrySoon}})
}

// An outcome is the result of part of a pass, before its obstacles have been reported.
type outcome struct {
	obstacles assess.Obstacles
	// pending holds more obstacles, which have already been reported in events of their own.
	pending                     []pending
	health                      assess.Findings
	unfinished, again, outdated bool
	after                       time.Duration
	toreDown                    bool
	returned                    Return
}

// reasons returns everything that keeps the instance from being ready.
func (out outcome) reasons() assess.Obstacles {
	reasons := slices.Clone(out.obstacles)
	for _, action := range out.pending {
		reasons = append(reasons, action.obstacle)
	}
	return reasons
}

// A pending action is needed but was not taken, because the run is read-only or is backing off.
type pending struct {
	obstacle assess.Obstacle
	// repair is set if the action only undoes drift. After such an action, no new Ready event is emitted.
	repair bool
}

type pass struct {
	request  Request
	grant    snapshot.Grant
	instance assess.Instance
	// isDraft is set if the graph is a draft for this instance. refusal, if set, says why the pass may not run it.
	isDraft bool
	refusal error
	// inForce is the graph that kro runs for the instance's kind.
	inForce  *definition.Compiled
	reader   *cluster.Reader
	journal  *journal
	recorder *recorder
	writer   *instanceWriter
	// mask hides the secrets seen so far.
	mask mask.Mask
	// wakeIn, if set, requeues the instance after that delay, and keeps the run from ending before then.
	wakeIn time.Duration
}

// Run makes one pass over an instance. Errors are returned as obstacles in the result's verdict.
func Run(ctx context.Context, r Request) Result {
	if r.RetryRefused {
		r.Memory.children.forgetRefusals()
	}
	p := newPass(ctx, r)
	ctx, releaseWarnings := kube.HoldWarnings(ctx)
	defer func() { releaseWarnings(p.mask.Text) }()
	if applyset.Suspended(p.instance.Object) && !loan.IsLentTo(p.instance.Object, p.instance.Borrower) { // users suspend an instance to take a child out of it
		r.Memory.children.disableReclaim()
	}

	phase := p.instance.Phase()
	if r.Live == nil && r.Document == nil {
		phase = assess.Finalized
	}
	retracted := p.retract(ctx, assess.Cached)
	var out outcome
	switch err := p.writer.checkUnanswered(ctx, r.Memory.unanswered); {
	case err != nil:
		out = p.failedWith(err)
	case retracted.unfinished:
		out.unfinished = true
	case p.grant.Mode == mode.Borrow:
		out, phase = p.serveBorrowed(ctx)
	case p.grant.Mode == mode.Delete, p.grant.Mode == mode.Orphan:
		out, phase = p.deleteInstance(ctx)
	case p.grant.Mode == mode.HandBack && r.Live != nil:
		out, phase = p.returnLoan(ctx), assess.Suspended
	case phase == assess.TearingDown:
		out = p.tearDown(ctx)
	case phase == assess.Converging, phase == assess.Suspended:
		out = p.converge(ctx, phase)
	case phase == assess.Blocked:
		out = p.serveBlocked(ctx)
	case r.Live == nil && r.Document == nil:
		out = p.forget()
	}
	if phase == assess.Converging || phase == assess.Suspended {
		out.obstacles = append(out.obstacles, p.definitionObstacles()...)
	}
	if p.wakeIn > 0 {
		out.after = min(cmp.Or(out.after, p.wakeIn), p.wakeIn)
	}
	out.obstacles, out.after = append(out.obstacles, retracted.obstacles...), cmp.Or(out.after, retracted.after)
	if r.Live != nil {
		r.Memory.creates.close(r.Live.GetUID(), p.writer.lastAlive.Load(), &r.Memory.children)
	}
	r.Memory.unanswered = p.writer.unanswered
	if out.toreDown {
		phase = assess.Finalized
	}
	if !out.unfinished && ctx.Err() == nil {
		p.conclude(phase, out)
	}

	return Result{
		KroVersion: p.instance.Compiled.KroVersion, Phase: phase, Verdict: assess.VerdictOf(phase, out.reasons()).WithHealth(out.health), Unfinished: out.unfinished,
		Requeue: Requeue{Now: out.again || p.reader.Missed(), After: out.after, Awaited: p.wakeIn > 0, OnSync: p.reader.Syncing(), OnReload: out.outdated},
		Effects: Effects{
			Echoes: p.recorder.echoes, Unanswered: p.writer.unanswered, ToreDown: out.toreDown, Return: out.returned,
			HasFinalizer: r.Live != nil && object.HasFinalizer(p.writer.latest) && !out.toreDown,
		},
	}
}

func newPass(ctx context.Context, r Request) *pass {
	inForce := cmp.Or(r.Snapshot.InForce[r.Key.Kind], r.Compiled)
	r.Compiled = r.Session.For(ctx, r.Compiled, cmp.Or(r.Live, r.Document, r.Ended, object.Wrap(map[string]any{})))
	if r.Snapshot.Allowed.Mode.TakesLoans && r.Compiled.Newest().Definition.FromFile { // a loan tries the file, whatever the instance is pinned to
		r.Compiled = r.Compiled.Promoted()
	}
	rgd := r.Compiled
	p := &pass{request: r, grant: r.Snapshot.Grant(rgd.Newest()), inForce: inForce, reader: r.Session.Reader(rgd, r.Snapshot.Informers, r.Subscriptions)}
	p.reader.Unfamiliar = r.Memory.unfamiliar
	for _, edit := range r.Edits {
		r.Memory.noteSecrets(assess.SecretsIn(edit.Object))
	}
	p.instance = assess.Instance{
		Object: r.Live, Compiled: rgd, Store: p.reader, Existence: assess.ExistenceOf(r.Live), BaseMask: r.Session.Mask,
		Recall: &r.Memory.children, Known: r.Memory.known(), Secrets: r.Memory.secrets, Borrower: p.grant.Borrower.Run,
	}
	if r.Document != nil {
		p.instance.Object = assess.ForecastInstance(rgd, r.Document, r.Live)
	}
	p.instance.Object = cmp.Or(p.instance.Object, r.Ended, object.Wrap(map[string]any{}))
	p.mask = p.instance.Mask(ctx)
	p.limitWrites()

	p.journal = newJournal(r)
	p.recorder = &recorder{client: r.Session.Client, hub: r.Session.Hub, echoes: &once.Set[Echo]{}}
	p.writer = &instanceWriter{
		recorder: p.recorder, catalog: r.Session.Catalog, compiled: rgd, kind: rgd.Definition.InstanceKind(),
		key: r.Key, applySet: r.Key.ApplySet(), latest: r.Live, turn: make(chan struct{}, 1),
	}
	return p
}

// forget requeues an instance that is gone, so that the scheduler drops its entry, unless its memory is still needed.
func (p *pass) forget() outcome { return outcome{again: !p.request.Memory.OutlastsInstance()} }

// collectSecrets adds the secrets that an assessment has seen so far to the pass's mask and memory.
func (p *pass) collectSecrets(a *assess.Assessment) {
	p.mask = a.Mask
	p.request.Memory.noteSecrets(a.Secrets)
}

// failedWith ends a pass on an error that concerns the instance as a whole.
func (p *pass) failedWith(err error) outcome {
	p.request.Subscriptions.KeepAll()
	if stale, outdated := errors.Is(err, errStale), errors.Is(err, errOutdated); stale || outdated || errors.Is(err, assess.ErrSyncing) || errors.Is(err, errStopped) {
		return outcome{unfinished: true, again: stale, outdated: outdated}
	}
	o := assess.Failure(err, p.mask)
	if p.request.Session.Catalog.SchemaSettling(p.writer.kind) {
		o.Retry = max(o.Retry, assess.RetrySoon)
	}
	return outcome{obstacles: assess.Obstacles{o}}
}

// conclude reports the obstacles, and closes the subscriptions that the pass did not use.
func (p *pass) conclude(phase assess.Phase, out outcome) {
	for _, o := range out.obstacles {
		p.journal.reportObstacle(o)
	}
	p.request.Memory.reported = p.journal.events.Causes()
	moreThanRepairs := slices.ContainsFunc(out.pending, func(action pending) bool { return !action.repair })
	if len(out.obstacles) > 0 || moreThanRepairs || phase == assess.Suspended || phase == assess.Blocked {
		p.request.Memory.markBusy(p.request.Woken)
	}
	if !p.reader.Syncing() {
		p.request.Subscriptions.Sweep()
	}
}
