// Package pace provides retry delays, wake-up signals and bounded concurrency.
package pace

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

// FewTries is the number of attempts to make after a transient error, where waiting until it clears is not an option.
const FewTries = 3

const firstRetryDelay, lastRetryDelay = 250 * time.Millisecond, 30 * time.Second

// RetryDelay returns the exponential backoff, with jitter, before the nth retry. The first retry is 1.
func RetryDelay(n int) time.Duration {
	return wait.Jitter(Doubled(firstRetryDelay, n-1, lastRetryDelay), 0.25)
}

// Doubled doubles a delay some number of times, up to a limit.
func Doubled(delay time.Duration, times int, limit time.Duration) time.Duration {
	return min(delay<<min(times, 16), limit)
}

// Sleep blocks for d and returns true, or returns false as soon as ctx is done.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A Signal wakes a goroutine. Several calls to Raise before the goroutine receives wake it only once.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise wakes the receiver. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Map calls do for each item, at most limit at a time, and returns the results in order.
func Map[T, R any](limit int, items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // nothing fails
	return results
}

type yieldKey struct{}

// WithYield returns a context for a worker's job. yield lets another job have the worker, and is called at most once.
func WithYield(ctx context.Context, yield func()) context.Context {
	return context.WithValue(ctx, yieldKey{}, sync.OnceFunc(yield))
}

// Yield says that a job is about to wait for other jobs, and has little left to do afterwards. It never blocks.
func Yield(ctx context.Context) {
	if yield, ok := ctx.Value(yieldKey{}).(func()); ok {
		yield()
	}
}
