package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// maxAttempts limits how often one pass tries to write an object that keeps changing.
const maxAttempts = 5

// An applier applies the children of one instance, several at a time.
type applier struct {
	recorder *recorder
	writer   *instanceWriter
	catalog  *cluster.Catalog
	journal  *journal
	drift    *driftTracker
	memory   *Memory
	// marksDraft is set for a draft on a borrowed instance. yieldsTo is [pass.yieldsTo].
	marksDraft bool
	yieldsTo   func(*rivalry) bool

	mu sync.Mutex
	// postponed holds the repairs that are backing off because another writer keeps undoing them. nextRepair is the shortest back-off left.
	postponed  []pending
	nextRepair time.Duration
}

func (p *pass) newApplier(drift *driftTracker) *applier {
	return &applier{
		recorder: p.recorder, writer: p.writer, catalog: p.request.Session.Catalog, journal: p.journal, drift: drift, memory: p.request.Memory,
		marksDraft: p.isDraft && p.grant.Mode.TakesLoans, yieldsTo: p.yieldsTo,
	}
}

// apply applies one child if it needs that, and returns the object that dependent nodes should see.
func (a *applier) apply(ctx context.Context, child *assess.Child) graph.Observed {
	observed := a.tryApply(ctx, child)
	if observed.Err != nil {
		child.FollowUntaken(ctx)
	}
	return observed
}

func (a *applier) tryApply(ctx context.Context, child *assess.Child) graph.Observed {
	known := a.drift.memory.of(child.Key)
	for attempt := 1; ; attempt++ {
		a.drift.observe(child)
		if !child.Action.NeedsApply() {
			return child.AsLive()
		}
		if a.yieldsTo(&known.rivalry) {
			a.memory.contested.Store(new(child.Ref()))
			return graph.Observed{Err: errStale}
		}
		if a.postpones(child, known) {
			return asRepaired(child)
		}
		if a.marksDraft {
			child.MarkAsDraft()
		}
		if err := known.refused(child); err != nil {
			return graph.Observed{Err: err}
		}
		if err := a.writer.includeInInventory(ctx, child.Key); err != nil {
			return graph.Observed{Err: err}
		}

		// Once a fresh read shows that the object is ours, drop the resourceVersion precondition: a busy object could fail it every time.
		anyVersion := attempt > 1 && applyset.IsPartOf(child.Live, a.writer.applySet)
		reply, err := a.send(ctx, child, anyVersion)
		if err == nil {
			a.noteApplied(child, known, reply, anyVersion)
			return graph.Observed{Object: reply.Object}
		}
		if !apierrors.IsConflict(err) || attempt == maxAttempts {
			return graph.Observed{Err: a.noteRefused(child, known, err)}
		}
		live, err := a.recorder.reread(ctx, child.Kind(), child.Key, child.Live)
		if err != nil {
			return graph.Observed{Err: err}
		}
		child.Decide(ctx, live)
	}
}

// postpones reports whether a repair must back off because another writer keeps undoing it. A change of the inputs never backs off.
func (a *applier) postpones(child *assess.Child, known *childMemory) bool {
	remaining := known.rivalry.repairs.remaining(rivalRounds)
	if remaining <= 0 || len(known.expected) > 0 || known.digest != child.Digest() {
		return false
	}
	conflict := assess.Obstacle{Type: api.EventConflict, Node: child.Node().ID, Object: child.Ref(), Message: known.rivalry.message}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.postponed = append(a.postponed, pending{obstacle: conflict, repair: true})
	a.nextRepair = min(cmp.Or(a.nextRepair, remaining), remaining)
	return true
}

// asRepaired returns the child as it will be after a postponed repair, so that dependents do not pick up
// the other writer's values. The dependents are really applied, so the result has no unknown values.
func asRepaired(child *assess.Child) graph.Observed {
	if child.Live == nil {
		return graph.Observed{}
	}
	return graph.Observed{Object: assess.Forecast(child.Applier(), child.Desired(), child.Live.Object).Object}
}

