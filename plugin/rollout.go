package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const defaultSoak, defaultWaveTimeout = time.Minute, 10 * time.Minute

type rolloutFlags struct {
	*runCommand
	rollout      api.RolloutOptions
	allow        []string
	waves, first string
}

func (a *app) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout [GRAPH] (-f FILE | --to REVISION | --undo)",
		Short: "Roll out a changed RGD in waves, and roll back if a wave fails",
		Long: `When an RGD changes, kro normally updates all of its instances at once. This
command updates them in waves instead. Each wave must first pass the checks of
diff --gate, and must then stay healthy for the time given by --soak. If a wave
fails or times out, or if you press Ctrl-C, all updated instances are rolled
back. Instances that are already unhealthy, suspended or borrowed are skipped.

Use -f before you merge or apply the changed RGD. The command borrows each wave
from kro: it suspends kro for those instances, and reconciles them from the
file. After the last wave it waits for you to merge the file, hands the
instances back, and watches kro update the remaining instances.

Use --to after the merge, to pin each wave to the new revision. This needs a
version of kro that can pin revisions, and the rollout strategy Manual.

If the command is killed, run it again to continue, or roll back with --undo.

Exit codes:
  0  Every wave was healthy, or the dry run or --undo succeeded.
  1  The rollout was stopped, or every instance was skipped.
  2  Bad usage or another error.`,
		Example: `  # Before merging: update one instance, then 10%, then half of them
  kubectl rgd rollout webapp -A -f webapp.yaml --waves 1,10%,50%

  # Try an edited RGD on the staging instances, and then roll them back
  kubectl rgd rollout webapp -f webapp.yaml -l env=staging --waves 100% --once

  # After merging: move all instances to revision 4
  kubectl rgd rollout webapp -A --to 4 --waves 1,10%,100%`,
	}
	r := &rolloutFlags{runCommand: &runCommand{selection: a.addSelectionFlags(cmd, "table", "json")}}
	flags := cmd.Flags()
	hideFlags(cmd, "all", "all-instances")
	flags.Int64Var(&r.rollout.To, "to", 0, "Pin the instances to this `REVISION`")
	completeFlag(cmd, "to", a.completeRevisions)
	flags.StringVar(&r.waves, "waves", "", "Total number or percentage of instances that are updated after each wave (default: 1,10%,50% with -f, and 1,10%,50%,100% with --to)")
	flags.StringVar(&r.first, "first", "", "Update the instances with these labels first, such as env=staging")
	flags.DurationVar(&r.rollout.Soak, "soak", defaultSoak, "How long each wave must stay healthy")
	flags.DurationVar(&r.rollout.Timeout, "timeout", defaultWaveTimeout, "Time limit for each wave, including its soak; 0 means no limit. The default grows with a longer --soak")
	flags.BoolVar(&r.rollout.Trial, "once", false, "With -f, only try the file: roll the instances back after the last wave, instead of waiting for the merge")
	flags.BoolVar(&r.rollout.DryRun, "dry-run", false, "Only print the waves and what would change in each")
	flags.BoolVar(&r.rollout.Keep, "keep", false, "If the rollout stops, do not roll back, so that you can inspect the instances")
	flags.BoolVar(&r.rollout.Undo, "undo", false, "Roll back the instances that a stopped or killed rollout has updated")
	addAllowFlag(cmd, &r.allow)
	flags.BoolVar(&r.rollout.Force, "force", false, "Continue even if no Pod has run a changed Pod template, or if a change cannot be rolled back")
	r.addKroUserFlags(cmd)
	r.addEventFlags(cmd)
	listUnder("Checks before and after a wave", flags, "allow", "force", "kro-user", "kro-group")
	r.addAdvancedFlags(cmd)
	cmd.RunE = r.execute
	return cmd
}

