package plugin

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpWidth is the column at which help is wrapped.
const helpWidth = 80

// headingKey is the annotation that holds the heading under which help lists a flag.
const headingKey = "heading"

// These headings are used by several commands.
const (
	commonHeading = "Flags"
	tuningHeading = "Limits and tuning"
	globalHeading = "Global flags"
)

// Help lists the commands in the order in which they were added.
func init() { cobra.EnableCommandSorting = false }

// listUnder makes help list the named flags under a heading, after the common flags.
func listUnder(heading string, flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		if err := flags.SetAnnotation(name, headingKey, []string{heading}); err != nil {
			panic(err) // the flag does not exist
		}
	}
}

func hideFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Hidden = true
	}
}

// A flagSection is a heading in help, with the flags that are listed under it.
type flagSection struct {
	heading string
	flags   *pflag.FlagSet
}

// flagSections returns the flags that a command's help lists: first the common flags, then those under other headings, and last the
// limits. For the root command it returns only the global flags that differ from kubectl's.
func flagSections(cmd *cobra.Command) []flagSection {
	headings, sets := []string{commonHeading}, map[string]*pflag.FlagSet{}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		heading := commonHeading
		if given := f.Annotations[headingKey]; given != nil {
			heading = given[0]
		}
		if f.Hidden || f.Name == "help" || heading == commonHeading && !cmd.HasParent() {
			return
		}
		if sets[heading] == nil {
			sets[heading] = &pflag.FlagSet{}
		}
		sets[heading].AddFlag(f)
		if heading != tuningHeading && !slices.Contains(headings, heading) {
			headings = append(headings, heading)
		}
	})
	var sections []flagSection
	for _, heading := range append(headings, tuningHeading) {
		if sets[heading] != nil {
			sections = append(sections, flagSection{heading, sets[heading]})
		}
	}
	return sections
}

// printUsage prints the part of a help page that follows the description.
func printUsage(cmd *cobra.Command) error {
	var b strings.Builder
	if cmd.HasSubCommands() {
		fmt.Fprintf(&b, "Usage:\n  %s [command]\n", cmd.CommandPath())
	} else {
		fmt.Fprintf(&b, "Usage:\n  %s\n", cmd.UseLine())
	}
	for _, group := range cmd.Groups() {
		fmt.Fprintf(&b, "\n%s:\n", group.Title)
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID {
				fmt.Fprintf(&b, "  %-11s %s\n", sub.Name(), sub.Short)
			}
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(&b, "\nExamples:\n%s\n", cmd.Example)
	}
	for _, section := range flagSections(cmd) {
		fmt.Fprintf(&b, "\n%s:\n%s", section.heading, section.flags.FlagUsagesWrapped(helpWidth))
	}
	if cmd.HasParent() {
		b.WriteString("\nUse \"kubectl rgd --help\" for --color, --kro-version, --request-timeout and -v.\n")
	} else {
		b.WriteString("\nUse \"kubectl rgd COMMAND --help\" for more information about a command.\n")
	}
	b.WriteString("Use \"kubectl options\" for the connection flags, such as -n and --context.\n")
	_, err := io.WriteString(cmd.OutOrStderr(), b.String())
	return err
}
