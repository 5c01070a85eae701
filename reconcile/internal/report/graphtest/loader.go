package graphtest

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// A loader compiles each list of files once, for all the tests of a run.
type loader struct {
	opts      api.TestOptions
	loaded    map[fixtureID]loadedFixture
	asserters map[*graph.Graph]func(string) (graph.Assertion, error)
}

type fixtureID struct {
	earlier *offline.Fixture
	paths   string
}

type loadedFixture struct {
	fixture  *offline.Fixture
	mistakes []api.Diagnostic
}

// load returns the fixture for files, or adds mistakes to src and returns nil. at is the path of the list in the test.
func (l *loader) load(ctx context.Context, src *source, at field.Path, files []string, earlier *offline.Fixture) *offline.Fixture {
	paths := make([]string, len(files))
	for i, name := range files {
		if paths[i] = filepath.FromSlash(name); !filepath.IsAbs(paths[i]) {
			paths[i] = filepath.Join(filepath.Dir(src.position(nil).File), paths[i])
		}
	}
	id := fixtureID{earlier, strings.Join(paths, "\x00")}
	if _, done := l.loaded[id]; !done {
		own := &source{doc: src.doc}
		fixture := l.compile(ctx, own, at, paths, earlier)
		l.loaded[id] = loadedFixture{fixture, own.mistakes}
	}
	src.mistakes = append(src.mistakes, l.loaded[id].mistakes...)
	return l.loaded[id].fixture
}

func (l *loader) compile(ctx context.Context, src *source, at field.Path, paths []string, earlier *offline.Fixture) *offline.Fixture {
	note := func(at field.Path, err error) {
		if invalid, ok := errors.AsType[*api.InvalidError](err); ok {
			src.mistakes = append(src.mistakes, invalid.Diagnostics...)
		} else if err != nil {
			src.addMistake(at, "", "%v", err)
		}
	}
	opts := l.opts.Options
	opts.Documents = nil
	for i, path := range paths {
		documents, err := l.opts.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			src.addMistake(at.Index(i), "a path is relative to the test's own file", "there is no file %s", path)
			continue
		}
		note(at.Index(i), err)
		opts.Documents = append(opts.Documents, documents...)
	}
	if len(src.mistakes) > 0 {
		return nil
	}
	fixture, err := offline.NewFixture(ctx, opts, earlier)
	note(at, err)
	return fixture
}

func (l *loader) assertion(rgd *definition.Compiled, text string) (graph.Assertion, error) {
	if l.asserters[rgd.Graph] == nil {
		l.asserters[rgd.Graph] = rgd.Graph.Asserter(rgd.KroVersion)
	}
	return l.asserters[rgd.Graph](text)
}
