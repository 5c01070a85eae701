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
		Short: "Run the unit tests of RGDs, without a cluster",
		Long: `Run every GraphTest in the given files and directories, including their
subdirectories. The default is the current directory. No cluster is needed.

Each test case creates an instance in a simulated cluster. Each step of the case
makes a change, reconciles the instance until it settles, and then checks its
state, its objects and its status.

To see all the fields of a GraphTest, run "kubectl rgd schema --test-format".

Exit codes:
  0  All tests passed.
  1  A test failed.
  2  Bad usage, invalid input, or no tests were found.`,
		Example: `  # Run all tests, and list the parts of the RGDs that they do not cover
  kubectl rgd test --coverage

  # Run the cases with "ingress" in their name, and update their snapshots
  kubectl rgd test graphs/webapp --run ingress --update`,
		ValidArgsFunction: completeManifests,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	t := &testFlags{inputFlags: &inputFlags{app: a, files: load.Input{Stdin: a.streams.In, Recursive: true, Tests: true}}}
	flags.StringVar(&t.run, "run", "", "Run only the cases whose name, or TEST/CASE, matches `REGEXP`")
	flags.BoolVar(&t.update, "update", false, "Write the snapshot files that are missing or out of date")
	flags.BoolVar(&t.coverage, "coverage", false, "List the resources that no test renders, and the outcomes of includeWhen and readyWhen that no test reaches")
	t.addExcludeFlag(cmd)
	t.output = outputFlag(cmd, "text", "json", "junit")
	t.addAdvancedFlags(cmd)
	flags.Lookup("show-secrets").Usage = "Do not mask the values of Secrets in failure messages. Snapshots never contain them"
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
