package diagnose_test

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
)

func TestStaleness(t *testing.T) {
	const stale = "its status (ACTIVE) is out of date: "
	for name, c := range map[string]struct {
		change func(*assesstest.Scene)
		want   string
	}{
		"current":           {func(*assesstest.Scene) {}, ""},
		"never served":      {func(s *assesstest.Scene) { delete(s.Object.Object, "status") }, "it has no status: nothing has reconciled it yet"},
		"an edited spec":    {func(s *assesstest.Scene) { s.Object.SetGeneration(2) }, stale + "the spec has changed since"},
		"no longer ready":   {func(s *assesstest.Scene) { s.Set("web", "data.ready", "no") }, stale + "the instance is no longer ready"},
		"a projected field": {func(s *assesstest.Scene) { s.Set("shop", "status.title", "Mall") }, stale + "status.title has changed"},
		"drift":             {func(s *assesstest.Scene) { s.Set("settings", "data.title", "Mall") }, ""},
		"suspended":         {func(s *assesstest.Scene) { s.Suspend(); s.Object.SetGeneration(2) }, ""},
		"unreadable":        {func(s *assesstest.Scene) { s.Set("web", "data.ready", "no"); s.Unread = []assess.Unread{{}} }, ""},
		"still waiting":     {func(s *assesstest.Scene) { s.Set("web", "data.ready", "no"); s.StoreStatus() }, ""},
		"ready now": {
			func(s *assesstest.Scene) { s.StoreFailure(assess.StateInProgress, "") },
			"its status (IN_PROGRESS, Ready=False) is out of date: the instance is ready now",
		},
		"an update may be refused": {func(s *assesstest.Scene) { s.StoreFailure(assess.StateError, ""); s.Set("front", "data.web", "other") }, ""},
		"a prune may be refused":   {func(s *assesstest.Scene) { s.StoreFailure(assess.StateError, ""); s.AddMember("old", "old") }, ""},
	} {
		s := assesstest.Converged(t)
		s.StoreStatus()
		c.change(s)
		a := s.Assess(assesstest.TreeView)
		assesstest.Equal(t, name, diagnose.WhyStale(a, a.Status(t.Context(), a.Obstacles), a.Removal(t.Context(), assess.Cached)), c.want)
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
		{assess.StateError, "failed at ConfigMap/banner: too long (and 1 more)", []string{"banner: too long"}},
		{assess.StateError, older + invalid, []string{"banner: data: too long"}},
		{assess.StateError, older + `configmaps "front" is forbidden: exceeded quota` + "\n" + invalid, []string{"banner: data: too long", "front: forbidden: exceeded quota"}},
		{assess.StateError, older + "failed to create typed patch object (default/front; /v1, Kind=ConfigMap): .data: expected map", []string{"front: .data: expected map"}},
		{assess.StateError, older + denied, []string{": " + older + denied}},
		{assess.StateError, `resource reconciliation failed: apply "front": ` + denied, []string{"front: " + denied}},
		{assess.StateError, "prune failed", []string{": prune failed"}},
		{assess.StateInProgress, `waiting for unresolved resource: apply "front": waiting for dependency "web"`, nil},
	} {
		s := assesstest.Converged(t)
		s.Set("shop", "spec.banner", true)
		delete(s.Live, "front")
		s.StoreFailure(c.state, c.message)
		var got []string
		for _, failure := range diagnose.StoredFailures(s.Assess(assesstest.TreeView)) {
			var name string
			if failure.Child != nil {
				name = failure.Child.Key.Name
			}
			got = append(got, name+": "+failure.Message)
		}
		assesstest.Equal(t, c.message, got, c.want)
	}
}
