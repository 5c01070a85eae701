package view

import (
	"errors"
	"io"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// Manifests are objects to print.
type Manifests []map[string]any

// Objects converts unstructured objects to Manifests.
func Objects(objects []*unstructured.Unstructured) Manifests {
	return mapped(objects, func(object *unstructured.Unstructured) map[string]any { return object.Object })
}

// Typed returns typed objects, such as generated CRDs, without their empty status.
func Typed[T runtime.Object](objects []T) (Manifests, error) {
	manifests := make(Manifests, len(objects))
	for i, typed := range objects {
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		if err != nil {
			return nil, err
		}
		delete(object, "status")
		manifests[i] = object
	}
	return manifests, nil
}

// YAML writes one document for each object.
func (m Manifests) YAML(w io.Writer) error {
	documents := make([]string, len(m))
	for i, object := range m {
		var err error
		if documents[i], err = encodeYAML(object); err != nil {
			return err
		}
	}
	return write(w, strings.Join(documents, "---\n"))
}

// JSON writes the objects as one v1 List.
func (m Manifests) JSON(w io.Writer) error {
	return JSON(w, struct {
		APIVersion string    `json:"apiVersion"`
		Kind       string    `json:"kind"`
		Items      Manifests `json:"items"`
	}{"v1", "List", orEmpty(m)})
}

// Value writes a string unquoted, with control codes escaped, and any other JSON value as YAML.
func Value(w io.Writer, value any) error {
	if text, isText := value.(string); isText {
		return write(w, strings.TrimSuffix(escapeExcept(text, "\n\t"), "\n")+"\n")
	}
	text, err := encodeYAML(value)
	if err != nil {
		return err
	}
	return write(w, text)
}

// Skipped returns a diagnostic for each node that could not be rendered: an error if it failed, and a warning if it is pending.
func Skipped(r *api.Rendering) []api.Diagnostic {
	return mapped(r.Skipped, func(s api.SkippedNode) api.Diagnostic {
		d := api.Diagnostic{Severity: api.SeverityWarning, Position: s.Position, Node: s.Node}
		if s.Failed {
			d.Severity = api.SeverityError
		}
		d.Message = join(": ", join(" for ", "not rendered", s.Instance), s.Message)
		return d
	})
}

// encodeYAML encodes a value as kubectl does. That encoder does not escape bidirectional marks, so a value that contains any is
// encoded again with those strings in double quotes, where escaping does not change their meaning.
func encodeYAML(value any) (string, error) {
	data, err := yaml.Marshal(value)
	if text := string(data); err == nil && text == escapeExcept(text, "\n\t") {
		return text, nil
	}
	var root yamlv3.Node
	if err := root.Encode(value); err != nil {
		return "", err
	}
	quoteInvisible(&root)
	var b strings.Builder
	encoder := yamlv3.NewEncoder(&b)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(&root), encoder.Close())
	return escapeExcept(b.String(), "\n\t"), err
}

// valueYAML encodes a JSON value, which cannot fail. It returns "" for nil.
func valueYAML(value any) string {
	if value == nil {
		return ""
	}
	text, _ := encodeYAML(value)
	return text
}

func quoteInvisible(n *yamlv3.Node) {
	if n.Value != escapeExcept(n.Value, "\n\t") {
		n.Style = yamlv3.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		quoteInvisible(child)
	}
}
