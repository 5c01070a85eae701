package pass

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
)

// A restorer is a pass with the graph that kro runs, which undoes a draft. It reads from the server, as the run's caches may lag.
type restorer struct {
	*pass
	// unrestored holds what remains of the draft.
	unrestored assess.Obstacles
}

func (p *pass) newRestorer(ctx context.Context, live *unstructured.Unstructured) (*restorer, error) {
	r, d := p.request, p.request.Compiled.Definition
	var err error
	if r.Compiled, err = r.Session.InForce(ctx, d.OwnerName()); err != nil {
		return nil, err
	} else if r.Compiled == nil {
		r.Compiled = &definition.Compiled{Definition: d, KroVersion: p.instance.Compiled.KroVersion}
	}
	r.Snapshot = &snapshot.Snapshot{
		Informers: r.Snapshot.Informers, Allowed: snapshot.Grant{Write: true, PruneDraft: true},
		IsCurrent: func(context.Context, *definition.Compiled, bool) (bool, error) { return true, nil }, // it has just been read
	}
	r.Live, r.Memory, r.Subscriptions, r.Trigger = live, NewMemory(nil, nil), cluster.NewSubscriptions(r.Session.Hub, r.Key, nil), Trigger{}
	r.Emit = func(event api.Event) { emitRestored(p.request.Emit, event) }
	r.Memory.secrets = p.request.Memory.secrets

	q := newPass(ctx, r)
	in := &q.instance
	q.recorder.echoes, q.recorder.suspended = p.recorder.echoes, r.Session.StoreWhileSuspended(in.Compiled, live, r.Borrowed)
	in.Store, in.Recall, in.Known = q.recorder.suspended, nil, p.instance.Known
	in.Resumed, in.Restores, in.Guards.OtherTools = true, true, true
	return &restorer{pass: q}, nil
}

// emitRestored passes on an event without its values. The draft, which may have made them secret, need not be at hand.
func emitRestored(emit func(api.Event), event api.Event) {
	switch event.Type {
	case api.EventDrift, api.EventConflict:
		return
	case api.EventUpdate, api.EventRepair:
		event.Type, event.Reason, event.Message = api.EventUpdate, "Restored", "restored to the RGD that kro runs"
	}
	event.Changes = nil
	emit(event)
}

func (r *restorer) close() { r.request.Subscriptions.Close() }

// knowsGraph reports whether the definition in force is at hand, and says what is due for the instance.
func (r *restorer) knowsGraph() bool {
	return r.instance.Compiled.Graph != nil && r.instance.WhyUnsupported() == ""
}

// current returns the instance as the last write left it.
func (r *restorer) current() assess.Instance {
	r.instance.Object = r.writer.latest
	return r.instance
}

// wouldDeletePending reports whether undoing the draft would delete an object, although the draft may have been merged.
func (r *restorer) wouldDeletePending(ctx context.Context) bool {
	return r.instance.Compiled.Definition.IsAboutToChange() && !object.IsDeleting(r.writer.latest) && len(r.current().DraftLeftovers(ctx).Members) > 0
}

// restore undoes the draft while the instance is still suspended. An error means that it must stay so.
func (r *restorer) restore(ctx context.Context) error {
	ctx, releaseWarnings := kube.HoldWarnings(ctx)
	defer func() { releaseWarnings(r.mask.Text) }()
	switch {
	case object.IsDeleting(r.writer.latest):
		if err := r.removeAdditions(ctx); err != nil {
			return err
		}
	case r.knowsGraph():
		if err := r.reapply(ctx); err != nil {
			return err
		}
	case !loan.StaysSuspended(r.writer.latest):
		// kro keeps a value that it cannot compute. The status that it writes next also shows that it has made a pass.
		if err := r.writer.writeStatus(ctx, map[string]any{"state": assess.StateInProgress}); err != nil {
			return err
		}
	}
	if err := r.writeKrosInventory(ctx); err != nil {
		return err
	}
	if object.IsDeleting(r.writer.latest) || !r.knowsGraph() && !loan.StaysSuspended(r.writer.latest) {
		return nil
	}
	marked, err := r.marked(ctx)
	r.noteMarked(marked, "the RGD that kro runs cannot be applied to it yet")
	return err
}

// reapply applies the definition in force, deletes what the draft has added, and writes the status.
func (r *restorer) reapply(ctx context.Context) error {
	if err := r.revertMarked(ctx); err != nil {
		return err
	}
	if err := r.writeKrosInventory(ctx); err != nil { // otherwise the pass would record the kinds of what has just been deleted
		return err
	}
	out, _ := r.applyAndPrune(ctx, r.current().Assess(ctx, assess.ForReconcile()), r.newDriftTracker(r.mask))
	if out.unfinished {
		return errStale
	}
	return r.noteUnlessTransient(out.obstacles)
}

