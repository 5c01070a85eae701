package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
)

// An outcome says what a pass left undone. The zero value means converged.
type outcome struct {
	obstacles []obstacle
	// unfinished is set if the pass could not conclude: a cache is syncing, or
	// what it read was stale. What it says of the instance is then void.
	unfinished bool
	// again asks for another pass at once, and after for one in a while.
	again bool
	after time.Duration

	suspended, gone bool
	// blocked is set if the graph cannot run, which the graph's own row says.
	blocked bool
}

func (o outcome) failed() bool { return slices.ContainsFunc(o.obstacles, obstacle.failed) }

func (o outcome) wantsRetry() bool {
	return slices.ContainsFunc(o.obstacles, func(o obstacle) bool { return o.retry })
}

// summary words the obstacles in one line, a failure before a wait.
func (o outcome) summary() string {
	return andMore(o.obstacles[max(slices.IndexFunc(o.obstacles, obstacle.failed), 0)].String(), len(o.obstacles))
}

// An echo identifies the event that one of our writes, or reads, will cause.
type echo struct {
	uid types.UID
	// version is empty for a removal.
	version string
}

// A pass brings one instance in line with its graph, or says what that would take.
type pass struct {
	subject
	// write is false for a pass that only reports.
	write bool
	// pruneDrafts lifts the guard on a draft.
	pruneDrafts bool
	emit        func(Event)
	// woken is when the first cause of this pass arrived, and edits the states
	// that children went through since the last one.
	woken time.Time
	edits []edit

	// redact removes the secrets seen so far.
	redact func(string) string
	// latest is the instance as the server last showed it, or nil if it is
	// invented. During a walk, only the holder of turn may use it.
	latest *unstructured.Unstructured
	turn   chan struct{}

	mu     sync.Mutex
	echoes map[echo]bool
	// changed holds the nodes that followed a change of their inputs.
	changed map[string]bool
	// heldOff holds the repairs that are put off, and after when the first is due.
	heldOff []obstacle
	after   time.Duration
	said    map[string]bool
}

func (p *pass) run(ctx context.Context) outcome {
	p.turn, p.trustMisses = make(chan struct{}, 1), p.write
	p.echoes, p.changed, p.said = map[echo]bool{}, map[string]bool{}, map[string]bool{}
	p.redact = keepText
	p.reader.syncing.Store(false)

	if applyset.Suspended(p.instance) { // that is how a child is taken out of an instance
		p.memory.waiveClaims()
	}

	var out outcome
	switch {
	case isDeleting(p.instance):
		out = p.teardown(ctx)
	case !p.blueprint.runnable():
		out.blocked = true
	default:
		out = p.converge(ctx)
	}
	if p.memory.unsettled.Swap(false) {
		out.again = true
	}
	if !out.unfinished && ctx.Err() == nil {
		p.conclude(out)
	}
	return out
}

func (p *pass) converge(ctx context.Context) outcome {
	if err := p.claim(ctx); err != nil {
		return p.failedWith(err)
	}
	if applyset.Suspended(p.instance) {
		p.sayOnce("suspended", Event{Type: EventWait, Reason: "Suspended", Message: "suspended by the annotation kro.run/reconcile"})
		return outcome{suspended: true}
	}
	if unstable, wait := p.memory.churn.check(&p.subject); wait > 0 {
		p.reader.keepAll()
		return outcome{obstacles: []obstacle{unstable}, after: wait}
	}
	if p.memory.churn.unstable() {
		maps.Copy(p.said, p.memory.said) // a pass between two rests is no news
	}

	// The survey sends no write. It is all that a converged instance needs, and
	// it finds a broken expression before anything is changed.
	survey := p.walk(ctx, walkOptions{visit: asForecast, speculate: !p.write, parallel: !p.write})
	p.redact = survey.Redact
	p.prefetchMembers(ctx, p.reach(survey))
	if p.reader.syncing.Load() {
		return outcome{unfinished: true}
	}
	if !p.write {
		return p.preview(ctx, survey)
	}
	return p.act(ctx, survey)
}

