package plugin

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// cleanupCommand returns the command line that undoes a run which has written, or is empty if that has left nothing.
func (l *loop) cleanupCommand(cmd *cobra.Command, args []string, s reconcile.Summary) string {
	var words []string
	switch {
	case s.Borrowed > 0:
		words = slices.Concat([]string{"reconcile"}, sameSelection(cmd, args, s), []string{"--hand-back"})
	case !l.run.Apply || l.run.Borrow || l.run.HandBack || l.run.Delete != nil || l.elect || s.Unserved == 0 && !s.OwnsCRD:
		return ""
	default:
		words = append([]string{"delete"}, sameSelection(cmd, args, s)...)
		if l.allInstances || s.WholeGraph && (s.Scope.Instances > 0 || len(args) > 0) {
			words = append(words, "--all-instances")
		}
		if s.OwnsCRD {
			words = append(words, "--crd")
		}
	}
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return cmd.Root().DisplayName() + " " + strings.Join(words, " ")
}

// selectingFlags say which instances of which cluster are meant. Credentials are not among them.
var selectingFlags = []string{
	"filename", "recursive", "selector", "namespace", "all-namespaces",
	"kubeconfig", "context", "cluster", "user", "as", "as-group", "as-uid", "certificate-authority", "client-certificate", "client-key",
	"server", "insecure-skip-tls-verify", "tls-server-name", "kro-version",
}

// sameSelection repeats the arguments and flags that chose a run's instances.
func sameSelection(cmd *cobra.Command, args []string, s reconcile.Summary) []string {
	words := slices.Clone(args)
	if flags := cmd.Flags(); flags.Changed("all") || len(args) == 0 && !flags.Changed("filename") {
		words = slices.Clone(s.Graphs)
	}
	for _, name := range selectingFlags {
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

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
