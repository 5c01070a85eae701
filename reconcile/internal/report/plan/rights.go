package plan

import (
	"context"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/rights"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A dry run goes as the user, so this file asks separately whether kro may do the same.

// A rightsCheck waits for the server's answer, and returns the error that kro would get for a missing right, or nil.
type rightsCheck func() error

func noCheck() error { return nil }

// checkRights starts to ask whether kro has some rights over one of a graph's kinds, so that the question travels beside the dry runs.
// If it lacks any, the error also names those of neededLater that it lacks, so that the rule to add is complete.
func (p *planner) checkRights(ctx context.Context, rgd *definition.Compiled, kind *kinds.Kind, needed []rights.Right, neededLater ...rights.Right) rightsCheck {
	if p.kroRights == nil || !p.actsByKro(rgd) {
		return noCheck
	}
	ask := inBackground(func() ([]rights.Right, error) { return p.kroRights.Missing(ctx, needed) })
	return func() error {
		missing, err := ask()
		if err != nil && !p.kroHasUsed(ctx, rgd, kind.GVK.GroupKind()) {
			p.unasked.Add(unaskedRight{kind.GVK.Kind, unaskedFor{rgd.Name(), p.source.mask.Error(err)}})
		}
		if len(missing) > 0 {
			later, _ := p.kroRights.Missing(ctx, neededLater)
			missing = slices.Concat(missing, later)
		}
		return forbidden(missing)
	}
}

// An unaskedRight is a kind that kro is about to use in a new way, where the server could not be asked whether it may.
type unaskedRight struct {
	kind string
	in   unaskedFor
}

type unaskedFor struct{ graph, why string }

// noteUnaskedRights gives one note for each graph and reason.
func (p *planner) noteUnaskedRights() {
	grouped := map[unaskedFor][]string{}
	for _, right := range p.unasked.Keys() {
		grouped[right.in] = append(grouped[right.in], right.kind)
	}
	for in, names := range grouped {
		p.server.noteCheckable("kro's permissions on %s for the RGD %s: %s", strings.Join(slices.Sorted(slices.Values(names)), ", "), in.graph, in.why)
	}
}

func inBackground(ask func() ([]rights.Right, error)) func() ([]rights.Right, error) {
	answer := sync.OnceValues(ask)
	go func() { _, _ = answer() }()
	return answer
}

func forbidden(missing []rights.Right) error {
	if len(missing) == 0 {
		return nil
	}
	return fault.Explained(rights.DescribeMissing(missing), apierrors.NewForbidden(missing[0].Resource, "", nil))
}

// kroHasUsed reports whether some instance of a graph shows that kro has worked with a kind.
func (p *planner) kroHasUsed(ctx context.Context, rgd *definition.Compiled, kind schema.GroupKind) bool {
	used, _ := p.usedKinds.Get(rgd.GroupKind(), func() (used []schema.GroupKind, _ error) {
		if !rgd.CRDState.Served {
			return nil, nil
		}
		instances, _ := p.source.allInstances(ctx, rgd.Definition)
		var all applyset.Inventory
		for _, instance := range instances {
			if inventory, found := applyset.ReadInventory(instance); found && assess.StoredVerdict(instance) != api.StateFailed {
				all = all.Union(inventory).With(rgd.GroupKind(), "")
			}
		}
		if used = all.Kinds(); len(used) > 0 {
			used = append(used, rgd.Definition.Stored().Header.RefersTo...)
		}
		return used, nil
	})
	return slices.Contains(used, kind)
}

// checkRightsToApply is checkRights for the apply of a child.
func (ip *instancePlanner) checkRightsToApply(ctx context.Context, c *assess.Child) rightsCheck {
	p, rgd := ip.planner, ip.instance.Compiled
	if !c.Action.IsChange() || p.kroRights == nil || !ip.instance.ByKro {
		return noCheck
	}
	needs := rights.ToUpdate
	if c.Live == nil {
		needs = rights.ToCreate
	}
	toApply := p.checkRights(ctx, rgd, c.Kind(), needs(c.Kind(), c.Key.Namespace), rights.ToDelete(c.Kind(), c.Key.Namespace)...)
	grant, grants := rights.GrantOf(object.Wrap(c.Desired()))
	if !grants {
		return toApply
	}
	toGrant := inBackground(func() ([]rights.Right, error) {
		return p.kroRights.MissingToGrant(ctx, grant, func() map[string]any { return ip.plannedRole(grant.Role) })
	})
	return func() error {
		missing, err := toGrant()
		if err != nil {
			p.unasked.Add(unaskedRight{c.Key.Kind.Kind, unaskedFor{rgd.Name(), p.source.mask.Error(err)}})
		}
		if refusal := toApply(); refusal != nil {
			return refusal
		}
		return forbidden(missing)
	}
}

// plannedRole returns a role as the instance or the user's documents declare it, or nil if neither does.
func (ip *instancePlanner) plannedRole(key object.Key) map[string]any {
	if role := ip.declared().Child(key); role != nil {
		return role.Rendered.Object
	}
	return object.Unwrap(ip.planner.source.change.Edits(key.Kind, key.Namespace != "")[key].After)
}

// checkRightsToRead starts the checks for what kro has not had to read for this instance: the instance itself if
// it is new, and the kinds of new references. The function that it returns adds a failure for each missing right.
func (ip *instancePlanner) checkRightsToRead(ctx context.Context) func(*assess.Walk) {
	p, rgd := ip.planner, ip.instance.Compiled
	if rgd.Graph == nil || ip.live != nil && !rgd.Definition.Differs && object.InstanceChange(ip.live, ip.instance.Object) == "" {
		return func(*assess.Walk) {}
	}
	toServe, toRefer := rightsCheck(noCheck), map[*graph.Node]rightsCheck{}
	if ip.live == nil {
		toServe = p.checkRights(ctx, rgd, rgd.Graph.Kind(), rights.ToServe(rgd.KroVersion, rgd.Graph.Kind(), ip.key.Namespace))
	}
	for _, node := range rgd.Graph.Nodes() {
		if node.External {
			toRefer[node] = p.checkRights(ctx, rgd, node.Kind, rights.ToRefer(node, ip.key.Namespace))
		}
	}
	return func(w *assess.Walk) {
		fail := func(check rightsCheck, node string, ref api.ObjectRef) {
			if err := check(); err != nil {
				ip.add(api.ObjectPlan{Action: api.ActionFail, Node: node, Object: ref, Message: p.source.mask.Error(err)}, assess.Hold{})
			}
		}
		fail(toServe, "", object.Ref(ip.instance.Object))
		for _, node := range w.Nodes {
			if check := toRefer[node.Node]; check != nil && node.State != graph.Excluded {
				fail(check, node.Node.ID, object.KindRef(node.Node.Kind.GVK))
			}
		}
	}
}

// checkRightsToDelete is checkRights for the delete of a member.
func (ip *instancePlanner) checkRightsToDelete(ctx context.Context, kind *kinds.Kind, live *unstructured.Unstructured) rightsCheck {
	if object.IsDeleting(live) {
		return noCheck
	}
	return ip.planner.checkRights(ctx, ip.instance.Compiled, kind, rights.ToDelete(kind, live.GetNamespace()))
}
