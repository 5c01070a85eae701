package plugin

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [GRAPH]... -f FILE...",
		Short: "Report the mistakes in definitions and instances, without a cluster",
		Long: `Report every independent mistake in the definitions of the input, with its file,
line and column, and check the instances against the generated schema. Built-in
kinds are typed from schemas inside the plugin, and other kinds from the CRDs
and RGDs in the input. It needs no kubeconfig and sends no request.

Exit code: 0 when valid, also with warnings; 1 with mistakes; 2 on unreadable input.`,
		Example: `  # Check a folder and its subfolders
  kubectl rgd validate -f graphs/ -R

  # Check what a chart produces
  helm template ./chart | kubectl rgd validate -f - -o json`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	in := a.addInputFlags(cmd)
	output := outputFlag(cmd, "text", "json")
	in.addRareFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.validate(cmd, in, args, output.value == "json")
	}
	return cmd
}

func (a *app) validate(cmd *cobra.Command, in *inputFlags, args []string, asJSON bool) error {
	var found []reconcile.Diagnostic
	collect := func(d reconcile.Diagnostic) { found = append(found, d) }
	in.files.Warn = collect
	options, err := in.offline(cmd, a, args)
	if invalid, ok := errors.AsType[*reconcile.InvalidError](err); ok && asJSON {
		if err := conclude(view.JSON(a.streams.Out, view.NewValidation(append(found, invalid.Diagnostics...))), false); err != nil {
			return err
		}
		return errReported
	}
	if err != nil {
		return err
	}
	options.Warn = nil // the result holds the warnings too
	versions := reconcile.KroVersions()
	if slices.Contains(versions, options.KroVersion) {
		versions = []string{options.KroVersion}
	}
	result := view.NewValidation(append(found, reconcile.Validate(options)...), versions...)
	if asJSON {
		return conclude(view.JSON(a.streams.Out, result), !result.Valid)
	}
	return conclude(view.ValidationText(a.streams.Out, a.console.outStyle(), result), !result.Valid)
}
