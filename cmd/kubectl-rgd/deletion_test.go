package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func TestCopiesOfOurLabelsAreSpared(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "parts: [p]")
	s.settle(0)
	labels, err := json.Marshal(s.get("ConfigMap/a-p").GetLabels())
	check(t, err)
	s.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, labels: %s}}`, labels))

	s.kit("a", "")
	s.settle(0)
	s.wantKitObjects("ConfigMap/a-base", "ConfigMap/copy")
	s.delete("Kit/a")
	s.settle(0)
	s.wantKitObjects("ConfigMap/copy")
	wantStrings(t, "instances", s.names("Kit"))
}

func TestDeleteSparesWhatChangedHandsInFlight(t *testing.T) {
	t.Parallel()
	swaps := map[string]func(*sandbox){
		"replaced": func(s *sandbox) {
			s.delete("ConfigMap/a-p")
			s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a-p}}`)
		},
		"unlabelled": func(s *sandbox) { s.patch("ConfigMap/a-p", stripPartOf) },
	}
	for name, swap := range swaps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := kitSandbox(t)
			for _, tc := range []struct {
				remove func()
				left   []string
			}{
				{func() { s.kit("a", "") }, []string{"ConfigMap/a-base", "ConfigMap/a-p"}},
				{func() { s.delete("Kit/a") }, []string{"ConfigMap/a-p"}},
			} {
				s.kit("a", "parts: [p]")
				s.settle(0)
				tc.remove()
				held, overtake := s.holding(func(x exchange) bool { return x.Method == http.MethodDelete && x.targets("/a-p") })
				p := held.foreground("reconcile", 0, "--once")
				overtake(p, func() { swap(s) })
				p.wait().wantCode(0)
				s.wantKitObjects(tc.left...)
			}
		})
	}
}

func TestTeardownGoesDependentsFirstInTheBackground(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "parts: [p], vault: true")
	s.settle(0)
	uids := map[string]bool{}
	for _, name := range s.kitObjects() {
		uids[string(s.get(name).GetUID())] = true
	}
	s.patch("ConfigMap/a-p", `metadata: {finalizers: [example.com/hold]}`)
	s.delete("Kit/a")

	p := s.intercepted(func(x exchange) {
		if x.Method == http.MethodDelete {
			var options metav1.DeleteOptions
			err := json.Unmarshal(x.body, &options)
			if err != nil || options.Preconditions == nil || !uids[string(*options.Preconditions.UID)] ||
				!strings.Contains(string(x.body), `"propagationPolicy":"Background"`) {
				t.Errorf("DELETE %s with %s", x.URL.Path, x.body)
			}
		}
		x.forward()
	}).foreground("reconcile", 0)
	p.awaitEvent(reconcile.EventWait, "example.com/hold", "queued behind it: ConfigMap/a-base")
	s.wantKitObjects("ConfigMap/a-base", "ConfigMap/a-p")
	s.wantField("Kit/a", ".status.state", "DELETING")

	s.patch("ConfigMap/a-p", `metadata: {finalizers: null}`)
	p.awaitEvent(reconcile.EventDelete, "Finalized")
	wantStrings(t, "deletions", gist(p.interrupt().events(), reconcile.EventDelete),
		"Delete Secret/a-vault InstanceDeleted", "Delete ConfigMap/a-p InstanceDeleted",
		"Delete ConfigMap/a-base InstanceDeleted", "Delete Kit/a Finalized")
	s.wantKitObjects()
}

const kitShare = `
    - id: share
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-share
        data:
          text: ${base.data.text} ${string(12 / schema.spec.size)}
`

func TestABrokenExpressionChangesNothing(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, kitShare)
	s.kit("a", "parts: [p]")
	s.settle(0)
	s.kit("a", "text: other, parts: [q], vault: true, size: 0")
	s.kit("new", "size: 0")
	writes := s.writesDuring(func() {
		wantStrings(t, "errors", gist(s.settle(1), reconcile.EventError), "Error ConfigMap ExpressionFailed", "Error ConfigMap ExpressionFailed")
	})
	if children := filter(writes, func(r cluster.Request) bool { return r.Resource != "kits" }); len(children) > 0 {
		t.Errorf("got the writes %v", children)
	}
	s.wantField("Kit/a", inventoryPath, "ConfigMap")
	s.wantField("Kit/new", inventoryPath, "")
	s.wantField("Kit/a", ".status.state", "ERROR")
	s.wantField("Kit/new", ".status.state", "ERROR")

	s.delete("Kit/a") // teardown evaluates nothing
	s.delete("Kit/new")
	s.settle(0)
	s.wantKitObjects()
}

