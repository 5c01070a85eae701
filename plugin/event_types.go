package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// eventTypes is a flag that takes a comma-separated list of event types, in any letter case.
type eventTypes []api.EventType

func (t eventTypes) names() []string {
	names := make([]string, len(t))
	for i, eventType := range t {
		names[i] = strings.ToLower(string(eventType))
	}
	return names
}

func (t *eventTypes) String() string { return strings.Join(t.names(), ",") }
func (t *eventTypes) Type() string   { return "strings" }

func (t *eventTypes) Set(value string) error {
	all := eventTypes(api.EventTypes())
	for word := range strings.SplitSeq(value, ",") {
		i := slices.Index(all.names(), strings.ToLower(strings.TrimSpace(word)))
		if i < 0 {
			return fmt.Errorf("want any of %s", strings.Join(all.names(), ", "))
		}
		*t = append(*t, all[i])
	}
	return nil
}

func (t *eventTypes) addTo(cmd *cobra.Command, name, usage string) {
	cmd.Flags().Var(t, name, usage)
	completeFlag(cmd, name, func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		words := eventTypes(api.EventTypes()).names()
		if last := typed[strings.LastIndex(typed, ",")+1:]; last != strings.ToLower(last) {
			for i, eventType := range api.EventTypes() {
				words[i] = string(eventType)
			}
		}
		return completeList(words)(cmd, args, typed)
	})
}
