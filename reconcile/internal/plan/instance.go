package plan

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// An instancePlanner makes the plan of one instance.
type instancePlanner struct {
	planner  *planner
	key      object.Key
	instance survey.Instance
	// live is the instance in the cluster, or nil.
	live   *unstructured.Unstructured
	depth  int
	others *consultation

	plan api.InstancePlan
	// effects is what the plan does, and inner the plans nested in it.
	effects map[object.Key]effect
	inner   []*instancePlanner

	// The walk fills these two, for several children at a time.
	mu          sync.Mutex
	predictions map[*survey.Child]prediction
	nested      map[*survey.Child]*instancePlanner
}

func (p *planner) newInstancePlanner(ctx context.Context, b *definition.Blueprint, instance, live *unstructured.Unstructured, others effects) *instancePlanner {
	ip := &instancePlanner{
		planner: p, key: object.KeyOf(instance), instance: p.fleet.Instance(ctx, b, instance), live: live, others: &consultation{effects: others},
		effects: map[object.Key]effect{}, predictions: map[*survey.Child]prediction{}, nested: map[*survey.Child]*instancePlanner{},
	}
	ip.instance.AssumeCRDs = p.fleet.Set.Unobtainable(b) == ""
	ip.instance.Invented = live == nil || field.HasUnknown(object.MetadataPath("managedFields").Without(instance.Object))
	ip.plan = api.InstancePlan{Graph: b.Name(), Kind: b.GroupKind().Kind, Instance: ip.key.String(), KroVersion: ip.instance.Blueprint.Release.Name, Objects: []api.ObjectPlan{}}
	return ip
}

// visit calls do for this planner and then for those nested in it.
func (ip *instancePlanner) visit(do func(*instancePlanner)) {
	do(ip)
	for _, inner := range ip.inner {
		inner.visit(do)
	}
}

// run assesses the instance with dry runs, and words the result.
func (ip *instancePlanner) run(ctx context.Context) *survey.Assessment {
	ctx, releaseWarnings := kube.HoldWarnings(ctx)
	a := ip.instance.Assess(ctx, survey.View{
		Observe: ip.observe, Overlay: ip.others.overlay, Speculate: true, Parallel: ip.planner.fleet.Session.InstanceShare(),
	})
	if newer := ip.instance.Blueprint.NewerFor(ip.instance.Object); newer != "" && a.Phase != survey.Finalized {
		ip.add(api.ObjectPlan{Action: api.ActionUnknown, Unreadable: true, Object: object.Ref(ip.instance.Object), Message: newer}, survey.Hold{})
		return a
	}
	why := &causes{instance: ip.instance, live: ip.live, baseline: ip.planner.baselines[ip.key.Kind], withOrigins: ip.planner.opts.Explain}
	switch a.Phase {
	case survey.TearingDown, survey.Finalized:
		ip.plan.Message = "being deleted"
	case survey.Suspended:
		ip.plan.Message = "suspended: nothing changes until the annotation kro.run/reconcile goes"
	case survey.Converging:
		if ip.live == nil {
			ip.plan.Message = "new"
		}
		for _, node := range a.Walk.Nodes {
			ip.addNode(ctx, a, node, why)
		}
	}
	ip.addRemoval(ctx, a, why)
	releaseWarnings(a.Mask.Text)
	return a
}

func (ip *instancePlanner) addNode(ctx context.Context, a *survey.Assessment, node graph.NodeResult, why *causes) {
	held := a.HoldOn(ctx, node.Node.ID)
	// The node is an entry itself where it yields no object to tell of.
	entry := api.ObjectPlan{Action: api.ActionUnknown, Node: node.Node.ID, Object: object.KindRef(node.Node.Kind.GVK), Message: node.Why}
	switch err := a.Walk.Unread(node.Node.ID); {
	case node.State == graph.Broken:
		entry.Action = api.ActionFail
		ip.add(entry, held)
	case err != nil:
		entry.Unreadable, entry.Message = !survey.IsKindMissing(err), a.Mask.Error(err)
		ip.add(entry, held)
	case !node.Node.External && !survey.IsDecided(node):
		ip.add(entry, held)
	}
	for _, outcome := range node.Outcomes {
		if child := a.Walk.ChildOf(outcome); child != nil {
			ip.addChild(ctx, a.Mask, child, cmp.Or(held, child.OwnHold()), why)
		}
	}
}

// add leaves out a hold that only repeats what the entry says of its own node.
func (ip *instancePlanner) add(entry api.ObjectPlan, held survey.Hold) {
	if held.By != entry.Node || entry.Action == api.ActionDelete || entry.Action == api.ActionRelease || entry.Action == api.ActionCreate {
		entry.HeldBy, entry.HeldUntil = held.By, held.Until
	}
	ip.plan.Objects = append(ip.plan.Objects, entry)
}
