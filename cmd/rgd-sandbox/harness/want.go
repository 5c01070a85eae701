package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// Patches, paths and flags that many tests use. StripPartOf takes a child's ApplySet label off.
const (
	StripPartOf         = `metadata: {labels: {applyset.kubernetes.io/part-of: null}}`
	InventoryAnnotation = "applyset.kubernetes.io/contains-group-kinds"
	ApplyOrderPath      = `.metadata.annotations.internal\.kro\.run/apply-order`
	AsNewerKro          = "--kro-version=0.10"
	InventoryPath       = `.metadata.annotations.applyset\.kubernetes\.io/contains-group-kinds`
)

// Gist formats the events of some types as "Type Kind/name Reason".
func Gist(events []api.Event, types ...api.EventType) (rows []string) {
	for _, e := range events {
		if slices.Contains(types, e.Type) {
			rows = append(rows, strings.Join(strings.Fields(fmt.Sprint(e.Type, " ", e.Object, " ", e.Reason)), " "))
		}
	}
	return rows
}

// WantStrings fails the test, with a diff, unless got equals want.
func WantStrings(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
