package reconcile

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rollout"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/schedule"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// Rollout moves the instances of one graph to a new definition in waves. If a wave is not healthy, or
// ctx ends, it moves them back before it returns. That is not an error, but an outcome.
func Rollout(ctx context.Context, config *rest.Config, opts api.RolloutOptions) (result api.RolloutResult, err error) {
	began, events := time.Now(), stream.New()
	env := rollout.Env{
		Stream: events,
		Server: cluster.Server{Config: config},
		Run: func(ctx context.Context, opts api.RunOptions, steering *schedule.Steering) (api.Summary, error) {
			return (&run{opts: opts, stream: events, steering: steering}).execute(ctx, config)
		},
	}
	err = deliver(ctx, events, reader{opts.Begin, opts.Emit}, 0, func(ctx context.Context) (err error) {
		result, err = rollout.Run(ctx, env, opts)
		return err
	})
	result.Elapsed = time.Since(began)
	return result, err
}
