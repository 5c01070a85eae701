package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/load"
	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type testFlags struct {
	*inputFlags
	output           *enumFlag
	run              string
	update, coverage bool
}

func (a *app) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [FILE|DIR]...",
		Short: "Run the unit tests of graphs, without a cluster",
		Long: `Run every GraphTest in the files and folders, subfolders included; with none, in
the working folder. A case creates an instance on a cluster in memory. Each of its
steps changes something, runs passes until nothing changes, and checks the states,
objects and status. It needs no kubeconfig and sends no request.

kubectl rgd schema --test-format prints the format.

Exit code: 0 when all pass; 1 when one fails; 2 on bad input, or if there is no test.`,
		Example: `  # Run all tests, and list what they never reach
  kubectl rgd test --coverage

  # Run some cases, and accept their snapshots
  kubectl rgd test graphs/webapp --run ingress --update`,
		ValidArgsFunction: completeManifests,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	t := &testFlags{inputFlags: &inputFlags{app: a, files: load.Input{Stdin: a.streams.In, Recursive: true, Tests: true}}}
	flags.StringVar(&t.run, "run", "", "Run only the cases whose name, or TEST/CASE, matches this regular expression")
	flags.BoolVar(&t.update, "update", false, "Write the snapshots that are missing or differ")
	flags.BoolVar(&t.coverage, "coverage", false, "List the nodes never rendered, and the outcomes of includeWhen and readyWhen never seen")
	t.addExcludeFlag(cmd)
	t.output = outputFlag(cmd, "text", "json", "junit")
	t.addAdvancedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return t.execute(cmd.Context(), args) }
	return cmd
}

func (t *testFlags) execute(ctx context.Context, paths []string) error {
	options, err := t.testOptions(ctx)
	if err != nil {
		return err
	}
	t.files.Paths = paths
	if len(paths) == 0 {
		t.files.Paths = []string{"."}
	}
	var folders []string
	t.files.OnFolder = func(path string) { folders = append(folders, path) }
	options.Documents, err = t.files.ReadPartly(ctx)
	unreadable, isInvalid := errors.AsType[*api.InvalidError](err)
	if err != nil && !isInvalid {
		return err
	}
	report := &api.TestReport{Cases: []api.CaseResult{}}
	if len(options.Documents) > 0 {
		if ran, err := reconcile.Test(ctx, options); err == nil {
			report = ran
		} else if !isInvalid { // otherwise the requested cases may be in a file that could not be read
			return err
		}
	}
	if isInvalid {
		report.Mistakes = append(unreadable.Diagnostics, report.Mistakes...)
	}
	if len(report.Mistakes) == 0 { // a test with a mistake does not tell which snapshots it has
		report.Obsolete = obsoleteSnapshots(report.Snapshots, options.Documents, folders)
	}

	if err := commandResult(t.print(report), report.Failed > 0 && len(report.Mistakes) == 0); err != nil || len(report.Mistakes) == 0 {
		return err
	}
	return errReported
}

func (t *testFlags) testOptions(ctx context.Context) (options api.TestOptions, err error) {
	if options.Options, err = t.options(nil); err != nil {
		return options, err
	}
	if t.run != "" {
		if options.Run, err = regexp.Compile(t.run); err != nil {
			return options, fmt.Errorf("invalid --run: %w", err)
		}
	}
	options.Coverage = t.coverage
	options.Read = func(path string) ([]api.Document, error) {
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
		if path == "-" { // in a test, "-" names a file and not standard input
			path = "./-"
		}
		return (&load.Input{Paths: []string{path}, LimitMiB: t.files.LimitMiB, Warn: t.app.console.warn}).Read(ctx)
	}
	if t.update {
		options.Update = writeSnapshot
	}
	return options, nil
}

func (t *testFlags) print(report *api.TestReport) error {
	out, console := t.app.streams.Out, t.app.console
	if t.output.value == "json" {
		return view.JSON(out, report)
	}
	console.printDiagnostics(report.Mistakes...)
	if t.output.value == "text" {
		return view.TestReport(out, console.outStyle(), report)
	}
	return errors.Join(view.JUnit(out, report), view.TestTotals(console, console.errStyle(), report))
}
