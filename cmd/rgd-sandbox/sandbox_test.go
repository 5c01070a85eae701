//go:build unix

package main

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// The lines that up prints must lead a shell to a cluster in which workloads get ready.
func TestUp(t *testing.T) {
	cluster.NeedsServer(t)
	const script = `
kubectl create deployment web --image=web --replicas=2
kubectl create job migrate --image=migrate
kubectl wait --timeout=2m --for=jsonpath={.status.availableReplicas}=2 deployment/web
kubectl wait --timeout=2m --for=condition=Complete job/migrate
kubectl get pods --no-headers
`
	var out strings.Builder
	err := inSandbox(func(ctx context.Context, s *sandbox) error {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		if err := up(ended, s); err != nil {
			return err
		}
		var exports string
		for line := range strings.Lines(out.String()) {
			if strings.HasPrefix(line, "  export ") {
				exports += line
			}
		}
		shell := exec.CommandContext(ctx, "sh", "-ec", exports+script)
		shell.Env, shell.Stdout, shell.Stderr = []string{"HOME=" + t.TempDir()}, &out, &out
		return shell.Run()
	})(t.Context(), &out)
	if err != nil {
		t.Fatalf("%v:\n%s", err, &out)
	}
	for want, count := range map[string]int{"marks Pods running": 1, "1/1   Running": 2, "0/1   Completed": 1} {
		if strings.Count(out.String(), want) != count {
			t.Errorf("want %q %d times in:\n%s", want, count, &out)
		}
	}
}

func TestQuote(t *testing.T) {
	for _, word := range []string{"plain/path", "", "two words", `it's "$HOME"`} {
		got, err := exec.Command("sh", "-c", `printf '<%s>' `+quote(word)).Output()
		if err != nil || string(got) != "<"+word+">" {
			t.Errorf("a shell reads %s as %s: %v", quote(word), got, err)
		}
	}
}
