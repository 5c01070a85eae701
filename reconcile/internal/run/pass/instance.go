package pass

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// errStale says that the instance changed under the pass. The caches have caught up.
var errStale = errors.New(staleMessage)

const staleMessage = "the instance keeps changing while it is reconciled"

// errOutdated says the same of its definition, which the supervisor has yet to load.
var errOutdated = errors.New("the definition has changed")

// errStopped says that the run ended in the middle of the pass.
var errStopped = errors.New("the run has been stopped")

// A passingError is a refusal that is worth another try. It hides its cause from being classified.
type passingError struct{ cause error }

func (e passingError) Error() string { return fault.Describe(e.cause) }

// An instanceWriter makes the writes to the instance itself. Each is pinned to
// the version that the last one left. Only includeInInventory, or only confirm, may
// be called concurrently.
type instanceWriter struct {
	recorder *recorder
	catalog  *cluster.Catalog
	compiled *definition.Compiled
	kind     *kinds.Kind
	key      object.Key
	applySet string
	// latest is the instance as the server last showed it, or nil if it has none.
	latest *unstructured.Unstructured
	turn   chan struct{}
	// lastAlive is when the last request began that found the instance to be the one that the pass goes by.
	lastAlive atomic.Pointer[time.Time]
	// unanswered is the version that a write was pinned to, if that may have landed or may yet.
	unanswered string
	// leavesStatus puts off the write of the status.
	leavesStatus bool
}

func newInstanceWriter(r *recorder, catalog *cluster.Catalog, rgd *definition.Compiled, key object.Key, live *unstructured.Unstructured) *instanceWriter {
	return &instanceWriter{
		recorder: r, catalog: catalog, compiled: rgd, kind: rgd.Definition.InstanceKind(),
		key: key, applySet: key.ApplySet(), latest: live, turn: make(chan struct{}, 1),
	}
}

// claim gives the instance its finalizer and labels, before any child exists. Some releases
// add the inventory at once, which must not pass a lost one off as empty.
func (w *instanceWriter) claim(ctx context.Context, ownerLabels map[string]string, knowsInventory bool) error {
	if object.HasFinalizer(w.latest) && hasEntries(w.latest.GetLabels(), ownerLabels) {
		return nil
	}
	marks := object.Identity(w.latest)
	marks.SetLabels(ownerLabels)
	marks.SetFinalizers([]string{applyset.Finalizer})
	if kro := w.compiled.KroVersion; kro.HashesInventory && knowsInventory {
		stored, _ := applyset.ReadInventory(w.latest)
		marks.Object = object.WithLabels(marks.Object, map[string]string{applyset.LabelID: w.applySet})
		marks.SetAnnotations(stored.Annotations(w.latest, w.applySet, kro, ownerLabels[applyset.LabelVersion]))
	}
	return w.apply(ctx, marks, applyset.LabellerManager)
}

// includeInInventory makes sure that the inventory leads to an object before it is
// applied. The assessment has foreseen most; this serves the rest.
func (w *instanceWriter) includeInInventory(ctx context.Context, child object.Key) error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	stored, _ := applyset.ReadInventory(w.latest)
	if stored.Covers(child.Kind, child.Namespace) {
		return nil
	}
	return w.writeInventory(ctx, stored.With(child.Kind, child.Namespace))
}

// writeInventory stores an inventory, unless it is there already.
func (w *instanceWriter) writeInventory(ctx context.Context, inventory applyset.Inventory) error {
	annotations := inventory.Annotations(w.latest, w.applySet, w.compiled.KroVersion, applyset.Label(w.latest, applyset.LabelVersion))
	if applyset.Label(w.latest, applyset.LabelID) == w.applySet && hasEntries(w.latest.GetAnnotations(), annotations) {
		return nil
	}
	marks := object.Identity(w.latest)
	marks.SetLabels(map[string]string{applyset.LabelID: w.applySet})
	marks.SetAnnotations(annotations)
	return w.apply(ctx, marks, applyset.ParentManager)
}

