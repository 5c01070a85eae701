package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Document is one object of the user's input: an RGD, an instance, a CRD or anything else.
type Document struct {
	Object *unstructured.Unstructured
	// Locate returns the position of a field in the source file, and may be nil. The path consists of map
	// keys and decimal list indexes; if the field does not exist, the longest prefix that does is located.
	// The offset is a byte offset into the field's string value, or negative to locate the field's key.
	Locate func(path []string, offset int) Position
	// Folder is the absolute path of the folder that has the document's file or kustomization, or is empty.
	Folder string
	// Found is set if the user has named only a folder, and not the file. Such a document may have nothing to do with kro.
	// InSubfolder is set if the file is not even directly in that folder.
	Found, InSubfolder bool
}

// A Position is a place in a file. Line and Column count from 1, in characters, and are 0 if unknown.
type Position struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Source is the text of the whole line. It is empty if the line must not be quoted.
	Source string `json:"-"`
}

// String returns file:line:column, without the parts that are not known.
func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Severity says whether a [Diagnostic] is an error or a warning.
type Severity string

// The severities of a [Diagnostic].
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// A Diagnostic is an error or a warning about the input.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Position
	Graph string `json:"graph,omitempty"`
	// Node is a resource id, "schema", or Kind/name for an instance.
	Node    string `json:"node,omitempty"`
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// String returns "file:line:col: node: message". An RGD from the cluster has no position, so its name and the field's path are used.
func (d Diagnostic) String() string {
	place := d.Position.String()
	if place == "" {
		place = strings.TrimSpace(d.Graph + " " + d.Path)
	}
	var b strings.Builder
	for _, part := range []string{place, d.Node} {
		if part != "" {
			b.WriteString(part + ": ")
		}
	}
	if d.Severity == SeverityWarning {
		b.WriteString("warning: ")
	}
	return b.String() + d.Message
}

// An InvalidError says that the input cannot be used, and why.
type InvalidError struct {
	Diagnostics []Diagnostic
}

func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Diagnostics))
	for i, d := range e.Diagnostics {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}

// Mistakes returns the diagnostics whose severity is [SeverityError].
func Mistakes(diagnostics []Diagnostic) []Diagnostic {
	return slices.DeleteFunc(slices.Clone(diagnostics), func(d Diagnostic) bool { return d.Severity != SeverityError })
}

// Invalid returns the errors among the diagnostics as an [InvalidError], or nil if there are none.
func Invalid(diagnostics []Diagnostic) error {
	if mistakes := Mistakes(diagnostics); len(mistakes) > 0 {
		return &InvalidError{Diagnostics: mistakes}
	}
	return nil
}

// SortByPosition orders diagnostics by file, line and column.
func SortByPosition(diagnostics []Diagnostic) {
	slices.SortStableFunc(diagnostics, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// Findings are the result of Check.
type Findings struct {
	Diagnostics []Diagnostic
	// Unchecked lists what could not be checked, and why.
	Unchecked []string
}
