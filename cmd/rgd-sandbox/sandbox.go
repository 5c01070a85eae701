package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// A sandbox is a cluster whose Pods seem to run, and the way to reach it.
type sandbox struct {
	*cluster.Cluster
	out       io.Writer
	pluginDir string
	// recording gives out the colours and pauses of a terminal.
	recording bool
}

// inSandbox returns a command that starts a sandbox, uses it and removes it.
func inSandbox(use func(context.Context, *sandbox) error) func(context.Context, io.Writer) error {
	return func(ctx context.Context, out io.Writer) (err error) {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
		c, err := cluster.Start(ctx, cluster.Options{ControllerManager: true})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Stop()) }()

		pods, err := newPodMarker(c.Config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		var marking sync.WaitGroup
		defer marking.Wait()
		defer cancel()
		marking.Go(func() { pods.run(ctx) })
		fmt.Fprintln(out, "There are no nodes and no container runs: the sandbox marks Pods running, and Job Pods finished.")
		return use(ctx, &sandbox{Cluster: c, out: out, pluginDir: filepath.Dir(self)})
	}
}

// environment points kubectl at the sandbox, and keeps its cache there too.
func (s *sandbox) environment() []string {
	return []string{"KUBECONFIG=" + s.Kubeconfig, "KUBECACHEDIR=" + filepath.Join(filepath.Dir(s.Kubeconfig), "cache")}
}

// path has the plugin and kubectl.
func (s *sandbox) path() string {
	return s.pluginDir + string(filepath.ListSeparator) + s.BinDir
}

func up(ctx context.Context, s *sandbox) error {
	fmt.Fprint(s.out, "\nPaste this in another terminal:\n\n")
	for _, variable := range s.environment() {
		fmt.Fprintf(s.out, "  export %s\n", quote(variable))
	}
	fmt.Fprintf(s.out, "  export PATH=%s:\"$PATH\"\n", quote(s.path()))
	fmt.Fprintf(s.out, "  kubectl rgd reconcile -f %s\n\n", example)
	fmt.Fprintln(s.out, "Ctrl-C stops the cluster and discards all that is in it.")
	<-ctx.Done()
	return nil
}

var plainWord = regexp.MustCompile(`^[\w./:=-]+$`)

// quote makes word safe to paste into a shell.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
