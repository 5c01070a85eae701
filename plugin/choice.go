package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A choice is a flag that takes one of a few words. The first is the default.
type choice struct {
	value   string
	allowed []string
}

func newChoice(allowed ...string) *choice { return &choice{value: allowed[0], allowed: allowed} }

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func (c *choice) addTo(cmd *cobra.Command, flags *pflag.FlagSet, name, shorthand, usage string) {
	flags.VarP(c, name, shorthand, usage+". One of: "+strings.Join(c.allowed, ", "))
	completeFlag(cmd, name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// outputFlag adds -o with the given formats.
func outputFlag(cmd *cobra.Command, formats ...string) *choice {
	c := newChoice(formats...)
	c.addTo(cmd, cmd.Flags(), "output", "o", "Output format")
	return c
}

// wantAnyOf checks the words of a flag that takes several.
func wantAnyOf(flag string, given, allowed []string) error {
	for _, word := range given {
		if !slices.Contains(allowed, word) {
			return fmt.Errorf("invalid argument %q for --%s: want any of %s", word, flag, strings.Join(allowed, ", "))
		}
	}
	return nil
}
