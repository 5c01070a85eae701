package graph

import (
	"context"
	"reflect"
	"testing"
)

func TestOnlyWhatHasOtherInputsIsRenderedAgain(t *testing.T) {
	g := mustCompile(t, "spec: {text: string}", configMap("first", "${schema.spec.text}", ""), configMap("second", "${first.data.k}", ""), configMap("apart", "a", ""))
	live := func(value string) Object { return Object{"data": Object{"k": value}} }
	stored := live("stored")
	walk := func(text string, first Observed, earlier *Result) *Result {
		return g.Walk(t.Context(), instance(t, "text: "+text), WalkOptions{Earlier: earlier, Child: func(_ context.Context, c Child) Observed {
			if c.Node.ID == "first" {
				return first
			}
			return Observed{Object: c.Object}
		}})
	}
	for _, c := range []struct {
		name, text      string
		before, after   Observed
		anew            []string
		wantOfDependent any
	}{
		{"nothing has changed", "a", Observed{Object: stored}, Observed{Object: stored}, nil, "stored"},
		{"a reply", "a", Observed{Object: stored}, Observed{Object: live("applied")}, []string{"second"}, "applied"},
		{"a forecast", "a", Observed{Object: stored, Forecast: true}, Observed{Object: stored}, []string{"second"}, "stored"},
		{"the instance", "b", Observed{Object: stored}, Observed{Object: stored}, []string{"first", "apart", "second"}, "stored"},
	} {
		t.Run(c.name, func(t *testing.T) {
			earlier := walk("a", c.before, nil)
			later := walk(c.text, c.after, earlier)
			address := func(r *Result, id string) uintptr {
				return reflect.ValueOf(r.Node(id).Outcomes[0].Child.Object).Pointer()
			}
			var anew []string
			for _, id := range []string{"first", "apart", "second"} {
				if address(earlier, id) != address(later, id) {
					anew = append(anew, id)
				}
			}
			checkEqual(t, anew, c.anew)
			checkEqual(t, rendered(later, "second", "data", "k"), []any{c.wantOfDependent})
		})
	}
}
