package assess_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

func TestRemovalByStamps(t *testing.T) {
	tearDown := func(s *assesstest.Scene) { s.Terminate("shop") }
	unready := func(s *assesstest.Scene) { s.Set("web", "data.ready", "no") }
	member := func(name, node, order string) func(*assesstest.Scene) {
		return func(s *assesstest.Scene) {
			s.AddMember(name, node)
			s.Annotate(name, applyset.AnnotationApplyOrder, order)
		}
	}
	kept := func(name string) func(*assesstest.Scene) {
		return func(s *assesstest.Scene) { s.Annotate(name, applyset.AnnotationDeletionPolicy, "Orphaned") }
	}
	checkRemovals(t, func(t *testing.T) *assesstest.Scene { return assesstest.Upgraded(t, assesstest.ShopGraph) }, map[string]removalCase{
		"pruning takes the unstamped, then the highest": {
			changes: []func(*assesstest.Scene){member("low", "a", "1"), member("high", "b", "5"), member("bare", "c", "")}, lingers: "high",
			want: []string{"bare", "high", "low"},
		},
		"while a node waits, only the leftovers of finished nodes go": {
			changes: []func(*assesstest.Scene){unready, member("stale", "settings", "3"), member("banner", "banner", "2"), member("old", "dropped", "1")},
			want:    []string{"stale", "banner until ConfigMap/web is ready", "old until ConfigMap/web is ready"},
		},
		"node-path says whose leftover it is": {
			changes: []func(*assesstest.Scene){unready, member("stale", "h-1", "1"), func(s *assesstest.Scene) { s.Annotate("stale", applyset.AnnotationNode, "settings") }},
			want:    []string{"stale"},
		},
		"none goes after a hard error": {
			changes: []func(*assesstest.Scene){member("stale", "settings", "1"), func(s *assesstest.Scene) { s.Set("shop", "spec.tills", int64(0)) }},
			want:    []string{"stale until the expression in front is fixed"},
		},
		"a teardown takes the highest first, and the unstamped last": {
			changes: []func(*assesstest.Scene){tearDown, member("bare", "a", ""), member("high", "b", "9")}, want: []string{"high", "front", "web", "settings", "bare"},
		},
		"a wave waits for the one above, with or without an edge": {
			changes: []func(*assesstest.Scene){tearDown, member("side", "side", "2")}, lingers: "side",
			want: []string{"front", "side", "web", "settings until ConfigMap/side is deleted"}, obstacles: []string{"Finalizer side"},
		},
		"but not for a claim that a lower one may use": {
			changes: []func(*assesstest.Scene){tearDown, member("side", "side", "2"), func(s *assesstest.Scene) { s.Live["side"].SetFinalizers([]string{"kubernetes.io/pvc-protection"}) }}, lingers: "side",
			want: []string{"front", "side", "web", "settings"}, obstacles: []string{"Finalizer side"},
		},
		"an orphaned child is released, and waits for no wave": {
			changes: []func(*assesstest.Scene){tearDown, kept("settings")}, lingers: "front",
			want: []string{"release settings", "front", "web until ConfigMap/front is deleted"}, obstacles: []string{"Finalizer front"},
		},
		"a release that fails holds no wave, but stays in the way": {
			changes: []func(*assesstest.Scene){tearDown, kept("front")}, refused: "front",
			want: []string{"release front", "web", "settings"}, obstacles: []string{"Refused front"},
		},
		"pruning releases it too": {changes: []func(*assesstest.Scene){member("old", "dropped", "1"), kept("old")}, want: []string{"release old"}},
		"only the exact word keeps it": {
			changes: []func(*assesstest.Scene){member("old", "dropped", "1"), func(s *assesstest.Scene) { s.Annotate("old", applyset.AnnotationDeletionPolicy, "orphaned") }},
			want:    []string{"old"},
		},
		"its Namespace does not take it along": {
			changes: []func(*assesstest.Scene){member("old", "dropped", "1"), kept("old"), func(s *assesstest.Scene) { s.Live["old"].SetNamespace("yard"); s.AddNamespace("yard"); s.Rehash() }},
			want:    []string{"release yard", "release old"},
		},
		"an edited inventory holds a teardown": {
			changes: []func(*assesstest.Scene){tearDown, func(s *assesstest.Scene) {
				s.Object.Object = object.WithAnnotations(s.Object.Object, map[string]string{applyset.AnnotationKinds: "ConfigMap,Secret"})
				delete(s.Live, "web")
				delete(s.Live, "front")
			}},
			want:      []string{"settings until its ApplySet inventory is restored, or the annotations " + applyset.AnnotationKinds + " and " + applyset.AnnotationHash + " are both removed"},
			obstacles: []string{"InventoryEdited"},
		},
	})
}

