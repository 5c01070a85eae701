package plugin

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/load"
	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type validateFlags struct {
	*inputFlags
	output *enumFlag
	strict bool
}

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [GRAPH]... -f FILE...",
		Short: "Find mistakes in RGDs and instances, without a cluster",
		Long: `Check RGDs and instances, and report each mistake with its file, line and
column. No cluster is needed. Instances are checked against the schema of their
RGD and then rendered, and the resulting objects are checked for the common
errors that the API server would reject. Templates that no instance uses are
checked too, except for the values of their expressions.

The schemas of the built-in Kubernetes kinds are included in the plugin. To
check the templates of other kinds, add their CRDs or RGDs to the files.

In a directory, files that have nothing to do with kro are ignored. Different
directories may hold different versions of an RGD, such as one for each cluster.

Exit codes:
  0  The files are valid. There may be warnings, unless you pass --strict.
  1  There are mistakes or, with --strict, warnings.
  2  Bad usage, or a file could not be read.`,
		Example: `  # Check an RGD and an instance
  kubectl rgd validate -f webapp.yaml -f shop.yaml

  # Check a whole repository in a GitHub Actions workflow
  kubectl rgd validate -f . -R --exclude vendor --strict -o github

  # Check the output of a Helm chart
  helm template ./chart | kubectl rgd validate -f -`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	v := &validateFlags{inputFlags: a.addInputFlags(cmd), output: outputFlag(cmd, "text", "json", "github")}
	cmd.Flags().BoolVar(&v.strict, "strict", false, "Exit 1 on warnings too")
	v.addAdvancedFlags(cmd)
	cmd.RunE = v.execute
	return cmd
}

func (v *validateFlags) execute(cmd *cobra.Command, args []string) error {
	if err := v.needFiles(cmd); err != nil {
		return err
	}
	options, err := v.options(args)
	if err != nil {
		return err
	}
	var found []api.Diagnostic
	options.Warn, v.files.Warn = nil, func(d api.Diagnostic) { found = append(found, d) }
	var patched []string
	v.files.HasAllGraphs, v.files.ByFolder, v.files.OnPatches = true, true, func(folder string) { patched = append(patched, folder) }
	if v.files.Recursive { // a whole repository is checked file by file
		v.files.OnKustomization = load.Ignore
	}
	options.Documents, err = v.files.ReadPartly(cmd.Context())
	unreadable, isInvalid := errors.AsType[*api.InvalidError](err)
	if err != nil && !isInvalid {
		return err
	}

	findings, versions := &api.Findings{}, []string(nil)
	if len(options.Documents) > 0 {
		if findings, err = reconcile.Check(cmd.Context(), options); err != nil {
			return err
		}
		if versions = reconcile.KroVersions(); slices.Contains(versions, options.KroVersion) {
			versions = []string{options.KroVersion}
		}
	}
	findings.Diagnostics = append(found, findings.Diagnostics...)
	if len(patched) > 0 {
		findings.Unchecked = append(findings.Unchecked, "the patches of these kustomizations, which only -k applies: "+strings.Join(patched, ", "))
	}
	if !isInvalid {
		result := view.NewValidation(findings, v.strict, versions...)
		return commandResult(v.print(result), !result.Valid)
	}
	if err := commandResult(v.printPartial(unreadable.Diagnostics, findings, versions), false); err != nil {
		return err
	}
	return errReported
}

// printPartial prints the result when some or all of the input could not be read. In text format the read errors go to standard
// error. In the other formats they are listed with the findings.
func (v *validateFlags) printPartial(unreadable []api.Diagnostic, findings *api.Findings, versions []string) error {
	if v.output.value != "text" {
		findings.Diagnostics = append(unreadable, findings.Diagnostics...)
		return v.print(view.NewValidation(findings, v.strict, versions...))
	}
	v.app.console.printDiagnostics(unreadable...)
	if versions == nil {
		return nil
	}
	result := view.NewValidation(findings, v.strict, versions...)
	result.Partial = true
	return v.print(result)
}

func (v *validateFlags) print(result view.Validation) error {
	out := v.app.streams.Out
	switch v.output.value {
	case "json":
		return view.JSON(out, result)
	case "github":
		return view.GitHubAnnotations(out, result, cmp.Or(os.Getenv("GITHUB_WORKSPACE"), "."))
	}
	return view.ValidationText(out, v.app.console.outStyle(), result)
}
