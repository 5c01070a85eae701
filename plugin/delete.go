package plugin

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [GRAPH/INSTANCE]... [-f FILE]...",
		Short: "Delete instances, tear their children down, and wait until they are gone",
		Long: `Delete the instances that are named, selected by -l, or given with -f, and tear
their children down in order, nested instances too. It never acts on a bare graph
name. It needs no definition: an instance whose RGD is gone goes by its inventory.

Beside a kro that serves the instances, it only deletes them and follows.

Exit code: 0 when all are gone, and after a dry run; 1 when one waits or failed, or
the run timed out or was interrupted; 2 on bad usage or a fatal error.`,
		Example: `  # End an experiment: the instance, its children and the CRD
  kubectl rgd delete -f webapp.yaml -f shop.yaml --crd

  # See what would go
  kubectl rgd delete webapp -l team=a --dry-run

  # Delete an instance and keep its children
  kubectl rgd delete webapp/shop --cascade=orphan`,
	}
	l := &runCommand{selection: a.addSelectionFlags(cmd, "table", "json"), run: api.RunOptions{Once: true, Delete: &api.Deletion{}}}
	flags, cascade := cmd.Flags(), newEnumFlag("delete", "orphan")
	flags.Lookup("all").Hidden = true
	flags.Lookup("all-instances").Usage = "Delete every instance of the chosen graphs in the namespace, or with -A anywhere"
	flags.BoolVar(&l.run.Delete.CRD, "crd", false, "Also remove a CRD that reconcile installed, once it has no instance and no stored RGD")
	cascade.addTo(cmd, flags, "cascade", "", "What becomes of the children; orphan keeps them, without the instance's labels")
	dryRun := flags.Bool("dry-run", false, "Print what would go, and write nothing")
	flags.BoolVar(&l.run.Wait, "wait", true, "Wait for finalizers, and for kro")
	flags.DurationVar(&l.run.Timeout, "timeout", defaultTimeout, "The longest the run may take; 0 means no limit")
	flags.BoolVar(&l.run.Force, "force", false, "Tear down even though a live kro controller serves the same kind")
	l.addEventFlags(cmd)
	l.addAdvancedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := checkRules(
			flagRule{l.allGraphs, "--all would choose every graph: for every instance of some, name those and pass --all-instances"},
			flagRule{len(args) == 0 && !l.files.IsGiven(), "say what to delete: GRAPH/INSTANCE, GRAPH with -l or --all-instances, or instances with -f"},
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
