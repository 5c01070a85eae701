package load

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

var toLineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// split divides a file into documents as kubectl does. The file is JSON if it is one JSON object or begins with two JSON values.
// Otherwise it is YAML.
func split(f file) ([]*source, *api.Diagnostic) {
	text, err := decodeText(f.data)
	text = toLineFeeds.Replace(text)
	if err != nil {
		return nil, notText(positionIn(f.name, text, len(text)))
	}
	text = strings.TrimSuffix(text, "\n") + "\n"
	if !utilyaml.IsJSONBuffer([]byte(text)) {
		return splitYAML(f.name, text)
	}
	values, brokenJSON := splitJSON(f.name, text)
	if brokenJSON == nil || len(values) > 1 {
		return values, brokenJSON
	}
	sources, problem := splitYAML(f.name, text)
	if problem == nil && sources[0].text == text && meantAsJSON().MatchString(text) {
		sources[0].brokenJSON = brokenJSON
	}
	return sources, problem
}

// splitYAML divides YAML text into documents, and leaves out the blank ones.
func splitYAML(name, text string) ([]*source, *api.Diagnostic) {
	unread := strings.NewReader(text)
	buffer := bufio.NewReader(unread)
	consumed := func() int { return len(text) - unread.Len() - buffer.Buffered() }
	reader := utilyaml.NewYAMLReader(buffer)

	var sources []*source
	start := startOfText()
	for {
		begin := consumed()
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return sources, nil
		}
		if err != nil {
			lastLine := strings.LastIndexByte(text[:consumed()-1], '\n') + 1
			return nil, errorAt(positionIn(name, text, lastLine), "only a comment may follow the document separator ---", "")
		}
		end := begin + len(document)
		body := text[begin:end]
		// The reader leaves a separator in place if no document precedes it.
		if strings.HasPrefix(body, "---") {
			_, body, _ = strings.Cut(body, "\n")
		}
		if strings.TrimSpace(body) != "" {
			start.advance(text, end-len(body))
			sources = append(sources, &source{file: name, text: body, start: start})
		}
	}
}

// decodeText decodes UTF-8, or the encoding that a byte order mark announces. On error, it also returns the text decoded so far.
func decodeText(data []byte) (string, error) {
	text, err := io.ReadAll(transform.NewReader(bytes.NewReader(data), transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)))
	return string(text), err
}

func notText(at api.Position) *api.Diagnostic {
	return errorAt(at, "this is not UTF-8 text", "Save the file as UTF-8, or as UTF-16 with a byte order mark.")
}
