package assess

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Our condition messages start with one of these prefixes. Any other message is kro's, and is kept while it is still true.
const (
	waitingPrefix = "waiting on "
	failedPrefix  = "failed at "
)

func isOurMessage(message string) bool {
	return strings.HasPrefix(message, waitingPrefix) || strings.HasPrefix(message, failedPrefix)
}

// maxMessage limits the bytes in a condition message, so that a long error does not bloat the instance.
const maxMessage = 2048

// stateAndConditions returns the status.state and the built-in conditions of an instance with these obstacles.
func stateAndConditions(obstacles Obstacles) (state string, conditions []graph.Condition) {
	if len(obstacles) == 0 {
		return StateActive, builtinConditions("True", "AllResourcesReady", "all resources are created and ready")
	}
	state, reason := StateInProgress, reasonNotReady
	if obstacles.Failed() {
		state = StateError
	} else if slices.ContainsFunc(obstacles, func(o Obstacle) bool { return o.Reason == reasonResourceDeleting }) {
		reason = reasonResourceDeleting
	}
	return state, builtinConditions("False", reason, conditionMessage(obstacles))
}

func conditionMessage(obstacles Obstacles) string {
	message := waitingPrefix + obstacles.Summary()
	if obstacles.Failed() {
		message = failedPrefix + obstacles.Summary()
	}
	return strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
}

var otherObstacles = regexp.MustCompile(` \(and \d+ more\)$`)

// FailureAt extracts the failure of one object from a stored condition message. Only the pass that
// wrote the message saw the server's error, and the message is the only place where it is kept.
func FailureAt(message string, ref api.ObjectRef) (failure string, found bool) {
	failure, found = strings.CutPrefix(message, failedPrefix+ref.String()+": ")
	return otherObstacles.ReplaceAllString(failure, ""), found
}

// LastFailure returns the condition message in which a pass recorded a failure, or "" if there is none.
func LastFailure(instance *unstructured.Unstructured) string {
	c, _ := firstCondition(instance.Object, func(entry map[string]any) bool { return strings.HasPrefix(messageOf(entry), failedPrefix) })
	return c.Message
}

func messageOf(entry map[string]any) string {
	message, _ := entry["message"].(string)
	return message
}

func builtinConditions(status, reason, message string) []graph.Condition {
	resources := graph.Condition{Type: "ResourcesReady", Status: status, Reason: reason, Message: message}
	ready := graph.Condition{Type: "Ready", Status: status, Reason: reason, Message: message}
	if status == "True" {
		ready.Reason, ready.Message = "Ready", ""
	}
	return []graph.Condition{
		{Type: "InstanceManaged", Status: "True", Reason: "Managed", Message: "instance is properly managed with finalizers and labels"},
		{Type: "GraphResolved", Status: "True", Reason: "Resolved", Message: "runtime graph created and all resources resolved"},
		resources,
		ready,
	}
}

// A conditionUpdate holds new conditions, and the rules for merging them into the stored conditions.
type conditionUpdate struct {
	conditions []graph.Condition
	// authored is set if the RGD defines the conditions. Their empty fields are then omitted.
	authored bool
	// keepOthers keeps the stored conditions of other types.
	keepOthers bool
	// A condition that equals one in builtin keeps kro's message as long as its status, its reason and state are unchanged.
	builtin []graph.Condition
	state   string
}

// mergedInto returns the merged conditions in their stored order. A lastTransitionTime changes only with the status.
func (u conditionUpdate) mergedInto(instance *unstructured.Unstructured) []any {
	fresh := slices.Clone(u.conditions)
	merged := []any{}
	now := time.Now().UTC().Format(time.RFC3339)
	entry := func(c graph.Condition, since any) map[string]any {
		fields := map[string]any{
			"type": c.Type, "status": c.Status, "reason": c.Reason, "message": c.Message,
			"lastTransitionTime": since, "observedGeneration": instance.GetGeneration(),
		}
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil || value == "" && u.authored })
		return fields
	}

	for _, stored := range object.ConditionEntries(instance.Object) {
		old := object.ReadCondition(stored)
		i := slices.IndexFunc(fresh, func(c graph.Condition) bool { return c.Type == old.Type })
		if i < 0 {
			if u.keepOthers {
				merged = append(merged, stored)
			}
			continue
		}
		c, since := fresh[i], stored["lastTransitionTime"]
		fresh = slices.Delete(fresh, i, i+1)
		keepMessage := !isOurMessage(old.Message) && slices.Contains(u.builtin, c) && object.State(instance) == u.state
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
