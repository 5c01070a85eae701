// Package load reads the files given with -f and -k as kubectl would, keeps the position
// of every field, and follows the files as they change.
//
// x/text decodes the bytes, apimachinery splits YAML into documents and decodes
// the values, and yaml.v3 provides the positions. The rest is written by hand:
//
//   - Line endings are normalized, because apimachinery's reader loses documents
//     after a lone CR, and loses an unterminated last line that fills its buffer.
//   - JSON is detected, and a file is split, before decoding, because apimachinery's
//     decoder reports no offsets and expands aliases before a limit could be checked.
//   - Positions in JSON come from its tokens, because yaml.v3 rejects some valid
//     JSON: surrogate pairs, long keys and a line break before a colon.
//   - Size limits, hints and positions inside a scalar, because no parser offers them.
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
	// Exclude holds glob patterns for the paths to leave out. A pattern without a slash matches a name at any depth. Any other is
	// relative to the working directory or to one of Paths.
	Exclude []string
	// HasAllGraphs says that no RGD comes from a cluster. Only what the input's RGDs define or use is then read from a folder.
	HasAllGraphs bool
	// ByFolder reads a file again for each folder that has a link to it.
	ByFolder bool
	// Kustomizations holds the folders to build with kustomize.
	Kustomizations []string
	// OnKustomization says what happens if a folder that is read through Paths has a kustomization.
	OnKustomization Strictness
	// LimitMiB bounds the size of the whole input, with its aliases expanded.
	LimitMiB int
	// RelativeNames reports a file under the working directory by its relative path, even if it was given as an absolute path.
	RelativeNames bool
	// Tests selects only the GraphTests, and skips the files of a folder that cannot hold one. If it is false, GraphTests are
	// skipped.
	Tests bool
	// Warn is called for problems that do not prevent reading. It may be nil.
	Warn func(api.Diagnostic)
	// OnPatches, if set, is called in place of Warn with each kustomization whose patches are passed over, and may matter.
	OnPatches func(folder string)
	// OnFolder, if set, is called with each folder that is read.
	OnFolder func(path string)

	// streams caches the inputs that can be read only once: standard input and pipes.
	streams map[string][]byte
	// mayBeEmpty accepts an input without documents. checkout is set if the paths are in a copy of a Git revision.
	mayBeEmpty bool
	checkout   *checkout
}

// IsGiven reports whether there is anything to read.
func (in *Input) IsGiven() bool { return len(in.Paths)+len(in.Kustomizations) > 0 }

// Read returns the documents in order. An input without documents is an error. Any error is either the context's error or an
// [*api.InvalidError].
func (in *Input) Read(ctx context.Context) ([]api.Document, error) {
	documents, err := in.ReadPartly(ctx)
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// ReadPartly is like Read, but returns the documents that it could parse along with the error.
func (in *Input) ReadPartly(ctx context.Context) ([]api.Document, error) {
	files, err := in.collect(ctx, func(path string, isFolder bool) {
		if isFolder && in.OnFolder != nil {
			in.OnFolder(path)
		}
	})
	if unread, isInvalid := errors.AsType[*api.InvalidError](err); isInvalid {
		return in.parse(files, unread.Diagnostics...)
	} else if err != nil {
		return nil, err
	}
	return in.parse(files)
}

func (in *Input) parse(c collection, unread ...api.Diagnostic) ([]api.Document, error) {
	p := parser{budget: in.newBudget(), warn: in.warn, tests: in.Tests}
	for _, problem := range unread {
		p.report(&problem)
	}
	for _, path := range in.Paths {
		if in.OnKustomization == Advise && path != stdinPath && hasKustomization(path) {
			in.warn(*needsKustomize(in.nameOf(path)))
		}
	}
	for _, chart := range c.charts {
		if in.OnKustomization == Refuse {
			p.report(unrenderedChart(chart))
		} else {
			in.warn(*unrenderedChart(chart))
		}
	}
	for _, folder := range c.patched {
		if in.OnPatches != nil {
			in.OnPatches(folder)
		} else if !slices.Contains(in.Paths, folder) {
			in.warn(*needsKustomize(folder))
		}
	}
	for _, f := range c.files {
		p.budget.spend(len(f.data))
	}
	for _, f := range c.files {
		p.file(f)
	}
	if p.unlisted > 0 {
		p.problems = append(p.problems, *errorAt(api.Position{}, fmt.Sprintf("at least %d more files or documents cannot be read, and are not listed", p.unlisted), ""))
	}
	if len(p.problems) > 0 {
		return p.documents, &api.InvalidError{Diagnostics: p.problems}
	}
	if len(p.documents) == 0 && !in.mayBeEmpty {
		return nil, in.nothingUsable()
	}
	return p.documents, nil
}

// nothingUsable returns the error for an input without documents. Treating it as no input would select the cluster's RGD instead.
func (in *Input) nothingUsable() error {
	names := slices.Concat(in.Paths, in.Kustomizations)
	for i, path := range names {
		names[i] = displayName(path)
	}
	message := "nothing usable: the input holds no Kubernetes object"
	if in.Tests {
		message = "found no " + api.TestKind
	} else if in.HasAllGraphs && slices.ContainsFunc(in.Paths, isFolder) {
		message = "nothing usable: the input holds no ResourceGraphDefinition"
	}
	if slices.ContainsFunc(in.Paths, isFolder) {
		message += " in a .yaml, .yml or .json file"
		if !in.Recursive {
			message += "; -R reads subfolders too"
		}
	}
	if len(in.Exclude) > 0 {
		message += "; --exclude may have left it out"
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
