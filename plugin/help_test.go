package plugin

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func newRoot() *cobra.Command { return newApp(genericiooptions.NewTestIOStreamsDiscard()).command() }

func helpOf(t *testing.T, command ...string) string {
	t.Helper()
	code, stdout, stderr := run(t, "", slices.Concat([]string{"kubectl-rgd"}, command, []string{"--help"})...)
	if code != exitOK || stderr != "" {
		t.Fatalf("%s --help: exit %d, stderr %q", command, code, stderr)
	}
	return stdout
}

// firstGroups returns what the first group of a pattern captures in each match.
func firstGroups(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func listedFlags(help string) []string { return firstGroups(`(?m)^  (?:-\w,|   ) --([\w-]+)`, help) }

func TestRootHelpBeginsWithTheMainCommands(t *testing.T) {
	help := helpOf(t)
	commands := firstGroups(`(?m)^  ([a-z]+)  +[A-Z]`, help)
	if len(commands) != len(newRoot().Commands()) || !slices.Equal(commands[:3], []string{"watch", "diff", "reconcile"}) {
		t.Errorf("the commands are %v", commands)
	}
	if got := listedFlags(help); !slices.Equal(got, []string{"color", "kro-version", "request-timeout", "v"}) {
		t.Errorf("the global flags are %v", got)
	}
}

func TestHelpFitsATerminalAndPointsToTheGlobalFlags(t *testing.T) {
	pages := []string{helpOf(t)}
	for _, cmd := range newRoot().Commands() {
		pages = append(pages, helpOf(t, cmd.Name()))
	}
	for _, page := range pages {
		for line := range strings.SplitSeq(page, "\n") {
			if len(line) > helpWidth {
				t.Errorf("%d columns: %s", len(line), line)
			}
		}
		for _, want := range []string{`"kubectl options"`, "--color", "--kro-version", "--request-timeout", "-v"} {
			if !strings.Contains(page, want) {
				t.Errorf("%s is missing from:\n%s", want, page)
			}
		}
	}
}

func TestHelpListsEachFlagOnceAndTheLimitsLast(t *testing.T) {
	limits := []string{"concurrency", "qps", "cel-cost-limit", "collection-limit", "input-limit", "policy", "resync", "shutdown-timeout"}
	for _, cmd := range newRoot().Commands() {
		want := map[bool][]string{} // by whether the flag is a limit
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if isLimit := slices.Contains(limits, f.Name); !f.Hidden {
				want[isLimit] = append(want[isLimit], f.Name)
			}
		})
		before, after, _ := strings.Cut(helpOf(t, cmd.Name()), "\n"+tuningHeading+":\n")
		for isLimit, text := range map[bool]string{false: before, true: after} {
			if got := listedFlags(text); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want[isLimit]))) {
				t.Errorf("%s lists %v, want %v", cmd.Name(), got, want[isLimit])
			}
		}
		if sections := flagSections(cmd); len(sections) > 0 && sections[0].heading != commonHeading {
			t.Errorf("%s begins with %q", cmd.Name(), sections[0].heading)
		}
	}
}

func TestExamplesUseFlagsThatExist(t *testing.T) {
	for _, cmd := range append(newRoot().Commands(), newRoot()) {
		for _, line := range firstGroups(`kubectl rgd ([a-z][^|>\n]*)`, cmd.Example) {
			sub, args, err := newRoot().Find(strings.Fields(line))
			if err == nil {
				err = sub.ParseFlags(args)
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}
