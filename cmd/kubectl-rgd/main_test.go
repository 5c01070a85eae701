// These tests run the built binary, most of them against a real API server.
// A Go test starts from [newSandbox]; scripts are described at [TestScripts].
package main_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

const (
	pluginName = "kubectl-rgd"
	// raceExitCode is how the race detector ends a process.
	raceExitCode = 66
)

// binDir holds the binary under test, and the race detector's reports on it.
var binDir string

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if binDir, err = os.MkdirTemp("", "kubectl-rgd-test-"); err != nil {
		return err
	}
	defer os.RemoveAll(binDir)
	if err := buildPlugin(); err != nil {
		return err
	}
	m.Run()
	return errors.Join(stopSharedClusters(), dataRaces())
}

// buildPlugin builds as the tests were built, which leaves only the linking to do.
func buildPlugin() error {
	args := []string{"build", "-ldflags=-w", "-o", filepath.Join(binDir, pluginName)}
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, ".")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pluginName, err, output)
	}
	return nil
}

// raceOptions end the binary at its first data race, with a report in binDir,
// and spare it the detector's one-second sleep at exit.
func raceOptions() string {
	return fmt.Sprintf("GORACE=halt_on_error=1 atexit_sleep_ms=0 exitcode=%d log_path='%s'", raceExitCode, filepath.Join(binDir, "race"))
}

// dataRaces fails the run even where a test expected the binary to fail.
func dataRaces() error {
	reports, err := filepath.Glob(filepath.Join(binDir, "race.*"))
	for _, path := range reports {
		report, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr, fmt.Errorf("FAIL: data race in %s:\n%s", pluginName, report))
	}
	return err
}
