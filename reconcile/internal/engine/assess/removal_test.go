package assess

import (
	"errors"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

func TestRemoval(t *testing.T) {
	tearDown := func(s *scene) { s.terminate("shop") }
	orphans := func(s *scene) { s.addMember("banner", "banner"); s.addMember("old", "dropped") }
	yard := func(s *scene) { s.addNamespace("yard") }
	ownContainer := func(s *scene) { s.addNamespace("default") }
	unknownField := func(s *scene) { s.compiled.UnknownField = "spec.policy" }
	const unknown = "this plugin can tell what is to be kept"
	forbidden := Unread{Kind: api.ObjectRef{Kind: "Secret"}, Err: apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "", errors.New("no"))}
	checkRemovals(t, converged, map[string]removalCase{
		"nothing to prune": {},
		"a node that the graph lacks goes first": {
			changes: []func(*scene){orphans}, want: []string{"old", "banner"},
		},
		"pruning does not wait for an orphan to go": {
			changes: []func(*scene){orphans}, lingers: "old", want: []string{"old", "banner"},
		},
		"an orphan that is going is left alone": {
			changes: []func(*scene){orphans, func(s *scene) { s.terminate("old") }}, want: []string{"banner"},
		},
		"a refusal holds back the rest": {
			changes: []func(*scene){orphans}, refused: "old",
			want: []string{"old", "banner until ConfigMap/old is gone"}, obstacles: []string{"Refused dropped"},
		},
		"an incomplete walk holds back all": {
			changes: []func(*scene){orphans, func(s *scene) { s.set("web", "data.ready", "no") }},
			want:    []string{"old until ConfigMap/web is ready", "banner until ConfigMap/web is ready"},
		},
		"so does the caller": {
			changes: []func(*scene){orphans, func(s *scene) { s.adjust = func(in *Instance) { in.PruneHold = Hold{"draft", "later"} } }},
			want:    []string{"old until later", "banner until later"},
		},
		"a copy of our labels is no member": {
			changes: []func(*scene){func(s *scene) {
				s.addMember("copy", "dropped")
				s.restore("copy")
			}},
		},
		"nor is another instance's object": {
			changes: []func(*scene){func(s *scene) { s.addMember("theirs", "dropped"); s.label("theirs", applyset.LabelPartOf, "other") }},
		},
		"an unread kind does not hold up pruning": {
			changes: []func(*scene){orphans, func(s *scene) { s.unread = []Unread{forbidden} }},
			want:    []string{"old", "banner"}, obstacles: []string{"Forbidden"},
		},
		"teardown takes dependents first": {
			changes: []func(*scene){tearDown, orphans}, want: []string{"old", "front", "web", "banner", "settings"},
		},
		"teardown evaluates nothing": {
			changes: []func(*scene){tearDown, func(s *scene) { s.set("shop", "spec.tills", int64(0)) }}, want: []string{"front", "web", "settings"},
		},
		"teardown finds the children without an inventory": {
			changes: []func(*scene){tearDown, func(s *scene) { s.object.SetAnnotations(nil) }}, want: []string{"front", "web", "settings"},
		},
		"teardown waits for what lingers": {
			changes: []func(*scene){tearDown}, lingers: "front",
			want: []string{"front", "web until ConfigMap/front is gone", "settings until ConfigMap/front is gone"}, obstacles: []string{"Finalizer front"},
		},
		"a dependency that is going does not hold back its dependents": {
			changes: []func(*scene){tearDown, func(s *scene) { s.terminate("web") }},
			want:    []string{"front", "web", "settings until ConfigMap/web is gone"}, obstacles: []string{"Finalizer web"},
		},
		"what lingers holds only what it depends on": {
			changes: []func(*scene){tearDown, orphans}, lingers: "banner",
			want: []string{"old", "front", "web", "banner", "settings"}, obstacles: []string{"Finalizer banner"},
		},
		"and so does what is refused": {
			changes: []func(*scene){tearDown, orphans}, refused: "web",
			want: []string{"old", "front", "web", "banner", "settings until ConfigMap/web is gone"}, obstacles: []string{"Refused web"},
		},
		"an edge counts through a node that has no member": {
			changes: []func(*scene){tearDown, func(s *scene) { delete(s.live, "web") }}, lingers: "front",
			want: []string{"front", "settings until ConfigMap/front is gone"}, obstacles: []string{"Finalizer front"},
		},
		"a Namespace follows its contents, but does not wait for them to go": {
			changes: []func(*scene){tearDown, yard, func(s *scene) { s.addMember("banner", "banner"); s.live["banner"].SetNamespace("yard") }}, lingers: "banner",
			want: []string{"banner", "yard", "front", "web", "settings"}, obstacles: []string{"Finalizer banner"},
		},
		"the instance's own Namespace goes last, and is not waited for": {
			changes: []func(*scene){tearDown, ownContainer}, lingers: "default", want: []string{"front", "web", "settings", "default"},
		},
		"it waits for all the others": {
			changes: []func(*scene){tearDown, ownContainer}, lingers: "settings",
			want: []string{"front", "web", "settings", "default until ConfigMap/settings is gone"}, obstacles: []string{"Finalizer settings"},
		},
		"it is never pruned, and holds no other orphan": {
			changes: []func(*scene){orphans, ownContainer},
			want:    []string{"old", "banner", "default until Shop/shop is not wanted in it"}, obstacles: []string{"PruneHeld space"},
		},
		"an orphaned child is released under this kro too": {
			changes: []func(*scene){tearDown, func(s *scene) { s.annotate("web", applyset.AnnotationDeletionPolicy, "Orphaned") }},
			want:    []string{"release web", "front", "settings"},
		},
		"an empty Namespace is pruned": {changes: []func(*scene){yard}, want: []string{"yard"}},
		"a child that is going does not hold up pruning": {
			changes: []func(*scene){orphans, func(s *scene) { s.terminate("web") }}, want: []string{"old", "banner"},
		},
		"a restored child is torn down by its name": {
			changes: []func(*scene){tearDown, func(s *scene) { s.restore("front") }}, want: []string{"front", "web", "settings"},
		},
		"an unknown field holds back a teardown": {
			changes: []func(*scene){tearDown, unknownField, func(s *scene) { delete(s.live, "web"); delete(s.live, "front") }},
			want:    []string{"settings until " + unknown}, obstacles: []string{ReasonNewer},
		},
		"and nothing is an orphan under it": {changes: []func(*scene){orphans, unknownField}},
		"a wiped inventory is found again, in any namespace": {
			changes: []func(*scene){orphans, func(s *scene) {
				s.live["old"].SetNamespace("far")
				s.object.SetAnnotations(nil)
				s.set("shop", "status.state", StateActive)
			}},
			want: []string{"old", "banner"},
		},
		"an unread kind holds back a teardown": {
			changes: []func(*scene){tearDown, func(s *scene) { s.unread = []Unread{forbidden}; delete(s.live, "web"); delete(s.live, "front") }},
			want:    []string{"settings until its Secret objects can be read"}, obstacles: []string{"Forbidden"},
		},
	})
}

