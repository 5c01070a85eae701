package schedule

import (
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
)

// An inbox holds tasks for the queue's goroutine. Posting a task never blocks.
type inbox struct {
	ready pace.Signal
	mu    sync.Mutex
	tasks []func()
}

func (i *inbox) post(task func()) {
	i.mu.Lock()
	i.tasks = append(i.tasks, task)
	i.mu.Unlock()
	i.ready.Raise()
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