// send applies the child to the object that was compared, or creates it if there was none. Unless
// anyVersion is set, it returns a conflict if the object has changed since the comparison.
func (a *applier) send(ctx context.Context, child *assess.Child, anyVersion bool) (*unstructured.Unstructured, error) {
	client, live, ref := a.recorder.client, child.Live, cluster.At(child.Kind(), child.Key)
	forced := kube.WriteOptions{Manager: applyset.ChildManager, Force: true}
	if live == nil {
		return a.create(ctx, child, forced)
	}
	if patch := child.Applier().Fixup(child.Desired(), live.Object); patch != nil {
		var err error
		if live, err = client.Patch(ctx, ref, patch, kube.WriteOptions{Manager: applyset.ChildManager}); err != nil {
			return nil, a.conflictIfChanged(ctx, child, object.Version, err)
		}
		a.recorder.record(child.Kind(), live)
	}
	if !anyVersion {
		return client.Apply(ctx, ref, pinned(child.Desired(), live), forced)
	}
	reply, err := client.Apply(ctx, ref, object.MetadataPath("resourceVersion").Without(pinned(child.Desired(), live)), forced)
	if apierrors.IsInvalid(err) {
		err = a.conflictIfChanged(ctx, child, func(obj *unstructured.Unstructured) string { return string(obj.GetUID()) }, err)
	}
	return reply, err
}

// create returns a conflict if the object exists. The storage of an aggregated API server may reject
// the resourceVersion precondition that ensures this, so for such a kind a GET checks first.
func (a *applier) create(ctx context.Context, child *assess.Child, options kube.WriteOptions) (*unstructured.Unstructured, error) {
	client, ref, desired := a.recorder.client, cluster.At(child.Kind(), child.Key), pinned(child.Desired(), nil)
	if child.Kind().MayBeAggregated {
		if live, err := client.Get(ctx, ref); err != nil {
			return nil, err
		} else if live != nil {
			return nil, apierrors.NewConflict(ref.Resource.GroupResource(), ref.Name, errors.New("it exists"))
		}
		desired = object.MetadataPath("resourceVersion").Without(desired)
	}
	reply, err := client.Apply(ctx, ref, desired, options)
	a.memory.creates.note(child, err)
	return reply, err
}

// conflictIfChanged returns a conflict if a precondition no longer holds, and otherwise err. The server's error is the same for both.
func (a *applier) conflictIfChanged(ctx context.Context, child *assess.Child, precondition func(*unstructured.Unstructured) string, err error) error {
	now, failure := a.recorder.client.Get(ctx, cluster.At(child.Kind(), child.Key))
	if failure == nil && (now == nil || precondition(now) != precondition(child.Live)) {
		return apierrors.NewConflict(child.Kind().Resource().GroupResource(), child.Key.Name, err)
	}
	return err
}

// pinned adds the UID and resourceVersion preconditions under which an apply changes live and nothing
// else. If live is nil, the apply can only create: no object has resourceVersion 1.
func pinned(desired map[string]any, live *unstructured.Unstructured) map[string]any {
	uid, version := object.MetadataPath("uid"), object.MetadataPath("resourceVersion")
	if live == nil {
		return version.With(uid.Without(desired), "1")
	}
	return version.With(uid.With(desired, string(live.GetUID())), live.GetResourceVersion())
}

// noteRefused remembers a permanent error, so that the same apply is not sent again. It returns the error to report.
func (a *applier) noteRefused(child *assess.Child, known *childMemory, err error) error {
	if child.Live == nil && fault.IsRefusal(err) {
		a.drift.noteDeleted(child)
	}
	switch {
	case !fault.IsPermanent(err):
	case a.catalog.SchemaSettling(child.Kind()):
		return transientError{err}
	default:
		known.refusal = &refusal{desired: child.Digest(), live: contentDigest(child.Kind(), child.Live), err: err}
	}
	return err
}

// noteApplied records and reports a successful apply. If anyVersion is set, the reply may also contain other writers' changes.
func (a *applier) noteApplied(child *assess.Child, known *childMemory, reply *unstructured.Unstructured, anyVersion bool) {
	a.recorder.record(child.Kind(), reply)
	if child.Live == nil {
		a.drift.noteDeleted(child) // the create succeeded, so the object really was gone
		if known.drift == nil {
			a.journal.reportChange(childEvent(child, api.EventCreate, "Created"))
		}
	} else {
		changes := slices.DeleteFunc(child.ChangesTo(reply.Object), func(c delta.Change) bool { return known.drift.covers(c) || anyVersion && !c.Overlaps(child.Changes) })
		event := childEvent(child, api.EventUpdate, "Updated")
		if child.Action == assess.Adopt {
			event.Type, event.Reason, event.Message = api.EventAdopt, "Adopted", "it belonged to no instance; deleting this instance will now delete it too"
			if tool := child.FormerOwner(); tool != "" {
				event.Message = "taken from " + tool + ", which may still prune it"
			}
		}
		if child.Action == assess.Adopt || len(changes) > 0 && (known.drift == nil || len(known.expected) > 0) {
			event.Changes = child.Mask(a.drift.mask).Changes(child.Shown(changes))
			a.journal.reportChange(event)
		}
	}
	if known.drift != nil {
		a.drift.noteReapplied(child)
	}
	known.recordApplied(child, reply)
}
