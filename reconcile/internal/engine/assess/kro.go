package assess

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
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

// A Divergence is an object with which kro would do worse than a pass of ours.
type Divergence struct {
	Node   string
	Object api.ObjectRef
	Kro    api.KroPlan
	// Needed is set if kro deletes what a reference by name is to find, and then waits for it.
	Needed bool
}

// divergences keeps the first that is noted of each object.
type divergences map[object.Key]Divergence

func (d divergences) note(key object.Key, node string, ref api.ObjectRef, action api.Action, why string) {
	if _, noted := d[key]; !noted && why != "" {
		d[key] = Divergence{Node: node, Object: ref, Kro: api.KroPlan{Action: action, Message: why}}
	}
}

func (d divergences) ofMember(m Member, action api.Action, why string) {
	if !object.IsDeleting(m.Live) {
		d.note(m.Key(), m.Node(), m.Ref(), action, why)
	}
}

func (d divergences) ofChild(c *Child, action api.Action, why string) {
	d.note(c.Key, c.Node().ID, c.Ref(), action, why)
}

// Divergences returns where the instance's release of kro would not do what the assessment
// and its removal say. The view must speculate. The result is incomplete if kro takes more than [MaxKroPasses].
func (a *Assessment) Divergences(ctx context.Context, r Removal) (_ map[object.Key]Divergence, complete bool) {
	d, complete := divergences{}, true
	switch {
	case a.Phase == Converging:
		a.departInPruning(ctx, r, d)
		complete = !a.instance.Compiled.KroVersion.RendersFromLive || a.departInPasses(ctx, r, d)
		a.departInApplying(d)
	case a.Phase == TearingDown && a.instance.Compiled.KroVersion.TearsDownByName:
		a.departByName(ctx, r, d)
	case a.Phase == TearingDown && !r.Hold.Holds():
		a.departInKeeping(r, d)
	}
	for _, m := range r.Members {
		switch {
		case m.Unwanted == "" || m.Release != "" || r.Hold.Holds() || m.Held.Holds():
		case m.Key().Kind == jobKind:
			d.ofMember(m, api.ActionDelete, "kro leaves a Job's Pods behind")
		case a.Phase == Converging && a.instance.Compiled.KroVersion.AwaitsPruned && len(m.Live.GetFinalizers()) > 0:
			d.ofMember(m, api.ActionDelete, "kro reports the instance as not ready until the finalizers are gone")
		}
	}
	return d, complete
}

// departInKeeping notes what we spare or release.
func (a *Assessment) departInKeeping(r Removal, d divergences) {
	for _, m := range r.Spared {
		d.ofMember(m, api.ActionDelete, "kro goes by the labels alone")
	}
	for _, m := range r.Members {
		d.ofMember(m, api.ActionDelete, a.whyNotKept(m))
	}
}

// whyNotKept is empty unless we release a member that kro deletes.
func (a *Assessment) whyNotKept(m Member) string {
	switch {
	case m.Release == "":
		return ""
	case !applyset.IsKept(m.Live) && m.Release == releaseReferenced:
		return "kro keeps only what a template declares"
	case !applyset.IsKept(m.Live):
		return "kro does not look at what would go with it"
	case a.instance.Compiled.KroVersion.FailsOn(dialect.DeletionPolicy):
		return "kro ignores the deletion policy"
	}
	// It takes a policy in a template only with the gate on.
	isPolicy := func(key string) bool { return key == applyset.AnnotationDeletionPolicy }
	if applyset.IsKept(object.Wrap(delta.Retain(applyset.ChildManager, map[string]any{}, m.Live.Object, isPolicy))) {
		return ""
	}
	return "kro ignores the deletion policy unless its feature gate DeletionPolicy is on"
}

