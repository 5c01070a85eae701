package supervise

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
)

// applyDocuments applies each instance in the user's files once, as soon as its graph can run.
func (s *Supervisor) applyDocuments(ctx context.Context, next *snapshot.Snapshot) error {
	if s.unsent == nil {
		s.unsent = maps.Clone(next.Selection.Documents)
	}
	session := s.config.Session
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(session.Options.Concurrency)
	for _, key := range object.SortedKeys(s.unsent) {
		rgd, doc := next.Graphs[key.Kind], s.unsent[key]
		if !rgd.Runnable() || !next.Grant(rgd).Write {
			continue
		}
		delete(s.unsent, key)
		group.Go(func() error {
			ctx, releaseWarnings := kube.HoldWarnings(ctx)
			event, live, err := applyDocument(ctx, session, rgd, doc, s.config.Run.ForceConflicts)
			m := assess.MaskOf(ctx, session.Mask, rgd, doc.Object, live)
			releaseWarnings(m.Text)
			if s.current == nil && (fault.LacksRight(err) || fault.IsUnreachable(err)) {
				return err
			}
			if err != nil {
				event.Type, event.Reason = api.EventError, "NotApplied"
				event.Message = "not applied: " + m.Error(err)
				mu.Lock()
				next.Unapplied[key] = event.Message
				mu.Unlock()
			}
			if event.Type == api.EventCreate {
				s.created.Instances.Add(key)
			}
			if event.Type != "" {
				event.Graph, event.Instance, event.Object = rgd.Name(), key.String(), object.Ref(doc.Object)
				s.config.Stream.Open()
				s.config.Stream.Emit(event)
			}
			return nil
		})
	}
	return group.Wait()
}

// applyDocument applies an instance from the user's files, unless it is already in sync. It returns the
// event to report, whose type is empty if nothing changed, and the live object from before the apply.
func applyDocument(ctx context.Context, session *cluster.Session, rgd *definition.Compiled, doc api.Document, force bool) (_ api.Event, live *unstructured.Unstructured, err error) {
	applier, desired := assess.DocumentApplier(rgd), object.Authored(doc.Object)
	ref := cluster.At(applier.Kind, object.KeyOf(doc.Object))
	var reply *unstructured.Unstructured
	for try, began := 1, time.Now(); ; try++ {
		if live, err = session.Client.Get(ctx, ref); live != nil && applier.Compare(desired, live.Object).InSync {
			return api.Event{}, live, nil
		} else if err == nil {
			reply, err = session.Client.Apply(ctx, ref, desired, kube.WriteOptions{Manager: applier.Manager, Force: force})
		}
		// A server starts serving a CRD some time after it is established, and uses a new schema some time after the update.
		transient := !fault.IsRefusal(err) && !apierrors.IsConflict(err) || session.Catalog.SchemaSettling(applier.Kind)
		again := transient && try < pace.FewTries || fault.IsUnrouted(err) && time.Since(began) < cluster.CRDLag
		if err == nil || !again || !pace.Sleep(ctx, min(pace.RetryDelay(try), time.Second)) {
			break
		}
	}
	from := "from " + definition.FileOf(doc)
	switch {
	case apierrors.IsConflict(err):
		return api.Event{}, live, fmt.Errorf("%s; pass --force-conflicts to take these fields over", fault.Describe(err))
	case err != nil:
		return api.Event{}, live, err
	case live == nil:
		return api.Event{Type: api.EventCreate, Reason: "Created", Message: from}, nil, nil
	}
	// An Applier without a manager names the previous manager of every value, even if it was ours.
	changes := delta.Applier{Kind: applier.Kind}.Between(desired, live.Object, reply.Object)
	if len(changes) == 0 {
		return api.Event{}, live, nil
	}
	shown := session.Mask.WithFields(applier.Kind.Sensitive).Changes(changes)
	return api.Event{Type: api.EventUpdate, Reason: "Updated", Message: from, Changes: shown}, live, nil
}
