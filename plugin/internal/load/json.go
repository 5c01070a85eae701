package load

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// meantAsJSON distinguishes JSON from flow-style YAML, whose keys are seldom quoted.
var meantAsJSON = lazyPattern(`^[\s{]*["}]`)

// splitJSON divides a stream of JSON values into documents. On a syntax error, it also returns the documents before the error.
func splitJSON(name, text string) ([]*source, *api.Diagnostic) {
	var sources []*source
	decoder := json.NewDecoder(strings.NewReader(text))
	start := startOfText()
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return sources, nil
		}
		if err != nil {
			return sources, jsonError(name, text, skip(text, int(decoder.InputOffset()), " \t\n"))
		}
		end := int(decoder.InputOffset())
		start.advance(text, end-len(raw))
		sources = append(sources, &source{file: name, text: text[start.offset:end], start: start, isJSON: true})
	}
}

// jsonError explains the broken value that begins at offset. It parses it
// again, since a Decoder's error offsets leave out the space between values.
func jsonError(name, text string, offset int) *api.Diagnostic {
	reason := "malformed value"
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text[offset:]), new(json.RawMessage))); ok {
		offset += max(int(syntax.Offset)-1, 0)
		reason = regexp.MustCompile(`^invalid character '.+?' `).ReplaceAllString(syntax.Error(), "unexpected character ")
	}
	at := positionIn(name, text, offset)
	if strings.Contains(reason, "exceeded max depth") {
		return tooDeep(at)
	}
	return errorAt(at, "invalid JSON: "+reason, "")
}

func jsonTree(text string) (*yaml.Node, error) {
	r := jsonReader{text: text, decoder: json.NewDecoder(strings.NewReader(text)), at: startOfText()}
	r.decoder.UseNumber()
	return r.node()
}

// A jsonReader builds YAML nodes from JSON.
type jsonReader struct {
	text    string
	decoder *json.Decoder
	at      cursor
}

func (r *jsonReader) node() (*yaml.Node, error) {
	r.at.advance(r.text, skip(r.text, int(r.decoder.InputOffset()), " \t\n,:"))
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.at.line, Column: r.at.column}
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		n.Value, n.Style = token, yaml.DoubleQuotedStyle
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.node()
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = r.decoder.Token()
	}
	return n, err
}
