package plan

import (
	"context"
	"reflect"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// planCRDs plans the generated CRDs. An RGD that is not in the cluster yet is planned as if it were applied.
func (p *planner) planCRDs(ctx context.Context) ([]api.ObjectPlan, error) {
	s := p.source
	p.server.pendingCRDs = map[schema.GroupKind]bool{}
	var entries []api.ObjectPlan
	for _, rgd := range s.chosen {
		if runs, err := p.checkRuns(rgd); err != nil {
			return nil, err
		} else if !runs {
			continue // its CRD stays as it is
		}
		if s.change.RemovesDefinition(rgd.Definition) {
			continue
		}
		decision := rgd.DecideCRD(true)
		s.warn(decision.Warning)
		if rgd.CRDState.CRD == nil && rgd.CRDState.Served {
			p.server.noteCheckable("you are not allowed to read the CRD %s, so changes to it are not shown", rgd.Definition.CRDName())
		}
		if rgd.Definition.IsInactive() && !rgd.Definition.Differs {
			p.server.noteUnchecked("kro reports the ResourceGraphDefinition %s as Inactive, so kro might not carry out this plan", rgd.Definition.OwnerName())
		}
		if rgd.Definition.Differs && !p.opts.IsMerge() && !p.actsByKro(rgd) && p.opts.Revision == 0 {
			s.warn(rgd.Definition.DraftWarning(true))
		}
		if !p.actsByKro(rgd) {
			decision.Refusal = rgd.RefusalToWrite(decision)
		}
		if part := rgd.UncheckedEdit(); part != "" {
			message := "the edit changes " + part + ", and this plugin does not know how that affects the CRD"
			entries = append(entries, api.ObjectPlan{Action: api.ActionUnknown, Object: rgd.CRDRef(), Message: message, Cause: api.CauseDefinition})
		} else if unknown := rgd.UncheckedSchema(); unknown != "" && rgd.Definition.FromFile {
			p.server.noteUnchecked("%s", unknown)
		}
		if decision.Action != "" || decision.Refusal != nil {
			entry := p.planCRD(ctx, rgd, decision)
			// Where kro goes on with the CRD that it serves now, the server can check the objects.
			staysAsServed := p.actsByKro(rgd) && rgd.CRDState.Served && entry.Action != api.ActionUpdate
			p.server.pendingCRDs[rgd.GroupKind()], entries = !staysAsServed, append(entries, entry)
		}
	}
	for _, why := range s.set.Shadowed() {
		p.server.noteUnchecked("%s", why)
	}
	for _, rgd := range s.graphs {
		for _, gvk := range rgd.CRDState.Missing {
			p.server.pendingCRDs[gvk.GroupKind()] = true
		}
	}
	return entries, nil
}

func (p *planner) planCRD(ctx context.Context, rgd *definition.Compiled, decision definition.CRDDecision) api.ObjectPlan {
	changes := rgd.CRDState.CRDChanges
	baseline := p.baselines[rgd.GroupKind()]
	m := assess.MaskOfCRD(p.source.mask, rgd, baseline)
	entry := api.ObjectPlan{Action: decision.Action, Object: rgd.CRDRef(), Message: crd.Describe(changes), Cause: api.CauseDefinition}
	// A change to the CRD that kro has refused or missed stays due, regardless of the next edit.
	due := map[string][]crd.Difference{}
	if baseline != nil {
		for _, d := range baseline.CRDState.CRDChanges {
			due[d.Path] = append(due[d.Path], d)
		}
	}
	wasDue := func(d crd.Difference) bool {
		return slices.ContainsFunc(due[d.Path], func(other crd.Difference) bool { return reflect.DeepEqual(d, other) })
	}
	unedited := len(p.documentCauses()) > 0 && rgd.Definition.IsAsStored()
	entry.Existing = unedited || len(changes) > 0 && !slices.ContainsFunc(changes, func(d crd.Difference) bool { return !wasDue(d) })
	before, after := map[string]any(nil), crd.Encode(crd.InOrder(rgd.DesiredCRD()))
	if stored := rgd.CRDBeforeEdit(); stored != nil {
		before, entry.Invalidates = crd.Encode(crd.InOrder(stored)), p.invalidated(ctx, rgd, m)
	}
	entry.Before, entry.After = m.Documents(before, after)
	secret := assess.SecretFields(rgd, baseline)
	for _, d := range changes {
		change := api.Change{Path: d.Path, Aspect: d.Aspect, Live: d.Live, Desired: d.Desired, Breaking: d.Breaking, Cause: entry.Cause, Existing: unedited || wasDue(d)}
		if d.Literal && secret.Overlaps(d.Field) {
			change.Live, change.Desired = m.Secret(d.Live), m.Secret(d.Desired)
		}
		entry.Changes = append(entry.Changes, change)
	}

	refusal := decision.Refusal
	if refusal == nil && p.server.skipReason == "" {
		if err := p.server.session.WriteCRD(ctx, rgd, m, true); isAdmissionRefusal(err) {
			refusal = err
		} else if err != nil {
			p.server.noteCheckable("the server did not check the CRD %s: %s", rgd.Definition.CRDName(), m.Error(err))
		}
	}
	if refusal != nil {
		entry.Action, entry.Message = api.ActionFail, m.Error(refusal)
		p.refused[rgd.GroupKind()] = true
	} else if kro := divergence.OfCRD(rgd); kro != nil && p.actsByKro(rgd) {
		entry.Action, entry.Kro, entry.Invalidates = "", kro, nil
	}
	return entry
}

// invalidated lists the live instances that the new schema would reject or prune, including instances that are out of scope.
func (p *planner) invalidated(ctx context.Context, rgd *definition.Compiled, m mask.Mask) []string {
	if !rgd.CRDState.Served {
		return nil
	}
	instances, err := p.source.allInstances(ctx, rgd.Definition)
	if err != nil {
		p.server.noteCheckable("only the instances in scope were checked against the new CRD: %s", m.Error(err))
	}
	var invalidated []string
	for _, instance := range instances {
		dropped, violations := admit(rgd, instance.Object)
		if reasons := slices.Concat(dropped, violations); len(reasons) > 0 {
			first := p.instanceMask(ctx, rgd, instance).Text(reasons[0])
			invalidated = append(invalidated, object.KeyOf(instance).String()+": "+phrase.AndMore(first, len(reasons)))
		}
	}
	return invalidated
}

// admit describes the fields that an RGD's generated CRD would prune from an instance, and those that it would reject.
func admit(rgd *definition.Compiled, instance map[string]any) (dropped, violations []string) {
	admitter, err := rgd.Admitter()
	if err != nil {
		return nil, nil
	}
	normalized, pruned := admitter.Normalize(object.StatusPath.Without(instance))
	for _, path := range pruned {
		dropped = append(dropped, path+" would be dropped")
	}
	for _, violation := range admitter.Validate(normalized, nil) {
		violations = append(violations, rgd.Describe(violation))
	}
	return dropped, violations
}
