package reconcile

import (
	"context"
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
	projected := w.Status(conditions)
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
	if s.blueprint.graph.HasConditions() {
		status["conditions"] = mergeConditions(s.instance, projected.Conditions, projected.Incomplete, false)
	} else {
		status["conditions"] = mergeConditions(s.instance, conditions, false, storedState(s.instance) == state)
	}
	return status
}

func storedState(instance *unstructured.Unstructured) string {
	state, _, _ := unstructured.NestedString(instance.Object, "status", "state")
	return state
}

// mergeConditions keeps the stored order, and each time while its status holds.
// With keepOthers the stored conditions of other types stay, and with
// keepMessages kro's wording does while status and reason hold.
func mergeConditions(instance *unstructured.Unstructured, conditions []graph.Condition, keepOthers, keepMessages bool) []any {
	fresh := slices.Clone(conditions)
	merged := []any{}
	now := time.Now().UTC().Format(time.RFC3339)
	entry := func(c graph.Condition, since any) map[string]any {
		fields := map[string]any{
			"type": c.Type, "status": c.Status, "reason": c.Reason, "message": c.Message,
			"lastTransitionTime": since, "observedGeneration": instance.GetGeneration(),
		}
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == "" || value == nil })
		return fields
	}

	for _, stored := range storedConditions(instance.Object) {
		old := readCondition(stored)
		i := slices.IndexFunc(fresh, func(c graph.Condition) bool { return c.Type == old.Type })
		if i < 0 {
			if keepOthers {
				merged = append(merged, stored)
			}
			continue
		}
		c, since := fresh[i], stored["lastTransitionTime"]
		fresh = slices.Delete(fresh, i, i+1)
		ours := strings.HasPrefix(old.Message, waitingPrefix) || strings.HasPrefix(old.Message, failedPrefix)
		if c.Status != old.Status {
			since = now
		} else if keepMessages && !ours && c.Reason == old.Reason && stored["observedGeneration"] == instance.GetGeneration() {
			c.Message = old.Message
		}
		next := entry(c, since)
		if stored["message"] == "" && c.Message == "" {
			next["message"] = ""
		}
		merged = append(merged, next)
	}
	for _, c := range fresh {
		merged = append(merged, entry(c, now))
	}
	return merged
}

func (p *pass) writeStatus(ctx context.Context, w walked, out *outcome) error {
	p.instance = p.latest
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
		conditions := builtinConditions("Unknown", "UnderDeletion", conditionMessage(out))
		status["conditions"] = mergeConditions(p.instance, conditions, true, storedState(p.instance) == stateDeleting)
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
