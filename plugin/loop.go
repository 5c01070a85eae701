package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	periodicResync         = time.Minute
	defaultTimeout         = 5 * time.Minute
	defaultShutdownTimeout = 10 * time.Second
)

var errOutputClosed = errors.New("standard output was closed")

// A runCommand holds the flags and logic shared by the commands that run the reconciler: watch, reconcile and delete.
type runCommand struct {
	*selection
	policy     *enumFlag
	only, hide eventTypes
	run        api.RunOptions
	elect      bool
	election   api.Election
}

func (a *app) newRunCommand(cmd *cobra.Command) *runCommand {
	l := &runCommand{
		selection: a.addSelectionFlags(cmd, "table", "json"),
		policy:    newEnumFlag(string(api.PolicyReactive), string(api.PolicyPeriodic)),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := l.checkFlags(cmd.Flags()); err != nil {
			return err
		}
		return l.execute(cmd, args)
	}
	return l
}

func (l *runCommand) addEventFlags(cmd *cobra.Command) {
	l.only.addTo(cmd, "only", "Show only events of these `TYPES`, such as drift,error")
	l.hide.addTo(cmd, "hide", "Hide events of these `TYPES`, such as watch,requeue")
}

func (l *runCommand) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&l.run.Once, "once", false, "Make all the changes that are possible now, print a summary and exit")
	flags.BoolVar(&l.run.Wait, "wait", false, "With --once, wait until every instance is ready and its workloads have rolled out. Stops early if an object fails permanently")
	flags.DurationVar(&l.run.Timeout, "timeout", defaultTimeout, "With --once, give up after this time; 0 means no limit")
	l.addEventFlags(cmd)
	flags.DurationVar(&l.run.ShutdownTimeout, "shutdown-timeout", defaultShutdownTimeout, "Time that running reconciliations get to finish after Ctrl-C or SIGTERM")
	l.policy.addTo(cmd, flags, "policy", "", "How to detect changes to objects: reactive watches them, and periodic lists them at every resync")
	flags.DurationVar(&l.run.Resync, "resync", 0, "Reconcile every instance again at this interval (default: never, or 1m with --policy=periodic)")
	flags.BoolVar(&l.run.Borrow, "borrow", false, "Take over the named or selected instances from kro, and hand them back on exit")
	flags.BoolVar(&l.run.Keep, "keep", false, "With --borrow, do not hand the instances back on exit. Nothing reconciles them until you borrow them again or use --hand-back")
	flags.BoolVar(&l.run.HandBack, "hand-back", false, "Hand borrowed instances back to kro, and exit")
	flags.BoolVar(&l.run.Force, "force", false, "Run even if kro may be managing the same instances. When borrowing, also take instances that someone else has suspended or borrowed, and allow changes that cannot be undone")
	flags.BoolVar(&l.run.TakeOwnership, "take-ownership", false, "Adopt an existing object even if Helm, Argo CD, Flux or a controller manages it")
	flags.BoolVar(&l.run.ForceConflicts, "force-conflicts", false, "When applying the instances in -f, overwrite fields that other field managers own")
	flags.BoolVar(&l.run.UpdateCRD, "update-crd", false, "Update the CRD even if the RGD in -f differs from the one in the cluster")
	flags.BoolVar(&l.run.Prune, "prune", false, "Delete objects that the RGD in -f no longer declares, even if it differs from the one in the cluster")
	flags.BoolVar(&l.elect, "leader-elect", false, "Reconcile only while holding a Lease, so that other replicas can stand by")
	flags.StringVar(&l.election.Name, "leader-elect-name", "", "Name of the Lease (default: derived from the RGDs, namespace and selector)")
	flags.StringVar(&l.election.Namespace, "leader-elect-namespace", "", "Namespace of the Lease (default: the current namespace)")
	flags.DurationVar(&l.election.LeaseDuration, "leader-elect-duration", 15*time.Second, "Time after which a standby replica takes over a Lease that is not renewed")
	listUnder("Borrowing instances from kro", flags, "borrow", "keep", "hand-back")
	listUnder("Overriding safety checks", flags, "force", "take-ownership", "force-conflicts", "update-crd", "prune")
	listUnder("Leader election", flags, append(leaseFlags(), "leader-elect")...)
	listUnder(tuningHeading, flags, "shutdown-timeout", "policy", "resync")
	l.addAdvancedFlags(cmd)
}

