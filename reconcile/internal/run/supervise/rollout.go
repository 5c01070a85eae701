package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// A rollout decides, in one build, which blueprint each chosen graph goes on with.
type rollout struct {
	config Config
	said   *rows
	// running holds the graphs of the last snapshot, unless this is the first.
	running map[schema.GroupKind]*definition.Blueprint
	first   bool

	// next gets the graphs, and faults the failed requests, by graph.
	next   *cluster.Snapshot
	faults map[string]error
	// triedCRD keeps a CRD from being written twice.
	triedCRD once.Set[schema.GroupKind]
}

// roll vets all graphs before it writes any CRD.
func (r *rollout) roll(ctx context.Context, chosen []*definition.Blueprint) (err error) {
	vetted := make([]*definition.Blueprint, len(chosen))
	for i, b := range chosen {
		if vetted[i], err = r.vet(ctx, b); err != nil {
			return err
		}
	}
	if r.next.TeardownOnly {
		for _, b := range vetted {
			r.next.Graphs[b.GroupKind()] = b.Withheld()
		}
		return nil
	}
	if err := r.installAll(ctx, vetted); err != nil {
		return err
	}
	for _, b := range vetted {
		r.announce(b)
		// The running blueprint leaves its instances in peace.
		if last := r.running[b.GroupKind()]; last != nil && last.Equivalent(b) {
			b = last
		}
		r.next.Graphs[b.GroupKind()] = b
	}
	for kind, b := range r.running {
		if r.next.Graphs[kind] == nil {
			r.config.Stream.Emit(api.Event{Type: api.EventGraph, Graph: b.Name(), Reason: "Removed", Message: "removed; its instances and their children are left as they are"})
		}
	}
	return nil
}

// vet returns the blueprint to go on with: the new one if it is sound, and else
// the last good one, or one that only tears down.
func (r *rollout) vet(ctx context.Context, compiled *definition.Blueprint) (*definition.Blueprint, error) {
	session, last := r.config.Session, r.running[compiled.GroupKind()]
	b, err := compiled.Place(ctx, session.Catalog)
	if err = cmp.Or(compiled.Err, err); err != nil {
		return r.setAside(ctx, compiled, err)
	}

	if why := b.Newer(); why != "" {
		r.said.say(api.Event{Type: api.EventError, Graph: b.Name(), Reason: assess.ReasonNewer, Message: why + "; its instances are left as they are"})
		r.noteTrouble(errors.New("could not tell: " + why))
		return b, nil
	}
	flaw := cmp.Or(b.Absent(), b.Invalid())
	if refusal := b.DecideCRD(r.config.UpdateCRD).Refusal; refusal != nil && r.config.Apply {
		flaw = refusal
	} else if refusal != nil {
		session.Warnf("reconcile would refuse %s: %v", b.Name(), refusal)
	}
	usable, named := last.RolledOut(), !session.Options.AllGraphs
	switch {
	case flaw == nil && len(b.Placement.Missing) > 0 && usable && !slices.ContainsFunc(last.Definition.Header.Uses, b.Lacks):
		r.said.say(api.Event{Type: api.EventWait, Graph: b.Name(), Reason: "KindMissing", Message: b.Lacking() + "; the last good graph keeps running"})
		return last.InPlaceOf(b), nil
	case flaw == nil:
		return b, nil
	case r.first && (b.Definition.FromFile || named && !r.config.Apply):
		return nil, flaw
	case r.first && named:
		r.noteTrouble(flaw)
		r.next.TeardownOnly = true
		return b, nil
	}
	r.said.sayBroken(b.Name(), flaw, usable)
	if usable {
		return last.InPlaceOf(b), nil
	}
	r.noteTrouble(flaw)
	return b.Withheld(), nil
}

// setAside keeps a request that failed for one graph from holding up the others.
// Only a run that has not started, and names its graphs, ends with the error.
func (r *rollout) setAside(ctx context.Context, b *definition.Blueprint, err error) (*definition.Blueprint, error) {
	if r.first && !r.config.Session.Options.AllGraphs || ctx.Err() != nil {
		return nil, err
	}
	r.faults[b.Name()] = err
	r.noteTrouble(r.config.Session.Explain(err))
	crdGone := b.Placement.Known && !b.Placement.Served
	if last := r.running[b.GroupKind()]; last != nil && !crdGone {
		return last.InPlaceOf(b), nil
	}
	return b.Withheld(), nil
}

func (r *rollout) noteTrouble(err error) { r.next.Trouble = cmp.Or(r.next.Trouble, err) }

// announce reports what is new about a graph.
func (r *rollout) announce(b *definition.Blueprint) {
	if !b.RolledOut() {
		return
	}
	d, last := b.Definition, r.running[b.GroupKind()]
	r.config.Session.Warn(b.Warnings()...)
	if b.IsDraft() && r.config.Apply {
		r.config.Session.Warn(d.DraftWarning(r.config.Prune))
	}
	if !last.RolledOut() || !last.Definition.SameSpec(d) {
		event, verb := api.Event{Type: api.EventGraph, Graph: b.Name(), Reason: "Loaded"}, "loaded"
		if last.RolledOut() {
			event.Reason, verb = "Reloaded", "reloaded"
		}
		event.Message = fmt.Sprintf("%s from %s: kind %s, %s", verb, d.Provenance(), b.GroupKind().Kind, phrase.Count(len(b.Graph.Nodes()), "node"))
		if b.IsDraft() {
			event.Message += ", a draft"
		}
		r.config.Stream.Emit(event)
	}
	if lacking := b.Lacking(); lacking != "" {
		r.said.say(api.Event{Type: api.EventWait, Graph: b.Name(), Reason: "KindMissing", Message: lacking})
		r.noteTrouble(errors.New(b.Name() + " cannot run: " + lacking))
	}
}
