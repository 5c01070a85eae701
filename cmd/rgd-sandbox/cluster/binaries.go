package cluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	kubectl           = "kubectl"

	condaKubernetes = "1.34.3"
	condaEtcd       = "3.4.16"
	// sourceKubernetes is the release that controlplane/go.mod requires.
	sourceKubernetes = "v1.37.2"
)

// Binaries returns the folder of the programs that a cluster with these options
// needs. That is $KUBEBUILDER_ASSETS if it has them. Otherwise they are installed
// once in the user's cache: by micromamba if it is on PATH, else from source.
// Several processes may call it at once.
func Binaries(ctx context.Context, opts Options) (string, error) {
	log := opts.Log
	if log == nil {
		log = os.Stderr
	}
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if name := firstMissing(dir, etcd, apiServer, kubectl); name != "" {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS is %s, which has no %s", dir, name)
		}
		// The archives that setup-envtest unpacks have no controller manager.
		if !opts.ControllerManager || firstMissing(dir, controllerManager) == "" {
			return filepath.Abs(dir)
		}
		fmt.Fprintf(log, "KUBEBUILDER_ASSETS has no %s, and is not used.\n", controllerManager)
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		return cached(ctx, log, "conda-"+condaKubernetes+"-"+condaEtcd, installFromConda)
	}
	return cached(ctx, log, "source-"+sourceKubernetes, buildFromSource)
}

func firstMissing(dir string, names ...string) string {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return name
		}
	}
	return ""
}

// An installer puts the programs in prefix/bin.
type installer func(ctx context.Context, log io.Writer, prefix string) error

// cached runs install unless an earlier run of it finished.
func cached(ctx context.Context, log io.Writer, name string, install installer) (string, error) {
	const stamp = ".complete"
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "kubectl-rgd", "control-plane-"+name)
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(prefix + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	bin := filepath.Join(prefix, "bin")
	if firstMissing(bin, stamp, etcd, apiServer, controllerManager, kubectl) == "" {
		return bin, nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	if err := install(ctx, log, prefix); err != nil {
		return "", fmt.Errorf("installing the control plane: %w", err)
	}
	return bin, os.WriteFile(filepath.Join(bin, stamp), nil, 0o644)
}

func installFromConda(ctx context.Context, log io.Writer, prefix string) error {
	fmt.Fprintf(log, "Installing Kubernetes %s and etcd %s from conda-forge in %s.\n", condaKubernetes, condaEtcd, prefix)
	_, err := output(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+condaKubernetes, "kubernetes-client="+condaKubernetes, "etcd="+condaEtcd))
	return err
}

func buildFromSource(ctx context.Context, log io.Writer, prefix string) error {
	fmt.Fprintf(log, "Building Kubernetes %s and etcd in %s.\n"+
		"This takes about 16 CPU-minutes, once. With micromamba on PATH it takes seconds.\n", sourceKubernetes, prefix)
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/kubectl-rgd/kubectl-rgd"))
	if err != nil {
		return err
	}
	bin := filepath.Join(prefix, "bin")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", bin+"/",
		"-ldflags=-s -w -X k8s.io/component-base/version.gitVersion="+sourceKubernetes, "tool")
	build.Dir = filepath.Join(root, "cmd", "rgd-sandbox", "cluster", "controlplane")
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if _, err := output(build); err != nil {
		return err
	}
	// Go names etcd after its package, go.etcd.io/etcd/server/v3.
	return os.Rename(filepath.Join(bin, "server"), filepath.Join(bin, etcd))
}

// output returns what cmd prints, or an error that quotes its complaint.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(stdout)), nil
}
