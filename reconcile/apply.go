package reconcile

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// applyAttempts bounds how often one pass rereads an object that keeps changing under it.
const applyAttempts = 5

var childWrite = kube.WriteOptions{Manager: applyset.ChildManager, Force: true}

func childApplier(kind *kinds.Kind) delta.Applier {
	return delta.Applier{Kind: kind, Manager: applyset.ChildManager}
}

// apply brings one child in line, and shows its dependents the server's reply.
func (p *pass) apply(ctx context.Context, f *finding) graph.Observed {
	known := p.memory.of(f.key)
	for attempt := 1; ; attempt++ {
		p.observe(f)
		if !f.needsApply() {
			return asItIs(ctx, f)
		}
		if p.holdOff(f) {
			return asRepaired(f)
		}
		if err := known.refused(f); err != nil {
			return graph.Observed{Err: err}
		}
		if err := p.cover(ctx, f.key); err != nil {
			return graph.Observed{Err: err}
		}

		// Once a fresh read has shown it to be ours, a busy object must not outrun us.
		anyVersion := attempt > 1 && p.owns(f.live)
		reply, err := p.send(ctx, f, anyVersion)
		if err == nil {
			p.applied(f, reply, anyVersion)
			return graph.Observed{Object: reply.Object}
		}
		if !apierrors.IsConflict(err) || attempt == applyAttempts {
			return graph.Observed{Err: p.refusedWith(f, err)}
		}
		live, err := p.reread(ctx, f.kind(), f.key, f.live)
		if err != nil {
			return graph.Observed{Err: err}
		}
		p.judge(f, live)
		p.follow(ctx, f)
	}
}

// asRepaired keeps a rival's values from the dependents while a repair is put off.
func asRepaired(f *finding) graph.Observed {
	if f.live == nil {
		return graph.Observed{}
	}
	return graph.Observed{Object: childApplier(f.kind()).Forecast(f.desired, f.live.Object)}
}

// send applies the child to exactly the object that was judged, or to none.
// Unless anyVersion is set, that object must not have changed since.
func (p *pass) send(ctx context.Context, f *finding, anyVersion bool) (*unstructured.Unstructured, error) {
	live, ref := f.live, f.key.at(f.kind())
	if live == nil {
		return p.client.Apply(ctx, ref, pinned(f.desired, nil), childWrite)
	}
	if patch := childApplier(f.kind()).Fixup(f.desired, live.Object); patch != nil {
		var err error
		if live, err = p.client.Patch(ctx, ref, patch, kube.WriteOptions{Manager: applyset.ChildManager}); err != nil {
			return nil, p.conflictIfChanged(ctx, f, (*unstructured.Unstructured).GetResourceVersion, err)
		}
		p.record(f.kind(), live)
	}
	if !anyVersion {
		return p.client.Apply(ctx, ref, pinned(f.desired, live), childWrite)
	}
	reply, err := p.client.Apply(ctx, ref, metadataPath("resourceVersion").Without(pinned(f.desired, live)), childWrite)
	if apierrors.IsInvalid(err) {
		err = p.conflictIfChanged(ctx, f, func(o *unstructured.Unstructured) string { return string(o.GetUID()) }, err)
	}
	return reply, err
}

// conflictIfChanged tells a failed precondition from a refusal, where the server answers both alike.
func (p *pass) conflictIfChanged(ctx context.Context, f *finding, precondition func(*unstructured.Unstructured) string, err error) error {
	if now, failure := p.client.Get(ctx, f.key.at(f.kind())); failure == nil && (now == nil || precondition(now) != precondition(f.live)) {
		return apierrors.NewConflict(f.kind().Resource().GroupResource(), f.key.name, err)
	}
	return err
}

// pinned adds the preconditions under which an apply changes live and nothing
// else. For a nil object it can only create: no object has resourceVersion 1.
func pinned(desired map[string]any, live *unstructured.Unstructured) map[string]any {
	if live == nil {
		return metadataPath("resourceVersion").With(metadataPath("uid").Without(desired), "1")
	}
	desired = metadataPath("uid").With(desired, string(live.GetUID()))
	return metadataPath("resourceVersion").With(desired, versionOf(live))
}

// A passingError is a refusal that is worth another try.
type passingError struct{ text string }

func (e passingError) Error() string { return e.text }

func (p *pass) refusedWith(f *finding, err error) error {
	if f.live == nil && fault.IsRefusal(err) {
		p.noteDeleted(f)
	}
	switch {
	case !fault.IsPermanent(err):
	case p.schemaSettling(f.kind()):
		return passingError{fault.Describe(err)}
	default:
		p.memory.of(f.key).refusal = &refusal{desired: f.digest, live: contentDigest(f.kind(), f.live), err: err}
	}
	return err
}

// applied records and reports a write. After one to any version, the reply may
// also hold the changes of others.
func (p *pass) applied(f *finding, reply *unstructured.Unstructured, anyVersion bool) {
	p.record(f.kind(), reply)
	known := p.memory.of(f.key)
	event := Event{Node: f.child.Node.ID, Object: f.ref()}
	if f.live == nil {
		p.noteDeleted(f) // the create has shown that it was really gone
		if known.drift == nil {
			event.Type, event.Reason = EventCreate, "Created"
		}
	} else {
		changes := slices.DeleteFunc(childApplier(f.kind()).Between(f.desired, f.live.Object, reply.Object), known.drift.covers)
		if anyVersion {
			changes = slices.DeleteFunc(changes, func(c delta.Change) bool { return !overlapsAny(f.changes, c) })
		}
		if f.verdict == unmanaged {
			event.Type, event.Reason, event.Message = EventAdopt, "Adopted", adoptionNote
			changes = slices.DeleteFunc(changes, isOwnLabel)
		} else if len(changes) > 0 && (known.drift == nil || len(known.expected) > 0) {
			event.Type, event.Reason = EventUpdate, "Updated"
		}
		event.Changes = p.maskOf(f).changes(changes)
	}

	if event.Type != "" {
		p.noteChanged(f.child.Node.ID)
		p.report(event)
	}
	if known.drift != nil {
		p.noteRepair(f, "Reapplied")
	}
	known.learn(f, reply)
}

const adoptionNote = "it belonged to no instance, and now goes with this one"

// isOwnLabel recognises the labels that every adoption adds.
func isOwnLabel(change delta.Change) bool {
	labels := metadataPath("labels")
	if !change.Path.HasPrefix(labels) || len(change.Path) != len(labels)+1 || change.Live != nil {
		return false
	}
	key := change.Path[len(labels)].Key
	return applyset.IsBookkeeping(key) || key == applyset.LabelManagedBy
}

func (p *pass) maskOf(f *finding) mask {
	return p.childMask(p.redact, f)
}
