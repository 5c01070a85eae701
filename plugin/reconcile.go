package plugin

import "github.com/spf13/cobra"

func (a *app) reconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconcile" + selectionUsage,
		Short: "Create, repair and prune the children of instances",
		Long: `Run the reconciler in the foreground and let it act: install the instance CRD,
create, repair, prune, finalize and write status. Instances given with -f are
applied once, at the start. Files are followed as they change, unless --once.

Beside a running kro, --borrow suspends some instances for it, serves them, and
hands them back at exit. kro goes on with the rest.

The first Ctrl-C or SIGTERM lets running passes finish and prints a summary on
stderr. A second one exits at once.

Exit code: 0 when stopped by a signal, 2 on bad usage, an invalid definition or
a fatal error. With --once: 0 when every instance is ready, suspended or gone,
and 1 when one waits or failed, or the run was cut short. With --wait, also 1
when an instance is degraded or a workload has not finished its rollout.`,
		Example: `  # Keep the instances of a definition in a file converged
  kubectl rgd reconcile -f webapp.yaml

  # Apply an instance, and wait until it is ready
  kubectl rgd reconcile -f webapp.yaml -f shop.yaml --once --wait --timeout 2m

  # Try a patched definition on one instance, while kro serves the rest
  kubectl rgd reconcile webapp/shop -f patched.yaml --borrow

  # Run as one of several replicas that serve a part of the fleet
  kubectl rgd reconcile webapp -A -l shard=a --leader-elect`,
	}
	l := a.newRunCommand(cmd)
	l.run.Apply = true
	l.addFlags(cmd)
	return cmd
}
