package delta

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// applied returns a base from bases.yaml and what the server made of it.
func applied(t failer, base string) (k *kinds.Kind, desired, live Object) {
	t.Helper()
	template := asObject(asObject(load("bases.yaml"))[base])
	s := newSubject(t, template)
	desired = s.child(template)
	live, err := s.apply(ourManager, desired)
	must(t, err)
	return s.kind, desired, live
}

func TestUnknownIsAChange(t *testing.T) {
	for _, c := range []struct{ base, patch, want string }{
		{"deployment", `spec: {replicas: UNKNOWN}`, `spec.replicas: 2 -> UNKNOWN (ours)`},
		{"service", `spec: {selector: {app: UNKNOWN}}`, `spec.selector.app: "a" -> UNKNOWN (ours)`},
		{"service", `spec: {externalIPs: [UNKNOWN]}`, `spec.externalIPs[0]: null -> UNKNOWN`},
		{"secret", `stringData: {password: UNKNOWN}`, `data.password: "b25l" -> UNKNOWN (ours) from stringData.password`},
		{"widget", `spec: {env: UNKNOWN}`, `spec.env: {"a":"1","b":"2"} -> UNKNOWN (ours)`},
		{"widget", `spec: {tags: [p, UNKNOWN]}`, `spec.tags: ["p","q"] -> UNKNOWN (ours)`},
		{"widget", `[{op: add, path: /spec/routes/-, value: {path: /c, to: UNKNOWN}}]`, `spec.routes[2].to: null -> UNKNOWN`},
	} {
		k, desired, live := applied(t, c.base)
		got := ourApplier(k).Compare(patched(t, desired, parse(c.patch)), live)
		if lines := describe(got.Changes); got.InSync || !slices.Contains(lines, c.want) {
			t.Errorf("%s: in sync %t, changes %q, want %s", c.patch, got.InSync, lines, c.want)
		}
	}
}

func TestZeroOfTheWrongTypeIsNotInSync(t *testing.T) {
	cluster.NeedsServer(t)
	template := asObject(asObject(load("untouched.yaml"))["zero values"])
	s := newSubject(t, template)
	live, err := s.apply(ourManager, s.child(template))
	must(t, err)
	if ourApplier(s.kind).Compare(dotted("spec.paused").With(s.child(template), ""), live).InSync {
		t.Error("in sync, though the server would refuse it")
	}
}

func TestCustomResourceIsInSyncWithoutSchema(t *testing.T) {
	k, desired, live := applied(t, "widget")
	if got := ourApplier(withoutSchema(k)).Compare(desired, live); !got.InSync {
		t.Errorf("not in sync: %q", describe(got.Changes))
	}
}

// kro sends the empty metadata that Clean drops.
func TestUncleanedApplyIsInSync(t *testing.T) {
	cluster.NeedsServer(t)
	template := object(`{apiVersion: example.com/v1, kind: Widget, metadata: {annotations: {}, finalizers: null}, spec: {size: 1}}`)
	s := newSubject(t, template)
	live, err := s.apply(ourManager, field.Keys("metadata", "labels", "kro.run/owned").With(template, "true"))
	must(t, err)
	s.wantInSync(t, "after kro's apply", s.child(template), live)
}

func TestNotInSyncWithoutOurEntry(t *testing.T) {
	k, desired, live := applied(t, "deployment")
	entry := field.Keys("metadata", "managedFields").Index(0)
	for name, c := range map[string]struct {
		live          Object
		managed, ours bool
	}{
		"no managers":     {entry[:2].Without(live), false, false},
		"another manager": {entry.Key("manager").With(live, "helm"), true, false},
		"another version": {entry.Key("apiVersion").With(live, "apps/v2"), true, true},
	} {
		if got := ourApplier(k).Compare(desired, c.live); got.InSync || got.Changes != nil {
			t.Errorf("%s: Compare = %+v, want that it cannot tell", name, got)
		}
		if managed, ours := AppliedBy(ourManager, c.live); managed != c.managed || ours != c.ours {
			t.Errorf("%s: AppliedBy = %t, %t", name, managed, ours)
		}
	}
}

func TestClean(t *testing.T) {
	const empty = `metadata: {name: a, labels: {}, annotations: null, finalizers: [], ownerReferences: []}`
	for given, want := range map[string]string{
		`{apiVersion: example.com/v1, kind: Widget, spec: {}, ` + empty + `}`: `{apiVersion: example.com/v1, kind: Widget, spec: {}, metadata: {name: a}}`,
		`{apiVersion: v1, kind: ConfigMap, ` + empty + `}`:                    `{apiVersion: v1, kind: ConfigMap, ` + empty + `}`,
	} {
		if diff := cmp.Diff(object(want), Clean(object(given))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestContent(t *testing.T) {
	given := object(`{spec: {size: 1}, status: {ready: true}, metadata: {name: a, uid: u, resourceVersion: "1", generation: 1,
		creationTimestamp: now, managedFields: [], annotations: {` + corev1.LastAppliedConfigAnnotation + `: secret}}}`)
	if diff := cmp.Diff(object(`{spec: {size: 1}, metadata: {name: a}}`), Content(widget(), given)); diff != "" {
		t.Error(diff)
	}
}

func TestConstantDefaultsNameRealFields(t *testing.T) {
	structs := map[string]*kinds.MergeSchema{}
	var collect func(*kinds.MergeSchema)
	collect = func(s *kinds.MergeSchema) {
		if s.Elem != nil {
			collect(s.Elem)
		}
		if s.Name != "" && structs[s.Name] == nil {
			structs[s.Name] = s
			for f := range maps.Values(s.Fields) {
				collect(f.MergeSchema)
			}
		}
	}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		if k, ok := kinds.Builtin(gvk); ok {
			collect(k.MergeSchema())
		}
	}
	collect(kindOf(asObject(load("widget.yaml"))).MergeSchema())

	for name, defaults := range constantDefaults() {
		for path := range defaults {
			if fieldAt(structs[name], dotted(path)).MergeSchema == nil {
				t.Errorf("%s has no field %s", name, path)
			}
		}
	}
}

func BenchmarkCompare(b *testing.B) {
	for _, base := range []string{"deployment", "service", "secret", "binding", "widget"} {
		k, desired, live := applied(b, base)
		drifted := field.Keys("metadata", "labels", "kro.run/owned").With(live, "false")
		for state, live := range map[string]Object{"in sync": live, "drifted": drifted} {
			b.Run(base+"/"+state, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					ourApplier(k).Compare(desired, live)
				}
			})
		}
	}
}