const afterWeb = `
    - id: last
      template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${web.metadata.name}"}}
`

func TestAChildUnlabelledWhileItsNodeWaits(t *testing.T) {
	t.Parallel()
	deleteKit := func(s *sandbox, p *process) {
		s.delete("Kit/a")
		p.awaitEvent(reconcile.EventDelete, "Finalized")
	}
	for name, tc := range map[string]struct {
		then func(*sandbox, *process)
		left []string
	}{
		"is torn down": {then: deleteKit},
		"is pruned": {then: func(s *sandbox, p *process) {
			s.writeKitGraph(kitWeb, kitWebGate)
			p.awaitEvent(reconcile.EventDelete, "ServiceAccount", "Pruned")
		}},
		"is spared if the instance is suspended": {left: []string{"a"}, then: func(s *sandbox, p *process) {
			s.patch("Kit/a", `metadata: {annotations: {kro.run/reconcile: suspended}}`)
			deleteKit(s, p)
		}},
		"is spared if another has taken it": {left: []string{"a"}, then: func(s *sandbox, p *process) {
			s.patch("ServiceAccount/a", `metadata: {labels: {applyset.kubernetes.io/part-of: theirs}}`)
			deleteKit(s, p)
		}},
		"is spared if it is a namesake": {left: []string{"a"}, then: func(s *sandbox, p *process) {
			s.delete("ServiceAccount/a")
			s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`)
			deleteKit(s, p)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := kitSandbox(t, kitWeb, kitWebGate, afterWeb)
			s.kit("a", "size: 0")
			p := s.foreground("reconcile", 1)
			s.kit("a", "size: 1")
			p.awaitEvent(reconcile.EventWait)
			s.patch("ServiceAccount/a", `metadata: {labels: {applyset.kubernetes.io/part-of: null, kro.run/node-id: null}}`)
			p.awaitEvent(reconcile.EventRequeue, "ChildRemoved")
			tc.then(s, p)
			wantStrings(t, "accounts", s.names("ServiceAccount"), tc.left...)
		})
	}
}

func TestPruningFollowsOnlyACompleteWalk(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, kitWeb, kitWebGate, afterWeb)
	s.kit("a", "parts: [p], size: 0")
	s.settle(0)
	all := s.kitObjects()

	s.kit("a", "size: 1") // the last node cannot be rendered
	s.settle(1)
	s.wantKitObjects(all...)

	s.kit("a", "size: 0, parts: [Not_A_Name]") // an apply fails
	s.settle(1)
	s.wantKitObjects(all...)

	s.writeKitGraph(kitWeb, kitWebGate)
	s.kit("a", "size: 1") // only a leaf is not ready
	wantStrings(t, "deletions", gist(s.settle(1), reconcile.EventDelete), "Delete ServiceAccount/a Pruned", "Delete ConfigMap/a-p Pruned")
	s.wantField("Kit/a", inventoryPath, "ConfigMap,Deployment.apps")
}

func TestAKindLeavesTheInventoryOnlyOnADefinite404(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	const inventory = "ConfigMap,Gizmo.gone.example.com"
	listGizmo := func() {
		s.patch("Kit/a", `metadata: {annotations: {applyset.kubernetes.io/contains-group-kinds: "`+inventory+`"}}`)
	}
	broken := s.intercepted(func(x exchange) {
		if strings.HasPrefix(x.URL.Path, "/apis/gone.example.com") {
			x.refuse(http.StatusServiceUnavailable, "the group is down")
		} else {
			x.forward()
		}
	})
	s.kit("a", "")
	s.settle(0)

	listGizmo()
	broken.settle(1)
	s.wantField("Kit/a", inventoryPath, inventory)
	s.settle(0)
	s.wantField("Kit/a", inventoryPath, "ConfigMap")

	listGizmo()
	s.delete("Kit/a")
	broken.settle(1)
	s.wantKitObjects("ConfigMap/a-base")
	s.settle(0)
	s.wantKitObjects()
	wantStrings(t, "instances", s.names("Kit"))
}

func TestTeardownWithoutAGraphThatCompiles(t *testing.T) {
	t.Parallel()
	s := rgdCluster(t).sandbox(t)
	s.apply(kitGraph)
	s.exits(0, "reconcile", "--once", "$NS")
	s.kit("a", "parts: [p], vault: true")
	s.kit("b", "")
	s.exits(0, "reconcile", "--once", "$NS")

	s.apply(strings.Replace(kitGraph, "${base.data.text}", "${nothing.data.text}", 1))
	s.delete("Kit/a")
	s.exits(2, "reconcile", "--once", "$NS")
	s.wantKitObjects("ConfigMap/b-base")
	wantStrings(t, "instances", s.names("Kit"), "b")
}

func TestTwoInstancesWantOneObject(t *testing.T) {
	t.Parallel()
	for name, node := range map[string]string{
		"single": `
    - id: common
      template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: common}}`,
		"collection": `
    - id: common
      forEach: [{name: "${['common']}"}]
      template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${name}"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const owner = `.metadata.labels.kro\.run/instance-name`
			s := kitSandbox(t, node)
			s.kit("a", "")
			p := s.foreground("reconcile", 1)
			version := s.get("ServiceAccount/common").GetResourceVersion()
			for _, name := range []string{"b", "c"} {
				s.kit(name, "")
				p.awaitEvent(reconcile.EventConflict, "/"+name+`"`, "OwnedByOther", "Kit "+s.ns+"/a")
			}
			s.delete("Kit/b")
			s.awaitGone("Kit/b")
			s.wantField("ServiceAccount/common", ".metadata.resourceVersion", version)

			s.delete("Kit/a")
			p.awaitEvent(reconcile.EventReady, `/c"`)
			s.wantField("ServiceAccount/common", owner, "c")
			if conflicts := ofType(p.interrupt().events(), reconcile.EventConflict); len(conflicts) != 2 {
				t.Errorf("want one conflict for each latecomer, got %v", conflicts)
			}
		})
	}
}

