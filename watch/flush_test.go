package watch

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The watch brings a write's echo into the cache, and is held up on its way to the
// handler. The writer's own record is then no news, and tells nobody.
func TestFlushWaitsForAnEchoThatBeatTheRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told, flushed atomic.Int32
		resume := make(chan struct{})
		hub := &Hub{delivering: new(sync.WaitGroup)}
		subscriber := &Subscription{hub: hub, handler: func(Event) {
			<-resume
			told.Add(1)
		}}
		c := newCache(newTombstones())
		c.listed = true
		c.subscribers.add(subscriber, subscriber.filter)

		written := &unstructured.Unstructured{}
		written.SetName("a")
		written.SetResourceVersion("7")
		echo := observationOf(newEntry(written.Object))
		go hub.update(func(out *outbox) { c.observe(out, &echo, echo.version) })
		synctest.Wait()
		hub.update(func(out *outbox) { c.record(out, echo) })

		for range 2 {
			go func() {
				hub.Flush()
				flushed.Add(1)
			}()
			synctest.Wait()
		}
		if told.Load() != 0 || flushed.Load() != 0 {
			t.Errorf("with the echo held up, %d were told and %d flushes returned", told.Load(), flushed.Load())
		}
		close(resume)
		synctest.Wait()
		if told.Load() != 1 || flushed.Load() != 2 {
			t.Errorf("in the end, %d were told and %d flushes returned, want 1 and 2", told.Load(), flushed.Load())
		}
	})
}
