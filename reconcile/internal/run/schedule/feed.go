package schedule

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A feed watches the instances of one graph.
type feed struct {
	compiled  *definition.Compiled
	instances []*watch.Subscription
	// warm keeps the informers of the children's kinds running, so that they sync in parallel and before the first pass.
	warm []*watch.Subscription
	// listed is set once all instances have been queued, and cause is the wakeup to queue them with.
	listed bool
	cause  wakeup
}

// get returns an entry's instance, or nil if it is not in scope. Known is false until the caches that could hold it have synced.
func (f *feed) get(e *entry, selects func(*unstructured.Unstructured) bool) (instance *unstructured.Unstructured, known bool) {
	if !f.listed {
		return nil, false
	}
	known = true
	for _, subscription := range f.instances {
		synced, _ := subscription.Ready()
		if live := subscription.Get(e.key.Namespace, e.key.Name); synced && live != nil && selects(live) {
			return live, true
		}
		known = known && synced
	}
	if e.nested != nil && f.compiled.CRDState.Served {
		synced, err := e.nested.Ready()
		if live := e.nested.Get(e.key.Namespace, e.key.Name); synced && live != nil {
			return live, true
		}
		known = known && (synced || err != nil)
	}
	return nil, known
}

// cached returns a selected instance as the informers have it now, or nil. Any goroutine may call it.
func (s *Scheduler) cached(key object.Key) *unstructured.Unstructured {
	if f := (*s.sharedFeeds.Load())[key.Kind]; f != nil {
		for _, subscription := range f.instances {
			if live := subscription.Get(key.Namespace, key.Name); live != nil {
				return live
			}
		}
	}
	return nil
}

func (f *feed) syncing() bool {
	return slices.ContainsFunc(slices.Concat(f.instances, f.warm), func(subscription *watch.Subscription) bool {
		ready, err := subscription.Ready()
		return !ready && err == nil
	})
}

func (f *feed) close() {
	for _, subscription := range slices.Concat(f.instances, f.warm) {
		subscription.Close()
	}
}

// switchTo changes to a new snapshot. It opens new feeds before it closes old feeds, so that shared informers keep running.
func (s *Scheduler) switchTo(next *snapshot.Snapshot) {
	last, old := s.snapshot, maps.Clone(s.feeds)
	if s.snapshot = next; s.config.Steering != nil {
		s.config.Steering.Switched(next)
	}
	for kind, rgd := range next.Graphs {
		running := old[kind]
		if running != nil && running.compiled == rgd && last.Informers == next.Informers && last.Grant(rgd) == next.Grant(rgd) &&
			last.Selection.SameDocuments(next.Selection) {
			delete(old, kind)
			continue
		}
		s.feeds[kind] = s.openFeed(rgd, running)
	}
	s.sharedFeeds.Store(new(maps.Clone(s.feeds)))
	for kind, f := range old {
		f.close()
		if next.Graphs[kind] == nil {
			delete(s.feeds, kind)
		}
	}
	for _, e := range s.queue.entries {
		if s.feeds[e.key.Kind] == nil {
			s.queue.wake(e, wakeup{}) // prepare will drop the entry
		}
	}
	for _, f := range s.feeds {
		s.list(f)
	}
	s.checkStarted()
}

func (s *Scheduler) openFeed(rgd *definition.Compiled, running *feed) *feed {
	f := &feed{compiled: rgd, cause: wakeup{bulk: true, retryRefused: true}}
	if running != nil && running.compiled.Graph != rgd.Graph && rgd.Runnable() {
		f.cause.reason, f.cause.message = "DefinitionChanged", "RGD changed"
		if running.compiled.RolledOut() && running.compiled.Definition.SameSpec(rgd.Definition) {
			f.cause.reason, f.cause.message = "KindChanged", "a CRD was installed or changed"
		}
	}
	hub, post := s.config.Session.Hub, s.queue.inbox.post
	synced := func() {
		s.list(f)
		s.checkStarted()
	}
	for _, query := range cluster.InstanceQueries(s.snapshot.Selection, rgd, false) {
		f.instances = append(f.instances, hub.Subscribe(query, func(event watch.Event) {
			post(func() {
				if event.Object != nil {
					s.instanceChanged(event, false)
					s.tellSteeringOfEdit(event)
					return
				}
				f.listed = false
				synced()
			})
		}))
	}
	for _, query := range s.snapshot.Informers.Queries(s.snapshot.Selection, rgd) {
		f.warm = append(f.warm, hub.Subscribe(query, func(watch.Event) { post(synced) }))
	}
	return f
}

