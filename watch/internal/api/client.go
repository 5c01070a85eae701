// Package api lists and watches resources. Unlike the dynamic client, it never retries or hides a broken stream, and it decodes
// each object once, as it arrives.
package api

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/compact"
)

// defaultTimeout is a little longer than the server's own limit for a request.
const defaultTimeout = 70 * time.Second

var (
	// ErrEnded means that the server closed a watch normally.
	ErrEnded = errors.New("the watch has ended")
	// ErrSilent means that a watch stayed open past the timeout at which the server should have closed it.
	ErrSilent = errors.New("the API server has gone silent")
)

// A Client has connections of its own, and is safe for concurrent use.
type Client struct {
	rest    *rest.RESTClient
	http    *http.Client
	dialer  *connrotation.Dialer
	timeout time.Duration
	decoder *compact.Decoder
}

// NewClient returns a Client. It sends no request. Wrap may be nil.
func NewClient(config *rest.Config, decoder *compact.Decoder, wrap func(http.RoundTripper) http.RoundTripper) (*Client, error) {
	config = dynamic.ConfigFor(config)
	c := &Client{timeout: defaultTimeout, decoder: decoder}
	if config.Timeout > 0 {
		c.timeout = config.Timeout
	}
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	c.dialer = connrotation.NewDialer(dial)
	config.Dial, config.Timeout, config.GroupVersion = c.dialer.DialContext, 0, nil

	var err error
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	if wrap != nil {
		c.http = &http.Client{Transport: wrap(c.http.Transport)}
	}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	return c, nil
}

// Disconnect closes every connection, and abandons those that are being dialled. The next request opens a new connection.
func (c *Client) Disconnect() {
	utilnet.CloseIdleConnectionsFor(c.http.Transport)
	c.dialer.CloseAll()
}

// Ready returns nil if the server's /readyz succeeds.
func (c *Client) Ready(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := c.get().AbsPath("/readyz").Stream(ctx)
	if err != nil {
		return err
	}
	discard(body)
	return nil
}

// A Request selects objects.
type Request struct {
	Resource      schema.GroupVersionResource
	Namespace     string
	LabelSelector string
	FieldSelector string
	// MetadataOnly asks for PartialObjectMetadata. A server may send more.
	MetadataOnly bool
	// VersionOnly makes List return the current resourceVersion and no object.
	VersionOnly bool
}

func (c *Client) get() *rest.Request { return c.rest.Get().MaxRetries(0).Throttle(nil) }

// request builds a request for JSON objects or, with MetadataOnly, for their metadata as metadataKind.
func (c *Client) request(r Request, metadataKind string) *rest.Request {
	root := "/apis"
	if r.Resource.Group == "" {
		root = "/api"
	}
	accept := "application/json"
	if r.MetadataOnly {
		accept += ";as=" + metadataKind + ";g=meta.k8s.io;v=v1," + accept
	}
	request := c.get().AbsPath(root, r.Resource.Group, r.Resource.Version).
		NamespaceIfScoped(r.Namespace, r.Namespace != "").Resource(r.Resource.Resource).
		SetHeader("Accept", accept)
	setParam(request, "labelSelector", r.LabelSelector)
	setParam(request, "fieldSelector", r.FieldSelector)
	return request
}

func setParam(request *rest.Request, name, value string) {
	if value != "" {
		request.Param(name, value)
	}
}

// discard reads a body to its end, so that the connection can be used again.
func discard(body io.ReadCloser) {
	_, _ = io.Copy(io.Discard, body)
	_ = body.Close()
}
