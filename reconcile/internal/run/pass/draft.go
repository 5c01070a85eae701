package pass

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// draftHold keeps a draft from pruning children that the revision in force may still declare.
var draftHold = assess.Hold{By: "draft", Until: "you pass --prune"}

// limitWrites sets the holds and the guards that follow from the grant, and from whether the graph is a draft for this instance.
func (p *pass) limitWrites() {
	r, grant, in := p.request, &p.grant, &p.instance
	d, labels := r.Compiled.Definition, in.OwnerLabels() // the labels that the instance will have once it is claimed
	p.isDraft = d.IsDraft(labels)
	if p.isDraft && !grant.PruneDraft {
		in.PruneHold = draftHold
	}
	if p.refusal = r.Snapshot.RefusesDraft(r.Compiled, labels); p.refusal != nil {
		grant.Write = false
	}
	if !grant.Write || !grant.Mode.NeedsGraph {
		return
	}
	in.Guards.OtherTools = !grant.TakeOwnership
	if !p.isDraft {
		return
	}
	r.Session.Warn(grant.DraftWarning(d)) // if the CRD may not be read, only the instance's labels reveal a draft
	in.Guards.Nested, in.Guards.NestedLoss = p.nestedInstance, !grant.PruneDraft
	if !grant.Mode.TakesLoans {
		return
	}
	earlier := p.underKro(in.Object)
	in.Guards.Adoption, in.Guards.Irreversible, in.Guards.BeyondKro = true, !grant.Force, earlier.Compiled.Graph == nil
	if !in.Guards.BeyondKro {
		earlier.Store, earlier.Recall = r.Session.DirectStore(earlier.Compiled, r.Key), nil
		in.Guards.Earlier = earlier.WalkOnce()
	}
}

// nestedInstance returns a nested instance as its own reconciler sees it. It has no graph if the run does not know that.
func (p *pass) nestedInstance(ctx context.Context, live *unstructured.Unstructured) assess.Instance {
	session, key := p.request.Session, object.KeyOf(live)
	rgd := p.request.Snapshot.Nested[key.Kind]
	if rgd == nil {
		return assess.Instance{Object: live, BaseMask: session.Mask}
	}
	rgd = session.For(ctx, rgd, live)
	return assess.Instance{Object: live, Compiled: rgd, Store: session.DirectStore(rgd, key), BaseMask: session.Mask}
}

// definitionObstacles returns what keeps an instance from being on the definition that the user means, apart from its children.
func (p *pass) definitionObstacles() assess.Obstacles {
	switch r, d := p.request, p.request.Compiled.Definition; {
	case p.refusal != nil:
		return assess.Obstacles{{Type: api.EventConflict, Reason: "KroMayServe", Message: p.mask.Error(p.refusal)}}
	case !r.Snapshot.Allowed.Mode.ReplacesKro || d.FromFile && r.Snapshot.Allowed.Write || !d.FromFile && !r.AwaitsRollouts || !d.AwaitsRevision():
		return nil
	case d.IsInactive():
		return assess.Obstacles{{Type: api.EventError, Reason: "RevisionRefused", Message: "kro has not accepted the latest edit of " + d.OwnerName() + ", and reports the RGD as Inactive"}}
	default:
		return assess.Obstacles{{Type: api.EventWait, Reason: assess.ReasonAwaitingKro, Message: "waiting for kro to accept the latest edit of " + d.OwnerName()}}
	}
}

// yieldsTo reports whether a draft must stop because of another writer of a child. On a loan, one
// write is not enough: it may be the last of a pass that kro began before the suspension.
func (p *pass) yieldsTo(r *rivalry) bool {
	return p.isDraft && !p.grant.Force && (r.isPersistentReconciler || r.reconcilerReported && !p.grant.Mode.TakesLoans)
}

// stoppedForRival returns the outcome of every pass after a draft has met another reconciler.
func stoppedForRival(child api.ObjectRef) outcome {
	return outcome{obstacles: assess.Obstacles{{
		Type: api.EventConflict, Reason: "DraftStopped", Object: child,
		Message: "stopped applying the draft RGD to this instance, because another reconciler writes its children; stop the other reconciler, or pass --force",
	}}}
}
