package assess

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// reasonReported means that the instance's reconciler reports an error or a wait in the stored status.
const reasonReported = "Reported"

// Reported returns the error or the wait that a converging instance's stored status reports for its current generation. A reconciler
// can meet what no read shows, such as a missing permission, so its report holds unless that reconciler is known to be gone.
func (a *Assessment) Reported() (o Obstacle, found bool) {
	if a.Phase != Converging || a.Instance.Existence != InCluster {
		return o, false
	}
	if HasOurMessage(a.Instance.Object) {
		return a.reportOf(a.Instance.Object, "its reconciler")
	}
	return a.reportOf(a.Instance.Object, "kro")
}

func (a *Assessment) reportOf(instance *unstructured.Unstructured, reporter string) (o Obstacle, found bool) {
	state := StoredVerdict(instance)
	if state == api.StateReady || object.State(instance) == "" || object.IsForEarlierSpec(instance) {
		return o, false
	}
	o = Obstacle{Type: api.EventWait, Reason: reasonReported}
	if state == api.StateFailed {
		o.Type = api.EventError
	}
	o.Message = strings.TrimSuffix(reporter+" reports "+a.Mask.Text(DescribeStored(instance))+": "+a.Quote(StoredMessage(instance)), ": ")
	o.cause = numbers.ReplaceAllString(o.Message, "")
	return o, true
}

// ReportsDiffer reports whether [Assessment.Reported] may give different answers for two states of an instance.
func ReportsDiffer(a, b *unstructured.Unstructured) bool {
	isReady := StoredVerdict(a) == api.StateReady && StoredVerdict(b) == api.StateReady
	return !isReady && (DescribeStored(a) != DescribeStored(b) || StoredMessage(a) != StoredMessage(b) || object.IsReconciled(a) != object.IsReconciled(b))
}

// DescribeStored summarizes the stored status, for example as "IN_PROGRESS, Ready=False".
func DescribeStored(instance *unstructured.Unstructured) string {
	if c, unready := UnreadyCondition(instance.Object); unready {
		return strings.TrimPrefix(object.State(instance)+", "+c.Type+"="+c.Status, ", ")
	}
	return object.State(instance)
}

// StoredMessage returns the message of the stored condition that says why an instance is not ready. It is not masked.
func StoredMessage(instance *unstructured.Unstructured) string {
	if c, unready := UnreadyCondition(instance.Object); unready && c.Message != "" {
		return c.Message
	}
	c, _ := firstCondition(instance.Object, func(entry map[string]any) bool { return entry["status"] != "True" && messageOf(entry) != "" })
	return c.Message
}

// HasOurMessage reports whether this plugin, and not kro, wrote why an instance is not ready.
func HasOurMessage(instance *unstructured.Unstructured) bool {
	return slices.ContainsFunc(object.ConditionEntries(instance.Object), func(entry map[string]any) bool { return isOurMessage(messageOf(entry)) })
}
