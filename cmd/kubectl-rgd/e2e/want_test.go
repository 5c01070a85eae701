package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// The patch that takes a child's ApplySet label off, and the path of an instance's inventory.
const (
	stripPartOf   = `metadata: {labels: {applyset.kubernetes.io/part-of: null}}`
	inventoryPath = `.metadata.annotations.applyset\.kubernetes\.io/contains-group-kinds`
)

// gist words the events of some types as "Type Kind/name Reason".
func gist(events []api.Event, types ...api.EventType) (rows []string) {
	for _, e := range events {
		if slices.Contains(types, e.Type) {
			rows = append(rows, strings.Join(strings.Fields(fmt.Sprint(e.Type, " ", e.Object, " ", e.Reason)), " "))
		}
	}
	return rows
}

func wantStrings(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func planFixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "plan", name))
	harness.Check(t, err)
	return string(text)
}
