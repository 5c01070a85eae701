package object

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A Condition is an entry of status.conditions.
type Condition struct {
	Type, Status, Reason, Message string
	// Since is the lastTransitionTime, or zero if there is none.
	Since time.Time
}

func (c Condition) String() string {
	text := fmt.Sprintf("%s=%s", c.Type, c.Status)
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	if c.Message != "" {
		text += ": " + strings.Join(strings.Fields(c.Message), " ")
	}
	return text
}

// ConditionEntries returns the entries of status.conditions as they are stored.
func ConditionEntries(content map[string]any) []map[string]any {
	return MapsAt(content, "status", "conditions")
}

// HasCondition reports whether one of an object's conditions matches.
func HasCondition(obj *unstructured.Unstructured, matches func(Condition) bool) bool {
	return slices.ContainsFunc(ConditionEntries(obj.Object), func(entry map[string]any) bool { return matches(ReadCondition(entry)) })
}

// ReadCondition parses an entry returned by [ConditionEntries].
func ReadCondition(entry map[string]any) Condition {
	text := func(key string) string { return field.At[string](entry, key) }
	since, _ := time.Parse(time.RFC3339, text("lastTransitionTime"))
	return Condition{Type: text("type"), Status: text("status"), Reason: text("reason"), Message: text("message"), Since: since}
}

// unhealthyConditions lists the conventional conditions that report a problem, most severe first.
var unhealthyConditions = []string{
	"Failed=True", "FailureTarget=True", "Stalled=True", "ReplicaFailure=True", "Progressing=False",
	"Degraded=True", "Synced=False", "Ready=False", "Available=False",
}

// WorstCondition returns the most severe of an object's conditions that report a problem, if it has any.
func WorstCondition(content map[string]any) (worst Condition, found bool) {
	rank := len(unhealthyConditions)
	for _, entry := range ConditionEntries(content) {
		c := ReadCondition(entry)
		if i := slices.Index(unhealthyConditions, c.Type+"="+c.Status); i >= 0 && i < rank {
			worst, rank = c, i
		}
	}
	return worst, rank < len(unhealthyConditions)
}
