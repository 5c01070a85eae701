package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A GitOps tool applies one object at a time, and kro acts on each. This file finds the children that the
// whole change keeps, but that kro prunes if it makes a pass when only a part of the change has arrived.

// A changedInput is a part of the change that can arrive on its own.
type changedInput struct {
	name string
	// undo puts an instance and its overlay back to how they are without this part.
	undo func(*assess.Instance, *assess.Overlay)
}

func (ip *instancePlanner) changedInputs(why *causes) (inputs []changedInput) {
	if why.baseline != nil {
		inputs = append(inputs, changedInput{"definition", func(in *assess.Instance, _ *assess.Overlay) { in.Compiled = why.baseline.WithKroVersionOf(in.Compiled) }})
	}
	if object.InstanceChange(ip.live, ip.instance.Object) != "" {
		inputs = append(inputs, changedInput{"instance", func(in *assess.Instance, _ *assess.Overlay) { in.Object = ip.live }})
	}
	if ip.others.overlaid.Load() {
		inputs = append(inputs, changedInput{"referenced object", func(_ *assess.Instance, overlay *assess.Overlay) { *overlay = nil }})
	}
	return inputs
}

// addOrderHazards adds an entry for each child that may be deleted and created again, depending on what arrives first.
func (ip *instancePlanner) addOrderHazards(ctx context.Context, removal assess.Removal, why *causes) {
	if !ip.instance.ByKro || ip.live == nil {
		return
	}
	inputs, reported := ip.changedInputs(why), map[object.Key]bool{}
	for late := 1; late < 1<<len(inputs)-1; late++ { // each bit stands for an input that has not arrived yet
		interim, overlay := ip.instance, assess.Overlay(ip.overlay)
		var arrived, pending []string
		for i, input := range inputs {
			if late&(1<<i) == 0 {
				arrived = append(arrived, input.name)
				continue
			}
			input.undo(&interim, &overlay)
			pending = append(pending, input.name)
		}
		walk := interim.Walk(ctx, assess.ForInterim(overlay))
		for _, m := range removal.Members {
			if m.Unwanted != "" || reported[m.Key()] || ip.kroDeletes(m) || object.IsDeleting(m.Live) || walk.MayWant(m.Node(), m.Key()) {
				continue
			}
			reported[m.Key()] = true
			ip.add(api.ObjectPlan{
				Action: api.ActionUnknown, Node: m.Node(), Object: m.Ref(), Risk: riskOfRecreating(m),
				Message: fmt.Sprintf("it is deleted and created again if kro sees the new %s before the new %s; make these changes in separate merges",
					strings.Join(arrived, " and "), strings.Join(pending, " and ")),
			}, assess.Hold{})
		}
	}
}

// riskOfRecreating is riskOfDeleting for a member whose own children, if it is a nested instance, get no entries.
func riskOfRecreating(m assess.Member) api.Risk {
	inventory, _ := applyset.ReadInventory(m.Live)
	if slices.ContainsFunc(inventory.Kinds(), func(kind schema.GroupKind) bool { return slices.Contains(kindsWithData, kind) }) {
		return api.RiskDataLoss
	}
	return riskOfDeleting(m.Live)
}
