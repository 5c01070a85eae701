// Package divergence predicts where kro would act differently from an assessment, such as by deleting
// an object that we keep. Package dialect says what each version of kro does.
package divergence

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

var (
	jobKind          = schema.GroupKind{Group: "batch", Kind: "Job"}
	clusterRoleKind  = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	storageClassKind = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
)

const ignoresContents = "kro deletes it without checking what it contains"

// A Divergence is an object that kro would handle worse than our reconciler does.
type Divergence struct {
	Node   string
	Object api.ObjectRef
	Kro    api.KroPlan
	// Live is nil if the object does not exist.
	Live *unstructured.Unstructured
	// Held is set if kro's action is none only for as long as something else lasts.
	Held bool
	// Needed is set if kro deletes an object that an externalRef names, and then waits for it.
	Needed bool
}

// A finder collects the divergences of one instance. It keeps only the first divergence for each object.
type finder struct {
	assessment *assess.Assessment
	removal    assess.Removal
	kro        *dialect.Dialect
	found      map[object.Key]Divergence
}

func (f *finder) note(key object.Key, d Divergence, action api.Action, why string) {
	if _, noted := f.found[key]; !noted && why != "" {
		d.Kro = api.KroPlan{Action: action, Message: why}
		f.found[key] = d
	}
}

// onlyIf returns why if the version of kro has the flaw, and otherwise "".
func onlyIf(hasFlaw bool, why string) string {
	if !hasFlaw {
		return ""
	}
	return why
}

// isHeld reports whether we hold back the removal of a member.
func (f *finder) isHeld(m assess.Member) bool { return f.removal.Hold.Holds() || m.Held.Holds() }

func (f *finder) ofMember(m assess.Member, action api.Action, why string) {
	if !object.IsDeleting(m.Live) {
		f.note(m.Key(), Divergence{Node: m.Node(), Object: m.Ref(), Live: m.Live}, action, why)
	}
}

func (f *finder) ofChild(c *assess.Child, action api.Action, why string) {
	f.note(c.Key, Divergence{Node: c.Node().ID, Object: c.Ref(), Live: c.Live}, action, why)
}

// Find returns the objects for which the instance's version of kro would not do what the assessment and its removal
// say. The assessment's view must speculate. The result is incomplete if kro needs more than [MaxPasses] passes.
func Find(ctx context.Context, a *assess.Assessment, r assess.Removal) (_ map[object.Key]Divergence, complete bool) {
	f, complete := &finder{assessment: a, removal: r, kro: a.Instance.Compiled.KroVersion, found: map[object.Key]Divergence{}}, true
	switch {
	case f.assessment.Phase == assess.Converging:
		f.inDuplicateRoots(ctx)
		f.inPruning(ctx)
		complete = !f.kro.RendersFromLive || f.inPasses(ctx)
		f.inApplying()
	case f.assessment.Phase == assess.TearingDown && f.kro.TearsDownByName:
		f.inTeardownByName(ctx)
	case f.assessment.Phase == assess.TearingDown && !f.removal.Hold.Holds():
		f.inKeeping()
	}
	for _, m := range f.removal.Members {
		switch {
		case m.Unwanted == "" || m.Release != "" || f.isHeld(m):
		case f.kro.LeavesJobPods && m.Key().Kind == jobKind:
			f.ofMember(m, api.ActionDelete, "kro leaves a Job's Pods behind")
		case f.assessment.Phase == assess.Converging && f.kro.AwaitsPruned && len(m.Live.GetFinalizers()) > 0:
			f.ofMember(m, api.ActionDelete, "kro reports the instance as not ready until the finalizers are gone")
		}
	}
	return f.found, complete
}

// inKeeping records the objects that we spare or release, and that kro deletes.
func (f *finder) inKeeping() {
	for _, m := range f.removal.Spared {
		f.ofMember(m, api.ActionDelete, onlyIf(f.kro.DeletesByLabel, "kro deletes every object that has the instance's labels"))
	}
	for _, m := range f.removal.Members {
		f.ofMember(m, api.ActionDelete, f.whyNotKept(m))
	}
}

