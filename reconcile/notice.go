package reconcile

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// reportNotice turns news of the informers into a row.
func (r *run) reportNotice(notice watch.Notice) {
	event := Event{Resource: notice.Resource.GroupResource().String(), Message: describeScope(notice)}
	switch notice.Type {
	case watch.Started:
		event.Type, event.Reason = EventWatch, "Started"
	case watch.Stopped:
		event.Type, event.Reason = EventUnwatch, "Stopped"
	case watch.Disconnected:
		event = Event{Type: EventConnection, Reason: "Lost", Message: "lost: " + fault.Describe(notice.Err) + "; reconnecting"}
	case watch.Reconnected:
		event = Event{Type: EventConnection, Reason: "Restored", Message: "the API server is back"}
	default:
		optional := notice.Resource == crdResource || notice.Resource == definitionResource ||
			notice.Resource == revisionResource || notice.Resource == leaseResource
		// A kind that has gone gets a Wait row, and the supervisor can do without its sources.
		if apierrors.IsNotFound(notice.Err) || optional && apierrors.IsForbidden(notice.Err) {
			return
		}
		event.Type, event.Reason = EventError, failure(notice.Err, keepText).reason
		event.Message = fault.Describe(notice.Err) + "; will retry"
	}
	r.stream.emit(event)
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
