package plugin

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type treeFlags struct {
	*selection
	explain, expand bool
}

func (a *app) treeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree" + selectionUsage,
		Short: "Show each instance's nodes and objects, and why one is stuck",
		Long: `Show each instance with its nodes in dependency order and their objects, down
through nested graphs. Under whatever is unhealthy stands the root cause: the
expression, the failing Pod with its container's state, and the latest Warning.

-o mermaid and -o dot draw the graph, with an arrow from each node to those that
depend on it, and with the nodes' states if exactly one instance is selected.
A file is drawn without a kubeconfig too.

Exit code: 0 whatever the state of the instances, 2 on bad usage or a fatal error.`,
		Example: `  # Find out why an instance is not ready
  kubectl rgd tree webapp/shop

  # Start from the Pod in an alert
  kubectl rgd tree --for pod/shop-7c9-x2k

  # See where each field of a Deployment comes from, and who owns it
  kubectl rgd tree --for deploy/shop --explain

  # Draw a graph
  kubectl rgd tree -f webapp.yaml -o dot | dot -Tsvg > webapp.svg`,
	}
	t := &treeFlags{selection: a.addSelectionFlags(cmd, "text", "json", "mermaid", "dot")}
	t.addForFlag(cmd)
	cmd.Flags().BoolVar(&t.explain, "explain", false, "List each declared field with its value, expression, inputs and manager; with --for, of that child only")
	cmd.Flags().BoolVar(&t.expand, "expand", false, "List the ready nodes of an unhealthy instance one by one, instead of in one line")
	t.addAdvancedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		forest, err := t.forest(cmd, args)
		if err != nil {
			return err
		}
		return commandResult(t.print(forest), false)
	}
	return cmd
}

func (t *treeFlags) forest(cmd *cobra.Command, args []string) (*api.Forest, error) {
	draws := t.output.value == "mermaid" || t.output.value == "dot"
	if t.explain && draws {
		return nil, errors.New("--explain needs -o text or -o json")
	}
	config, options, err := t.resolve(cmd.Context(), args)
	switch noCluster := errors.Is(err, errNoKubeconfig) || errors.Is(err, errNoContext); {
	case noCluster && draws && t.files.IsGiven() && t.forObject == "":
		if options.Documents, err = t.read(cmd.Context()); err != nil {
			return nil, err
		}
		return reconcile.Shapes(cmd.Context(), options)
	case err != nil:
		return nil, err
	case t.explain:
		return reconcile.Explain(cmd.Context(), config, options)
	}
	return reconcile.Tree(cmd.Context(), config, options)
}

func (t *treeFlags) print(forest *api.Forest) error {
	a := t.app
	switch t.output.value {
	case "json":
		return view.TreeJSON(a.streams.Out, forest)
	case "mermaid":
		return view.Mermaid(a.streams.Out, forest)
	case "dot":
		return view.DOT(a.streams.Out, forest)
	}
	return view.TreeText(a.streams.Out, a.console.outStyle(), forest, t.expand, time.Now())
}
