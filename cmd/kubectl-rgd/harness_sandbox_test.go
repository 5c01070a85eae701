package main_test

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

// A sandbox is one test's corner of a cluster: a namespace, a working folder,
// and a user of its own for the binary. Its methods fail the test on an error.
//
// In arguments, files and manifests, $NS stands for the namespace. CRDs are
// shared by the whole cluster, so give yours the group $NS.example.com.
type sandbox struct {
	t       testing.TB
	cluster *testCluster // nil when offline
	ns      string
	dir     string
	// user and kubeconfig are the binary's. All else acts as the administrator.
	user, kubeconfig string
	// stdin and env are given to every command.
	stdin string
	env   []string
}

var serial atomic.Int64

// uniqueName has a fixed length, so that columns line up alike in every run.
func uniqueName(prefix string) string {
	return fmt.Sprintf("%s%04d", prefix, serial.Add(1))
}

// newSandbox returns a sandbox on the shared cluster.
func newSandbox(t testing.TB) *sandbox {
	t.Helper()
	return sharedCluster(t).sandbox(t)
}

// offline returns a sandbox with no cluster and no kubeconfig.
func offline(t testing.TB) *sandbox {
	t.Helper()
	s := &sandbox{t: t, ns: "default", dir: t.TempDir()}
	s.env = []string{"PATH=" + binDir + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), raceOptions()}
	return s
}

// sandbox returns one with a fresh namespace, whose user may do anything.
func (c *testCluster) sandbox(t testing.TB) *sandbox {
	t.Helper()
	return c.sandboxIn(t, uniqueName("ns"))
}

func (c *testCluster) sandboxIn(t testing.TB, namespace string) *sandbox {
	t.Helper()
	s := offline(t).withEnv("PATH=" + binDir + ":" + c.BinDir + ":" + os.Getenv("PATH"))
	s.cluster, s.ns = c, namespace
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	return s.as(namespace, "system:masters")
}

// as returns the same sandbox, with the binary running as that user.
func (s *sandbox) as(user string, groups ...string) *sandbox {
	s.t.Helper()
	path, err := s.cluster.KubeconfigFor(user, groups...)
	check(s.t, err)
	config, err := clientcmd.LoadFromFile(path)
	check(s.t, err)
	config.Contexts[config.CurrentContext].Namespace = s.ns
	check(s.t, clientcmd.WriteToFile(*config, path))

	next := s.withEnv("KUBECONFIG=" + path)
	next.user, next.kubeconfig = user, path
	return next
}

// in returns the same sandbox for use in a subtest.
func (s *sandbox) in(t testing.TB) *sandbox {
	next := *s
	next.t = t
	return &next
}

// withEnv returns the same sandbox with further NAME=value variables.
func (s *sandbox) withEnv(variables ...string) *sandbox {
	next := *s
	next.env = slices.Concat(s.env, variables)
	return &next
}

// withStdin returns the same sandbox with text as the commands' standard input.
func (s *sandbox) withStdin(text string) *sandbox {
	next := *s
	next.stdin = s.expand(text)
	return &next
}

func (s *sandbox) expand(text string) string {
	return strings.ReplaceAll(text, "$NS", s.ns)
}

// write saves a file in the commands' working folder, and returns its full path.
func (s *sandbox) write(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(s.t, os.WriteFile(path, []byte(s.expand(text)), 0o600))
	return path
}
