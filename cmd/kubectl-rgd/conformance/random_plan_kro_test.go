package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const editsPerSeed = 6

func TestKroDeletesOnlyWhatARandomPlanNames(t *testing.T) {
	t.Parallel()
	for _, peer := range harness.Peers {
		t.Run("kro "+peer.Version, func(t *testing.T) {
			peer.Require(t)
			t.Parallel()
			cluster := harness.PrivateCluster(t)
			admin := cluster.Sandbox(t)
			peer.Install(admin)
			peer.Start(admin.As("kro", "system:masters"))
			for seed := range *planSeeds {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					t.Parallel()
					r := &kroRollout{randomRollout: newRandomRollout(cluster.Sandbox(t), seed)}
					r.merge()
					r.setInstance("one")
					r.setInstance("two")
					r.settle()
					for range editsPerSeed {
						r.tryEdit()
					}
					r.Delete("ResourceGraphDefinition/" + r.NS) // or kro goes on retrying its instances
				})
			}
		})
	}
}

// A kroRollout is a randomRollout that a real kro carries out.
type kroRollout struct {
	*randomRollout
	wakes int
}

// tryEdit plans an edit, merges it, and holds what kro then deletes to the plan.
func (r *kroRollout) tryEdit() {
	before := r.last
	r.guardsCRD = r.random.IntN(3) == 0
	for range 1 + r.random.IntN(4) {
		r.editGraph()
	}
	r.Write("graph.yaml", r.graph())
	diff := r.Run("diff", "-f", "graph.yaml", "-o", "json")
	plan := harness.PlanOf(diff)
	r.merge()
	r.settle()

	gone := 0
	for key, was := range before.Children {
		if is := r.last.Children[key]; is != nil && is.GetUID() == was.GetUID() {
			continue
		}
		gone++
		if !slices.ContainsFunc(plan.Instances, func(p api.InstancePlan) bool { return namesForDeletion(p, key, was) }) {
			r.T.Fatalf("kro deleted %s, which the plan did not name:\n%s\n%s", key, r.graph(), diff)
		}
	}
	r.T.Logf("kro deleted %d", gone)
	r.setInstance(pick(r.randomRollout, "one", "two"))
	r.settle()
}

// namesForDeletion also accepts that the plan could not tell what the child's node will have.
func namesForDeletion(p api.InstancePlan, key string, child *harness.Object) bool {
	labels := child.GetLabels()
	return slices.ContainsFunc(p.Entries(), func(o api.ObjectPlan) bool {
		undecided := o.Action == api.ActionUnknown && o.Node == labels["kro.run/node-id"] && p.Instance == child.GetNamespace()+"/"+labels["kro.run/instance-name"]
		return undecided || o.Action == api.ActionDelete && harness.KeyOf(o.Object) == key
	})
}

// merge stores the graph, and waits until kro has taken it up.
func (r *kroRollout) merge() {
	r.Apply(r.graph())
	r.subject = r.subject.With(harness.ParseObjects(r.T, r.Expand(r.graph())))
	harness.Eventually(r.T, func() error { return hasTakenUp(r.Get("ResourceGraphDefinition/" + r.NS)) })
}

func hasTakenUp(rgd *harness.Object) error {
	seen := map[string]bool{}
	for _, c := range harness.MapsAt(rgd.Object, "status", "conditions") {
		if c["observedGeneration"] == rgd.GetGeneration() {
			seen[fmt.Sprint(c["type"], "=", c["status"])] = true
		}
	}
	if !seen["GraphRevisionsResolved=True"] || !seen["Ready=True"] && !seen["KindReady=False"] {
		return fmt.Errorf("kro has not taken up the definition: %s", harness.JSON(rgd.Object))
	}
	return nil
}

// settle wakes the instances until two passes in a row have changed no child.
func (r *kroRollout) settle() {
	for quiet := 0; quiet < 2; {
		r.wakes++
		for _, name := range []string{"Sample/one", "Sample/two"} {
			r.Patch(name, "spec: {wake: "+strconv.Itoa(r.wakes)+"}")
			harness.Eventually(r.T, func() error { return hasSeenSpec(r.Get(name)) })
		}
		now := r.Snapshot(r.subject)
		changed := harness.WrittenKeys(harness.Snapshot{CRDs: now.CRDs, Children: r.last.Children}, harness.Snapshot{CRDs: now.CRDs, Children: now.Children})
		quiet, r.last = quiet+1, now
		if len(changed) > 0 {
			quiet = 0
		}
	}
}

func hasSeenSpec(instance *unstructured.Unstructured) error {
	if !slices.ContainsFunc(harness.MapsAt(instance.Object, "status", "conditions"), func(c map[string]any) bool { return c["observedGeneration"] == instance.GetGeneration() }) {
		return fmt.Errorf("kro has not seen generation %d: %s", instance.GetGeneration(), harness.JSON(instance.Object["status"]))
	}
	return nil
}
