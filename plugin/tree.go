package plugin

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func (a *app) treeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree" + selectionUsage,
		Short: "Show each instance's nodes and objects, and why one is stuck",
		Long: `Show each instance with its nodes in dependency order and their objects, down
through nested graphs. Under whatever is not ready stands the root cause.

-o mermaid and -o dot draw the graph, with an arrow from each node to those that
depend on it, and with the nodes' states if exactly one instance is selected.

Exit code: 0 whatever the state of the instances, 2 on bad usage or a fatal error.`,
		Example: `  # Find out why an instance is not ready
  kubectl rgd tree webapp/shop

  # Draw a graph
  kubectl rgd tree webapp -o dot | dot -Tsvg > webapp.svg`,
	}
	s := a.addSelectionFlags(cmd)
	output := outputFlag(cmd, "text", "json", "mermaid", "dot")
	s.addRareFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, options, err := s.resolve(cmd.Context(), args)
		if err != nil {
			return err
		}
		forest, err := reconcile.Tree(cmd.Context(), config, options)
		if err != nil {
			return err
		}
		return conclude(a.printForest(forest, output.value), false)
	}
	return cmd
}

func (a *app) printForest(forest *reconcile.Forest, format string) error {
	switch format {
	case "json":
		return view.TreeJSON(a.streams.Out, forest)
	case "mermaid":
		return view.Mermaid(a.streams.Out, forest)
	case "dot":
		return view.DOT(a.streams.Out, forest)
	}
	return view.TreeText(a.streams.Out, a.console.outStyle(), forest, time.Now())
}
