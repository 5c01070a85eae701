package plugin

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [GRAPH]... [-f FILE]...",
		Short: "Show on one screen what is unhealthy, why, and whether kro runs",
		Long: `Count the instances of each graph by state, and list those that are unhealthy,
grouped by root cause and with how long that has lasted. It also says whether kro
is running, and how many instances have a status that is out of date. With neither
GRAPH nor -f it takes every graph. It only reads.

An instance is degraded if kro counts it as ready, but a child reports its own
failure: a rollout that stalled, a failed Job, or a Pod that crashes.

Exit code: 0 when every graph runs and every instance is ready or suspended;
1 otherwise, and when kro is dead and no replica takes its place; 2 on bad usage
or a fatal error.`,
		Example: `  # See how the whole cluster stands
  kubectl rgd status -A

  # List the unhealthy instances of one graph
  kubectl rgd status webapp -o json | jq -r '.instances[] | .instance + ": " + .why'`,
	}
	s := a.addSelectionFlags(cmd, "text", "json")
	s.addKroUserFlags(cmd)
	s.addAdvancedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, options, err := s.resolve(cmd.Context(), args)
		if err != nil {
			return err
		}
		overview, err := reconcile.Status(cmd.Context(), config, options)
		switch {
		case err != nil:
			return err
		case s.output.value == "json":
			err = view.JSON(a.streams.Out, overview)
		default:
			err = view.StatusText(a.streams.Out, a.console.outStyle(), overview, time.Now())
		}
		return commandResult(err, !overview.IsHealthy())
	}
	return cmd
}
