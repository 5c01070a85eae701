package pass

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// createPatience is how long a create stays open. A server gives a request one minute.
const createPatience = 5 * time.Minute

// A createLog holds the open creates. No precondition ties a create to its instance, which
// may have been torn down while the cache lagged, the process slept or the request was on
// its way. Asking first would cost a request, and not help with the last. So a create stays
// open until a later request has found its instance, which as a rule the status write does.
type createLog struct {
	// mu guards open during a walk.
	mu   sync.Mutex
	open map[createKey]*create
}

type createKey struct {
	child object.Key
	owner types.UID
}

type create struct {
	kind *kinds.Kind
	// ended is when its last request did. One that got no answer may land at any time.
	ended      time.Time
	unanswered bool
	// rightful is an object of that name that the instance had while it lived.
	rightful types.UID
}

// note takes the outcome of a create.
func (l *createLog) note(child *assess.Child, err error) {
	if fault.IsRefusal(err) || apierrors.IsConflict(err) || errors.Is(err, errStale) {
		return
	}
	key := createKey{child.Key, types.UID(applyset.Label(object.Wrap(child.Desired()), applyset.LabelInstanceID))}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = map[createKey]*create{}
	}
	if l.open[key] == nil {
		l.open[key] = &create{kind: child.Kind()}
	}
	c := l.open[key]
	c.ended, c.unanswered = time.Now(), c.unanswered || err != nil
}

func (l *createLog) children(wanted func(*create) bool) (keys []object.Key) {
	for key, c := range l.open {
		if wanted(c) {
			keys = append(keys, key.child)
		}
	}
	return keys
}

// close drops the creates for an instance that was found at some time, or never for nil.
func (l *createLog) close(owner types.UID, alive *time.Time, children *childMemories) {
	maps.DeleteFunc(l.open, func(key createKey, c *create) bool {
		vouched := key.owner == owner && alive != nil && c.ended.Before(*alive)
		if known := children.byKey[key.child]; vouched && known != nil {
			c.rightful = known.uid
		}
		return vouched && !c.unanswered || key.owner == owner && time.Since(c.ended) > createPatience
	})
	if len(l.open) == 0 {
		l.open = nil
	}
}

// Retract deletes what the open creates have made, if their instance is gone. It asks the
// server about each, for a run that ends before its caches would have told.
func Retract(ctx context.Context, r Request) {
	r.Live, r.Document = nil, nil
	p := newPass(ctx, r)
	ctx, release := kube.HoldWarnings(ctx)
	defer release(p.mask.Text)
	for _, o := range p.retract(ctx, assess.Fresh).obstacles {
		p.journal.rows.Emit(api.Event{Type: o.Type, Reason: o.Reason, Object: o.Object, Message: o.Message})
	}
}

// retract deletes what was created for an instance of this name that is gone, or torn down.
func (p *pass) retract(ctx context.Context, from assess.Freshness) (out outcome) {
	log, present := p.request.Memory.creates, p.request.Live
	if present == nil && len(log.open) > 0 { // it may only have left the scope
		var err error
		if present, err = p.recorder.client.Get(ctx, p.writer.ref()); err != nil {
			return p.failedWith(err)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(log.open), func(a, b createKey) int { return a.child.Compare(b.child) }) {
		c := log.open[key]
		served := p.request.Live != nil && p.request.Live.GetUID() == key.owner && p.instance.Phase() != assess.Finalized
		if served { // the rest of the pass knows of it
			continue
		}
		if leadsTo(present, key) {
			delete(log.open, key)
			continue
		}
		remaining := createPatience - time.Since(c.ended)
		switch err := p.retractOne(ctx, key, c, from); {
		case p.reader.Syncing():
			return outcome{unfinished: true}
		case err != nil:
			o := assess.Failure(err, p.mask)
			o.Object, o.Retry = api.ObjectRef{Kind: key.child.Kind.Kind, Namespace: key.child.Namespace, Name: key.child.Name}, max(o.Retry, assess.RetryQuietly)
			out.obstacles = append(out.obstacles, o)
		case c.unanswered && remaining > 0:
			out.after = max(out.after, remaining)
		default:
			delete(log.open, key)
		}
	}
	return out
}

// leadsTo reports whether a created child will be pruned or torn down without our knowledge of it.
// The inventory can have dropped its kind while the create was due by an older definition.
func leadsTo(instance *unstructured.Unstructured, key createKey) bool {
	if instance == nil || instance.GetUID() != key.owner || object.IsDeleting(instance) && !object.HasFinalizer(instance) {
		return false
	}
	inventory, found := applyset.ReadInventory(instance)
	return !found || inventory.Covers(key.child.Kind, key.child.Namespace)
}

func (p *pass) retractOne(ctx context.Context, key createKey, c *create, from assess.Freshness) (err error) {
	var live *unstructured.Unstructured
	if from == assess.Cached { // and one that lands later wakes us
		live, err = p.reader.CachedMember(ctx, c.kind, key.child)
	} else {
		live, err = p.recorder.client.Get(ctx, cluster.At(c.kind, key.child))
	}
	isFor := func(child *unstructured.Unstructured) bool {
		return child != nil && assess.IsMember(child, p.writer.applySet) && applyset.Label(child, applyset.LabelInstanceID) == string(key.owner)
	}
	if !isFor(live) || live.GetUID() == c.rightful || predatesEnd(live, p.request.Ended) {
		return err
	}
	m := assess.Member{Live: live, Kind: c.kind, Unwanted: "it was created for an instance that had gone, or no longer had it"}
	return p.delete(ctx, "InstanceGone", m, func(later *unstructured.Unstructured) (bool, error) { return isFor(later), nil }).Err
}

// predatesEnd reports whether a child was there before its instance's deletion began. If that
// has left it, someone has forced the finalizer off, and means it to stay. Versions of two
// resources need not be comparable, but here they can only spare an object.
func predatesEnd(child, instance *unstructured.Unstructured) bool {
	if instance == nil || string(instance.GetUID()) != applyset.Label(child, applyset.LabelInstanceID) {
		return false
	}
	if deleted := instance.GetDeletionTimestamp(); deleted != nil {
		return child.GetCreationTimestamp().Time.Before(deleted.Time)
	}
	order, err := resourceversion.CompareResourceVersion(child.GetResourceVersion(), instance.GetResourceVersion())
	return err == nil && order < 0
}
