package assess

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

const (
	// ReasonFinalizer means that a teardown is waiting for a terminating member to be gone.
	ReasonFinalizer = "Finalizer"
	// ReasonPruneHeld means that the pruning of a member is held back.
	ReasonPruneHeld = "PruneHeld"
	// ReasonForbidden means that the user lacks a right.
	ReasonForbidden = "Forbidden"
	// ReasonRequestFailed means that a request failed for no lasting reason.
	ReasonRequestFailed = "RequestFailed"
	// ReasonNewer marks a definition or an instance that is newer than this plugin.
	ReasonNewer = "NewerThanPlugin"

	reasonKindMissing      = "KindMissing"
	reasonNotReady         = "NotReady"
	reasonResourceDeleting = "ResourceDeleting"
	reasonExpressionFailed = "ExpressionFailed"
)

// Retry says how to retry when a retry may help and no watch event will trigger it.
type Retry int

// The retry policies. When a pass has several obstacles, the highest value wins.
const (
	// NoRetry means that a watch event will arrive when the obstacle ends.
	NoRetry Retry = iota
	// RetryQuietly means that the obstacle lasts until someone changes the cluster, so retries are not reported.
	RetryQuietly
	// RetrySoon means that the error is probably transient.
	RetrySoon
	// RetryPatiently means that the server may not be serving a new CRD yet.
	RetryPatiently
)

// An Obstacle is a root cause of an instance not being ready. Events, conditions, plans and trees are all built from it.
type Obstacle struct {
	// Type is EventWait, EventError or EventConflict, or EventDegraded in a [Finding].
	Type    api.EventType
	Reason  string
	Node    string
	Object  api.ObjectRef
	Message string
	Retry   Retry
	// State, if set, is the node's state. It can be more specific than Type, such as drifted or not visible.
	State api.State

	// cause, if set, identifies the obstacle while live values in Message change.
	cause string
}

// Failed reports whether the obstacle is a failure, as opposed to a wait.
func (o Obstacle) Failed() bool { return o.Type != api.EventWait }

// IsTransient reports whether another attempt may get past the obstacle, without anyone changing the cluster.
func (o Obstacle) IsTransient() bool {
	return o.Retry >= RetrySoon && o.Reason != ReasonForbidden || o.Reason == ReasonRequestFailed
}

// Identity returns a key that stays the same as long as the obstacle does not need to be reported again.
func (o Obstacle) Identity() string {
	if o.cause != "" {
		return o.Node + o.cause
	}
	return o.String()
}

func (o Obstacle) String() string {
	switch {
	case o.Object.Name != "":
		return o.Object.String() + ": " + o.Message
	case o.Node != "":
		return o.Node + ": " + o.Message
	}
	return o.Message
}

var numbers = regexp.MustCompile(`\d+`)

// Failure returns the obstacle for an error, with its reason and retry policy, and with a masked message.
func Failure(err error, m mask.Mask) Obstacle {
	o := Obstacle{Type: api.EventError, Reason: ReasonRequestFailed, Message: m.Error(err), Retry: RetrySoon}
	guarded, isGuarded := errors.AsType[guardError](err)
	switch {
	case errors.Is(err, errTerminating):
		o.Type, o.Reason, o.Retry = api.EventWait, reasonResourceDeleting, NoRetry
	case IsKindMissing(err):
		o.Type, o.Reason, o.Retry = api.EventWait, reasonKindMissing, NoRetry
	case isError[ownedByOtherError](err):
		o.Type, o.Reason, o.Retry = api.EventConflict, "OwnedByOther", NoRetry
	case isGuarded:
		o.Type, o.Reason, o.Retry = guarded.eventType, guarded.reason, NoRetry
	case isError[duplicateError](err):
		o.Type, o.Reason, o.Retry = api.EventConflict, "DeclaredTwice", NoRetry
	case fault.IsDenial(err): // the numbers in a quota error keep changing
		o.Reason, o.Retry, o.cause = "Refused", RetryQuietly, numbers.ReplaceAllString(o.Message, "")
	case fault.IsPermanent(err):
		o.Reason, o.Retry = "Refused", NoRetry
	case apierrors.IsForbidden(err):
		o.Reason = ReasonForbidden
	case fault.IsLoginFailure(err):
		o.Reason = "LoginFailed"
	case fault.IsUnrouted(err):
		o.Retry = RetryPatiently
	}
	if isError[CacheError](err) {
		o.Retry = NoRetry
	}
	return o
}

