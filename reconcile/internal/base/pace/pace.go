// Package pace says when work goes on: after which delay, on which signal, and
// how much of it at a time.
package pace

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

// FewTries is how often a passing error is tried where nothing waits for it to pass.
const FewTries = 3

const firstRetryDelay, lastRetryDelay = 250 * time.Millisecond, 30 * time.Second

// RetryDelay is the wait before the nth retry, counted from 1.
func RetryDelay(n int) time.Duration {
	return wait.Jitter(Doubled(firstRetryDelay, n-1, lastRetryDelay), 0.25)
}

// Doubled doubles a delay some number of times, up to a limit.
func Doubled(delay time.Duration, times int, limit time.Duration) time.Duration {
	return min(delay<<min(times, 16), limit)
}

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A Signal wakes a goroutine. A burst wakes it once.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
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
