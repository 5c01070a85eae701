package plan

import (
	"path"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A causeFilter selects the parts of a plan that have certain causes.
type sieve struct {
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
func narrow(plan *api.Plan, causes, brought []api.Cause) {
	plan.Causes = causes
	if len(causes) == 0 {
		return
	}
	s := sieve{causes: causes, parents: map[instanceID]bool{}}
	s.onlyNew = slices.ContainsFunc(brought, func(c api.Cause) bool { return slices.Contains(causes, c) })
	plan.Definitions, plan.CRDs = s.entries(plan.Definitions), s.entries(plan.CRDs)
	for i := range plan.Instances {
		s.instance(&plan.Instances[i])
	}
}

func (s sieve) instance(p *api.InstancePlan) {
	if kept, isChanged := s.parents[instanceID{p.Kind, p.Instance}]; isChanged {
		s.causes = slices.DeleteFunc(slices.Clone(s.causes), func(c api.Cause) bool { return c == api.CauseInstance })
		if kept {
			s.causes = append(s.causes, api.CauseInstance)
		}
	}
	for _, o := range p.Objects {
		_, s.parents[instanceID{o.Object.Kind, path.Join(o.Object.Namespace, o.Object.Name)}] = s.entry(o)
	}
	p.Objects, p.Untouched, p.Status = s.entries(p.Objects), s.entries(p.Untouched), s.status(p.Status)
	if p.Self != nil {
		self, kept := s.entry(*p.Self)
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
func (s sieve) keeps(cause api.Cause, existing, isOutcome bool) bool {
	untold := cause == "" || cause == api.CauseUnknown
	if existing && s.onlyNew {
		return untold && !isOutcome
	}
	return untold || slices.Contains(s.causes, cause)
}

func (s sieve) entries(all []api.ObjectPlan) []api.ObjectPlan {
	kept := all[:0]
	for _, entry := range all {
		if narrowed, ok := s.entry(entry); ok {
			kept = append(kept, narrowed)
		}
	}
	return kept
}

func (s sieve) entry(o api.ObjectPlan) (narrowed api.ObjectPlan, kept bool) {
	if !slices.Contains(s.causes, api.CauseDrift) {
		o.Foreign = nil
	}
	switch {
	case o.Unreadable:
		return o, true
	case o.Action == api.ActionUpdate && len(o.Changes) > 0:
		o.Changes = s.changes(o.Changes, false)
		return o, len(o.Changes) > 0
	case o.Action == "" && o.Kro == nil:
		return o, len(o.Foreign) > 0 || o.Message != "" && !s.onlyNew
	}
	return o, s.keeps(o.Cause, o.Existing, o.Action != api.ActionCreate)
}

func (s sieve) changes(all []api.Change, isOutcome bool) []api.Change {
	return slices.DeleteFunc(slices.Clone(all), func(c api.Change) bool { return !s.keeps(c.Cause, c.Existing, isOutcome) })
}

func (s sieve) status(all *api.StatusPlan) *api.StatusPlan {
	if all == nil {
		return nil
	}
	status := *all
	status.Changes = s.changes(status.Changes, true)
	if !s.keeps(status.Cause, status.Existing, true) {
		status.To, status.Message, status.Cause, status.Existing = status.From, "", "", false
	}
	if len(status.Changes) == 0 && !status.HasNewVerdict() {
		return nil
	}
	return &status
}
