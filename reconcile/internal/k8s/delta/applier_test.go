package delta

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// sharedConfigMap returns an object of which two managers each applied one key.
func sharedConfigMap(t *testing.T) (s subject, live Object) {
	t.Helper()
	first := object(`{apiVersion: v1, kind: ConfigMap, data: {a: "1"}}`)
	s = newSubject(t, first)
	_, err := s.apply("first", first)
	must(t, err)
	live, err = s.apply("second", object(`{apiVersion: v1, kind: ConfigMap, data: {b: "2"}}`))
	must(t, err)
	return s, live
}

func TestEachManagerHasItsOwnView(t *testing.T) {
	s, live := sharedConfigMap(t)
	desired := object(`{apiVersion: v1, kind: ConfigMap, data: {a: "9"}}`)
	type view struct{ Changes, Foreign []string }
	outsider := view{[]string{`data.a: "1" -> "9" (first)`}, []string{`data.b: "2" -> null (second)`}}
	for manager, want := range map[string]view{
		"first":    {[]string{`data.a: "1" -> "9" (ours)`}, outsider.Foreign},
		"second":   {[]string{`data.a: "1" -> "9" (first)`, `data.b: "2" -> null (ours)`}, nil},
		ourManager: outsider,
		"":         outsider,
	} {
		a := Applier{Kind: s.kind, Manager: manager}
		got := view{describe(a.Compare(desired, live).Changes), describe(a.Foreign(desired, live))}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("as %q: %s", manager, diff)
		}
		if manager == "" {
			continue
		}
		reply, err := s.apply(manager, desired, "All")
		must(t, err)
		if diff := cmp.Diff(want.Changes, describe(a.Between(desired, live, reply))); diff != "" {
			t.Errorf("Between, as %q: %s", manager, diff)
		}
		if diff := cmp.Diff(reply["data"], a.Forecast(desired, live)["data"]); diff != "" {
			t.Errorf("Forecast, as %q: %s", manager, diff)
		}
	}
}

func TestOnlyTheOwnerIsInSync(t *testing.T) {
	s, live := sharedConfigMap(t)
	desired := object(`{apiVersion: v1, kind: ConfigMap, data: {a: "1"}}`)
	nameless := field.Keys("metadata", "managedFields").Index(0).Key("manager").Without(live)
	for _, c := range []struct {
		manager         string
		live            Object
		applied, inSync bool
	}{
		{"first", live, true, true},
		{"second", live, true, false},
		{ourManager, live, false, false},
		{"", live, false, false},
		{"", nameless, false, false},
	} {
		if managed, applied := AppliedBy(c.manager, c.live); !managed || applied != c.applied {
			t.Errorf("AppliedBy(%q) = %t, %t", c.manager, managed, applied)
		}
		if got := (Applier{Kind: s.kind, Manager: c.manager}).Compare(desired, c.live); got.InSync != c.inSync {
			t.Errorf("as %q: Compare = %+v", c.manager, got)
		}
	}
}

func TestFixupRemovesOnlyTheManagersOwnKeys(t *testing.T) {
	cluster.NeedsServer(t)
	secret := object(`{apiVersion: v1, kind: Secret, stringData: {kept: a, dropped: b}}`)
	s := newSubject(t, secret)
	live, err := s.apply("first", secret)
	must(t, err)
	desired := dotted("stringData.dropped").Without(secret)
	for manager, removes := range map[string]bool{"first": true, ourManager: false, "": false} {
		after, err := ApplyFixup(live, Applier{Kind: s.kind, Manager: manager}.Fixup(desired, live))
		must(t, err)
		if _, stays := dotted("data.dropped").Get(after); stays == removes {
			t.Errorf("as %q: data is %v", manager, after["data"])
		}
	}
}
