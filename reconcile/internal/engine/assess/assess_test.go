package assess_test

import (
	"context"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

func TestPhase(t *testing.T) {
	withoutCRD := func(s *assesstest.Scene) { s.Adjust = func(in *assess.Instance) { in.AssumeCRDs = false } }
	for name, c := range map[string]struct {
		change func(*assesstest.Scene)
		want   assess.Phase
	}{
		"as usual":                    {func(*assesstest.Scene) {}, assess.Converging},
		"suspended":                   {(*assesstest.Scene).Suspend, assess.Suspended},
		"its CRD is not served":       {withoutCRD, assess.Blocked},
		"suspended and not served":    {func(s *assesstest.Scene) { s.Suspend(); withoutCRD(s) }, assess.Blocked},
		"deleted":                     {func(s *assesstest.Scene) { s.Terminate("shop") }, assess.TearingDown},
		"deleted while suspended":     {func(s *assesstest.Scene) { s.Terminate("shop"); s.Suspend() }, assess.TearingDown},
		"deleted and not served":      {func(s *assesstest.Scene) { s.Terminate("shop"); withoutCRD(s) }, assess.TearingDown},
		"deleted, held by a stranger": {func(s *assesstest.Scene) { s.Terminate("shop"); s.Object.SetFinalizers([]string{"example.com/x"}) }, assess.Finalized},
	} {
		t.Run(name, func(t *testing.T) {
			s := assesstest.Converged(t)
			c.change(s)
			a := s.Assess(assesstest.PassView)
			assesstest.Equal(t, "phase", a.Phase, c.want)
			assesstest.Equal(t, "walked", a.Walk != nil, c.want == assess.Converging)
			assesstest.Equal(t, "members read", len(a.Removal(t.Context(), assess.Cached).Members) > 0, c.want == assess.Converging || c.want == assess.TearingDown)
			assesstest.Equal(t, "members of a thorough look", len(s.Assess(assesstest.TreeView).Removal(t.Context(), assess.Cached).Members), 3)
		})
	}
}

func TestActionOnAChild(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*assesstest.Scene)
		want    assess.Action
		drifted bool
	}{
		"as applied":       {change: func(*assesstest.Scene) {}, want: assess.Keep},
		"with an addition": {change: func(s *assesstest.Scene) { s.Set("settings", "data.note", "theirs") }, want: assess.Keep},
		"with a new input": {change: func(s *assesstest.Scene) { s.Set("shop", "spec.title", "Store") }, want: assess.Update},
		"with a lost field": {change: func(s *assesstest.Scene) {
			s.Set("settings", "data", map[string]any{})
			s.Live["settings"].SetManagedFields(nil)
		}, want: assess.Update, drifted: true},
		"absent":              {change: func(s *assesstest.Scene) { delete(s.Live, "settings") }, want: assess.Create},
		"nobody's":            {change: func(s *assesstest.Scene) { s.Live["settings"].SetLabels(nil); s.Live["settings"].SetManagedFields(nil) }, want: assess.Adopt},
		"ours but unlabelled": {change: func(s *assesstest.Scene) { s.Live["settings"].SetLabels(nil) }, want: assess.Update},
		"another's":           {change: func(s *assesstest.Scene) { s.Label("settings", applyset.LabelPartOf, "other") }, want: assess.Yield},
		"being deleted":       {change: func(s *assesstest.Scene) { s.Terminate("settings") }, want: assess.Recreate},
	} {
		t.Run(name, func(t *testing.T) {
			s := assesstest.Converged(t)
			c.change(s)
			for _, view := range []assess.View{assesstest.PassView, assesstest.WatchView, assesstest.TreeView} {
				child := s.Assess(view).Walk.Children[0]
				assesstest.Equal(t, "action on "+child.Key.Name, child.Action, c.want)
				if c.drifted || c.want == assess.Keep {
					assesstest.Equal(t, "drifted", child.IsDrifted(), c.drifted)
				}
			}
		})
	}
}

