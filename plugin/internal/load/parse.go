package load

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// maxProblems is the most problems that are listed for an input. A file that adds more than that many unlisted ones is abandoned.
const maxProblems = 20

// A parser gathers the documents of an input, and the first mistake in each.
type parser struct {
	budget    budget
	warn      func(api.Diagnostic)
	tests     bool
	documents []api.Document
	problems  []api.Diagnostic
	// unlisted counts the problems past maxProblems.
	unlisted int
}

func (p *parser) file(f file) {
	sources, problem := split(f)
	if problem != nil {
		if f.interestIn(searchable(f.data)) == required {
			p.report(problem)
		}
		return
	}
	unlisted := p.unlisted
	for _, s := range sources {
		if p.unlisted > unlisted+maxProblems {
			return
		}
		switch o := (origin{folder: f.folder, found: !f.explicit, inSubfolder: !f.explicit && f.inSubfolder}); f.interestIn(s.text) {
		case required:
			if problem := p.document(s, o); problem != nil {
				p.report(problem)
			}
		case standIn, useful:
			o.isQuiet = true
			p.document(s, o)
		case unrelated:
		}
	}
}

func (f file) interestIn(text string) interest {
	if f.sieve == nil {
		return required
	}
	return f.sieve.interestIn(f.name, text)
}

func (p *parser) report(problem *api.Diagnostic) {
	if len(p.problems) < maxProblems {
		p.problems = append(p.problems, *problem)
	} else {
		p.unlisted++
	}
}

func (p *parser) document(s *source, o origin) *api.Diagnostic {
	if problem := p.budget.checkDensity(s); problem != nil {
		return problem
	}
	root, err := s.tree()
	if err != nil {
		return s.syntaxError(err)
	}
	if root == nil {
		return nil
	}
	g := sizeChecker{source: s, budget: &p.budget, anchors: map[*yaml.Node]extent{}}
	if _, problem := g.measure(root, 0); problem != nil {
		return problem
	}
	value, err := s.value()
	if err != nil {
		return s.valueError(root, err)
	}
	// Most documents are never asked for a position, so their nodes are not kept.
	o.index = sync.OnceValue(func() *index { return newIndex(s) })
	before := len(p.documents)
	problem := p.object(value, o)
	if len(p.documents) == before || o.isQuiet {
		return problem
	}
	for _, repeated := range repeatedKeys(s, root, p.tests) {
		if p.tests { // the overridden key may hold an expectation, which would then never be checked
			p.documents = p.documents[:before]
			return &repeated
		}
		p.warn(repeated)
	}
	return problem
}

// value decodes the document as kubectl does. It expands aliases, so the limits
// must have been checked.
func (s *source) value() (any, error) {
	// kubectl looks for JSON at the start of a file, not of each document.
	lookahead := 0
	if s.isJSON {
		lookahead = 1
	}
	var data json.RawMessage
	if err := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(s.text), lookahead).Decode(&data); err != nil || len(data) == 0 {
		return nil, err
	}
	var value any
	err := utiljson.Unmarshal(data, &value)
	return value, err
}

// An origin says where an object is in its document. For an item of a List, prefix is the path to that item.
type origin struct {
	index  func() *index
	prefix []string
	// folder, found and inSubfolder are as in [api.Document]. isQuiet is set if nothing is said about the document's flaws.
	folder                      string
	found, inSubfolder, isQuiet bool
}

func (o origin) locate(path []string, offset int) api.Position {
	return o.index().locate(slices.Concat(o.prefix, path), offset)
}

func (p *parser) object(value any, o origin) *api.Diagnostic {
	if value == nil {
		return nil
	}
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	items, hasItems := fields["items"]
	list, isSequence := items.([]any)
	switch isTest := api.IsTest(object); {
	case isTest != p.tests:
		return nil
	case isTest: // a test is taken as it is, so that its own mistakes can be reported
	case object.GetAPIVersion() == "" || object.GetKind() == "":
		return p.notAnObject(object, o)
	case strings.HasSuffix(object.GetKind(), "List") && (isSequence || hasItems && items == nil):
		return p.list(object, list, o)
	}
	p.documents = append(p.documents, api.Document{Object: object, Locate: o.locate, Folder: o.folder, Found: o.found, InSubfolder: o.inSubfolder})
	return nil
}

func (p *parser) list(list *unstructured.Unstructured, items []any, o origin) *api.Diagnostic {
	for i, item := range items {
		// The server leaves the kind out of the items of a typed list.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		inner := o
		inner.prefix = slices.Concat(o.prefix, []string{"items", strconv.Itoa(i)})
		if problem := p.object(item, inner); problem != nil {
			return problem
		}
	}
	return nil
}

// notAnObject returns an error for a document without apiVersion or kind, if the user named its file. In a file found in a folder
// the document is skipped, with a warning if it looks like a Kubernetes object with a typo.
func (p *parser) notAnObject(object *unstructured.Unstructured, o origin) *api.Diagnostic {
	var missing []string
	if object.GetAPIVersion() == "" {
		missing = append(missing, "apiVersion")
	}
	if object.GetKind() == "" {
		missing = append(missing, "kind")
	}
	mustBeObject := !o.found || len(o.prefix) > 0
	if o.isQuiet || !mustBeObject && (len(missing) == 2 || object.Object["metadata"] == nil) {
		return nil
	}
	at := o.locate(nil, -1)
	at.Source = ""
	problem := errorAt(at, "not a Kubernetes object: it has no "+strings.Join(missing, " and no "), "")
	if mustBeObject {
		return problem
	}
	problem.Message = "skipped, " + problem.Message
	p.warn(*problem)
	return nil
}

func repeatedKeys(s *source, root *yaml.Node, refused bool) (found []api.Diagnostic) {
	format := "repeated key %q: this value replaces the value on line %d"
	if refused {
		format = "repeated key %q: this value would replace the value on line %d"
	}
	visit(root, func(n *yaml.Node) {
		if n.Kind != yaml.MappingNode || len(n.Content) < 4 {
			return
		}
		lines := make(map[string]int, len(n.Content)/2)
		for pair := range slices.Chunk(n.Content, 2) {
			key := pair[0]
			if isMerge(key) {
				continue
			}
			name, at := keyName(key), s.at(key.Line, key.Column)
			if earlier, repeated := lines[name]; repeated {
				found = append(found, *errorAt(at, fmt.Sprintf(format, name, earlier), ""))
			}
			lines[name] = at.Line
		}
	})
	return found
}
