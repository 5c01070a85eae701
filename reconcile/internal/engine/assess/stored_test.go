package assess

import (
	"testing"
)

// store gives the instance the status that a pass would.
func (s *scene) store() {
	a := s.assess(treeView)
	s.set("shop", "status", a.Status(s.t.Context(), a.Obstacles).Fields)
}

func (s *scene) storeFailure(state, message string) {
	s.set("shop", "status", map[string]any{"state": state, "conditions": []any{
		map[string]any{"type": "Ready", "status": "False", "message": message, "observedGeneration": int64(1)},
	}})
}

func TestStaleness(t *testing.T) {
	const stale = "its stored status (ACTIVE) is out of date: "
	for name, c := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"current":           {func(*scene) {}, ""},
		"never served":      {func(s *scene) { delete(s.object.Object, "status") }, "no reconciler has picked it up"},
		"an edited spec":    {func(s *scene) { s.object.SetGeneration(2) }, stale + "it is for an earlier spec"},
		"no longer ready":   {func(s *scene) { s.set("web", "data.ready", "no") }, stale + "it is no longer ready"},
		"a projected field": {func(s *scene) { s.set("shop", "status.title", "Mall") }, stale + "status.title has another value now"},
		"drift":             {func(s *scene) { s.set("settings", "data.title", "Mall") }, ""},
		"suspended":         {func(s *scene) { s.suspend(); s.object.SetGeneration(2) }, ""},
		"unreadable":        {func(s *scene) { s.set("web", "data.ready", "no"); s.unread = []Unread{{}} }, ""},
		"still waiting":     {func(s *scene) { s.set("web", "data.ready", "no"); s.store() }, ""},
		"ready now": {
			func(s *scene) { s.storeFailure(StateInProgress, "") },
			"its stored status (IN_PROGRESS, Ready=False) is out of date: it is ready now",
		},
		"an update may be refused": {func(s *scene) { s.storeFailure(StateError, ""); s.set("front", "data.web", "other") }, ""},
		"a prune may be refused":   {func(s *scene) { s.storeFailure(StateError, ""); s.addMember("old", "old") }, ""},
	} {
		s := converged(t)
		s.store()
		c.change(s)
		a := s.assess(treeView)
		equal(t, name, a.WhyStale(a.Status(t.Context(), a.Obstacles), a.Removal(t.Context(), Cached)), c.want)
	}
}

func TestAStoredFailureFindsItsChild(t *testing.T) {
	const (
		older   = "resource reconciliation failed: apply results contain errors: "
		invalid = `ConfigMap "banner" is invalid: data: too long`
		denied  = `admission webhook "a" denied the request: no`
	)
	for _, c := range []struct {
		state, message string
		want           []string
	}{
		{StateError, "failed at ConfigMap/banner: too long (and 1 more)", []string{"banner: too long"}},
		{StateError, older + invalid, []string{"banner: data: too long"}},
		{StateError, older + `configmaps "front" is forbidden: exceeded quota` + "\n" + invalid, []string{"banner: data: too long", "front: forbidden: exceeded quota"}},
		{StateError, older + "failed to create typed patch object (default/front; /v1, Kind=ConfigMap): .data: expected map", []string{"front: .data: expected map"}},
		{StateError, older + denied, []string{": " + older + denied}},
		{StateError, `resource reconciliation failed: apply "front": ` + denied, []string{"front: " + denied}},
		{StateError, "prune failed", []string{": prune failed"}},
		{StateInProgress, `waiting for unresolved resource: apply "front": waiting for dependency "web"`, nil},
	} {
		s := converged(t)
		s.set("shop", "spec.banner", true)
		delete(s.live, "front")
		s.storeFailure(c.state, c.message)
		var got []string
		for _, failure := range s.assess(treeView).StoredFailures() {
			var name string
			if failure.Child != nil {
				name = failure.Child.Key.Name
			}
			got = append(got, name+": "+failure.Message)
		}
		equal(t, c.message, got, c.want)
	}
}
