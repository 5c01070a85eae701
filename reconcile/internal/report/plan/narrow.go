package plan

import (
	"path"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A causeFilter selects the parts of a plan that have certain causes.
type causeFilter struct {
	causes []api.Cause
	// onlyNew is set if the user's documents are among the causes. Changes that are due without them are then dropped.
	onlyNew bool
	// parents records whether the filter kept each object's entry. If the object is a nested instance,
	// that also decides whether the changes that the entry causes in the nested plan are kept.
	parents map[instanceID]bool
}

type instanceID struct{ kind, instance string }

// narrow removes from a plan the changes that have none of the given causes. Changes with an unknown cause are kept.
// documentCauses holds the causes that stand for the user's documents. Parents must come before their nested instances.
func narrow(plan *api.Plan, causes, documentCauses []api.Cause) {
	plan.Causes = causes
	if len(causes) == 0 {
		return
	}
	f := causeFilter{causes: causes, parents: map[instanceID]bool{}}
	f.onlyNew = slices.ContainsFunc(documentCauses, func(c api.Cause) bool { return slices.Contains(causes, c) })
	plan.Definitions, plan.CRDs = f.entries(plan.Definitions), f.entries(plan.CRDs)
	for i := range plan.Instances {
		f.instance(&plan.Instances[i])
	}
}

func (f causeFilter) instance(p *api.InstancePlan) {
	if kept, isChanged := f.parents[instanceID{p.Kind, p.Instance}]; isChanged {
		f.causes = slices.DeleteFunc(slices.Clone(f.causes), func(c api.Cause) bool { return c == api.CauseInstance })
		if kept {
			f.causes = append(f.causes, api.CauseInstance)
		}
	}
	for _, o := range p.Objects {
		_, f.parents[instanceID{o.Object.Kind, path.Join(o.Object.Namespace, o.Object.Name)}] = f.entry(o)
	}
	p.Objects, p.Untouched, p.Status = f.entries(p.Objects), f.entries(p.Untouched), f.status(p.Status)
	if p.Self != nil {
		self, kept := f.entry(*p.Self)
		p.Self = &self
		if !kept {
			p.Self = nil
		}
	}
	if len(p.Entries()) == 0 && p.Status == nil {
		p.Message = ""
	}
}

// keeps reports whether to keep a change. An empty cause counts as unknown. With onlyNew, an outcome such as a
// failure is dropped if it was already due, but a field change or a create is only dropped if its cause is known too.
func (f causeFilter) keeps(cause api.Cause, existing, isOutcome bool) bool {
	unknownCause := cause == "" || cause == api.CauseUnknown
	if existing && f.onlyNew {
		return unknownCause && !isOutcome
	}
	return unknownCause || slices.Contains(f.causes, cause)
}

func (f causeFilter) entries(all []api.ObjectPlan) []api.ObjectPlan {
	kept := all[:0]
	for _, entry := range all {
		if narrowed, ok := f.entry(entry); ok {
			kept = append(kept, narrowed)
		}
	}
	return kept
}

func (f causeFilter) entry(o api.ObjectPlan) (narrowed api.ObjectPlan, kept bool) {
	if !slices.Contains(f.causes, api.CauseDrift) {
		o.Foreign = nil
	}
	switch {
	case o.Unreadable:
		return o, true
	case o.Action == api.ActionUpdate && len(o.Changes) > 0:
		o.Changes = f.changes(o.Changes, false)
		return o, len(o.Changes) > 0
	case o.Action == "" && o.Kro == nil:
		return o, len(o.Foreign) > 0 || o.Message != "" && (!f.onlyNew || o.Cause == api.CauseUnknown)
	}
	return o, f.keeps(o.Cause, o.Existing, o.Action != api.ActionCreate)
}

func (f causeFilter) changes(all []api.Change, isOutcome bool) []api.Change {
	return slices.DeleteFunc(slices.Clone(all), func(c api.Change) bool { return !f.keeps(c.Cause, c.Existing, isOutcome) })
}

func (f causeFilter) status(all *api.StatusPlan) *api.StatusPlan {
	if all == nil {
		return nil
	}
	status := *all
	status.Changes = f.changes(status.Changes, true)
	if !f.keeps(status.Cause, status.Existing, true) {
		status.To, status.Message, status.Cause, status.Existing = status.From, "", "", false
	}
	if len(status.Changes) == 0 && !status.HasNewVerdict() {
		return nil
	}
	return &status
}
