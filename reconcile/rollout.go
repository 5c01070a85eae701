package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
)

// roll fills a snapshot with graphs. It vets them all before it writes any CRD.
func (s *supervisor) roll(ctx context.Context, compiler *compiler, next *snapshot) error {
	var vetted []*blueprint
	for _, def := range next.choice.chosen {
		b, err := s.vet(ctx, compiler.compile(def), next)
		if err != nil {
			return err
		}
		vetted = append(vetted, b)
	}
	if next.teardownOnly {
		for _, b := range vetted {
			next.graphs[b.kind()] = b.halted()
		}
		return nil
	}

	// An inner graph's CRD is a kind that the outer one waits for.
	for installed := true; installed; {
		installed = false
		for i, b := range vetted {
			if !b.rolledOut() || s.faults[b.Name] != nil {
				continue
			}
			fresh, err := s.place(ctx, b.compiled)
			if err == nil {
				var wrote bool
				wrote, err = s.install(ctx, fresh, next)
				installed = installed || wrote
			}
			if err != nil {
				if fresh, err = s.setAside(ctx, b, next, err); err != nil {
					return err
				}
			}
			vetted[i] = fresh
		}
	}
	for _, b := range vetted {
		next.graphs[b.kind()] = s.announce(b, next)
	}
	for kind, b := range s.running() {
		if next.graphs[kind] == nil {
			s.stream.emit(Event{Type: EventGraph, Graph: b.Name, Reason: "Removed", Message: "removed; its instances and their children are left as they are"})
		}
	}
	return s.applyDocuments(ctx, next)
}

func (s *supervisor) running() map[schema.GroupKind]*blueprint {
	if s.current == nil {
		return nil
	}
	return s.current.graphs
}

// vet returns the blueprint to go on with: the new one if it is sound, and else
// the last good one, or one that only tears down.
func (s *supervisor) vet(ctx context.Context, c *compiled, next *snapshot) (*blueprint, error) {
	last := s.running()[c.kind()]
	b, err := s.place(ctx, c)
	if err = cmp.Or(c.err, err); err != nil {
		return s.setAside(ctx, &blueprint{compiled: c}, next, err)
	}

	flaw := invalid(c.diagnostics())
	if refusal := b.decideCRD(s.opts.UpdateCRD).refusal; refusal != nil && s.opts.Apply {
		flaw = refusal
	} else if refusal != nil {
		s.warnf("reconcile would refuse %s: %v", b.Name, refusal)
	}
	usable := last.rolledOut()
	switch {
	case flaw == nil && len(b.missing) > 0 && usable && !slices.ContainsFunc(last.Uses, b.lacks):
		s.say(Event{Type: EventWait, Graph: b.Name, Reason: "KindMissing", Message: b.lacking() + "; the last good graph keeps running"})
		return last, nil
	case flaw == nil:
		return b, nil
	case s.current == nil && (c.fromFile || !s.opts.Apply && !s.opts.AllGraphs):
		return nil, flaw
	case s.current == nil && !s.opts.AllGraphs:
		next.trouble, next.teardownOnly = cmp.Or(next.trouble, flaw), true
		return b, nil
	}
	s.sayBroken(b.Name, flaw, usable)
	if usable {
		return last, nil
	}
	next.trouble = cmp.Or(next.trouble, flaw)
	return b.halted(), nil
}

// setAside keeps a request that failed for one graph from holding up the others.
// Only a run that has not started, and names its graphs, ends with the error.
func (s *supervisor) setAside(ctx context.Context, b *blueprint, next *snapshot, err error) (*blueprint, error) {
	if s.current == nil && !s.opts.AllGraphs || ctx.Err() != nil {
		return nil, err
	}
	s.faults[b.Name], next.trouble = err, cmp.Or(next.trouble, s.explain(err))
	crdGone := b.placed() && !b.served
	if last := s.running()[b.kind()]; last != nil && !crdGone {
		return last, nil
	}
	return b.halted(), nil
}

// install writes a graph's CRD if that is due, and reports whether it did.
func (s *supervisor) install(ctx context.Context, b *blueprint, next *snapshot) (wrote bool, err error) {
	decision := b.decideCRD(s.opts.UpdateCRD)
	if decision.warning != "" {
		s.warnf("%s", decision.warning)
	}
	event := Event{Type: EventCreate, Graph: b.Name, Reason: "Installed", Object: refToCRD(b)}
	if decision.action == ActionUpdate {
		event.Type, event.Reason, event.Message = EventUpdate, "Updated", describeDifferences(b.crdChanges)
	}
	selfContained := !slices.ContainsFunc(b.missing, func(gvk schema.GroupVersionKind) bool { return gvk != b.GVK })
	switch {
	case !selfContained || s.wroteCRD[b.kind()]:
		return false, nil
	case decision.action == "" && (b.served || b.liveCRD == nil || !s.opts.Apply || isDeletingCRD(b)):
		return false, nil
	case !s.opts.Apply || !next.mayWrite(b):
		if event.Pending = true; decision.action != "" {
			s.say(event)
		}
		return false, nil
	}

	s.wroteCRD[b.kind()] = true
	if decision.action != "" {
		if err = s.writeCRD(ctx, b, false); err == nil {
			s.stream.open()
			s.stream.emit(event)
		}
	}
	if decision.action == ActionUpdate {
		s.schemaChanges.Store(b.crdName(), time.Now())
	}
	if err == nil {
		err = s.awaitCRD(ctx, b.crdName())
	}
	if err == nil {
		return true, nil
	}
	s.catalog.forget(b.GVK.Group)
	return false, fault.Explained(fmt.Sprintf("cannot install the CRD %s: %s", b.crdName(), fault.Describe(err)), err)
}

func refToCRD(b *blueprint) ObjectRef {
	return ObjectRef{APIVersion: crdKind.GroupVersion().String(), Kind: crdKind.Kind, Name: b.crdName()}
}

func isDeletingCRD(b *blueprint) bool { return b.liveCRD.DeletionTimestamp != nil }
