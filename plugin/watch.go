package plugin

import "github.com/spf13/cobra"

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch" + selectionUsage,
		Short: "Show live what happens to instances, and who changes their objects",
		Long: `Follow instances and the objects that they manage, and print a row for each
event: an instance becomes ready or waits, someone edits an object by hand, or
an object needs to be created, updated or deleted. Files that you pass with -f
are reloaded when they change.

By default, watch only reads from the cluster. It is safe to run while kro is
running, and read-only permissions are enough. With --apply it also writes: it
then behaves like reconcile, and accepts all the flags of that command.

Exit codes:
  0  Stopped with Ctrl-C or SIGTERM. With --once: every instance is ready,
     suspended or deleted.
  1  With --once: an instance is waiting, has failed or has pending changes, or
     the run was cut short. With --wait, also: an instance is degraded.
  2  Bad usage, an invalid RGD or another error.`,
		Example: `  # Follow the instances of one RGD in the current namespace
  kubectl rgd watch webapp

  # See what an RGD would do, each time you save the file
  kubectl rgd watch -f webapp.yaml

  # Follow the instance that a Pod belongs to
  kubectl rgd watch --for pod/shop-7c9-x2k

  # Wait until kro has rolled out an RGD that you have just applied
  kubectl rgd watch -f webapp.yaml -A --once --wait

  # Report drift anywhere in the cluster as JSON
  kubectl rgd watch --all -A -o json --only drift,conflict`,
	}
	l := a.newRunCommand(cmd)
	l.addForFlag(cmd)
	cmd.Flags().BoolVar(&l.run.Apply, "apply", false, "Also make the changes in the cluster, as reconcile does")
	l.addFlags(cmd)
	cmd.Flags().Lookup("once").Usage = "Report the current state, print a summary and exit"
	hideFlags(cmd, writeFlags()...)
	return cmd
}