func leaseFlags() []string {
	return []string{"leader-elect-name", "leader-elect-namespace", "leader-elect-duration"}
}

// writeFlags returns the flags that only apply to a run that may write.
func writeFlags() []string {
	return append([]string{"borrow", "keep", "hand-back", "force", "take-ownership", "force-conflicts", "update-crd", "prune", "leader-elect"}, leaseFlags()...)
}

// checkFlags rejects contradictory flags, and fills in the defaults that depend on other flags.
func (l *runCommand) checkFlags(flags *pflag.FlagSet) error {
	l.run.Policy = api.Policy(l.policy.value)
	periodic := l.run.Policy == api.PolicyPeriodic
	if periodic && !flags.Changed("resync") {
		l.run.Resync = periodicResync
	}
	l.run.Once = l.run.Once || l.run.HandBack
	var rules []flagRule
	for _, name := range writeFlags() {
		rules = append(rules, flagRule{flags.Changed(name) && !l.run.Apply, fmt.Sprintf("--%s needs --apply: without it, watch only reads", name)})
	}
	for _, name := range leaseFlags() {
		rules = append(rules, flagRule{flags.Changed(name) && !l.elect, fmt.Sprintf("--%s needs --leader-elect", name)})
	}
	return checkRules(append(rules,
		flagRule{l.forObject != "" && l.run.Apply, "--for cannot be combined with --apply: name the instance as GRAPH/INSTANCE"},
		flagRule{l.run.Borrow && l.run.HandBack, "--borrow and --hand-back cannot be combined"},
		flagRule{l.run.Keep && !l.run.Borrow, "--keep needs --borrow"},
		flagRule{l.run.Borrow && l.run.Once && !l.run.Keep, "--borrow with --once needs --keep: otherwise the instances are handed back at exit, which undoes the changes"},
		flagRule{l.run.UpdateCRD && (l.run.Borrow || l.run.HandBack), "--update-crd cannot be combined with --borrow or --hand-back: all instances share the CRD, and kro keeps managing it"},
		flagRule{l.elect && (l.run.Borrow || l.run.HandBack), "--leader-elect cannot be combined with --borrow or --hand-back: only one process can borrow an instance"},
		flagRule{l.run.HandBack && l.run.Wait, "--hand-back cannot be combined with --wait: run watch --once --wait afterwards"},
		flagRule{l.run.Wait && !l.run.Once, "--wait needs --once"},
		flagRule{flags.Changed("timeout") && !l.run.Once, "--timeout needs --once"},
		flagRule{l.run.Timeout < 0, "--timeout cannot be negative"},
		flagRule{l.run.ShutdownTimeout < 0, "--shutdown-timeout cannot be negative"},
		flagRule{l.run.Resync < 0, "--resync cannot be negative"},
		flagRule{periodic && l.run.Resync == 0, "--policy=periodic needs a --resync above 0"},
		flagRule{l.election.LeaseDuration < time.Second, "--leader-elect-duration must be at least 1s"},
	)...)
}

