package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// offer stores a reloaded input for the next build, or reports why it could not be read.
func (s *Supervisor) offer(reload api.Reload) {
	if becomesFinal := s.latest.Provisional && !reload.Provisional; !becomesFinal {
		s.journal = stream.NewJournal(s.config.Stream.Emit, nil) // report a broken file again each time that it is saved
	}
	s.latest = reload
	if reload.Err != nil {
		reportBroken(s.journal, "", reload.Err, true)
	} else {
		s.offered = s.inputOf(reload)
	}
}

func (s *Supervisor) inputOf(reload api.Reload) *input.Classified {
	files := input.Classify(reload.Documents, s.config.Session.Options.Limits)
	if reload.Provisional {
		return files.AsProvisional()
	}
	return files
}

// StandBy runs in a replica that is waiting to become leader, before [Supervisor.Start]. It blocks until
// ctx ends, and remembers the last reloaded input that the leader would accept. It emits no events.
func (s *Supervisor) StandBy(ctx context.Context) {
	for reloads := s.config.Run.Reloads; ; {
		select {
		case <-ctx.Done():
			return
		case reload, open := <-reloads:
			if !open {
				return
			}
			s.latest, s.refused = reload, true
			if files := s.inputOf(reload); reload.Err == nil && s.canRollOut(ctx, files) && s.claim(ctx, files) == nil {
				s.input, s.refused = files, false
			}
		}
	}
}

// canRollOut reports whether every graph of an input could be rolled out.
func (s *Supervisor) canRollOut(ctx context.Context, files *input.Classified) bool {
	session := s.config.Session
	defer session.Catalog.ForgetAll() // no informer keeps the catalog current yet
	request := session.Request()
	request.Input = files
	set, err := input.Load(ctx, request)
	if err == nil {
		_, err = set.Check(ctx)
	}
	if err != nil {
		return false
	}
	chosen, _ := set.Compile(ctx)
	return !slices.ContainsFunc(chosen, func(compiled *definition.Compiled) bool {
		rgd, err := compiled.ResolveCRD(ctx, session.Catalog)
		return cmp.Or(compiled.Err, err) != nil || rgd.Definition.FromFile && (rgd.DecideCRD(s.config.Run.UpdateCRD).Refusal != nil || set.Unobtainable(rgd) != "")
	})
}

func (s *Supervisor) claim(ctx context.Context, files *input.Classified) error {
	if s.config.Claim == nil {
		return nil
	}
	return s.config.Claim(ctx, files.Documents)
}

// isCurrentFunc returns [snapshot.Snapshot.IsCurrent] for a build that has read these RGDs and the latest reload. The function checks
// the files and the server directly, because watches and file events lag, and another process may already have acted on a change.
func (s *Supervisor) isCurrentFunc(stored definition.Stored, selection *input.Selection) func(context.Context, *definition.Compiled, bool) (bool, error) {
	versions, outdated := map[string]string{}, s.latest.Outdated
	for _, d := range selection.Graphs {
		versions[d.OwnerName()] = specVersion(stored.RGDs, d.OwnerName())
	}
	return func(ctx context.Context, rgd *definition.Compiled, files bool) (bool, error) {
		d, session := rgd.Definition, s.config.Session
		if files && d.FromFile && outdated != nil && outdated() {
			return false, nil
		}
		if !d.IsStored() {
			return true, nil
		}
		now, err := session.Client.List(ctx, kube.Ref{Resource: definition.RGDResource, Name: d.OwnerName()}, "")
		if err != nil || specVersion(now, d.OwnerName()) == versions[d.OwnerName()] {
			return err == nil, err
		}
		session.Catalog.ForgetRevision(d.OwnerName())
		s.dirty.Raise()
		return false, nil
	}
}

// specVersion returns a string that changes whenever the spec of the named RGD does. It is empty if there is no such RGD.
func specVersion(rgds []*unstructured.Unstructured, name string) string {
	for _, rgd := range rgds {
		if rgd.GetName() == name {
			return fmt.Sprint(rgd.GetUID(), "/", rgd.GetGeneration())
		}
	}
	return ""
}

// reportBroken emits one event for each mistake in an RGD or an input.
func reportBroken(journal *stream.Journal, graphName string, err error, keepsRunning bool) {
	consequence := "; the RGD does not run until this is fixed"
	if keepsRunning {
		consequence = "; the last valid RGD keeps running"
	}
	report := func(message string) {
		journal.EmitDistinct(api.Event{Type: api.EventError, Graph: graphName, Reason: "InvalidDefinition", Message: message + consequence})
	}
	invalid, ok := errors.AsType[*api.InvalidError](err)
	if !ok {
		report(fault.Describe(err))
		return
	}
	for _, d := range invalid.Diagnostics {
		if d.Hint == "" {
			report(d.String())
		} else {
			report(d.String() + " (" + d.Hint + ")")
		}
	}
}
