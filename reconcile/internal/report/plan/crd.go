package plan

import (
	"context"
	"reflect"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// planCRDs plans the generated CRDs. A draft is shown with its full effect.
func (p *planner) planCRDs(ctx context.Context) ([]api.ObjectPlan, error) {
	s := p.subject
	var entries []api.ObjectPlan
	for _, b := range s.chosen {
		if runs, err := p.checkRuns(b); err != nil {
			return nil, err
		} else if !runs {
			continue // its CRD stays as it is
		}
		decision := b.DecideCRD(true)
		s.warn(decision.Warning)
		if b.Placement.CRD == nil && b.Placement.Served {
			p.server.noteUnchecked("the CRD %s may not be read, so changes to it are not shown", b.Definition.CRDName())
		}
		if b.Definition.IsInactive() && !b.Definition.Differs {
			p.server.noteUnchecked("kro reports the ResourceGraphDefinition %s as Inactive, and so may not do what is planned", b.Definition.OwnerName())
		}
		if b.Definition.Differs && s.past == nil && p.opts.Revision == 0 {
			s.warn(b.Definition.DraftWarning(true))
		}
		if decision.Action != "" || decision.Refusal != nil {
			p.server.coming[b.GroupKind()] = true
			entries = append(entries, p.planCRD(ctx, b, decision))
		}
	}
	for _, why := range s.set.Shadowed() {
		p.server.noteUnchecked("%s", why)
	}
	for _, b := range s.graphs {
		for _, gvk := range b.Placement.Missing {
			p.server.coming[gvk.GroupKind()] = true
		}
	}
	return entries, nil
}

func (p *planner) planCRD(ctx context.Context, b *definition.Blueprint, decision definition.CRDDecision) api.ObjectPlan {
	changes := b.Placement.CRDChanges
	baseline := p.baselines[b.GroupKind()]
	m := assess.MaskOfCRD(mask.New(p.opts.ShowSecrets), b, baseline)
	entry := api.ObjectPlan{Action: decision.Action, Object: b.CRDRef(), Message: crd.Describe(changes), Cause: api.CauseDefinition}
	// One that kro has refused or not noticed stays due, whatever the next edit is.
	due := map[string][]crd.Difference{}
	if baseline != nil {
		for _, d := range baseline.Placement.CRDChanges {
			due[d.Path] = append(due[d.Path], d)
		}
	}
	wasDue := func(d crd.Difference) bool {
		return slices.ContainsFunc(due[d.Path], func(other crd.Difference) bool { return reflect.DeepEqual(d, other) })
	}
	unedited := len(p.subject.brings()) > 0 && b.Definition.IsAsStored()
	entry.Existing = unedited || len(changes) > 0 && !slices.ContainsFunc(changes, func(d crd.Difference) bool { return !wasDue(d) })
	before, after := map[string]any(nil), crd.Encode(crd.InOrder(b.DesiredCRD()))
	if live := b.Placement.CRD; live != nil {
		stored := b.DesiredCRD()
		stored.Spec.Versions, stored.Spec.Names = live.Spec.Versions, live.Spec.Names
		before, entry.Invalidates = crd.Encode(crd.InOrder(stored)), p.invalidated(ctx, b, m)
	}
	entry.Before, entry.After = m.Documents(before, after)
	secret := assess.SecretFields(b, baseline)
	for _, d := range changes {
		change := api.Change{Path: d.Path, Aspect: d.Aspect, Live: d.Live, Desired: d.Desired, Breaking: d.Breaking, Cause: entry.Cause, Existing: unedited || wasDue(d)}
		if d.Literal && secret.Overlaps(d.Field) {
			change.Live, change.Desired = m.Secret(d.Live), m.Secret(d.Desired)
		}
		entry.Changes = append(entry.Changes, change)
	}

	refusal := decision.Refusal
	if refusal == nil && p.server.unasked == "" {
		if err := p.server.session.WriteCRD(ctx, b, m, true); isAdmissionRefusal(err) {
			refusal = err
		} else if err != nil {
			p.server.noteUnchecked("the server did not check the CRD %s: %s", b.Definition.CRDName(), m.Error(err))
		}
	}
	if refusal != nil {
		entry.Action, entry.Message = api.ActionFail, m.Error(refusal)
		p.refused[b.GroupKind()] = true
	} else if b.Definition.Differs && b.Placement.CRD != nil && !b.KroNoticesCRD() {
		entry.Kro = &api.KroPlan{Action: api.ActionNone, Message: "kro does not notice such a change"}
	}
	return entry
}

// invalidated lists the live instances that the new schema would refuse or cut.
// A CRD concerns them all, not only those in scope.
func (p *planner) invalidated(ctx context.Context, b *definition.Blueprint, m mask.Mask) []string {
	if !b.Placement.Served {
		return nil
	}
	instances, err := p.subject.allInstances(ctx, b.Definition)
	if err != nil {
		p.server.noteUnchecked("only the instances in scope were checked against the new CRD: %s", m.Error(err))
		instances = p.subject.selected(b.Definition)
	}
	var invalidated []string
	for _, instance := range instances {
		dropped, violations := admit(b, instance.Object)
		if reasons := slices.Concat(dropped, violations); len(reasons) > 0 {
			first := p.instanceMask(ctx, b, instance).Text(reasons[0])
			invalidated = append(invalidated, object.KeyOf(instance).String()+": "+phrase.AndMore(first, len(reasons)))
		}
	}
	return invalidated
}

// admit words what a graph's generated CRD would cut from an instance, and what it would refuse.
func admit(b *definition.Blueprint, instance map[string]any) (dropped, violations []string) {
	admitter, err := b.Admitter()
	if err != nil {
		return nil, nil
	}
	normalized, pruned := admitter.Normalize(object.StatusPath.Without(instance))
	for _, path := range pruned {
		dropped = append(dropped, path+" would be dropped")
	}
	for _, violation := range admitter.Validate(normalized, nil) {
		violations = append(violations, b.Describe(violation))
	}
	return dropped, violations
}
