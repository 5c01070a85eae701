package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"testing"

	_ "github.com/kubectl-rgd/kubectl-rgd/plugin" // so that a change to it voids cached test results
)

const (
	pluginName    = "kubectl-rgd"
	plainName     = pluginName + "-plain"
	pluginPackage = "github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd"
	// raceExitCode is how the race detector ends a process.
	raceExitCode = 66
)

var (
	// binDir holds the binaries under test, and the race detector's reports on them.
	binDir string
	// link builds each binary when a test first needs it.
	link = map[string]func() error{
		pluginName: sync.OnceValue(func() error { return buildPlugin(pluginName, testsDetectRaces()) }),
		plainName:  sync.OnceValue(func() error { return buildPlugin(plainName, false) }),
	}
)

// Main is the TestMain of a package that uses the harness. After the tests it
// stops the shared clusters, and fails the run if a binary had a data race.
func Main(m *testing.M) {
	// A child inherits an ignored signal, as under nohup, but not a handled one.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// UseBinary makes [Sandbox.Binary] run the program at path, and link none. Call it before [Main].
func UseBinary(path string) {
	link[pluginName] = sync.OnceValue(func() error {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		return os.Symlink(absolute, filepath.Join(binDir, pluginName))
	})
}

// Binary returns the same sandbox, with each command in a process of its own and kubectl-rgd on PATH.
// It is for a test that needs a signal, a terminal, a pipe or an environment variable.
func (s *Sandbox) Binary() *Sandbox { return s.withBinary(pluginName) }

// Plain is [Sandbox.Binary] without the race detector, whether or not the tests have it.
func (s *Sandbox) Plain() *Sandbox {
	if !testsDetectRaces() {
		return s.Binary()
	}
	return s.withBinary(plainName)
}

func (s *Sandbox) withBinary(name string) *Sandbox {
	s.T.Helper()
	if testing.Short() {
		s.T.Skip("this test links the binary")
	}
	Check(s.T, link[name]())
	next := *s
	next.binary = name
	return &next
}

func testsDetectRaces() bool { return buildSetting("-race") == "true" }

// buildSetting returns the value of a flag that the tests were built with, or an empty string.
func buildSetting(flag string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == flag {
				return setting.Value
			}
		}
	}
	return ""
}

func runTests(m *testing.M) (err error) {
	if binDir, err = os.MkdirTemp("", "kubectl-rgd-test-"); err != nil {
		return err
	}
	defer os.RemoveAll(binDir)
	m.Run()
	return errors.Join(stopSharedClusters(), dataRaces())
}

func buildPlugin(name string, detectRaces bool) error {
	if binDir == "" {
		return errors.New("the package's TestMain must call harness.Main")
	}
	// Unlike go build, go run keeps the linked binary in the build cache. Its -exec copies it out instead of running it.
	args := []string{"run", "-exec=cp", "-ldflags=-s -w"}
	if tags := buildSetting("-tags"); tags != "" {
		args = append(args, "-tags="+tags)
	}
	if detectRaces {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, pluginPackage, filepath.Join(binDir, name))...).CombinedOutput(); err != nil {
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