func (a *Assessment) departInPruning(ctx context.Context, r Removal, d divergences) {
	kro := a.instance.Compiled.KroVersion
	a.departInKeeping(r, d)
	for key, reference := range a.Walk.referenced() {
		if departure, found := d[key]; found && !reference.Collection {
			departure.Needed = true
			d[key] = departure
		}
	}
	contents, unwaited := a.contents(), a.whyExclusionDoesNotWait()
	for _, m := range r.Members {
		_, inUse := contents[m.Key()]
		switch own := a.rehearse(ctx).Node(m.Node()); {
		case m.Unwanted == "" || m.Release != "":
		case kro.PrunesOnlyServed && len(r.Unserved) > 0:
			d.ofMember(m, api.ActionFail, "kro prunes nothing while the inventory has "+r.Unserved[0].String()+", which is not served")
		case inUse:
			d.ofMember(m, api.ActionDelete, "kro does not look at what would go with it")
		case unwaited != "" && (r.Hold.Holds() || m.Held.Holds()):
			d.ofMember(m, api.ActionDelete, unwaited)
		case kro.PrunesWhileWaiting && m.Held.Holds() && !r.Hold.Holds() && own != nil && own.Rendered:
			d.ofMember(m, api.ActionDelete, "kro prunes the leftovers of a finished node while others wait")
		}
	}
}

// whyExclusionDoesNotWait is empty unless all that we wait for is a node that an includeWhen reads, and kro would not.
func (a *Assessment) whyExclusionDoesNotWait() (why string) {
	kro := a.instance.Compiled.KroVersion
	for _, node := range a.Walk.Nodes {
		switch {
		case a.Halt.Holds(), node.State == graph.Failed, !IsDecided(node), node.HeldBy != "" && node.State != graph.Excluded:
			return ""
		case node.HeldBy == "" || node.BlockedBy != "":
		case kro.InclusionWaits:
			why = "a build of kro from before its release asks includeWhen without waiting"
		case kro.SharesExpressions && node.Node.RepeatsReadyWhen():
			why = "kro does not wait where an includeWhen repeats a readyWhen"
		default:
			return ""
		}
	}
	return why
}

func (a *Assessment) departInApplying(d divergences) {
	for _, c := range a.Walk.Children {
		parameters, _ := c.Desired()["parameters"].(map[string]any)
		switch {
		case a.isTakenByKro(c):
			d.ofChild(c, api.ActionAdopt, "kro does not ask who owns a member of a collection")
		case !c.Action.IsChange():
		case c.Key.Kind == clusterRoleKind && c.Desired()["rules"] == nil && c.Rendered.Object["rules"] != nil:
			d.ofChild(c, c.Action.AsPlanned(), "kro also applies the rules, over those that were aggregated")
		case c.Key.Kind == storageClassKind && parameters != nil && len(parameters) == 0:
			d.ofChild(c, api.ActionFail, "kro applies the empty parameters again in each pass, which the server refuses")
		}
	}
}

func (a *Assessment) isTakenByKro(c *Child) bool {
	_, taken := errors.AsType[takenError](c.Err)
	return taken && c.Node().Collection && a.instance.Compiled.KroVersion.TakesMembers
}

// departByName serves a teardown that deletes what the spec renders.
func (a *Assessment) departByName(ctx context.Context, r Removal, d divergences) {
	if a.instance.Compiled.Graph == nil {
		return
	}
	w := a.instance.Walk(ctx, View{Speculate: true, Parallel: a.view.Parallel})
	members := map[object.Key]bool{}
	for _, m := range r.Members {
		members[m.Key()] = true
		if own := w.Node(m.Node()); w.Child(m.Key()) != nil {
			d.ofMember(m, api.ActionDelete, a.whyNotKept(m))
		} else if m.Release == "" && (own == nil || IsDecided(*own)) {
			d.ofMember(m, api.ActionNone, "kro deletes only the names that the spec renders now")
		}
	}
	for _, c := range w.Children {
		if c.Live != nil && !members[c.Key] && !object.IsDeleting(c.Live) {
			d.ofChild(c, api.ActionDelete, "kro deletes each name that the spec renders, whoever owns it")
		}
	}
}