// whyNotKept returns why kro deletes a member that we release, or "".
func (f *finder) whyNotKept(m assess.Member) string {
	switch {
	case m.Release == "":
		return ""
	case !applyset.IsKept(m.Live) && m.Release == assess.ReleaseReferenced:
		return onlyIf(f.kro.DeletesReferenced, "kro deletes a child that no template declares, even if an externalRef reads it")
	case !applyset.IsKept(m.Live) && m.Release == assess.ReleaseOlder:
		return onlyIf(f.kro.DeletesContainersInUse, "kro deletes an object that it has adopted, and everything in it")
	case !applyset.IsKept(m.Live):
		return onlyIf(f.kro.DeletesContainersInUse, ignoresContents)
	case f.kro.FailsOn(dialect.DeletionPolicy):
		return "kro ignores the deletion policy"
	}
	// kro accepts a deletion policy in a template only if the feature gate is on.
	isPolicy := func(key string) bool { return key == applyset.AnnotationDeletionPolicy }
	if applyset.IsKept(object.Wrap(delta.Retain(applyset.ChildManager, map[string]any{}, m.Live.Object, isPolicy))) {
		return ""
	}
	return "kro ignores the deletion policy unless its feature gate DeletionPolicy is on"
}

// inDuplicateRoots records that kro changes nothing, if it finds two nodes for one object before it starts a pass.
func (f *finder) inDuplicateRoots(ctx context.Context) {
	w, isRoot := f.assessment.Walk, func(c *assess.Child) bool { return len(c.Node().DependsOn) == 0 }
	for _, node := range w.Nodes {
		for _, outcome := range node.Outcomes {
			if c := w.ChildOf(outcome); f.kro.ChecksRootsForDuplicates && c != nil && c.IsDuplicate() && isRoot(c) && isRoot(w.Child(c.Key)) {
				(&kroRun{finder: f}).noteDuplicate(ctx, c)
				return
			}
		}
	}
}

func (f *finder) inPruning(ctx context.Context) {
	f.inKeeping()
	for key, reference := range f.assessment.Walk.Referenced() {
		if d, found := f.found[key]; found && !reference.Collection {
			d.Needed = true
			f.found[key] = d
		}
	}
	if !f.removal.HasUnwanted() {
		return
	}
	contents, unwaited := f.assessment.Contents(), f.whyExclusionDoesNotWait()
	for _, m := range f.removal.Members {
		_, inUse := contents[m.Key()]
		switch own := f.assessment.NextPassWalk(ctx).Node(m.Node()); {
		case m.Unwanted == "" || m.Release != "":
		case f.kro.PrunesOnlyServed && len(f.removal.Unserved) > 0:
			f.ofMember(m, api.ActionFail, "kro prunes nothing while the ApplySet inventory lists "+f.removal.Unserved[0].String()+", which the cluster does not serve")
		case inUse, m.Shared:
			f.ofMember(m, api.ActionDelete, onlyIf(f.kro.DeletesContainersInUse, ignoresContents))
		case unwaited != "" && f.isHeld(m):
			f.ofMember(m, api.ActionDelete, unwaited)
		case f.kro.PrunesWhileWaiting && m.Held.Holds() && !f.removal.Hold.Holds() && own != nil && own.Rendered:
			f.ofMember(m, api.ActionDelete, "kro prunes a finished node's old objects while other nodes are still waiting")
		}
	}
}

