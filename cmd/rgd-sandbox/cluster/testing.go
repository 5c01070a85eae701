package cluster

import (
	"os"
	"testing"
)

// NeedsServer marks a test that needs a control plane. Under go test -short, as make check runs it, the test is skipped.
func NeedsServer(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test needs an API server")
	}
	// go test reuses a result unless a variable that the test read has changed. make test sets
	// this one anew each time, because the same code need not get the same answers from a server.
	os.Getenv("TEST_RUN")
}

// ForTest starts a cluster that stops when the test ends.
func ForTest(t testing.TB, opts Options) *Cluster {
	t.Helper()
	NeedsServer(t)
	c, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return c
}
