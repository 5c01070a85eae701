package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd/internal/harness"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// killAtWrite runs reconcile --once, and kills it when the server has carried
// out its nth write but not answered. It reports false if there were fewer.
func killAtWrite(s *harness.Sandbox, n int) bool {
	s.T.Helper()
	var turn sync.Mutex
	writes, reached := 0, make(chan struct{})
	p := s.Intercepted(func(x cluster.Exchange) {
		if !x.IsWrite() {
			x.Forward()
			return
		}
		turn.Lock()
		if writes++; writes < n {
			x.Forward()
		} else if writes == n {
			x.Serve()
			close(reached)
		}
		doomed := writes >= n
		turn.Unlock()
		if doomed {
			<-x.Context().Done()
		}
	}).Foreground("reconcile", 0, "--once")
	select {
	case <-reached:
		p.Kill()
		return true
	case <-p.Exited:
		p.Wait().WantCode(0)
		return false
	}
}

func TestAKillAtAnyWriteLosesNothing(t *testing.T) {
	t.Parallel()
	const full = "parts: [p], vault: true"
	settled := func(s *harness.Sandbox) {
		s.Kit("a", full)
		s.Settle(0)
	}
	for _, tc := range []struct {
		name              string
		before, meanwhile func(*harness.Sandbox)
		writes            int
		want              []string
	}{
		{
			name:      "create, then another spec and graph",
			before:    func(s *harness.Sandbox) { s.Kit("a", full) },
			meanwhile: func(s *harness.Sandbox) { s.Kit("a", "parts: [q]"); s.WriteKitGraph() },
			writes:    7, want: []string{"ConfigMap/a-base", "ConfigMap/a-q"},
		},
		{
			name:      "create, then deleted",
			before:    func(s *harness.Sandbox) { s.Kit("a", full) },
			meanwhile: func(s *harness.Sandbox) { s.Delete("Kit/a") },
			writes:    7,
		},
		{
			name:      "prune, then a part is wanted again",
			before:    func(s *harness.Sandbox) { settled(s); s.Kit("a", ""); s.WriteKitGraph() },
			meanwhile: func(s *harness.Sandbox) { s.Kit("a", "parts: [p]") },
			writes:    5, want: []string{"ConfigMap/a-base", "ConfigMap/a-p"},
		},
		{
			name:      "teardown, then another graph",
			before:    func(s *harness.Sandbox) { settled(s); s.Delete("Kit/a") },
			meanwhile: func(s *harness.Sandbox) { s.WriteKitGraph() },
			writes:    5,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t)
			for n := 1; n <= tc.writes && !t.Failed(); n++ {
				s.WriteKitGraph(harness.KitAccount)
				tc.before(s)
				if !killAtWrite(s, n) {
					t.Fatalf("there was no write %d", n)
				}
				survivor := s.Field("ConfigMap/a-base", ".metadata.uid")
				tc.meanwhile(s)
				s.Settle(0)
				wantStrings(t, fmt.Sprint("objects after a kill at write ", n), s.KitObjects(), tc.want...)
				if tc.want == nil {
					wantStrings(t, "instances", s.Names("Kit"))
					continue
				}
				if survivor != "" {
					s.WantField("ConfigMap/a-base", ".metadata.uid", survivor)
				}
				s.Delete("Kit/a") // the inventory must still lead to every child
				s.Settle(0)
				s.WantKitObjects()
			}
		})
	}
}

// A storm makes seeded random changes to Kits, their graph, their children and the reconciler.
type storm struct {
	*harness.Sandbox
	*rand.Rand
	// running is nil while the reconciler is down.
	running *harness.Process
	specs   map[string]string
}

func (s *storm) pick(options ...string) string { return options[s.IntN(len(options))] }

