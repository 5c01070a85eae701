package reconcile

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// The scheduler decides which instance gets a pass, and when. One goroutine
// owns its state; everyone else posts to its inbox. Because a pass's writes are
// posted before its end is, an empty queue means that they have been seen.
type scheduler struct {
	*run
	inbox inbox

	snapshot *snapshot
	feeds    map[schema.GroupKind]*feed
	entries  map[objectKey]*entry
	// Repairs and edits go before first passes and resyncs.
	urgent, bulk       []*entry
	active, activeBulk int
	// unsettled holds the entries that await a cache or a retry of our own.
	unsettled map[*entry]bool

	started bool
	// lost is why the API server cannot be reached, while it cannot.
	lost  error
	fatal error
	gone  int
}

func newScheduler(r *run) *scheduler {
	return &scheduler{
		run: r, inbox: inbox{ready: make(chan struct{}, 1)},
		feeds: map[schema.GroupKind]*feed{}, entries: map[objectKey]*entry{}, unsettled: map[*entry]bool{},
	}
}

// An inbox takes work for the scheduler's goroutine without blocking.
type inbox struct {
	ready chan struct{}
	mu    sync.Mutex
	tasks []func()
}

func (i *inbox) post(task func()) {
	i.mu.Lock()
	i.tasks = append(i.tasks, task)
	i.mu.Unlock()
	signal(i.ready)
}

func (i *inbox) runAll() {
	i.mu.Lock()
	tasks := i.tasks
	i.tasks = nil
	i.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}

// publish may be called from any goroutine.
func (s *scheduler) publish(next *snapshot) {
	s.inbox.post(func() { s.adopt(next) })
}

// notice is called by the hub.
func (s *scheduler) notice(notice watch.Notice) {
	switch notice.Type {
	case watch.Disconnected:
		s.inbox.post(func() { s.lost = notice.Err })
	case watch.Reconnected:
		s.inbox.post(func() {
			s.lost = nil
			for _, e := range s.entries {
				if e.retries > 0 {
					e.retries = 0
					s.wake(e, wakeup{reason: "Reconnected", message: "connection restored"})
				}
			}
		})
	}
}

// loop runs until ctx ends or the work is done, and then waits for the running
// passes, which end with work.
func (s *scheduler) loop(ctx, work context.Context) (Summary, error) {
	var resyncs sync.WaitGroup
	resyncing, stopResync := context.WithCancel(ctx)
	if s.opts.Resync > 0 {
		resyncs.Go(func() { s.resync(resyncing) })
	}

	for s.inbox.runAll(); ctx.Err() == nil && s.fatal == nil; s.inbox.runAll() {
		s.dispatch(work)
		if s.finished() {
			s.hub.Flush()
			s.inbox.runAll()
			s.dispatch(work)
			if s.finished() {
				break
			}
		}
		select {
		case <-s.inbox.ready:
		case <-ctx.Done():
		}
	}
	stopResync()
	resyncs.Wait()
	for s.active > 0 {
		<-s.inbox.ready
		s.inbox.runAll()
	}
	for _, e := range s.entries {
		e.stopTimer()
	}
	return s.summary(), s.verdict(ctx)
}

func (s *scheduler) resync(ctx context.Context) {
	for sleep(ctx, s.opts.Resync) {
		s.hub.Refresh(ctx)
		s.inbox.post(func() {
			for _, key := range sortedKeys(s.entries) {
				s.wake(s.entries[key], wakeup{reason: "Resync", message: "resync", bulk: true, afresh: true})
			}
		})
	}
}

func (s *scheduler) endsByItself() bool { return s.opts.Once || s.snapshot.teardownOnly }

// finished reports whether a run that ends by itself has done so.
func (s *scheduler) finished() bool {
	if !s.endsByItself() || s.active+len(s.urgent)+len(s.bulk)+len(s.unsettled) > 0 {
		return false
	}
	for _, f := range s.feeds {
		if !f.listed || f.syncing() {
			return false
		}
	}
	if s.opts.Wait && s.snapshot.trouble == nil {
		for _, e := range s.entries {
			if len(e.outcome.obstacles) > 0 {
				return false
			}
		}
	}
	return true
}

// verdict is the error that the run ends with.
func (s *scheduler) verdict(ctx context.Context) error {
	switch {
	case s.fatal != nil:
		return s.fatal
	case !s.started:
		return ctx.Err()
	case !s.endsByItself():
		return nil
	case s.lost != nil:
		return s.lost
	}
	return s.snapshot.trouble
}

// dispatch starts passes. There are more workers than request slots, so that
// those stuck on one slow kind leave room for others, and some are kept for repairs.
func (s *scheduler) dispatch(work context.Context) {
	concurrency := s.session.opts.Concurrency
	for s.started && s.active < 4*concurrency {
		var e *entry
		switch {
		case len(s.urgent) > 0:
			e, s.urgent = s.urgent[0], s.urgent[1:]
		case len(s.bulk) > 0 && s.activeBulk < 2*concurrency:
			e, s.bulk = s.bulk[0], s.bulk[1:]
		default:
			return
		}
		if e.lane != idle { // an entry that was promoted is in both lanes
			s.start(work, e)
		}
	}
}

func (s *scheduler) start(work context.Context, e *entry) {
	bulk := e.lane == bulkLane
	e.lane = idle
	p := s.prepare(e)
	if p == nil {
		return
	}
	e.running = true
	if s.active++; bulk {
		s.activeBulk++
		work = kube.Bulk(work)
	}
	graphs := s.snapshot.graphs
	go func() {
		if b := p.blueprint; p.write && !b.differs && b.isDraft(p.instance.GetLabels()) {
			s.warnf("%s", draftWarning(b, s.opts)) // only the instance tells, where the CRD may not be read either
		}
		out := p.run(work)
		nested := p.reader.ownedOf(func(kind schema.GroupKind) bool { return graphs[kind] != nil })
		s.inbox.post(func() {
			if s.active--; bulk {
				s.activeBulk--
			}
			s.followNested(nested)
			s.complete(e, p, out)
		})
	}()
}

// prepare returns nil if there is no pass to make, now or any more.
func (s *scheduler) prepare(e *entry) *pass {
	f := s.feeds[e.key.kind]
	if f == nil {
		s.drop(e)
		return nil
	}
	live, ready := f.get(e, s.snapshot.choice)
	doc, overlaid := s.snapshot.choice.documents[e.key]
	overlaid = overlaid && !s.opts.Apply && f.blueprint.runnable()
	switch {
	case !ready: // its subscription wakes it
		return nil
	case live == nil && !overlaid:
		s.drop(e)
		return nil
	}
	if live != nil && e.uid != live.GetUID() {
		e.uid, e.memory = live.GetUID(), newMemory()
	}
	if e.afresh {
		e.memory.forgetRefusals()
	}

	p := &pass{
		subject: subject{
			session: s.session, blueprint: f.blueprint, sources: s.snapshot.sources, reader: e.reader, memory: e.memory,
			key: e.key, instance: live, invented: live == nil,
		},
		write: s.opts.Apply && s.snapshot.mayWrite(f.blueprint), pruneDrafts: s.opts.Prune,
		emit: s.stream.emit, woken: e.woken, edits: e.edits, latest: live,
	}
	if overlaid {
		p.instance = f.blueprint.overlay(doc, live)
	}
	e.stopTimer()
	e.edits, e.afresh, e.woken = nil, false, time.Time{}
	return p
}
