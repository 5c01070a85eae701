package plan

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// An effect is what one instance's plan does to an object.
type effect struct {
	by object.Key
	// after is nil for a deletion.
	after map[string]any
	// claims is set if the object does not belong to the instance yet.
	claims bool
	// lingers is set for a deletion that a finalizer holds up.
	lingers bool
}

// recordOwnEffect records what the plan does to a selected instance itself, which other instances may refer to.
func (ip *instancePlanner) recordOwnEffect() {
	switch self := ip.plan.Self; {
	case self != nil && self.Action == api.ActionDelete:
		ip.effects[ip.key] = effect{by: ip.key}
	case self != nil && self.Cause == api.CauseInstance && self.Action != api.ActionFail, ip.plan.Status != nil && len(ip.plan.Status.Changes) > 0:
		after := ip.instance.Object.Object
		if ip.outlook.Status != nil {
			after = object.StatusPath.With(after, ip.outlook.Status)
		}
		ip.effects[ip.key] = effect{by: ip.key, after: after}
	}
}

// effects holds what the plans of the previous round would do to each object.
type effects map[object.Key][]effect

func effectsOf(planned []*plannedInstance) effects {
	all := effects{}
	for _, ip := range planned {
		for key, e := range ip.effects {
			all[key] = append(all[key], e)
		}
	}
	return all
}

// otherPlans answers one plan's queries about the other plans. It records the queries, to detect when an answer changes.
type otherPlans struct {
	effects effects
	// overlaid is set once a reference has found something that another plan changes.
	overlaid atomic.Bool

	mu sync.Mutex
	// changed holds a function for each query, which reports whether newer effects would change the answer.
	changed []func(effects) bool
}

func query[T any](o *otherPlans, ask func(effects) T) T {
	answer := ask(o.effects)
	digest := object.Digest(answer)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changed = append(o.changed, func(now effects) bool { return object.Digest(ask(now)) != digest })
	return answer
}

func (o *otherPlans) outdatedBy(now effects) bool {
	return len(now)+len(o.effects) > 0 && slices.ContainsFunc(o.changed, func(changed func(effects) bool) bool { return changed(now) })
}

// firstClaimant names the instance that claims an object before the given instance does, or returns "".
func (o *otherPlans) firstClaimant(key, instance object.Key) string {
	return query(o, func(all effects) string {
		i := slices.IndexFunc(all[key], func(e effect) bool { return e.claims })
		if i < 0 || all[key][i].by == instance {
			return ""
		}
		return all[key][i].by.Kind.Kind + " " + all[key][i].by.String()
	})
}

// deletes reports whether the instance with the given ApplySet ID plans to delete an object, and whether a finalizer holds that up.
func (o *otherPlans) deletes(key object.Key, applySet string) (deletes, lingers bool) {
	some := func(test func(effect) bool) bool {
		return query(o, func(all effects) bool {
			return slices.ContainsFunc(all[key], func(e effect) bool { return e.after == nil && e.by.ApplySet() == applySet && test(e) })
		})
	}
	return some(func(effect) bool { return true }), some(func(e effect) bool { return e.lingers })
}

func (o *otherPlans) createsNamespace(name string) bool {
	key := object.Key{Kind: schema.GroupKind{Kind: "Namespace"}, Name: name}
	return query(o, func(all effects) bool {
		return slices.ContainsFunc(all[key], func(e effect) bool { return e.after != nil })
	})
}

// overlay returns what a reference will find once the plans are carried out. It ignores the deletes of the
// instance that asks: one of an object that it refers to is a divergence of kro's, and is explained as such.
func (o *otherPlans) overlay(instance object.Key, ref graph.Reference, found []map[string]any) []map[string]any {
	if len(o.effects.within(instance, ref)) > 0 {
		o.overlaid.Store(true)
	}
	return query(o, func(all effects) []map[string]any {
		objects := byKey(found)
		for _, key := range all.within(instance, ref) {
			delete(objects, key)
			// What one instance deletes, another may create.
			if i := slices.IndexFunc(all[key], func(e effect) bool { return e.after != nil }); i >= 0 && assess.Refers(ref, object.Wrap(all[key][i].after)) {
				objects[key] = all[key][i].after
			}
		}
		return inOrder(objects)
	})
}

// within returns the affected objects that a reference could find.
func (all effects) within(instance object.Key, ref graph.Reference) (keys []object.Key) {
	isAffected := func(key object.Key) bool {
		return slices.ContainsFunc(all[key], func(e effect) bool { return e.after != nil || e.by != instance })
	}
	kind := ref.Node.Kind.GVK.GroupKind()
	if ref.Selector == nil {
		if key := (object.Key{Kind: kind, Namespace: ref.Namespace, Name: ref.Name}); isAffected(key) {
			keys = append(keys, key)
		}
		return keys
	}
	for key := range all {
		if key.Kind == kind && (ref.Namespace == "" || key.Namespace == ref.Namespace) && isAffected(key) {
			keys = append(keys, key)
		}
	}
	return keys
}
