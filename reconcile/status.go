package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// The values of status.state.
const (
	stateInProgress = "IN_PROGRESS"
	stateActive     = "ACTIVE"
	stateError      = "ERROR"
	stateDeleting   = "DELETING"
)

// Our messages start with one of these. Any other is kro's, and is kept while it is true.
const (
	waitingPrefix = "waiting on "
	failedPrefix  = "failed at "
)

// maxMessage keeps a long refusal from swelling the instance.
const maxMessage = 2048

var statusPath = field.Keys("status")

// standing returns the state and the built-in conditions that an outcome amounts to.
func standing(out outcome) (state string, conditions []graph.Condition) {
	if len(out.obstacles) == 0 {
		return stateActive, builtinConditions("True", "AllResourcesReady", "all resources are created and ready")
	}
	state, reason := stateInProgress, "NotReady"
	if out.failed() {
		state = stateError
	} else if slices.ContainsFunc(out.obstacles, func(o obstacle) bool { return o.reason == reasonResourceDeleting }) {
		reason = reasonResourceDeleting
	}
	return state, builtinConditions("False", reason, conditionMessage(out))
}

func conditionMessage(out outcome) string {
	message := waitingPrefix + out.summary()
	if out.failed() {
		message = failedPrefix + out.summary()
	}
	return strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
}

func builtinConditions(status, reason, message string) []graph.Condition {
	resources := graph.Condition{Type: "ResourcesReady", Status: status, Reason: reason, Message: message}
	ready := resources
	if ready.Type = "Ready"; status == "True" {
		ready.Reason, ready.Message = "Ready", ""
	}
	return []graph.Condition{
		{Type: "InstanceManaged", Status: "True", Reason: "Managed", Message: "instance is properly managed with finalizers and labels"},
		{Type: "GraphResolved", Status: "True", Reason: "Resolved", Message: "runtime graph created and all resources resolved"},
		resources,
		ready,
	}
}

// project returns the status that a walk gives an instance, and adds to the
// outcome what goes wrong there. As in kro, there is no status if a field fails.
func (s *subject) project(w walked, out *outcome) map[string]any {
	state, conditions := standing(*out)
	seen := w.Result
	if stop := w.kroStop(); stop != nil {
		seen = w.Before(stop)
	}
	projected := seen.Status(conditions)
	for _, err := range []error{projected.Err, projected.ConditionErr} {
		if err != nil {
			state = stateError
			out.obstacles = append(out.obstacles, obstacle{kind: EventError, reason: "ExpressionFailed", node: "status", message: err.Error()})
		}
	}
	if projected.Err != nil {
		return nil
	}

	status := map[string]any{}
	maps.Copy(status, projected.Fields)
	status["state"] = state
	how := merging{state: state, builtin: conditions}
	if s.blueprint.graph.HasConditions() {
		conditions, how.authored, how.keepOthers = projected.Conditions, true, projected.Incomplete
	}
	status["conditions"] = mergeConditions(s.instance, conditions, how)
	return status
}

// kroStop returns the node at which kro ends its pass, if any: one with a hard
// error or a terminating child, or the first to ask about a readyWhen that fails.
func (w walked) kroStop() *graph.Node {
	terminates := func(m graph.Member) bool { return errors.Is(m.Observed.Err, errTerminating) }
	breaksLate := func(id string) bool { return w.Node(id).BreaksLate }
	for _, node := range w.Nodes {
		own := node.State == graph.Broken && !node.BreaksLate || slices.ContainsFunc(node.Members, terminates)
		if own && node.HeldBy == "" || node.State != graph.Excluded && slices.ContainsFunc(node.Node.DependsOn, breaksLate) {
			return node.Node
		}
	}
	return nil
}

func storedState(instance *unstructured.Unstructured) string {
	state, _, _ := unstructured.NestedString(instance.Object, "status", "state")
	return state
}

// A merging says how fresh conditions meet the stored ones.
type merging struct {
	// authored conditions are the definition's own. They leave out what is empty.
	authored bool
	// keepOthers keeps the stored conditions of other types.
	keepOthers bool
	// builtin conditions, and copies of them, keep kro's wording while their
	// status and reason, and the instance's state, hold.
	builtin []graph.Condition
	state   string
}

