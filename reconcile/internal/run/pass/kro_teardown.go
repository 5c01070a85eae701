package pass

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// checkKroKeeps reports whether kro's teardown would keep all that ours does. A child cannot be released first, as kro would take it back.
func (p *pass) checkKroKeeps(ctx context.Context) (out outcome, isSafe bool) {
	out.obstacles = p.lostToKro(ctx, p.instance, 0)
	if p.reader.Syncing() {
		return outcome{unfinished: true}, false
	}
	return out, len(out.obstacles) == 0
}

// lostToKro returns an obstacle for each object that kro's teardown would delete and ours would keep, in nested instances too.
func (p *pass) lostToKro(ctx context.Context, in assess.Instance, depth int) (lost assess.Obstacles) {
	if in.WhyUnsupported() != "" {
		return assess.Obstacles{notDeletable(in)}
	}
	in.PlanDeletion = true
	due := in.Assess(ctx, assess.ForLiveObjects(assess.Fresh, 0))
	removal := due.Removal(ctx, assess.Cached)
	for _, unread := range removal.Unread {
		if !fault.LacksRight(unread.Err) { // the user need not have access to the children
			lost = append(lost, assess.Failure(unread.Err, due.Mask))
		}
	}
	divergences, _ := divergence.Find(ctx, due, removal)
	for _, m := range removal.Members {
		if m.Release != "" {
			continue
		}
		delete(divergences, m.Key())
		if applyset.GraphOf(m.Live) != "" && new(nesting.Descent).Enters(depth, true) {
			inner := p.nestedInstance(ctx, m.Live)
			if inner.Compiled == nil { // its inventory still says what it has
				header := graph.Header{Name: applyset.GraphOf(m.Live), GVK: m.Kind.GVK, Plural: m.Kind.Plural, Namespaced: m.Kind.Namespaced}
				inner.Compiled = &definition.Compiled{Definition: &definition.Definition{Header: header}, KroVersion: in.Compiled.KroVersion}
				inner.Store = p.request.Session.DirectStore(inner.Compiled, m.Key())
			}
			lost = append(lost, p.lostToKro(ctx, inner, depth+1)...)
		}
	}
	for _, key := range object.SortedKeys(divergences) {
		if d := divergences[key]; d.Kro.Action == api.ActionDelete {
			lost = append(lost, assess.Obstacle{
				Type: api.EventConflict, Reason: "KroWouldDelete", Node: d.Node, Object: d.Object,
				Message: "the instance is not deleted, because this object must be kept and " + d.Kro.Message + "; stop kro first, pass --force if kro is not running, or use kubectl delete to delete both",
			})
		}
	}
	return lost
}

// followKroTeardown deletes the instance, and reports each child as kro deletes it.
func (p *pass) followKroTeardown(ctx context.Context) outcome {
	memory, due := &p.request.Memory.deletion, p.instance.Assess(ctx, assess.ForLiveObjects(assess.Fresh, 0))
	removal := p.removal(ctx, due, assess.Cached)
	if p.reader.Syncing() {
		return outcome{unfinished: true}
	}
	memory.last = p.request.Live
	if len(removal.Unread) == 0 {
		p.reportRemovedByKro(removal.Members)
	}
	if err := p.sendDelete(ctx); err != nil {
		return p.failedWith(err)
	}
	instance := p.writer.latest
	// Delete the leftovers first: once the instance is gone, no inventory records them.
	if _, wasLent := applyset.ReadLoan(instance); wasLent {
		if out := p.prepareKroTeardown(ctx, instance); out.unfinished || len(out.obstacles) > 0 {
			return out
		}
	}
	if !object.HasFinalizer(instance) {
		return p.awaitOtherFinalizers()
	}
	obstacles := removal.Carry(func(wave []assess.Member, _ assess.Hold) []assess.Deletion { return assess.Undeleted(wave) })
	out := outcome{obstacles: slices.DeleteFunc(obstacles, func(o assess.Obstacle) bool { return o.Reason != assess.ReasonFinalizer })}
	out.obstacles = append(out.obstacles, leftToKro(instance))
	return out
}

// reportRemovedByKro reports the children that have disappeared since the last pass, given the members that remain.
func (p *pass) reportRemovedByKro(members []assess.Member) {
	memory, left := &p.request.Memory.deletion, map[object.Key]assess.Member{}
	for _, m := range members {
		left[m.Key()] = m
	}
	keys := object.SortedKeys(memory.members)
	slices.SortStableFunc(keys, func(a, b object.Key) int { return cmp.Compare(memory.members[b].Rank, memory.members[a].Rank) })
	for _, key := range keys {
		if m := memory.members[key]; left[key].Live == nil {
			event := api.Event{Type: api.EventDelete, Node: m.Node(), Object: m.Ref(), Reason: "InstanceDeleted", Message: "by kro"}
			if applyset.IsKept(m.Live) {
				event.Type, event.Message = api.EventRelease, "by kro, unless kro ignored the deletion policy and deleted it"
			}
			p.journal.events.Emit(event)
		}
	}
	memory.members = left
}

// checkKroTeardown reports the children that kro's teardown missed. Children that a borrower created are deleted instead.
func (p *pass) checkKroTeardown(ctx context.Context, gone *unstructured.Unstructured) outcome {
	members := func() []assess.Member {
		inventory, _ := applyset.ReadInventory(gone)
		return slices.DeleteFunc(p.reader.Members(ctx, inventory, assess.Fresh).Found, func(m assess.Member) bool {
			return !assess.IsMember(m.Live, p.writer.applySet) || applyset.Label(m.Live, applyset.LabelInstanceID) != string(gone.GetUID()) || object.IsDeleting(m.Live)
		})
	}
	left := members()
	p.reportRemovedByKro(left)
	if _, wasLent := applyset.ReadLoan(gone); wasLent && len(left) > 0 {
		if out := p.removeLeftovers(ctx, gone); out.unfinished || len(out.obstacles) > 0 {
			return out
		}
		left = members()
	}
	for _, m := range left {
		p.journal.events.Emit(api.Event{Type: api.EventWait, Node: m.Node(), Object: m.Ref(), Reason: "LeftBehind", Message: "kro has left it behind: delete it with kubectl"})
	}
	return outcome{}
}