// IsKindMissing reports whether err means that the cluster does not serve a node's kind.
func IsKindMissing(err error) bool { return isError[definition.MissingKindError](err) }

func isError[E error](err error) bool {
	_, is := errors.AsType[E](err)
	return is
}

// Obstacles holds everything that keeps an instance from being ready. An instance without obstacles is ready.
type Obstacles []Obstacle

// Failed reports whether any obstacle is a failure.
func (all Obstacles) Failed() bool { return slices.ContainsFunc(all, Obstacle.Failed) }

// Retry returns the highest retry policy among the obstacles.
func (all Obstacles) Retry() (most Retry) {
	for _, o := range all {
		most = max(most, o.Retry)
	}
	return most
}

// Summary describes the first failure, or else the first wait, and counts the rest. It panics if there are no obstacles.
func (all Obstacles) Summary() string {
	return phrase.AndMore(all[max(slices.IndexFunc(all, Obstacle.Failed), 0)].String(), len(all))
}

// groupedByReason keeps the first obstacle of each reason, and adds a count of the others to its message.
func (all Obstacles) groupedByReason() Obstacles {
	var grouped Obstacles
	counts := map[string]int{}
	for _, o := range all {
		counts[o.Reason]++
		if i := slices.IndexFunc(grouped, func(first Obstacle) bool { return first.Reason == o.Reason }); i >= 0 {
			grouped[i].Retry = max(grouped[i].Retry, o.Retry)
		} else {
			grouped = append(grouped, o)
		}
	}
	for i, o := range grouped {
		grouped[i].Message = phrase.AndMore(o.Message, counts[o.Reason])
	}
	return grouped
}

// Obstacles returns the root causes in a walk, at most a few for each node.
func (w *Walk) Obstacles(m mask.Mask) Obstacles { return w.obstacles(m, false) }

// obstacles returns the obstacles of the nodes that a pass reaches or, with held, of the nodes that only speculation reaches.
func (w *Walk) obstacles(m mask.Mask, held bool) (all Obstacles) {
	for _, node := range w.Nodes {
		if (node.HeldBy != "") == held && node.BlockedBy == "" {
			all = append(all, w.obstaclesIn(node, m).groupedByReason()...)
		}
	}
	return all
}

func (w *Walk) obstaclesIn(node graph.NodeResult, m mask.Mask) Obstacles {
	var found Obstacles
	for _, outcome := range node.Outcomes {
		if o, blocked := w.ObstacleAt(node, outcome, m); blocked {
			found = append(found, o)
		}
	}
	whole := Obstacle{Type: api.EventWait, Message: node.Why}
	switch err := w.unread[node.Node.ID]; {
	case node.State == graph.Broken:
		whole.Type, whole.Reason = api.EventError, reasonExpressionFailed
	case err != nil:
		whole = Failure(err, m)
	case node.State == graph.Pending:
		whole.Reason = "DataPending"
	case node.State == graph.NotReady && len(found) == 0 && node.Node.External:
		whole.Reason = "ReferenceMissing"
	default:
		return found
	}
	whole.Node, whole.Object = node.Node.ID, object.KindRef(node.Node.Kind.GVK)
	return Obstacles{whole}
}

// ObstacleAt returns what keeps one of a node's objects from being ready, if anything does.
func (w *Walk) ObstacleAt(node graph.NodeResult, outcome graph.Outcome, m mask.Mask) (o Obstacle, blocked bool) {
	obj := object.Wrap(outcome.Child.Object)
	if node.Node.External {
		obj = object.Wrap(outcome.Observed.Object)
	}
	switch err := outcome.Observed.Err; {
	case obj.Object == nil:
		return o, false
	case errors.Is(err, errTerminating):
		o = Failure(err, m)
		o.Message = object.DescribeDeletion(w.ChildOf(outcome).Live)
	case err != nil:
		o = Failure(err, m)
	case outcome.Ready || node.State != graph.NotReady || node.Undecided:
		return o, false
	default:
		o = Obstacle{Type: api.EventWait, Reason: reasonNotReady, Message: cmp.Or(outcome.Why, node.Why), cause: node.Path.String()}
		if trouble, found := object.WorstCondition(outcome.Observed.Object); found {
			o.Message += "; " + m.Text(trouble.String())
			if trouble.Type != "Available" { // Available flips during every rollout
				o.cause += trouble.Type + trouble.Reason
			}
		}
	}
	o.Node, o.Object = node.Node.ID, object.Ref(obj)
	return o, true
}
