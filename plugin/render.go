package plugin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [GRAPH[/INSTANCE]]... -f FILE...",
		Short: "Print the objects that an instance would create, without a cluster",
		Long: `Print the objects that kro would create for the instances in the files, in
dependency order and with the defaults of the schema applied. No cluster is
needed. Secrets are not masked in the output.

A value that only a cluster can provide, such as a status field, is printed as
"(known after apply)". To provide such a value, or an external reference, add a
manifest of that object to the files: it is treated as the live object.

Resources that cannot be rendered yet, and objects that the API server would
reject, are reported on stderr.

Exit codes:
  0  Success, even if some resources cannot be rendered yet.
  1  An expression failed.
  2  Bad usage or invalid input.`,
		Example: `  # Print the objects of an instance
  kubectl rgd render -f webapp.yaml -f shop.yaml

  # Print the CRD that kro would generate for an RGD
  kubectl rgd render -f webapp.yaml --crd

  # Give kro the permissions that an RGD needs
  kubectl rgd render -f webapp.yaml --rbac | kubectl apply -f -`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	in := a.addInputFlags(cmd)
	output := outputFlag(cmd, "yaml", "json")
	crd := cmd.Flags().Bool("crd", false, "Print the generated CRD instead of the objects")
	rbac := cmd.Flags().Bool("rbac", false, "Print the minimal ClusterRole that kro needs for each RGD, instead of the objects")
	in.addAdvancedFlags(cmd)
	cmd.Flags().Lookup("show-secrets").Usage = "Does not change the printed manifests, because render never masks Secrets"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := in.offline(cmd, args)
		if err := cmp.Or(checkRules(flagRule{*crd && *rbac, "--crd and --rbac cannot be combined"}), err); err != nil {
			return err
		}
		if *rbac {
			roles, err := reconcile.Roles(cmd.Context(), options)
			if err != nil {
				return err
			}
			return printTyped(a, roles, output.value)
		}
		rendering, err := reconcile.Render(cmd.Context(), options)
		switch {
		case err != nil:
			return err
		case *crd:
			return printTyped(a, rendering.CRDs, output.value)
		}
		return a.printChildren(rendering, output.value)
	}
	return cmd
}

func printTyped[T runtime.Object](a *app, objects []T, format string) error {
	manifests, err := view.Typed(objects)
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
