package view

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestAHugePlanFitsACommentAndKeepsItsDeletes(t *testing.T) {
	plan := &api.Plan{Scope: api.Scope{Instances: 3000}}
	for i := range plan.Scope.Instances {
		plan.Instances = append(plan.Instances, api.InstancePlan{Kind: "Shop", Instance: fmt.Sprint("default/shop", i), Objects: []api.ObjectPlan{{
			Action: api.ActionUpdate, Object: api.ObjectRef{Kind: "ConfigMap", Name: "page"},
			Changes: []api.Change{{Path: fmt.Sprint("data.é", i, strings.Repeat("`", i%7*300)), Desired: "a"}},
		}}})
	}
	last := &plan.Instances[len(plan.Instances)-1]
	last.Objects = append(last.Objects, api.ObjectPlan{Action: api.ActionDelete, Object: api.ObjectRef{Kind: "Database", Name: "orders"}})

	for _, expand := range []bool{false, true} {
		text := printed(t, func(w io.Writer) error { return PlanMarkdown(w, plan, Baseline{}, expand) })
		shape := regexp.MustCompile(`(?s)3000 to update, 1 to delete.*\n- Database/orders\n.*<details>.*</details>\n\n\*\*Left out to fit in a comment: \d+ lines about other changes, \d+ ends`)
		if len(text) > commentLimit || len(text) < commentLimit*9/10 || !utf8.ValidString(text) || !shape.MatchString(text) {
			t.Errorf("%d bytes, from %q to %q", len(text), text[:400], text[len(text)-400:])
		}
	}
}

func TestInvalidatedInstancesAreGroupedByReason(t *testing.T) {
	var got []string
	for _, l := range invalidationLines([]string{"n/a: x: too small", "n/b: y goes", "n/c: y goes", "n/d: y goes", "n/e: y goes"}, false) {
		got = append(got, l.text)
	}
	if want := "invalidates n/a: x: too small; invalidates n/b, n/c, n/d and 1 more: y goes"; strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestAChangeToTheCRDAloneIsNotBlamedOnNoInstance(t *testing.T) {
	plan := &api.Plan{Scope: api.Scope{Where: "in namespace a"}, CRDs: []api.ObjectPlan{{Action: api.ActionUpdate}}}
	if got := totalsText(plan); got != "Only the generated CRD changes (checked 0 instances in namespace a): 1 to update." {
		t.Error(got)
	}
}
