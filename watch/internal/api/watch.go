package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/compact"
)

// An Event is a change or a bookmark.
type Event struct {
	Type   watch.EventType
	Object map[string]any
}

// ResourceVersion returns the version from which to resume a watch after this event.
func (e Event) ResourceVersion() string {
	return (&unstructured.Unstructured{Object: e.Object}).GetResourceVersion()
}

// A Stream is a watch that the server has accepted.
type Stream struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	deadline *time.Timer
	body     io.ReadCloser
	events   *jsontext.Decoder
	decode   decodeFunc
}

// Watch opens a watch with bookmarks, and asks the server to close it after timeout.
func (c *Client) Watch(ctx context.Context, r Request, resourceVersion string, timeout time.Duration) (*Stream, error) {
	s := &Stream{}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.deadline = time.AfterFunc(defaultTimeout, func() { s.cancel(ErrSilent) })
	request := c.request(r, "PartialObjectMetadata").
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("timeoutSeconds", strconv.Itoa(int(timeout.Seconds())))
	setParam(request, "resourceVersion", resourceVersion)
	var err error
	if s.body, err = request.Stream(s.ctx); err != nil {
		s.Close()
		return nil, s.explain(err)
	}
	s.deadline.Reset(timeout + max(timeout/20, 2*time.Second))
	s.events, s.decode = jsontext.NewDecoder(s.body, compact.Lenient...), c.decodeFor(r)
	return s, nil
}

// Next blocks until the next event. It returns an ERROR event as an error, and ErrEnded when the server closes the watch.
func (s *Stream) Next() (Event, error) {
	var event Event
	err := readFields(s.events, func(name string) error {
		if name == "type" {
			return readInto(s.events, &event.Type)
		}
		text, err := s.events.ReadValue()
		if err == nil && name == "object" {
			event.Object, err = s.decode(text)
		}
		return err
	})
	if errors.Is(err, io.EOF) {
		return Event{}, ErrEnded
	} else if err != nil {
		return Event{}, s.explain(err)
	}
	switch event.Type {
	case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
		return event, nil
	case watch.Error:
		return Event{}, apierrors.FromObject(&unstructured.Unstructured{Object: event.Object})
	default:
		return Event{}, fmt.Errorf("got a watch event of type %q", event.Type)
	}
}

// Close ends the watch. It may be called more than once, and while Next is blocked.
func (s *Stream) Close() {
	s.deadline.Stop()
	s.cancel(nil)
	if s.body != nil {
		_ = s.body.Close()
	}
}

func (s *Stream) explain(err error) error {
	if errors.Is(context.Cause(s.ctx), ErrSilent) {
		return ErrSilent
	}
	return err
}
