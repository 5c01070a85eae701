package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// planCRDs plans the generated CRDs. A draft is shown with its full effect.
func (p *planner) planCRDs(ctx context.Context) ([]ObjectPlan, error) {
	var plans []ObjectPlan
	for _, def := range p.choice.chosen {
		b := p.graphs[def.kind()]
		if lacking := p.unobtainable(b); lacking != "" {
			return nil, errors.New(b.Name + " cannot run: " + lacking)
		}
		decision := b.decideCRD(true)
		if decision.warning != "" {
			p.warnf("%s", decision.warning)
		}
		if b.liveCRD == nil && b.served {
			p.noteUnchecked("the CRD " + b.crdName() + " may not be read, so changes to it are not shown")
		}
		if b.differs {
			p.warnf("%s is a draft, shown with its full effect: reconcile needs --prune to delete, and --update-crd to change the CRD", b.source())
		}
		if decision.action != "" || decision.refusal != nil {
			p.coming[b.kind()] = true
			plans = append(plans, p.planCRD(ctx, b, decision))
		}
	}
	for _, b := range p.graphs {
		for _, gvk := range b.missing {
			p.coming[gvk.GroupKind()] = true
		}
	}
	return plans, nil
}

// unobtainable names the kinds that a graph lacks and the input does not bring.
func (p *planner) unobtainable(b *blueprint) string {
	lacking := blueprint{compiled: b.compiled, served: true}
	lacking.missing = slices.DeleteFunc(slices.Clone(b.missing), func(gvk schema.GroupVersionKind) bool {
		inner := definitionOf(p.choice.chosen, gvk.GroupKind())
		return p.in.schemas[gvk] != nil || inner != nil && inner.GVK == gvk
	})
	return lacking.lacking()
}

func (p *planner) planCRD(ctx context.Context, b *blueprint, decision crdDecision) ObjectPlan {
	plan := ObjectPlan{Action: decision.action, Object: refToCRD(b), After: encodeCRD(b.ownedCRD(b.crdLabels()))}
	if b.liveCRD != nil {
		before := b.ownedCRD(b.crdLabels())
		before.Spec.Versions, before.Spec.Names = b.liveCRD.Spec.Versions, b.liveCRD.Spec.Names
		plan.Before = encodeCRD(before)
		plan.Invalidates = p.invalidated(ctx, b)
	}
	var summary []string
	for _, d := range b.crdChanges {
		summary = append(summary, d.Path+": "+d.Message)
		plan.Changes = append(plan.Changes, Change{Path: d.Path, Live: d.Live, Desired: d.Desired, Breaking: d.Breaking, Cause: CauseDefinition})
	}
	plan.Message = strings.Join(summary, "; ")

	err := decision.refusal
	if err == nil && !p.opts.Local {
		if err = p.writeCRD(ctx, b, true); err != nil && (fault.LacksRight(err) || !fault.IsRefusal(err)) {
			p.noteUnchecked("the server did not check the CRD " + b.crdName() + ": " + fault.Describe(err))
			err = nil
		}
	}
	if err != nil {
		plan.Action, plan.Message = ActionFail, fault.Describe(err)
		p.refused = append(p.refused, b.kind())
	}
	return plan
}

// invalidated lists the live instances that the new schema would refuse or cut.
// A CRD concerns them all, not only those in scope.
func (p *planner) invalidated(ctx context.Context, b *blueprint) []string {
	admitter, err := b.admitter()
	if err != nil || !b.served {
		return nil
	}
	instances, err := p.client.List(ctx, kube.Ref{Resource: b.instanceKind().Resource()}, "")
	if err != nil {
		p.noteUnchecked("only the instances in scope were checked against the new CRD: " + fault.Describe(err))
		for _, key := range sortedKeys(p.live) {
			if key.kind == b.kind() {
				instances = append(instances, p.live[key])
			}
		}
	}
	var invalidated []string
	for _, instance := range instances {
		normalized, pruned := admitter.Normalize(statusPath.Without(instance.Object))
		var reasons []string
		for _, path := range pruned {
			reasons = append(reasons, path+" would be dropped")
		}
		for _, violation := range admitter.Validate(normalized) {
			reasons = append(reasons, violation.Path.String()+": "+violation.Message)
		}
		if len(reasons) > 0 {
			invalidated = append(invalidated, keyOf(instance).String()+": "+andMore(p.instanceMask(ctx, b, instance).redact(reasons[0]), len(reasons)))
		}
	}
	return invalidated
}
