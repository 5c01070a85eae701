package plugin

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type diffFlags struct {
	*selection
	diff                 api.DiffOptions
	expand               bool
	failOn, causes, from []string
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff" + selectionUsage,
		Short: "Predict what a change does to the cluster, field by field",
		Long: `Predict what happens to every instance in scope, its children and its status,
given a changed definition, changed instances or nothing but drift. Where the
cluster stores the RGD and kro would do worse than reconcile, the plan says so.
It sends only reads and dry runs, and with --from needs no cluster.

An object is marked + to create, ~ to update, - to delete, < to release, > to
adopt, ! if it will fail, ? if that cannot be told yet, and = if it stays as it
is. -o unified runs KUBECTL_EXTERNAL_DIFF, if that is set, on two folders.

Exit code: 0 without changes, 1 with changes, 2 on bad usage, an invalid
definition, a fatal error or live state that could not be read.`,
		Example: `  # Show the drift of one instance
  kubectl rgd diff webapp/shop

  # Predict the rollout of an edited definition, with the expression behind each change
  kubectl rgd diff -f webapp.yaml -A --explain

  # Comment on a pull request, and fail only on the harm that it does
  kubectl rgd diff -f webapp.yaml -A -o markdown --cause=definition --fail-on=delete,fail,breaking,unready,left-out

  # Compare with the main branch, without a cluster
  git show main:webapp.yaml | kubectl rgd diff --from - -f .

  # Plan a rollback
  kubectl rgd diff webapp --revision 3 -A`,
	}
	d := &diffFlags{selection: a.addSelectionFlags(cmd, "text", "json", "markdown", "unified")}
	d.addForFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&d.diff.Local, "local", false, "Compare locally and send no dry run")
	flags.BoolVar(&d.diff.Explain, "explain", false, "Show the expression behind each change, its place and its inputs")
	flags.BoolVar(&d.diff.ShowForeign, "show-foreign", false, "List what other managers added and a repair would keep")
	flags.BoolVar(&d.expand, "expand", false, "List every instance instead of grouping those with the same change")
	flags.StringSliceVar(&d.failOn, "fail-on", nil, "Exit 1 only for these, not for every change. Any of: "+strings.Join(gates(), ", "))
	completeFlag(cmd, "fail-on", completeList(gates()))
	flags.StringSliceVar(&d.causes, "cause", nil, "Plan and fail only on what these cause, and on what has no cause that can be told. Any of: "+strings.Join(causes(), ", "))
	completeFlag(cmd, "cause", completeList(causes()))
	flags.StringSliceVar(&d.from, "from", nil, "File or folder of the old definitions, or - for standard input: plan -f against them, without a cluster")
	completeFlag(cmd, "from", completeManifests)
	flags.Int64Var(&d.diff.Revision, "revision", 0, "Plan a rollback of GRAPH to this revision")
	completeFlag(cmd, "revision", d.app.completeRevisions)
	d.addAdvancedFlags(cmd)
	cmd.RunE = d.execute
	return cmd
}

func (d *diffFlags) execute(cmd *cobra.Command, args []string) error {
	if err := d.check(cmd); err != nil {
		return err
	}
	ctx := cmd.Context()
	plan, err := d.plan(cmd, args)
	d.app.console.clearProgress()
	if plan == nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	if err := cmp.Or(commandResult(d.print(ctx, plan), false), err); err != nil {
		return err
	}
	if slices.Contains(d.failOn, gateForeign) && trippedGates(plan, true)[gateForeign] {
		d.app.console.note("Others have added fields. That is no change, but --fail-on names foreign.")
	}
	return planVerdict(plan, d.failOn)
}

// check validates the flags, and fills in the diff options that depend on them.
func (d *diffFlags) check(cmd *cobra.Command) error {
	for _, cause := range d.causes {
		d.diff.Causes = append(d.diff.Causes, api.Cause(cause))
	}
	d.diff.ShowForeign = d.diff.ShowForeign || slices.Contains(d.failOn, gateForeign)
	d.diff.Progress = d.app.console.progress()
	rollsBack, offline := cmd.Flags().Changed("revision"), cmd.Flags().Changed("from")
	return cmp.Or(validateValues("fail-on", d.failOn, gates()), validateValues("cause", d.causes, causes()), checkRules(
		flagRule{rollsBack && d.diff.Revision < 1, "--revision must be at least 1"},
		flagRule{rollsBack && (offline || d.allGraphs || len(d.files.Paths) > 0), "--revision takes one graph from the cluster, so it cannot be combined with -f, --from or --all"},
		flagRule{offline && (len(d.from) == 0 || len(d.files.Paths) == 0), "--from needs the old definitions, and -f the new ones and their instances"},
		flagRule{slices.Contains(d.from, "-") && slices.Contains(d.files.Paths, "-"), "only one of --from and -f can read standard input"},
		flagRule{offline && (d.allGraphs || d.allInstances || d.forObject != ""), "--from asks no cluster, so it cannot be combined with --all, --all-instances or --for"},
	))
}

func causes() []string {
	return []string{string(api.CauseDefinition), string(api.CauseInstance), string(api.CauseDrift)}
}

func (d *diffFlags) plan(cmd *cobra.Command, args []string) (plan *api.Plan, err error) {
	ctx := cmd.Context()
	if len(d.from) == 0 {
		var config *rest.Config
		if config, d.diff.Options, err = d.resolve(ctx, args); err != nil {
			return nil, err
		}
		return reconcile.Diff(ctx, config, d.diff)
	}
	if d.diff.Options, err = d.selectionOptions(args); err != nil {
		return nil, err
	}
	old := d.files
	old.Paths = d.from
	earlier, err := old.Read(ctx)
	if err != nil {
		return nil, err
	}
	if d.diff.Documents, err = d.read(ctx); err != nil {
		return nil, err
	}
	return reconcile.DiffFrom(ctx, earlier, d.diff)
}

func (d *diffFlags) print(ctx context.Context, plan *api.Plan) error {
	out := d.app.streams.Out
	switch d.output.value {
	case "json":
		return view.PlanJSON(out, plan)
	case "markdown":
		baseline := view.Baseline{Files: d.from}
		if len(d.from) == 0 {
			baseline.Context = d.app.contextName()
		}
		return view.PlanMarkdown(out, plan, baseline, d.expand)
	case "unified":
		return d.printUnified(ctx, plan)
	}
	return view.PlanText(out, d.app.console.outStyle(), plan, d.expand)
}

func (d *diffFlags) printUnified(ctx context.Context, plan *api.Plan) error {
	diffs, err := view.ObjectDiffs(plan)
	if err != nil {
		return err
	}
	if program := strings.Fields(os.Getenv("KUBECTL_EXTERNAL_DIFF")); len(program) > 0 {
		err = externalDiff(ctx, program, diffs, d.app.streams)
	} else {
		err = view.Unified(d.app.streams.Out, d.app.console.outStyle(), diffs)
	}
	if err != nil {
		return err
	}
	return view.PlanRemarks(d.app.console, d.app.console.errStyle(), plan)
}