// check validates the flags, and fills in the options that depend on them.
func (r *rolloutFlags) check(cmd *cobra.Command) error {
	o, hasFile, hasRevision := &r.rollout, r.files.IsGiven(), cmd.Flags().Changed("to")
	if !cmd.Flags().Changed("waves") {
		if r.waves = "1,10%,50%"; hasRevision {
			r.waves += ",100%"
		}
	}
	if !cmd.Flags().Changed("timeout") && o.Soak > defaultSoak {
		o.Timeout += o.Soak - defaultSoak
	}
	allowances, badAllowance := parseAllowances(r.allow)
	o.Judge = func(plan *api.Plan) *api.Gate {
		markAllowed(plan, allowances)
		return judge(plan, mergeGates())
	}
	var badWaves, badFirst error
	o.Waves, badWaves = parseWaves(r.waves)
	o.First, badFirst = parseSelector(r.first)
	return cmp.Or(badAllowance, badWaves, badFirst, checkRules(
		flagRule{!hasFile && !hasRevision && !o.Undo, "name what to roll out: an edited RGD with -f, or a revision with --to"},
		flagRule{hasFile && hasRevision, "-f and --to cannot be combined: use -f before the change is merged, and --to afterwards"},
		flagRule{o.Undo && (hasFile || hasRevision || o.DryRun || o.Keep), "--undo finds the moved instances in the cluster, so it cannot be combined with -f, --to, --dry-run or --keep"},
		flagRule{hasRevision && o.To < 1, "--to must be at least 1"},
		flagRule{o.Trial && !hasFile, "--once needs -f"},
		flagRule{r.allGraphs, "a rollout changes one graph, so it cannot be combined with --all"},
		flagRule{o.Soak < 0 || o.Timeout < 0, "--soak and --timeout cannot be negative"},
		flagRule{o.Timeout > 0 && o.Timeout <= o.Soak && !o.Undo && !o.DryRun, fmt.Sprintf("--timeout includes the soak, so it must be longer than --soak (%s)", o.Soak)},
	))
}

// parseWaves reads counts and percentages. Each must be larger than the one of its sort before it, as the waves are cumulative.
func parseWaves(text string) (sizes []intstr.IntOrString, _ error) {
	last := map[bool]int64{}
	for word := range strings.SplitSeq(text, ",") {
		digits, isShare := strings.CutSuffix(strings.TrimSpace(word), "%")
		n, err := strconv.ParseInt(digits, 10, 32)
		switch {
		case err != nil || n < 1 || isShare && n > 100:
			return nil, fmt.Errorf("--waves takes counts of at least 1 and whole percentages up to 100%%, as in 1,10%%,50%%; got %q", word)
		case n <= last[isShare]:
			return nil, fmt.Errorf("--waves gives the total number of instances moved after each wave, so the values must increase; got %s", text)
		}
		sizes, last[isShare] = append(sizes, intstr.Parse(strings.TrimSpace(word))), n
	}
	return sizes, nil
}

func (r *rolloutFlags) execute(cmd *cobra.Command, args []string) error {
	if err := r.check(cmd); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	config, options, err := r.resolve(ctx, args)
	if err != nil {
		return err
	}
	r.app.grace.Store(&shutdownGrace{wait: math.MaxInt64}) // the undo gives up by itself
	opts, console := r.rollout, r.app.console
	line := console.newWaveLine()
	var events api.RunOptions
	finish := r.printEvents(ctx, line, &events, stop)
	opts.Options, opts.Begin, opts.Emit, opts.Progress = options, events.Begin, events.Emit, line.set
	defer onReaderGone(r.app.streams.Out, func() { stop(errOutputClosed) })()

	result, err := reconcile.Rollout(ctx, config, opts)
	line.close()
	err = cmp.Or(err, finish())
	if inGit, is := errors.AsType[*api.PinsInGitError](err); is {
		console.fail(inGit.Error())
		_ = view.PinsToCommit(console, inGit)
		return errReported
	}
	if err == nil || result.Undone+result.Left > 0 {
		undo := slices.Concat([]string{result.Graph}, changedFlagArgs(cmd, []string{"namespace", "all-namespaces"}), changedFlagArgs(cmd, clusterFlags), []string{"--undo"})
		console.endStream()
		_ = view.RolloutSummary(console, console.errStyle(), result, r.app.clusterName(config), commandLine(cmd, "rollout", undo))
	}
	return cmp.Or(err, commandResult(nil, result.Outcome == api.RolloutStopped))
}
