package kube

import (
	"context"
	"sync"
	"time"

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
// There are fewer slots while the server answers 429.
type slots struct {
	all, bulk semaphore
	laneSize  int
	// throttled, if set, is called when the server begins to answer 429.
	throttled func()

	mu    sync.Mutex
	lanes map[lane]semaphore
	// withheld counts the slots of all that are out of use because of a 429. regrowth gives some of them back.
	withheld int
	regrowth *time.Timer
	// lastThrottled is the time of the last 429.
	lastThrottled time.Time
}

func newSlots(n int) *slots {
	return &slots{all: make(semaphore, n), bulk: make(semaphore, n-n/8), laneSize: max(n*3/4, 1), lanes: map[lane]semaphore{}}
}

// acquire blocks until a request may be sent. The caller must call release once, with the result of [throttledFor].
func (s *slots) acquire(ctx context.Context) (release func(throttled time.Duration), err error) {
	var l lane
	l.resource, _ = ctx.Value(resourceKey{}).(schema.GroupResource)
	l.bulk, _ = ctx.Value(bulkKey{}).(bool)
	needed := []semaphore{s.lane(l), s.all}
	if l.bulk {
		needed = []semaphore{needed[0], s.bulk, s.all}
	}

	held := 0
	release = func(throttled time.Duration) {
		if throttled > 0 && s.withhold(throttled) {
			held-- // the last semaphore is all
		}
		for _, sem := range needed[:held] {
			<-sem
		}
	}
	for _, sem := range needed {
		select {
		case sem <- struct{}{}:
			held++
		case <-ctx.Done():
			release(0)
			return nil, ctx.Err()
		}
	}
	return release, nil
}

const (
	// regrowthDelay is the time between two increases of the usable slots. Each increase can cost a request its Retry-After.
	regrowthDelay = 2 * time.Second
	// reportGap is how long the server must go without a 429 before the next one is reported again.
	reportGap = time.Minute
)

// withhold reports whether the slot of a throttled request must stay out of use, until some time after its retry. One slot always
// remains. As each 429 takes one slot away, a burst of them leaves as many slots as the server has admitted requests.
func (s *slots) withhold(retryAfter time.Duration) bool {
	s.mu.Lock()
	isNews, withholds := time.Since(s.lastThrottled) > reportGap, s.withheld < cap(s.all)-1
	if s.lastThrottled = time.Now(); withholds {
		s.withheld++
	}
	if s.regrowth == nil {
		s.regrowth = time.AfterFunc(regrowthDelay, s.regrow)
	}
	s.regrowth.Reset(retryAfter + regrowthDelay/2)
	s.mu.Unlock()
	if isNews && s.throttled != nil {
		s.throttled()
	}
	return withholds
}

// regrow raises the number of usable slots by half.
func (s *slots) regrow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range min(s.withheld, max((cap(s.all)-s.withheld)/2, 1)) {
		<-s.all // never blocks, as a withheld slot is still taken
		s.withheld--
	}
	if s.withheld > 0 {
		s.regrowth.Reset(regrowthDelay)
	}
}

func (s *slots) lane(l lane) semaphore {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lanes[l] == nil {
		s.lanes[l] = make(semaphore, s.laneSize)
	}
	return s.lanes[l]
}
