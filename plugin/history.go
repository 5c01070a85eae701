package plugin

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type historyFlags struct {
	app         *app
	output      *enumFlag
	revision    int64
	showSecrets bool
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [GRAPH]",
		Short: "List the revisions of an RGD, or print one to roll back to",
		Long: `List the GraphRevisions that kro keeps for an RGD: how old each revision is,
what it changed, and which one is in use. If your version of kro can pin
instances to revisions, the list also counts the instances on each revision.

With --revision, print that revision as an RGD that you can pass to kubectl
replace. It has the labels and annotations of the current RGD.

Exit codes:
  0  Success.
  2  Bad usage or another error.`,
		Example: `  # List the revisions
  kubectl rgd history webapp

  # Preview a rollback to revision 3, and then roll back
  kubectl rgd diff webapp --revision 3 -A
  kubectl rgd history webapp --revision 3 | kubectl replace -f -`,
		ValidArgsFunction: a.completeGraph,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	h := &historyFlags{app: a, output: outputFlag(cmd, "text", "json", "yaml")}
	flags.Int64Var(&h.revision, "revision", 0, "Print this revision as an RGD")
	completeFlag(cmd, "revision", a.completeRevisions)
	flags.BoolVar(&h.showSecrets, "show-secrets", false, "Print the revision even if it may contain the value of a Secret. Without this flag, such a revision is refused")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		printsOne := cmd.Flags().Changed("revision")
		err := checkRules(
			flagRule{len(args) == 1 && strings.Contains(args[0], "/"), "revisions belong to an RGD, not to an instance: give GRAPH without /INSTANCE"},
			flagRule{printsOne && h.revision < 1, "--revision must be at least 1"},
			flagRule{!printsOne && h.output.value == "yaml", "-o yaml prints one revision: name it with --revision"},
		)
		if err != nil {
			return err
		}
		return h.execute(cmd.Context(), args)
	}
	return cmd
}

func (h *historyFlags) execute(ctx context.Context, args []string) error {
	config, options, err := h.app.connectToGraph(args, h.showSecrets)
	if err != nil {
		return err
	}
	out, asJSON := h.app.streams.Out, h.output.value == "json"
	if h.revision > 0 {
		rgd, err := reconcile.DefinitionAt(ctx, config, options, h.revision)
		switch {
		case err != nil:
			return err
		case asJSON:
			return commandResult(view.JSON(out, rgd.Object), false)
		}
		return commandResult(view.Manifests{rgd.Object}.YAML(out), false)
	}
	history, err := reconcile.History(ctx, config, options)
	switch {
	case err != nil:
		return err
	case asJSON:
		return commandResult(view.JSON(out, history), false)
	}
	return commandResult(view.History(out, h.app.console.outStyle(), history, time.Now()), false)
}

// connectToGraph builds the client configuration and options for a command that takes at most one graph. It sends no request.
func (a *app) connectToGraph(args []string, showSecrets bool) (*rest.Config, api.Options, error) {
	options := api.Options{KroVersion: a.kroVersion.value, ShowSecrets: showSecrets, Warn: a.console.warn}
	if len(args) > 1 {
		return nil, options, errors.New("history shows the revisions of one RGD: name exactly one graph")
	}
	for _, arg := range args {
		graph, _, _ := strings.Cut(arg, "/") // an instance has the revisions of its graph
		options.Targets = []api.Target{{Graph: graph}}
	}
	if err := a.setUpLog(showSecrets); err != nil {
		return nil, options, err
	}
	config, err := a.restConfig(0)
	return config, options, err
}
