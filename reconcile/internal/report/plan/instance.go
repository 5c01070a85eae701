package plan

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A plannedInstance is all that is kept of an instance once it is planned. There is one for each instance
// of a fleet, so it must not refer to an assessment, a walk or a child.
type plannedInstance struct {
	key      object.Key
	instance assess.Instance
	// live is the instance in the cluster, or nil.
	live   *unstructured.Unstructured
	others *otherPlans

	plan api.InstancePlan
	// effects holds what the plan does to each object. inner holds the nested instances.
	effects map[object.Key]effect
	inner   []*plannedInstance
}

// An instancePlanner makes the plan of one instance.
type instancePlanner struct {
	*plannedInstance
	planner *planner
	// baseline is the cluster's RGD if it differs from the planned RGD, and otherwise nil.
	baseline *definition.Compiled
	depth    int
	// descent is shared by all the planners under the same top-level instance.
	descent *nesting.Descent
	// crdRefused is set if kro would run the graph although its CRD is refused.
	crdRefused bool

	// divergences holds the objects for which kro does not do what the assessment says.
	divergences map[object.Key]divergence.Divergence
	// declared walks the graph locally, on first use.
	declared func() *assess.Walk
	// terminating counts the members whose delete has already been sent.
	terminating int
	// outlook is zero unless the instance is converging.
	outlook assess.Outlook

	// mu guards the next two maps, which the walk fills for several children at a time.
	mu          sync.Mutex
	predictions map[*assess.Child]prediction
	nested      map[*assess.Child]*instancePlanner
	// recomputed holds the nodes whose unknown values will differ from their unknown values in the prior state.
	recomputed once.Set[string]
	// awaited holds the children that can only be created once another instance's delete of them has finished.
	awaited once.Set[object.Key]
	// editedReferences holds the objects that the user's documents change, and that a reference finds before or after that.
	editedReferences once.Set[object.Key]
}

func (p *planner) newInstancePlanner(ctx context.Context, rgd *definition.Compiled, instance, live *unstructured.Unstructured, others effects) *instancePlanner {
	var running *definition.Compiled
	if p.refused[rgd.GroupKind()] && p.actsByKro(rgd) {
		running = rgd.OnStoredCRD()
	}
	ip := &instancePlanner{
		plannedInstance: &plannedInstance{
			key: object.KeyOf(instance), instance: p.source.newInstance(ctx, cmp.Or(running, rgd), instance), live: live,
			others: &otherPlans{effects: others}, effects: map[object.Key]effect{},
		},
		planner: p, baseline: p.baselines[rgd.GroupKind()], crdRefused: running != nil,
		predictions: map[*assess.Child]prediction{}, nested: map[*assess.Child]*instancePlanner{},
	}
	p.assumed.Add(assumption{rgd.GroupKind(), ip.instance.Compiled.KroVersion})
	ip.instance.AssumeCRDs, ip.instance.Resumed = p.source.set.Unobtainable(ip.instance.Compiled) == "", true
	ip.instance.ByKro, ip.declared = p.actsByKro(rgd), sync.OnceValue(func() *assess.Walk { return ip.instance.Walk(ctx, assess.ForComparison()) })
	if live == nil || field.HasUnknown(object.MetadataPath("managedFields").Without(instance.Object)) {
		ip.instance.Existence = max(ip.instance.Existence, assess.NotInCluster)
	}
	ip.plan = api.InstancePlan{Graph: rgd.Name(), Kind: rgd.GroupKind().Kind, Instance: ip.key.String(), KroVersion: ip.instance.Compiled.KroVersion.Name, Objects: []api.ObjectPlan{}}
	ip.plan.Revision = ip.instance.Compiled.PinnedRevision()
	if ip.plan.By = api.ActorReconcile; ip.instance.ByKro {
		ip.plan.By = api.ActorKro
	}
	return ip
}

// withNested returns the given instances, each followed by those that are nested in it.
func withNested(roots ...*plannedInstance) (all []*plannedInstance) {
	for _, root := range roots {
		all = append(append(all, root), withNested(root.inner...)...)
	}
	return all
}

