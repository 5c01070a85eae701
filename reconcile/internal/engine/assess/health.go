package assess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// The reasons of a [Finding].
const (
	ReasonRollingOut = "RollingOut"
	// ReasonHealthUnknown means that something could not be read, so a failure could go unnoticed.
	ReasonHealthUnknown = "HealthUnknown"

	reasonChildFailing = "ChildFailing"
	reasonChildFailed  = "ChildFailed"
	reasonPodFailing   = "PodFailing"
)

// A HealthStore is a [Store] that can also read the objects below the children. A simulated store is none, as it has no controllers.
type HealthStore interface {
	// Pods returns the Pods that a selector matches in a namespace.
	Pods(ctx context.Context, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error)
	// NestedMembers lists the members of the nested instance with an ApplySet id.
	NestedMembers(ctx context.Context, id string, inventory applyset.Inventory) Listing
	// NestedStore returns the store of the nested instance with an ApplySet id.
	NestedStore(id string) Store
}

// A Finding is a member that is not known to be healthy. Its State is degraded if the member reports a failure,
// not visible if that could not be checked, and empty if the member is still rolling out.
type Finding struct {
	Obstacle
	// Problem is the root cause, and may be that of a Pod. Its texts are not masked.
	Problem health.Problem
	// Started is set once a controller has acted on the member's spec.
	Started bool
	// Final is set if the member has failed for good: its controller has given up, and no change to it is due.
	Final bool
	// Deadline, if set, is when a rollout will count as stalled. No watch event announces that.
	Deadline time.Time
}

// Findings is the health of an instance's members, as they report it themselves. It never affects the status that a pass writes.
type Findings []Finding

// In returns the obstacles of the findings with one of the given states.
func (all Findings) In(states ...api.State) (obstacles Obstacles) {
	for _, f := range all {
		if slices.Contains(states, f.State) {
			obstacles = append(obstacles, f.Obstacle)
		}
	}
	return obstacles
}

// HasFinal reports whether a member has failed for good.
func (all Findings) HasFinal() bool {
	return slices.ContainsFunc(all, func(f Finding) bool { return f.Final })
}

// A HealthScope says how to treat the members that are instances themselves.
type HealthScope struct {
	// IsAssessed reports whether the caller assesses a nested instance of this kind on its own, so that it is left out here.
	IsAssessed func(schema.GroupKind) bool
	// Descends also checks the members of any other nested instance. Otherwise only its stored status is read.
	Descends bool
	// GraphOf, if set, returns the graph of such an instance, or nil. Its children are then also compared with that graph.
	GraphOf func(*unstructured.Unstructured) *definition.Compiled
	// KroServes, if set, reports whether kro is the instance's reconciler. It is only called if that matters, as it may need a request.
	KroServes func() bool
}

// Health returns what the members report about themselves. It reads the Pods of a workload only if
// a controller has observed the workload and its rollout is not finished.
func (a *Assessment) Health(ctx context.Context, scope HealthScope) Findings {
	below, hasControllers := a.Instance.Store.(HealthStore)
	if !hasControllers || a.Instance.Existence != InCluster {
		return nil
	}
	c := healthCheck{assessment: a, below: below, scope: scope, now: time.Now()}
	return a.withRewrites(ctx, c.ofMembers(ctx, a.Instance.Store.Members(ctx, mayReportHealth(a.Reach), Cached), 0), scope.KroServes)
}

func mayReportHealth(inventory applyset.Inventory) applyset.Inventory {
	for _, kind := range inventory.Kinds() {
		if !health.MayReport(kind) {
			inventory = inventory.Without(kind)
		}
	}
	return inventory
}

type healthCheck struct {
	assessment *Assessment
	below      HealthStore
	scope      HealthScope
	now        time.Time
}

