package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// An enumFlag is a flag that takes one of a fixed set of values. The first value is the default.
type enumFlag struct {
	value   string
	allowed []string
	// resolve, if set, maps other spellings to the allowed values.
	resolve func(string) (string, error)
}

func newEnumFlag(allowed ...string) *enumFlag { return &enumFlag{value: allowed[0], allowed: allowed} }

func (c *enumFlag) String() string { return c.value }
func (c *enumFlag) Type() string   { return "string" }

func (c *enumFlag) Set(value string) (err error) {
	if c.resolve != nil {
		if value, err = c.resolve(value); err != nil {
			return err
		}
	}
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func (c *enumFlag) addTo(cmd *cobra.Command, flags *pflag.FlagSet, name, shorthand, usage string) {
	flags.VarP(c, name, shorthand, usage+". One of: "+strings.Join(c.allowed, ", "))
	completeFlag(cmd, name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// outputFlag adds -o with the given formats.
func outputFlag(cmd *cobra.Command, formats ...string) *enumFlag {
	c := newEnumFlag(formats...)
	c.addTo(cmd, cmd.Flags(), "output", "o", "Output format")
	return c
}

// validateValues returns an error if a list flag was given a value that is not allowed.
func validateValues(flag string, given, allowed []string) error {
	for _, word := range given {
		if !slices.Contains(allowed, word) {
			return fmt.Errorf("invalid argument %q for --%s: want any of %s", word, flag, strings.Join(allowed, ", "))
		}
	}
	return nil
}
