package assess

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// lacking is a store whose server does not have one of the inventory's kinds.
type lacking struct{ Store }

func (l lacking) Members(ctx context.Context, inventory applyset.Inventory, from Freshness) Listing {
	listing := l.Store.Members(ctx, inventory, from)
	listing.Unserved = []schema.GroupKind{{Group: "example.com", Kind: "Widget"}}
	return listing
}

// What an edit of the definition leads to is tested in package plan.
func TestWhereKroDeparts(t *testing.T) {
	type actions = map[string]api.Action
	withNode := func(node string) string { return shopGraph + "    - " + node + "\n" }
	collection := withNode(`{id: tills, forEach: [{till: "${['till']}"}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${till}"}}}`)
	for name, c := range map[string]struct {
		graph        string
		arrange      func(*scene)
		older, newer actions
	}{
		"converged":   {arrange: func(*scene) {}},
		"plain prune": {arrange: func(s *scene) { s.addMember("old", "gone") }},
		"a prune that a finalizer holds": {
			arrange: func(s *scene) { s.addMember("old", "gone"); s.live["old"].SetFinalizers([]string{"example.com/hold"}) },
			older:   actions{"old": api.ActionDelete},
		},
		"a copy of the labels": {
			arrange: func(s *scene) { s.addMember("copy", "settings"); s.restore("copy") },
			older:   actions{"copy": api.ActionDelete}, newer: actions{"copy": api.ActionDelete},
		},
		"a policy set by hand": {
			arrange: func(s *scene) {
				s.addMember("old", "gone")
				s.live["old"].SetAnnotations(map[string]string{applyset.AnnotationDeletionPolicy: applyset.PolicyOrphaned})
			},
			older: actions{"old": api.ActionDelete}, newer: actions{"old": api.ActionDelete},
		},
		"a Namespace that is in use": {
			arrange: func(s *scene) { s.addNamespace("default") },
			older:   actions{"default": api.ActionDelete}, newer: actions{"default": api.ActionDelete},
		},
		"a terminating child": {
			arrange: func(s *scene) { s.terminate("front"); s.set("settings", "data.title", "scribble") },
			older:   actions{"settings": api.ActionNone},
		},
		"an unserved kind": {
			arrange: func(s *scene) {
				s.addMember("old", "gone")
				s.adjust = func(in *Instance) { in.Store = lacking{in.Store} }
			},
			older: actions{"old": api.ActionFail},
		},
		"another's member, and a prune behind it": {
			graph:   collection,
			arrange: func(s *scene) { s.label("till", applyset.LabelPartOf, "another"); s.addMember("old", "gone") },
			older:   actions{"till": api.ActionAdopt, "old": api.ActionDelete},
		},
		"a teardown": {
			arrange: func(s *scene) {
				s.label("front", applyset.LabelPartOf, "another")
				s.addMember("old", "gone")
				s.terminate("shop")
			},
			older: actions{"front": api.ActionDelete, "old": api.ActionNone},
		},
		"empty parameters": {
			graph:   withNode(`{id: class, template: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: class}, provisioner: a, parameters: {}}}`),
			arrange: func(s *scene) { delete(s.live, "class") },
			older:   actions{"class": api.ActionFail}, newer: actions{"class": api.ActionFail},
		},
		"aggregated rules": {
			graph: withNode(`{id: role, template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: role},
				aggregationRule: {clusterRoleSelectors: []}, rules: []}}`),
			arrange: func(s *scene) { delete(s.live, "role") },
			older:   actions{"role": api.ActionCreate}, newer: actions{"role": api.ActionCreate},
		},
	} {
		rgd := strings.ReplaceAll(cmp.Or(c.graph, shopGraph), "\t", "  ")
		older := newScene(t, rgd)
		older.converge()
		for s, want := range map[*scene]actions{older: c.older, upgraded(t, rgd): c.newer} {
			c.arrange(s)
			a := s.assess(watchView)
			var got actions
			found, _ := a.Divergences(t.Context(), a.Removal(t.Context(), Cached))
			for key, d := range found {
				if got == nil {
					got = actions{}
				}
				got[key.Name] = d.Kro.Action
			}
			equal(t, name+" under "+s.compiled.KroVersion.Name, got, want)
		}
	}
}