func (p *pass) act(ctx context.Context, survey walked) outcome {
	begun := p.latest
	stored, _ := applyset.ReadInventory(p.instance)
	w, halted := survey, survey.blocker() != nil || survey.failedWith(errTerminating)
	if !halted {
		if err := p.writeInventory(ctx, p.reach(survey)); err != nil {
			return p.failedWith(err)
		}
		p.instance = p.latest
	}

	needsApply := slices.ContainsFunc(survey.ordered, (*finding).needsApply)
	if needsApply && !halted {
		w = p.walk(ctx, walkOptions{visit: p.apply, parallel: true})
		p.redact = func(text string) string { return w.Redact(survey.Redact(text)) }
	} else {
		if needsApply { // the status must not tell of forecasts
			w = p.walk(ctx, walkOptions{visit: asItIs})
		}
		for _, f := range w.ordered {
			p.observe(f)
		}
	}
	if w.failedWith(errStale) || w.failedWith(errSyncing) || ctx.Err() != nil {
		return outcome{unfinished: true, again: w.failedWith(errStale)}
	}

	out := outcome{obstacles: w.obstacles(p.redact)}
	if halted { // what exists may not lead as far as the cause
		out.obstacles = slices.DeleteFunc(survey.obstacles(p.redact), func(o obstacle) bool { return o.reason == "NotReady" })
	} else if err := p.tidy(ctx, w, stored, &out); err != nil {
		return p.failedWith(err)
	}
	if err := p.writeStatus(ctx, w, &out); errors.Is(err, errStale) {
		return p.failedWith(err)
	} else if err != nil {
		out.obstacles = append(out.obstacles, p.failedWith(err).obstacles...)
	}

	p.memory.churn.note(&p.subject, p.changed)
	out.again = out.again || p.blueprint.graph.ReadsOwnMetadata() && p.latest != begun
	out.obstacles, out.after = append(out.obstacles, p.heldOff...), p.after
	p.noteReady(out, len(w.ordered))
	return out
}

// failedWith ends a pass on an error that concerns the instance as a whole.
func (p *pass) failedWith(err error) outcome {
	p.reader.keepAll()
	if errors.Is(err, errStale) || errors.Is(err, errSyncing) {
		return outcome{unfinished: true, again: errors.Is(err, errStale)}
	}
	o := failure(err, p.redact)
	o.retry = o.retry || p.schemaSettling(p.blueprint.instanceKind())
	return outcome{obstacles: []obstacle{o}}
}

// conclude reports the obstacles, and drops what the pass no longer needed.
func (p *pass) conclude(out outcome) {
	for _, o := range out.obstacles {
		event := Event{Type: o.kind, Node: o.node, Object: o.object, Reason: o.reason, Message: o.message}
		switch {
		case o.shown:
		case o.retry: // the repeats fold
			event.Message += "; will retry"
			p.report(event)
		case o.kind == EventError:
			event.Message += "; waiting for a change"
			p.sayOnce(o.String(), event)
		case o.cause != "":
			p.sayOnce(o.node+o.cause, event)
		default:
			p.sayOnce(o.String(), event)
		}
	}
	p.memory.said = p.said
	if slices.ContainsFunc(out.obstacles, func(o obstacle) bool { return !o.drift }) || out.suspended || out.blocked {
		p.markBusy()
	}
	if !p.reader.syncing.Load() {
		p.reader.sweep()
	}
}

func (p *pass) markBusy() {
	if p.memory.busySince.IsZero() {
		p.memory.busySince = p.woken
	}
}

// noteReady reports that the instance converged, unless it never stopped being ready.
func (p *pass) noteReady(out outcome, resources int) {
	if len(p.changed) > 0 {
		p.markBusy()
	}
	if len(out.obstacles) > 0 || out.again || p.memory.busySince.IsZero() || len(p.changed) > 0 && p.memory.churn.unstable() {
		return
	}
	p.report(Event{Type: EventReady, Reason: "Converged", Message: fmt.Sprintf("%s in %s", count(resources, "resource"), since(p.memory.busySince))})
	p.memory.busySince = time.Time{}
}

func (p *pass) report(event Event) {
	event.Graph, event.Instance = p.blueprint.Name, p.key.String()
	p.emit(event)
}

// sayOnce reports an event unless the last pass had the same cause for it.
func (p *pass) sayOnce(cause string, event Event) {
	p.mu.Lock()
	p.said[cause] = true
	p.mu.Unlock()
	if !p.memory.said[cause] {
		p.report(event)
	}
}

// record puts the server's reply into the caches, where it wakes everyone but us.
func (p *pass) record(kind *kinds.Kind, object *unstructured.Unstructured) {
	p.expect(echo{object.GetUID(), versionOf(object)})
	p.hub.Record(kind.Resource(), object)
}

func (p *pass) recordGone(kind *kinds.Kind, object *unstructured.Unstructured) {
	p.expect(echo{uid: object.GetUID()})
	p.hub.Forget(kind.Resource(), object)
}

func (p *pass) expect(e echo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.echoes[e] = true
}

// reread asks the server about an object whose cached copy, if any, proved stale.
func (p *pass) reread(ctx context.Context, kind *kinds.Kind, key objectKey, cached *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := p.client.Get(ctx, key.at(kind))
	if err != nil {
		return nil, err
	}
	if cached != nil && (live == nil || live.GetUID() != cached.GetUID()) {
		p.recordGone(kind, cached)
	}
	if live != nil {
		p.record(kind, live)
	}
	return live, nil
}

func (p *pass) noteChanged(node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changed[node] = true
}

// since words the time that has passed, to about two digits.
func since(start time.Time) string {
	return rounded(time.Since(start))
}

func rounded(d time.Duration) string {
	switch {
	case d < time.Second:
		return max(d, time.Millisecond).Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
