// Package field addresses values inside JSON objects.
package field

import (
	"slices"
	"strconv"
	"strings"
)

// A Step is a map key or, if IsIndex is set, a position in a list.
type Step struct {
	Key     string
	Index   int
	IsIndex bool
}

// A Path leads from the root of an object to a value. Its methods never modify the receiver, so paths can be shared.
type Path []Step

// Keys returns the path through the given map keys.
func Keys(keys ...string) Path {
	p := make(Path, len(keys))
	for i, key := range keys {
		p[i].Key = key
	}
	return p
}

// Key returns p extended by a map key.
func (p Path) Key(key string) Path {
	return append(slices.Clip(p), Step{Key: key})
}

// Index returns p extended by a list position.
func (p Path) Index(i int) Path {
	return append(slices.Clip(p), Step{Index: i, IsIndex: true})
}

// HasPrefix reports whether p is prefix or lies below it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// Overlaps reports whether one of the two paths contains the other.
func (p Path) Overlaps(other Path) bool {
	return p.HasPrefix(other) || other.HasPrefix(p)
}

// Field returns p with every list index set to 0, so that paths to the same field of different items compare equal.
func (p Path) Field() Path {
	general := slices.Clone(p)
	for i := range general {
		general[i].Index = 0
	}
	return general
}

// Segments returns each step as text, with positions in decimal.
func (p Path) Segments() []string {
	segments := make([]string, len(p))
	for i, step := range p {
		segments[i] = step.Key
		if step.IsIndex {
			segments[i] = strconv.Itoa(step.Index)
		}
	}
	return segments
}

// String formats p like spec.containers[0].image or metadata.labels["app.kubernetes.io/name"]. Different paths never format alike.
func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		switch {
		case step.IsIndex:
			b.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case !isBareKey(step.Key):
			b.WriteString("[" + strconv.Quote(step.Key) + "]")
		case i > 0:
			b.WriteString("." + step.Key)
		default:
			b.WriteString(step.Key)
		}
	}
	return b.String()
}

func isBareKey(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}
