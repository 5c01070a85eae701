package delta

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

func eachCase(t *testing.T, file string, run func(t *testing.T, c Object)) {
	cases := asObject(load(file))
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { run(t, asObject(cases[name])) })
	}
}

func (s subject) wantInSync(t *testing.T, when string, desired, live Object) {
	t.Helper()
	if got := ourApplier(s.kind).Compare(desired, live); !got.InSync {
		t.Errorf("not in sync %s: %q", when, describe(got.Changes))
	}
	s.wantNoOp(t, desired, live)
}

// wantNoOp checks with the server what InSync promises.
func (s subject) wantNoOp(t failer, desired, live Object) {
	t.Helper()
	reply, err := s.apply(ourManager, desired, metav1.DryRunAll)
	must(t, err)
	if diff := cmp.Diff(Content(s.kind, live), Content(s.kind, reply)); diff != "" {
		t.Fatalf("an apply changes the object:\n%s", diff)
	}
	if diff := cmp.Diff(heldByOthers(live), heldByOthers(reply)); diff != "" {
		t.Fatalf("an apply takes fields over:\n%s", diff)
	}
	if patch := ourApplier(s.kind).Fixup(desired, live); patch != nil {
		t.Fatalf("Fixup = %s, want none", patch)
	}
}

// heldByOthers returns what each of the other managers owns, outside status.
func heldByOthers(live Object) map[string]fieldSet {
	held := map[string]fieldSet{}
	for _, c := range (Applier{Manager: ourManager}).claimsOf(live) {
		if c.role == otherManager && text(c.entry, "subresource") != "status" {
			held[text(c.entry, "manager")] = c.set
		}
	}
	return held
}