// mergeConditions keeps the stored order, and each time while its status holds.
func mergeConditions(instance *unstructured.Unstructured, conditions []graph.Condition, how merging) []any {
	fresh := slices.Clone(conditions)
	merged := []any{}
	now := time.Now().UTC().Format(time.RFC3339)
	entry := func(c graph.Condition, since any) map[string]any {
		fields := map[string]any{
			"type": c.Type, "status": c.Status, "reason": c.Reason, "message": c.Message,
			"lastTransitionTime": since, "observedGeneration": instance.GetGeneration(),
		}
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil || value == "" && how.authored })
		return fields
	}

	for _, stored := range storedConditions(instance.Object) {
		old := readCondition(stored)
		i := slices.IndexFunc(fresh, func(c graph.Condition) bool { return c.Type == old.Type })
		if i < 0 {
			if how.keepOthers {
				merged = append(merged, stored)
			}
			continue
		}
		c, since := fresh[i], stored["lastTransitionTime"]
		fresh = slices.Delete(fresh, i, i+1)
		ours := strings.HasPrefix(old.Message, waitingPrefix) || strings.HasPrefix(old.Message, failedPrefix)
		keepMessage := !ours && slices.Contains(how.builtin, c) && storedState(instance) == how.state
		if c.Status != old.Status {
			since = now
		} else if keepMessage && c.Reason == old.Reason && stored["observedGeneration"] == instance.GetGeneration() {
			c.Message = old.Message
		}
		merged = append(merged, entry(c, since))
	}
	for _, c := range fresh {
		merged = append(merged, entry(c, now))
	}
	return merged
}

func (p *pass) writeStatus(ctx context.Context, w walked, out *outcome) error {
	p.instance = p.latest
	if stop := w.kroStop(); stop != nil && w.Node(stop.ID).State == graph.Broken {
		// The walk ended a whole level early, where kro has read the nodes before this one.
		further := p.walk(ctx, walkOptions{visit: asItIs, speculate: true})
		if further.failedWith(errSyncing) { // the cache will wake us
			return nil
		}
		if further.kroStop() == stop {
			w = further
		}
	}
	if status := p.project(w, out); status != nil {
		return p.replaceStatus(ctx, status)
	}
	return nil
}

// writeDeletingStatus leaves the projected fields, and the author's own conditions, as they are.
func (p *pass) writeDeletingStatus(ctx context.Context, out outcome) error {
	stored, _ := p.instance.Object["status"].(map[string]any)
	status := map[string]any{}
	maps.Copy(status, stored)
	status["state"] = stateDeleting
	if p.blueprint.graph == nil || !p.blueprint.graph.HasConditions() {
		message := "deleting resources"
		if len(out.obstacles) > 0 {
			message = conditionMessage(out)
		}
		conditions := builtinConditions("Unknown", "UnderDeletion", message)
		status["conditions"] = mergeConditions(p.instance, conditions, merging{keepOthers: true, builtin: conditions, state: stateDeleting})
	}
	return p.replaceStatus(ctx, status)
}

func (p *pass) replaceStatus(ctx context.Context, status map[string]any) error {
	object := statusPath.With(metadataPath("managedFields").Without(p.latest.Object), status)
	stored := digest(p.latest.Object["status"])
	if digest(status) == stored || p.latest.Object["status"] != nil && digest(p.blueprint.asStored(object)["status"]) == stored {
		return nil
	}
	reply, err := p.client.UpdateStatus(ctx, p.key.at(p.blueprint.instanceKind()), object, kube.WriteOptions{Manager: applyset.UpdateManager})
	if err = p.wroteInstance(ctx, reply, err); err != nil {
		return err
	}
	if p.schemaSettling(p.blueprint.instanceKind()) && digest(p.blueprint.asStored(object)["status"]) != digest(reply.Object["status"]) {
		return passingError{"the server does not serve the CRD's new status fields yet"}
	}
	return nil
}
