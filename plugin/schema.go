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
		Short: "Print an example instance, a JSON Schema or API docs for an RGD",
		Long: `Describe the API that an RGD defines, for people who write its instances. The
output is an example instance with comments, a JSON Schema for an editor or for
kubeconform, or reference documentation in Markdown.

With -f, no cluster is needed. Otherwise the command describes the API that the
cluster serves. That works even if you may not read the RGD or its CRD.

Exit codes:
  0  Success.
  2  Bad usage, an invalid RGD or another error.`,
		Example: `  # Start a new instance from an example
  kubectl rgd schema webapp > shop.yaml

  # Publish the API of an RGD
  kubectl rgd schema -f webapp.yaml -o markdown > API.md
  kubectl rgd schema -f webapp.yaml -o jsonschema > webapp.schema.json`,
		ValidArgsFunction: a.completeGraph,
	}
	in := a.addInputFlags(cmd)
	output := outputFlag(cmd, "example", "jsonschema", "markdown")
	testFormat := cmd.Flags().Bool("test-format", false, "Print the JSON Schema of the GraphTest files that the test command runs")
	in.addAdvancedFlags(cmd)
	cmd.Flags().Lookup("show-secrets").Usage = "Include the defaults and enums of fields that are copied into a Secret"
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
			a.console.note("The defaults and enums of fields that are used in a Secret are hidden; pass --show-secrets to include them.")
		}
		switch output.value {
		case "jsonschema":
			return commandResult(view.JSON(out, described.JSONSchema), false)
		case "markdown":
			return commandResult(view.SchemaMarkdown(out, described), false)
		}
		for _, fault := range described.Faults {
			a.console.warnText(fmt.Sprintf("edit the example before you use it, because no valid value could be generated: %s", fault))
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
