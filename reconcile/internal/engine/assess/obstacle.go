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
	// ReasonFinalizer marks the obstacle of a teardown that waits for a member to go.
	ReasonFinalizer = "Finalizer"
	// ReasonPruneHeld marks a member that is due to go, and is kept back.
	ReasonPruneHeld = "PruneHeld"
	// ReasonNewer marks a definition or an instance that is newer than this plugin.
	ReasonNewer = "NewerThanPlugin"

	reasonKindMissing      = "KindMissing"
	reasonNotReady         = "NotReady"
	reasonResourceDeleting = "ResourceDeleting"
	reasonExpressionFailed = "ExpressionFailed"
)

// Retry says how to try again, where that may help and no event will tell us when.
type Retry int

// The manners of retrying, the most eager last.
const (
	// NoRetry: an event ends the obstacle.
	NoRetry Retry = iota
	// RetryQuietly: it stands until someone changes the cluster, so a try is no news.
	RetryQuietly
	// RetrySoon: it may well have passed in a moment.
	RetrySoon
	// RetryPatiently: it may be that a new CRD has yet to reach the server.
	RetryPatiently
)

// An Obstacle is a root cause of an instance not being ready. Rows, conditions,
// plans and trees all word it from here.
type Obstacle struct {
	// Type is EventWait, EventError or EventConflict.
	Type    api.EventType
	Reason  string
	Node    string
	Object  api.ObjectRef
	Message string
	Retry   Retry
	// State, if set, is that of the node. It can say more than Type: drifted, or not visible.
	State api.State

	// cause, if set, stays the same while Message follows live values.
	cause string
}

// Failed tells a failure from a wait.
func (o Obstacle) Failed() bool { return o.Type != api.EventWait }

// Identity is the same for as long as the obstacle is no news.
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

// Failure classifies an error.
func Failure(err error, m mask.Mask) Obstacle {
	o := Obstacle{Type: api.EventError, Reason: "RequestFailed", Message: m.Error(err), Retry: RetrySoon}
	_, isTaken := errors.AsType[takenError](err)
	_, isTwin := errors.AsType[twinError](err)
	switch {
	case errors.Is(err, errTerminating):
		o.Type, o.Reason, o.Retry = api.EventWait, reasonResourceDeleting, NoRetry
	case IsKindMissing(err):
		o.Type, o.Reason, o.Retry = api.EventWait, reasonKindMissing, NoRetry
	case isTaken:
		o.Type, o.Reason, o.Retry = api.EventConflict, "OwnedByOther", NoRetry
	case errors.Is(err, errWouldBeKros):
		o.Type, o.Reason, o.Retry = api.EventConflict, "NotAdopted", NoRetry
	case isTwin:
		o.Type, o.Reason, o.Retry = api.EventConflict, "DeclaredTwice", NoRetry
	case fault.IsDenial(err): // a quota's figures move
		o.Reason, o.Retry, o.cause = "Refused", RetryQuietly, numbers.ReplaceAllString(o.Message, "")
	case fault.IsPermanent(err):
		o.Reason, o.Retry = "Refused", NoRetry
	case apierrors.IsForbidden(err):
		o.Reason = "Forbidden"
	case fault.IsLoginFailure(err):
		o.Reason = "LoginFailed"
	case fault.IsUnrouted(err):
		o.Retry = RetryPatiently
	}
	if _, isCached := errors.AsType[CacheError](err); isCached {
		o.Retry = NoRetry
	}
	return o
}

// IsKindMissing reports whether a node could not be read as the cluster does not serve its kind.
func IsKindMissing(err error) bool {
	_, missing := errors.AsType[definition.MissingKindError](err)
	return missing
}

// Obstacles is all that keeps an instance from being ready. With none, it is.
type Obstacles []Obstacle

// Failed reports whether one is a failure.
func (all Obstacles) Failed() bool { return slices.ContainsFunc(all, Obstacle.Failed) }

// Retry returns the most eager manner that one asks for.
func (all Obstacles) Retry() (most Retry) {
	for _, o := range all {
		most = max(most, o.Retry)
	}
	return most
}

// Summary words them in one line, a failure before a wait. There must be one.
func (all Obstacles) Summary() string {
	return phrase.AndMore(all[max(slices.IndexFunc(all, Obstacle.Failed), 0)].String(), len(all))
}

// folded keeps the first obstacle of each reason, and counts the others.
func (all Obstacles) folded() Obstacles {
	var folded Obstacles
	counts := map[string]int{}
	for _, o := range all {
		counts[o.Reason]++
		if i := slices.IndexFunc(folded, func(first Obstacle) bool { return first.Reason == o.Reason }); i >= 0 {
			folded[i].Retry = max(folded[i].Retry, o.Retry)
		} else {
			folded = append(folded, o)
		}
	}
	for i, o := range folded {
		folded[i].Message = phrase.AndMore(o.Message, counts[o.Reason])
	}
	return folded
}

// Obstacles returns the root causes in a walk, at most a few for each node.
func (w *Walk) Obstacles(m mask.Mask) Obstacles {
	var all Obstacles
	for _, node := range w.Nodes {
		if node.HeldBy == "" && node.BlockedBy == "" {
			all = append(all, w.obstaclesIn(node, m).folded()...)
		}
	}
	return all
}

// obstaclesAhead returns those that a speculative walk has found behind a node that holds them.
func (w *Walk) obstaclesAhead(m mask.Mask) Obstacles {
	var all Obstacles
	for _, node := range w.Nodes {
		if node.HeldBy != "" && node.BlockedBy == "" {
			all = append(all, w.obstaclesIn(node, m).folded()...)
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
			if trouble.Type != "Available" { // it comes and goes in every rollout
				o.cause += trouble.Type + trouble.Reason
			}
		}
	}
	o.Node, o.Object = node.Node.ID, object.Ref(obj)
	return o, true
}