// list queues all of a graph's instances, once its informers have synced or failed.
func (s *Scheduler) list(f *feed) {
	kind := f.compiled.GroupKind()
	if f.listed || s.feeds[kind] != f || f.syncing() {
		return
	}
	f.listed = true

	keys := map[object.Key]bool{}
	for _, subscription := range f.instances {
		for _, instance := range subscription.List() {
			if s.selects(instance) {
				keys[object.KeyOf(instance)] = true
			}
		}
	}
	for key := range s.queue.entries {
		keys[key] = true
	}
	for key := range s.snapshot.Selection.Documents {
		keys[key] = true
	}
	for _, key := range object.SortedKeys(keys) {
		if key.Kind == kind {
			s.queue.wake(s.queue.entry(key), f.cause)
		}
	}
	f.cause = wakeup{bulk: true}
}

func (s *Scheduler) instanceChanged(event watch.Event, nested bool) {
	key := object.KeyOf(event.Object)
	f, e := s.feeds[key.Kind], s.queue.entries[key]
	if f == nil || e == nil && (event.Type == watch.Removed || !nested && !s.selects(event.Object)) {
		return
	}
	var w wakeup
	switch {
	case event.Type == watch.Removed:
		e.ended = event.Object
		if !s.config.Run.Apply && s.mode().ReplacesKro && object.IsDeleting(event.Object) {
			s.config.Stream.Emit(api.Event{
				Type: api.EventDelete, Graph: f.compiled.Name(), Instance: key.String(), Object: object.Ref(event.Object),
				Reason: "Gone", Message: "the instance has been deleted",
			})
		}
	case e == nil || event.Old == nil:
		w.bulk = true
	default:
		w = wakeup{echo: echoOf(event), reason: "InstanceChanged", message: object.InstanceChange(event.Old, event.Object)}
		switch {
		case w.message != "":
		case event.Old.GetResourceVersion() == e.unanswered:
			w.message = "a write that got no response may have succeeded"
		case s.mode().TakesLoans: // kro's acknowledgement, or a status of its own
			w.reason = ""
		case !s.config.Run.Apply && s.mode().NeedsGraph && assess.ReportsDiffer(event.Old, event.Object):
			w = wakeup{bulk: true}
		default:
			return
		}
		if event.Old.GetGeneration() != event.Object.GetGeneration() {
			w.reason, e.retries = "SpecChanged", 0
		}
	}
	s.queue.wake(s.queue.entry(key), w)
}

// followNested brings into scope the children that are instances of a selected graph, whatever their namespace and labels.
func (s *Scheduler) followNested(children map[object.Key]watch.Source) {
	for key, source := range children {
		f, known := s.feeds[key.Kind], s.queue.entries[key]
		if f == nil || !f.compiled.CRDState.Served || known != nil && known.nested != nil {
			continue
		}
		e := s.queue.entry(key)
		// Share the informer of the parent's children, unless that informer only lists.
		source.ListOnly = false
		query := watch.Query{Resource: f.compiled.Definition.InstanceKind().Resource(), Namespace: key.Namespace, Name: key.Name, Source: &source}
		e.nested = s.config.Session.Hub.Subscribe(query, func(event watch.Event) {
			s.queue.inbox.post(func() {
				switch {
				case event.Object == nil:
					s.queue.wake(e, wakeup{})
				case !s.selects(event.Object):
					s.instanceChanged(event, true)
				}
			})
		})
		if known == nil || s.mode().DeletesInstances { // a dry run has passed it over, if it came before its parent
			s.queue.awaited[e] = true
			s.queue.wake(e, wakeup{})
		}
	}
}
