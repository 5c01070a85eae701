package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

const reasonResourceDeleting = "ResourceDeleting"

// An obstacle is a root cause of an instance not being ready. Rows, conditions,
// plans and trees all word it from here.
type obstacle struct {
	// kind is EventWait, EventError or EventConflict.
	kind    EventType
	reason  string
	node    string
	object  ObjectRef
	message string
	// cause, if set, identifies the obstacle while its message follows live values.
	cause string
	// retry is set where trying again may help, and no event will tell us when.
	retry bool
	// shown is set if another row has told of it, and drift if it is only a
	// repair that is due, which leaves a ready instance ready.
	shown, drift bool
}

func (o obstacle) failed() bool { return o.kind != EventWait }

func (o obstacle) String() string {
	switch {
	case o.object.Name != "":
		return o.object.String() + ": " + o.message
	case o.node != "":
		return o.node + ": " + o.message
	}
	return o.message
}

// failure words an error. Redact removes the secrets that a server can quote.
func failure(err error, redact func(string) string) obstacle {
	o := obstacle{kind: EventError, reason: "RequestFailed", message: redact(fault.Describe(err)), retry: true}
	_, isTaken := errors.AsType[takenError](err)
	_, isTwin := errors.AsType[twinError](err)
	_, isCached := errors.AsType[cacheError](err)
	switch {
	case errors.Is(err, errTerminating):
		o.kind, o.reason, o.retry = EventWait, reasonResourceDeleting, false
	case isTaken:
		o.kind, o.reason, o.retry = EventConflict, "OwnedByOther", false
	case isTwin:
		o.kind, o.reason, o.retry = EventConflict, "DeclaredTwice", false
	case fault.IsPermanent(err):
		o.reason, o.retry = "Refused", false
	case apierrors.IsForbidden(err):
		o.reason = "Forbidden"
	}
	if isCached { // the informer retries, and wakes us
		o.retry = false
	}
	return o
}

// obstacles returns the root causes in a walk, at most a few for each node.
func (w walked) obstacles(redact func(string) string) []obstacle {
	var all []obstacle
	for _, node := range w.Nodes {
		if node.HeldBy == "" && node.BlockedBy == "" {
			all = append(all, fold(w.obstaclesOf(node, redact))...)
		}
	}
	return all
}

// fold keeps the first obstacle of each reason, and counts the others.
func fold(obstacles []obstacle) []obstacle {
	var folded []obstacle
	counts := map[string]int{}
	for _, o := range obstacles {
		if counts[o.reason]++; counts[o.reason] == 1 {
			folded = append(folded, o)
		}
	}
	for i, o := range folded {
		folded[i].message = andMore(o.message, counts[o.reason])
	}
	return folded
}

func (w walked) obstaclesOf(node graph.NodeResult, redact func(string) string) []obstacle {
	whole := obstacle{kind: EventWait, node: node.Node.ID, object: refToKind(node.Node.Kind), message: node.Why}
	var found []obstacle
	for _, member := range node.Members {
		if o, blocked := w.obstacleOf(node, member, redact); blocked {
			found = append(found, o)
		}
	}
	switch {
	case node.State == graph.Broken:
		whole.kind, whole.reason = EventError, "ExpressionFailed"
	case w.unread[node.Node.ID] != nil:
		unread := failure(w.unread[node.Node.ID], redact)
		unread.node, unread.object = whole.node, whole.object
		whole = unread
	case node.State == graph.Pending:
		whole.reason = "DataPending"
	case node.State == graph.NotReady && len(found) == 0 && node.Node.External:
		whole.reason = "ReferenceMissing"
	default:
		return found
	}
	return []obstacle{whole}
}

func (w walked) obstacleOf(node graph.NodeResult, member graph.Member, redact func(string) string) (o obstacle, blocked bool) {
	object := wrap(member.Child.Object)
	if node.Node.External {
		object = wrap(member.Observed.Object)
	}
	switch err := member.Observed.Err; {
	case object.Object == nil:
		return o, false
	case errors.Is(err, errTerminating):
		o = failure(err, redact)
		o.message = describeDeletion(w.findings[keyOf(object)].live)
	case err != nil:
		o = failure(err, redact)
	case member.Ready || node.State != graph.NotReady || node.Undecided:
		return o, false
	default:
		o = obstacle{kind: EventWait, reason: "NotReady", message: member.Why, cause: node.Path.String()}
		if o.message == "" {
			o.message = node.Why
		}
		if trouble, found := ownTrouble(member.Observed.Object); found {
			o.message += "; " + redact(trouble.String())
			if trouble.Type != "Available" { // it comes and goes in every rollout
				o.cause += trouble.Type + trouble.Reason
			}
		}
	}
	o.node, o.object = node.Node.ID, refTo(object)
	return o, true
}

func describeDeletion(object *unstructured.Unstructured) string {
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		return "being deleted, held by the finalizer " + strings.Join(finalizers, ", ")
	}
	return "being deleted"
}

// A condition is an entry of status.conditions.
type condition graph.Condition

func (c condition) String() string {
	text := fmt.Sprintf("%s=%s", c.Type, c.Status)
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	if c.Message != "" {
		text += ": " + strings.Join(strings.Fields(c.Message), " ")
	}
	return text
}

// storedConditions returns the entries of an object's status.conditions.
func storedConditions(object map[string]any) []map[string]any {
	value, _ := field.Keys("status", "conditions").Get(object)
	list, _ := value.([]any)
	var entries []map[string]any
	for _, item := range list {
		if entry, ok := item.(map[string]any); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

func readCondition(entry map[string]any) condition {
	text := func(key string) string {
		value, _ := entry[key].(string)
		return value
	}
	return condition{Type: text("type"), Status: text("status"), Reason: text("reason"), Message: text("message")}
}

// troubles lists the conventional ways for an object to say that it is unwell, the gravest first.
var troubles = []string{
	"Failed=True", "FailureTarget=True", "Stalled=True", "ReplicaFailure=True", "Progressing=False",
	"Degraded=True", "Synced=False", "Ready=False", "Available=False",
}

// ownTrouble returns the condition by which an object says that it is unwell.
func ownTrouble(object map[string]any) (worst condition, found bool) {
	rank := len(troubles)
	for _, entry := range storedConditions(object) {
		c := readCondition(entry)
		if i := slices.Index(troubles, c.Type+"="+c.Status); i >= 0 && i < rank {
			worst, rank = c, i
		}
	}
	return worst, rank < len(troubles)
}
