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

type runner struct {
	opts     api.TestOptions
	report   *api.TestReport
	coverage coverage
}

// Run runs the tests among the documents. A test with a mistake is skipped entirely, and the other tests still run.
func Run(ctx context.Context, opts api.TestOptions) (*api.TestReport, error) {
	opts.Warn = distinct(opts.Warn)
	r := &runner{opts: opts, report: &api.TestReport{Cases: []api.CaseResult{}}}
	cases := r.prepare(ctx)
	total := len(cases)
	for _, pc := range cases {
		r.report.Snapshots = append(r.report.Snapshots, pc.snapshots()...)
	}
	cases = slices.DeleteFunc(cases, func(pc *preparedCase) bool {
		return opts.Run != nil && !opts.Run.MatchString(pc.name) && !opts.Run.MatchString(pc.test+"/"+pc.name)
	})
	switch {
	case len(cases) > 0 || len(r.report.Mistakes) > 0:
	case total > 0:
		return nil, fmt.Errorf("--run %q matches none of the %s", opts.Run, phrase.Count(total, "case"))
	default:
		return nil, errors.New("found no " + api.TestKind)
	}

	for _, run := range pace.Map(runtime.GOMAXPROCS(0), cases, func(pc *preparedCase) *caseRun { return r.runCase(ctx, pc) }) {
		if run.err != nil {
			return nil, run.err
		}
		r.report.Cases = append(r.report.Cases, run.result)
		if run.result.Passed {
			r.report.Passed++
		} else {
			r.report.Failed++
		}
		r.report.Updated, r.report.KroVersion = append(r.report.Updated, run.updated...), run.prepared.fixture.Graphs[0].KroVersion.Name
		r.coverage.include(run.graphs)
	}
	r.report.Coverage = r.coverage.report()
	return r.report, ctx.Err()
}

func (r *runner) prepare(ctx context.Context) (cases []*preparedCase) {
	s := &loader{opts: r.opts, loaded: map[fixtureID]loadedFixture{}, asserters: map[*graph.Graph]func(string) (graph.Assertion, error){}}
	var reported once.Set[api.Diagnostic]
	names := map[string]*preparedCase{}
	for _, doc := range r.opts.Documents {
		if !api.IsTest(doc.Object) {
			continue
		}
		src := &source{doc: doc}
		own := s.prepare(ctx, src)
		for _, pc := range own {
			// Some file systems ignore letter case.
			name := strings.ToLower(pc.snapshotPath(0))
			if other := names[name]; other != nil && (other.name == pc.name && other.test == pc.test || other.hasSnapshot() && pc.hasSnapshot()) {
				src.addMistake(pc.at.Key("name"), "give each case its own name; with snapshots, names must differ by more than letter case and punctuation", "this name clashes with the name of the case at %s", other.source.position(other.at))
			} else if other == nil || pc.hasSnapshot() {
				names[name] = pc
			}
		}
		if len(src.mistakes) == 0 {
			cases = append(cases, own...)
		}
		api.SortByPosition(src.mistakes)
		r.report.Mistakes = append(r.report.Mistakes, slices.DeleteFunc(src.mistakes, func(d api.Diagnostic) bool { return !reported.Add(d) })...)
	}
	return cases
}

// distinct wraps warn to drop duplicates, so that a file which several tests share gets each warning once.
func distinct(warn func(api.Diagnostic)) func(api.Diagnostic) {
	var reported once.Set[api.Diagnostic]
	return func(d api.Diagnostic) {
		if warn != nil && reported.Add(d) {
			warn(d)
		}
	}
}
