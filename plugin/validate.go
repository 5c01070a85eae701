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
		Short: "Report the mistakes in definitions and instances, without a cluster",
		Long: `Report every independent mistake in the definitions of the input, with its file,
line and column. Check the instances against the generated schema, render them,
and check each child as a server would. A template that no instance renders is
checked too, apart from the values of its expressions. Built-in kinds are typed
from schemas inside the plugin, and other kinds from the CRDs and RGDs in the
input. It needs no kubeconfig and sends no request.

In a folder, what has nothing to do with kro is passed over. Folders may hold
different versions of a definition or an instance, one for each cluster.

Exit code: 0 when valid, also with warnings unless --strict; 1 with mistakes; 2 on unreadable input.`,
		Example: `  # Check a whole repository, in a GitHub workflow
  kubectl rgd validate -f . -R --exclude vendor --strict -o github

  # Check what a chart produces
  helm template ./chart | kubectl rgd validate -f - -o json`,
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
