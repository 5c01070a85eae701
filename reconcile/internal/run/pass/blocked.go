package pass

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// blocked returns why the instance cannot be reconciled, unless its whole graph cannot run. The supervisor reports that.
func (p *pass) blocked() (out outcome) {
	if why := p.instance.WhyUnsupported(); why != "" {
		out.obstacles = assess.Obstacles{{Type: api.EventError, Reason: assess.ReasonNewer, Message: why}}
	} else if failure, found := p.instance.RevisionFailure(); found {
		out.obstacles = assess.Obstacles{failure}
	} else if rgd := p.instance.Compiled; rgd.IsBehind() && rgd.Graph == nil {
		out.obstacles = assess.Obstacles{{Type: api.EventError, Reason: "InvalidDefinition", Message: rgd.WhyNotRunnable()}}
	}
	return out
}

// serveBlocked does what can be done without a graph: it records an unavailable revision, or reports what happens to the children.
func (p *pass) serveBlocked(ctx context.Context) outcome {
	out := p.blocked()
	failure, isUnavailable := p.instance.RevisionFailure()
	switch live := p.request.Live; {
	case live == nil:
	case p.grant.Write && isUnavailable && !applyset.Suspended(live):
		if err := p.writer.writeStatus(ctx, p.instance.StatusAfter(failure)); err != nil {
			return p.failedWith(err)
		}
	case !p.request.Snapshot.Allowed.Write && len(out.obstacles) > 0:
		return p.observe(ctx, out)
	}
	return out
}

// observe reports the changes to the children, their health and the stored status. blocked is why no more can be said.
func (p *pass) observe(ctx context.Context, blocked outcome) (out outcome) {
	a := p.instance.Assess(ctx, assess.ForTree(p.request.Session.InstanceShare()))
	members := a.Removal(ctx, assess.Cached)
	p.collectSecrets(a)
	if p.reader.Syncing() {
		return outcome{unfinished: true}
	}
	for _, e := range p.request.Edits {
		p.reportEdit(ctx, a, e)
	}
	if out = blocked; p.instance.Compiled.Newest().WhyUnsupported() != "" { // the supervisor has reported that
		unseen := assess.Obstacle{Type: api.EventWait, State: api.StateNotVisible, Reason: assess.ReasonNewer, Message: blocked.obstacles[0].Message}
		out.obstacles, out.pending = nil, []pending{{obstacle: unseen}}
	}
	if p.instance.Compiled.IsLeftToKro() {
		reported := slices.DeleteFunc(a.ObservedVerdict(members).Reasons, func(o assess.Obstacle) bool { return o.Message == "" })
		out.obstacles = append(out.obstacles, reported...)
	}
	p.checkHealth(ctx, a, &out)
	return out
}

// reportEdit reports a watch event on a child. It is drift if another writer has changed a field that kro had applied.
func (p *pass) reportEdit(ctx context.Context, a *assess.Assessment, e Edit) {
	event := api.Event{Node: applyset.NodeOf(e.Object), Object: object.Ref(e.Object), Reason: "Observed"}
	kind, _ := p.request.Session.Catalog.Kind(ctx, e.Object.GroupVersionKind())
	switch {
	case e.Removed:
		event.Type, event.Message = api.EventDelete, "deleted or unlabelled"
	case e.Old == nil:
		event.Type, event.Message = api.EventCreate, "created or labelled by "+writerOf(e, nil)
	case kind == nil:
		return
	default:
		changes := assess.ChildApplier(kind).Between(nil, e.Old.Object, e.Object.Object)
		if len(changes) == 0 {
			return
		}
		undo := delta.Applier{Kind: kind}.Between(nil, e.Object.Object, e.Old.Object) // these name the managers of the new values
		writer := writerOf(e, undo)
		event.Type, event.Message = api.EventUpdate, "changed by "+writer
		if writer != applyset.ChildManager && slices.ContainsFunc(changes, func(c delta.Change) bool { return c.Ours }) {
			event.Type, event.Reason, event.Message, changes = api.EventDrift, "Edited", "", undo
		}
		for i := range changes {
			changes[i].Manager = cmp.Or(changes[i].Manager, writer)
			if event.Type == api.EventUpdate {
				changes[i].Manager = ""
			}
		}
		event.Changes = a.ObservedChanges(e.Object, changes)
	}
	p.journal.events.Emit(event)
}

// writerOf returns the field manager who made an edit: the owner of a new value, or else the manager whose entry is new.
func writerOf(e Edit, newValues []delta.Change) string {
	if i := slices.IndexFunc(newValues, func(c delta.Change) bool { return c.Manager != "" }); i >= 0 {
		return newValues[i].Manager
	}
	earlier := object.Wrap(object.Unwrap(e.Old)).GetManagedFields()
	for _, entry := range e.Object.GetManagedFields() {
		if !slices.ContainsFunc(earlier, func(was metav1.ManagedFieldsEntry) bool {
			return was.Manager == entry.Manager && was.Time.Equal(entry.Time)
		}) {
			return entry.Manager
		}
	}
	return "someone"
}