// Whether a command speculates or not, it must find the same things held back, and the same in the way.
func TestHoldsAndObstaclesAreTheSameInEveryView(t *testing.T) {
	unready := func(s *assesstest.Scene) { s.Set("web", "data.ready", "no") }
	for name, c := range map[string]struct {
		change func(*assesstest.Scene)
		// front and pruning are what the last node and the orphans are held back until.
		halt, front, pruning string
		obstacles            []string
		state                string
	}{
		"converged": {change: func(*assesstest.Scene) {}, state: assess.StateActive},
		"a dependency is not ready": {
			change: unready, front: "ConfigMap/web is ready", pruning: "ConfigMap/web is ready",
			obstacles: []string{"NotReady web"}, state: assess.StateInProgress,
		},
		"an expression fails": {
			change: func(s *assesstest.Scene) { s.Set("shop", "spec.tills", int64(0)); s.Set("shop", "spec.title", "Store") },
			halt:   "the expression in front is fixed", front: "the expression in front is fixed", pruning: "the expression in front is fixed",
			obstacles: []string{"ExpressionFailed front"}, state: assess.StateError,
		},
		"an expression fails behind what is not ready": {
			change: func(s *assesstest.Scene) { unready(s); s.Set("shop", "spec.tills", int64(0)) },
			front:  "ConfigMap/web is ready", pruning: "ConfigMap/web is ready", obstacles: []string{"NotReady web"}, state: assess.StateInProgress,
		},
		"a child that is being deleted holds only its dependents": {
			change: func(s *assesstest.Scene) { s.Terminate("web") },
			front:  "ConfigMap/web is deleted", obstacles: []string{"ResourceDeleting web"}, state: assess.StateInProgress,
		},
		"a child is being deleted behind what is not ready": {
			change: func(s *assesstest.Scene) { unready(s); s.Terminate("front") },
			front:  "ConfigMap/web is ready", pruning: "ConfigMap/web is ready", obstacles: []string{"NotReady web"}, state: assess.StateInProgress,
		},
		"it does not lift another node's hold": {
			change: func(s *assesstest.Scene) {
				unready(s)
				s.Set("shop", "spec.banner", true)
				s.AddMember("banner", "banner")
				s.Terminate("banner")
			},
			front: "ConfigMap/web is ready", pruning: "ConfigMap/web is ready",
			obstacles: []string{"ResourceDeleting banner", "NotReady web"}, state: assess.StateInProgress,
		},
		"the caller holds it": {
			change: func(s *assesstest.Scene) {
				s.Adjust = func(in *assess.Instance) { in.Hold = assess.Hold{"schema", "later"} }
			},
			halt: "later", front: "later", pruning: "later", state: assess.StateActive,
		},
		"another instance has a leaf": {
			change:  func(s *assesstest.Scene) { s.Label("front", applyset.LabelPartOf, "other") },
			pruning: "ConfigMap/front is applied", obstacles: []string{"OwnedByOther front"}, state: assess.StateError,
		},
	} {
		for command, view := range map[string]assess.View{"reconcile": assesstest.PassView, "watch": assesstest.WatchView, "tree": assesstest.TreeView} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := assesstest.Converged(t)
				c.change(s)
				a := s.Assess(view)
				assesstest.Equal(t, "halt", a.Halt.Until, c.halt)
				assesstest.Equal(t, "hold on front", a.HoldOn(t.Context(), "front").Until, c.front)
				assesstest.Equal(t, "hold on pruning", a.HoldOnPruning(t.Context()).Until, c.pruning)
				assesstest.Equal(t, "obstacles", assesstest.Reasons(a.Obstacles), c.obstacles)
				assesstest.Equal[any](t, "state", a.Status(t.Context(), a.Obstacles).Fields["state"], c.state)
			})
		}
	}
}

func TestWhatReadsAComingStatusIsHeld(t *testing.T) {
	s := assesstest.NewScene(t, `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: shop}, spec: {
		schema: {apiVersion: v1alpha1, kind: Shop, spec: {title: string}}, resources: [
		{id: claim, template: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}},
		{id: note, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {phase: "${claim.status.phase}"}}}]}}`)
	assesstest.Equal(t, "hold by a forecast, which does not know the first status", s.Assess(assesstest.WatchView).HoldOn(t.Context(), "note"), assess.Hold{})

	a := s.Assess(assess.ForPlan(func(ctx context.Context, c *assess.Child) graph.Observed {
		c.JustApplied = &graph.Observed{Object: c.Desired()}
		return assess.AsForecast(ctx, c)
	}, nil, 0))
	want := assess.Hold{By: "claim", Until: "PersistentVolumeClaim/data reports its status"}
	assesstest.Equal(t, "hold on claim", a.HoldOn(t.Context(), "claim"), assess.Hold{})
	assesstest.Equal(t, "hold on note", a.HoldOn(t.Context(), "note"), want)
	assesstest.Equal(t, "hold on pruning", a.HoldOnPruning(t.Context()), want)
}

func TestTheSecondNodeToDeclareAnObjectYields(t *testing.T) {
	var observed []assess.Action
	s := assesstest.NewScene(t, strings.Replace(assesstest.ShopGraph, "metadata: {name: web}", `metadata: {name: "${settings.metadata.name}"}`, 1))
	a := s.Assess(assess.Observing(func(ctx context.Context, c *assess.Child) graph.Observed {
		observed = append(observed, c.Action)
		return assess.AsForecast(ctx, c)
	}))
	assesstest.Equal(t, "observed", observed, []assess.Action{assess.Create, assess.Yield})
	assesstest.Equal(t, "children", len(a.Walk.Children), 1)
	assesstest.Equal(t, "action", a.Walk.ChildOf(a.Walk.Node("web").Outcomes[0]).Action, assess.Yield)
	assesstest.Equal(t, "obstacles", assesstest.Reasons(a.Obstacles), []string{"DeclaredTwice web"})
}

func TestApplyCoversEveryLevelWithTheReplies(t *testing.T) {
	s := assesstest.NewScene(t, assesstest.ShopGraph)
	var applied []string
	done := s.Assess(assesstest.PassView).Apply(t.Context(), s.Object, 1, func(_ context.Context, c *assess.Child) graph.Observed {
		applied = append(applied, c.Key.Name)
		return graph.Observed{Object: field.Keys("data", "ready").With(c.Desired(), "yes")}
	})
	assesstest.Equal(t, "applied", applied, []string{"settings", "web", "front"})
	assesstest.Equal(t, "obstacles", assesstest.Reasons(done.Obstacles), nil)
	assesstest.Equal(t, "hold on pruning", done.HoldOnPruning(t.Context()), assess.Hold{})
}
