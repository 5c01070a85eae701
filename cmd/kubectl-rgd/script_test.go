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
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the expected output in scripts")

// scriptSandboxes says where the scripts of each folder in testdata/script run.
var scriptSandboxes = map[string]func(testing.TB) *sandbox{
	"offline": offline,
	"cluster": newSandbox,
	"rgd-api": func(t testing.TB) *sandbox { return rgdCluster(t).sandbox(t) },
	"private": func(t testing.TB) *sandbox { return privateCluster(t).withRGDAPI(t).sandbox(t) },
}

// TestScripts runs each script in a [sandbox], with kubectl-rgd on PATH and,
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
func TestScripts(t *testing.T) {
	t.Parallel()
	folders, err := filepath.Glob("testdata/script/*")
	check(t, err)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			open, ok := scriptSandboxes[filepath.Base(folder)]
			if !ok {
				t.Fatal("scriptSandboxes has no such folder")
			}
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
				},
			})
		})
	}
}

// A script is the state that our commands keep. They start processes
// themselves because testscript gives no access to one that is still running.
type script struct {
	*testscript.TestScript
	sandbox    *sandbox
	background *process
}

type scriptKey struct{}

func setUpScript(env *testscript.Env, s *sandbox) error {
	s = s.withEnv("NS="+s.ns, "EXAMPLES="+examplesDir(s.t))
	env.Vars = append(env.Vars, s.env...)
	env.Values[scriptKey{}] = &script{sandbox: s}
	return filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(s.expand(string(text))), 0o600)
	})
}

func examplesDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.Abs("../../examples")
	check(t, err)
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
	if s.background != nil && s.background.running() {
		s.Fatalf("a command is already running")
	}
	// env tells what the script has set, and looks the program up on the script's PATH.
	variables := filepath.Join(s.sandbox.dir, "env")
	s.Check(s.Exec("sh", "-c", `env >"$0"`, variables))
	cmd := exec.Command("env", args...)
	cmd.Dir, cmd.Env = s.MkAbs("."), strings.Split(strings.TrimSpace(s.ReadFile(variables)), "\n")
	s.background = startProcess(s.sandbox.t, cmd)
}

func (s *script) started() *process {
	if s.background == nil {
		s.Fatalf("nothing has been started")
	}
	return s.background
}

func (s *script) await(args []string) {
	switch {
	case len(args) == 1:
		s.Logf("%s", s.started().awaitLine(args[0]))
	case len(args) == 2 && args[0] == "-stderr":
		s.Logf("%s", s.started().awaitStderr(args[1]))
	default:
		s.Fatalf("usage: await [-stderr] PATTERN")
	}
}

func (s *script) drain([]string) {
	s.started().drain()
}

func (s *script) interrupt([]string) {
	r := s.started().interrupt()
	fmt.Fprint(s.Stdout(), r.stdout)
	fmt.Fprint(s.Stderr(), r.stderr)
}

func (s *script) eventually(args []string) {
	pattern, err := regexp.Compile("(?m)" + args[0])
	s.Check(err)
	eventually(s.sandbox.t, func() error {
		if err := s.Exec(args[1], args[2:]...); err != nil {
			return err
		}
		if !pattern.MatchString(s.ReadFile("stdout")) {
			return fmt.Errorf("no match for %#q", args[0])
		}
		return nil
	})
}
