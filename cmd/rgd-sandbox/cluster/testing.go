package cluster

import "testing"

// SkipIfShort skips a test that needs a control plane under go test -short, as make check runs it.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test needs an API server")
	}
}

// ForTest starts a cluster that stops when the test ends.
func ForTest(t testing.TB, opts Options) *Cluster {
	t.Helper()
	SkipIfShort(t)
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
