package api

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/compact"
)

// A page is decoded as a stream and never held in memory, but each costs a round trip and must arrive within the timeout. So the
// next page is pageGrowth times as large, up to maxPageSize, if even that would take only a fraction of the timeout.
const firstPageSize, maxPageSize, pageGrowth = 500, 4000, 4

// List calls each for every object of a consistent list, and returns the list's resourceVersion.
func (c *Client) List(ctx context.Context, r Request, each func(map[string]any)) (string, error) {
	limit := firstPageSize
	if r.VersionOnly {
		limit, each = 1, func(map[string]any) {}
	}
	for next := ""; ; {
		p, began := page{decodeItem: c.decodeFor(r), each: each}, time.Now()
		if err := c.readPage(ctx, r, limit, next, &p); err != nil {
			return "", err
		}
		if next = p.metadata.Continue; next == "" || r.VersionOnly {
			return p.metadata.ResourceVersion, nil
		}
		if pageGrowth*time.Since(began) < c.timeout/5 {
			limit = min(pageGrowth*limit, maxPageSize)
		}
	}
}

func (c *Client) readPage(ctx context.Context, r Request, limit int, next string, p *page) error {
	if limiter := c.rest.GetRateLimiter(); limiter != nil {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request := c.request(r, "PartialObjectMetadataList").Param("limit", strconv.Itoa(limit))
	setParam(request, "continue", next)
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer discard(body)
	if err := p.decode(jsontext.NewDecoder(body, compact.Lenient...)); err != nil {
		return fmt.Errorf("reading a list of %s: %w", r.Resource.GroupResource(), err)
	}
	return nil
}

// A page decodes one page of a list, and passes on its items as they arrive.
type page struct {
	decodeItem decodeFunc
	each       func(map[string]any)
	apiVersion string
	kind       string
	metadata   metav1.ListMeta
	// untyped holds the items that arrived before the list's apiVersion and kind, which they need.
	untyped []map[string]any
}

func (p *page) decode(d *jsontext.Decoder) error {
	// readFields also reads the closing brace, so a truncated list is an error.
	if err := readFields(d, func(name string) error { return p.decodeField(d, name) }); err != nil {
		return err
	}
	if !strings.HasSuffix(p.kind, "List") && p.metadata.ResourceVersion == "" {
		return fmt.Errorf("got kind %q, want a list", p.kind)
	}
	for _, item := range p.untyped {
		p.emitWithKind(item)
	}
	return nil
}

func (p *page) decodeField(d *jsontext.Decoder, name string) error {
	switch name {
	case "apiVersion":
		return readInto(d, &p.apiVersion)
	case "kind":
		return readInto(d, &p.kind)
	case "metadata":
		return readInto(d, &p.metadata)
	case "items":
		return p.decodeItems(d)
	default:
		return d.SkipValue()
	}
}

func (p *page) decodeItems(d *jsontext.Decoder) error {
	if open, err := d.ReadToken(); err != nil || open.Kind() == 'n' {
		return err
	} else if open.Kind() != '[' {
		return errors.New("its items field is not a list")
	}
	for d.PeekKind() != ']' {
		var item map[string]any
		text, err := d.ReadValue()
		if err == nil && text.Kind() != 'n' {
			item, err = p.decodeItem(text)
		}
		switch {
		case err != nil:
			return err
		case item == nil:
		case item["kind"] != nil:
			p.each(item)
		case p.apiVersion != "" && p.kind != "":
			p.emitWithKind(item)
		default:
			p.untyped = append(p.untyped, item)
		}
	}
	_, err := d.ReadToken()
	return err
}

// emitWithKind passes on an item with the list's apiVersion and kind, which the items of a built-in kind omit.
func (p *page) emitWithKind(item map[string]any) {
	item["apiVersion"], item["kind"] = p.apiVersion, strings.TrimSuffix(p.kind, "List")
	p.each(item)
}
