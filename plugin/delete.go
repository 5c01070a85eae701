package plugin

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [GRAPH/INSTANCE]... [-f FILE]...",
		Short: "Delete instances and their objects, even when kro is not running",
		Long: `Delete instances and the objects that they manage, including nested instances,
and wait until they are gone. Unlike kubectl delete, this does not hang on kro's
finalizer when kro is not running, and it works even if the RGD was deleted.
If kro is running, the command deletes the instances and lets kro do the rest.

Select the instances by name, with -l, with -f, or with --all-instances. The
name of an RGD alone is not enough. The RGD itself is never deleted.

Exit codes:
  0  All the instances are gone, or the dry run succeeded. If --crd has to
     leave the CRD in place, a warning says why.
  1  An instance is still there, or the run timed out or was interrupted.
  2  Bad usage or another error.`,
		Example: `  # Clean up after reconcile: delete the instance, its objects and the CRD
  kubectl rgd delete -f webapp.yaml -f shop.yaml --crd

  # See what would be deleted
  kubectl rgd delete webapp -l team=a --dry-run

  # Delete an instance but keep its objects
  kubectl rgd delete webapp/shop --cascade=orphan`,
	}
	l := &runCommand{selection: a.addSelectionFlags(cmd, "table", "json"), run: api.RunOptions{Once: true, Delete: &api.Deletion{}}}
	flags, cascade := cmd.Flags(), newEnumFlag("delete", "orphan")
	hideFlags(cmd, "all")
	flags.Lookup("all-instances").Usage = "Delete every instance of the given RGDs in the namespace, or with -A in all namespaces"
	flags.BoolVar(&l.run.Delete.CRD, "crd", false, "Also delete the CRD, if reconcile installed it and it has no instances and no RGD in the cluster")
	cascade.addTo(cmd, flags, "cascade", "", "What to do with the objects of an instance; orphan keeps them and removes the instance's labels, and is refused while kro is running")
	dryRun := flags.Bool("dry-run", false, "Only print what would be deleted")
	flags.BoolVar(&l.run.Wait, "wait", true, "Wait for finalizers to be removed, and for kro to finish")
	flags.DurationVar(&l.run.Timeout, "timeout", defaultTimeout, "Give up after this time; 0 means no limit")
	flags.BoolVar(&l.run.Force, "force", false, "Delete the objects directly, even if kro is running and manages the instances")
	l.addEventFlags(cmd)
	l.addAdvancedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := checkRules(
			flagRule{l.allGraphs, "delete does not take --all: name the graphs, and pass --all-instances to delete all their instances"},
			flagRule{len(args) == 0 && !l.files.IsGiven(), "name what to delete: GRAPH/INSTANCE, GRAPH with -l or --all-instances, or instances with -f"},
			flagRule{l.run.Timeout < 0, "--timeout cannot be negative"},
		)
		if err != nil {
			return err
		}
		l.run.Apply, l.run.Wait, l.run.Delete.Orphan = !*dryRun, l.run.Wait && !*dryRun, cascade.value == "orphan"
		l.run.ShutdownTimeout = defaultShutdownTimeout
		return l.execute(cmd, args)
	}
	return cmd
}

// printAsPlan makes a dry run collect its events. The returned function prints them as diff prints a plan.
func (l *runCommand) printAsPlan(run *api.RunOptions) (finish func() error) {
	var events []api.Event
	run.Emit = func(e api.Event) error {
		if l.shows(e.Type) {
			events = append(events, e)
		}
		return nil
	}
	return func() error { return view.DeletionPlan(l.app.streams.Out, l.app.console.outStyle(), events) }
}
