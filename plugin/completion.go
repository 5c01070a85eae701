package plugin

import (
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell completion script",
		Long: `Print a script that completes kubectl-rgd in a shell: commands, flags, graphs,
instances, namespaces, contexts and output formats.

To complete "kubectl rgd", kubectl's own completion calls a program named
kubectl_complete-rgd. A link by that name to this plugin, on PATH, is enough.`,
		Example: `  # Complete "kubectl rgd"
  ln -s "$(command -v kubectl-rgd)" ~/.local/bin/kubectl_complete-rgd

  # Complete "kubectl-rgd" in this bash session
  source <(kubectl-rgd completion bash)`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			return commandResult(a.printCompletion(cmd.Root(), args), false)
		},
	}
}

func (a *app) printCompletion(root *cobra.Command, args []string) error {
	if len(args) == 1 {
		switch args[0] {
		case "bash":
			return root.GenBashCompletionV2(a.streams.Out, true)
		case "zsh":
			return root.GenZshCompletion(a.streams.Out)
		case "fish":
			return root.GenFishCompletion(a.streams.Out, true)
		case "powershell":
			return root.GenPowerShellCompletionWithDesc(a.streams.Out)
		}
	}
	return errors.New("name one shell: bash, zsh, fish or powershell")
}
