//go:build install

// These tests compile everything afresh and need krew: run make test-install.
// Those that start from a clone see what is committed, not the working tree.

package main

import (
	"bufio"
	"context"
	"flag"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

const host = runtime.GOOS + "/" + runtime.GOARCH

var (
	krew      = flag.String("krew", "krew", "the krew program")
	validator = flag.String("validator", "validate-krew-manifest", "krew's manifest validator")
)

// A shell runs programs in a folder, with variables added to the test's own.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	return cmd
}

// exits requires an exit code and a pattern in the output, which it returns.
func (s shell) exits(code int, pattern, program string, args ...string) string {
	s.t.Helper()
	cmd := s.command(s.t.Context(), program, args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !regexp.MustCompile(pattern).Match(output) {
		s.t.Fatalf("%s: got %v, want exit %d and %#q:\n%s", cmd, err, code, pattern, output)
	}
	return strings.TrimSpace(string(output))
}

func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	return s.exits(0, "", program, args...)
}

func (s shell) wantVersion(program string, args ...string) {
	s.t.Helper()
	s.exits(0, regexp.QuoteMeta(testVersion)+`([^-+\w]|$)`, program, append(args, "version")...)
}

func TestValidatorAcceptsEveryPlatform(t *testing.T) {
	dir, _ := writeRelease(t, "..", allPlatforms, placeholder)
	shell{t: t, dir: dir}.run(*validator, "-manifest", "rgd.yaml", "-skip-install")
}

func TestKrewInstall(t *testing.T) {
	dist, m := writeRelease(t, "..", host, compile)
	c, err := cluster.Start(t.Context(), cluster.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, c.Stop()) })
	root := t.TempDir()
	s := shell{t: t, dir: t.TempDir()}.with("HOME="+t.TempDir(), "KUBECONFIG="+c.Kubeconfig, "KREW_ROOT="+root, "KREW_NO_UPGRADE_CHECK=1",
		"PATH="+filepath.Join(root, "bin")+":"+os.Getenv("PATH"))
	kubectl := filepath.Join(c.BinDir, "kubectl")

	s.run(*validator, "-manifest", filepath.Join(dist, "rgd.yaml"), "-skip-install")
	s.exits(0, "Installed plugin: rgd", *krew, "install",
		"--manifest="+filepath.Join(dist, "rgd.yaml"), "--archive="+filepath.Join(dist, path.Base(m.Spec.Platforms[0].URI)))
	read(t, filepath.Join(root, "store", "rgd", testVersion), "LICENSE")
	s.wantVersion(kubectl, "rgd")

	s.run("sh", "-c", regexp.MustCompile(`ln .*`).FindString(m.Spec.Caveats))
	s.exits(0, `(?m)^reconcile\b`, kubectl, "__complete", "rgd", "rec")

	check(t, os.CopyFS(s.dir, os.DirFS("../examples/collections")))
	s.exits(0, "Create +ConfigMap/spring-contents", kubectl, "rgd", "reconcile", "--once", "-f", ".")
	s.run(kubectl, "rgd", "diff", "-f", "rgd.yaml")
	s.run(kubectl, "patch", "configmap", "spring-eu-en", "-p", `{"data":{"region":"mars"}}`)
	s.exits(1, "mars", kubectl, "rgd", "diff", "-f", "rgd.yaml")
	s.interruptAt("Drift +ConfigMap/spring-eu-en", kubectl, "rgd", "watch", "-f", "rgd.yaml")
}

// interruptAt presses Ctrl-C at the first line that matches, and requires exit 0.
func (s shell) interruptAt(pattern, program string, args ...string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	cmd := s.command(ctx, program, args...)
	cmd.Stderr = s.t.Output()
	stdout, err := cmd.StdoutPipe()
	check(s.t, err)
	check(s.t, cmd.Start())
	seen := false
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		s.t.Log(lines.Text())
		if !seen && regexp.MustCompile(pattern).MatchString(lines.Text()) {
			seen = true
			check(s.t, cmd.Process.Signal(os.Interrupt))
		}
	}
	if err := cmd.Wait(); err != nil || !seen {
		s.t.Fatalf("%s: got %v, want %#q and exit 0", cmd, err, pattern)
	}
}

// taggedClone returns a shell in a new clone whose head is released as
// testVersion. Its Go flags are a release's, so that the two share compiled packages.
func taggedClone(t *testing.T) shell {
	t.Helper()
	s := shell{t: t, dir: t.TempDir()}.with("GIT_CONFIG_GLOBAL="+os.DevNull, "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0")
	checkout, err := filepath.Abs("..")
	check(t, err)
	s.run("git", "clone", "--no-tags", checkout, ".")
	s.run("git", "tag", testVersion)
	return s
}

func TestReleaseIsReproducible(t *testing.T) {
	first, _ := writeRelease(t, taggedClone(t).dir, host, compile)
	second, _ := writeRelease(t, taggedClone(t).dir, host, compile)
	if a, b := string(read(t, first, "checksums.txt")), string(read(t, second, "checksums.txt")); a != b {
		t.Errorf("two clones give two archives:\n%s%s", a, b)
	}
}

func TestGoInstallInClone(t *testing.T) {
	bin := t.TempDir()
	s := taggedClone(t).with("GOBIN=" + bin)
	s.run("go", "install", "./cmd/kubectl-rgd")
	s.wantVersion(filepath.Join(bin, "kubectl-rgd"))
}

func TestGoInstallFromGitURL(t *testing.T) {
	clone, bin := taggedClone(t), t.TempDir()
	clone.run("go", "mod", "download")
	// The made-up release must stay out of the real module cache, which here serves the dependencies.
	s := clone.with("GOBIN="+bin, "GOMODCACHE="+t.TempDir(),
		"GOPROXY=file://"+clone.run("go", "env", "GOMODCACHE")+"/cache/download", "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+clone.dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	s.dir = t.TempDir()
	s.run("go", "install", mainPackage+"@"+testVersion)
	s.wantVersion(filepath.Join(bin, "kubectl-rgd"))
}