func (s *storm) step() {
	kit := s.pick("a", "b", "c")
	switch action := s.IntN(12); {
	case action < 4:
		s.changeSpec(kit)
	case action < 7:
		s.damage(kit, s.pick("ConfigMap/"+kit+"-base", "ConfigMap/"+kit+"-p", "Secret/"+kit+"-vault", "ServiceAccount/"+kit+"-base"))
	case action == 7 && s.specs[kit] != "":
		s.T.Log("delete", kit)
		s.Delete("Kit/" + kit)
		delete(s.specs, kit)
	case action == 8:
		s.T.Log("change the graph")
		s.WriteKitGraph(s.pick("", harness.KitAccount, strings.Replace(harness.KitAccount, "id: account", "id: renamed", 1)))
	case s.running != nil:
		s.T.Log("kill")
		s.running.Kill()
		s.running = nil
	default:
		n := 1 + s.IntN(6)
		s.T.Log("kill at write", n, "and start")
		killAtWrite(s.Sandbox, n)
		s.up()
	}
}

func (s *storm) up() {
	if s.running == nil {
		s.running = s.Foreground("reconcile", 0)
		s.running.AwaitEvent(reconcile.EventGraph)
	}
}

func (s *storm) changeSpec(kit string) {
	if s.specs[kit] == "" && s.Find("Kit/"+kit) != nil {
		s.up()
		s.AwaitGone("Kit/" + kit)
	}
	s.specs[kit] = fmt.Sprintf("text: %s, parts: [%s], vault: %s", s.pick("one", "two"), s.pick("", "p", "p, q", "q, p, r"), s.pick("true", "false"))
	s.T.Log("set", kit, s.specs[kit])
	s.Kit(kit, s.specs[kit])
}

// damage edits, deletes or unlabels a child, if there is one. What has no label
// may not be deleted, so only a child that stays in the graph loses its labels,
// and gets them back before its instance can go.
func (s *storm) damage(kit, child string) {
	how := s.pick("edit", "delete", "strip")
	s.T.Log(how, child)
	switch {
	case how == "edit":
		s.patchIfThere(child, `{"metadata":{"labels":{"app.kubernetes.io/managed-by":"storm"}}}`)
	case how == "delete":
		ref := s.Ref(child)
		s.ifThere(s.Cluster.ClientFor(s.T, ref).Delete(s.T.Context(), ref.Name, metav1.DeleteOptions{}))
	case s.specs[kit] != "":
		base := "ConfigMap/" + kit + "-base"
		s.patchIfThere(base, `{"metadata":{"labels":null}}`)
		s.up()
		s.AwaitField(base, `.metadata.labels.kro\.run/node-id`, "base")
	}
}

func (s *storm) patchIfThere(name, patch string) {
	ref := s.Ref(name)
	_, err := s.Cluster.ClientFor(s.T, ref).Patch(s.T.Context(), ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.ifThere(err)
}

func (s *storm) ifThere(err error) {
	if !apierrors.IsNotFound(err) {
		harness.Check(s.T, err)
	}
}

// state is the Kits and their children, without what tells two runs apart.
func (s *storm) state() map[string]map[string]any {
	state := map[string]map[string]any{}
	for _, kind := range []string{"Kit", "ConfigMap", "Secret", "ServiceAccount"} {
		for _, o := range s.Cluster.ListObjects(s.T, s.Ref(kind), metav1.ListOptions{}) {
			for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
				unstructured.RemoveNestedField(o.Object, "metadata", name)
			}
			unstructured.RemoveNestedField(o.Object, "metadata", "labels", "kro.run/instance-id")
			// As with kro, the inventory can keep a kind whose last object went unseen.
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "applyset.kubernetes.io/contains-group-kinds")
			unstructured.RemoveNestedField(o.Object, "status", "conditions")
			state[kind+"/"+o.GetName()] = o.Object
		}
	}
	return state
}

func TestAStormEndsAsAFreshReconcileDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &storm{Sandbox: harness.KitSandbox(t, harness.KitAccount), Rand: rand.New(rand.NewPCG(seed, 0)), specs: map[string]string{}}
			s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}`)
			for range 40 {
				s.step()
			}
			s.changeSpec("a")
			s.up()
			s.running.Kill()
			s.Settle(0)
			weathered := s.state()

			for kit := range s.specs {
				s.Delete("Kit/" + kit)
			}
			s.Settle(0)
			s.WantKitObjects("ConfigMap/bystander")
			for kit, spec := range s.specs {
				s.Kit(kit, spec)
			}
			s.Settle(0)
			if diff := cmp.Diff(s.state(), weathered); diff != "" {
				t.Errorf("(-fresh +after the storm):\n%s", diff)
			}
		})
	}
}
