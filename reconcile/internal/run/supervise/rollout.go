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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// A rollout decides, in one build, which compiled graph the run uses for each selected RGD.
type rollout struct {
	config  Config
	journal *stream.Journal
	// running holds the graphs of the last snapshot. It is nil in the first build.
	running map[schema.GroupKind]*definition.Compiled
	first   bool

	// next is the snapshot being built. failures collects the failed requests, by graph name.
	next     *snapshot.Snapshot
	failures map[string]error
	// triedCRD keeps a CRD from being written twice.
	triedCRD once.Set[schema.GroupKind]
}

// roll adds the selected graphs to the next snapshot. It vets every graph before it writes any CRD.
func (r *rollout) roll(ctx context.Context, chosen []*definition.Compiled) (err error) {
	vetted := make([]*definition.Compiled, len(chosen))
	for i, rgd := range chosen {
		if vetted[i], err = r.vet(ctx, rgd); err != nil {
			return err
		}
	}
	if r.next.TeardownOnly {
		for _, rgd := range vetted {
			r.next.Graphs[rgd.GroupKind()] = rgd.Withheld()
		}
		return nil
	}
	if err := r.installAll(ctx, vetted); err != nil {
		return err
	}
	for _, rgd := range vetted {
		r.reportLoaded(rgd)
		// Keep the running graph if nothing has changed, so that its instances are not requeued.
		if last := r.running[rgd.GroupKind()]; last != nil && last.Equivalent(rgd) {
			rgd = last
		}
		r.next.Graphs[rgd.GroupKind()] = rgd
	}
	for kind, rgd := range r.running {
		if r.next.Graphs[kind] == nil {
			r.config.Stream.Emit(api.Event{Type: api.EventGraph, Graph: rgd.Name(), Reason: "Removed", Message: "removed; its instances and their children are left as they are"})
		}
	}
	return nil
}

// vet reads the state of a graph's CRD and kinds from the cluster, and returns the graph that the run uses.
func (r *rollout) vet(ctx context.Context, compiled *definition.Compiled) (*definition.Compiled, error) {
	rgd, err := compiled.ResolveCRD(ctx, r.config.Session.Catalog)
	if err = cmp.Or(compiled.Err, err); err != nil {
		return r.isolateFailure(ctx, compiled, err)
	}
	return r.choose(rgd)
}

// choose returns rgd if it is valid, and otherwise the last good graph or a graph that only tears instances down.
// It sends no request. An error means that the run must not start, and is returned only in the first build.
func (r *rollout) choose(rgd *definition.Compiled) (*definition.Compiled, error) {
	session, last := r.config.Session, r.running[rgd.GroupKind()]
	if why := rgd.WhyUnsupported(); why != "" {
		consequence := "; its instances are left as they are"
		if !r.config.Run.Apply {
			consequence = "; changes to its children are shown, but not compared with the RGD"
		}
		r.journal.EmitDistinct(api.Event{Type: api.EventError, Graph: rgd.Name(), Reason: assess.ReasonNewer, Message: why + consequence})
		r.noteError(errors.New("cannot be checked: " + why))
		return rgd, nil
	}
	flaw := cmp.Or(rgd.Absent(), rgd.Invalid())
	if refusal := rgd.RefusalToWrite(rgd.DecideCRD(r.config.Run.UpdateCRD)); refusal != nil && r.config.Run.Apply {
		flaw = refusal
	} else if refusal != nil {
		session.Warnf("reconcile would refuse %s: %v", rgd.Name(), refusal)
	}
	usable, named := last.RolledOut(), !session.Options.AllGraphs
	switch {
	case flaw == nil && len(rgd.CRDState.Missing) > 0 && usable && !slices.ContainsFunc(last.Definition.Header.Uses, rgd.Lacks):
		r.journal.EmitDistinct(api.Event{Type: api.EventWait, Graph: rgd.Name(), Reason: "KindMissing", Message: rgd.MissingKindsMessage() + "; the last valid RGD keeps running"})
		return last.InPlaceOf(rgd), nil
	case flaw == nil:
		return rgd, nil
	case r.first && (rgd.Definition.FromFile || named && !r.config.Run.Apply):
		return nil, flaw
	case r.first && named:
		r.noteError(flaw)
		r.next.TeardownOnly = true
		return rgd, nil
	}
	reportBroken(r.journal, rgd.Name(), flaw, usable)
	if usable {
		return last.InPlaceOf(rgd), nil
	}
	r.noteError(flaw)
	return rgd.Withheld(), nil
}

// isolateFailure records a failed request for one graph, so that the other graphs can continue, and returns the graph to
// use meanwhile. It returns the error instead if ctx has ended, or in the first build of a run that names its graphs.
func (r *rollout) isolateFailure(ctx context.Context, rgd *definition.Compiled, err error) (*definition.Compiled, error) {
	if r.first && !r.config.Session.Options.AllGraphs || ctx.Err() != nil {
		return nil, err
	}
	r.failures[rgd.Name()] = err
	r.noteError(r.config.Session.Explain(err))
	crdGone := rgd.CRDState.Known && !rgd.CRDState.Served
	if last := r.running[rgd.GroupKind()]; last != nil && !crdGone {
		return last.InPlaceOf(rgd), nil
	}
	return rgd.Withheld(), nil
}

func (r *rollout) noteError(err error) { r.next.Err = cmp.Or(r.next.Err, err) }

// reportLoaded reports that a graph was loaded or reloaded, with its warnings and any kinds that it waits for.
func (r *rollout) reportLoaded(rgd *definition.Compiled) {
	if !rgd.RolledOut() {
		return
	}
	d, last := rgd.Definition, r.running[rgd.GroupKind()]
	r.config.Session.Warn(rgd.Warnings()...)
	if rgd.IsDraft() && r.config.Run.Apply {
		r.config.Session.Warn(r.next.Allowed.DraftWarning(d))
	}
	if !last.RolledOut() || !last.Definition.SameSpec(d) {
		event, verb := api.Event{Type: api.EventGraph, Graph: rgd.Name(), Reason: "Loaded"}, "loaded"
		if last.RolledOut() {
			event.Reason, verb = "Reloaded", "reloaded"
		}
		event.Message = fmt.Sprintf("%s from %s: kind %s, %s", verb, d.Provenance(), rgd.GroupKind().Kind, phrase.Count(len(rgd.Graph.Nodes()), "node"))
		if rgd.IsDraft() {
			event.Message += ", a draft"
		}
		r.config.Stream.Emit(event)
	}
	if lacking := rgd.MissingKindsMessage(); lacking != "" {
		r.journal.EmitDistinct(api.Event{Type: api.EventWait, Graph: rgd.Name(), Reason: "KindMissing", Message: lacking})
		r.noteError(errors.New(rgd.Name() + " cannot run: " + lacking))
	}
}
