package api

import (
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The API group and the kind of a GraphTest.
const (
	TestGroup = "kubectl-rgd"
	TestKind  = "GraphTest"
)

// The extensions of the folder that has a test file's snapshots, and of a snapshot. Commands that read a folder ignore the latter.
const (
	SnapshotFolderExt = ".snapshots"
	SnapshotExt       = ".snap"
)

// SnapshotFolder returns the folder for the snapshots of the tests in a file.
func SnapshotFolder(file string) string {
	return strings.TrimSuffix(file, filepath.Ext(file)) + SnapshotFolderExt
}

// IsTest reports whether an object is meant to be a GraphTest: either its group or its kind matches.
func IsTest(object *unstructured.Unstructured) bool {
	group, _, _ := strings.Cut(object.GetAPIVersion(), "/")
	return group == TestGroup || strings.EqualFold(object.GetKind(), TestKind)
}

// TestOptions configure Test. The documents in Options are the tests.
type TestOptions struct {
	Options

	// Read returns the documents in a file or a folder, or [io/fs.ErrNotExist] if the path does not exist.
	// Read and Update must be safe for concurrent use.
	Read func(path string) ([]Document, error)
	// Update, if set, saves a snapshot that is missing or differs. If Update is nil, such a snapshot fails its case.
	Update func(path string, objects []*unstructured.Unstructured) error
	// Run, if set, selects the cases whose name, or whose TEST/CASE, it matches.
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
	Updated []string `json:"updated,omitempty"`
	// Snapshots lists the snapshot of every step that has one, whether or not its case was selected.
	Snapshots []string `json:"-"`
	// Obsolete is for the caller to set. It lists the snapshot files that no step has.
	Obsolete   []string        `json:"obsolete,omitempty"`
	Coverage   []GraphCoverage `json:"coverage,omitempty"`
	KroVersion string          `json:"kroVersion,omitempty"`
}

// A CaseResult is the result of one test case. A case stops at the first step that fails.
type CaseResult struct {
	Position
	Test    string        `json:"test"`
	Name    string        `json:"name"`
	Passed  bool          `json:"passed"`
	Elapsed time.Duration `json:"-"`
	// Step is the number of the step that failed, counted from 1.
	Step     int           `json:"step,omitempty"`
	Failures []TestFailure `json:"failures,omitempty"`
	// Why lists the reasons why nodes were not ready after the failed step, one line each.
	Why []string `json:"why,omitempty"`
}

// A TestFailure is one expectation that was not met.
type TestFailure struct {
	Position
	// Path locates the expectation within its step, for example objects.web.spec.replicas.
	Path    string `json:"path"`
	Message string `json:"message,omitempty"`
	// Expected and Got are masked JSON values, and nil if the value is absent.
	Expected any `json:"expected,omitempty"`
	Got      any `json:"got,omitempty"`
}

// GraphCoverage says which parts of a graph the tests exercised. Only the state at the end of each step counts.
type GraphCoverage struct {
	Graph string `json:"graph"`
	File  string `json:"file,omitempty"`
	// Nodes counts the graph's nodes, and Rendered counts the nodes that some step rendered.
	Nodes    int `json:"nodes"`
	Rendered int `json:"rendered"`
	// Outcomes counts true and false for each entry of includeWhen and readyWhen. Seen counts the outcomes that occurred.
	Outcomes int           `json:"outcomes"`
	Seen     int           `json:"seen"`
	Gaps     []CoverageGap `json:"gaps"`
}

// A CoverageGap is a node that was never rendered, or an outcome that was never seen.
type CoverageGap struct {
	Position
	Node string `json:"node"`
	// Test names the condition, for example readyWhen[0]. It is empty if the gap is the node itself.
	Test string `json:"test,omitempty"`
	// Never is what never happened: "rendered", "found" (for an external reference), "true" or "false".
	Never string `json:"never"`
}
