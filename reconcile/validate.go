package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/suggest"
)

// Validate returns every mistake and warning in the documents, in order. It makes no request.
func Validate(opts Options) []Diagnostic {
	c, compiler, err := chooseOffline(opts)
	diagnostics := slices.Concat(compiler.definitionDiagnostics(), compiler.inputDiagnostics(), c.strayDiagnostics())
	if err != nil && invalid(diagnostics) == nil {
		diagnostics = append(diagnostics, Diagnostic{Severity: SeverityError, Message: err.Error()})
	}
	return inOrder(diagnostics)
}

func chooseOffline(opts Options) (*choice, *compiler, error) {
	opts = opts.withDefaults()
	in := sortInput(opts.Documents, opts.Limits)
	c, err := choose(opts, in, stored{refused: errNoFiles})
	return c, newCompiler(c, in), err
}

func inOrder(diagnostics []Diagnostic) []Diagnostic {
	slices.SortStableFunc(diagnostics, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return diagnostics
}

// definitionDiagnostics compiles the chosen definitions that come from files.
func (c *compiler) definitionDiagnostics() []Diagnostic {
	var diagnostics []Diagnostic
	for _, def := range c.choice.chosen {
		if def.fromFile {
			diagnostics = append(diagnostics, c.compile(def).diagnostics()...)
		}
	}
	return diagnostics
}

// inputDiagnostics returns what is wrong with the documents as a set, and with the instances.
func (c *compiler) inputDiagnostics() []Diagnostic {
	diagnostics := slices.Clone(c.choice.diagnostics)
	for _, key := range sortedKeys(c.choice.documents) {
		if owner := c.compile(definitionOf(c.choice.chosen, key.kind)); owner.graph != nil {
			diagnostics = append(diagnostics, owner.checkInstance(c.choice.documents[key])...)
		}
	}
	return diagnostics
}

// strayDiagnostics names the documents that are nothing of ours, and says so if all are.
func (c *choice) strayDiagnostics() []Diagnostic {
	if invalid(c.diagnostics) != nil { // they may be instances of a definition that could not be read
		return nil
	}
	diagnostics := make([]Diagnostic, len(c.strays))
	for i, doc := range c.strays {
		diagnostics[i] = c.stray(doc)
	}
	choosesByDocuments := len(c.opts.Documents) > 0 && len(c.opts.Targets) == 0 && !c.opts.AllGraphs
	if choosesByDocuments && len(c.chosen) == 0 && invalid(diagnostics) == nil {
		return []Diagnostic{nothingUsable(c.opts.Documents)}
	}
	return diagnostics
}

// checkInput returns the mistakes in the user's documents, or else warns of those that are ignored.
func (s *session) checkInput(compiler *compiler) error {
	strays := compiler.choice.strayDiagnostics()
	if err := invalid(inOrder(slices.Concat(compiler.definitionDiagnostics(), compiler.inputDiagnostics(), strays))); err != nil {
		return err
	}
	for _, warning := range strays {
		s.warn(warning)
	}
	return nil
}

// checkInstance validates an instance of the user's against the generated schema.
func (c *compiled) checkInstance(doc Document) []Diagnostic {
	admitter, err := c.admitter()
	if err != nil {
		return []Diagnostic{doc.mistake(nil, "cannot be checked: %v", err)}
	}
	var diagnostics []Diagnostic
	if reasons := validation.IsDNS1123Subdomain(doc.Object.GetName()); len(reasons) > 0 {
		diagnostics = append(diagnostics, doc.mistake(metadataPath("name"),
			"metadata.name: must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end"))
	}
	normalized, pruned := admitter.Normalize(authored(doc.Object))
	for _, path := range pruned {
		at := prunedPath(doc.Object.Object, path)
		mistake := doc.mistake(at, "unknown field %s", path)
		if near, ok := nearestProperty(c.graph.Kind().Schema, at); ok {
			mistake.Hint = fmt.Sprintf("did you mean %q?", near)
		}
		diagnostics = append(diagnostics, mistake)
	}
	for _, violation := range admitter.Validate(normalized) {
		diagnostics = append(diagnostics, doc.mistake(violation.Path, "%s: %s", violation.Path, violation.Message))
	}
	return diagnostics
}

// prunedPath reads the a.b[0].c that pruning reports. A key may hold dots, so
// the object decides where each ends.
func prunedPath(node any, text string) field.Path {
	text = strings.TrimPrefix(text, ".")
	var steps field.Path
	switch container := node.(type) {
	case map[string]any:
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(container))) {
			if rest, ok := strings.CutPrefix(text, key); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return append(steps.Key(key), prunedPath(container[key], rest)...)
			}
		}
	case []any:
		number, rest, _ := strings.Cut(strings.TrimPrefix(text, "["), "]")
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(container) {
			return append(steps.Index(i), prunedPath(container[i], rest)...)
		}
	}
	return nil
}

// nearestProperty suggests a declared field for the last step of a path.
func nearestProperty(schema *spec.Schema, path field.Path) (string, bool) {
	switch {
	case schema == nil || len(path) == 0:
		return "", false
	case len(path) == 1:
		return suggest.Closest(path[0].Key, slices.Sorted(maps.Keys(schema.Properties)))
	case schema.Items != nil:
		return nearestProperty(schema.Items.Schema, path[1:])
	case schema.AdditionalProperties != nil:
		return nearestProperty(schema.AdditionalProperties.Schema, path[1:])
	}
	property := schema.Properties[path[0].Key]
	return nearestProperty(&property, path[1:])
}
