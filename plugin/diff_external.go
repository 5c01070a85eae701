package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
)

// externalDiff runs a diff program as kubectl diff does: the arguments are two folders, then the program's own arguments. An object
// that does not exist on one side is an empty file there.
func externalDiff(ctx context.Context, program []string, diffs []view.ObjectDiff, streams genericiooptions.IOStreams) error {
	root, err := os.MkdirTemp("", "kubectl-rgd-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(root) }()
	live, planned := filepath.Join(root, "live"), filepath.Join(root, "planned")
	if err := errors.Join(os.Mkdir(live, 0o700), os.Mkdir(planned, 0o700)); err != nil {
		return err
	}
	for _, r := range diffs {
		if err := errors.Join(
			os.WriteFile(filepath.Join(live, r.Name), []byte(r.Before), 0o600),
			os.WriteFile(filepath.Join(planned, r.Name), []byte(r.After), 0o600),
		); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, program[0], slices.Concat([]string{live, planned}, program[1:])...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.In, streams.Out, streams.ErrOut
	// Like diff, the program exits 1 when the folders differ.
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 && !killedBySIGPIPE(cmd.ProcessState) {
		return fmt.Errorf("KUBECTL_EXTERNAL_DIFF: %s: %w", program[0], err)
	}
	return nil
}

func killedBySIGPIPE(state *os.ProcessState) bool {
	if state == nil {
		return false
	}
	status, ok := state.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == syscall.SIGPIPE
}
