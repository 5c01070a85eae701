package load

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// An index finds fields in a document. It is immutable.
type index struct {
	source *source
	root   *yaml.Node
	lines  []string
	// secret holds the numbers of the lines that must not be quoted.
	secret map[int]bool
}

// newIndex takes a document that is known to parse, within the limits.
func newIndex(s *source) *index {
	root, _ := s.tree()
	lines := strings.Split(s.text, "\n")
	return &index{source: s, root: root, lines: lines, secret: secretLines(root, lines)}
}

func (x *index) locate(path []string, offset int) reconcile.Position {
	// label stands for the whole value: its key, or in a list the item itself.
	label, value := x.root, x.root
	for _, name := range path {
		key, child := step(value, name)
		if child == nil {
			return x.position(label.Line, label.Column)
		}
		label, value = key, child
	}
	value = resolve(value)
	if offset < 0 || value.Kind != yaml.ScalarNode || value.Tag == "!!null" && value.Value == "" {
		return x.position(label.Line, label.Column)
	}
	return x.position(placeInScalar(x.lines, value, offset))
}

func step(parent *yaml.Node, name string) (label, value *yaml.Node) {
	if list := resolve(parent); list.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list.Content) {
			return list.Content[i], list.Content[i]
		}
	}
	return entry(parent, name)
}

func (x *index) position(line, column int) reconcile.Position {
	at := x.source.at(line, column)
	if line <= len(x.lines) && !x.secret[line] {
		at.Source = x.lines[line-1]
		if line == 1 {
			// What precedes a JSON document on its line belongs to another.
			at.Source = strings.Repeat(" ", x.source.start.column-1) + at.Source
		}
	}
	return at
}
