package cluster

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
)

// persistence is how long [Persist] goes on after the first failure.
const persistence = 15 * time.Second

// Persist calls try until it succeeds, the server refuses it, or it has failed for a while. It is for work that no later pass would repeat.
func Persist(ctx context.Context, try func() error) error {
	var failingSince time.Time
	for attempt := 1; ; attempt++ {
		err := try()
		if attempt == 1 {
			failingSince = time.Now()
		}
		isFinal := err == nil || fault.IsRefusal(err) || apierrors.IsForbidden(err) || time.Since(failingSince) > persistence
		if isFinal || !pace.Sleep(ctx, pace.Doubled(10*time.Millisecond, attempt, time.Second)) {
			return err
		}
	}
}
