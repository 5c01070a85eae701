package graphtest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/memcluster"
)

// A caseRun is the state of one running case.
type performance struct {
	runner  *runner
	script  *script
	cluster *memcluster.Cluster
	result  api.CaseResult
	// given holds the patches that are in force.
	given []*gift
	// updated lists the snapshots that were written. graphs lists the RGDs to report coverage for.
	updated []string
	graphs  []*definition.Compiled
	// err, if set, ends the whole run.
	err error
}

// runCase runs one case in a new in-memory cluster. It is safe for concurrent use.
func (r *runner) play(ctx context.Context, sc *script) *performance {
	p := &performance{runner: r, script: sc, result: api.CaseResult{Position: sc.source.position(sc.at), Test: sc.test, Name: sc.name}}
	var refusals []api.Diagnostic
	p.cluster, refusals = memcluster.New(sc.fixture, sc.instanceDocument())
	p.checkRefusals(sc.at, "instance", sc.refused, refusals)
	if r.opts.Coverage {
		p.graphs = slices.Clone(sc.fixture.Graphs)
	}
	for i := 0; i < len(sc.scenes) && len(p.result.Failures) == 0; i++ {
		p.result.Step = i + 1
		if p.err = p.playScene(ctx, &sc.scenes[i]); p.err != nil {
			return p
		}
	}
	if len(p.result.Failures) == 0 {
		p.result.Step = 0
		for _, g := range p.given {
			if g.patch.Missed() {
				p.fail(g.at, "it is for no member that the collection has had in this case")
			}
		}
	}
	p.result.Passed = len(p.result.Failures) == 0
	return p
}

func (p *performance) playScene(ctx context.Context, sc *scene) error {
	for _, g := range sc.given {
		p.given = append(p.given, &g)
		if err := p.cluster.Give(g.path, &g.patch); err != nil {
			p.fail(g.at, "%v", err)
			return nil
		}
	}
	// An upgrade, a rejected edit or a deletion in the first step acts on an instance that has already been reconciled.
	if needsPast := sc.swap != nil || sc.step.Delete || sc.step.Refused != ""; needsPast && p.result.Step == 1 && !p.runToFixpoint(ctx, sc) {
		return nil
	}
	var refusals []api.Diagnostic
	edit := "files"
	if sc.swap != nil && sc.swap.Refusal != nil {
		refusals = []api.Diagnostic{{Message: sc.swap.Refusal.Error()}}
	} else if sc.swap != nil {
		p.cluster.Swap(sc.swap)
	}
	if sc.step.Spec != nil && refusals == nil {
		edit, refusals = "spec", p.cluster.Edit(sc.step.Spec)
	}
	p.checkRefusals(sc.at, edit, sc.step.Refused, refusals)
	if sc.step.Delete {
		p.cluster.Delete()
	}
	if len(p.result.Failures) > 0 || !p.runToFixpoint(ctx, sc) {
		return nil
	}
	if p.runner.opts.Coverage {
		for _, instance := range p.cluster.Instances() {
			p.runner.coverage.observe(ctx, instance)
			p.graphs = append(p.graphs, instance.Compiled)
		}
	}
	return p.check(ctx, sc, p.cluster.TakeChanges())
}

func (p *performance) runToFixpoint(ctx context.Context, sc *scene) bool {
	err := p.cluster.RunToFixpoint(ctx)
	if err != nil {
		p.fail(sc.at, "%s", p.cluster.Mask().Error(err))
	}
	return err == nil
}

// checkRefusals compares the server's rejections of an edit with the expected text. edit is the key of the edit in the test.
func (p *performance) checkRefusals(at field.Path, edit, want string, refusals []api.Diagnostic) {
	var messages []string
	for _, d := range refusals {
		messages = append(messages, strings.TrimSuffix(d.Message+"; "+d.Hint, "; "))
	}
	switch {
	case want == "":
		for i, message := range messages {
			if failure := p.fail(at.Key(edit), "it is refused: %s", message); refusals[i].Line > 0 {
				failure.Position = refusals[i].Position
			}
		}
	case len(refusals) == 0:
		p.fail(at.Key("refused"), "it is accepted, and was to be refused with %q", want)
	case !slices.ContainsFunc(refusals, func(d api.Diagnostic) bool { return strings.Contains(d.Message, want) }):
		p.differ(at.Key("refused"), want, strings.Join(messages, "\n")).Message = "it is refused for another reason"
	}
}

// fail records a failure at a path in the test, and returns it so that the caller can add details.
func (p *performance) fail(at field.Path, format string, args ...any) *api.TestFailure {
	name := at[len(p.script.at):]
	if len(name) > 2 && name[0].Key == "steps" {
		name = name[2:]
	}
	if name[0].Key == "expect" {
		name = name[1:]
	}
	failure := api.TestFailure{Position: p.script.source.position(at), Path: name.String(), Message: fmt.Sprintf(format, args...)}
	p.result.Failures = append(p.result.Failures, failure)
	return &p.result.Failures[len(p.result.Failures)-1]
}

func (p *performance) differ(at field.Path, expected, got any) *api.TestFailure {
	failure := p.fail(at, "")
	failure.Expected, failure.Got = expected, got
	return failure
}
