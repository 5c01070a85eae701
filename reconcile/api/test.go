package api

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The group and the kind of a graph's tests.
const (
	TestGroup = "kubectl-rgd"
	TestKind  = "GraphTest"
)

// IsTest reports whether an object is meant as a GraphTest, if only by its group or only by its kind.
func IsTest(object *unstructured.Unstructured) bool {
	group, _, _ := strings.Cut(object.GetAPIVersion(), "/")
	return group == TestGroup || strings.EqualFold(object.GetKind(), TestKind)
}

// TestOptions configure Test. The documents in Options are the tests.
type TestOptions struct {
	Options

	// Read returns the documents in a file or a folder. It and Update are called for several cases at once.
	// Its error is [io/fs.ErrNotExist] if there is none.
	Read func(path string) ([]Document, error)
	// Update, if set, saves a snapshot that is missing or differs. Otherwise that fails its case.
	Update func(path string, objects []*unstructured.Unstructured) error
	// Run, if set, picks the cases whose name matches, alone or as TEST/CASE.
	Run *regexp.Regexp
	// Coverage asks for [TestReport.Coverage].
	Coverage bool
}

// A TestReport is the result of Test.
type TestReport struct {
	Passed int          `json:"passed"`
	Failed int          `json:"failed"`
	Cases  []CaseResult `json:"cases"`
	// Mistakes says why some tests could not be run.
	Mistakes []Diagnostic `json:"mistakes,omitempty"`
	// Updated lists the snapshots that were written.
	Updated    []string        `json:"updated,omitempty"`
	Coverage   []GraphCoverage `json:"coverage,omitempty"`
	KroVersion string          `json:"kroVersion,omitempty"`
}

// A CaseResult is what came of one case. A case ends with its first step that fails.
type CaseResult struct {
	Position
	Test   string `json:"test"`
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Step is the one that failed, counted from 1.
	Step     int           `json:"step,omitempty"`
	Failures []TestFailure `json:"failures,omitempty"`
	// Why says, a line each, what kept nodes from being ready after that step.
	Why []string `json:"why,omitempty"`
}

// A TestFailure is one expectation that was not met.
type TestFailure struct {
	Position
	// Path names it within its step, as in objects.web.spec.replicas.
	Path    string `json:"path"`
	Message string `json:"message,omitempty"`
	// Expected and Got are masked JSON values, and nil where there is none.
	Expected any `json:"expected,omitempty"`
	Got      any `json:"got,omitempty"`
}

// GraphCoverage says what of a definition no step of any case has ended with.
type GraphCoverage struct {
	Graph string `json:"graph"`
	File  string `json:"file,omitempty"`
	// Nodes counts the nodes, and Rendered those that were.
	Nodes    int `json:"nodes"`
	Rendered int `json:"rendered"`
	// Outcomes counts two for each entry of includeWhen and readyWhen, and Seen those that occurred.
	Outcomes int           `json:"outcomes"`
	Seen     int           `json:"seen"`
	Gaps     []CoverageGap `json:"gaps"`
}

// A CoverageGap is a node that was never rendered, or an outcome that was never seen.
type CoverageGap struct {
	Position
	Node string `json:"node"`
	// Test reads like readyWhen[0], and is empty for the node itself.
	Test string `json:"test,omitempty"`
	// Never is "rendered", "found" for an external reference, "true" or "false".
	Never string `json:"never"`
}
