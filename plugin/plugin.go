// Package plugin is the command line of kubectl rgd.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// Exit codes.
const (
	exitOK       = 0
	exitFindings = 1 // changes, mistakes or unready instances
	exitError    = 2
)

// errFindings makes a command exit 1 without a message. The command has already printed what it found.
var errFindings = errors.New("findings")

// errReported makes a command exit 2 without a message. The command has already printed its error.
var errReported = errors.New("reported")

// Run runs a command line, whose first word is the program's name, and returns the exit code. Cancelling the context requests a
// graceful stop. If the command is still running after a grace period, for example because nobody reads its output, Run returns and
// leaves the command's goroutine running.
//
// Calls may overlap unless one passes -v, which changes klog for the whole process.
func Run(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	a := newApp(streams)
	a.grace.Store(&shutdownGrace{wait: exitGracePeriod, code: exitError})
	ended := make(chan int, 1)
	go func() { ended <- a.run(ctx, argv) }()
	return awaitResult(ctx, ended, func() (time.Duration, int) {
		p := a.grace.Load()
		return p.wait, p.code
	})
}

// awaitResult blocks until it receives a result. If ctx is cancelled first, it calls grace to learn how much longer to wait and what
// to return if that time runs out.
func awaitResult[T any](ctx context.Context, ended <-chan T, grace func() (time.Duration, T)) T {
	select {
	case result := <-ended:
		return result
	case <-ctx.Done():
	}
	wait, otherwise := grace()
	select {
	case result := <-ended:
		return result
	case <-time.After(wait):
		return otherwise
	}
}

// exitGracePeriod is how long a cancelled command gets to print its final output.
const exitGracePeriod = 3 * time.Second

// shutdownGrace says how long to wait for a cancelled command, and which exit code to use if it does not return in time.
type shutdownGrace struct {
	wait time.Duration
	code int
}

func (a *app) run(ctx context.Context, argv []string) int {
	root := a.command()
	root.SetArgs(arguments(argv))
	err := root.ExecuteContext(ctx)
	if invalid, ok := errors.AsType[*api.InvalidError](err); ok {
		a.console.printDiagnostics(invalid.Diagnostics...)
		return exitError
	}
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFindings):
		return exitFindings
	case errors.Is(err, errReported):
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		a.console.fail("interrupted")
	default:
		a.console.fail(err.Error())
	}
	return exitError
}

// arguments returns argv without the program's name. When kubectl calls the program as kubectl_complete-rgd, it turns the arguments
// into a completion request for cobra.
func arguments(argv []string) []string {
	if len(argv) == 0 {
		return []string{}
	}
	if strings.HasPrefix(filepath.Base(argv[0]), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, argv[1:]...)
	}
	return argv[1:]
}

// An app holds what all commands share.
type app struct {
	streams genericiooptions.IOStreams
	console *console
	kube    *genericclioptions.ConfigFlags
	// timeoutFlag is --request-timeout.
	timeoutFlag *pflag.Flag
	kroVersion  *enumFlag
	verbosity   int
	grace       atomic.Pointer[shutdownGrace]
}

func newApp(streams genericiooptions.IOStreams) *app {
	kroVersion := newEnumFlag(append([]string{"auto"}, reconcile.KroVersions()...)...)
	kroVersion.resolve = reconcile.KroVersionOf
	return &app{streams: streams, console: newConsole(streams), kube: genericclioptions.NewConfigFlags(false), kroVersion: kroVersion}
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-rgd",
		Short: "Watch, diff and reconcile kro ResourceGraphDefinitions from your terminal",
		Long: `Watch, diff and reconcile kro ResourceGraphDefinitions (RGDs) from your
terminal, with or without kro in the cluster.

In a command, GRAPH names an RGD: by its own name, or by the kind, plural or
short name of its instances. For example, webapp/shop is the WebApp named shop.
You can leave GRAPH out if you pass -f, or if the cluster has only one RGD.

An RGD that you pass with -f is used in place of the one in the cluster. The
plugin never creates or changes an RGD in the cluster.`,
		Example: `  # Follow the instances of an RGD, without changing anything
  kubectl rgd watch webapp

  # Preview what an edited RGD would do to every instance
  kubectl rgd diff -f webapp.yaml -A

  # Without kro: create an instance and its objects, and wait until it is ready
  kubectl rgd reconcile -f webapp.yaml -f shop.yaml --once --wait`,
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rgd"},
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(a.streams.In)
	root.SetOut(a.streams.Out)
	root.SetErr(a.streams.ErrOut)
	root.SetUsageFunc(printUsage)
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})

	flags := root.PersistentFlags()
	a.kube.AddFlags(flags)
	a.timeoutFlag = flags.Lookup("request-timeout")
	a.timeoutFlag.Usage = "Maximum `duration` of a single request, such as 10s or 2m; 0 means no limit (default 40s, where kubectl has no limit)"
	a.timeoutFlag.DefValue = ""
	flags.IntVarP(&a.verbosity, "v", "v", 0, "Log level of the Kubernetes client, on stderr; 6 shows every request")
	a.console.color.addTo(root, flags, "color", "", "When to use color; auto uses it in a terminal, unless NO_COLOR is set")
	a.kroVersion.addTo(root, flags, "kro-version", "", "Version of kro whose behavior to follow; auto detects it for each instance. A full version, with its patch number, is also accepted")
	listUnder(globalHeading, flags, "color", "kro-version", "request-timeout", "v")
	a.completeConnectionFlags(root)

	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	addGroup("Main commands", a.watchCommand(), a.diffCommand(), a.reconcileCommand())
	addGroup("Troubleshoot instances", a.statusCommand(), a.treeCommand(), a.evalCommand())
	addGroup("Write and test RGDs", a.validateCommand(), a.renderCommand(), a.testCommand(), a.schemaCommand())
	addGroup("Roll out and clean up", a.rolloutCommand(), a.historyCommand(), a.deleteCommand())
	addGroup("Other commands", a.versionCommand(), a.completionCommand())
	return root
}

// commandResult returns the error with which a command ends after printing its result. The work is complete by then, so a closed
// pipe is not an error, and piping into head does not change the exit code.
func commandResult(printErr error, findings bool) error {
	switch {
	case printErr != nil && !isClosedPipe(printErr):
		return printErr
	case findings:
		return errFindings
	}
	return nil
}
