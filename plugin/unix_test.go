//go:build unix

package plugin

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestClosedPipeStopsTheRun(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	noticed := make(chan struct{})
	defer onReaderGone(writer, func() { close(noticed) })()
	reader.Close()
	select {
	case <-noticed:
	case <-time.After(20 * time.Second):
		t.Error("the closed pipe was not noticed without a write")
	}

	ctx, stop := context.WithCancelCause(t.Context())
	l := runCommand{selection: &selection{inputFlags: &inputFlags{app: newApp(genericiooptions.IOStreams{Out: writer})}, output: newEnumFlag("table")}}
	var run api.RunOptions
	l.printEvents(ctx, l.app.streams.Out, &run, stop)
	if err := run.Emit(api.Event{}); err != nil || !errors.Is(context.Cause(ctx), errOutputClosed) {
		t.Errorf("a write gave %v, and the stop %v", err, context.Cause(ctx))
	}
}

func TestExternalDiff(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	streams, _, stdout, _ := genericiooptions.NewTestIOStreams()
	diffs := []view.ObjectDiff{{Name: "a", Before: "old\n", After: "new\n"}, {Name: "b", After: "created\n"}}
	if err := externalDiff(t.Context(), []string{"diff"}, diffs, streams); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"< old\n", "> new\n", "> created\n"} {
		if !strings.Contains(stdout.String(), want) {
			t.Errorf("%q lacks %q", stdout, want)
		}
	}
	for _, program := range [][]string{{"diff", "--no-such-flag"}, {scratch + "/missing"}} {
		if err := externalDiff(t.Context(), program, diffs, streams); err == nil {
			t.Errorf("%q did not fail", program)
		}
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
