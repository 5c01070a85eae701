package load

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// secondDocument is the parser's error message for text after the end of a document.
const secondDocument = "did not find expected <document start>"

func lazyPattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	parserError    = lazyPattern(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	grammarError   = lazyPattern(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
	directiveLine  = lazyPattern(`(?m)^%`)
	blockHeader    = lazyPattern(`(^|\s)[|>][-+0-9]*\s*(#.*)?$`)
	templateAction = lazyPattern(`^(?:[^"'#]*[^"'#$])??(\{\{)`)
	noBreakSpace   = lazyPattern(`^[ -]*(?:[\w./-]+:)?(\x{a0})`)
	bareListType   = lazyPattern(`^[^"'#]*:\s+(\[\])[\w\[]`)
	definitionKind = lazyPattern(`(?m)^kind: *["']?ResourceGraphDefinition\b`)
)

// syntaxError explains why the document does not parse.
func (s *source) syntaxError(err error) *api.Diagnostic {
	if nul := strings.IndexByte(s.text, 0); nul >= 0 { // typical of UTF-16 without a byte order mark
		at := positionIn(s.file, s.text, nul)
		return notText(s.at(at.Line, at.Column))
	}
	if s.brokenJSON != nil {
		return cmp.Or(s.helmTemplateError(), s.brokenJSON)
	}
	line, reason := splitParserError(err)
	if strings.HasPrefix(reason, "exceeded max depth") {
		return tooDeep(s.at(line, 0))
	}
	if problem := cmp.Or(s.helmTemplateError(), s.pasteError(), s.listTypeError()); problem != nil {
		return problem
	}
	if problem := s.tabError(line, reason); problem != nil && reason != secondDocument {
		return problem
	}
	if name, ok := strings.CutPrefix(reason, "unknown anchor '"); ok {
		// The name may be a password that begins with a star.
		at := positionIn(s.file, s.text, max(strings.Index(s.text, "*"+strings.TrimSuffix(name, "' referenced")), 0))
		return errorAt(s.positionInInvalid(at.Line, at.Column), "invalid YAML: alias of an unknown anchor", "Quote a string that begins with *.")
	}
	if grammarError().MatchString(reason) {
		// yaml.v3 reports the line of the enclosing block. yaml.v2 reports the line before the error, which is more useful.
		if before, same := splitParserError(yamlV2Error(s.text)); same == reason {
			line = min(before+1, strings.Count(s.text, "\n"))
		}
	}
	hint := ""
	if strings.HasPrefix(reason, "mapping values are not allowed") {
		hint = `Check the indentation, and quote a value that contains ": ", such as "${a ? b : c}".`
	}
	if reason == secondDocument && !directiveLine().MatchString(s.text) {
		hint = "Put --- between documents, and check the indentation of the first line."
	}
	return errorAt(s.positionInInvalid(line, 0), "invalid YAML: "+reason, hint)
}

// yamlV2Error returns the error at which yaml.v2 stops reading the text. It is io.EOF if the text parses.
func yamlV2Error(text string) (err error) {
	for decoder := yamlv2.NewDecoder(strings.NewReader(text)); err == nil; {
		err = decoder.Decode(new(undecoded))
	}
	return err
}

// An undecoded accepts any YAML value without expanding its aliases.
type undecoded struct{}

func (*undecoded) UnmarshalYAML(func(any) error) error { return nil }

func splitParserError(err error) (line int, reason string) {
	match := parserError().FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(match[1])
	return max(line, 1), match[2]
}

// valueError explains why a document that parses cannot be converted to JSON. It does not use the decoder's message, because that
// quotes values, which may be secret.
func (s *source) valueError(root *yaml.Node, err error) *api.Diagnostic {
	if strings.Contains(err.Error(), "excessive aliasing") {
		return errorAt(s.at(root.Line, 0), "alias expansion goes past the YAML parser's limit: too much of the document comes from aliases", "")
	}
	culprit, reason := root, "a value cannot be read: check tags, merge keys and the range of numbers"
	visit(root, func(n *yaml.Node) {
		if found, why := withoutJSONForm(n); found != nil && culprit == root {
			culprit, reason = found, why
		}
	})
	if problem := s.helmTemplateError(); problem != nil && problem.Line == s.at(culprit.Line, 0).Line {
		return problem
	}
	return errorAt(s.positionInInvalid(culprit.Line, culprit.Column), reason, "")
}

func withoutJSONForm(n *yaml.Node) (culprit *yaml.Node, reason string) {
	if n.Tag == "!!float" && slices.Contains([]string{".inf", ".nan"}, strings.ToLower(strings.TrimLeft(n.Value, "+-"))) {
		return n, "Kubernetes has no infinite number and no NaN"
	}
	if n.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(n.Content, 2) {
			if key := resolve(pair[0]); key.Kind != yaml.ScalarNode || key.Tag == "!!null" {
				return pair[0], "a key must be a string, a number or a boolean"
			}
		}
	}
	return nil, ""
}

