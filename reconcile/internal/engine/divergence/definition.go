package divergence

import (
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// OfDefinition predicts how kro treats an RGD, given as compiled for each version of kro in use.
// failure is set if kro rejects the RGD, or cannot run it. The plan is nil if kro runs it as we do.
func OfDefinition(versions []*definition.Compiled, isEdit bool) (failure string, kro *api.KroPlan) {
	var refused, failing []string
	for _, rgd := range versions {
		r, f := rgd.Refusals(isEdit)
		refused, failing = append(refused, r...), append(failing, f...)
	}
	switch {
	case len(refused) > 0:
		return strings.Join(slices.Compact(refused), "; "), &api.KroPlan{Action: api.ActionFail, Message: "kro keeps running the current revision"}
	case len(failing) > 0:
		return strings.Join(failing, "; "), &api.KroPlan{Action: api.ActionFail, Message: strings.Join(failing, "; ")}
	}
	return "", nil
}

// OfCRD returns a plan if an edit of the RGD changes the CRD but kro would not update it, and otherwise nil.
func OfCRD(rgd *definition.Compiled) *api.KroPlan {
	if !rgd.Definition.Differs || rgd.CRDState.CRD == nil || rgd.KroNoticesCRD() {
		return nil
	}
	return &api.KroPlan{Action: api.ActionNone, Message: "kro does not detect this kind of change, and does not update the CRD"}
}

// DespiteRefusedCRD returns the plan for an action that kro takes and we do not, after a change to the
// CRD was refused. It applies to a graph from [definition.Compiled.OnStoredCRD].
func DespiteRefusedCRD(action api.Action) *api.KroPlan {
	return &api.KroPlan{Action: action, Message: "kro refuses the change to the CRD, but still applies the new templates"}
}
