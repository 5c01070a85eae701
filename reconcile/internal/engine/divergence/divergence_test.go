package divergence_test

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// lacking is a store whose server does not have one of the inventory's kinds.
type lacking struct{ assess.Store }

func (l lacking) Members(ctx context.Context, inventory applyset.Inventory, from assess.Freshness) assess.Listing {
	listing := l.Store.Members(ctx, inventory, from)
	listing.Unserved = []schema.GroupKind{{Group: "example.com", Kind: "Widget"}}
	return listing
}

// What an edit of the definition leads to is tested in package plan.
func TestWhereKroDiverges(t *testing.T) {
	type actions = map[string]api.Action
	withNode := func(node string) string { return assesstest.ShopGraph + "    - " + node + "\n" }
	collection := withNode(`{id: tills, forEach: [{till: "${['till']}"}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${till}"}}}`)
	for name, c := range map[string]struct {
		graph        string
		arrange      func(*assesstest.Scene)
		older, newer actions
	}{
		"converged":   {arrange: func(*assesstest.Scene) {}},
		"plain prune": {arrange: func(s *assesstest.Scene) { s.AddMember("old", "gone") }},
		"a prune that a finalizer holds": {
			arrange: func(s *assesstest.Scene) {
				s.AddMember("old", "gone")
				s.Live["old"].SetFinalizers([]string{"example.com/hold"})
			},
			older: actions{"old": api.ActionDelete},
		},
		"a copy of the labels": {
			arrange: func(s *assesstest.Scene) { s.AddMember("copy", "settings"); s.Restore("copy") },
			older:   actions{"copy": api.ActionDelete}, newer: actions{"copy": api.ActionDelete},
		},
		"a policy set by hand": {
			arrange: func(s *assesstest.Scene) {
				s.AddMember("old", "gone")
				s.Live["old"].SetAnnotations(map[string]string{applyset.AnnotationDeletionPolicy: applyset.PolicyOrphaned})
			},
			older: actions{"old": api.ActionDelete}, newer: actions{"old": api.ActionDelete},
		},
		"a Namespace that is in use": {
			arrange: func(s *assesstest.Scene) { s.AddNamespace("default") },
			older:   actions{"default": api.ActionDelete}, newer: actions{"default": api.ActionDelete},
		},
		"a terminating child": {
			arrange: func(s *assesstest.Scene) { s.Terminate("front"); s.Set("settings", "data.title", "scribble") },
			older:   actions{"settings": api.ActionNone},
		},
		"an unserved kind": {
			arrange: func(s *assesstest.Scene) {
				s.AddMember("old", "gone")
				s.Adjust = func(in *assess.Instance) { in.Store = lacking{in.Store} }
			},
			older: actions{"old": api.ActionFail},
		},
		"another's member, and a prune behind it": {
			graph: collection,
			arrange: func(s *assesstest.Scene) {
				s.Label("till", applyset.LabelPartOf, "another")
				s.AddMember("old", "gone")
			},
			older: actions{"till": api.ActionAdopt, "old": api.ActionDelete},
		},
		"a teardown": {
			arrange: func(s *assesstest.Scene) {
				s.Label("front", applyset.LabelPartOf, "another")
				s.AddMember("old", "gone")
				s.Terminate("shop")
			},
			older: actions{"front": api.ActionDelete, "old": api.ActionNone},
		},
		"a teardown that never ends": {
			graph: withNode(`{id: tills, forEach: [{till: "${['a']}"}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${front.metadata.name}-${till}"}}}`),
			arrange: func(s *assesstest.Scene) {
				s.AddMember("front-b", "tills")
				s.Terminate("shop")
			},
			older: actions{"front-b": api.ActionFail, "front": api.ActionNone, "web": api.ActionNone, "settings": api.ActionNone},
		},
		"empty parameters": {
			graph:   withNode(`{id: class, template: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: class}, provisioner: a, parameters: {}}}`),
			arrange: func(s *assesstest.Scene) { delete(s.Live, "class") },
			older:   actions{"class": api.ActionFail}, newer: actions{"class": api.ActionFail},
		},
		"aggregated rules": {
			graph: withNode(`{id: role, template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: role},
				aggregationRule: {clusterRoleSelectors: []}, rules: []}}`),
			arrange: func(s *assesstest.Scene) { delete(s.Live, "role") },
			older:   actions{"role": api.ActionCreate}, newer: actions{"role": api.ActionCreate},
		},
	} {
		rgd := strings.ReplaceAll(cmp.Or(c.graph, assesstest.ShopGraph), "\t", "  ")
		older := assesstest.NewScene(t, rgd)
		older.Converge()
		for s, want := range map[*assesstest.Scene]actions{older: c.older, assesstest.Upgraded(t, rgd): c.newer} {
			c.arrange(s)
			a := s.Assess(assesstest.WatchView)
			var got actions
			found, _ := divergence.Find(t.Context(), a, a.Removal(t.Context(), assess.Cached))
			for key, d := range found {
				if got == nil {
					got = actions{}
				}
				got[key.Name] = d.Kro.Action
			}
			assesstest.Equal(t, name+" under "+s.Compiled.KroVersion.Name, got, want)
		}
	}
}
