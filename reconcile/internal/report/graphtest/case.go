package graphtest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/memcluster"
)

type caseRun struct {
	runner   *runner
	prepared *preparedCase
	cluster  *memcluster.Cluster
	result   api.CaseResult
	// given holds the patches that are in force.
	given []*givenPatch
	// updated lists the snapshots that were written. graphs lists the RGDs to report coverage for.
	updated []string
	graphs  []*definition.Compiled
	// err, if set, ends the whole run.
	err error
}

// runCase runs one case in a new in-memory cluster. It is safe for concurrent use.
func (r *runner) runCase(ctx context.Context, pc *preparedCase) *caseRun {
	run := &caseRun{runner: r, prepared: pc, result: api.CaseResult{Position: pc.source.position(pc.at), Test: pc.test, Name: pc.name}}
	defer func(began time.Time) {
		run.result.Elapsed = time.Since(began)
		run.cluster, run.given = nil, nil // the results of all cases are kept until the end
	}(time.Now())
	var refusals []api.Diagnostic
	run.cluster, refusals = memcluster.New(pc.fixture, pc.instanceDocument())
	run.checkRefusals(pc.at, "instance", pc.refused, refusals)
	if r.opts.Coverage {
		run.graphs = slices.Clone(pc.fixture.Graphs)
	}
	for i := 0; i < len(pc.steps) && len(run.result.Failures) == 0; i++ {
		run.result.Step = i + 1
		if run.err = run.runStep(ctx, &pc.steps[i]); run.err != nil {
			return run
		}
	}
	if len(run.result.Failures) == 0 {
		run.result.Step = 0
		for _, g := range run.given {
			if g.patch.Missed() {
				run.fail(g.at, "this entry matches no object that the collection had during the case")
			}
		}
	}
	run.result.Passed = len(run.result.Failures) == 0
	return run
}

func (run *caseRun) runStep(ctx context.Context, ps *preparedStep) error {
	for _, g := range ps.given {
		run.given = append(run.given, &g)
		if err := run.cluster.Give(g.path, &g.patch); err != nil {
			run.fail(g.at, "%v", err)
			return nil
		}
	}
	// An upgrade, a rejected edit or a deletion in the first step acts on an instance that has already been reconciled.
	if needsReconcile := ps.upgrade != nil || ps.step.Delete || ps.step.Refused != ""; needsReconcile && run.result.Step == 1 && !run.runToFixpoint(ctx, ps) {
		return nil
	}
	var refusals []api.Diagnostic
	edit := "files"
	if ps.upgrade != nil && ps.upgrade.Refusal != nil {
		refusals = []api.Diagnostic{{Message: ps.upgrade.Refusal.Error()}}
	} else if ps.upgrade != nil {
		run.cluster.Swap(ps.upgrade)
	}
	if ps.step.Spec != nil && refusals == nil {
		edit, refusals = "spec", run.cluster.Edit(ps.step.Spec)
	}
	run.checkRefusals(ps.at, edit, ps.step.Refused, refusals)
	if ps.step.Delete {
		run.cluster.Delete()
	}
	if len(run.result.Failures) > 0 || !run.runToFixpoint(ctx, ps) {
		return nil
	}
	if run.runner.opts.Coverage {
		for _, instance := range run.cluster.Instances() {
			run.runner.coverage.observe(ctx, instance)
			run.graphs = append(run.graphs, instance.Compiled)
		}
	}
	return run.check(ctx, ps, run.cluster.TakeChanges())
}

func (run *caseRun) runToFixpoint(ctx context.Context, ps *preparedStep) bool {
	err := run.cluster.RunToFixpoint(ctx)
	if err != nil {
		run.fail(ps.at, "%s", run.cluster.Mask().Error(err))
	}
	return err == nil
}

// checkRefusals compares the server's rejections of an edit with the expected text. edit is the key of the edit in the test.
func (run *caseRun) checkRefusals(at field.Path, edit, want string, refusals []api.Diagnostic) {
	var messages []string
	for _, d := range refusals {
		messages = append(messages, strings.TrimSuffix(d.Message+"; "+d.Hint, "; "))
	}
	switch {
	case want == "":
		for i, message := range messages {
			if failure := run.fail(at.Key(edit), "the input is refused: %s", message); refusals[i].Line > 0 {
				failure.Position = refusals[i].Position
			}
		}
	case len(refusals) == 0:
		run.fail(at.Key("refused"), "the input is accepted, but the test expects it to be refused with %q", want)
	case !slices.ContainsFunc(refusals, func(d api.Diagnostic) bool { return strings.Contains(d.Message, want) }):
		run.differ(at.Key("refused"), want, strings.Join(messages, "\n")).Message = "the input is refused, but for another reason"
	}
}

// fail records a failure at a path in the test, and returns it so that the caller can add details.
func (run *caseRun) fail(at field.Path, format string, args ...any) *api.TestFailure {
	name := at[len(run.prepared.at):]
	if len(name) > 2 && name[0].Key == "steps" {
		name = name[2:]
	}
	if name[0].Key == "expect" {
		name = name[1:]
	}
	failure := api.TestFailure{Position: run.prepared.source.position(at), Path: name.String(), Message: fmt.Sprintf(format, args...)}
	run.result.Failures = append(run.result.Failures, failure)
	return &run.result.Failures[len(run.result.Failures)-1]
}

func (run *caseRun) differ(at field.Path, expected, got any) *api.TestFailure {
	failure := run.fail(at, "")
	failure.Expected, failure.Got = expected, got
	return failure
}