// revertMarked undoes the draft on the children that it has marked, and touches no other.
func (r *restorer) revertMarked(ctx context.Context) error {
	failures := r.current().RevertDraft(ctx, r.request.Session.InstanceShare(), r.newApplier(r.newDriftTracker(r.mask)).apply)
	if len(failures) > 0 { // a child may still need an addition
		return r.noteUnlessTransient(failures)
	}
	return r.removeAdditions(ctx)
}

func (r *restorer) writeKrosInventory(ctx context.Context) error {
	if err := r.dropDraftFromInventory(ctx, r.current()); err != nil {
		return r.noteUnlessTransient(assess.Obstacles{assess.Failure(err, r.mask)})
	}
	return nil
}

func (r *restorer) removeAdditions(ctx context.Context) error {
	obstacles, err := r.remove(ctx, assess.Converging, r.current().DraftLeftovers(ctx))
	if err != nil {
		return err
	}
	return r.noteUnlessTransient(obstacles)
}

// noteUnlessTransient records the failures among the obstacles as not restored. It returns an error if another attempt may help.
func (r *restorer) noteUnlessTransient(obstacles assess.Obstacles) error {
	for _, o := range obstacles {
		if o.IsTransient() {
			return fmt.Errorf("%w: %s", errUnsettled, o)
		}
		if o.Failed() {
			r.note(o)
		}
	}
	return nil
}

func (r *restorer) note(o assess.Obstacle) {
	if !slices.ContainsFunc(r.unrestored, func(noted assess.Obstacle) bool { return noted.Object == o.Object }) {
		r.unrestored = append(r.unrestored, o)
	}
}

// marked returns the members that still have a draft's mark, and are not being deleted.
func (r *restorer) marked(ctx context.Context) ([]assess.Member, error) {
	members, err := r.current().LiveMembers(ctx)
	if err != nil {
		return nil, r.noteUnlessTransient(assess.Obstacles{assess.Failure(err, r.mask)})
	}
	return slices.DeleteFunc(members, func(m assess.Member) bool {
		return applyset.Label(m.Live, applyset.LabelDraft) == "" || object.IsDeleting(m.Live)
	}), nil
}

func (r *restorer) noteMarked(marked []assess.Member, why string) {
	for _, m := range marked {
		r.note(assess.Obstacle{Node: m.Node(), Object: m.Ref(), Message: "the draft " + applyset.Label(m.Live, applyset.LabelDraft) + " it, and " + why})
	}
}

// cleanUpAfterLoan undoes what is left of the draft once kro serves the instance again. Without the definition in
// force, only kro can tell which additions must go: it takes the mark off all that it declares, before it reports the instance ready.
func (r *restorer) cleanUpAfterLoan(ctx context.Context) error {
	if len(r.unrestored) > 0 || applyset.Suspended(r.writer.latest) || object.IsDeleting(r.writer.latest) {
		return nil
	}
	if r.knowsGraph() {
		return r.revertMarked(ctx)
	}
	for try, began := 1, time.Now(); pace.Sleep(ctx, pace.Doubled(50*time.Millisecond, try, time.Second)); try++ {
		live, err := r.recorder.client.Get(ctx, r.writer.ref())
		if live == nil {
			return err
		}
		r.writer.latest = live
		r.recorder.suspended.ForgetAll() // kro writes again
		if object.HasFinalizer(live) && assess.StoredVerdict(live) == api.StateReady {
			if err := r.removeAdditions(ctx); err != nil {
				return err
			}
		}
		if marked, err := r.marked(ctx); len(marked) == 0 || time.Since(began) > handBackPatience {
			r.noteMarked(marked, "kro has not made the instance ready yet; run --hand-back again when the instance is ready")
			return err
		}
	}
	return ctx.Err()
}

// dropDraftFromInventory writes the inventory that kro needs: it covers every member that kro must find, and no kind that only a draft used.
func (p *pass) dropDraftFromInventory(ctx context.Context, in assess.Instance) error {
	members, err := in.LiveMembers(ctx)
	if err != nil {
		return err
	}
	p.instance.Known = nil
	for _, m := range members { // so that they are still found when the inventory no longer covers them
		if !object.IsDeleting(m.Live) {
			p.instance.Known = append(p.instance.Known, m.Key())
		}
	}
	stored, _ := applyset.ReadInventory(in.Object)
	if inventory := in.InventoryWithoutDraft(members); !inventory.Equal(stored) && applyset.Tampered(in.Object, in.ID()) == "" {
		return p.writer.writeInventory(ctx, inventory)
	}
	return nil
}
