package plugin

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// maxNamed is the most borrowed instances that a cleanup command lists by name. With more, it repeats the run's selection.
const maxNamed = 10

var (
	// clusterFlags identify the cluster and the user. Flags whose value is a secret, such as --token, are left out.
	clusterFlags = []string{
		"kubeconfig", "context", "cluster", "user", "as", "as-group", "as-uid", "certificate-authority", "client-certificate", "client-key",
		"server", "insecure-skip-tls-verify", "tls-server-name", "kro-version",
	}
	scopeFlags = []string{"selector", "namespace", "all-namespaces"}
	fileFlags  = []string{"filename", "recursive", "kustomize"}
)

// cleanupCommand returns the command line that hands back what stays borrowed, or deletes what this run has created. It returns ""
// if there is neither. It does not repeat -f for a hand-back, which needs no files and must work if they are broken by then.
func (l *runCommand) cleanupCommand(cmd *cobra.Command, args []string, s api.Summary) string {
	filesSelectCreated := s.CreatedAllDocuments && len(args) == 0 && l.selector == "" && !l.allGraphs && !slices.Contains(l.files.Paths, "-")
	verb, ending := "delete", []string(nil)
	var selections [][]string
	switch {
	case s.Borrowed > maxNamed && l.run.Borrow:
		verb, ending, selections = "reconcile", []string{"--hand-back"}, [][]string{slices.Concat(graphsOf(s.Left), changedFlagArgs(cmd, scopeFlags))}
	case s.Borrowed > 0:
		verb, ending, selections = "reconcile", []string{"--hand-back"}, argsByNamespace(s.Left)
	case len(s.Created) == 0 && !s.InstalledCRD || l.elect:
		return ""
	case filesSelectCreated:
		selections = [][]string{slices.Concat(changedFlagArgs(cmd, fileFlags), changedFlagArgs(cmd, scopeFlags))}
	default:
		selections = argsByNamespace(s.Created)
	}
	if verb == "delete" && s.InstalledCRD {
		ending = append(ending, "--crd")
	}

	var lines []string
	for _, selection := range selections {
		lines = append(lines, commandLine(cmd, verb, slices.Concat(selection, changedFlagArgs(cmd, clusterFlags), ending)))
	}
	return strings.Join(lines, " && ")
}

// commandLine returns a command of this plugin as a user would type it.
func commandLine(cmd *cobra.Command, verb string, args []string) string {
	words := []string{cmd.Root().DisplayName(), verb}
	for _, arg := range args {
		words = append(words, shellQuote(arg))
	}
	return strings.Join(words, " ")
}

// argsByNamespace returns, for each namespace, the arguments that select exactly the given instances.
func argsByNamespace(instances []api.InstanceName) (selections [][]string) {
	names := map[string][]string{}
	for _, instance := range instances {
		names[instance.Namespace] = append(names[instance.Namespace], instance.Graph+"/"+instance.Name)
	}
	for _, namespace := range slices.Sorted(maps.Keys(names)) {
		if namespace != "" {
			names[namespace] = append(names[namespace], "-n", namespace)
		}
		selections = append(selections, names[namespace])
	}
	return selections
}

func graphsOf(instances []api.InstanceName) (graphs []string) {
	for _, instance := range instances {
		graphs = append(graphs, instance.Graph)
	}
	return slices.Compact(graphs)
}

// changedFlagArgs returns the command-line arguments for each of the named flags that the user has set.
func changedFlagArgs(cmd *cobra.Command, names []string) (words []string) {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		if !flag.Changed {
			continue
		}
		spelt, values := "--"+name, []string{flag.Value.String()}
		if flag.Shorthand != "" {
			spelt = "-" + flag.Shorthand
		}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			if flag.NoOptDefVal == "" {
				words = append(words, spelt, value)
			} else if value == flag.NoOptDefVal {
				words = append(words, spelt)
			}
		}
	}
	return words
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
