package main_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

var update = flag.Bool("update", false, "rewrite the expected output in scripts")

func TestMain(m *testing.M) { harness.Main(m) }

// scriptSandboxes says where the scripts of each folder in testdata/script run.
var scriptSandboxes = map[string]func(testing.TB) *harness.Sandbox{
	"offline":    harness.Offline,
	"cluster":    harness.NewSandbox,
	"rgd-api":    func(t testing.TB) *harness.Sandbox { return harness.RGDCluster(t).Sandbox(t) },
	"beside-kro": besideKro,
}

// besideKro has a cluster to itself, with a real kro if there is one.
func besideKro(t testing.TB) *harness.Sandbox {
	for _, peer := range harness.Peers {
		if peer.IsAvailable() {
			return peer.Host(t).Sandbox(t)
		}
	}
	return harness.StandInHost(t).Sandbox(t)
}

// TestScripts runs each script in a [harness.Sandbox], with kubectl-rgd on PATH and,
// unless offline, kubectl. $NS is its namespace, in the script's files too, and
// $EXAMPLES is the examples folder.
//
// Beside testscript's own commands there are:
//
//	exits CODE PROGRAM ARG...   as exec, with exactly that exit code
//	start PROGRAM ARG...        run in the background, one at a time
//	await [-stderr] PATTERN     wait for a line of it that no await has taken
//	drain                       make later awaits ignore its output so far
//	interrupt                   Ctrl-C: it must exit 0; sets stdout and stderr
//	eventually PATTERN PROGRAM ARG...   repeat until stdout matches
//	stand-in GRAPH KIND CHILDKIND...    play kro for a stored graph, unless a real one runs
//	roll-out                    play the Deployment controller; the image tag "bad" stalls
func TestScripts(t *testing.T) {
	t.Parallel()
	folders, err := filepath.Glob("testdata/script/*")
	harness.Check(t, err)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			open, ok := scriptSandboxes[filepath.Base(folder)]
			if !ok {
				t.Fatal("scriptSandboxes has no such folder")
			}
			cluster.NeedsServer(t)
			deadline, _ := t.Deadline()
			testscript.Run(t, testscript.Params{
				Dir:           folder,
				Setup:         func(env *testscript.Env) error { return setUpScript(env, open(env.T().(testing.TB))) },
				UpdateScripts: *update,
				Deadline:      deadline,
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits":      scriptCommand((*script).exits, 2),
					"start":      scriptCommand((*script).start, 1),
					"await":      scriptCommand((*script).await, 1),
					"drain":      scriptCommand((*script).drain, 0),
					"interrupt":  scriptCommand((*script).interrupt, 0),
					"eventually": scriptCommand((*script).eventually, 2),
					"stand-in":   scriptCommand((*script).standIn, 2),
					"roll-out":   scriptCommand((*script).rollOut, 0),
				},
			})
		})
	}
}

// A script is the state that our commands keep. They start processes
// themselves because testscript gives no access to one that is still running.
type script struct {
	*testscript.TestScript
	sandbox    *harness.Sandbox
	background *harness.Process
}

type scriptKey struct{}

func setUpScript(env *testscript.Env, s *harness.Sandbox) error {
	s = s.Binary().WithEnv("NS="+s.NS, "EXAMPLES="+examplesDir(s.T))
	env.Vars = append(env.Vars, s.Env...)
	env.Values[scriptKey{}] = &script{sandbox: s}
	return filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(s.Expand(string(text))), 0o600)
	})
}

func examplesDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.Abs("../../examples")
	harness.Check(t, err)
	return dir
}

func scriptCommand(run func(*script, []string), minArgs int) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command takes no ! and at least %d arguments", minArgs)
		}
		s := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		run(s, args)
	}
}

func (s *script) exits(args []string) {
	want, err := strconv.Atoi(args[0])
	s.Check(err)
	got, err := 0, s.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	s.Check(err)
	if got != want {
		s.Fatalf("got exit %d, want %d", got, want)
	}
}

func (s *script) start(args []string) {
	if s.background != nil && s.background.Running() {
		s.Fatalf("a command is already running")
	}
	// env tells what the script has set, and looks the program up on the script's PATH.
	variables := filepath.Join(s.sandbox.Dir, "env")
	s.Check(s.Exec("sh", "-c", `env >"$0"`, variables))
	cmd := exec.Command("env", args...)
	cmd.Dir, cmd.Env = s.MkAbs("."), strings.Split(strings.TrimSpace(s.ReadFile(variables)), "\n")
	s.background = harness.StartProcess(s.sandbox.T, cmd)
}

func (s *script) started() *harness.Process {
	if s.background == nil {
		s.Fatalf("nothing has been started")
	}
	return s.background
}

func (s *script) await(args []string) {
	switch {
	case len(args) == 1:
		s.Logf("%s", s.started().AwaitLine(args[0]))
	case len(args) == 2 && args[0] == "-stderr":
		s.Logf("%s", s.started().AwaitStderr(args[1]))
	default:
		s.Fatalf("usage: await [-stderr] PATTERN")
	}
}

func (s *script) drain([]string) {
	s.started().Drain()
}

func (s *script) interrupt([]string) {
	r := s.started().Interrupt()
	fmt.Fprint(s.Stdout(), r.Stdout)
	fmt.Fprint(s.Stderr(), r.Stderr)
}

func (s *script) eventually(args []string) {
	pattern, err := regexp.Compile("(?m)" + args[0])
	s.Check(err)
	harness.Eventually(s.sandbox.T, func() error {
		if err := s.Exec(args[1], args[2:]...); err != nil {
			return err
		}
		if !pattern.MatchString(s.ReadFile("stdout")) {
			return fmt.Errorf("no match for %#q", args[0])
		}
		return nil
	})
}

func (s *script) standIn(args []string) {
	if !slices.ContainsFunc(harness.Peers, harness.Peer.IsAvailable) {
		harness.NextKro.StandIn(s.sandbox, args[0], args[1], args[2:]...)
	}
}

func (s *script) rollOut([]string) {
	s.sandbox.ControlDeployments()
}
