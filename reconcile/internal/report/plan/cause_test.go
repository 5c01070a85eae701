package plan

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
)

func TestFinalCause(t *testing.T) {
	for _, c := range []struct {
		name                      string
		changedInput, fromCluster api.Cause
		hasDocuments, inForce     bool
		want                      api.Cause
		existing                  bool
	}{
		{"a changed input wins", api.CauseDefinition, api.CauseInstance, true, true, api.CauseDefinition, false},
		{"no documents", "", api.CauseInstance, false, true, api.CauseInstance, false},
		{"drift", "", api.CauseDrift, true, true, api.CauseDrift, false},
		{"an earlier edit of the instance", "", api.CauseInstance, true, false, api.CauseInstance, true},
		{"an earlier edit of the RGD", "", api.CauseDefinition, true, true, api.CauseDefinition, true},
		{"no RGD to compare with", "", api.CauseDefinition, true, false, api.CauseDefinition, false},
		{"no cause", "", "", true, true, "", true},
		{"no cause, and no RGD to compare with", "", "", true, false, "", false},
	} {
		why := causes{hasDocuments: c.hasDocuments, traces: diagnose.Traces{InForce: c.inForce}}
		if got, existing := why.finalCause(c.changedInput, c.fromCluster); got != c.want || existing != c.existing {
			t.Errorf("%s: got %q, %t; want %q, %t", c.name, got, existing, c.want, c.existing)
		}
	}
}