// whyExclusionDoesNotWait returns a reason if we only wait for nodes that an includeWhen reads and kro does not, or else "".
func (f *finder) whyExclusionDoesNotWait() (why string) {
	for _, node := range f.assessment.Walk.Nodes {
		switch {
		case f.assessment.Halt.Holds(), node.State == graph.Failed, !assess.IsDecided(node), node.HeldBy != "" && node.State != graph.Excluded:
			return ""
		case node.HeldBy == "" || node.BlockedBy != "":
		case f.kro.InclusionWaits:
			why = "a pre-release build of kro evaluates includeWhen without waiting for the nodes that it reads"
		case f.kro.SharesExpressions && node.Node.RepeatsReadyWhen():
			why = "kro does not wait for readiness when an includeWhen has the same expression as a readyWhen"
		default:
			return ""
		}
	}
	return why
}

func (f *finder) inApplying() {
	for _, c := range f.assessment.Walk.Children {
		parameters, _ := c.Desired()["parameters"].(map[string]any)
		switch {
		case f.isTakenByKro(c):
			f.ofChild(c, api.ActionAdopt, "kro does not check who owns an object in a forEach collection")
		case !c.Action.IsChange():
		case f.kro.AppliesAggregatedRules && c.Key.Kind == clusterRoleKind && c.Desired()["rules"] == nil && c.Rendered.Object["rules"] != nil:
			f.ofChild(c, c.Action.AsPlanned(), "kro also applies the template's rules, which overwrites the aggregated rules")
		case f.kro.ReappliesEmptyParameters && c.Key.Kind == storageClassKind && parameters != nil && len(parameters) == 0:
			f.ofChild(c, api.ActionFail, "kro applies the empty parameters again on every reconcile, and the API server refuses that")
		}
	}
}

func (f *finder) isTakenByKro(c *assess.Child) bool {
	return c.IsTaken() && c.Node().Collection && f.kro.TakesMembers
}

// inTeardownByName records the divergences of a kro whose teardown deletes the names that the spec renders.
func (f *finder) inTeardownByName(ctx context.Context) {
	if f.assessment.Instance.Compiled.Graph == nil { // the spec most likely renders every member
		for _, m := range f.removal.Members {
			f.ofMember(m, api.ActionDelete, f.whyNotKept(m))
		}
		return
	}
	w := f.assessment.WalkLive(ctx)
	f.inEndlessTeardown(w)
	members := map[object.Key]bool{}
	for _, m := range f.removal.Members {
		members[m.Key()] = true
		if own := w.Node(m.Node()); w.Child(m.Key()) != nil {
			f.ofMember(m, api.ActionDelete, f.whyNotKept(m))
		} else if m.Release == "" && (own == nil || assess.IsDecided(*own)) {
			f.ofMember(m, api.ActionNone, "kro deletes only the objects that the current spec renders")
		}
	}
	for _, c := range w.Children {
		if c.Live != nil && !members[c.Key] && !object.IsDeleting(c.Live) {
			f.ofChild(c, api.ActionDelete, "kro deletes every object that the spec renders, whoever owns it")
		}
	}
}

// inEndlessTeardown records the members that keep a teardown by name from ending. kro waits until a collection has no
// member left, but deletes only those that the spec renders. It goes from the last node to the first, so earlier nodes wait too.
func (f *finder) inEndlessTeardown(w *assess.Walk) {
	for i, node := range slices.Backward(w.Nodes) {
		isStuck := false
		for _, m := range f.removal.Members {
			if node.Node.Collection && len(node.Outcomes) > 0 && m.Node() == node.Node.ID && w.Child(m.Key()) == nil && !object.IsDeleting(m.Live) {
				f.ofMember(m, api.ActionFail, "the collection no longer renders this object, so kro never deletes it and waits for it forever; delete it with kubectl")
				isStuck = true
			}
		}
		if !isStuck {
			continue
		}
		for _, m := range f.removal.Members {
			if w.Child(m.Key()) != nil && slices.ContainsFunc(w.Nodes[:i], func(earlier graph.NodeResult) bool { return earlier.Node.ID == m.Node() }) {
				f.note(m.Key(), Divergence{Node: m.Node(), Object: m.Ref(), Live: m.Live, Held: true}, api.ActionNone, "kro's deletion of the instance is stuck at the node "+node.Node.ID)
			}
		}
		return
	}
}