func (l *runCommand) execute(cmd *cobra.Command, args []string) error {
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	wait, code := max(l.run.ShutdownTimeout, time.Second)+exitGracePeriod, exitOK
	if l.run.Once {
		code = exitFindings
	}
	if l.run.Borrow {
		wait = math.MaxInt64 // the hand-backs give up by themselves, and take as long as there are instances to restore
	}
	l.app.grace.Store(&shutdownGrace{wait: wait, code: code})
	config, options, err := l.connect(args)
	if err != nil {
		return err
	}
	run := l.run
	run.Options = options
	if err := l.readInto(ctx, &run); err != nil {
		if ctx.Err() != nil {
			return l.verdict(api.Summary{}, context.Cause(ctx))
		}
		return err
	}
	if l.elect {
		run.Election = &l.election
	}
	var finish func() error
	if run.Delete != nil && !run.Apply && l.output.value == "table" {
		finish = l.printAsPlan(&run)
	} else {
		finish = l.printEvents(ctx, l.app.streams.Out, &run, stop)
	}
	if !run.Once {
		run.Timeout = 0
	}
	if !run.Once || run.Wait {
		// Without this, a closed pipe would go unnoticed until the next event is written.
		defer onReaderGone(l.app.streams.Out, func() { stop(errOutputClosed) })()
	}
	cluster := l.app.clusterName(config)
	summary, err := reconcile.Run(ctx, config, run)
	err = cmp.Or(err, finish())
	stopped := context.Cause(ctx)
	if err == nil || summary.Ready+summary.Degraded+summary.Gone+summary.Borrowed+summary.HandedBack > 0 { // an error may spare some instances
		l.app.console.endStream()
		_ = view.Summary(l.app.console, l.app.console.errStyle(), summary, run, cluster, l.cleanupCommand(cmd, args, summary))
	}
	if err != nil {
		return err
	}
	return l.verdict(summary, stopped)
}

// readInto reads the files of -f into the run's options. Unless the run is --once, it also follows them for changes.
func (l *runCommand) readInto(ctx context.Context, run *api.RunOptions) (err error) {
	if run.Once || !l.files.IsGiven() {
		run.Documents, err = l.read(ctx)
		return err
	}
	first, reloads := l.files.Follow(ctx)
	run.Documents, run.Outdated, run.Reloads = first.Documents, first.Outdated, reloads
	return first.Err
}

// printEvents makes a run print its events, and turns a closed pipe into a graceful stop. The returned function prints the rows that
// the table still holds.
func (l *runCommand) printEvents(ctx context.Context, out io.Writer, run *api.RunOptions, stop context.CancelCauseFunc) (finish func() error) {
	table := view.NewEventTable(out, l.app.console.outStyle())
	emit := table.Print
	if l.output.value == "json" {
		emit = view.EventLines(out)
	}
	unlessClosed := func(err error) error {
		if isClosedPipe(err) {
			stop(errOutputClosed)
			return nil
		}
		return err
	}
	run.Begin = table.Begin
	run.Emit = func(e api.Event) error {
		if !l.shows(e.Type) {
			return nil
		}
		return unlessClosed(emit(e))
	}
	return func() error {
		closed := make(chan error, 1)
		go func() { closed <- table.Close() }()
		err := awaitResult(ctx, closed, func() (time.Duration, error) { return time.Second, nil }) // a blocked stdout must not delay the summary
		return unlessClosed(err)
	}
}

// shows reports whether --only and --hide let an event through.
func (l *runCommand) shows(t api.EventType) bool {
	return (len(l.only) == 0 || slices.Contains(l.only, t)) && !slices.Contains(l.hide, t)
}

// verdict returns the error that decides the exit code. If the run was cut short, stopped is the reason.
func (l *runCommand) verdict(s api.Summary, stopped error) error {
	switch {
	case s.Unrestored > 0, l.run.HandBack && l.selector != "" && s.Borrowed > 0: // a sync may have removed the label that was to select it
		return errFindings
	case !l.run.Once:
		return nil
	case errors.Is(stopped, errOutputClosed) && !s.CutShort: // only the last rows were lost
		stopped = nil
	case errors.Is(stopped, errOutputClosed):
		l.app.console.warnText("stopped before the run was complete, because " + errOutputClosed.Error())
	case stopped != nil:
		l.app.console.warnText("interrupted before the run was complete")
	}
	if stopped == nil && l.run.Wait && l.run.Delete == nil && l.selector != "" && s.Scope.Instances+s.Gone == 0 {
		l.app.console.warnText("no instance matches " + l.selector + ", so there was nothing to wait for")
		return errFindings
	}
	isDryRun := l.run.Delete != nil && !l.run.Apply
	if stopped != nil || s.TimedOut || s.Failed > 0 || s.Waiting > 0 && !isDryRun || s.Degraded > 0 && l.run.Wait {
		return errFindings
	}
	return nil
}
