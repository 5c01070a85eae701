package plugin

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

type diffFlags struct {
	*selection
	output *choice
	diff   reconcile.DiffOptions
	expand bool
	failOn []string
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff" + selectionUsage,
		Short: "Predict what reconcile would change, field by field",
		Long: `Predict what reconcile would do to every instance in scope, given a changed
definition, changed instances or nothing but drift. It sends only reads and dry
runs. An object is marked + to create, ~ to update, - to delete, < to release,
> to adopt, ! if it will fail, ? if that cannot be told yet, and = if it stays
as it is.

-o unified runs KUBECTL_EXTERNAL_DIFF, if that is set, on two folders.

Exit code: 0 without changes, 1 with changes, 2 on bad usage, an invalid
definition, a fatal error or live state that could not be read.`,
		Example: `  # Show the drift of one instance
  kubectl rgd diff webapp/shop

  # Predict the rollout of an edited definition, with the expression behind each change
  kubectl rgd diff -f webapp.yaml -A --explain

  # Comment on a pull request, and fail only on deletions and refusals
  kubectl rgd diff -f webapp.yaml -A -o markdown --fail-on=delete,fail`,
	}
	d := &diffFlags{selection: a.addSelectionFlags(cmd), output: outputFlag(cmd, "text", "json", "markdown", "unified")}
	flags := cmd.Flags()
	flags.BoolVar(&d.diff.Local, "local", false, "Compare locally and send no dry run")
	flags.BoolVar(&d.diff.Explain, "explain", false, "Show the expression behind each change, its place and its inputs")
	flags.BoolVar(&d.diff.ShowForeign, "show-foreign", false, "List what other managers added and a repair would keep")
	flags.BoolVar(&d.expand, "expand", false, "List every instance instead of grouping those with the same change")
	flags.StringSliceVar(&d.failOn, "fail-on", nil, "Exit 1 only for these, not for every change. Any of: "+strings.Join(gates(), ", "))
	completeFlag(cmd, "fail-on", completeList(gates()))
	d.addRareFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return d.execute(cmd.Context(), args) }
	return cmd
}

func (d *diffFlags) execute(ctx context.Context, args []string) error {
	for _, gate := range d.failOn {
		if !slices.Contains(gates(), gate) {
			return fmt.Errorf("invalid argument %q for --fail-on: want any of %s", gate, strings.Join(gates(), ", "))
		}
	}
	config, options, err := d.resolve(ctx, args)
	if err != nil {
		return err
	}
	d.diff.Options, d.diff.Progress = options, d.app.console.progress()
	plan, err := reconcile.Diff(ctx, config, d.diff)
	d.app.console.clearProgress()
	if plan == nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	if err := cmp.Or(conclude(d.print(ctx, plan), false), err); err != nil {
		return err
	}
	return planVerdict(plan, d.failOn)
}

func (d *diffFlags) print(ctx context.Context, plan *reconcile.Plan) error {
	out := d.app.streams.Out
	switch d.output.value {
	case "json":
		return view.PlanJSON(out, plan)
	case "markdown":
		return view.PlanMarkdown(out, plan, d.expand)
	case "unified":
		return d.printUnified(ctx, plan)
	}
	return view.PlanText(out, d.app.console.outStyle(), plan, d.expand)
}

func (d *diffFlags) printUnified(ctx context.Context, plan *reconcile.Plan) error {
	revisions, err := view.Revisions(plan)
	if err != nil {
		return err
	}
	if program := strings.Fields(os.Getenv("KUBECTL_EXTERNAL_DIFF")); len(program) > 0 {
		err = externalDiff(ctx, program, revisions, d.app.streams)
	} else {
		err = view.Unified(d.app.streams.Out, d.app.console.outStyle(), revisions)
	}
	if err != nil {
		return err
	}
	return view.PlanRemarks(d.app.console, d.app.console.errStyle(), plan)
}

// gates are the words that --fail-on takes.
func gates() []string {
	return []string{"create", "update", "delete", "release", "adopt", "fail", "unknown", "held", "drift", "breaking"}
}

func planVerdict(plan *reconcile.Plan, failOn []string) error {
	s := plan.Summary
	if s.Unreadable > 0 {
		return fmt.Errorf("the plan is incomplete: live state could not be read or understood for %d of its entries", s.Unreadable)
	}
	found := map[string]bool{
		"create": s.Create > 0, "update": s.Update > 0, "delete": s.Delete > 0, "release": s.Release > 0, "adopt": s.Adopt > 0,
		"fail": s.Fail > 0, "unknown": s.Unknown > 0, "held": s.Held > 0,
	}
	for _, object := range view.PlanObjects(plan) {
		found["breaking"] = found["breaking"] || len(object.Invalidates) > 0
		found["drift"] = found["drift"] || object.Cause == reconcile.CauseDrift
		for _, c := range object.Changes {
			found["drift"] = found["drift"] || c.Cause == reconcile.CauseDrift
			found["breaking"] = found["breaking"] || c.Breaking
		}
	}
	if len(failOn) == 0 {
		failOn = gates()
	}
	return conclude(nil, slices.ContainsFunc(failOn, func(gate string) bool { return found[gate] }))
}
