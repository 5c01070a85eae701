package plugin

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/load"
	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type diffFlags struct {
	*selection
	diff                        api.DiffOptions
	expand, gate, live          bool
	by                          *enumFlag
	failOn, causes, from, allow []string
	allowances                  []allowance
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff" + selectionUsage,
		Short: "Preview what a changed RGD or instance would do, and show drift",
		Long: `Show what would change for each instance: which objects would be created,
updated or deleted, field by field, and whether the instance would stay ready.
Pass a changed RGD or changed instances with -f or -k. Without files, diff shows
drift: how the live objects differ from what the RGD declares.

The command changes nothing: it sends only reads and server-side dry runs.

To check a pull request, use --gate, which fails only on harmful changes. Add
--from with the old files, so that removed RGDs and instances are detected too.

Each object in the output has a mark:
  +  will be created    <  will be kept, but no longer belong to the instance
  ~  will be updated    >  already exists, and the instance will adopt it
  -  will be deleted    ?  cannot be predicted yet
  !  will fail          =  will not be changed

With -o unified, KUBECTL_EXTERNAL_DIFF selects the diff program, as in kubectl.

Exit codes:
  0  There are no changes, except perhaps for suspended instances. With --gate
     or --fail-on: no check failed.
  1  There are changes. With --gate or --fail-on: a check failed.
  2  Bad usage, an invalid RGD, live state that cannot be read or another error.`,
		Example: `  # Preview an edited RGD for all instances, with the expression of each change
  kubectl rgd diff -f webapp.yaml -A --explain

  # Show the drift of one instance
  kubectl rgd diff webapp/shop

  # Check a pull request against the cluster, and write a comment for it
  kubectl rgd diff --gate --from git:origin/main --live -k prod -o markdown

  # Compare your files with the main branch, without a cluster
  kubectl rgd diff --from git:main -f .

  # Preview a rollback to revision 3
  kubectl rgd diff webapp --revision 3 -A`,
	}
	d := &diffFlags{selection: a.addSelectionFlags(cmd, "text", "json", "markdown", "unified")}
	d.files.OnKustomization = load.Refuse // a plan of other objects than the GitOps tool applies would be a false pass
	d.addForFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&d.gate, "gate", false, "Exit 1 only if merging the files would do harm, or if that cannot be checked. Short for --cause=definition,instance and --fail-on with "+strings.Join(mergeGates(), ", ")+". With a cluster, it also implies -A and --all-instances")
	flags.StringSliceVar(&d.from, "from", nil, "The `SOURCE` of the files before the change: git:REF for the same paths at a Git revision, a file, a directory, or - for stdin. No cluster is used unless you add --live")
	completeFlag(cmd, "from", completeManifests)
	flags.BoolVar(&d.live, "live", false, "With --from, also compare with the cluster. Implies --all-instances")
	addAllowFlag(cmd, &d.allow)
	d.by = newEnumFlag("auto", string(api.ActorKro), string(api.ActorReconcile))
	d.by.addTo(cmd, flags, "by", "", "Predict what kro would do, or what the reconcile command would do; auto means kro if the RGD is in the cluster, and with --gate or --from")
	d.addKroUserFlags(cmd)
	flags.BoolVar(&d.diff.Local, "local", false, "Send no server-side dry runs. This misses some changes that the API server would reject")
	flags.BoolVar(&d.diff.Explain, "explain", false, "For each change, show the expression, its file and line, and the values that it read")
	flags.BoolVar(&d.diff.ShowForeign, "show-foreign", false, "Also list fields that other field managers have added, which are not drift")
	flags.BoolVar(&d.expand, "expand", false, "List every instance, instead of grouping those with the same change")
	flags.StringSliceVar(&d.failOn, "fail-on", nil, "Exit 1 only for these kinds of change. Any of: "+strings.Join(gates(), ", "))
	completeFlag(cmd, "fail-on", completeList(gates()))
	flags.StringSliceVar(&d.causes, "cause", nil, "Show only changes with these causes. Changes with an unknown cause are always shown. Any of: "+strings.Join(causes(), ", "))
	completeFlag(cmd, "cause", completeList(causes()))
	flags.Int64Var(&d.diff.Revision, "revision", 0, "Preview a rollback of GRAPH to this revision; history lists the revisions")
	completeFlag(cmd, "revision", d.app.completeRevisions)
	listUnder("Checking a pull request", flags, "gate", "from", "live", "allow", "fail-on", "cause")
	listUnder("How changes are predicted", flags, "by", "kro-user", "kro-group", "local")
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
	unused := markAllowed(plan, d.allowances)
	if len(d.failOn) > 0 && err == nil && plan.Summary.Unreadable == 0 {
		plan.Gate = judge(plan, d.failOn)
	}
	if err := cmp.Or(commandResult(d.print(ctx, plan), false), err); err != nil {
		return err
	}
	for _, text := range unused {
		d.app.console.warn(api.Diagnostic{Severity: api.SeverityWarning, Message: "--allow " + text + " matches no change in the plan; spell the kind as the plan does"})
	}
	return planVerdict(plan)
}

