// Package compact decodes JSON objects so that they take little memory. A value that also occurred in a recent object is shared
// with that object instead of being decoded again. This covers short strings, the field sets in managedFields, most of a spec, and
// all of an object that arrives both as a response and as a watch event.
package compact

import (
	"bytes"
	"errors"
	"hash/maphash"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	kjson "sigs.k8s.io/json"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/recent"
)

const (
	// These limit the size of a cached value, in bytes of JSON, and the number of cached values.
	maxScalarSize, scalarLimit       = 66, 4096
	maxContainerSize, containerLimit = 4096, 1024
	// maxDepth is how deep to look for shared values. Each level scans its text once more.
	maxDepth = 16
)

// Lenient makes a jsontext decoder accept what encoding/json accepts.
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var errNoObject = errors.New("the JSON value is not one object")

// A Decoder caches a bounded number of decoded values. It is safe for concurrent use. Package unique would not do: no handles are
// kept, so it would drop the values at every garbage collection.
type Decoder struct {
	seeds [2]maphash.Seed

	mu                  sync.Mutex
	scalars, containers *recent.Map[digest, any]
	levels              [maxDepth]level
}

// A digest is the hash of a JSON text. With 128 bits and random seeds, collisions are negligible.
type digest [2]uint64

// A level holds the reusable state for decoding the object or array at one depth.
type level struct {
	text   bytes.Buffer
	tokens jsontext.Decoder
	names  []string
	values []any
}

// New returns a Decoder.
func New() *Decoder {
	return &Decoder{
		seeds:   [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		scalars: recent.New[digest, any](scalarLimit), containers: recent.New[digest, any](containerLimit),
	}
}

// Object decodes like [Plain]. The caller owns the top-level map, but the values in it are shared and must never be modified.
func (d *Decoder) Object(text []byte) (map[string]any, error) {
	if jsontext.Value(text).Kind() != '{' {
		return nil, errNoObject
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	value, err := d.container(text, 0)
	object, _ := value.(map[string]any)
	return object, err
}

// Plain decodes as client-go does, and shares nothing.
func Plain(text []byte) (object map[string]any, err error) {
	if err = kjson.UnmarshalCaseSensitivePreserveInts(text, &object); err == nil && object == nil {
		err = errNoObject
	}
	return object, err
}

func (d *Decoder) value(text jsontext.Value, depth int) (value any, err error) {
	isContainer := text[0] == '{' || text[0] == '['
	known, isShared := d.scalars, len(text) <= maxScalarSize
	if isContainer {
		known, isShared = d.containers, len(text) <= maxContainerSize
	}
	var key digest
	if isShared {
		key = digest{maphash.Bytes(d.seeds[0], text), maphash.Bytes(d.seeds[1], text)}
		if value, found := known.Get(key); found {
			return value, nil
		}
	}
	if isContainer && depth < maxDepth {
		value, err = d.container(text, depth)
	} else {
		value, err = unshared(text)
	}
	if isShared && err == nil {
		known.Put(key, value)
	}
	return value, err
}

func unshared(text []byte) (any, error) {
	if text[0] == '"' {
		if unquoted, err := jsontext.AppendUnquote(make([]byte, 0, maxScalarSize), text); err == nil {
			return string(unquoted), nil
		}
	}
	var value any
	err := kjson.UnmarshalCaseSensitivePreserveInts(text, &value)
	return value, err
}

func (d *Decoder) container(text []byte, depth int) (any, error) {
	l := &d.levels[depth]
	l.text = *bytes.NewBuffer(text)
	l.tokens.Reset(&l.text, Lenient...)
	defer l.release()
	open, err := l.tokens.ReadToken()
	isObject := open.Kind() == '{'
	for err == nil && l.tokens.PeekKind() != '}' && l.tokens.PeekKind() != ']' {
		var next jsontext.Value
		var value any
		if next, err = l.tokens.ReadValue(); err == nil {
			value, err = d.value(next, depth+1)
		}
		if name, isText := value.(string); isObject && isText && len(l.names) == len(l.values) {
			l.names = append(l.names, name)
		} else {
			l.values = append(l.values, value)
		}
	}
	if err == nil {
		_, err = l.tokens.ReadToken()
	}
	switch {
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(text[l.tokens.InputOffset():])) > 0:
		return nil, errNoObject
	case !isObject:
		return append(make([]any, 0, len(l.values)), l.values...), nil
	}
	object := make(map[string]any, len(l.names))
	for i, name := range l.names {
		object[name] = l.values[i]
	}
	return object, nil
}

// release clears a level's references, and keeps its buffers for reuse.
func (l *level) release() {
	clear(l.names)
	clear(l.values)
	l.text, l.names, l.values = bytes.Buffer{}, l.names[:0], l.values[:0]
	l.tokens.Reset(&l.text, Lenient...)
}