// The second apply is held until the first has made the object.
func TestTwoInstancesRaceToCreateOneObject(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, `
    - id: common
      template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: common}}`)
	s.kit("a", "")
	s.kit("b", "")
	var turn sync.Mutex
	both := make(chan struct{})
	events := s.intercepted(func(x exchange) {
		if x.isWrite() && x.targets("/common") {
			select {
			case both <- struct{}{}:
			case <-both:
			case <-x.Context().Done():
			}
			turn.Lock()
			defer turn.Unlock()
		}
		x.forward()
	}).settle(1)
	common := filter(events, func(e reconcile.Event) bool { return e.Object.Name == "common" })
	if len(ofType(common, reconcile.EventCreate)) != 1 || len(ofType(common, reconcile.EventConflict)) != 1 {
		t.Errorf("want one to create it and one to be refused, got %v", common)
	}
}

func TestAReplacedInstanceStillPrunes(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "parts: [p, q]")
	s.settle(0)
	s.patch("Kit/a", `{metadata: {labels: null, annotations: null, finalizers: null}, spec: {parts: [q]}}`)
	watched := s.exits(1, "watch", "--once", "-f", "graph.yaml", "-o", "json").events()
	wantStrings(t, "watch", gist(watched, reconcile.EventDelete), "Delete ConfigMap/a-p Pruned")
	s.exits(1, "diff", "-f", "graph.yaml").wantStdout("- ConfigMap/a-p")
	s.settle(0)
	s.wantKitObjects("ConfigMap/a-base", "ConfigMap/a-q")
}

func TestATerminatingChildHoldsThePassBehindAMissingOne(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "vault: true")
	s.settle(0)
	s.patch("Secret/a-vault", `metadata: {finalizers: [example.com/hold]}`)
	s.delete("Secret/a-vault")
	s.delete("ConfigMap/a-base")
	wantStrings(t, "waits", gist(s.settle(1), reconcile.EventWait), "Wait Secret/a-vault ResourceDeleting")
	s.wantField("Kit/a", `.status.conditions[?(@.type=="Ready")].reason`, "ResourceDeleting")
}
