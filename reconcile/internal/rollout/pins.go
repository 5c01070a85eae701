package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// pinManager is the field manager of a rollout's annotations. Flux removes the fields of every manager whose name begins with kubectl.
const pinManager = "rgd-rollout"

// annotationPinning holds a pinning as JSON, from when a rollout moves an instance until it is complete or undone.
const annotationPinning = "kubectl-rgd/rollout"

var (
	pinPath     = object.MetadataPath("annotations", applyset.AnnotationRevision)
	pinningPath = object.MetadataPath("annotations", annotationPinning)
)

// A pinning records that a rollout has moved an instance from one revision to another.
type pinning struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// readPinning returns an instance's record, unless someone has pinned the instance to another revision since.
func readPinning(instance *unstructured.Unstructured) (p pinning, found bool) {
	text, _ := applyset.Annotation(instance, annotationPinning)
	pin, _ := object.PinOf(instance)
	return p, json.Unmarshal([]byte(text), &p) == nil && p.From > 0 && p.To == pin.Number
}

// pin moves instances to the new revision. An instance that runs it already is only watched.
func (r *rollout) pin(ctx context.Context, wave []*member) error {
	return r.patchEach(ctx, wave, func(m *member, live *unstructured.Unstructured) map[string]any {
		m.revision = r.opts.To
		record := pinning{From: object.RecordedRevision(live), To: r.opts.To}
		if earlier, found := readPinning(live); found && earlier.To == record.To || record.From == record.To {
			return nil
		}
		m.isMoved = true
		text, _ := json.Marshal(record) // a pinning always encodes
		return pinningPath.With(pinPath.With(nil, strconv.FormatInt(record.To, 10)), string(text))
	}, func(*member) {})
}

// unpin pins instances to the revisions that they ran before.
func (r *rollout) unpin(ctx context.Context, moved []*member) error {
	return r.patchEach(ctx, moved, func(m *member, live *unstructured.Unstructured) map[string]any {
		record, found := readPinning(live)
		if !found { // the pin has not landed, an earlier attempt has undone it, or someone else has replaced it
			pin, _ := object.PinOf(live)
			m.revision = pin.Number
			return nil
		}
		m.revision = record.From
		return pinningPath.With(pinPath.With(nil, strconv.FormatInt(record.From, 10)), nil)
	}, func(m *member) { m.isMoved = false })
}

// forgetPins removes the records of a complete rollout, so that no later command undoes it.
func (r *rollout) forgetPins(ctx context.Context) {
	err := r.patchEach(ctx, r.moved(), func(*member, *unstructured.Unstructured) map[string]any { return pinningPath.With(nil, nil) }, func(*member) {})
	if err != nil {
		r.opts.Warn(api.Diagnostic{Severity: api.SeverityWarning, Message: "some instances keep the annotation " + annotationPinning + "; run the command again to remove it: " + fault.Describe(err)})
	}
}

// patchEach sends each instance the merge patch for its present state, unless that is nil or the instance is gone, and
// then calls done. The functions are called concurrently. It returns the first error.
func (r *rollout) patchEach(ctx context.Context, members []*member, patchFor func(*member, *unstructured.Unstructured) map[string]any, done func(*member)) error {
	_, err := inSession(ctx, r, r.opts.Options, kube.ReadWrite, func(ctx context.Context, s *cluster.Session) (struct{}, error) {
		// Each instance is retried for a while, so the rest give up as soon as one has found the server unreachable.
		ctx, giveUp := context.WithCancelCause(ctx)
		defer giveUp(nil)
		failures := pace.Map(s.Options.Concurrency, members, func(m *member) error {
			ref := cluster.At(r.graph.Definition.InstanceKind(), m.key)
			err := cluster.Persist(ctx, func() error {
				live, err := s.Client.Get(ctx, ref)
				if live == nil {
					return err
				}
				if patch := patchFor(m, live); patch != nil {
					// A write that is cancelled in flight could land after the undo has looked for it.
					patch = object.MetadataPath("resourceVersion").With(patch, live.GetResourceVersion())
					_, err = s.Client.Merge(context.WithoutCancel(ctx), ref, patch, kube.WriteOptions{Manager: pinManager})
				}
				return err
			})
			if err == nil {
				done(m)
			} else if fault.IsUnreachable(err) {
				giveUp(err)
			}
			return err
		})
		return struct{}{}, cmp.Or(context.Cause(ctx), cmp.Or(failures...))
	})
	return err
}
