package plugin

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestResyncFlagHasNoDefault(t *testing.T) {
	a := newApp(genericiooptions.NewTestIOStreamsDiscard())
	for _, cmd := range []*cobra.Command{a.watchCommand(), a.reconcileCommand()} {
		if got := cmd.Flags().Lookup("resync").Value.String(); got != "0s" {
			t.Errorf("%s resyncs every %s by default", cmd.Name(), got)
		}
	}
}

func TestRunOptionsHaveAnIntervalOnlyWhenAsked(t *testing.T) {
	for args, want := range map[string]time.Duration{
		"":                              0,
		"--once --wait":                 0,
		"--policy=reactive":             0,
		"--resync=5m":                   5 * time.Minute,
		"--policy=periodic":             time.Minute,
		"--policy=periodic --resync=5m": 5 * time.Minute,
	} {
		for _, apply := range []bool{false, true} {
			cmd := &cobra.Command{}
			l := newApp(genericiooptions.NewTestIOStreamsDiscard()).newRunCommand(cmd)
			l.run.Apply = apply
			l.addFlags(cmd)
			if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
				t.Fatal(err)
			}
			if err := l.checkFlags(cmd.Flags()); err != nil || l.run.Resync != want {
				t.Errorf("%q, apply %t: got the interval %v and the error %v, want %v", args, apply, l.run.Resync, err, want)
			}
		}
	}
}
