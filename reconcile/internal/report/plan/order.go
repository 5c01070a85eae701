package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A GitOps tool applies one object at a time, and kro acts on each. This file finds the harm
// that kro does only if it makes a pass when a part of the change has arrived, and another has not.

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
	if ip.live != nil && object.InstanceChange(ip.live, ip.instance.Object) != "" {
		inputs = append(inputs, changedInput{"instance", func(in *assess.Instance, _ *assess.Overlay) { in.Object = ip.live }})
	}
	if ip.others.overlaid.Load() {
		inputs = append(inputs, changedInput{"referenced object", func(_ *assess.Instance, overlay *assess.Overlay) { *overlay = nil }})
	}
	return inputs
}

// addOrderHazards adds an entry for each child whose fate depends on what arrives first.
func (ip *instancePlanner) addOrderHazards(ctx context.Context, a *assess.Assessment, removal assess.Removal, why *causes) {
	if !ip.instance.ByKro {
		return
	}
	inputs, reported := ip.changedInputs(why), map[api.ObjectRef]bool{}
	everything := 1<<len(inputs) - 1
	for late := 1; late <= everything; late++ { // each bit stands for an input that has not arrived yet
		interim, overlay := ip.instance, assess.Overlay(ip.overlay)
		var arrived, pending []string
		if ip.live == nil {
			arrived = []string{"instance"}
		}
		for i, input := range inputs {
			if late&(1<<i) == 0 {
				arrived = append(arrived, input.name)
				continue
			}
			input.undo(&interim, &overlay)
			pending = append(pending, input.name)
		}
		if len(arrived) == 0 {
			continue
		}
		walk := interim.Walk(ctx, assess.ForInterim(overlay))
		for _, entry := range slices.Concat(ip.prunedMeanwhile(walk, removal), ip.spoiltMeanwhile(ctx, a, walk)) {
			if !reported[entry.Object] {
				reported[entry.Object] = true
				entry.Message = fmt.Sprintf("if kro sees the new %s before the new %s, %s; make these changes in separate merges",
					strings.Join(arrived, " and "), strings.Join(pending, " and "), entry.Message)
				ip.add(entry, assess.Hold{})
			}
		}
	}
}

// prunedMeanwhile returns an entry for each member that the whole change keeps, and that an interim walk does not declare.
func (ip *instancePlanner) prunedMeanwhile(interim *assess.Walk, removal assess.Removal) (entries []api.ObjectPlan) {
	for _, m := range removal.Members {
		if m.Unwanted == "" && !ip.kroDeletes(m) && !object.IsDeleting(m.Live) && !interim.MayWant(m.Node(), m.Key()) {
			entries = append(entries, api.ObjectPlan{Action: api.ActionUnknown, Node: m.Node(), Object: m.Ref(), Risk: riskWithChildren(m.Live), Message: "it is deleted and created again"})
		}
	}
	return entries
}

// spoiltMeanwhile returns an entry for each child that an interim walk writes in such a way that its planned apply is refused afterwards.
func (ip *instancePlanner) spoiltMeanwhile(ctx context.Context, a *assess.Assessment, interim *assess.Walk) (entries []api.ObjectPlan) {
	for _, first := range interim.Children {
		final := a.Walk.Child(first.Key)
		if !first.Action.IsChange() || final == nil || final.Err != nil || ip.predictions[final].refusal != nil || rendersAlike(first, final) {
			continue
		}
		admitter := ip.planner.source.set.Admitter(ctx, first.Kind().GVK)
		written, violations := first.Admit(admitter, first.Desired(), object.Unwrap(first.Live))
		if len(violations) > 0 {
			continue
		}
		if _, violations = final.Admit(admitter, final.Desired(), first.Applier().Record(first.Desired(), written)); len(violations) > 0 {
			message := "it cannot be updated afterwards: " + a.Mask.Error(assess.Refusal(violations))
			entries = append(entries, api.ObjectPlan{Action: api.ActionUnknown, Node: final.Node().ID, Object: final.Ref(), Message: message})
		}
	}
	return entries
}

// addDefaultHazard adds an entry if a document leaves out a field whose default the same change edits. The server stores the default
// of the CRD that it has at that moment, and kro updates the CRD only after the GitOps tool has applied the definition.
func (ip *instancePlanner) addDefaultHazard(document *unstructured.Unstructured) {
	p, rgd, baseline := ip.planner, ip.instance.Compiled, ip.planner.baselines[ip.key.Kind]
	if baseline == nil || !ip.instance.ByKro || rgd.Graph == nil || p.source.change == nil {
		return
	}
	early, _ := p.writeOf(baseline, document, ip.live)
	late, _ := p.writeOf(rgd, document, ip.live)
	var paths []string
	for _, change := range assess.DocumentApplier(rgd).Between(nil, rgd.Normalize(early.Result), late.Result) {
		// A field that only the new schema has gets the document applied again.
		if _, isGiven := change.Path.Get(document.Object); !isGiven && change.Live != nil {
			paths = append(paths, change.Path.String())
		}
	}
	if len(paths) > 0 {
		ip.add(api.ObjectPlan{
			Action: api.ActionUnknown, Object: object.Ref(document),
			Message: "if it is applied before kro has updated the CRD, it keeps the old default of " + phrase.Some(paths, 3) + "; set that in its file, or merge the definition first",
		}, assess.Hold{})
	}
}

// riskWithChildren is riskOfDeleting for a member whose own children, if it is a nested instance, get no entries.
func riskWithChildren(live *unstructured.Unstructured) api.Risk {
	inventory, _ := applyset.ReadInventory(live)
	if slices.ContainsFunc(inventory.Kinds(), func(kind schema.GroupKind) bool { return slices.Contains(kindsWithData, kind) }) {
		return api.RiskDataLoss
	}
	return riskOfDeleting(live)
}
