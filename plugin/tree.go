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
		Short: "Show the objects of an instance, and why it is not ready",
		Long: `Show each instance as a tree of its resources and their live objects, in
dependency order and including nested instances. For anything unhealthy, the
tree shows the root cause: the expression that is not satisfied, the failing Pod
with the state of its container, and the latest Warning event.

With -o mermaid or -o dot, draw the dependencies between the resources instead.
If exactly one instance is selected, the diagram shows their states too. An RGD
that you pass with -f can be drawn without a kubeconfig.

Exit codes:
  0  Success, even if instances are unhealthy. To check health, use status.
  2  Bad usage or another error.`,
		Example: `  # Find out why an instance is not ready
  kubectl rgd tree webapp/shop

  # Start from the Pod that an alert names
  kubectl rgd tree --for pod/shop-7c9-x2k

  # See where each field of a Deployment comes from, and who manages it
  kubectl rgd tree --for deploy/shop --explain

  # Draw the dependency graph of an RGD
  kubectl rgd tree -f webapp.yaml -o dot | dot -Tsvg > webapp.svg`,
	}
	t := &treeFlags{selection: a.addSelectionFlags(cmd, "text", "json", "mermaid", "dot")}
	t.addForFlag(cmd)
	cmd.Flags().BoolVar(&t.explain, "explain", false, "List each field that the RGD sets, with its value, expression, inputs and field manager. With --for, list only the fields of that object")
	cmd.Flags().BoolVar(&t.expand, "expand", false, "List each ready resource of an unhealthy instance on its own line")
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
