package conformance

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

var planSeeds = flag.Int("plan-seeds", 8, "how many random graphs TestRandomPlansComeTrue tries")

const runsPerSeed = 5

// wantLocalVerdictsTrue applies, as a dry run, each child of one instance that diff --local has nothing to say of.
func (r *randomRollout) wantLocalVerdictsTrue() {
	mentioned := map[string]bool{}
	for _, instance := range harness.PlanOf(r.Run("diff", "--local", "-o", "json", "-f", "graph.yaml")).Instances {
		for _, p := range instance.Objects {
			mentioned[harness.KeyOf(p.Object)] = true
		}
	}
	rendered := r.WithStdin(harness.JSON(r.last.Instances["Sample/"+r.NS+"/one"])).Run("render", "-f", "graph.yaml", "-f", "-")
	if rendered.Code == 2 {
		r.T.Fatal(rendered)
	}
	for _, child := range harness.ParseObjects(r.T, rendered.Stdout) {
		ref := api.ObjectRef{APIVersion: child.GetAPIVersion(), Kind: child.GetKind(), Namespace: r.NS, Name: child.GetName()}
		live := r.last.Children[harness.KeyOf(ref)]
		if live == nil || mentioned[harness.KeyOf(ref)] || strings.Contains(harness.JSON(child), api.KnownAfterApply) {
			continue
		}
		child.SetLabels(live.GetLabels())
		child.SetAnnotations(live.GetAnnotations())
		reply, err := r.Cluster.ClientFor(r.T, ref).Apply(r.T.Context(), ref.Name, child,
			metav1.ApplyOptions{FieldManager: "kro.run/applyset", Force: true, DryRun: []string{metav1.DryRunAll}})
		harness.Check(r.T, err)
		if paths := harness.ChangedPaths(live, reply); len(paths) > 0 {
			r.T.Errorf("%s is in sync by the local comparison, but an apply changes %v", harness.KeyOf(ref), paths)
		}
	}
}

func TestRandomPlansComeTrue(t *testing.T) {
	t.Parallel()
	for seed := range *planSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := harness.NewSandbox(t)
			r := newRandomRollout(s, seed)
			r.Write("graph.yaml", r.graph())
			r.Exits(0, "reconcile", "--once", "-f", "graph.yaml")
			r.setInstance("one")
			r.setInstance("two")
			for step := range runsPerSeed {
				r.Write("graph.yaml", r.graph())
				r.subject = r.subject.With(harness.ParseObjects(t, r.Expand(r.graph())))
				var run harness.Result
				if run, r.last = r.ReconcileAsPlanned(r.subject, "-f", "graph.yaml"); t.Failed() || run.Code == 2 {
					t.Fatalf("at step %d, with:\n%s\n%s", step, r.graph(), run)
				}
				if step == runsPerSeed-1 {
					r.wantLocalVerdictsTrue()
					break
				}
				for range 1 + r.random.IntN(4) {
					r.edit()
				}
			}
		})
	}
}
