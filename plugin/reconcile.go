package plugin

import "github.com/spf13/cobra"

func (a *app) reconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconcile" + selectionUsage,
		Short: "Do the work of kro from your terminal, once or continuously",
		Long: `Do the work of the kro controller from your terminal: install the CRD of an RGD,
create, update and delete the objects of its instances, and write their status.
Instances that you pass with -f are applied first.

With --once, the command exits when it has nothing left to do. Otherwise it
keeps running, repairs drift, and reloads the files when they change. Ctrl-C
stops it gracefully and prints a summary; a second Ctrl-C exits immediately.

If kro is running and manages the same instances, the command refuses to start.
Use --borrow to take over some instances temporarily: kro is suspended for those
instances, and gets them back when the command exits.

Exit codes:
  0  Stopped with Ctrl-C or SIGTERM. With --once: every instance is ready,
     suspended or deleted.
  1  With --once: an instance is waiting or has failed, or the run was cut
     short. With --wait, also: an instance is degraded. In any mode: a borrowed
     instance could not be fully restored.
  2  Bad usage, an invalid RGD or another error.`,
		Example: `  # Apply an instance, create its objects, and wait until it is ready
  kubectl rgd reconcile -f webapp.yaml -f shop.yaml --once --wait --timeout 2m

  # Keep reconciling the instances of an RGD while you edit the file
  kubectl rgd reconcile -f webapp.yaml

  # Try an edited RGD on one instance, while kro manages the others
  kubectl rgd reconcile webapp/shop -f patched.yaml --borrow

  # Run as one of several replicas, for the instances with a label
  kubectl rgd reconcile webapp -A -l shard=a --leader-elect`,
	}
	l := a.newRunCommand(cmd)
	l.run.Apply = true
	l.addFlags(cmd)
	return cmd
}
