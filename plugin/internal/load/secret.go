package load

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

// secretLines returns the numbers of the lines that hold any part of the given nodes.
func secretLines(root *yaml.Node, lines []string, nodes nodeSet) map[int]bool {
	hidden := map[int]bool{}
	hide := func(from, to int) {
		for line := from; line <= to; line++ {
			hidden[line] = true
		}
	}
	if len(nodes) > 0 && slices.ContainsFunc(lines, hasUnicodeBreak) {
		hide(1, len(lines)) // the parser counts these as line breaks, so its line numbers differ from ours
		return hidden
	}
	// A node has no end position, so it is taken to extend to the start of the next node.
	previous := root
	visit(root, func(n *yaml.Node) {
		if nodes[previous] {
			hide(previous.Line, max(previous.Line, n.Line-1))
			if !beginsLine(n, lines) {
				hide(n.Line, n.Line)
			}
		}
		previous = n
	})
	if nodes[previous] {
		hide(previous.Line, len(lines))
	}
	return hidden
}

func hasUnicodeBreak(line string) bool { return strings.ContainsAny(line, "\u0085\u2028\u2029") }

func beginsLine(n *yaml.Node, lines []string) bool {
	return n.Line <= len(lines) && n.Column <= skip(lines[n.Line-1], 0, " \t-")+1
}

// A nodeSet is a set of nodes. Adding a node also adds its descendants and the targets of their aliases.
type nodeSet map[*yaml.Node]bool

func (s nodeSet) add(n *yaml.Node) {
	if n == nil || s[n] {
		return
	}
	s[n] = true
	s.add(n.Alias)
	for _, child := range n.Content {
		s.add(child)
	}
}

// addFields adds the values of the named fields of a mapping, including repeated keys and keys merged in with <<.
func (s nodeSet) addFields(mapping *yaml.Node, names ...string) {
	if mapping = resolve(mapping); mapping.Kind != yaml.MappingNode {
		return
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if isMerge(pair[0]) {
			for _, merged := range mergedMappings(pair[1]) {
				s.addFields(merged, names...)
			}
		} else if slices.Contains(names, resolve(pair[0]).Value) {
			s.add(pair[1])
		}
	}
}

// textWithValues matches the schema of a field that holds text, and has a default or an enum.
var textWithValues = regexp.MustCompile(`(?s)^[^|]*(?:string|object)\s*\|.*\b(?:default|enum)\s*=`)

// secretNodes returns the nodes that must not be quoted: the data of a Secret anywhere in the document, schema values that may feed
// that data, and last-applied annotations.
func (x *index) secretNodes() nodeSet {
	nodes := nodeSet{}
	visit(x.root, func(n *yaml.Node) {
		nodes.addFields(n, corev1.LastAppliedConfigAnnotation)
		kind := x.entries(n)["kind"].value
		if kind == nil {
			return
		}
		switch resolve(kind).Value {
		case "Secret", "secret":
			nodes.addFields(n, "data", "stringData")
		case "SecretList":
			nodes.addFields(n, "items")
		}
	})
	if len(nodes) > 0 { // any field of an RGD's schema may feed a Secret
		visit(x.root, func(n *yaml.Node) {
			if textWithValues.MatchString(n.Value) {
				nodes.add(n)
			}
		})
	}
	return nodes
}
