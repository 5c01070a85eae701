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
		Short: "Show which instances are unhealthy and why, and whether kro runs",
		Long: `Count the instances of each RGD by state, and list the unhealthy instances,
grouped by root cause and with how long they have been unhealthy. The command
also reports whether kro is running, and how many instances have an outdated
status. Without GRAPH or -f, it covers every RGD. It changes nothing.

An instance is "degraded" if kro considers it ready, but one of its objects is
failing: for example a stalled Deployment, a failed Job or a crashing Pod.

Exit codes:
  0  Every RGD works, and every instance is ready or suspended.
  1  An RGD or an instance is unhealthy or could not be checked, or kro is down
     and nothing has taken over from it.
  2  Bad usage or another error.`,
		Example: `  # Check the whole cluster
  kubectl rgd status -A

  # List the unhealthy instances of one RGD in a script
  kubectl rgd status webapp -o json | jq -r '.instances[].instance'`,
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
