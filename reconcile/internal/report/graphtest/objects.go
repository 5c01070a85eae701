package graphtest

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/memcluster"
)

// checkObjects compares a node's objects with the value under its ID in expect.objects.
func (run *caseRun) checkObjects(at field.Path, node *graph.Node, written any, objects []memcluster.Object) {
	if list, isList := written.([]any); isList && len(list) > 0 {
		run.checkList(at, node, list, objects)
		return
	} else if isList {
		written = nil
	}
	for _, m := range run.prepared.source.members(node, at, written) {
		selected := slices.DeleteFunc(slices.Clone(objects), func(o memcluster.Object) bool { return m.name != "" && o.Live.GetName() != m.name })
		switch {
		case m.fields == nil && len(selected) > 0:
			run.fail(m.at, "expected no object, got %s", names(selected))
		case m.fields != nil && len(selected) == 0:
			run.fail(m.at, "there is no such object; the node has %s", names(objects))
		case m.fields != nil:
			for _, o := range selected {
				run.report(m.at, o.Mask, mismatches(node.Kind, m.fields, o.Live.Object))
			}
		}
	}
}

// checkList matches each expected item with a different object of the collection, in any order.
func (run *caseRun) checkList(at field.Path, node *graph.Node, want []any, objects []memcluster.Object) {
	wanted, present := make([]any, len(want)), make([]any, len(objects))
	for i, item := range want {
		wanted[i] = field.At[any](item, "metadata")
	}
	for j, o := range objects {
		present[j] = o.Live.Object["metadata"]
	}
	partners, differences := pair(len(want), len(objects), likelyItems(wanted, present, node.Kind.MergeSchema().Below("metadata")), func(i, j int) []mismatch {
		fields, _ := want[i].(map[string]any)
		return mismatches(node.Kind, fields, objects[j].Live.Object)
	})
	for i, j := range partners {
		if j < 0 {
			run.fail(at.Index(i), "no object is left to match this entry; the node has %s", names(objects))
		} else {
			run.report(at.Index(i), objects[j].Mask, differences[i])
		}
	}
}

func names(objects []memcluster.Object) string {
	if len(objects) == 0 {
		return "none"
	}
	refs := make([]string, len(objects))
	for i, o := range objects {
		refs[i] = object.Ref(o.Live).String()
	}
	return phrase.Some(refs, maxListed)
}

// report records the mismatches of one object as failures. at is the path of the expected fields in the test.
func (run *caseRun) report(at field.Path, m mask.Mask, found []mismatch) {
	for _, one := range found {
		shown := func(value any) any { return m.Fields(nil)(delta.Change{Path: one.inObject, Desired: value}).Desired }
		failure := run.differ(slices.Concat(at, one.inTest), shown(one.want), shown(one.got))
		if got, isText := one.got.(string); isText && failure.Got == got { // not masked, so this field is no secret
			failure.Expected = m.Value(one.want)
		}
		failure.Message = one.message
		if object.Digest(failure.Expected) == object.Digest(failure.Got) {
			failure.Message = differsInSecret
		}
	}
}

const differsInSecret = "a secret value differs; pass --show-secrets to see it"
