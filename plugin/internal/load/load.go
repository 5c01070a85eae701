// Package load reads the files behind -f as kubectl would, keeps the position
// of every field, and follows the files as they change.
//
// x/text decodes the bytes, apimachinery cuts YAML into documents and gives the
// values, and yaml.v3 gives the positions. The rest is written by hand:
//
//   - Line ends are made uniform, because apimachinery's reader loses documents
//     after a lone CR, and an unended last line that fills its buffer.
//   - A file is cut before it is decoded, and so told to be JSON here, because
//     apimachinery's decoder gives no offsets, and expands aliases before a
//     limit could be checked.
//   - Positions in JSON come from its tokens, because yaml.v3 refuses valid
//     JSON: surrogate pairs, long keys and a line break before a colon.
//   - Limits, hints and places inside a scalar, which no parser offers.
package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// DefaultLimitMiB is the default of [Input.LimitMiB].
const DefaultLimitMiB = 16

// An Input is a set of files. It is not safe for concurrent use.
type Input struct {
	// Paths holds files, folders and "-" for Stdin.
	Paths     []string
	Recursive bool
	Stdin     io.Reader
	// LimitMiB bounds the size of the whole input, with its aliases expanded.
	LimitMiB int
	// RelativeNames has a file in the working folder go by its relative path, however it was given.
	RelativeNames bool
	// Tests reads only the GraphTests, and of a folder only the files that may hold one. Otherwise those are passed over.
	Tests bool
	// Warn receives what is odd but readable. It may be nil.
	Warn func(api.Diagnostic)

	// streams keeps what can be read only once: standard input and pipes.
	streams map[string][]byte
}

// Read returns the documents in order, and never none. Its error is the
// context's or a [*api.InvalidError].
func (in *Input) Read(ctx context.Context) ([]api.Document, error) {
	documents, err := in.ReadPartly(ctx)
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// ReadPartly is Read that, beside an error, still returns the documents that it could parse.
func (in *Input) ReadPartly(ctx context.Context) ([]api.Document, error) {
	files, err := in.collect(ctx, func(string, bool) {})
	if unread, isInvalid := errors.AsType[*api.InvalidError](err); isInvalid {
		return in.parse(files, unread.Diagnostics...)
	} else if err != nil {
		return nil, err
	}
	return in.parse(files)
}

func (in *Input) parse(files []file, unread ...api.Diagnostic) ([]api.Document, error) {
	p := parser{budget: in.newBudget(), warn: in.warn, tests: in.Tests}
	for _, problem := range unread {
		p.report(&problem)
	}
	for _, f := range files {
		p.budget.spend(len(f.data))
	}
	for _, f := range files {
		p.file(f)
	}
	if p.unlisted > 0 {
		p.problems = append(p.problems, *errorAt(api.Position{}, fmt.Sprintf("at least %d more cannot be read, and are not listed", p.unlisted), ""))
	}
	if len(p.problems) > 0 {
		return p.documents, &api.InvalidError{Diagnostics: p.problems}
	}
	if len(p.documents) == 0 {
		return nil, in.nothingUsable()
	}
	return p.documents, nil
}

// nothingUsable keeps an empty input from reading as no input, which would
// choose the cluster's definition.
func (in *Input) nothingUsable() error {
	names := make([]string, len(in.Paths))
	for i, path := range in.Paths {
		names[i] = displayName(path)
	}
	message := "nothing usable: the input holds no Kubernetes object"
	if in.Tests {
		message = "found no " + api.TestKind
	}
	if slices.ContainsFunc(in.Paths, isFolder) {
		message += " in a .yaml, .yml or .json file"
		if !in.Recursive {
			message += "; -R reads subfolders too"
		}
	}
	return invalid(errorAt(api.Position{File: strings.Join(names, ", ")}, message, ""))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (in *Input) warn(d api.Diagnostic) {
	if in.Warn != nil {
		d.Severity = api.SeverityWarning
		in.Warn(d)
	}
}

func errorAt(at api.Position, message, hint string) *api.Diagnostic {
	return &api.Diagnostic{Severity: api.SeverityError, Position: at, Message: message, Hint: hint}
}

func invalid(d *api.Diagnostic) error {
	return &api.InvalidError{Diagnostics: []api.Diagnostic{*d}}
}
