package reconcile

import (
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A feed follows the instances of one graph.
type feed struct {
	blueprint *blueprint
	instances []*watch.Subscription
	// warm keeps the informers of the graph's kinds running, so that they sync
	// side by side and before the first pass.
	warm []*watch.Subscription
	// listed is set once the instances have been queued; cause is what for.
	listed bool
	cause  wakeup
}

// instanceQueries returns what to ask for to see a graph's selected instances.
func (c *choice) instanceQueries(b *blueprint, listOnly bool) []watch.Query {
	if !b.served {
		return nil
	}
	var queries []watch.Query
	for _, namespace := range c.namespaces(b.definition) {
		source := &watch.Source{Namespace: namespace, ListOnly: listOnly}
		names := c.names[b.kind()]
		if len(c.documents) == 0 { // a document is selected by its own labels, not by the live ones
			source.LabelSelector = c.opts.Selector.String()
		} else if c.onlyDocuments && len(c.documents) == 1 {
			names = []string{sortedKeys(c.documents)[0].name}
		}
		if len(names) == 1 {
			source.FieldSelector = fields.OneTermEqualSelector("metadata.name", names[0]).String()
		}
		queries = append(queries, watch.Query{Resource: b.instanceKind().Resource(), Namespace: namespace, Source: source})
	}
	return queries
}

// childQueries returns the informers that a graph's instances are sure to need.
// The queries themselves match nothing.
func (c *choice) childQueries(b *blueprint, sources *childSources) []watch.Query {
	if !b.rolledOut() || !b.served {
		return nil
	}
	var queries []watch.Query
	for _, node := range b.graph.Nodes() {
		if node.External || b.lacks(node.Kind.GVK) {
			continue
		}
		for _, namespace := range c.namespaces(b.definition) {
			if !node.Kind.Namespaced {
				namespace = ""
			} else if node.OwnNamespace && !c.opts.AllNamespaces {
				continue
			}
			source := sources.candidates(namespace)[0]
			queries = append(queries, watch.Query{Resource: node.Kind.Resource(), Namespace: namespace, Owner: "nobody", Source: &source})
		}
	}
	return queries
}

// get returns an entry's instance if it is in scope, and whether that can be told yet.
func (f *feed) get(e *entry, c *choice) (instance *unstructured.Unstructured, ready bool) {
	if !f.listed {
		return nil, false
	}
	ready = true
	for _, subscription := range f.instances {
		synced, _ := subscription.Ready()
		if live := subscription.Get(e.key.namespace, e.key.name); synced && live != nil && c.selects(live) {
			return live, true
		}
		ready = ready && synced
	}
	if e.nested != nil && f.blueprint.served {
		synced, err := e.nested.Ready()
		if live := e.nested.Get(e.key.namespace, e.key.name); synced && live != nil {
			return live, true
		}
		ready = ready && (synced || err != nil)
	}
	return nil, ready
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

// adopt switches to a snapshot. A new feed opens before the old one closes, so
// the informers that both need run on.
func (s *scheduler) adopt(next *snapshot) {
	last, old := s.snapshot, maps.Clone(s.feeds)
	s.snapshot = next
	for kind, b := range next.graphs {
		running := old[kind]
		if running != nil && running.blueprint == b && last.sources == next.sources && last.mayWrite(b) == next.mayWrite(b) &&
			maps.EqualFunc(last.choice.documents, next.choice.documents, sameDocument) {
			delete(old, kind)
			continue
		}
		s.feeds[kind] = s.openFeed(b, running)
	}
	for kind, f := range old {
		if f.close(); next.graphs[kind] == nil {
			delete(s.feeds, kind)
		}
	}
	for _, e := range s.entries {
		if s.feeds[e.key.kind] == nil {
			s.wake(e, wakeup{}) // which drops it
		}
	}
	for _, f := range s.feeds {
		s.list(f)
	}
	s.checkStarted()
}

func (s *scheduler) openFeed(b *blueprint, running *feed) *feed {
	f := &feed{blueprint: b, cause: wakeup{bulk: true, afresh: true}}
	if running != nil && running.blueprint.graph != b.graph && b.runnable() {
		f.cause.reason, f.cause.message = "DefinitionChanged", "definition changed"
		if running.blueprint.rolledOut() && sameSpec(running.blueprint.doc.Object.Object, b.doc.Object.Object) {
			f.cause.reason, f.cause.message = "KindChanged", "a CRD was installed or changed"
		}
	}
	settled := func() {
		s.inbox.post(func() {
			s.list(f)
			s.checkStarted()
		})
	}
	for _, query := range s.snapshot.choice.instanceQueries(b, false) {
		f.instances = append(f.instances, s.hub.Subscribe(query, func(event watch.Event) {
			if event.Object != nil {
				s.inbox.post(func() { s.instanceChanged(event, false) })
				return
			}
			s.inbox.post(func() { f.listed = false })
			settled()
		}))
	}
	for _, query := range s.snapshot.choice.childQueries(b, s.snapshot.sources) {
		f.warm = append(f.warm, s.hub.Subscribe(query, func(watch.Event) { settled() }))
	}
	return f
}

// list queues all of a graph's instances, once its informers have synced or failed.
func (s *scheduler) list(f *feed) {
	kind := f.blueprint.kind()
	if f.listed || s.feeds[kind] != f || f.syncing() {
		return
	}
	f.listed = true

	keys := map[objectKey]bool{}
	for _, subscription := range f.instances {
		for _, instance := range subscription.List() {
			if s.snapshot.choice.selects(instance) {
				keys[keyOf(instance)] = true
			}
		}
	}
	for key := range s.entries {
		keys[key] = true
	}
	for key := range s.snapshot.choice.documents {
		keys[key] = true
	}
	for _, key := range sortedKeys(keys) {
		if key.kind == kind {
			s.wake(s.entry(key), f.cause)
		}
	}
	f.cause = wakeup{bulk: true}
}

// checkStarted lets the work begin once every graph's instances could be listed.
func (s *scheduler) checkStarted() {
	if s.started || s.fatal != nil {
		return
	}
	if !s.endsByItself() && s.instancesReadable() {
		s.stream.open() // nothing can refuse the run now, so its rows need not wait for the children
	}
	for _, f := range s.feeds {
		if !f.listed {
			return
		}
		for _, subscription := range f.instances {
			_, err := subscription.Ready()
			spared := s.opts.AllGraphs && !s.opts.Once && apierrors.IsForbidden(err)
			if err != nil && !spared {
				s.fatal = err
				return
			}
		}
	}
	if err := s.snapshot.choice.absentTargets(sortedKeys(s.entries)); err != nil && s.snapshot.trouble == nil {
		if s.opts.Once {
			s.fatal = err
			return
		}
		s.stream.emit(Event{Type: EventWait, Reason: "InstanceMissing", Message: fault.Describe(err)})
	}
	s.started = true
	if doomed := s.endsByItself() && s.snapshot.trouble != nil; !doomed || s.hasWork() {
		s.stream.open()
	}
}

func (s *scheduler) instancesReadable() bool {
	for _, f := range s.feeds {
		for _, subscription := range f.instances {
			if ready, _ := subscription.Ready(); !ready {
				return false
			}
		}
	}
	return true
}

// hasWork reports whether some instance can be reconciled or torn down.
func (s *scheduler) hasWork() bool {
	for _, e := range s.entries {
		f := s.feeds[e.key.kind]
		if f == nil {
			continue
		}
		if live, _ := f.get(e, s.snapshot.choice); f.blueprint.runnable() || live != nil && isDeleting(live) {
			return true
		}
	}
	return false
}

func (s *scheduler) instanceChanged(event watch.Event, nested bool) {
	key := keyOf(event.Object)
	e := s.entries[key]
	if s.feeds[key.kind] == nil || e == nil && (event.Type == watch.Removed || !nested && !s.snapshot.choice.selects(event.Object)) {
		return
	}
	w := wakeup{echo: echoOf(event), reason: "InstanceChanged"}
	switch {
	case event.Type == watch.Removed:
		if w = (wakeup{}); !s.opts.Apply && isDeleting(event.Object) {
			s.stream.emit(Event{
				Type: EventDelete, Graph: s.feeds[key.kind].blueprint.Name, Instance: key.String(), Object: refTo(event.Object),
				Reason: "Gone", Message: "the instance is gone",
			})
		}
	case e == nil || event.Old == nil:
		w = wakeup{bulk: true}
	default:
		if w.message = instanceChange(event.Old, event.Object); w.message == "" {
			return
		}
		if event.Old.GetGeneration() != event.Object.GetGeneration() {
			w.reason, e.retries = "SpecChanged", 0
		}
	}
	s.wake(s.entry(key), w)
}

// followNested brings into scope the children that are instances of a chosen
// graph, wherever they are and whatever their labels.
func (s *scheduler) followNested(children map[objectKey]watch.Source) {
	for key, source := range children {
		f := s.feeds[key.kind]
		if f == nil || !f.blueprint.served || s.entries[key] != nil && s.entries[key].nested != nil {
			continue
		}
		known := s.entries[key] != nil
		e := s.entry(key)
		// The informer of the parent's children has it already, unless that never watches.
		source.ListOnly = false
		query := watch.Query{Resource: f.blueprint.instanceKind().Resource(), Namespace: key.namespace, Name: key.name, Source: &source}
		e.nested = s.hub.Subscribe(query, func(event watch.Event) {
			s.inbox.post(func() {
				switch {
				case event.Object == nil:
					s.wake(e, wakeup{})
				case !s.snapshot.choice.selects(event.Object):
					s.instanceChanged(event, true)
				}
			})
		})
		if !known {
			s.unsettled[e] = true
			s.wake(e, wakeup{})
		}
	}
}
