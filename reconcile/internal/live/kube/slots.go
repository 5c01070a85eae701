package kube

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

type (
	bulkKey     struct{}
	resourceKey struct{}
)

// Bulk marks the requests under ctx as low priority. They leave some slots free, so that a repair does not queue behind them all.
func Bulk(ctx context.Context) context.Context {
	return context.WithValue(ctx, bulkKey{}, true)
}

func withResource(ctx context.Context, resource schema.GroupVersionResource) context.Context {
	return context.WithValue(ctx, resourceKey{}, resource.GroupResource())
}

type semaphore chan struct{}

type lane struct {
	resource schema.GroupResource
	bulk     bool
}

// slots limits the requests in flight. A lane, which is one resource at one priority, gets at most
// three quarters of the slots, so that a slow webhook on one resource does not block the others.
type slots struct {
	all, bulk semaphore
	laneSize  int

	mu    sync.Mutex
	lanes map[lane]semaphore
}

func newSlots(n int) *slots {
	return &slots{all: make(semaphore, n), bulk: make(semaphore, n-n/8), laneSize: max(n*3/4, 1), lanes: map[lane]semaphore{}}
}

func (s *slots) acquire(ctx context.Context) (release func(), err error) {
	var l lane
	l.resource, _ = ctx.Value(resourceKey{}).(schema.GroupResource)
	l.bulk, _ = ctx.Value(bulkKey{}).(bool)
	needed := []semaphore{s.lane(l), s.all}
	if l.bulk {
		needed = []semaphore{needed[0], s.bulk, s.all}
	}

	held := 0
	release = func() {
		for _, sem := range needed[:held] {
			<-sem
		}
	}
	for _, sem := range needed {
		select {
		case sem <- struct{}{}:
			held++
		case <-ctx.Done():
			release()
			return nil, ctx.Err()
		}
	}
	return release, nil
}

func (s *slots) lane(l lane) semaphore {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lanes[l] == nil {
		s.lanes[l] = make(semaphore, s.laneSize)
	}
	return s.lanes[l]
}
