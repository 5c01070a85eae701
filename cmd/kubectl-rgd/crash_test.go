package main_test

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

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// killAtWrite runs reconcile --once, and kills it when the server has carried
// out its nth write but not answered. It reports false if there were fewer.
func (s *sandbox) killAtWrite(n int) bool {
	s.t.Helper()
	var turn sync.Mutex
	writes, reached := 0, make(chan struct{})
	p := s.intercepted(func(x exchange) {
		if !x.isWrite() {
			x.forward()
			return
		}
		turn.Lock()
		if writes++; writes < n {
			x.forward()
		} else if writes == n {
			x.serve()
			close(reached)
		}
		doomed := writes >= n
		turn.Unlock()
		if doomed {
			<-x.Context().Done()
		}
	}).foreground("reconcile", 0, "--once")
	select {
	case <-reached:
		p.kill()
		return true
	case <-p.exited:
		p.wait().wantCode(0)
		return false
	}
}

func TestAKillAtAnyWriteLosesNothing(t *testing.T) {
	t.Parallel()
	const full = "parts: [p], vault: true"
	settled := func(s *sandbox) {
		s.kit("a", full)
		s.settle(0)
	}
	for _, tc := range []struct {
		name              string
		before, meanwhile func(*sandbox)
		writes            int
		want              []string
	}{
		{
			name:      "create, then another spec and graph",
			before:    func(s *sandbox) { s.kit("a", full) },
			meanwhile: func(s *sandbox) { s.kit("a", "parts: [q]"); s.writeKitGraph() },
			writes:    7, want: []string{"ConfigMap/a-base", "ConfigMap/a-q"},
		},
		{
			name:      "create, then deleted",
			before:    func(s *sandbox) { s.kit("a", full) },
			meanwhile: func(s *sandbox) { s.delete("Kit/a") },
			writes:    7,
		},
		{
			name:      "prune, then a part is wanted again",
			before:    func(s *sandbox) { settled(s); s.kit("a", ""); s.writeKitGraph() },
			meanwhile: func(s *sandbox) { s.kit("a", "parts: [p]") },
			writes:    5, want: []string{"ConfigMap/a-base", "ConfigMap/a-p"},
		},
		{
			name:      "teardown, then another graph",
			before:    func(s *sandbox) { settled(s); s.delete("Kit/a") },
			meanwhile: func(s *sandbox) { s.writeKitGraph() },
			writes:    5,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			s := kitSandbox(t)
			for n := 1; n <= tc.writes && !t.Failed(); n++ {
				s.writeKitGraph(kitAccount)
				tc.before(s)
				if !s.killAtWrite(n) {
					t.Fatalf("there was no write %d", n)
				}
				survivor := s.field("ConfigMap/a-base", ".metadata.uid")
				tc.meanwhile(s)
				s.settle(0)
				wantStrings(t, fmt.Sprint("objects after a kill at write ", n), s.kitObjects(), tc.want...)
				if tc.want == nil {
					wantStrings(t, "instances", s.names("Kit"))
					continue
				}
				if survivor != "" {
					s.wantField("ConfigMap/a-base", ".metadata.uid", survivor)
				}
				s.delete("Kit/a") // the inventory must still lead to every child
				s.settle(0)
				s.wantKitObjects()
			}
		})
	}
}

// A storm makes seeded random changes to Kits, their graph, their children and the reconciler.
type storm struct {
	*sandbox
	*rand.Rand
	// running is nil while the reconciler is down.
	running *process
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
		s.t.Log("delete", kit)
		s.delete("Kit/" + kit)
		delete(s.specs, kit)
	case action == 8:
		s.t.Log("change the graph")
		s.writeKitGraph(s.pick("", kitAccount, strings.Replace(kitAccount, "id: account", "id: renamed", 1)))
	case s.running != nil:
		s.t.Log("kill")
		s.running.kill()
		s.running = nil
	default:
		n := 1 + s.IntN(6)
		s.t.Log("kill at write", n, "and start")
		s.killAtWrite(n)
		s.up()
	}
}

func (s *storm) up() {
	if s.running == nil {
		s.running = s.foreground("reconcile", 0)
		s.running.awaitEvent(reconcile.EventGraph)
	}
}

func (s *storm) changeSpec(kit string) {
	if s.specs[kit] == "" && s.find("Kit/"+kit) != nil {
		s.up()
		s.awaitGone("Kit/" + kit)
	}
	s.specs[kit] = fmt.Sprintf("text: %s, parts: [%s], vault: %s", s.pick("one", "two"), s.pick("", "p", "p, q", "q, p, r"), s.pick("true", "false"))
	s.t.Log("set", kit, s.specs[kit])
	s.kit(kit, s.specs[kit])
}

// damage edits, deletes or unlabels a child, if there is one. What has no label
// may not be deleted, so only a child that stays in the graph loses its labels,
// and gets them back before its instance can go.
func (s *storm) damage(kit, child string) {
	how := s.pick("edit", "delete", "strip")
	s.t.Log(how, child)
	switch {
	case how == "edit":
		s.patchIfThere(child, `{"metadata":{"labels":{"app.kubernetes.io/managed-by":"storm"}}}`)
	case how == "delete":
		ref := s.ref(child)
		s.ifThere(s.cluster.clientFor(s.t, ref).Delete(s.t.Context(), ref.Name, metav1.DeleteOptions{}))
	case s.specs[kit] != "":
		base := "ConfigMap/" + kit + "-base"
		s.patchIfThere(base, `{"metadata":{"labels":null}}`)
		s.up()
		s.awaitField(base, `.metadata.labels.kro\.run/node-id`, "base")
	}
}

func (s *storm) patchIfThere(name, patch string) {
	ref := s.ref(name)
	_, err := s.cluster.clientFor(s.t, ref).Patch(s.t.Context(), ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.ifThere(err)
}

func (s *storm) ifThere(err error) {
	if !apierrors.IsNotFound(err) {
		check(s.t, err)
	}
}

// state is the Kits and their children, without what tells two runs apart.
func (s *storm) state() map[string]map[string]any {
	state := map[string]map[string]any{}
	for _, kind := range []string{"Kit", "ConfigMap", "Secret", "ServiceAccount"} {
		for _, o := range s.cluster.listObjects(s.t, s.ref(kind), metav1.ListOptions{}) {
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
			s := &storm{sandbox: kitSandbox(t, kitAccount), Rand: rand.New(rand.NewPCG(seed, 0)), specs: map[string]string{}}
			s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}`)
			for range 40 {
				s.step()
			}
			s.changeSpec("a")
			s.up()
			s.running.kill()
			s.settle(0)
			weathered := s.state()

			for kit := range s.specs {
				s.delete("Kit/" + kit)
			}
			s.settle(0)
			s.wantKitObjects("ConfigMap/bystander")
			for kit, spec := range s.specs {
				s.kit(kit, spec)
			}
			s.settle(0)
			if diff := cmp.Diff(s.state(), weathered); diff != "" {
				t.Errorf("(-fresh +after the storm):\n%s", diff)
			}
		})
	}
}
