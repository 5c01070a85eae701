package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A GitOps tool applies one object at a time, and kro acts on each. This file finds the harm
// that kro does only if it makes a pass when a part of the change has arrived, and another has not.

// maxSeparateReferences limits how many changed objects that an instance refers to are taken to arrive one by one. Each doubles the walks.
const maxSeparateReferences = 4

// An interim is an instance when some parts of the change have not arrived yet.
type interim struct {
	instance assess.Instance
	// pending holds the referenced objects whose documents are not applied yet. withoutOthers hides what the other plans do.
	pending       map[object.Key]bool
	withoutOthers bool
}

// A changedInput is a part of the change that can arrive on its own.
type changedInput struct {
	name string
	undo func(*interim)
}

func (ip *instancePlanner) changedInputs() (inputs []changedInput) {
	if ip.baseline != nil {
		inputs = append(inputs, changedInput{"RGD", func(in *interim) { in.instance.Compiled = ip.baseline }})
	}
	if ip.live != nil && object.InstanceChange(ip.live, ip.instance.Object) != "" {
		inputs = append(inputs, changedInput{"instance", func(in *interim) { in.instance.Object = ip.live }})
	}
	edited := slices.SortedFunc(slices.Values(ip.editedReferences.Keys()), object.Key.Compare)
	for group := range slices.Chunk(edited, max(1, (len(edited)+maxSeparateReferences-1)/maxSeparateReferences)) {
		inputs = append(inputs, changedInput{phrase.AndMore(group[0].Kind.Kind+"/"+group[0].Name, len(group)), func(in *interim) {
			for _, key := range group {
				in.pending[key] = true
			}
		}})
	}
	if ip.others.overlaid.Load() {
		inputs = append(inputs, changedInput{"objects of other instances", func(in *interim) { in.withoutOthers = true }})
	}
	return inputs
}

func (ip *instancePlanner) walkInterim(ctx context.Context, in interim) *assess.Walk {
	return in.instance.Walk(ctx, assess.ForInterim(func(ref graph.Reference, found []map[string]any) []map[string]any {
		if found = ip.afterDocuments(ref, found, in.pending); in.withoutOthers {
			return found
		}
		return ip.others.overlay(ip.key, ref, found)
	}))
}

// addOrderHazards adds an entry for each child whose fate depends on what arrives first.
func (ip *instancePlanner) addOrderHazards(ctx context.Context, a *assess.Assessment, removal assess.Removal) {
	inputs, reported := ip.changedInputs(), map[api.ObjectRef]bool{}
	for late := 1; late < 1<<len(inputs); late++ { // each bit stands for an input that has not arrived yet
		in := interim{instance: ip.instance, pending: map[object.Key]bool{}}
		var arrived, pending []string
		if ip.live == nil {
			arrived = []string{"instance"}
		}
		for i, input := range inputs {
			if late&(1<<i) == 0 {
				arrived = append(arrived, input.name)
				continue
			}
			input.undo(&in)
			pending = append(pending, input.name)
		}
		in.instance.Compiled = in.instance.Compiled.InsteadOf(ip.instance.Compiled, in.instance.Object)
		if len(arrived) == 0 || in.instance.Compiled.Graph == nil { // kro waits for a revision that has not arrived
			continue
		}
		walk := ip.walkInterim(ctx, in)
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
func (ip *instancePlanner) prunedMeanwhile(walk *assess.Walk, removal assess.Removal) (entries []api.ObjectPlan) {
	for _, m := range removal.Members {
		if m.Unwanted == "" && !ip.kroDeletes(m) && !object.IsDeleting(m.Live) && !walk.MayWant(m.Node(), m.Key()) {
			entries = append(entries, api.ObjectPlan{Action: api.ActionUnknown, Node: m.Node(), Object: m.Ref(), Risk: riskWithChildren(m.Live), Message: "this object is deleted and created again"})
		}
	}
	return entries
}

// spoiltMeanwhile returns an entry for each child that an interim walk writes in such a way that its planned apply is refused afterwards.
func (ip *instancePlanner) spoiltMeanwhile(ctx context.Context, a *assess.Assessment, walk *assess.Walk) (entries []api.ObjectPlan) {
	for _, first := range walk.Children {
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
			message := "this object cannot be updated afterwards: " + a.Mask.Error(assess.Refusal(violations))
			entries = append(entries, api.ObjectPlan{Action: api.ActionUnknown, Node: final.Node().ID, Object: final.Ref(), Message: message})
		}
	}
	return entries
}
