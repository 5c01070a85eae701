package assess_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func TestRemoval(t *testing.T) {
	tearDown := func(s *assesstest.Scene) { s.Terminate("shop") }
	orphans := func(s *assesstest.Scene) { s.AddMember("banner", "banner"); s.AddMember("old", "dropped") }
	yard := func(s *assesstest.Scene) { s.AddNamespace("yard") }
	ownContainer := func(s *assesstest.Scene) { s.AddNamespace("default") }
	unknownField := func(s *assesstest.Scene) {
		stored := rgdtest.Storing(s.T, strings.Replace(rgdtest.Shop, "id: page,", "id: page, policy: keep,", 1))
		newer, _ := rgdtest.Load(s.T, input.Request{Source: stored}).Compile(s.T.Context())
		s.Compiled = s.Compiled.InPlaceOf(newer[0])
	}
	const unknown = "this plugin is upgraded and can tell which children to keep"
	forbidden := assess.Unread{Kind: api.ObjectRef{Kind: "Secret"}, Err: apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "", errors.New("no"))}
	checkRemovals(t, assesstest.Converged, map[string]removalCase{
		"nothing to prune": {},
		"a node that the graph lacks goes first": {
			changes: []func(*assesstest.Scene){orphans}, want: []string{"old", "banner"},
		},
		"pruning does not wait for an orphan to go": {
			changes: []func(*assesstest.Scene){orphans}, lingers: "old", want: []string{"old", "banner"},
		},
		"an orphan that is going is left alone": {
			changes: []func(*assesstest.Scene){orphans, func(s *assesstest.Scene) { s.Terminate("old") }}, want: []string{"banner"},
		},
		"a refusal holds back the rest": {
			changes: []func(*assesstest.Scene){orphans}, refused: "old",
			want: []string{"old", "banner until ConfigMap/old is deleted"}, obstacles: []string{"Refused dropped"},
		},
		"an incomplete walk holds back all": {
			changes: []func(*assesstest.Scene){orphans, func(s *assesstest.Scene) { s.Set("web", "data.ready", "no") }},
			want:    []string{"old until ConfigMap/web is ready", "banner until ConfigMap/web is ready"},
		},
		"so does the caller": {
			changes: []func(*assesstest.Scene){orphans, func(s *assesstest.Scene) {
				s.Adjust = func(in *assess.Instance) { in.PruneHold = assess.Hold{"draft", "later"} }
			}},
			want: []string{"old until later", "banner until later"},
		},
		"a copy of our labels is no member": {
			changes: []func(*assesstest.Scene){func(s *assesstest.Scene) {
				s.AddMember("copy", "dropped")
				s.Restore("copy")
			}},
		},
		"nor is another instance's object": {
			changes: []func(*assesstest.Scene){func(s *assesstest.Scene) {
				s.AddMember("theirs", "dropped")
				s.Label("theirs", applyset.LabelPartOf, "other")
			}},
		},
		"an unread kind does not hold up pruning": {
			changes: []func(*assesstest.Scene){orphans, func(s *assesstest.Scene) { s.Unread = []assess.Unread{forbidden} }},
			want:    []string{"old", "banner"}, obstacles: []string{"Forbidden"},
		},
		"teardown takes dependents first": {
			changes: []func(*assesstest.Scene){tearDown, orphans}, want: []string{"old", "front", "web", "banner", "settings"},
		},
		"teardown evaluates nothing": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) { s.Set("shop", "spec.tills", int64(0)) }}, want: []string{"front", "web", "settings"},
		},
		"teardown finds the children without an inventory": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) { s.Object.SetAnnotations(nil) }}, want: []string{"front", "web", "settings"},
		},
		"teardown waits for what lingers": {
			changes: []func(*assesstest.Scene){tearDown}, lingers: "front",
			want: []string{"front", "web until ConfigMap/front is deleted", "settings until ConfigMap/front is deleted"}, obstacles: []string{"Finalizer front"},
		},
		"a dependency that is going does not hold back its dependents": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) { s.Terminate("web") }},
			want:    []string{"front", "web", "settings until ConfigMap/web is deleted"}, obstacles: []string{"Finalizer web"},
		},
		"what lingers holds only what it depends on": {
			changes: []func(*assesstest.Scene){tearDown, orphans}, lingers: "banner",
			want: []string{"old", "front", "web", "banner", "settings"}, obstacles: []string{"Finalizer banner"},
		},
		"and so does what is refused": {
			changes: []func(*assesstest.Scene){tearDown, orphans}, refused: "web",
			want: []string{"old", "front", "web", "banner", "settings until ConfigMap/web is deleted"}, obstacles: []string{"Refused web"},
		},
		"an edge counts through a node that has no member": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) { delete(s.Live, "web") }}, lingers: "front",
			want: []string{"front", "settings until ConfigMap/front is deleted"}, obstacles: []string{"Finalizer front"},
		},
		"a Namespace follows its contents, but does not wait for them to go": {
			changes: []func(*assesstest.Scene){tearDown, yard, func(s *assesstest.Scene) { s.AddMember("banner", "banner"); s.Live["banner"].SetNamespace("yard") }}, lingers: "banner",
			want: []string{"banner", "yard", "front", "web", "settings"}, obstacles: []string{"Finalizer banner"},
		},
		"the instance's own Namespace is released": {
			changes: []func(*assesstest.Scene){tearDown, ownContainer}, lingers: "settings",
			want: []string{"release default", "front", "web", "settings"}, obstacles: []string{"Finalizer settings"},
		},
		"it is never pruned, and holds no other orphan": {
			changes: []func(*assesstest.Scene){orphans, ownContainer}, want: []string{"release default", "old", "banner"},
		},
		"an orphaned child is released under this kro too": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) { s.Annotate("web", applyset.AnnotationDeletionPolicy, "Orphaned") }},
			want:    []string{"release web", "front", "settings"},
		},
		"an empty Namespace is pruned": {changes: []func(*assesstest.Scene){yard}, want: []string{"yard"}},
		"a child that is going does not hold up pruning": {
			changes: []func(*assesstest.Scene){orphans, func(s *assesstest.Scene) { s.Terminate("web") }}, want: []string{"old", "banner"},
		},
		"a restored child is torn down by its name": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) { s.Restore("front") }}, want: []string{"front", "web", "settings"},
		},
		"an unknown field holds back a teardown": {
			changes: []func(*assesstest.Scene){tearDown, unknownField, func(s *assesstest.Scene) { delete(s.Live, "web"); delete(s.Live, "front") }},
			want:    []string{"settings until " + unknown}, obstacles: []string{assess.ReasonNewer},
		},
		"and nothing is an orphan under it": {changes: []func(*assesstest.Scene){orphans, unknownField}},
		"a wiped inventory is found again, in any namespace": {
			changes: []func(*assesstest.Scene){orphans, func(s *assesstest.Scene) {
				s.Live["old"].SetNamespace("far")
				s.Object.SetAnnotations(nil)
				s.Set("shop", "status.state", assess.StateActive)
			}},
			want: []string{"old", "banner"},
		},
		"an unread kind holds back a teardown": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) {
				s.Unread = []assess.Unread{forbidden}
				delete(s.Live, "web")
				delete(s.Live, "front")
			}},
			want: []string{"settings until its Secret objects can be read"}, obstacles: []string{"Forbidden"},
		},
	})
}