func (c healthCheck) ofMembers(ctx context.Context, members Listing, depth int) (findings Findings) {
	for _, m := range members.Found {
		if f, found := c.ofMember(ctx, m.Live, depth); found {
			f.Node, f.Object = m.Node(), m.Ref()
			f.Final = f.Final && (depth > 0 || !c.assessment.willChange(m.Key()))
			findings = append(findings, f)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { // the members come in no order
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	for _, unread := range members.Unread {
		f := c.unknown("its health could not be checked", unread.Err)
		f.Object = unread.Kind
		findings = append(findings, f)
	}
	return findings
}

// willChange reports whether a member may still be updated or pruned, which could end its failure.
func (a *Assessment) willChange(key object.Key) bool {
	if a.Phase == Suspended || a.Walk == nil {
		return false
	}
	child := a.Walk.Child(key)
	return child == nil || !a.view.applies && child.Action.IsChange()
}

func (c healthCheck) ofMember(ctx context.Context, live *unstructured.Unstructured, depth int) (_ Finding, found bool) {
	if kind := object.KeyOf(live).Kind; applyset.GraphOf(live) != "" || c.assessment.Instance.Compiled.NestedGraph(kind) != "" {
		if depth == 0 && c.scope.IsAssessed(kind) || object.IsDeleting(live) {
			return Finding{}, false
		}
		return c.ofNested(ctx, live, depth)
	}
	report := health.Of(live, c.now)
	f := c.describe(report)
	if selector := health.PodSelector(live); report.State > health.Unobserved && selector != nil {
		pods, err := c.below.Pods(ctx, live.GetNamespace(), selector)
		switch pod, problem := health.FailingPod(live, pods); {
		case pod != nil:
			return c.becauseOfPod(f, pod, problem), true
		case err != nil && report.State == health.RollingOut:
			f.Obstacle = c.unknown(f.Message+", and its Pods could not be checked", err).Obstacle
		}
	}
	return f, report.State != health.Healthy
}

func (c healthCheck) describe(report health.Report) Finding {
	f := Finding{Problem: report.Problem, Started: report.State != health.Unobserved, Final: report.State == health.Failed, Deadline: report.Deadline}
	message := c.assessment.DescribeProblem(report.Problem)
	switch report.State {
	case health.Failed:
		f.Obstacle = degraded(reasonChildFailed, message, report.Problem)
	case health.Failing:
		f.Obstacle = degraded(reasonChildFailing, message, report.Problem)
	default:
		f.Obstacle = rollingOut("its rollout is not finished: " + message)
	}
	return f
}

func (c healthCheck) becauseOfPod(f Finding, pod *unstructured.Unstructured, problem health.Problem) Finding {
	reason, message := reasonPodFailing, object.Ref(pod).String()+": "+c.assessment.DescribeProblem(problem)
	if f.Final {
		reason, message = reasonChildFailed, c.assessment.Mask.Text(f.Problem.Text)+": "+message
	}
	f.Obstacle, f.Problem, f.Deadline = degraded(reason, message, problem), problem, time.Time{}
	return f
}

// ofNested returns the most severe finding about a nested instance, from its stored status and its own members.
func (c healthCheck) ofNested(ctx context.Context, nested *unstructured.Unstructured, depth int) (_ Finding, found bool) {
	var findings Findings
	switch reported, isReported := c.assessment.reportOf(nested, "it"); {
	case applyset.Suspended(nested):
	case isReported && reported.Failed():
		problem := health.Problem{Text: StateError, Reason: reported.Message}
		findings = Findings{{Obstacle: degraded(reasonChildFailing, reported.Message, problem), Problem: problem, Started: true}}
	case isReported:
		findings = Findings{{Obstacle: rollingOut(reported.Message), Started: true}}
	case nested.Object["status"] == nil || object.IsForEarlierSpec(nested):
		findings = Findings{{Obstacle: rollingOut("its current spec has not been reconciled yet")}}
	}
	if inventory, _ := applyset.ReadInventory(nested); c.scope.Descends && new(nesting.Descent).Enters(depth, true) {
		for _, f := range c.ofMembers(ctx, c.below.NestedMembers(ctx, object.KeyOf(nested).ApplySet(), mayReportHealth(inventory)), depth+1) {
			// A nested instance that has yet to be reconciled may replace what has failed.
			f.Message, f.Final = f.Object.String()+": "+f.Message, f.Final && !object.IsForEarlierSpec(nested)
			findings = append(findings, f)
		}
		if f, isBehind := c.behindItsGraph(ctx, nested); isBehind {
			findings = append(findings, f)
			for i := range findings { // the change that is due may end a failure
				findings[i].Final = false
			}
		}
	}
	if len(findings) == 0 {
		return Finding{}, false
	}
	worst := slices.MaxFunc(findings, func(a, b Finding) int { return CompareStates(a.State, b.State) })
	worst.Final = findings.HasFinal()
	return worst, true
}

// behindItsGraph returns a finding if a nested instance's children are not what its graph declares, whatever its stored status says.
func (c healthCheck) behindItsGraph(ctx context.Context, nested *unstructured.Unstructured) (_ Finding, isBehind bool) {
	var rgd *definition.Compiled
	if c.scope.GraphOf != nil {
		rgd = c.scope.GraphOf(nested)
	}
	if rgd == nil || rgd.Graph == nil || applyset.Suspended(nested) {
		return Finding{}, false
	}
	if rgd.IsMoving(nested) {
		return Finding{Obstacle: rollingOut(fmt.Sprintf("it has not moved to revision %d yet", rgd.PinnedRevision())), Started: true}, true
	}
	if rgd.Definition.AwaitsRevision() { // a new revision need not change any object that this instance watches
		return Finding{Obstacle: rollingOut("kro has not accepted the latest edit of " + rgd.Name() + " yet"), Started: true, Deadline: c.now}, true
	}
	inner := Instance{Object: nested, Compiled: rgd, Store: c.below.NestedStore(object.KeyOf(nested).ApplySet()), BaseMask: c.assessment.Instance.BaseMask}
	for _, child := range inner.Walk(ctx, View{presumesHidden: true}).Children {
		switch {
		case child.Action == Create:
			return Finding{Obstacle: rollingOut(child.Ref().String() + " does not exist"), Started: true}, true
		case child.Action == Update && !child.IsDrifted() && rgd.Definition.UnchangedSince(object.LastWriteBy(child.Live, applyset.ChildManager)):
			// It has been applied from this very definition, so a webhook has rewritten the values.
		case child.Action.IsChange():
			return Finding{Obstacle: rollingOut(child.Ref().String() + " differs from the RGD " + rgd.Name()), Started: true}, true
		case child.Action == Unknown && !child.IsHidden():
			return c.unknown(child.Ref().String()+" could not be checked", child.Err), true
		}
	}
	return Finding{}, false
}

func (c healthCheck) unknown(what string, err error) Finding {
	if errors.Is(err, ErrSyncing) {
		return Finding{Obstacle: rollingOut(what + " yet")}
	}
	return Finding{Obstacle: Obstacle{
		Type: api.EventWait, Reason: ReasonHealthUnknown, State: api.StateNotVisible, Message: what + ": " + c.assessment.Mask.Error(err), cause: ReasonHealthUnknown,
	}}
}

func rollingOut(message string) Obstacle {
	return Obstacle{Type: api.EventWait, Reason: ReasonRollingOut, Message: message, cause: ReasonRollingOut}
}

func degraded(reason, message string, problem health.Problem) Obstacle {
	return Obstacle{Type: api.EventDegraded, Reason: reason, State: api.StateDegraded, Message: message, cause: reason + problem.Reason}
}

// DescribeProblem returns a problem's masked summary, followed by the controller's own message if there is one.
func (a *Assessment) DescribeProblem(p health.Problem) string {
	return strings.TrimSuffix(a.Mask.Text(p.Text)+": "+a.Quote(p.Message), ": ")
}