func (s *source) helmTemplateError() *api.Diagnostic {
	for number, line := range s.structuralLines() {
		if !strings.Contains(line, "{{") || !strings.Contains(line, "}}") && !strings.HasPrefix(strings.TrimSpace(line), "{{") {
			continue
		}
		if match := templateAction().FindStringSubmatchIndex(line); match != nil {
			return errorAt(s.positionInInvalid(number, utf8.RuneCountInString(line[:match[2]])+1),
				"this is an unrendered Helm template: render it first and pipe it in",
				"helm template CHART | kubectl rgd validate -f -")
		}
	}
	return nil
}

// pasteError finds code fences and no-break spaces, which copying from a web page or a chat leaves behind.
func (s *source) pasteError() *api.Diagnostic {
	for number, line := range s.structuralLines() {
		if strings.HasPrefix(line, "```") {
			return errorAt(s.positionInInvalid(number, 1), "this is a Markdown code fence: remove the line", "")
		}
		if match := noBreakSpace().FindStringSubmatchIndex(line); match != nil {
			return errorAt(s.positionInInvalid(number, match[2]+1), "this is a no-break space (U+00A0): replace it with a normal space", "")
		}
	}
	return nil
}

// listTypeError finds an unquoted SimpleSchema type such as []string, whose brackets YAML reads as an empty list.
func (s *source) listTypeError() *api.Diagnostic {
	for number, line := range s.structuralLines() {
		if match := bareListType().FindStringSubmatchIndex(line); match != nil {
			return errorAt(s.positionInInvalid(number, utf8.RuneCountInString(line[:match[2]])+1), "invalid YAML: a type that begins with [] needs quotes",
				"Put it in single quotes, with its markers: '[]string | minItems=1'.")
		}
	}
	return nil
}

func (s *source) tabError(reported int, reason string) *api.Diagnostic {
	const message, hint = "a tab is used for indentation", "YAML is indented with spaces only."
	for number, line := range s.structuralLines() {
		if indent := indentOf(line); number >= reported && line[indent] == '\t' {
			return errorAt(s.positionInInvalid(number, indent+1), message, hint)
		}
		if number > reported+1 && !strings.Contains(reason, "tab character") {
			return nil
		}
	}
	if strings.Contains(reason, "tab character") {
		return errorAt(s.positionInInvalid(reported, 0), message, hint)
	}
	return nil
}

func indentOf(line string) int { return skip(line, 0, " ") }

// structuralLines yields the numbered lines that are neither blank nor inside a block scalar.
func (s *source) structuralLines() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number, blockIndent := 0, -1
		for line := range strings.SplitSeq(s.text, "\n") {
			number++
			if strings.TrimSpace(line) == "" || blockIndent >= 0 && indentOf(line) > blockIndent {
				continue
			}
			blockIndent = -1
			if blockHeader().MatchString(line) {
				blockIndent = indentOf(line)
			}
			if !yield(number, line) {
				return
			}
		}
	}
}

// positionInInvalid returns a position in a document that could not be decoded. Any line of it could belong to a Secret, or to an
// instance field that feeds a Secret, so the source line is included only for an RGD that mentions no Secret.
func (s *source) positionInInvalid(line, column int) api.Position {
	at := s.at(line, column)
	lines := strings.Split(s.text, "\n")
	if line <= len(lines) && definitionKind().MatchString(s.text) &&
		strings.Count("\n"+s.text, "\nkind:") == 1 && !strings.Contains(s.text, "Secret") && !strings.Contains(s.text, "stringData") {
		at.Source = lines[line-1]
	}
	return at
}
