package pass

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// settingsChild assesses the scene and returns its ConfigMap settings.
func settingsChild(s *assesstest.Scene) *assess.Child {
	children := s.Assess(assesstest.WatchView).Walk.Children
	return children[slices.IndexFunc(children, func(c *assess.Child) bool { return c.Key.Name == "settings" })]
}

// writeTitle simulates an apply to data.title of the ConfigMap settings. A nil value removes the field, and an empty
// manager means our own. Another manager takes the field over, or shares it if the value stays the same.
func writeTitle(s *assesstest.Scene, manager string, value any) {
	path, before := field.Keys("data", "title"), s.Live["settings"]
	ours := path.Without(before.Object)
	if old, _ := path.Get(before.Object); value != nil && (manager == "" || value == old) {
		ours = path.With(ours, value)
	}
	live := assesstest.AsApplied(ours)
	if manager != "" {
		entries, _ := object.MetadataPath("managedFields").Get(live.Object)
		live.Object = object.MetadataPath("managedFields").With(path.With(live.Object, value), append(entries.([]any), map[string]any{
			"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1",
			"fieldsV1": map[string]any{"f:data": map[string]any{"f:title": map[string]any{}}},
		}))
	}
	version, _ := strconv.Atoi(before.GetResourceVersion())
	live.SetResourceVersion(strconv.Itoa(version + 1))
	s.Live["settings"] = live
}

func TestDriftIsADifferenceThatSomeoneElseCaused(t *testing.T) {
	graph := strings.Replace(assesstest.ShopGraph, `"${schema.spec.title}"}`, `"${schema.spec.title}", color: red}`, 1)
	type step func(*assesstest.Scene, *driftTracker)
	write := func(manager string, value any) step {
		return func(s *assesstest.Scene, _ *driftTracker) { writeTitle(s, manager, value) }
	}
	useGraph := func(rgd string) step {
		return func(s *assesstest.Scene, _ *driftTracker) { s.Compiled = assesstest.NewScene(s.T, rgd).Compiled }
	}
	var (
		undeclare = useGraph(strings.Replace(graph, `title: "${schema.spec.title}", `, "", 1))
		declare   = useGraph(graph)

		handEdit   = write("kubectl", "Edited")
		sameValue  = write("kubectl", "Shop")
		removal    = write("", nil)
		ownManager = write("", "Edited")

		newInput step = func(s *assesstest.Scene, _ *driftTracker) { s.Set("shop", "spec.title", "New") }
		aPass    step = func(s *assesstest.Scene, tracker *driftTracker) { tracker.observe(settingsChild(s)) }
		readOnly step = func(_ *assesstest.Scene, tracker *driftTracker) {
			tracker.wouldRepair = func(*assess.Child) bool { return true }
		}
	)
	for name, c := range map[string]struct {
		steps     []step
		wantDrift bool
	}{
		"a hand edit":                               {[]step{aPass, handEdit}, true},
		"a hand edit before the first pass":         {[]step{handEdit}, true},
		"a removed field":                           {[]step{aPass, removal}, true},
		"a removed field before the first pass":     {[]step{removal}, false},
		"a new input":                               {[]step{aPass, newInput}, false},
		"a new input before the first pass":         {[]step{newInput}, false},
		"a new input that is still not applied":     {[]step{aPass, newInput, aPass}, false},
		"a new input and a hand edit at once":       {[]step{aPass, newInput, handEdit}, true},
		"a hand edit after a new input":             {[]step{aPass, newInput, aPass, handEdit}, true},
		"a new input after a reported removal":      {[]step{aPass, removal, aPass, newInput}, true},
		"a new input for a shared field":            {[]step{sameValue, aPass, newInput}, false},
		"a newly declared field of another manager": {[]step{undeclare, handEdit, aPass, declare}, false},
		"another reconciler's write":                {[]step{aPass, ownManager}, true},
		"a watched reconciler's write":              {[]step{readOnly, aPass, ownManager}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, memory := assesstest.NewScene(t, graph), NewMemory(nil, nil)
			s.Converge()
			writeTitle(s, "", "Shop")
			tracker := &driftTracker{
				memory: &memory.children, traces: diagnose.Traces{Instance: s.Object, Compiled: s.Compiled},
				journal: newJournal(Request{Env: Env{Compiled: s.Compiled, Emit: func(api.Event) {}}, Memory: memory}),
			}
			for _, step := range c.steps {
				step(s, tracker)
			}
			child := settingsChild(s)
			if len(child.Changes) != 1 {
				t.Fatalf("the child differs in %v, want only data.title", child.Changes)
			}
			if drift := tracker.driftOf(child, memory.children.of(child.Key)); (len(drift) > 0) != c.wantDrift {
				t.Errorf("got the drift %v, want drift: %t", drift, c.wantDrift)
			}
		})
	}
}
