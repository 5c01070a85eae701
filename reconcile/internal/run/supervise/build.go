package supervise

import (
	"cmp"
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// build loads the graphs and publishes a new snapshot. If it returns an error, the last snapshot stays in use.
func (s *Supervisor) build(ctx context.Context) error {
	s.failures = map[string]error{}
	journal := stream.NewJournal(s.config.Stream.Emit, s.journal.Causes())
	stored, err := s.readStored(ctx)
	if err != nil {
		return err
	}
	set, err := s.load(ctx, stored, journal)
	if err != nil {
		return err
	}
	next := &snapshot.Snapshot{
		Selection: set.Selection, Graphs: map[schema.GroupKind]*definition.Compiled{}, Unapplied: map[object.Key]string{},
		Allowed: s.allowed(), Created: &s.created,
		InForce: map[schema.GroupKind]*definition.Compiled{}, IsCurrent: s.isCurrentFunc(stored, set.Selection),
	}
	if s.current == nil {
		if err := s.checkSelection(set.Selection); err != nil {
			return err
		}
	}
	r := &rollout{config: s.config, journal: journal, next: next, first: s.current == nil, failures: s.failures}
	if !r.first {
		r.running = s.current.Graphs
		maps.Copy(next.Unapplied, s.current.Unapplied)
	}
	chosen, all := set.Compile(ctx)
	if err := s.checkPeer(ctx, set.Known(), chosen, next, journal); err != nil {
		return err
	}
	if s.config.mode().NeedsGraph {
		err = r.roll(ctx, chosen)
	} else {
		err = addForTeardown(ctx, set, next)
	}
	if err == nil && s.config.mode().ReplacesKro {
		err = s.applyDocuments(ctx, next)
	} else if err == nil {
		noteInForce(ctx, set, next, journal)
	}
	if err != nil {
		return err
	}

	next.Nested = nestedGraphs(ctx, set, next)
	next.Informers = cluster.NewChildInformers(s.config.Session.Options, next.Graphs, s.config.Run.Policy == api.PolicyPeriodic)
	// Keep the running informers if they suffice, so that removing one graph does not restart the informers of the others.
	if len(r.running) > 0 && s.current.Informers.Covers(next.Informers) {
		next.Informers = s.current.Informers
	}
	if ownerPath := set.Selection.OwnerPath; ownerPath != nil {
		instance := object.Key{Namespace: ownerPath.Objects[0].Namespace, Name: ownerPath.Objects[0].Name}
		journal.EmitDistinct(api.Event{Type: api.EventGraph, Instance: instance.String(), Object: ownerPath.Objects[0], Reason: "Selected", Message: "ownership: " + ownerPath.String()})
	}
	s.tracker.use(all)
	s.current, s.previous, s.journal = next, set.AsPrevious(), journal
	s.reportUnrouted(next)
	if s.offered == nil { // otherwise this build only prepared a fallback for the offered input
		s.config.Publish(next)
	}
	return nil
}

// reportUnrouted reports the graphs whose instances return 404 although their CRD is served. A CRD that was
// deleted is reported in a Wait event instead, and a 404 for a child's kind is an obstacle of its instance.
func (s *Supervisor) reportUnrouted(next *snapshot.Snapshot) {
	for _, rgd := range next.Graphs {
		resource := rgd.Definition.InstanceKind().Resource()
		if failure, met := s.unrouted.LoadAndDelete(resource); met && rgd.CRDState.Served {
			s.config.Stream.Emit(api.Event{
				Type: api.EventError, Graph: rgd.Name(), Resource: resource.GroupResource().String(), Reason: "RequestFailed",
				Message: fault.Describe(failure.(error)) + "; will retry",
			})
		}
	}
}

// load loads the offered input if there is one and it is valid, and otherwise the last usable input.
func (s *Supervisor) load(ctx context.Context, stored definition.Stored, journal *stream.Journal) (*input.Set, error) {
	session := s.config.Session
	request := session.Request()
	request.Input, request.Stored, request.Previous = s.input, &stored, s.previous
	request.KindsOnly = !s.config.mode().NeedsGraph
	if s.current == nil {
		request.Abandoned = s.config.Run.Apply && s.config.mode().ReplacesKro && len(session.Options.Targets) > 0 && !session.Options.AllGraphs
		if err := s.claim(ctx, s.input); err != nil {
			return nil, err
		}
		if set, err := session.Load(ctx, request); !request.Abandoned || set == nil || set.Unselected == nil {
			return set, err
		}
		request.Abandoned = false // so that the error does not suggest graphs that cannot run
		return session.Load(ctx, request)
	}
	if s.offered == nil {
		return input.Load(ctx, request)
	}

	offered := request
	offered.Input, s.offered = s.offered, nil
	set, err := input.Load(ctx, offered)
	if err != nil {
		return nil, err
	}
	if err := s.checkSelection(set.Selection); err != nil {
		reportBroken(journal, "", err, true)
		return input.Load(ctx, request)
	}
	if s.config.Run.Apply && !set.Selection.SameDocuments(s.current.Selection) {
		session.Warn("instances from files are applied only at the start: use kubectl apply for this change")
	}
	if err := set.CheckReload(ctx, !s.config.Run.Apply); err != nil {
		reportBroken(journal, "", err, true)
		return input.Load(ctx, request)
	}
	s.input = offered.Input
	return set, s.claim(ctx, s.input)
}

func (s *Supervisor) readStored(ctx context.Context) (definition.Stored, error) {
	served, err := s.tracker.followRGDs(ctx)
	if err != nil {
		return definition.Stored{}, err
	}
	if !served {
		s.sawRGDs = false
		return definition.Stored{Unavailable: definition.ErrNoAPI}, nil
	}
	stored, err := s.readRGDs(ctx)
	if s.sawRGDs { // RGDs that become unreadable must not count as deleted
		return stored, cmp.Or(err, stored.Unavailable)
	}
	s.sawRGDs = err == nil && stored.Unavailable == nil
	return stored, err
}
