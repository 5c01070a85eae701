// Package graphtest runs GraphTest documents. It runs each case in an in-memory cluster, and checks what its steps expect.
package graphtest

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
)

//go:embed format.yaml
var formatYAML []byte

// Format returns the OpenAPI schema of a GraphTest, which validates tests and is also given to editors.
func Format() *apiextensionsv1.JSONSchemaProps {
	var format apiextensionsv1.JSONSchemaProps
	if err := yaml.UnmarshalStrict(formatYAML, &format); err != nil {
		panic(fmt.Sprintf("reading format.yaml: %v", err))
	}
	return &format
}

var formatAdmitter = sync.OnceValue(func() *crd.Admitter {
	admitter, err := crd.AdmitterOf(Format())
	if err != nil {
		panic(fmt.Sprintf("compiling format.yaml: %v", err))
	}
	return admitter
})

// A document is a GraphTest that fits the format.
type document struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Files []string   `json:"files"`
	Cases []testCase `json:"cases"`
}

type testCase struct {
	Name     string         `json:"name"`
	Instance map[string]any `json:"instance"`
	Refused  string         `json:"refused"`
	Steps    []step         `json:"steps"`
}

type step struct {
	Given   map[string]any `json:"given"`
	Spec    map[string]any `json:"spec"`
	Files   []string       `json:"files"`
	Delete  bool           `json:"delete"`
	Refused string         `json:"refused"`
	Expect  *expectation   `json:"expect"`
}

func (s step) expects() bool { return s.Expect != nil || s.Refused != "" }

type expectation struct {
	State   api.State            `json:"state"`
	Nodes   map[string]api.State `json:"nodes"`
	Status  map[string]any       `json:"status"`
	Objects map[string]any       `json:"objects"`
	Assert  []string             `json:"assert"`
	// Created and Deleted are nil if the step does not check them. An empty list expects no change.
	Created  []string `json:"created"`
	Deleted  []string `json:"deleted"`
	Snapshot bool     `json:"snapshot"`
}

func (e *expectation) isEmpty() bool {
	return e.State == "" && len(e.Nodes)+len(e.Status)+len(e.Objects)+len(e.Assert) == 0 && e.Created == nil && e.Deleted == nil && !e.Snapshot
}

// coversFailure reports whether the step already handles a failed instance, by expecting some state or a failed node.
func (e *expectation) coversFailure() bool {
	return e.State != "" || slices.Contains(slices.Collect(maps.Values(e.Nodes)), api.StateFailed)
}

// A source is a test document as it was written, and the mistakes found in it.
type source struct {
	doc      api.Document
	mistakes []api.Diagnostic
}

// position returns the position of a field without its source line, because a test can hold a secret anywhere.
func (s *source) position(at field.Path) api.Position {
	if s.doc.Locate == nil {
		return api.Position{}
	}
	position := s.doc.Locate(at.Segments(), -1)
	position.Source = ""
	return position
}

func (s *source) addMistake(at field.Path, hint, format string, args ...any) {
	s.mistakes = append(s.mistakes, api.Diagnostic{
		Severity: api.SeverityError, Position: s.position(at), Path: at.String(), Message: fmt.Sprintf(format, args...), Hint: hint,
	})
}

// decode returns nil unless the document fits the format. Unlike an API server, it does not treat null as an absent field.
func (s *source) decode() *document {
	content := s.doc.Object.Object
	for _, v := range append(formatAdmitter().Undeclared(content), formatAdmitter().Validate(content, nil)...) {
		at := v.Path
		if n := len(at); n > 2 && at[0].Key == "cases" { // the line number identifies the case and the step
			v.Path = at[2:]
			if n > 4 && at[2].Key == "steps" {
				v.Path = at[4:]
			}
		}
		s.addMistake(at, v.Hint, "%s", v)
	}
	if len(s.mistakes) > 0 {
		return nil
	}
	decoded, err := field.Convert[*document](content)
	if err != nil {
		s.addMistake(nil, "", "%v", err)
		return nil
	}
	return decoded
}