func TestBookkeepingIsNeverAChange(t *testing.T) {
	const later = "internal.kro.run/later"
	for name, c := range map[string]struct {
		key, value string
		want       assess.Action
	}{
		"no node-path":            {applyset.AnnotationNode, "", assess.Keep},
		"no apply-order":          {applyset.AnnotationApplyOrder, "", assess.Verify},
		"another apply-order":     {applyset.AnnotationApplyOrder, "7", assess.Verify},
		"an unknown annotation":   {later, "x", assess.Keep},
		"one with another prefix": {"example.com/dropped", "x", assess.Update},
	} {
		s := assesstest.Upgraded(t, assesstest.ShopGraph)
		s.Annotate("settings", c.key, c.value)
		child := s.Assess(assesstest.PassView).Walk.Children[0]
		assesstest.Equal(t, name, child.Action, c.want)
		assesstest.Equal(t, name+": changes", len(child.Changes) > 0, c.want == assess.Update)
		want := map[string]string{applyset.AnnotationApplyOrder: "1", applyset.AnnotationNode: "settings"}
		if c.key == later {
			want[later] = c.value
		}
		assesstest.Equal(t, name+": applied", object.Wrap(child.Desired()).GetAnnotations(), want)
	}
}

func TestAFailureUnderTheNewerKro(t *testing.T) {
	for _, field := range []string{"tills", "staff"} {
		for _, view := range []assess.View{assesstest.PassView, assesstest.WatchView} {
			s := assesstest.Upgraded(t, assesstest.ShopGraph)
			s.Set("shop", "status", map[string]any{"state": assess.StateActive, "title": "Old"})
			s.Set("shop", "spec.title", "Store")
			s.Set("shop", "spec."+field, int64(0))
			a := s.Assess(view)
			status := a.Status(t.Context(), a.Obstacles).Fields
			assesstest.Equal(t, "the other node is held", a.Halt.Holds(), false)
			assesstest.Equal(t, "state", status["state"], assess.StateError)
			assesstest.Equal(t, "title after "+field, status["title"], any(map[string]string{"tills": "Store", "staff": "Old"}[field]))
			conditions := object.ConditionEntries(map[string]any{"status": status})
			assesstest.Equal(t, "Ready", strings.HasPrefix(object.ReadCondition(conditions[len(conditions)-1]).String(), "Ready=False"), true)
		}
	}
}

func TestTheInventoryOfAWaitingInstance(t *testing.T) {
	rgd := assesstest.ShopGraph + `
    - {id: key, template: {apiVersion: v1, kind: Secret, metadata: {name: "${web.metadata.name}-key"}}}
    - {id: bot, includeWhen: ["${schema.spec.banner}"], template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${web.metadata.name}-bot"}}}`
	for want, s := range map[string]*assesstest.Scene{"ConfigMap": assesstest.NewScene(t, rgd), "ConfigMap Secret": assesstest.Upgraded(t, rgd)} {
		clear(s.Live)
		var kinds []string
		for _, kind := range s.Assess(assesstest.PassView).Walk.Inventory.Kinds() {
			kinds = append(kinds, kind.Kind)
		}
		assesstest.Equal(t, "kinds", strings.Join(kinds, " "), want)
	}
}
