package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// UnreadySince returns when the stored Ready condition stopped being True, or the zero time.
func UnreadySince(instance *unstructured.Unstructured) time.Time {
	if c, unready := assess.UnreadyCondition(instance.Object); unready {
		return c.Since
	}
	return time.Time{}
}

// WhyStale describes how the stored status lags behind the live objects, or returns "". status is what a pass would write.
// The stored status counts as current if reconcilers could disagree, or if a pass may have met an error that no read shows.
func WhyStale(a *assess.Assessment, status assess.Status, removal assess.Removal) string {
	instance := a.Instance.Object
	switch {
	case a.Phase != assess.Converging:
		return ""
	case instance.Object["status"] == nil:
		return "it has no status: nothing has reconciled it yet"
	}
	stale := func(why string) string {
		return "its status (" + a.Mask.Text(assess.DescribeStored(instance)) + ") is out of date: " + why
	}
	if object.IsForEarlierSpec(instance) {
		return stale("the spec has changed since")
	}
	if rgd := a.Instance.Compiled; rgd.IsMoving(instance) {
		return stale(fmt.Sprintf("it was written for revision %d, and the instance should be on revision %d", object.RecordedRevision(instance), rgd.PinnedRevision()))
	}
	unread := len(removal.Unread) > 0 || a.Walk.HasUnread()
	fresh := a.AsForecast(status, false)
	if unread || fresh == nil || a.Instance.Compiled.IsDraft() {
		return ""
	}
	wasReady := assess.StoredVerdict(instance) == api.StateReady
	isReady := assess.StoredVerdict(object.Wrap(map[string]any{"status": fresh})) == api.StateReady
	switch {
	case wasReady && !isReady:
		return stale("the instance is no longer ready")
	case !wasReady && isReady && len(a.Due()) == 0 && !removal.HasUnwanted():
		return stale("the instance is ready now")
	case !wasReady, len(a.Due()) > 0: // a repair would bring back the stored values
		return ""
	}
	var changed []string
	field.Leaves(fresh, func(at field.Path, value any) {
		stored, _ := slices.Concat(object.StatusPath, at).Get(instance.Object)
		if at[0].Key != "conditions" && object.Digest(stored) != object.Digest(value) {
			changed = append(changed, "status."+at[:1].String())
		}
	})
	if changed == nil {
		return ""
	}
	slices.Sort(changed)
	return stale(phrase.AndMore(changed[0], len(slices.Compact(changed))) + " has changed")
}

// A StoredFailure is a failure of the last pass, as recorded in the instance's conditions.
type StoredFailure struct {
	// Child is nil if the message does not identify a child.
	Child *assess.Child
	// Message is masked, and can be empty.
	Message string
}

// kro puts one of these prefixes before the server's error, and sometimes appends a remark.
var (
	kroApplyFailure = regexp.MustCompile(`^.*?(?:apply results contain errors|item\(s\) failed to apply|failed: apply "[^"]*"): `)
	kroRemark       = regexp.MustCompile(` \([a-z: ]*not ready\)$`)
)

// StoredFailures returns the failures of the last pass if it ran on the current generation and an apply is still due.
func StoredFailures(a *assess.Assessment) (failures []StoredFailure) {
	instance, due := a.Instance.Object, a.Due()
	trouble, _ := object.WorstCondition(instance.Object)
	wrapping := kroApplyFailure.FindString(trouble.Message)
	if len(due) == 0 || !object.IsReconciled(instance) || object.State(instance) != assess.StateError && wrapping == "" {
		return nil
	}
	message := kroRemark.ReplaceAllString(trouble.Message[len(wrapping):], "")
	for _, c := range due {
		failure, found := assess.FailureAt(trouble.Message, c.Ref())
		if !found && wrapping != "" {
			failure, found = refusalOf(c, message)
		}
		if found {
			failures = append(failures, StoredFailure{c, a.Mask.Text(failure)})
		}
	}
	if failures != nil {
		return failures
	}
	if named := slices.DeleteFunc(slices.Clone(due), func(c *assess.Child) bool { return !strings.Contains(wrapping, fmt.Sprintf("%q", c.Node().ID)) }); len(named) > 0 {
		due = named
	}
	if len(due) == 1 && wrapping != "" {
		return []StoredFailure{{due[0], a.Mask.Text(message)}}
	}
	return []StoredFailure{{Message: a.Mask.Text(trouble.Message)}}
}

// refusalOf finds the error that names a child among the server's errors for several applies.
func refusalOf(c *assess.Child, answers string) (string, bool) {
	kind, name := c.Kind(), c.Key.Name
	for answer := range strings.Lines(answers) {
		if strings.Contains(answer, fmt.Sprintf("(%s/%s; %s)", c.Key.Namespace, name, kind.GVK)) {
			return fault.Shorten(answer), true
		}
		for _, subject := range []string{fmt.Sprintf("%s %q is invalid: ", kind.GVK.GroupKind(), name), fmt.Sprintf("%s %q is ", kind.Resource().GroupResource(), name)} {
			if _, message, found := strings.Cut(answer, subject); found {
				return fault.Shorten(message), true
			}
		}
	}
	return "", false
}
