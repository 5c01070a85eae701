package pass

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

const (
	// quiet is longer than kro rests between the passes of an instance that has work left.
	quiet = 4 * time.Second
	// acknowledgementPatience takes its place where kro should answer, and may only be slow.
	acknowledgementPatience = 15 * time.Second
	// longAgo is longer than any request of a pass that began before a loan can take.
	longAgo = time.Minute
)

// An acknowledgement is the wait for kro to let go of an instance. A pass that is
// under way when it is suspended goes on writing.
type acknowledgement struct {
	done bool
	// isMute says that the status cannot tell: it showed a suspension before this one, or this one is not new.
	isMute   bool
	provoked bool
	// writes is a digest of what kro has written, which has stood since then.
	writes uint64
	since  time.Time
}

// newAcknowledgement takes the instance before the loan, and when an earlier loan that is in force began.
func newAcknowledgement(live *unstructured.Unstructured, lentSince time.Time) acknowledgement {
	suspended, shown := applyset.Suspended(live), loan.ShowsSuspension(live)
	return acknowledgement{done: suspended && (shown || !lentSince.IsZero() && time.Since(lentSince) > longAgo), isMute: suspended || shown}
}

// awaitKro reports whether kro writes to the instance's children no more.
func (p *pass) awaitKro(ctx context.Context) (_ outcome, done bool) {
	wait, instance, rgd := &p.request.Memory.loan.wait, p.writer.latest, p.instance.Compiled
	end := func(reason, message string) (outcome, bool) {
		wait.done = true
		p.journal.events.Emit(api.Event{Type: api.EventBorrow, Object: object.Ref(instance), Reason: reason, Message: message})
		return outcome{}, true
	}
	if wait.done {
		return outcome{}, true
	} else if !wait.isMute && loan.ShowsSuspension(instance) {
		return end("Acknowledged", "kro has acknowledged the suspension")
	}

	due := p.instance.Assess(ctx, assess.ForReconcile(nil))
	members := due.Removal(ctx, assess.Cached)
	p.collectSecrets(due)
	if p.reader.Syncing() {
		return outcome{unfinished: true}, false
	}
	// Where nothing is to be written, not even this is.
	if !rgd.KroVersion.AcknowledgesAtOnce && !wait.provoked && len(members.Members) > 0 && (due.Walk != nil && len(due.Due()) > 0 || members.HasUnwanted()) {
		if err := p.provoke(ctx, members.Members); err != nil {
			return p.failedWith(err), false
		}
		wait.provoked = true
	}
	if writes := krosWrites(instance, members.Members); writes != wait.writes {
		wait.writes, wait.since = writes, time.Now()
	}

	patience, verdict := acknowledgementPatience, "kro has not acknowledged, and may not be running"
	hasOwnConditions := p.inForce.Graph != nil && p.inForce.Graph.HasConditions()
	if wait.isMute || !rgd.KroVersion.AcknowledgesAtOnce && (!wait.provoked || hasOwnConditions) {
		patience, verdict = quiet, "no acknowledgement can be had"
	}
	rest := patience - time.Since(wait.since)
	if rest <= 0 {
		return end("Quiet", verdict+"; it has been quiet for "+phrase.Duration(patience))
	}
	p.wakeIn = rest
	return outcome{obstacles: assess.Obstacles{{
		Type: api.EventWait, Reason: assess.ReasonAwaitingKro, Object: object.Ref(instance), Message: "for kro to finish any pass that is under way",
	}}}, false
}

func krosWrites(instance *unstructured.Unstructured, members []assess.Member) uint64 {
	inventory, _ := applyset.Annotation(instance, applyset.AnnotationKinds)
	writes := map[string]uint64{"status": object.Digest(instance.Object["status"]), "inventory": object.Digest(inventory)}
	for _, m := range members {
		applied := object.LastWriteBy(m.Live, applyset.ChildManager)
		writes[string(m.Live.GetUID())] = object.Digest([]time.Time{applied, object.DeletionBegan(m.Live)})
	}
	return object.Digest(writes)
}

// provoke gives kro the event on a child that it needs to look at the instance. It claims a label
// with the value that it has, and lets go of it again: only managedFields change, which no controller acts on.
func (p *pass) provoke(ctx context.Context, members []assess.Member) error {
	m := members[max(slices.IndexFunc(members, func(m assess.Member) bool { return m.Live.GetGeneration() == 0 && !object.IsDeleting(m.Live) }), 0)]
	nothing := object.MetadataPath("uid").With(object.Identity(m.Live).Object, string(m.Live.GetUID()))
	claim := object.WithLabels(nothing, map[string]string{applyset.LabelPartOf: p.writer.applySet})
	for _, content := range []map[string]any{claim, nothing} {
		reply, err := p.recorder.client.Apply(context.WithoutCancel(ctx), cluster.At(m.Kind, m.Key()), content, kube.WriteOptions{Manager: applyset.LoanManager})
		if err != nil {
			return err
		}
		p.recorder.record(m.Kind, reply)
	}
	p.journal.events.Emit(api.Event{Type: api.EventBorrow, Node: m.Node(), Object: m.Ref(), Reason: "Provoked", Message: "touched, as this kro acknowledges only when a child changes"})
	return nil
}