// check validates the flags, and fills in the diff options that depend on them.
func (d *diffFlags) check(cmd *cobra.Command) (err error) {
	rollsBack, hasBase := cmd.Flags().Changed("revision"), cmd.Flags().Changed("from")
	d.allowances, err = parseAllowances(d.allow)
	err = cmp.Or(err, validateValues("fail-on", d.failOn, gates()), validateValues("cause", d.causes, causes()), checkRules(
		flagRule{rollsBack && d.diff.Revision < 1, "--revision must be at least 1"},
		flagRule{rollsBack && (hasBase || d.allGraphs || d.files.IsGiven()), "--revision plans a rollback of one RGD in the cluster, so it cannot be combined with -f, -k, --from or --all"},
		flagRule{hasBase && (len(d.from) == 0 || !d.files.IsGiven()), "--from compares two sets of files: give the old files with --from, and the new files with -f or -k"},
		flagRule{slices.Contains(d.from, "-") && slices.Contains(d.files.Paths, "-"), "only one of --from and -f can read standard input"},
		flagRule{d.isOffline() && (d.allGraphs || d.allInstances || d.forObject != ""), "without --live, --from does not contact a cluster, so it cannot be combined with --all, --all-instances or --for"},
		flagRule{d.live && !hasBase, "--live needs --from: it checks the change between two sets of files against the cluster"},
		flagRule{d.gate && !d.files.IsGiven() && !rollsBack, "--gate needs a change to check: give the change with -f, -k or --revision"},
		flagRule{(d.gate || d.live) && d.forObject != "", "--gate and --live plan every instance that a change affects, so they cannot be combined with --for"},
	))

	if d.gate {
		d.failOn = append(mergeGates(), slices.DeleteFunc(d.failOn, func(word string) bool { return slices.Contains(mergeGates(), word) })...)
		d.causes = slices.Compact(slices.Sorted(slices.Values(append(d.causes, string(api.CauseDefinition), string(api.CauseInstance)))))
		d.allNamespaces = d.allNamespaces || !d.isOffline()
	}
	d.allInstances = d.allInstances || d.live || d.gate && !d.isOffline()
	for _, cause := range d.causes {
		d.diff.Causes = append(d.diff.Causes, api.Cause(cause))
	}
	if d.by.value != "auto" {
		d.diff.By = api.Actor(d.by.value)
	}
	d.diff.Merged, d.diff.ShowForeign = d.gate && !rollsBack, d.diff.ShowForeign || slices.Contains(d.failOn, gateForeign)
	d.diff.Progress = d.app.console.progress()
	return err
}

func (d *diffFlags) isOffline() bool { return len(d.from) > 0 && !d.live }

func causes() []string {
	return []string{string(api.CauseDefinition), string(api.CauseInstance), string(api.CauseDrift)}
}

func (d *diffFlags) plan(cmd *cobra.Command, args []string) (plan *api.Plan, err error) {
	ctx := cmd.Context()
	var config *rest.Config
	if d.isOffline() {
		d.diff.Options, err = d.selectionOptions(args)
	} else {
		config, d.diff.Options, err = d.connect(args)
	}
	switch {
	case err != nil:
	case len(d.from) > 0:
		d.diff.Base, d.diff.Documents, err = d.files.ReadChange(ctx, d.from)
	default:
		d.diff.Documents, err = d.read(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case d.isOffline():
		return reconcile.DiffOffline(ctx, d.diff)
	}
	return reconcile.Diff(ctx, config, d.diff)
}

func (d *diffFlags) print(ctx context.Context, plan *api.Plan) error {
	out := d.app.streams.Out
	switch d.output.value {
	case "json":
		return view.PlanJSON(out, plan)
	case "markdown":
		baseline := view.Baseline{From: d.from, IsOffline: d.isOffline()}
		if !baseline.IsOffline {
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
