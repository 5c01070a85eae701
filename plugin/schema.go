package plugin

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func (a *app) schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema [GRAPH] [-f FILE]...",
		Short: "Describe a graph's API for those who write its instances",
		Long: `Describe the instances of one graph: as a commented example that validates, as a
JSON Schema for an editor or kubeconform, or as a reference in Markdown.

With -f it needs no kubeconfig and sends no request. Otherwise it describes what
the cluster serves, also to a user who may read neither the RGD nor the CRD.

Exit code: 0, or 2 on bad usage, an invalid definition or a fatal error.`,
		Example: `  # Start an instance
  kubectl rgd schema webapp > shop.yaml

  # Publish the API of a definition
  kubectl rgd schema -f rgd.yaml -o markdown > API.md
  kubectl rgd schema -f rgd.yaml -o jsonschema > webapp.schema.json`,
		ValidArgsFunction: a.completeGraph,
	}
	in := a.addInputFlags(cmd)
	output := outputFlag(cmd, "example", "jsonschema", "markdown")
	testFormat := cmd.Flags().Bool("test-format", false, "Print the JSON Schema of a GraphTest instead")
	in.addAdvancedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := a.streams.Out
		if *testFormat {
			if len(args) > 0 || in.files.IsGiven() || cmd.Flags().Changed("output") && output.value != "jsonschema" {
				return errors.New("--test-format prints one JSON Schema, and takes no graph, file or other format")
			}
			return commandResult(view.JSON(out, reconcile.TestFormat()), false)
		}
		described, err := a.describe(cmd, in, args)
		if err != nil {
			return err
		}
		if described.Hidden > 0 {
			a.console.note("The defaults and enums of fields that feed a Secret are left out; --show-secrets keeps them.")
		}
		switch output.value {
		case "jsonschema":
			return commandResult(view.JSON(out, described.JSONSchema), false)
		case "markdown":
			return commandResult(view.SchemaMarkdown(out, described), false)
		}
		for _, fault := range described.Faults {
			a.console.warnText(fmt.Sprintf("the example needs an edit, as no value that was tried fits: %s", fault))
		}
		return commandResult(view.SchemaExample(out, described), false)
	}
	return cmd
}

func (a *app) describe(cmd *cobra.Command, in *inputFlags, args []string) (*api.InstanceAPI, error) {
	if in.files.IsGiven() {
		in.files.HasAllGraphs = true
		options, err := in.offline(cmd, args)
		if err != nil {
			return nil, err
		}
		return reconcile.DescribeFiles(cmd.Context(), options)
	}
	options, err := in.options(args)
	if err != nil {
		return nil, err
	}
	config, err := a.restConfig(0)
	if err != nil {
		return nil, err
	}
	return reconcile.Describe(cmd.Context(), config, options)
}
