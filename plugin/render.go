package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [GRAPH[/INSTANCE]]... -f FILE...",
		Short: "Print the children of an instance, without a cluster",
		Long: `Print the children of the instances in the input, in dependency order and with
the schema's defaults applied. Other documents stand in for live objects and
external references. What only a cluster can know prints as (known after apply),
and stderr names a node that cannot be rendered and a child that a server would
refuse. Secrets are printed as they were given. It needs no kubeconfig and sends
no request.

Exit code: 0, also with pending nodes; 1 when an expression fails; 2 on invalid input.`,
		Example: `  # Print the children of an instance
  kubectl rgd render -f webapp.yaml -f shop.yaml

  # Print the CRD that a definition generates
  kubectl rgd render -f webapp.yaml --crd

  # Give kro the rights that a definition needs
  kubectl rgd render -f webapp.yaml --rbac | kubectl apply -f -`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	in := a.addInputFlags(cmd)
	output := outputFlag(cmd, "yaml", "json")
	crd := cmd.Flags().Bool("crd", false, "Print the generated CRD instead of the children")
	rbac := cmd.Flags().Bool("rbac", false, "Print the least ClusterRole with which kro can serve each graph, instead of the children")
	in.addAdvancedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := in.offline(cmd, args)
		if err := cmp.Or(checkRules(flagRule{*crd && *rbac, "--crd and --rbac cannot be combined"}), err); err != nil {
			return err
		}
		if *rbac {
			return a.printRoles(cmd.Context(), options, output.value)
		}
		rendering, err := reconcile.Render(cmd.Context(), options)
		if err != nil {
			return err
		}
		if !*crd {
			return a.printChildren(rendering, output.value)
		}
		crds, err := view.Typed(rendering.CRDs)
		if err != nil {
			return err
		}
		return commandResult(a.printManifests(crds, output.value), false)
	}
	return cmd
}

func (a *app) printRoles(ctx context.Context, options api.Options, format string) error {
	roles, err := reconcile.Roles(ctx, options)
	if err != nil {
		return err
	}
	manifests, err := view.Typed(roles)
	if err != nil {
		return err
	}
	return commandResult(a.printManifests(manifests, format), false)
}

func (a *app) printChildren(r *api.Rendering, format string) error {
	if r.Instances == 0 {
		return errors.New("the input has no instance to render: add one with -f, or pass --crd for the generated CRD")
	}
	err := a.printManifests(view.Objects(r.Objects), format)
	a.console.printDiagnostics(append(view.Skipped(r), r.Warnings...)...)
	return commandResult(err, slices.ContainsFunc(r.Skipped, func(s api.SkippedNode) bool { return s.Failed }))
}

func (a *app) printManifests(manifests view.Manifests, format string) error {
	if format == "json" {
		return manifests.JSON(a.streams.Out)
	}
	return manifests.YAML(a.streams.Out)
}
