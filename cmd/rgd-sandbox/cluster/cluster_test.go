//go:build unix

package cluster

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCluster(t *testing.T) {
	ctx := t.Context()
	c := ForTest(t, Options{AuditLog: true})
	resource := schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	namespaces := dynamic.NewForConfigOrDie(c.Config).Resource(resource)

	t.Run("a new user has no rights, and is audited", func(t *testing.T) {
		kubeconfig, err := c.KubeconfigFor("guest")
		check(t, err)
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		check(t, err)
		err = dynamic.NewForConfigOrDie(config).Resource(resource).Delete(ctx, "default", metav1.DeleteOptions{})
		if !apierrors.IsForbidden(err) {
			t.Fatalf("got %v, want forbidden", err)
		}
		requests, err := c.Requests()
		check(t, err)
		requests = slices.DeleteFunc(requests, func(r Request) bool { return r.User != "guest" })
		if len(requests) != 1 || !requests[0].IsWrite() || requests[0].Name != "default" {
			t.Errorf("got %v, want one delete of the namespace default", requests)
		}
	})

	t.Run("the API server comes back with its data", func(t *testing.T) {
		before, err := namespaces.Get(ctx, "default", metav1.GetOptions{})
		check(t, err)
		watch, err := namespaces.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		check(t, err)
		defer watch.Stop()
		check(t, c.StopAPIServer())
		if _, err := namespaces.List(ctx, metav1.ListOptions{}); err == nil {
			t.Fatal("a stopped server answered")
		}
		check(t, c.StartAPIServer(ctx))
		after, err := namespaces.Get(ctx, "default", metav1.GetOptions{})
		check(t, err)
		if after.GetUID() != before.GetUID() {
			t.Errorf("got UID %s, want %s", after.GetUID(), before.GetUID())
		}
	})
}

func TestGroupEndsWithItsParent(t *testing.T) {
	g, err := newGroup()
	check(t, err)
	t.Cleanup(func() { check(t, g.stop()) })
	sleep, err := exec.LookPath("sleep")
	check(t, err)
	p, err := g.start(sleep, "600")
	check(t, err)

	check(t, g.lifeline.Close()) // as the parent's death does
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		t.Fatal("the process lives on")
	}
	if _, err := os.Stat(g.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
}

func TestBinariesFromAssets(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", dir)
	for _, name := range []string{etcd, apiServer, kubectl} {
		if _, err := Binaries(t.Context(), Options{}); err == nil {
			t.Errorf("no error without %s", name)
		}
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	if got, err := Binaries(t.Context(), Options{}); got != dir || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, dir)
	}
}
