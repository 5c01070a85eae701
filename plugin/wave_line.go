package plugin

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A waveLine keeps the progress of a rollout on the last line of a terminal. It shows nothing if standard error is not one.
// As a writer, it erases that line before each write to standard output, which may be the same terminal.
type waveLine struct {
	console *console
	latest  atomic.Pointer[api.WaveProgress]
	// mu keeps the line from being drawn in the middle of a row.
	mu      sync.Mutex
	done    chan struct{}
	drawing sync.WaitGroup
}

// newWaveLine starts drawing. The caller must close the result.
func (c *console) newWaveLine() *waveLine {
	l := &waveLine{console: c, done: make(chan struct{})}
	l.set(api.WaveProgress{})
	if c.errStyle().Width != nil {
		l.drawing.Go(l.draw)
	}
	return l
}

func (l *waveLine) set(progress api.WaveProgress) { l.latest.Store(&progress) }

func (l *waveLine) draw() {
	for ticks := time.Tick(progressInterval); ; {
		select {
		case <-l.done:
			l.console.clearProgress()
			return
		case now := <-ticks:
			text := view.WaveProgress(l.console.errStyle(), *l.latest.Load(), now)
			l.mu.Lock()
			l.console.show(text, text != "")
			l.mu.Unlock()
		}
	}
}

func (l *waveLine) close() {
	close(l.done)
	l.drawing.Wait()
}

func (l *waveLine) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.console.clearProgress()
	return l.console.streams.Out.Write(p)
}
