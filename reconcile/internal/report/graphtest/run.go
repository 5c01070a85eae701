package graphtest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A runner holds what the cases of a run share.
type runner struct {
	opts     api.TestOptions
	report   *api.TestReport
	coverage *coverage
}

// Run runs the tests among the documents. A test with a mistake is skipped entirely, and the other tests still run.
func Run(ctx context.Context, opts api.TestOptions) (*api.TestReport, error) {
	opts.Warn = distinct(opts.Warn)
	r := &runner{opts: opts, report: &api.TestReport{Cases: []api.CaseResult{}}, coverage: &coverage{}}
	scripts := r.prepare(ctx)
	total := len(scripts)
	scripts = slices.DeleteFunc(scripts, func(sc *script) bool {
		return opts.Run != nil && !opts.Run.MatchString(sc.name) && !opts.Run.MatchString(sc.test+"/"+sc.name)
	})
	switch {
	case len(scripts) > 0 || len(r.report.Mistakes) > 0:
	case total > 0:
		return nil, fmt.Errorf("%q matches none of %s", opts.Run, phrase.Count(total, "case"))
	default:
		return nil, errors.New("found no " + api.TestKind)
	}

	for _, p := range pace.Map(runtime.GOMAXPROCS(0), scripts, func(sc *script) *performance { return r.play(ctx, sc) }) {
		if p.err != nil {
			return nil, p.err
		}
		r.report.Cases = append(r.report.Cases, p.result)
		if p.result.Passed {
			r.report.Passed++
		} else {
			r.report.Failed++
		}
		r.report.Updated, r.report.KroVersion = append(r.report.Updated, p.updated...), p.script.fixture.Graphs[0].KroVersion.Name
		r.coverage.include(p.graphs)
	}
	r.report.Coverage = r.coverage.report()
	return r.report, ctx.Err()
}

func (r *runner) prepare(ctx context.Context) (scripts []*script) {
	s := &stages{opts: r.opts, loaded: map[stageID]loadedStage{}, asserters: map[*graph.Graph]func(string) (graph.Assertion, error){}}
	var said once.Set[api.Diagnostic]
	names := map[string]*script{}
	for _, doc := range r.opts.Documents {
		if !api.IsTest(doc.Object) {
			continue
		}
		src := &source{doc: doc}
		own := s.prepare(ctx, src)
		for _, sc := range own {
			// Some file systems ignore letter case.
			name := strings.ToLower(sc.snapshotPath(0))
			if other := names[name]; other != nil && (other.name == sc.name && other.test == sc.test || other.hasSnapshot() && sc.hasSnapshot()) {
				src.refuse(sc.at.Key("name"), "names must differ and, for their snapshots, by more than letter case and punctuation", "this name cannot be told from that of the case at %s", other.source.position(other.at))
			} else if other == nil || sc.hasSnapshot() {
				names[name] = sc
			}
		}
		if len(src.mistakes) == 0 {
			scripts = append(scripts, own...)
		}
		api.SortByPosition(src.mistakes)
		r.report.Mistakes = append(r.report.Mistakes, slices.DeleteFunc(src.mistakes, func(d api.Diagnostic) bool { return !said.Add(d) })...)
	}
	return scripts
}

// distinct wraps warn to drop duplicates, so that a file which several tests share gets each warning once.
func distinct(warn func(api.Diagnostic)) func(api.Diagnostic) {
	var said once.Set[api.Diagnostic]
	return func(d api.Diagnostic) {
		if warn != nil && said.Add(d) {
			warn(d)
		}
	}
}
