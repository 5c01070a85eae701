package survey

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
)

func TestRemoval(t *testing.T) {
	tearDown := func(s *scene) { s.terminate("shop") }
	orphans := func(s *scene) { s.addMember("banner", "banner"); s.addMember("old", "dropped") }
	forbidden := Unread{Kind: api.ObjectRef{Kind: "Secret"}, Err: apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "", errors.New("no"))}
	for name, c := range map[string]struct {
		changes []func(*scene)
		// refused names a member whose deletion fails, and lingers one that outlasts it.
		refused, lingers string
		// want has each member as it is handed over: its name, and what it is held back until.
		want, obstacles []string
	}{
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
				s.live["copy"].SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "another-controller"}})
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
		"an unread kind holds back a teardown": {
			changes: []func(*scene){tearDown, func(s *scene) { s.unread = []Unread{forbidden}; delete(s.live, "web"); delete(s.live, "front") }},
			want:    []string{"settings until its Secret objects can be read"}, obstacles: []string{"Forbidden"},
		},
	} {
		for command, view := range map[string]View{"reconcile": passView, "watch": watchView, "tree": treeView} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := converged(t)
				for _, change := range c.changes {
					change(s)
				}
				var got []string
				obstacles := s.assess(view).Removal(t.Context(), Cached).Carry(func(wave []Member, held Hold) []Deletion {
					deletions := Undeleted(wave)
					for i, m := range wave {
						got = append(got, strings.TrimSuffix(m.Live.GetName()+" until "+held.Until, " until "))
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
