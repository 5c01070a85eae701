package pass

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// errStale means that the instance or a child changed during the pass. The caches have caught up, so the next pass can run at once.
var errStale = errors.New(staleMessage)

const staleMessage = "the instance keeps changing while it is reconciled"

// errOutdated means that the RGD changed during the pass, and the supervisor has not loaded the change yet.
var errOutdated = errors.New("the RGD has changed")

// errStopped says that the run ended in the middle of the pass.
var errStopped = errors.New("the run has been stopped")

// A transientError is a rejection that is worth retrying. It has no Unwrap method, so that its cause is not classified as permanent.
type transientError struct{ cause error }

func (e transientError) Error() string { return fault.Describe(e.cause) }

// An instanceWriter writes to the instance itself. Each write requires the resourceVersion that the previous write returned.
// Concurrent calls of includeInInventory are safe, and so are concurrent calls of confirm, but no other combination is.
type instanceWriter struct {
	recorder *recorder
	catalog  *cluster.Catalog
	compiled *definition.Compiled
	kind     *kinds.Kind
	key      object.Key
	applySet string
	// latest is the instance as the server last returned it, or nil if it is not in the cluster.
	latest *unstructured.Unstructured
	turn   chan struct{}
	// lastAlive is the start time of the last request that showed that the instance still exists and is current.
	lastAlive atomic.Pointer[time.Time]
	// unanswered is the resourceVersion precondition of a write that got no answer, and so may have succeeded or may still succeed.
	unanswered string
	// skipStatus makes writeStatus do nothing, while status writes are backing off.
	skipStatus bool
}

// claim adds the finalizer and the labels to the instance, before any child is created. Some versions of kro add the inventory
// in the same write. That is skipped unless knowsInventory is set, so that a lost inventory is not recorded as empty.
func (w *instanceWriter) claim(ctx context.Context, ownerLabels map[string]string, knowsInventory bool) error {
	if object.HasFinalizer(w.latest) && labels.ValidatedSetSelector(ownerLabels).Matches(labels.Set(w.latest.GetLabels())) {
		return nil
	}
	metadata := object.Identity(w.latest)
	metadata.SetLabels(ownerLabels)
	metadata.SetFinalizers([]string{applyset.Finalizer})
	if kro := w.compiled.KroVersion; kro.HashesInventory && knowsInventory {
		stored, _ := applyset.ReadInventory(w.latest)
		metadata.Object = object.WithLabels(metadata.Object, map[string]string{applyset.LabelID: w.applySet})
		metadata.SetAnnotations(stored.Annotations(w.latest, w.applySet, kro, ownerLabels[applyset.LabelVersion]))
	}
	return w.apply(ctx, metadata, applyset.LabellerManager)
}

// includeInInventory adds a child's kind and namespace to the inventory before the child is applied, if the assessment missed them.
func (w *instanceWriter) includeInInventory(ctx context.Context, child object.Key) error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	stored, _ := applyset.ReadInventory(w.latest)
	if stored.Covers(child.Kind, child.Namespace) {
		return nil
	}
	return w.writeInventory(ctx, stored.With(child.Kind, child.Namespace))
}

// writeInventory writes the inventory annotations, unless they are already up to date.
func (w *instanceWriter) writeInventory(ctx context.Context, inventory applyset.Inventory) error {
	annotations := inventory.Annotations(w.latest, w.applySet, w.compiled.KroVersion, applyset.Label(w.latest, applyset.LabelVersion))
	if applyset.Label(w.latest, applyset.LabelID) == w.applySet && labels.ValidatedSetSelector(annotations).Matches(labels.Set(w.latest.GetAnnotations())) {
		return nil
	}
	metadata := object.Identity(w.latest)
	metadata.SetLabels(map[string]string{applyset.LabelID: w.applySet})
	metadata.SetAnnotations(annotations)
	return w.apply(ctx, metadata, applyset.ParentManager)
}

// writeStatus replaces the status, unless that would change nothing or status is nil. It adds kro's revision fields.
func (w *instanceWriter) writeStatus(ctx context.Context, status map[string]any) error {
	if status == nil || w.skipStatus {
		return nil
	}
	stored := object.Digest(w.latest.Object["status"])
	if status = w.compiled.WithRevisions(w.latest, status); object.Digest(status) == stored {
		return nil
	}
	desired := object.StatusPath.With(object.MetadataPath("managedFields").Without(w.latest.Object), status)
	asStored := func() uint64 { return object.Digest(w.compiled.AsStored(desired)["status"]) }
	if w.latest.Object["status"] != nil && asStored() == stored {
		return nil
	}
	sent := time.Now()
	reply, err := w.recorder.client.UpdateStatus(ctx, w.ref(), desired, kube.WriteOptions{Manager: applyset.UpdateManager})
	if err = w.handleReply(ctx, sent, reply, err); err != nil {
		return err
	}
	if w.catalog.SchemaSettling(w.kind) && asStored() != object.Digest(reply.Object["status"]) {
		return transientError{errors.New("the server does not serve the CRD's new status fields yet")}
	}
	return nil
}

// patchLoan sends a merge patch that begins or ends a loan.
func (w *instanceWriter) patchLoan(ctx context.Context, patch map[string]any) error {
	sent := time.Now()
	reply, err := w.recorder.client.Merge(ctx, w.ref(), pinned(patch, w.latest), kube.WriteOptions{Manager: applyset.LoanManager})
	return w.handleReply(ctx, sent, reply, err)
}

// removeFinalizer removes kro's finalizer. An instance that is being deleted then disappears, unless it has other finalizers.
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
	return w.handleReply(ctx, sent, reply, err)
}

// confirm rereads the instance from the server, and returns errStale if it has changed. It is called before
// anything that cannot be undone: deleting a child, or reporting that someone else removed a child or a field.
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

// apply applies metadata to the instance, with preconditions so that a late apply cannot recreate a
// deleted instance. It keeps the other fields that kro has applied under the same manager.
func (w *instanceWriter) apply(ctx context.Context, metadata *unstructured.Unstructured, manager string) error {
	options := kube.WriteOptions{Manager: manager, Force: true}
	sent := time.Now()
	desired := delta.Retain(manager, metadata.Object, w.latest.Object, applyset.IsBookkeeping)
	reply, err := w.recorder.client.Apply(ctx, w.ref(), pinned(desired, w.latest), options)
	return w.handleReply(ctx, sent, reply, err)
}

func (w *instanceWriter) ref() kube.Ref { return cluster.At(w.kind, w.key) }

// handleReply handles the reply to a write. It returns errStale if the instance had changed or was gone.
func (w *instanceWriter) handleReply(ctx context.Context, sent time.Time, reply *unstructured.Unstructured, err error) error {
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

// checkUnanswered returns errStale if an earlier pass's unanswered write has succeeded. It asks the server
// only if the cached instance is still at the version that the write required.
func (w *instanceWriter) checkUnanswered(ctx context.Context, version string) error {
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
