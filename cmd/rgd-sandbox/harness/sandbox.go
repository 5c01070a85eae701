package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

// A Sandbox is one test's corner of a cluster: a namespace, a working folder,
// and a user of its own for the binary. Its methods fail the test on an error.
//
// In arguments, files and manifests, $NS stands for the namespace. CRDs are
// shared by the whole cluster, so give yours the group $NS.example.com.
type Sandbox struct {
	T       testing.TB
	Cluster *Cluster // nil when offline
	NS      string
	Dir     string
	// user and Kubeconfig are the binary's. All else acts as the administrator.
	user, Kubeconfig string
	// binary is the file in binDir that is run, or empty to run commands in this process.
	binary string
	// stdin and Env are given to every command.
	stdin string
	Env   []string
}

var serial atomic.Int64

// UniqueName has a fixed length, so that columns line up alike in every run.
func UniqueName(prefix string) string {
	return fmt.Sprintf("%s%04d", prefix, serial.Add(1))
}

// NewSandbox returns a sandbox on the shared cluster.
func NewSandbox(t testing.TB) *Sandbox {
	t.Helper()
	return sharedCluster(t).Sandbox(t)
}

// Offline returns a sandbox with no cluster and no kubeconfig. It runs the binary.
func Offline(t testing.TB) *Sandbox {
	t.Helper()
	return newSandbox(t).Binary()
}

func newSandbox(t testing.TB) *Sandbox {
	// The folder is not named after the test, because -f would split a path at a comma.
	dir, err := os.MkdirTemp("", "rgd-")
	Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := &Sandbox{T: t, NS: "default", Dir: dir}
	s.Env = []string{"PATH=" + binDir + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "GOGC=" + os.Getenv("GOGC"), raceOptions()}
	return s
}

// Sandbox returns one with a fresh namespace, whose user may do anything.
func (c *Cluster) Sandbox(t testing.TB) *Sandbox {
	t.Helper()
	return c.SandboxIn(t, UniqueName("ns"))
}

// SandboxIn is Sandbox with a namespace of that name.
func (c *Cluster) SandboxIn(t testing.TB, namespace string) *Sandbox {
	t.Helper()
	s := newSandbox(t).withEnv("PATH=" + binDir + ":" + c.BinDir + ":" + os.Getenv("PATH"))
	s.Cluster, s.NS = c, namespace
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	t.Cleanup(func() { c.removeCRDs(t, namespace+".example.com") })
	return s.As(namespace, "system:masters")
}

// As returns the same sandbox, with the binary running as that user.
func (s *Sandbox) As(user string, groups ...string) *Sandbox {
	s.T.Helper()
	path, err := s.Cluster.KubeconfigFor(user, groups...)
	Check(s.T, err)
	config, err := clientcmd.LoadFromFile(path)
	Check(s.T, err)
	config.Contexts[config.CurrentContext].Namespace = s.NS
	Check(s.T, clientcmd.WriteToFile(*config, path))

	next := s.withKubeconfig(path)
	next.user = user
	return next
}

func (s *Sandbox) withKubeconfig(path string) *Sandbox {
	next := s.withEnv("KUBECONFIG=" + path)
	next.Kubeconfig = path
	return next
}

// In returns the same sandbox for use in a subtest.
func (s *Sandbox) In(t testing.TB) *Sandbox {
	next := *s
	next.T = t
	return &next
}

// WithEnv returns the same sandbox with further NAME=value variables. Only a process
// of its own can have those, so it runs the binary.
func (s *Sandbox) WithEnv(variables ...string) *Sandbox {
	if s.binary == "" {
		s = s.Binary()
	}
	return s.withEnv(variables...)
}

func (s *Sandbox) withEnv(variables ...string) *Sandbox {
	next := *s
	next.Env = slices.Concat(s.Env, variables)
	return &next
}

// WithStdin returns the same sandbox with text as the commands' standard input.
func (s *Sandbox) WithStdin(text string) *Sandbox {
	next := *s
	next.stdin = s.Expand(text)
	return &next
}

// Expand replaces $NS.
func (s *Sandbox) Expand(text string) string {
	return strings.ReplaceAll(text, "$NS", s.NS)
}

// Write saves a file in the commands' working folder, and returns its full path.
func (s *Sandbox) Write(name, text string) string {
	s.T.Helper()
	path := filepath.Join(s.Dir, name)
	Check(s.T, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(s.T, os.WriteFile(path, []byte(s.Expand(text)), 0o600))
	return path
}

// SaveByRename replaces a file in one step.
func (s *Sandbox) SaveByRename(name, text string) {
	s.T.Helper()
	Check(s.T, os.Rename(s.Write(name+".new", text), filepath.Join(s.Dir, name)))
}
