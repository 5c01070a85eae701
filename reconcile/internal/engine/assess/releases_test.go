package assess

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

var newerKro = dialect.All[1]

// upgraded is [converged] under the newer kro.
func upgraded(t *testing.T, rgd string) *scene {
	s := newScene(t, rgd)
	s.rehash()
	s.converge()
	return s
}

// rehash makes the instance one that the newer kro has served.
func (s *scene) rehash() {
	id := object.KeyOf(s.object).ApplySet()
	inventory, _ := applyset.ReadInventory(s.object)
	s.object.SetLabels(map[string]string{applyset.LabelID: id})
	s.object.SetAnnotations(inventory.Annotations(s.object, id, newerKro, newerKro.Version))
	s.compiled = s.compiled.For(s.t.Context(), nil, s.object)
}

// annotate sets an annotation by an apply of kro's, or removes it if the value is empty.
func (s *scene) annotate(name, key, value string) {
	at, content := object.MetadataPath("annotations", key), s.live[name].Object
	content = at.With(content, value)
	if value == "" {
		content = at.Without(content)
	}
	s.live[name] = asApplied(content)
}

func TestRemovalByStamps(t *testing.T) {
	tearDown := func(s *scene) { s.terminate("shop") }
	unready := func(s *scene) { s.set("web", "data.ready", "no") }
	member := func(name, node, order string) func(*scene) {
		return func(s *scene) { s.addMember(name, node); s.annotate(name, applyset.AnnotationApplyOrder, order) }
	}
	kept := func(name string) func(*scene) {
		return func(s *scene) { s.annotate(name, applyset.AnnotationDeletionPolicy, "Orphaned") }
	}
	checkRemovals(t, func(t *testing.T) *scene { return upgraded(t, shopGraph) }, map[string]removalCase{
		"pruning takes the unstamped, then the highest": {
			changes: []func(*scene){member("low", "a", "1"), member("high", "b", "5"), member("bare", "c", "")}, lingers: "high",
			want: []string{"bare", "high", "low"},
		},
		"while a node waits, only the leftovers of finished nodes go": {
			changes: []func(*scene){unready, member("stale", "settings", "3"), member("banner", "banner", "2"), member("old", "dropped", "1")},
			want:    []string{"stale", "banner until ConfigMap/web is ready", "old until ConfigMap/web is ready"},
		},
		"node-path says whose leftover it is": {
			changes: []func(*scene){unready, member("stale", "h-1", "1"), func(s *scene) { s.annotate("stale", applyset.AnnotationNode, "settings") }},
			want:    []string{"stale"},
		},
		"none goes after a hard error": {
			changes: []func(*scene){member("stale", "settings", "1"), func(s *scene) { s.set("shop", "spec.tills", int64(0)) }},
			want:    []string{"stale until the expression in front is fixed"},
		},
		"a teardown takes the highest first, and the unstamped last": {
			changes: []func(*scene){tearDown, member("bare", "a", ""), member("high", "b", "9")}, want: []string{"high", "front", "web", "settings", "bare"},
		},
		"a wave waits for the one above, with or without an edge": {
			changes: []func(*scene){tearDown, member("side", "side", "2")}, lingers: "side",
			want: []string{"front", "side", "web", "settings until ConfigMap/side is gone"}, obstacles: []string{"Finalizer side"},
		},
		"but not for a claim that a lower one may use": {
			changes: []func(*scene){tearDown, member("side", "side", "2"), func(s *scene) { s.live["side"].SetFinalizers([]string{inUseFinalizer}) }}, lingers: "side",
			want: []string{"front", "side", "web", "settings"}, obstacles: []string{"Finalizer side"},
		},
		"an orphaned child is released, and waits for no wave": {
			changes: []func(*scene){tearDown, kept("settings")}, lingers: "front",
			want: []string{"release settings", "front", "web until ConfigMap/front is gone"}, obstacles: []string{"Finalizer front"},
		},
		"a release that fails holds no wave, but stays in the way": {
			changes: []func(*scene){tearDown, kept("front")}, refused: "front",
			want: []string{"release front", "web", "settings"}, obstacles: []string{"Refused front"},
		},
		"pruning releases it too": {changes: []func(*scene){member("old", "dropped", "1"), kept("old")}, want: []string{"release old"}},
		"only the exact word keeps it": {
			changes: []func(*scene){member("old", "dropped", "1"), func(s *scene) { s.annotate("old", applyset.AnnotationDeletionPolicy, "orphaned") }},
			want:    []string{"old"},
		},
		"its Namespace does not take it along": {
			changes: []func(*scene){member("old", "dropped", "1"), kept("old"), func(s *scene) { s.live["old"].SetNamespace("yard"); s.addNamespace("yard"); s.rehash() }},
			want:    []string{"release yard", "release old"},
		},
		"an edited inventory holds a teardown": {
			changes: []func(*scene){tearDown, func(s *scene) {
				s.object.Object = object.WithAnnotations(s.object.Object, map[string]string{applyset.AnnotationKinds: "ConfigMap,Secret"})
				delete(s.live, "web")
				delete(s.live, "front")
			}},
			want:      []string{"settings until its inventory is restored, or the annotations " + applyset.AnnotationKinds + " and " + applyset.AnnotationHash + " are both removed"},
			obstacles: []string{"InventoryEdited"},
		},
	})
}

