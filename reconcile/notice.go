package reconcile

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A noticeFormatter turns the informers' notices into events. It is not safe for concurrent use.
type noticeFormatter struct {
	// loggedOut is set if the current outage is a failed login rather than an unreachable server.
	loggedOut bool
}

func (w *noticeFormatter) event(notice watch.Notice, m mask.Mask) (event api.Event, ok bool) {
	event = api.Event{Resource: notice.Resource.GroupResource().String(), Message: describeScope(notice)}
	switch notice.Type {
	case watch.Started:
		event.Type, event.Reason = api.EventWatch, "Started"
	case watch.Stopped:
		event.Type, event.Reason = api.EventUnwatch, "Stopped"
	case watch.Disconnected:
		event = api.Event{Type: api.EventConnection, Reason: "Lost", Message: "lost: " + fault.Describe(notice.Err) + "; reconnecting"}
		if w.loggedOut = fault.IsLoginFailure(notice.Err); w.loggedOut {
			event.Reason, event.Message = "LoginFailed", fault.Describe(notice.Err)+"; will retry"
		}
	case watch.Reconnected:
		event = api.Event{Type: api.EventConnection, Reason: "Restored", Message: "the API server is reachable again"}
		if w.loggedOut {
			event.Message = "the login works again"
		}
	default:
		optional := notice.Resource == definition.CRDResource || notice.Resource == definition.RGDResource ||
			notice.Resource == definition.RevisionResource || notice.Resource == cluster.LeaseResource || notice.Resource == cluster.PodResource
		// The supervisor reports what a 404 means. Whatever needs an optional resource reports a missing right itself.
		if apierrors.IsNotFound(notice.Err) || optional && apierrors.IsForbidden(notice.Err) {
			return event, false
		}
		failure := assess.Failure(notice.Err, m)
		event.Type, event.Reason, event.Message = api.EventError, failure.Reason, failure.Message+"; will retry"
	}
	return event, true
}

func describeScope(notice watch.Notice) string {
	scope := "cluster-wide"
	if notice.Namespace != "" {
		scope = "namespace " + notice.Namespace
	}
	if notice.Name != "" {
		scope += ", name " + notice.Name
	}
	return scope
}
