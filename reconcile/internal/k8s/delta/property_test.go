package delta

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// A variant is one object of a family in testdata/families.yaml. It remembers
// its choices, so that the next can differ in only a few.
type variant struct {
	family  any
	choices map[string]int
}

func (v variant) object(t *rapid.T) Object {
	return asObject(v.expand(t, "", v.family))
}

func (v variant) mutated(t *rapid.T) variant {
	next := variant{v.family, maps.Clone(v.choices)}
	for range rapid.IntRange(0, 4).Draw(t, "mutations") {
		next.choices[rapid.SampledFrom(slices.Sorted(maps.Keys(v.choices))).Draw(t, "at")]++
	}
	return next
}

func (v variant) choose(t *rapid.T, at string, among int) int {
	if _, chosen := v.choices[at]; !chosen {
		v.choices[at] = rapid.IntRange(0, among-1).Draw(t, at)
	}
	return v.choices[at] % among
}

func (v variant) expand(t *rapid.T, at string, node any) any {
	pattern := asObject(node)
	switch {
	case pattern["oneOf"] != nil:
		i := v.choose(t, at+"|", len(asList(pattern["oneOf"])))
		return v.expand(t, fmt.Sprint(at, "|", i), asList(pattern["oneOf"])[i])
	case pattern["someOf"] != nil:
		items := slices.DeleteFunc(asList(v.expand(t, at, pattern["someOf"])), v.omitter(t, at))
		if len(items) > 1 && v.choose(t, at+"~", 2) == 1 {
			items = append(items[1:], items[0])
		}
		return items
	case pattern != nil:
		result := Object{}
		for _, key := range slices.Sorted(maps.Keys(pattern)) {
			if name, optional := strings.CutSuffix(key, "?"); !optional || v.choose(t, at+"."+key, 2) == 0 {
				result[name] = v.expand(t, at+"."+name, pattern[key])
			}
		}
		return result
	case asList(node) != nil:
		items := make([]any, len(asList(node)))
		for i, item := range asList(node) {
			items[i] = v.expand(t, fmt.Sprint(at, i), item)
		}
		return items
	}
	return node
}

func (v variant) omitter(t *rapid.T, at string) func(any) bool {
	i := 0
	return func(any) bool {
		i++
		return v.choose(t, fmt.Sprint(at, "#", i), 2) == 1
	}
}

func TestPredictionsHoldOnRandomHistories(t *testing.T) {
	cluster.NeedsServer(t)
	eachCase(t, "families.yaml", func(t *testing.T, family Object) {
		outcomes := map[bool]int{}
		rapid.Check(t, func(t *rapid.T) {
			s, current := newSubject(t, family), variant{family, map[string]int{}}
			if _, err := s.apply(ourManager, s.child(current.object(t))); apierrors.IsInvalid(err) {
				t.Skip(err)
			}
			defer s.remove(t)
			for range 4 {
				s.interfere(t, current)
				if rapid.Bool().Draw(t, "template changes") {
					current = current.mutated(t)
				}
				outcomes[s.checkPrediction(t, s.child(current.object(t)))]++
			}
		})
		if outcomes[true] == 0 || outcomes[false] == 0 {
			t.Errorf("in sync %d times and not %d times: both must occur", outcomes[true], outcomes[false])
		}
	})
}

func (s subject) interfere(t *rapid.T, current variant) {
	var err error
	switch rapid.SampledFrom([]string{"nobody", "editor", "applier"}).Draw(t, "who") {
	case "editor":
		_, err = s.edit(current.mutated(t).object(t))
	case "applier":
		_, err = s.apply("applier", current.mutated(t).object(t))
	}
	if !apierrors.IsInvalid(err) {
		must(t, err)
	}
}

func (s subject) checkPrediction(t *rapid.T, desired Object) (inSync bool) {
	live := s.get(t)
	t.Logf("desired: %s\nlive: %s", marshal(desired), marshal(live))
	got := ourApplier(s.kind).Compare(desired, live)
	if got.InSync || ourApplier(withoutSchema(s.kind)).Compare(desired, live).InSync {
		s.wantNoOp(t, desired, live)
	}
	after, err := s.reconcile(desired, live)
	if apierrors.IsInvalid(err) && !got.InSync && !strings.HasPrefix(err.Error(), "fixup") {
		s.wantRefusalExplained(t, desired, live, err)
		return false
	}
	must(t, err)

	wrong := slices.DeleteFunc(ourApplier(s.kind).Between(desired, ourApplier(s.kind).Forecast(desired, live), after), func(c Change) bool {
		return c.Template == nil || isZero(mustGet(c.Template, desired))
	})
	if len(wrong) > 0 {
		t.Fatalf("forecast -> reply: %q", describe(wrong))
	}
	if actual := ourApplier(s.kind).Between(desired, live, after); len(actual) == 0 && len(got.Changes) > 0 {
		t.Fatalf("nothing changed, but Compare said %q", describe(got.Changes))
	}
	if again := ourApplier(s.kind).Compare(desired, after); !again.InSync {
		if next, err := s.apply(ourManager, desired); err == nil && equal(next, after) {
			t.Fatalf("an apply does nothing, but Compare is not in sync: %q\n%s", describe(again.Changes), marshal(after))
		}
	}
	return got.InSync
}

// wantRefusalExplained fails if a Fixup should have cleared the way: the template
// is valid by itself, and nobody has added anything that could clash with it.
func (s subject) wantRefusalExplained(t *rapid.T, desired, live Object, refusal error) {
	if _, err := newSubject(t, field.Keys("metadata").Without(desired)).apply(ourManager, desired, metav1.DryRunAll); err == nil && ourApplier(s.kind).Foreign(desired, live) == nil {
		t.Fatalf("refused: %v", refusal)
	}
}

// Expressions of type dyn can put anything anywhere.
func TestNoOtherValueIsInSync(t *testing.T) {
	junk := asList(parse(`[null, UNKNOWN, "", x, 0, 1.5, false, {}, [], [null], [x, x], [{}], {a: {b: []}}]`))
	for _, base := range slices.Sorted(maps.Keys(asObject(load("bases.yaml")))) {
		k, desired, live := applied(t, base)
		field.Leaves(desired, func(leaf field.Path, _ any) {
			for n := range leaf {
				for _, value := range junk {
					path := leaf[:n+1]
					changed := path.With(desired, value)
					for _, k := range []*kinds.Kind{k, withoutSchema(k)} {
						MarkAllocated(k, changed, ourApplier(k).Forecast(changed, nil))
						ourApplier(k).Foreign(changed, live)
						ourApplier(k).Fixup(changed, live)
						if ourApplier(k).Compare(changed, live).InSync && !slices.ContainsFunc(identity[2:], path.HasPrefix) && path[0].Key != "kind" {
							t.Errorf("%s with %s = %s is in sync", base, path, marshal(value))
						}
					}
				}
			}
		})
	}
}

func mustGet(path field.Path, o Object) any {
	value, found := path.Get(o)
	if !found {
		panic("Template leads nowhere: " + path.String())
	}
	return value
}