type removalCase struct {
	changes []func(*scene)
	// refused names a member whose deletion fails, and lingers one that outlasts it.
	refused, lingers string
	// want has each member as it is handed over: its name, and what it is held back until.
	want, obstacles []string
}

func checkRemovals(t *testing.T, start func(*testing.T) *scene, cases map[string]removalCase) {
	for name, c := range cases {
		for command, view := range map[string]View{"reconcile": passView, "watch": watchView, "tree": treeView} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := start(t)
				for _, change := range c.changes {
					change(s)
				}
				var got []string
				obstacles := s.assess(view).Removal(t.Context(), Cached).Carry(func(wave []Member, held Hold) []Deletion {
					deletions := Undeleted(wave)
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
				equal(t, "members", got, c.want)
				equal(t, "obstacles", reasons(obstacles), c.obstacles)
			})
		}
	}
}

func TestWhyAMemberIsUnwanted(t *testing.T) {
	s := converged(t)
	s.addMember("banner", "banner")
	s.addMember("old", "dropped")
	s.addMember("renamed", "settings")
	s.addMember("undecided", "front")
	s.set("web", "data.ready", "no")
	got := map[string]string{}
	for _, m := range s.assess(passView).Removal(t.Context(), Cached).Members {
		got[m.Live.GetName()] = m.Unwanted
	}
	equal(t, "reasons", got, map[string]string{
		"banner":   "excluded: includeWhen schema.spec.banner is false",
		"old":      "the graph no longer has the node dropped",
		"renamed":  "the node settings no longer declares it",
		"settings": "", "web": "", "front": "", "undecided": "",
	})
}

func TestAnOrphanWaitsForANodeThatMayWantIt(t *testing.T) {
	s := converged(t)
	s.label("front", applyset.LabelNode, "renamed")
	s.addMember("old", "dropped")
	s.terminate("web")
	for _, view := range []View{passView, watchView, treeView} {
		var deleted []string
		removal := s.assess(view).Removal(t.Context(), Cached)
		removal.Carry(func(wave []Member, held Hold) []Deletion {
			for _, m := range wave {
				if !held.Holds() {
					deleted = append(deleted, m.Live.GetName())
				}
			}
			return Undeleted(wave)
		})
		equal(t, "deleted", deleted, []string{"old"})
		equal(t, "partial", removal.Partial, true)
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
			s := converged(t)
			s.compiled = newScene(t, shopGraph+c.node).compiled
			s.addMember("old", "old")
			s.addMember("copy", "web")
			s.restore("copy")
			if deleted {
				s.terminate("shop")
			}
			removal := s.assess(passView).Removal(t.Context(), Cached)
			old := removal.Members[slices.IndexFunc(removal.Members, func(m Member) bool { return m.Live.GetName() == "old" })]
			if old.Unwanted == "" || (old.Release != "") != c.released || len(removal.Spared) != 1 {
				t.Errorf("%s, in a teardown %t: got %+v, and %d spared", name, deleted, old, len(removal.Spared))
			}
		}
	}
}
