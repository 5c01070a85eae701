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
	// quiet is longer than kro waits between the passes of an instance that has work left.
	quiet = 4 * time.Second
	// acknowledgementPatience replaces quiet when kro is expected to acknowledge, and may only be slow.
	acknowledgementPatience = 15 * time.Second
	// longAgo is longer than any request can take that kro sent before the loan began.
	longAgo = time.Minute
)

// An acknowledgement tracks the wait for kro to stop writing. A pass of kro's that began before the suspension keeps writing.
type acknowledgement struct {
	done bool
	// statusAmbiguous is set if the status cannot serve as kro's acknowledgement: it already showed a suspension, or the suspension is not new.
	statusAmbiguous bool
	provoked        bool
	// writes is a digest of what kro has written, and since is when that digest last changed.
	writes uint64
	since  time.Time
}

// newAcknowledgement starts the wait. Live is the instance before the loan, and lentSince is when a
// loan that is still in force began.
func newAcknowledgement(live *unstructured.Unstructured, lentSince time.Time) acknowledgement {
	suspended, shown := applyset.Suspended(live), loan.ShowsSuspension(live)
	return acknowledgement{done: suspended && (shown || !lentSince.IsZero() && time.Since(lentSince) > longAgo), statusAmbiguous: suspended || shown}
}

// awaitKro reports whether kro has stopped writing to the instance's children.
func (p *pass) awaitKro(ctx context.Context) (_ outcome, done bool) {
	wait, instance, rgd := &p.request.Memory.loan.wait, p.writer.latest, p.instance.Compiled
	end := func(reason, message string) (outcome, bool) {
		wait.done = true
		p.journal.events.Emit(api.Event{Type: api.EventBorrow, Object: object.Ref(instance), Reason: reason, Message: message})
		return outcome{}, true
	}
	if wait.done {
		return outcome{}, true
	} else if !wait.statusAmbiguous && loan.ShowsSuspension(instance) {
		return end("Acknowledged", "kro has acknowledged the suspension")
	}

	due := p.instance.Assess(ctx, assess.ForReconcile())
	members := due.Removal(ctx, assess.Cached)
	p.collectSecrets(due)
	if p.reader.Syncing() {
		return outcome{unfinished: true}, false
	}
	// Provoking kro is a write, so it is skipped if the run has nothing else to write.
	if !rgd.KroVersion.AcknowledgesAtOnce && !wait.provoked && len(members.Members) > 0 && (due.Walk != nil && len(due.Due()) > 0 || members.HasUnwanted()) {
		if err := p.provoke(ctx, members.Members); err != nil {
			return p.failedWith(err), false
		}
		wait.provoked = true
	}
	if writes := digestKroWrites(instance, members.Members); writes != wait.writes {
		wait.writes, wait.since = writes, time.Now()
	}

	patience, verdict := acknowledgementPatience, "kro has not acknowledged the suspension, and might not be running"
	inForce := p.underKro(instance).Compiled.Graph
	isHidden := rgd.KroVersion.HidesSuspension && inForce != nil && inForce.HasConditions()
	if wait.statusAmbiguous || isHidden || !rgd.KroVersion.AcknowledgesAtOnce && !wait.provoked {
		patience, verdict = quiet, "kro cannot acknowledge the suspension of this instance"
	}
	rest := patience - time.Since(wait.since)
	if rest <= 0 {
		return end("Quiet", verdict+"; continuing, because kro has written nothing for "+phrase.Duration(patience))
	}
	p.wakeIn = rest
	return outcome{obstacles: assess.Obstacles{{
		Type: api.EventWait, Reason: assess.ReasonAwaitingKro, Object: object.Ref(instance), Message: "waiting for kro to finish any reconcile in progress",
	}}}, false
}

func digestKroWrites(instance *unstructured.Unstructured, members []assess.Member) uint64 {
	inventory, _ := applyset.Annotation(instance, applyset.AnnotationKinds)
	writes := map[string]uint64{"status": object.Digest(instance.Object["status"]), "inventory": object.Digest(inventory)}
	for _, m := range members {
		applied := object.LastWriteBy(m.Live, applyset.ChildManager)
		writes[string(m.Live.GetUID())] = object.Digest([]time.Time{applied, object.DeletionBegan(m.Live)})
	}
	return object.Digest(writes)
}

// provoke causes the watch event on a child that makes kro reconcile the instance. It applies a label with its
// current value and then gives up the field, so only managedFields change, which other controllers ignore.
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
	p.journal.events.Emit(api.Event{Type: api.EventBorrow, Node: m.Node(), Object: m.Ref(), Reason: "Provoked", Message: "touched, because this version of kro notices a suspension only when a child changes"})
	return nil
}