// run assesses the instance with dry runs, and fills in the plan.
func (ip *instancePlanner) run(ctx context.Context) {
	if ip.planner.source.change.RemovesDefinition(ip.instance.Compiled.Definition) && !object.IsDeleting(ip.instance.Object) {
		ip.addUnserved()
		return
	}
	ctx, releaseWarnings := kube.HoldWarnings(ctx)
	addMissingRights := ip.checkRightsToRead(ctx)
	a := ip.instance.Assess(ctx, assess.ForPlan(ip.observe, ip.overlay, ip.parallel()))
	if why := ip.whyUnplanned(a.Phase); why != "" {
		ip.add(api.ObjectPlan{Action: api.ActionUnknown, Unreadable: true, Object: object.Ref(ip.instance.Object), Message: why}, assess.Hold{})
		return
	}
	why := ip.causes()
	switch a.Phase {
	case assess.Blocked:
		ip.addRevisionFailure(why)
	case assess.TearingDown, assess.Finalized:
		if ip.plan.Self == nil {
			ip.plan.Message = "being deleted"
		}
	case assess.Converging:
		if ip.live == nil {
			ip.plan.Message = "new"
		}
		addMissingRights(a.Walk)
		for _, node := range a.Walk.Nodes {
			ip.addNode(ctx, a, node, why)
		}
		ip.addUnnamed(a)
		ip.addUntried(a)
		ip.addUnseenPromotion()
	}
	removal := a.Removal(ctx, assess.Cached)
	ip.findDivergences(ctx, a, removal)
	removing := ip.addRemoval(ctx, a, removal, why)
	if a.Phase == assess.Converging {
		ip.addStatus(ctx, a, removing, why)
	}
	ip.followKro(ctx, a, why)
	if a.Phase == assess.Converging && ip.instance.ByKro && !ip.plan.OnPromotion {
		ip.addOrderHazards(ctx, a, removal)
		ip.addUnstoredDefaultHazard(ctx, removal)
	}
	ip.hideEarlierSecrets(ctx, why)
	ip.holdAll(a.Phase)
	ip.addLostMarks()
	releaseWarnings(a.Mask.Text)
}

// whyUnplanned returns why the instance cannot be planned at all, or "".
func (ip *instancePlanner) whyUnplanned(phase assess.Phase) string {
	rgd := ip.instance.Compiled
	switch newer := rgd.WhyUnsupported(); {
	case phase == assess.Finalized, rgd.WhyRevisionUnavailable() != "": // a teardown needs no revision
		return ""
	case newer == "" && rgd.Graph == nil:
		return rgd.WhyNotRunnable()
	default:
		return newer
	}
}

func (ip *instancePlanner) addNode(ctx context.Context, a *assess.Assessment, node graph.NodeResult, why *causes) {
	held := a.HoldOn(ctx, node.Node.ID)
	// The node gets an entry of its own if it yields no object to report on.
	entry := api.ObjectPlan{Action: api.ActionUnknown, Node: node.Node.ID, Object: object.KindRef(node.Node.Kind.GVK), Message: node.Why}
	switch err := a.Walk.Unread(node.Node.ID); {
	case node.State == graph.Broken:
		entry.Action = api.ActionFail
		entry.Cause, entry.Existing = why.ofNode(ctx, node)
		ip.add(entry, held)
	case err != nil:
		entry.Unreadable, entry.Message = !assess.IsKindMissing(err), a.Mask.Error(err)
		ip.add(entry, held)
	case !node.Node.External && !assess.IsDecided(node) && !ip.staysUnnamed(node):
		entry.Cause, entry.Existing = why.ofNode(ctx, node)
		ip.add(entry, held)
	}
	for _, outcome := range node.Outcomes {
		if child := a.Walk.ChildOf(outcome); child != nil {
			ip.addChild(ctx, a.Mask, child, cmp.Or(held, child.OwnHold()), why)
		}
	}
}

// addLostMarks adds the finalizer, labels and inventory that a pass restores on the instance, even if it is suspended.
func (ip *instancePlanner) addLostMarks() {
	lost := ip.instance.LostMarks()
	if len(lost) == 0 {
		return
	}
	if ip.plan.Self == nil {
		before := object.Identity(ip.instance.Object)
		before.SetLabels(ip.instance.Object.GetLabels())
		before.SetFinalizers(ip.instance.Object.GetFinalizers())
		after := object.Wrap(object.WithLabels(before.DeepCopy().Object, ip.instance.OwnerLabels()))
		after.SetFinalizers(append(object.OtherFinalizers(before), applyset.Finalizer))
		ip.plan.Self = &api.ObjectPlan{Action: api.ActionUpdate, Object: object.Ref(before), Before: before.Object, After: after.Object}
	}
	for _, change := range ip.instance.BaseMask.Changes(lost) {
		change.Cause = api.CauseDrift
		ip.plan.Self.Changes = append(ip.plan.Self.Changes, change)
	}
}

// add appends an entry. It omits a hold by the entry's own node if that would only repeat the entry's message.
func (ip *instancePlanner) add(entry api.ObjectPlan, held assess.Hold) {
	if held.By != entry.Node || entry.Action == api.ActionDelete || entry.Action == api.ActionRelease || entry.Action == api.ActionCreate {
		entry.HeldBy, entry.HeldUntil = held.By, held.Until
	}
	ip.plan.Objects = append(ip.plan.Objects, entry)
}
