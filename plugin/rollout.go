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
		Short: "Move instances to a changed graph in waves, and stop at a bad one",
		Long: `Move the instances of a graph to a new definition in waves. Each wave is planned,
must pass the gate of diff --gate, and must then stay healthy for --soak. If an
instance fails, degrades or times out, or on Ctrl-C, every instance is moved back.
Instances that are unhealthy, suspended or borrowed at the start are skipped.

With -f, before you merge the file: the instances are borrowed from kro. After the
last wave the command waits for the merge, hands them back, and follows kro's
rollout of the rest.

With --to, after the merge: the instances are pinned to that revision. This needs
a kro that pins revisions, and the rollout strategy Manual.

If the command is killed, run it again to go on, or use --undo.

Exit code: 0 when every wave is healthy, 1 when the rollout has stopped, and 2 on
bad usage or a fatal error.`,
		Example: `  # Roll an edit out before you merge it
  kubectl rgd rollout webapp -A -f webapp.yaml --waves 1,10%,50%

  # Try it on the staging instances, and hand them back
  kubectl rgd rollout webapp -A -f webapp.yaml -l env=staging --waves 100% --once

  # Promote a revision
  kubectl rgd rollout webapp -A --to 4 --waves 1,10%,100%`,
	}
	r := &rolloutFlags{runCommand: &runCommand{selection: a.addSelectionFlags(cmd, "table", "json")}}
	flags := cmd.Flags()
	flags.Lookup("all").Hidden, flags.Lookup("all-instances").Hidden = true, true
	flags.Int64Var(&r.rollout.To, "to", 0, "Revision to pin the instances to")
	completeFlag(cmd, "to", a.completeRevisions)
	flags.StringVar(&r.waves, "waves", "", "How many instances are moved after each wave, as counts or shares (default: 1,10%,50% with -f, and 1,10%,50%,100% with --to)")
	flags.StringVar(&r.first, "first", "", "Move the instances with these labels first, as in env=staging")
	flags.DurationVar(&r.rollout.Soak, "soak", defaultSoak, "How long each instance must stay healthy")
	flags.DurationVar(&r.rollout.Timeout, "timeout", defaultWaveTimeout, "The longest a wave may take, with its soak; 0 means no limit")
	flags.BoolVar(&r.rollout.Trial, "once", false, "With -f, only try the file: hand the instances back after the last wave")
	flags.BoolVar(&r.rollout.DryRun, "dry-run", false, "Print the waves and their plans, and write nothing")
	flags.BoolVar(&r.rollout.Keep, "keep", false, "If the rollout stops, leave the instances moved for inspection")
	flags.BoolVar(&r.rollout.Undo, "undo", false, "Move back the instances that a stopped or killed rollout has left moved")
	addAllowFlag(cmd, &r.allow)
	flags.BoolVar(&r.rollout.Force, "force", false, "Go on although no Pod has run a changed template, or a hand-back cannot undo a change")
	r.addKroUserFlags(cmd)
	r.addEventFlags(cmd)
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
		flagRule{!hasFile && !hasRevision && !o.Undo, "say what to roll out: an edited definition with -f, or a revision with --to"},
		flagRule{hasFile && hasRevision, "-f is for before the merge, and --to for after it: pass one"},
		flagRule{o.Undo && (hasFile || hasRevision || o.DryRun || o.Keep), "--undo goes by what the cluster shows, so it cannot be combined with -f, --to, --dry-run or --keep"},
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
			return nil, fmt.Errorf("--waves takes counts from 1 and whole shares up to 100%%, as in 1,10%%,50%%; got %q", word)
		case n <= last[isShare]:
			return nil, fmt.Errorf("--waves says how many instances are moved in all after each wave, so it must rise; got %s", text)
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
	finish := r.printEvents(ctx, line.above(r.app.streams.Out), &events, stop)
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
