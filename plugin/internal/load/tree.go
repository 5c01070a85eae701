package load

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"
)

// endsInDirective matches a text that was cut after the next document's %YAML line.
var endsInDirective = lazyPattern(`\n%(YAML|TAG) .*\s*$`)

// tree parses the document for its shape and positions, not for its values. It
// returns nil for a document of comments only.
func (s *source) tree() (*yaml.Node, error) {
	if s.isJSON {
		return jsonTree(s.text)
	}
	decoder := yaml.NewDecoder(strings.NewReader(s.text))
	var document yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// kubectl would silently drop whatever follows the first value.
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) && !endsInDirective().MatchString(s.text) {
		return nil, cmp.Or(err, errors.New(secondDocument))
	}
	return document.Content[0], nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

// keyName returns a key as kubectl reads it: on is "true", and 010 is "8".
func keyName(key *yaml.Node) string {
	key = resolve(key)
	boolean := slices.Contains([]string{"y", "yes", "n", "no", "on", "off"}, strings.ToLower(key.Value))
	if key.Style != 0 || key.Tag == "!!str" && !boolean {
		return key.Value
	}
	var entry map[string]int
	if sigsyaml.Unmarshal([]byte(key.Value+": 0"), &entry) == nil {
		for name := range entry {
			return name
		}
	}
	return key.Value
}

func mergedMappings(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

// visit calls f for a node and all below it, in the order of the text. It does
// not follow aliases.
func visit(n *yaml.Node, f func(*yaml.Node)) {
	f(n)
	for _, child := range n.Content {
		visit(child, f)
	}
}