func TestBookkeepingIsNeverAChange(t *testing.T) {
	const later = "internal.kro.run/later"
	for name, c := range map[string]struct {
		key, value string
		want       Action
	}{
		"no node-path":            {applyset.AnnotationNode, "", Keep},
		"no apply-order":          {applyset.AnnotationApplyOrder, "", Verify},
		"another apply-order":     {applyset.AnnotationApplyOrder, "7", Verify},
		"an unknown annotation":   {later, "x", Keep},
		"one with another prefix": {"example.com/dropped", "x", Update},
	} {
		s := upgraded(t, shopGraph)
		s.annotate("settings", c.key, c.value)
		child := s.assess(passView).Walk.Children[0]
		equal(t, name, child.Action, c.want)
		equal(t, name+": changes", len(child.Changes) > 0, c.want == Update)
		want := map[string]string{applyset.AnnotationApplyOrder: "1", applyset.AnnotationNode: "settings"}
		if c.key == later {
			want[later] = c.value
		}
		equal(t, name+": applied", object.Wrap(child.Desired()).GetAnnotations(), want)
	}
}

func TestAFailureUnderTheNewerKro(t *testing.T) {
	for _, field := range []string{"tills", "staff"} {
		for _, view := range []View{passView, watchView} {
			s := upgraded(t, shopGraph)
			s.set("shop", "status", map[string]any{"state": StateActive, "title": "Old"})
			s.set("shop", "spec.title", "Store")
			s.set("shop", "spec."+field, int64(0))
			a := s.assess(view)
			status := a.Status(t.Context(), a.Obstacles).Fields
			equal(t, "the other node is held", a.Halt.Holds(), false)
			equal(t, "state", status["state"], StateError)
			equal(t, "title after "+field, status["title"], any(map[string]string{"tills": "Store", "staff": "Old"}[field]))
			conditions := object.ConditionEntries(map[string]any{"status": status})
			equal(t, "Ready", strings.HasPrefix(object.ReadCondition(conditions[len(conditions)-1]).String(), "Ready=False"), true)
		}
	}
}

func TestTheInventoryOfAWaitingInstance(t *testing.T) {
	rgd := shopGraph + `
    - {id: key, template: {apiVersion: v1, kind: Secret, metadata: {name: "${web.metadata.name}-key"}}}
    - {id: bot, includeWhen: ["${schema.spec.banner}"], template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${web.metadata.name}-bot"}}}`
	for want, s := range map[string]*scene{"ConfigMap": newScene(t, rgd), "ConfigMap Secret": upgraded(t, rgd)} {
		clear(s.live)
		var kinds []string
		for _, kind := range s.assess(passView).Walk.Inventory.Kinds() {
			kinds = append(kinds, kind.Kind)
		}
		equal(t, "kinds", strings.Join(kinds, " "), want)
	}
}
