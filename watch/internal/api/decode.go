package api

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	kjson "sigs.k8s.io/json"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/compact"
)

type decodeFunc func([]byte) (map[string]any, error)

// decodeFor bypasses the sharing decoder for metadata, which is mostly of unrelated objects and would only fill its cache.
func (c *Client) decodeFor(r Request) decodeFunc {
	if r.MetadataOnly {
		return compact.Plain
	}
	return c.decoder.Object
}

// readFields calls read with the name of each field of the next JSON object. read must consume the field's value.
func readFields(d *jsontext.Decoder, read func(name string) error) error {
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return cmp.Or(err, errors.New("got no JSON object"))
	}
	for d.PeekKind() != '}' {
		name, err := d.ReadToken()
		if err == nil {
			err = read(name.String())
		}
		if err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

func readInto[T any](d *jsontext.Decoder, into *T) error {
	text, err := d.ReadValue()
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(text, into)
}
