package assess_test

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
)

func TestAnEvaluatorSeesMetadataThatTheGraphDoesNotRead(t *testing.T) {
	s := assesstest.Converged(t)
	s.Set("shop", "metadata.managedFields", []any{map[string]any{"manager": "flux"}})
	evaluator, err := s.Assess(assesstest.TreeView).Instance.Evaluator(t.Context(), assess.View{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := evaluator.Eval(t.Context(), "schema.metadata.managedFields[0].manager")
	if err != nil {
		t.Fatal(err)
	}
	assesstest.Equal(t, "the manager", got, "flux")
}
