package assess

import (
	"context"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

func TestPhase(t *testing.T) {
	withoutCRD := func(s *scene) { s.adjust = func(in *Instance) { in.AssumeCRDs = false } }
	for name, c := range map[string]struct {
		change func(*scene)
		want   Phase
	}{
		"as usual":                    {func(*scene) {}, Converging},
		"suspended":                   {(*scene).suspend, Suspended},
		"its CRD is not served":       {withoutCRD, Blocked},
		"suspended and not served":    {func(s *scene) { s.suspend(); withoutCRD(s) }, Blocked},
		"deleted":                     {func(s *scene) { s.terminate("shop") }, TearingDown},
		"deleted while suspended":     {func(s *scene) { s.terminate("shop"); s.suspend() }, TearingDown},
		"deleted and not served":      {func(s *scene) { s.terminate("shop"); withoutCRD(s) }, TearingDown},
		"deleted, held by a stranger": {func(s *scene) { s.terminate("shop"); s.object.SetFinalizers([]string{"example.com/x"}) }, Finalized},
	} {
		t.Run(name, func(t *testing.T) {
			s := converged(t)
			c.change(s)
			a := s.assess(passView)
			equal(t, "phase", a.Phase, c.want)
			equal(t, "walked", a.Walk != nil, c.want == Converging)
			equal(t, "members read", len(a.Removal(t.Context(), Cached).Members) > 0, c.want == Converging || c.want == TearingDown)
			equal(t, "members of a thorough look", len(s.assess(treeView).Removal(t.Context(), Cached).Members), 3)
		})
	}
}

func TestActionOnAChild(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*scene)
		want    Action
		drifted bool
	}{
		"as applied":          {change: func(*scene) {}, want: Keep},
		"with an addition":    {change: func(s *scene) { s.set("settings", "data.note", "theirs") }, want: Keep},
		"with a new input":    {change: func(s *scene) { s.set("shop", "spec.title", "Store") }, want: Update},
		"with a lost field":   {change: func(s *scene) { s.set("settings", "data", map[string]any{}); s.live["settings"].SetManagedFields(nil) }, want: Update, drifted: true},
		"absent":              {change: func(s *scene) { delete(s.live, "settings") }, want: Create},
		"nobody's":            {change: func(s *scene) { s.live["settings"].SetLabels(nil); s.live["settings"].SetManagedFields(nil) }, want: Adopt},
		"ours but unlabelled": {change: func(s *scene) { s.live["settings"].SetLabels(nil) }, want: Update},
		"another's":           {change: func(s *scene) { s.label("settings", applyset.LabelPartOf, "other") }, want: Yield},
		"being deleted":       {change: func(s *scene) { s.terminate("settings") }, want: Recreate},
	} {
		t.Run(name, func(t *testing.T) {
			s := converged(t)
			c.change(s)
			for _, view := range []View{passView, watchView, treeView} {
				child := s.assess(view).Walk.Children[0]
				equal(t, "action on "+child.Key.Name, child.Action, c.want)
				if c.drifted || c.want == Keep {
					equal(t, "drifted", child.IsDrifted(), c.drifted)
				}
			}
		})
	}
}

