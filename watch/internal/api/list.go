package api

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

// A page is never held whole, so its size matters only to the server.
const pageSize = "500"

// List passes on each object of a consistent list, and returns the list's resourceVersion.
func (c *Client) List(ctx context.Context, r Request, each func(map[string]any)) (string, error) {
	limit := pageSize
	if r.VersionOnly {
		limit, each = "1", func(map[string]any) {}
	}
	for next := ""; ; {
		p := page{each: each}
		if err := c.readPage(ctx, r, limit, next, &p); err != nil {
			return "", err
		}
		if next = p.metadata.Continue; next == "" || r.VersionOnly {
			return p.metadata.ResourceVersion, nil
		}
	}
}

func (c *Client) readPage(ctx context.Context, r Request, limit, next string, p *page) error {
	if limiter := c.rest.GetRateLimiter(); limiter != nil {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request := c.request(r, "PartialObjectMetadataList").Param("limit", limit)
	setParam(request, "continue", next)
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer discard(body)
	if err := p.decode(kjson.NewDecoderCaseSensitivePreserveInts(body)); err != nil {
		return fmt.Errorf("reading a list of %s: %w", r.Resource.GroupResource(), err)
	}
	return nil
}

// A page decodes a list and hands over its items as they arrive.
type page struct {
	each       func(map[string]any)
	apiVersion string
	kind       string
	metadata   metav1.ListMeta
	// untyped has items that need the list's apiVersion and kind, which have not come yet.
	untyped []map[string]any
}

func (p *page) decode(d kjson.Decoder) error {
	if _, err := d.Token(); err != nil {
		return err
	}
	for d.More() {
		name, err := d.Token()
		if err != nil {
			return err
		}
		if err := p.decodeField(d, name); err != nil {
			return err
		}
	}
	// Without its end, a list that was cut short could pass for a whole one.
	if _, err := d.Token(); err != nil {
		return err
	}
	if !strings.HasSuffix(p.kind, "List") && p.metadata.ResourceVersion == "" {
		return fmt.Errorf("got kind %q, want a list", p.kind)
	}
	for _, item := range p.untyped {
		p.handOverTyped(item)
	}
	return nil
}

func (p *page) decodeField(d kjson.Decoder, name any) error {
	switch name {
	case "apiVersion":
		return d.Decode(&p.apiVersion)
	case "kind":
		return d.Decode(&p.kind)
	case "metadata":
		return d.Decode(&p.metadata)
	case "items":
		return p.decodeItems(d)
	default:
		return d.Decode(&json.RawMessage{})
	}
}

func (p *page) decodeItems(d kjson.Decoder) error {
	if open, err := d.Token(); err != nil || open == nil {
		return err
	}
	for d.More() {
		var item map[string]any
		switch err := d.Decode(&item); {
		case err != nil:
			return err
		case item == nil:
		case item["kind"] != nil:
			p.each(item)
		case p.apiVersion != "" && p.kind != "":
			p.handOverTyped(item)
		default:
			p.untyped = append(p.untyped, item)
		}
	}
	_, err := d.Token()
	return err
}

// handOverTyped adds what the items of a built-in kind leave to their list.
func (p *page) handOverTyped(item map[string]any) {
	item["apiVersion"], item["kind"] = p.apiVersion, strings.TrimSuffix(p.kind, "List")
	p.each(item)
}
