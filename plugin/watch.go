package plugin

import "github.com/spf13/cobra"

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch" + selectionUsage,
		Short: "Stream what the reconciler sees and would do, and change nothing",
		Long: `Run the reconciler in the foreground and stream what it sees and what it would
do. It sends only GET requests, so it is safe beside a running kro and with
view-only rights. Files given with -f are followed as they change.

With --apply it is reconcile, and takes all of that command's flags.

Exit code: 0 when stopped by a signal, 2 on bad usage or a fatal error.`,
		Example: `  # Follow the instances of one graph in the current namespace
  kubectl rgd watch webapp

  # See what a definition would do, each time that it is saved
  kubectl rgd watch -f webapp.yaml

  # Follow the instance that a Pod belongs to
  kubectl rgd watch --for pod/shop-7c9-x2k

  # Report drift anywhere in the cluster as JSON
  kubectl rgd watch --all -A -o json --only drift,conflict`,
	}
	l := a.newRunCommand(cmd)
	l.addForFlag(cmd)
	cmd.Flags().BoolVar(&l.run.Apply, "apply", false, "Act instead of only reporting; the same as reconcile")
	l.addFlags(cmd)
	for _, name := range writeFlags() {
		cmd.Flags().Lookup(name).Hidden = true
	}
	return cmd
}