type removalCase struct {
	changes []func(*assesstest.Scene)
	// refused names a member whose deletion fails, and lingers one that outlasts it.
	refused, lingers string
	// want has each member as it is handed over: its name, and what it is held back until.
	want, obstacles []string
}

func checkRemovals(t *testing.T, start func(*testing.T) *assesstest.Scene, cases map[string]removalCase) {
	for name, c := range cases {
		for command, view := range map[string]assess.View{"reconcile": assesstest.PassView, "watch": assesstest.WatchView, "tree": assesstest.TreeView} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := start(t)
				for _, change := range c.changes {
					change(s)
				}
				var got []string
				obstacles := s.Assess(view).Removal(t.Context(), assess.Cached).Carry(func(wave []assess.Member, held assess.Hold) []assess.Deletion {
					deletions := assess.Undeleted(wave)
					for i, m := range wave {
						entry := strings.TrimSuffix(m.Live.GetName()+" until "+held.Until, " until ")
						if m.Release != "" {
							entry = "release " + entry
						}
						got = append(got, entry)
						switch m.Live.GetName() {
						case c.refused:
							deletions[i].Err = apierrors.NewBadRequest("no")
						case c.lingers:
							deletions[i].Left = m.Live
						}
					}
					return deletions
				})
				assesstest.Equal(t, "members", got, c.want)
				assesstest.Equal(t, "obstacles", assesstest.Reasons(obstacles), c.obstacles)
			})
		}
	}
}

