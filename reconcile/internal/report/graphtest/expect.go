package graphtest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/tree"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/memcluster"
)

// stateGone is the state of an instance or a node whose teardown has finished.
const stateGone api.State = "gone"

// check records a failure for each expectation of the step that is not met. It returns an error if a snapshot cannot be written.
func (run *caseRun) check(ctx context.Context, ps *preparedStep, changes memcluster.Changes) error {
	e, at := cmp.Or(ps.step.Expect, &expectation{}), ps.at.Key("expect")
	instance, exists := run.cluster.Root()
	got := api.InstanceTree{State: stateGone}
	if exists {
		got = tree.Of(ctx, instance, func(_ context.Context, live *unstructured.Unstructured) (assess.Instance, bool) {
			return run.cluster.Instance(object.KeyOf(live))
		})
	}
	if got.State == api.StateFailed && !e.coversFailure() {
		run.fail(ps.at, "the instance has failed; if that is intended, add state: failed to expect")
	}
	if e.State != "" && e.State != got.State {
		run.differ(at.Key("state"), string(e.State), string(got.State))
	}
	for _, path := range slices.Sorted(maps.Keys(e.Nodes)) {
		states := statesAt(got, strings.Split(path, "."))
		if i := slices.IndexFunc(states, func(s api.State) bool { return s != e.Nodes[path] }); i >= 0 {
			run.differ(at.Key("nodes").Key(path), string(e.Nodes[path]), string(states[i]))
		}
	}
	run.checkChanges(at.Key("created"), e.Created, changes.Created)
	run.checkChanges(at.Key("deleted"), e.Deleted, changes.Deleted)
	for _, path := range slices.Sorted(maps.Keys(e.Objects)) {
		run.checkObjects(at.Key("objects").Key(path), ps.nodes[path], e.Objects[path], run.cluster.Objects(path))
	}
	switch {
	case !exists && len(e.Status) > 0:
		run.fail(at.Key("status"), "the instance has been deleted")
	case !exists && len(e.Assert) > 0:
		run.fail(at.Key("assert"), "the instance has been deleted")
	case len(e.Status) > 0:
		run.report(at, run.cluster.Mask(), mismatches(instance.Compiled.Graph.Kind(), map[string]any{"status": e.Status}, instance.Object.Object))
	}
	if exists && len(e.Assert) > 0 {
		run.checkAssertions(ctx, ps, instance)
	}
	var err error
	if e.Snapshot {
		err = run.checkSnapshot(at.Key("snapshot"))
	}
	if len(run.result.Failures) > 0 {
		slices.SortStableFunc(run.result.Failures, func(a, b api.TestFailure) int { return a.Line - b.Line })
		run.result.Why = reasons(got, "", func(path string) bool {
			return e.Nodes[path] != api.StateExcluded && (e.Nodes[path] != "" || e.Objects[path] != nil)
		})
	}
	return err
}

// statesAt returns the state of a node in each nested instance on its path, or the outer node's state if it has no instance.
func statesAt(t api.InstanceTree, ids []string) (states []api.State) {
	i := slices.IndexFunc(t.Nodes, func(n api.NodeTree) bool { return n.ID == ids[0] })
	if i < 0 {
		return []api.State{stateGone}
	}
	for _, o := range t.Nodes[i].Objects {
		if o.Nested != nil && len(ids) > 1 {
			states = append(states, statesAt(*o.Nested, ids[1:])...)
		}
	}
	if states == nil {
		return []api.State{t.Nodes[i].State}
	}
	return states
}

// maxReasons limits the lines for one node.
const maxReasons = 3

// reasons returns the tree's explanations for all that is not ready. It explains an excluded node only if wanted returns true.
func reasons(t api.InstanceTree, prefix string, wanted func(path string) bool) (lines []string) {
	for _, node := range t.Nodes {
		path := prefix + node.ID
		if node.State == api.StateExcluded && !wanted(path) {
			continue
		}
		lead := path + " is " + string(node.State) + ": "
		var own []string
		for _, why := range node.Why {
			own = append(own, lead+why)
		}
		for _, o := range node.Objects {
			if len(own) >= maxReasons {
				break
			}
			if len(o.Why) > 0 {
				own = append(own, lead+o.Object.String()+": "+o.Why[len(o.Why)-1])
			}
			if o.Nested != nil {
				own = append(own, reasons(*o.Nested, path+".", wanted)...)
			}
		}
		lines = append(lines, own...)
	}
	for _, why := range slices.Backward(t.Why) {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, why) }) {
			lines = slices.Insert(lines, 0, strings.TrimPrefix(strings.TrimSuffix(prefix, ".")+": "+why, ": "))
		}
	}
	return lines
}

func (run *caseRun) checkChanges(at field.Path, want []string, changed []api.ObjectRef) {
	got := []string{}
	for _, ref := range changed {
		got = append(got, ref.String())
	}
	slices.Sort(got)
	if expected := append([]string{}, slices.Sorted(slices.Values(want))...); want != nil && !slices.Equal(expected, got) {
		run.differ(at, expected, got)
	}
}

func (run *caseRun) checkAssertions(ctx context.Context, ps *preparedStep, instance assess.Instance) {
	at := ps.at.Key("expect").Key("assert")
	scope, m, err := instance.Scope(ctx, assess.ForLiveObjects(assess.Fresh, 0))
	if err != nil {
		run.fail(at, "%v", err)
		return
	}
	for i, assertion := range ps.assertions {
		if why := scope.WhyNot(ctx, assertion); why != "" {
			run.fail(at.Index(i), "%s", m.Text(why))
		}
	}
}
