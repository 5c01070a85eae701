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

// createTimeout is how long an unanswered create stays open. The API server times out a request after one minute.
const createTimeout = 5 * time.Minute

// A createLog tracks the creates that may have succeeded after their instance was deleted. No precondition ties a
// create to its instance, which may have been torn down while the cache lagged, the process was suspended or the
// request was in flight. Reading the instance first would cost a request, and would not cover the last case. So a
// create stays open until a later request, usually the status write, shows that the instance still exists.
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
	// ended is when the last request returned. If a request got no answer, it may still succeed at any time.
	ended      time.Time
	unanswered bool
	// legitimate is the UID of the child while the instance was known to exist. That object is never retracted.
	legitimate types.UID
}

// note opens a create after its request has returned, unless err shows that nothing was created.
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

// close drops the owner's creates that were answered before alive, which is when the instance was last
// known to exist and may be nil. It also drops the owner's creates that are older than createTimeout.
func (l *createLog) close(owner types.UID, alive *time.Time, children *childMemories) {
	maps.DeleteFunc(l.open, func(key createKey, c *create) bool {
		confirmed := key.owner == owner && alive != nil && c.ended.Before(*alive)
		if known := children.byKey[key.child]; confirmed && known != nil {
			c.legitimate = known.uid
		}
		return confirmed && !c.unanswered || key.owner == owner && time.Since(c.ended) > createTimeout
	})
	if len(l.open) == 0 {
		l.open = nil
	}
}

// Retract deletes the children of open creates if their instance is gone. It reads from the server,
// because the run is ending and will not wait for its caches.
func Retract(ctx context.Context, r Request) {
	r.Live, r.Document = nil, nil
	p := newPass(ctx, r)
	ctx, release := kube.HoldWarnings(ctx)
	defer release(p.mask.Text)
	for _, o := range p.retract(ctx, assess.Fresh).obstacles {
		p.journal.events.Emit(api.Event{Type: o.Type, Reason: o.Reason, Object: o.Object, Message: o.Message})
	}
}

// retract deletes the children that were created for an instance with this name that has since been deleted or torn down.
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
		if inventoryCovers(present, key) {
			delete(log.open, key)
			continue
		}
		remaining := createTimeout - time.Since(c.ended)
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

// inventoryCovers reports whether the instance's normal pruning or teardown will find a created child. The
// inventory may have dropped the child's kind while a create for an older RGD was in flight.
func inventoryCovers(instance *unstructured.Unstructured, key createKey) bool {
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
	if !isFor(live) || live.GetUID() == c.legitimate || predatesDeletion(live, p.request.Ended) {
		return err
	}
	m := assess.Member{Live: live, Kind: c.kind, Unwanted: "it was created just as its instance was deleted or stopped declaring it"}
	return p.delete(ctx, "InstanceGone", m, func(later *unstructured.Unstructured) (bool, error) { return isFor(later), nil }).Err
}

// predatesDeletion reports whether a child existed before its instance's deletion began. If such a child
// remains, someone removed the finalizer in order to keep it. The resourceVersions of two resources
// need not be comparable, but here they can only spare an object.
func predatesDeletion(child, instance *unstructured.Unstructured) bool {
	if instance == nil || string(instance.GetUID()) != applyset.Label(child, applyset.LabelInstanceID) {
		return false
	}
	if deleted := instance.GetDeletionTimestamp(); deleted != nil {
		return child.GetCreationTimestamp().Time.Before(deleted.Time)
	}
	order, err := resourceversion.CompareResourceVersion(child.GetResourceVersion(), instance.GetResourceVersion())
	return err == nil && order < 0
}