func TestWhyAMemberIsUnwanted(t *testing.T) {
	s := assesstest.Converged(t)
	s.AddMember("banner", "banner")
	s.AddMember("old", "dropped")
	s.AddMember("renamed", "settings")
	s.AddMember("undecided", "front")
	s.Set("web", "data.ready", "no")
	got := map[string]string{}
	for _, m := range s.Assess(assesstest.PassView).Removal(t.Context(), assess.Cached).Members {
		got[m.Live.GetName()] = m.Unwanted
	}
	assesstest.Equal(t, "reasons", got, map[string]string{
		"banner":   "excluded: includeWhen schema.spec.banner is false",
		"old":      "the RGD no longer has the node dropped",
		"renamed":  "the node settings no longer declares it",
		"settings": "", "web": "", "front": "", "undecided": "",
	})
}

func TestAnOrphanWaitsForANodeThatMayWantIt(t *testing.T) {
	s := assesstest.Converged(t)
	s.Label("front", applyset.LabelNode, "renamed")
	s.AddMember("old", "dropped")
	s.Terminate("web")
	for _, view := range []assess.View{assesstest.PassView, assesstest.WatchView, assesstest.TreeView} {
		var deleted []string
		removal := s.Assess(view).Removal(t.Context(), assess.Cached)
		removal.Carry(func(wave []assess.Member, held assess.Hold) []assess.Deletion {
			for _, m := range wave {
				if !held.Holds() {
					deleted = append(deleted, m.Live.GetName())
				}
			}
			return assess.Undeleted(wave)
		})
		assesstest.Equal(t, "deleted", deleted, []string{"old"})
		assesstest.Equal(t, "partial", removal.Partial, true)
	}
}

func TestWhatIsReleasedOrSpared(t *testing.T) {
	reference := func(id, metadata string) string {
		return "    - {id: " + id + ", externalRef: {apiVersion: v1, kind: ConfigMap, metadata: " + metadata + "}}\n"
	}
	for name, c := range map[string]struct {
		node     string
		released bool
	}{
		"its node refers to it":           {reference("old", "{name: old}"), true},
		"another node does":               {reference("other", "{name: old}"), true},
		"its node selects it":             {reference("old", "{selector: {}}"), true},
		"another node selects it":         {reference("other", "{selector: {}}"), false},
		"its node refers to another name": {reference("old", "{name: settings}"), false},
	} {
		for _, deleted := range []bool{false, true} {
			s := assesstest.Converged(t)
			s.Compiled = assesstest.NewScene(t, assesstest.ShopGraph+c.node).Compiled
			s.AddMember("old", "old")
			s.AddMember("copy", "web")
			s.Restore("copy")
			if deleted {
				s.Terminate("shop")
			}
			removal := s.Assess(assesstest.PassView).Removal(t.Context(), assess.Cached)
			old := removal.Members[slices.IndexFunc(removal.Members, func(m assess.Member) bool { return m.Live.GetName() == "old" })]
			if old.Unwanted == "" || (old.Release != "") != c.released || len(removal.Spared) != 1 {
				t.Errorf("%s, in a teardown %t: got %+v, and %d spared", name, deleted, old, len(removal.Spared))
			}
		}
	}
}
