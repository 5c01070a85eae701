package load

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// An index finds fields in a document. It is safe for concurrent use.
type index struct {
	source *source
	root   *yaml.Node
	lines  []string
	// secret holds the numbers of the lines that must not be quoted.
	secret map[int]bool

	// These caches avoid a new search for each of many errors in the same mapping or scalar.
	mu       sync.Mutex
	mappings map[*yaml.Node]map[string]pair
	scalars  scalarLocator
}

type pair struct{ key, value *yaml.Node }

// newIndex indexes a document, which must already have been parsed and checked against the limits.
func newIndex(s *source) *index {
	root, _ := s.tree()
	lines := strings.Split(s.text, "\n")
	x := &index{source: s, root: root, lines: lines, mappings: map[*yaml.Node]map[string]pair{}, scalars: scalarLocator{lines: lines, runes: map[int][]rune{}}}
	x.secret = secretLines(root, lines, x.secretNodes())
	return x
}

func (x *index) locate(path []string, offset int) api.Position {
	x.mu.Lock()
	defer x.mu.Unlock()
	// label is the node whose position represents the whole value: its key in a mapping, or the item itself in a list.
	label, value := x.root, x.root
	for _, name := range path {
		key, child := x.step(value, name)
		if child == nil {
			return x.position(label.Line, label.Column)
		}
		label, value = key, child
	}
	value = resolve(value)
	if offset < 0 || value.Kind != yaml.ScalarNode || value.Tag == "!!null" && value.Value == "" {
		return x.position(label.Line, label.Column)
	}
	return x.position(x.scalars.locate(value, offset))
}

func (x *index) step(parent *yaml.Node, name string) (label, value *yaml.Node) {
	if list := resolve(parent); list.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list.Content) {
			return list.Content[i], list.Content[i]
		}
	}
	found := x.entries(parent)[name]
	return found.key, found.value
}

// entries returns the key and value for each name in a mapping. The last one wins, whether it is written there or merged in.
func (x *index) entries(mapping *yaml.Node) map[string]pair {
	mapping = resolve(mapping)
	if known, done := x.mappings[mapping]; done || mapping.Kind != yaml.MappingNode {
		return known
	}
	all := map[string]pair{}
	for written := range slices.Chunk(mapping.Content, 2) {
		if !isMerge(written[0]) {
			all[keyName(written[0])] = pair{written[0], written[1]}
			continue
		}
		for _, merged := range slices.Backward(mergedMappings(written[1])) {
			maps.Copy(all, x.entries(merged))
		}
	}
	x.mappings[mapping] = all
	return all
}

func (x *index) position(line, column int) api.Position {
	at := x.source.at(line, column)
	if line <= len(x.lines) && !x.secret[line] {
		at.Source = x.lines[line-1]
		if line == 1 {
			// Any text before a JSON document on its first line belongs to another document, so it is blanked out.
			at.Source = strings.Repeat(" ", x.source.start.column-1) + at.Source
		}
	}
	return at
}
