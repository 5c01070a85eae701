package divergence

import (
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// OfDefinition says what kro makes of a definition, which is given as each version in use would run it.
// Refusal is set if kro does not accept it. The plan is nil if kro runs it as we do.
func OfDefinition(versions []*definition.Compiled, isEdit bool) (refusal string, kro *api.KroPlan) {
	var refused, failing []string
	for _, rgd := range versions {
		r, f := rgd.Refusals(isEdit)
		refused, failing = append(refused, r...), append(failing, f...)
	}
	switch {
	case len(refused) > 0:
		return strings.Join(slices.Compact(refused), "; "), &api.KroPlan{Action: api.ActionFail, Message: "kro goes on with the definition in force"}
	case len(failing) > 0:
		return "", &api.KroPlan{Action: api.ActionFail, Message: strings.Join(failing, "; ")}
	}
	return "", nil
}

// OfCRD is nil unless kro would leave a CRD as it is, although an edit of the definition changes it.
func OfCRD(rgd *definition.Compiled) *api.KroPlan {
	if !rgd.Definition.Differs || rgd.CRDState.CRD == nil || rgd.KroNoticesCRD() {
		return nil
	}
	return &api.KroPlan{Action: api.ActionNone, Message: "kro does not notice such a change"}
}

// DespiteRefusedCRD says that kro takes an action which a refused change to the CRD keeps us from.
// It holds for a graph from [definition.Compiled.OnStoredCRD].
func DespiteRefusedCRD(action api.Action) *api.KroPlan {
	return &api.KroPlan{Action: action, Message: "kro refuses the change to the CRD, yet runs the new templates"}
}