// Whether a command speculates or not, it must find the same things held back, and the same in the way.
func TestHoldsAndObstaclesAreTheSameInEveryView(t *testing.T) {
	unready := func(s *scene) { s.set("web", "data.ready", "no") }
	for name, c := range map[string]struct {
		change func(*scene)
		// front and pruning are what the last node and the orphans are held back until.
		halt, front, pruning string
		obstacles            []string
		state                string
	}{
		"converged": {change: func(*scene) {}, state: StateActive},
		"a dependency is not ready": {
			change: unready, front: "ConfigMap/web is ready", pruning: "ConfigMap/web is ready",
			obstacles: []string{"NotReady web"}, state: StateInProgress,
		},
		"an expression fails": {
			change: func(s *scene) { s.set("shop", "spec.tills", int64(0)); s.set("shop", "spec.title", "Store") },
			halt:   "the expression in front is fixed", front: "the expression in front is fixed", pruning: "the expression in front is fixed",
			obstacles: []string{"ExpressionFailed front"}, state: StateError,
		},
		"an expression fails behind what is not ready": {
			change: func(s *scene) { unready(s); s.set("shop", "spec.tills", int64(0)) },
			front:  "ConfigMap/web is ready", pruning: "ConfigMap/web is ready", obstacles: []string{"NotReady web"}, state: StateInProgress,
		},
		"a child that is being deleted holds only its dependents": {
			change: func(s *scene) { s.terminate("web") },
			front:  "ConfigMap/web is gone", obstacles: []string{"ResourceDeleting web"}, state: StateInProgress,
		},
		"a child is being deleted behind what is not ready": {
			change: func(s *scene) { unready(s); s.terminate("front") },
			front:  "ConfigMap/web is ready", pruning: "ConfigMap/web is ready", obstacles: []string{"NotReady web"}, state: StateInProgress,
		},
		"it does not lift another node's hold": {
			change: func(s *scene) {
				unready(s)
				s.set("shop", "spec.banner", true)
				s.addMember("banner", "banner")
				s.terminate("banner")
			},
			front: "ConfigMap/web is ready", pruning: "ConfigMap/web is ready",
			obstacles: []string{"ResourceDeleting banner", "NotReady web"}, state: StateInProgress,
		},
		"the caller holds it": {
			change: func(s *scene) { s.adjust = func(in *Instance) { in.Hold = Hold{"schema", "later"} } },
			halt:   "later", front: "later", pruning: "later", state: StateActive,
		},
		"another instance has a leaf": {
			change:  func(s *scene) { s.label("front", applyset.LabelPartOf, "other") },
			pruning: "ConfigMap/front applies", obstacles: []string{"OwnedByOther front"}, state: StateError,
		},
	} {
		for command, view := range map[string]View{"reconcile": passView, "watch": watchView, "tree": treeView} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := converged(t)
				c.change(s)
				a := s.assess(view)
				equal(t, "halt", a.Halt.Until, c.halt)
				equal(t, "hold on front", a.HoldOn(t.Context(), "front").Until, c.front)
				equal(t, "hold on pruning", a.HoldOnPruning(t.Context()).Until, c.pruning)
				equal(t, "obstacles", reasons(a.Obstacles), c.obstacles)
				equal[any](t, "state", a.Status(t.Context(), a.Obstacles).Fields["state"], c.state)
			})
		}
	}
}

func TestWhatReadsAComingStatusIsHeld(t *testing.T) {
	s := newScene(t, `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: shop}, spec: {
		schema: {apiVersion: v1alpha1, kind: Shop, spec: {title: string}}, resources: [
		{id: claim, template: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}},
		{id: note, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {phase: "${claim.status.phase}"}}}]}}`)
	equal(t, "hold by a forecast, which does not know the first status", s.assess(watchView).HoldOn(t.Context(), "note"), Hold{})

	a := s.assess(View{Speculate: true, Observe: func(ctx context.Context, c *Child) graph.Observed {
		c.JustApplied = &graph.Observed{Object: c.Desired()}
		return AsForecast(ctx, c)
	}})
	want := Hold{By: "claim", Until: "PersistentVolumeClaim/data reports its status"}
	equal(t, "hold on claim", a.HoldOn(t.Context(), "claim"), Hold{})
	equal(t, "hold on note", a.HoldOn(t.Context(), "note"), want)
	equal(t, "hold on pruning", a.HoldOnPruning(t.Context()), want)
}

func TestTheSecondNodeToDeclareAnObjectYields(t *testing.T) {
	var observed []Action
	s := newScene(t, strings.Replace(shopGraph, "metadata: {name: web}", `metadata: {name: "${settings.metadata.name}"}`, 1))
	a := s.assess(View{Observe: func(ctx context.Context, c *Child) graph.Observed {
		observed = append(observed, c.Action)
		return AsForecast(ctx, c)
	}})
	equal(t, "observed", observed, []Action{Create, Yield})
	equal(t, "children", len(a.Walk.Children), 1)
	equal(t, "action", a.Walk.ChildOf(a.Walk.Node("web").Outcomes[0]).Action, Yield)
	equal(t, "obstacles", reasons(a.Obstacles), []string{"DeclaredTwice web"})
}

func TestApplyCoversEveryLevelWithTheReplies(t *testing.T) {
	s := newScene(t, shopGraph)
	var applied []string
	done := s.assess(passView).Apply(t.Context(), s.object, 1, func(_ context.Context, c *Child) graph.Observed {
		applied = append(applied, c.Key.Name)
		return graph.Observed{Object: field.Keys("data", "ready").With(c.Desired(), "yes")}
	})
	equal(t, "applied", applied, []string{"settings", "web", "front"})
	equal(t, "obstacles", reasons(done.Obstacles), nil)
	equal(t, "hold on pruning", done.HoldOnPruning(t.Context()), Hold{})
}
