package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// documentManager applies the instances that the user gives.
const documentManager = "kubectl-rgd"

// authored returns what the author of an instance wrote: no status, and none of
// the server's or kro's metadata.
func authored(instance *unstructured.Unstructured) map[string]any {
	object := wrap(statusPath.Without(instance.DeepCopy().Object))
	for _, name := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	object.Object = lastAppliedPath.Without(object.Object)
	for _, section := range []string{"labels", "annotations"} {
		value, _ := metadataPath(section).Get(object.Object)
		entries, _ := value.(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return applyset.IsBookkeeping(key) })
	}
	object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return name == applyset.Finalizer }))
	return delta.Clean(object.Object)
}

// asAppliedByDocument renames field managers so that package delta takes the
// documents' manager for ours.
func asAppliedByDocument(live *unstructured.Unstructured) map[string]any {
	renamed := wrap(metadataPath("managedFields").With(live.Object, nil))
	entries := live.GetManagedFields()
	for i, entry := range entries {
		switch entry.Manager {
		case documentManager:
			entries[i].Manager = applyset.ChildManager
		case applyset.ChildManager:
			entries[i].Manager = "kro"
		}
	}
	renamed.SetManagedFields(entries)
	return renamed.Object
}

// overlay returns the instance as it would be once a document is applied to
// live, which may be nil.
func (c *compiled) overlay(doc Document, live *unstructured.Unstructured) *unstructured.Unstructured {
	kind, desired := c.graph.Kind(), authored(doc.Object)
	if live == nil {
		return wrap(delta.MarkAllocated(kind, desired, metadataPath("generation").With(childApplier(kind).Forecast(desired, nil), int64(1))))
	}
	object := childApplier(kind).Forecast(desired, asAppliedByDocument(live))
	generation := live.GetGeneration()
	if digest(object["spec"]) != digest(live.Object["spec"]) {
		generation++
	}
	return wrap(metadataPath("generation").With(object, generation))
}

// applyDocument writes an instance of the user's, unless that would change nothing.
// It returns the event to report, or the zero event.
func (s *session) applyDocument(ctx context.Context, b *blueprint, doc Document, force bool) (Event, error) {
	key, kind, desired := keyOf(doc.Object), b.graph.Kind(), authored(doc.Object)
	live, err := s.client.Get(ctx, key.at(kind))
	if err != nil || live != nil && childApplier(kind).Compare(desired, asAppliedByDocument(live)).InSync {
		return Event{}, err
	}

	var reply *unstructured.Unstructured
	for try := 1; ; try++ {
		reply, err = s.client.Apply(ctx, key.at(kind), desired, kube.WriteOptions{Manager: documentManager, Force: force})
		final := fault.IsRefusal(err) || apierrors.IsConflict(err)
		// A CRD is served a moment after it is established or changed.
		early := s.schemaSettling(kind) || apierrors.IsNotFound(err) && !fault.IsNamespaceMissing(err)
		if err == nil || try == onceTries || final && !early || !sleep(ctx, retryDelay(try)) {
			break
		}
	}
	event := Event{Graph: b.Name, Instance: key.String(), Object: refTo(doc.Object), Message: "from " + doc.source()}
	switch {
	case apierrors.IsConflict(err):
		return Event{}, fmt.Errorf("%s; --force-conflicts takes these fields over", fault.Describe(err))
	case err != nil:
		return Event{}, err
	case live == nil:
		event.Type, event.Reason = EventCreate, "Created"
	default:
		changes := childApplier(kind).Between(desired, live.Object, reply.Object)
		if event.Changes = s.mask(keepText, kind.Sensitive).changes(changes); len(changes) > 0 {
			event.Type, event.Reason = EventUpdate, "Updated"
		}
	}
	return event, nil
}

// redactorOf removes from a text the secrets in an instance's spec.
func (s *session) redactorOf(ctx context.Context, c *compiled, instance *unstructured.Unstructured) func(string) string {
	return c.graph.Walk(ctx, instance.Object, offlineWalk(s.opts.ShowSecrets)).Redact
}

func keepText(text string) string { return text }

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// applyDocuments applies the user's instances, once for each graph that can run.
func (s *supervisor) applyDocuments(ctx context.Context, next *snapshot) error {
	if !s.opts.Apply {
		return nil
	}
	if s.documents == nil {
		s.documents = maps.Clone(next.choice.documents)
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.session.opts.Concurrency)
	for _, key := range sortedKeys(s.documents) {
		b, doc := next.graphs[key.kind], s.documents[key]
		if b == nil || !b.runnable() || !next.mayWrite(b) {
			continue
		}
		delete(s.documents, key)
		group.Go(func() error {
			event, err := s.applyDocument(ctx, b, doc, s.opts.ForceConflicts)
			if s.current == nil && (fault.LacksRight(err) || fault.IsUnreachable(err)) {
				return err
			}
			if err != nil {
				message := "not applied: " + s.redactorOf(ctx, b.compiled, doc.Object)(fault.Describe(err))
				event = Event{Type: EventError, Graph: b.Name, Instance: key.String(), Object: refTo(doc.Object), Reason: "NotApplied", Message: message}
				mu.Lock()
				next.unapplied[key] = message
				mu.Unlock()
			}
			if event.Type != "" {
				s.stream.open()
				s.stream.emit(event)
			}
			return nil
		})
	}
	return group.Wait()
}