func wantLines(t *testing.T, what string, changes []Change, want any) {
	t.Helper()
	var lines []string
	for _, line := range asList(want) {
		lines = append(lines, line.(string))
	}
	if got := describe(changes); !slices.Equal(got, lines) {
		t.Errorf("%s:\n%s\nwant:\n%s", what, strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}

func TestUntouchedObjectIsInSync(t *testing.T) {
	cluster.NeedsServer(t)
	eachCase(t, "untouched.yaml", func(t *testing.T, template Object) {
		s := newSubject(t, template)
		desired := s.child(template)
		live, err := s.apply(ourManager, desired)
		must(t, err)
		defer s.remove(t)
		s.wantInSync(t, "once created", desired, live)
		wantLines(t, "Foreign", ourApplier(s.kind).Foreign(desired, live), nil)

		field.Leaves(Content(s.kind, ourApplier(s.kind).Forecast(desired, nil)), func(path field.Path, want any) {
			if got, _ := path.Get(live); got != want {
				t.Errorf("%s is %#v, but the forecast was %#v", path, got, want)
			}
		})

		live, err = s.edit(object(`metadata: {annotations: {note: hello}}`))
		must(t, err)
		s.wantInSync(t, "once annotated", desired, live)
	})
}

func TestChanges(t *testing.T) {
	cluster.NeedsServer(t)
	bases := asObject(load("bases.yaml"))
	eachCase(t, "changes.yaml", func(t *testing.T, c Object) {
		first := patched(t, asObject(bases[text(c, "base")]), c["first"])
		s := newSubject(t, first)
		desired, live := s.child(patched(t, first, c["then"])), s.disturbed(t, s.child(first), c)
		defer s.remove(t)
		desiredCopy, liveCopy := runtime.DeepCopyJSON(desired), runtime.DeepCopyJSON(live)

		got := ourApplier(s.kind).Compare(desired, live)
		wantLines(t, "Compare", got.Changes, c["changes"])
		if want := c["inSync"] == true; got.InSync != want {
			t.Errorf("InSync = %t, want %t", got.InSync, want)
		}
		wantLines(t, "Foreign", ourApplier(s.kind).Foreign(desired, live), c["foreign"])
		if c["schemaless"] != false {
			blind := ourApplier(withoutSchema(s.kind)).Compare(desired, live)
			wantLines(t, "Compare without a schema", blind.Changes, c["changes"])
			if blind.InSync != got.InSync {
				t.Errorf("InSync without a schema = %t", blind.InSync)
			}
		}
		s.checkFixup(t, desired, live, c["fixup"] == true)

		after, err := s.reconcile(desired, live)
		must(t, err)
		wantLines(t, "Between", ourApplier(s.kind).Between(desired, live, after), c["changes"])
		s.wantInSync(t, "after the apply", desired, after)
		if !cmp.Equal(desired, desiredCopy) || !cmp.Equal(live, liveCopy) {
			t.Error("an argument was modified")
		}
	})
}

// disturbed applies first, then does to the object what the case says.
func (s subject) disturbed(t *testing.T, first, c Object) Object {
	t.Helper()
	if c["adopted"] == true {
		_, err := s.apply("creator", first)
		must(t, err)
		return s.get(t)
	}
	live, err := s.apply(ourManager, first)
	must(t, err)
	if c["edit"] != nil {
		live, err = s.edit(c["edit"], strings.Fields(text(c, "subresource"))...)
		must(t, err)
	}
	if other := asObject(c["apply"]); other != nil {
		other["apiVersion"], other["kind"] = first["apiVersion"], first["kind"]
		_, err = s.apply("applier", other)
		must(t, err)
	}
	if c["repaired"] == true {
		_, err = s.reconcile(first, live)
		must(t, err)
	}
	return s.get(t)
}

// checkFixup checks that there is a patch only where an apply alone falls short.
func (s subject) checkFixup(t *testing.T, desired, live Object, want bool) {
	t.Helper()
	patch := ourApplier(s.kind).Fixup(desired, live)
	if (patch != nil) != want {
		t.Fatalf("Fixup = %s", patch)
	}
	if patch == nil {
		return
	}
	// Whether an apply can empty a custom resource's map depends on the server's version.
	reply, err := s.apply(ourManager, desired, metav1.DryRunAll)
	if err == nil && s.kind.Builtin && len(ourApplier(s.kind).Between(desired, reply, ourApplier(s.kind).Forecast(desired, live))) == 0 {
		t.Errorf("Fixup = %s, but an apply is enough", patch)
	}
	if _, err := ApplyFixup(live, patch); err != nil {
		t.Errorf("ApplyFixup: %v", err)
	}
	if _, err := ApplyFixup(field.Keys("metadata", "resourceVersion").With(live, "1"), patch); err == nil {
		t.Error("the patch applies to another version of the object")
	}
}

// What two creations of one template disagree on is exactly what must be unknown.
func TestMarkAllocatedHidesWhatADryRunInvents(t *testing.T) {
	cluster.NeedsServer(t)
	templates := asObject(load("untouched.yaml"))
	for _, name := range []string{"cluster IP", "node ports", "headless service", "job", "widget"} {
		t.Run(name, func(t *testing.T) {
			s := newSubject(t, asObject(templates[name]))
			desired := s.child(asObject(templates[name]))
			dry, err := s.apply(ourManager, desired, metav1.DryRunAll)
			must(t, err)
			live, err := s.apply(ourManager, desired)
			must(t, err)
			defer s.remove(t)

			marked := field.Keys("metadata", "managedFields").Without(MarkAllocated(s.kind, desired, dry))
			field.Leaves(marked, func(path field.Path, value any) {
				got, _ := path.Get(live)
				declared, _ := path.Get(desired)
				if value != field.Unknown && !equal(value, got) {
					t.Errorf("%s = %v, but a real apply gives %v", path, value, got)
				}
				if value == field.Unknown && path[0].Key != "status" && (got == nil || !isZero(declared)) {
					t.Errorf("%s is unknown, but a real apply gives %v for %v", path, got, declared)
				}
			})
		})
	}
}
