package cluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditPolicy     = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: None
    users: [system:apiserver]
  - level: Metadata
`
)

// A Request is one request that the API server received.
type Request struct {
	Time      time.Time
	User      string
	UserAgent string
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete.
	Verb string
	URI  string
	// Resource is empty for discovery, OpenAPI and health checks.
	Group, Resource, Subresource, Namespace, Name string
	DryRun                                        bool
	// Code is the status of the response, or 0 if there has been none.
	Code int
	// Done is false while the request is open, as a watch is.
	Done bool
}

// IsRead reports whether the request was an HTTP GET.
func (r Request) IsRead() bool {
	return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch"
}

// IsWrite reports whether the request asked for a change. A dry run and a review of rights or identity do not.
func (r Request) IsWrite() bool {
	return !r.IsRead() && !r.DryRun && r.Resource != "subjectaccessreviews" && r.Resource != "selfsubjectreviews"
}

// String returns the verb, the URI and the status.
func (r Request) String() string {
	return fmt.Sprintf("%s %s %d", r.Verb, r.URI, r.Code)
}

// Requests returns, in order of arrival, every request so far but the API
// server's own. A request is listed before it is served, so none that has been
// answered is missing; its Code and Done may lag.
func (c *Cluster) Requests() ([]Request, error) {
	if c.AuditLog == "" {
		return nil, errors.New("the cluster was started without an audit log")
	}
	return c.audit.read(c.AuditLog)
}

// An auditReader follows the log, and folds the stages of a request into one.
type auditReader struct {
	mu       sync.Mutex
	offset   int64
	requests []Request
	open     map[string]int // audit ID to index in requests
}

type auditEvent struct {
	AuditID, Stage, RequestURI, Verb, UserAgent string
	RequestReceivedTimestamp                    time.Time

	User           struct{ Username string }
	ObjectRef      struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

func (a *auditReader) read(path string) ([]Request, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return slices.Clone(a.requests), nil
		}
		var event auditEvent
		if err == nil {
			err = json.Unmarshal(line, &event)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, byte %d: %w", path, a.offset, err)
		}
		a.offset += int64(len(line))
		a.add(&event)
	}
}

func (a *auditReader) add(event *auditEvent) {
	request := event.request()
	i, known := a.open[event.AuditID]
	if known {
		a.requests[i] = request
	} else {
		i, a.requests = len(a.requests), append(a.requests, request)
	}
	if a.open == nil {
		a.open = map[string]int{}
	}
	a.open[event.AuditID] = i
	if request.Done {
		delete(a.open, event.AuditID)
	}
}

func (e *auditEvent) request() Request {
	uri, err := url.ParseRequestURI(e.RequestURI)
	return Request{
		Time:        e.RequestReceivedTimestamp,
		User:        e.User.Username,
		UserAgent:   e.UserAgent,
		Verb:        e.Verb,
		URI:         e.RequestURI,
		Group:       e.ObjectRef.APIGroup,
		Resource:    e.ObjectRef.Resource,
		Subresource: e.ObjectRef.Subresource,
		Namespace:   e.ObjectRef.Namespace,
		Name:        e.ObjectRef.Name,
		DryRun:      err == nil && uri.Query().Has("dryRun"),
		Code:        e.ResponseStatus.Code,
		Done:        e.Stage == "ResponseComplete" || e.Stage == "Panic",
	}
}