// writeStatus replaces the status, unless that would change nothing or status is nil.
func (w *instanceWriter) writeStatus(ctx context.Context, status map[string]any) error {
	stored := object.Digest(w.latest.Object["status"])
	if status == nil || w.leavesStatus || object.Digest(status) == stored {
		return nil
	}
	desired := object.StatusPath.With(object.MetadataPath("managedFields").Without(w.latest.Object), status)
	asStored := func() uint64 { return object.Digest(w.compiled.AsStored(desired)["status"]) }
	if w.latest.Object["status"] != nil && asStored() == stored {
		return nil
	}
	sent := time.Now()
	reply, err := w.recorder.client.UpdateStatus(ctx, w.ref(), desired, kube.WriteOptions{Manager: applyset.UpdateManager})
	if err = w.wrote(ctx, sent, reply, err); err != nil {
		return err
	}
	if w.catalog.SchemaSettling(w.kind) && asStored() != object.Digest(reply.Object["status"]) {
		return passingError{errors.New("the server does not serve the CRD's new status fields yet")}
	}
	return nil
}

// annotate sets some annotations of a loan, and removes those that are nil.
func (w *instanceWriter) annotate(ctx context.Context, annotations map[string]any) error {
	sent, patch := time.Now(), pinned(object.MetadataPath("annotations").With(nil, annotations), w.latest)
	reply, err := w.recorder.client.Merge(ctx, w.ref(), patch, kube.WriteOptions{Manager: applyset.LoanManager})
	return w.wrote(ctx, sent, reply, err)
}

// removeFinalizer lets the instance go, unless another finalizer holds it.
func (w *instanceWriter) removeFinalizer(ctx context.Context) error {
	others := object.OtherFinalizers(w.latest)
	patch := object.Identity(w.latest)
	patch.SetResourceVersion(w.latest.GetResourceVersion())
	patch.SetFinalizers(append([]string{}, others...))
	sent := time.Now()
	reply, err := w.recorder.client.Merge(ctx, w.ref(), patch.Object, kube.WriteOptions{Manager: applyset.UpdateManager})
	if err == nil && len(others) == 0 && object.IsDeleting(w.latest) {
		w.recorder.recordGone(w.kind, w.latest)
		return nil
	}
	return w.wrote(ctx, sent, reply, err)
}

// confirm asks the server whether the pass went by the current instance. It
// precedes what cannot be taken back: a deletion, or an accusation.
func (w *instanceWriter) confirm(ctx context.Context) error {
	if w.latest == nil {
		return nil
	}
	sent := time.Now()
	switch live, err := w.recorder.reread(ctx, w.kind, w.key, w.latest); {
	case err != nil:
		return err
	case live == nil || object.InstanceChange(w.latest, live) != "":
		return errStale
	}
	w.lastAlive.Store(&sent)
	return nil
}

// apply is pinned, as a late apply would bring a deleted instance back. It keeps
// whatever else a kro has recorded under the same manager.
func (w *instanceWriter) apply(ctx context.Context, marks *unstructured.Unstructured, manager string) error {
	options := kube.WriteOptions{Manager: manager, Force: true}
	sent := time.Now()
	desired := delta.Retain(manager, marks.Object, w.latest.Object, applyset.IsBookkeeping)
	reply, err := w.recorder.client.Apply(ctx, w.ref(), pinned(desired, w.latest), options)
	return w.wrote(ctx, sent, reply, err)
}

func (w *instanceWriter) ref() kube.Ref { return cluster.At(w.kind, w.key) }

// wrote takes the answer to a write.
func (w *instanceWriter) wrote(ctx context.Context, sent time.Time, reply *unstructured.Unstructured, err error) error {
	if apierrors.IsConflict(err) || w.ref().IsGone(err) {
		_, err := w.recorder.reread(ctx, w.kind, w.key, w.latest)
		return cmp.Or(err, errStale)
	}
	if err == nil {
		w.latest = reply
		w.lastAlive.Store(&sent)
		w.recorder.record(w.kind, reply)
	} else if !fault.IsRefusal(err) && !errors.Is(err, errStale) {
		w.unanswered = w.latest.GetResourceVersion()
	}
	return err
}

// followUp asks whether an unanswered write to a version has landed, unless the cache has moved on.
func (w *instanceWriter) followUp(ctx context.Context, version string) error {
	if w.latest == nil || w.latest.GetResourceVersion() != version {
		return nil
	}
	live, err := w.recorder.reread(ctx, w.kind, w.key, w.latest)
	if err != nil {
		w.unanswered = version
	} else if live == nil || live.GetResourceVersion() != version {
		return errStale
	}
	return err
}

// hasEntries reports whether all of want is in have.
func hasEntries(have, want map[string]string) bool {
	for key, value := range want {
		if got, found := have[key]; !found || got != value {
			return false
		}
	}
	return true
}
