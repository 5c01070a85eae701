//go:build !noserver

package pass_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestCopiesOfOurLabelsAreSpared(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p]")
	s.ReconcileOnce(0)
	labels, err := json.Marshal(s.Get("ConfigMap/a-p").GetLabels())
	harness.Check(t, err)
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, labels: %s}}`, labels))

	s.Kit("a", "")
	s.ReconcileOnce(0)
	s.WantKitObjects("ConfigMap/a-base", "ConfigMap/copy")
	s.Delete("Kit/a")
	s.ReconcileOnce(0)
	s.WantKitObjects("ConfigMap/copy")
	harness.WantStrings(t, "instances", s.Names("Kit"))
}

func TestDeleteSparesWhatChangedHandsInFlight(t *testing.T) {
	t.Parallel()
	swaps := map[string]func(*harness.Sandbox){
		"replaced": func(s *harness.Sandbox) {
			s.Delete("ConfigMap/a-p")
			s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a-p}}`)
		},
		"unlabelled": func(s *harness.Sandbox) { s.Patch("ConfigMap/a-p", harness.StripPartOf) },
	}
	for name, swap := range swaps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t)
			for _, tc := range []struct {
				remove func()
				left   []string
			}{
				{func() { s.Kit("a", "") }, []string{"ConfigMap/a-base", "ConfigMap/a-p"}},
				{func() { s.Delete("Kit/a") }, []string{"ConfigMap/a-p"}},
			} {
				s.Kit("a", "parts: [p]")
				s.ReconcileOnce(0)
				tc.remove()
				held, overtake := s.Holding(func(x cluster.Exchange) bool { return x.Method == http.MethodDelete && x.Targets("/a-p") })
				p := held.Foreground("reconcile", 0, "--once")
				overtake(p, func() { swap(s) })
				p.Wait().WantCode(0)
				s.WantKitObjects(tc.left...)
			}
		})
	}
}

func TestTeardownGoesDependentsFirstInTheBackground(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p], vault: true")
	s.ReconcileOnce(0)
	uids := map[string]bool{}
	for _, name := range s.KitObjects() {
		uids[string(s.Get(name).GetUID())] = true
	}
	s.Patch("ConfigMap/a-p", `metadata: {finalizers: [example.com/hold]}`)
	s.Delete("Kit/a")

	p := s.Intercepted(func(x cluster.Exchange) {
		if x.Method == http.MethodDelete {
			var options metav1.DeleteOptions
			err := json.Unmarshal(x.Payload, &options)
			if err != nil || options.Preconditions == nil || !uids[string(*options.Preconditions.UID)] ||
				!strings.Contains(string(x.Payload), `"propagationPolicy":"Background"`) {
				t.Errorf("DELETE %s with %s", x.URL.Path, x.Payload)
			}
		}
		x.Forward()
	}).Foreground("reconcile", 0)
	p.AwaitEvent(api.EventWait, "example.com/hold", "this blocks the deletion of ConfigMap/a-base")
	s.WantKitObjects("ConfigMap/a-base", "ConfigMap/a-p")
	s.WantField("Kit/a", ".status.state", "DELETING")

	s.Patch("ConfigMap/a-p", `metadata: {finalizers: null}`)
	p.AwaitEvent(api.EventDelete, "Finalized")
	harness.WantStrings(t, "deletions", harness.Gist(p.Interrupt().Events(), api.EventDelete),
		"Delete Secret/a-vault InstanceDeleted", "Delete ConfigMap/a-p InstanceDeleted",
		"Delete ConfigMap/a-base InstanceDeleted", "Delete Kit/a Finalized")
	s.WantKitObjects()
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
	s := harness.KitSandbox(t, kitShare)
	s.Kit("a", "parts: [p]")
	s.ReconcileOnce(0)
	s.Kit("a", "text: other, parts: [q], vault: true, size: 0")
	s.Kit("new", "size: 0")
	writes := s.WritesDuring(func() {
		harness.WantStrings(t, "errors", harness.Gist(s.ReconcileOnce(1), api.EventError), "Error ConfigMap ExpressionFailed", "Error ConfigMap ExpressionFailed")
	})
	if children := harness.Filter(writes, func(r cluster.Request) bool { return r.Resource != "kits" }); len(children) > 0 {
		t.Errorf("got the writes %v", children)
	}
	s.WantField("Kit/a", harness.InventoryPath, "ConfigMap")
	s.WantField("Kit/new", harness.InventoryPath, "")
	s.WantField("Kit/a", ".status.state", "ERROR")
	s.WantField("Kit/new", ".status.state", "ERROR")

	s.Delete("Kit/a") // teardown evaluates nothing
	s.Delete("Kit/new")
	s.ReconcileOnce(0)
	s.WantKitObjects()
}

const afterWeb = `
    - id: last
      template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${web.metadata.name}"}}
`

func TestAChildUnlabelledWhileItsNodeWaits(t *testing.T) {
	t.Parallel()
	deleteKit := func(s *harness.Sandbox, p *harness.Process) {
		s.Delete("Kit/a")
		p.AwaitEvent(api.EventDelete, "Finalized")
	}
	for name, tc := range map[string]struct {
		then func(*harness.Sandbox, *harness.Process)
		left []string
	}{
		"is torn down": {then: deleteKit},
		"is pruned": {then: func(s *harness.Sandbox, p *harness.Process) {
			s.WriteKitGraph(harness.KitWeb, harness.KitWebGate)
			p.AwaitEvent(api.EventDelete, "ServiceAccount", "Pruned")
		}},
		"is spared if the instance is suspended": {left: []string{"a"}, then: func(s *harness.Sandbox, p *harness.Process) {
			s.Patch("Kit/a", `metadata: {annotations: {kro.run/reconcile: suspended}}`)
			deleteKit(s, p)
		}},
		"is spared if another has taken it": {left: []string{"a"}, then: func(s *harness.Sandbox, p *harness.Process) {
			s.Patch("ServiceAccount/a", `metadata: {labels: {applyset.kubernetes.io/part-of: theirs}}`)
			deleteKit(s, p)
		}},
		"is spared if it is a namesake": {left: []string{"a"}, then: func(s *harness.Sandbox, p *harness.Process) {
			s.Delete("ServiceAccount/a")
			s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`)
			deleteKit(s, p)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t, harness.KitWeb, harness.KitWebGate, afterWeb)
			s.Kit("a", "size: 0")
			p := s.Foreground("reconcile", 1)
			s.Kit("a", "size: 1")
			p.AwaitEvent(api.EventWait)
			s.Patch("ServiceAccount/a", `metadata: {labels: {applyset.kubernetes.io/part-of: null, kro.run/node-id: null}}`)
			p.AwaitEvent(api.EventRequeue, "ChildRemoved")
			tc.then(s, p)
			harness.WantStrings(t, "accounts", s.Names("ServiceAccount"), tc.left...)
		})
	}
}

func TestPruningFollowsOnlyACompleteWalk(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb, harness.KitWebGate, afterWeb)
	s.Kit("a", "parts: [p], size: 0")
	s.ReconcileOnce(0)
	all := s.KitObjects()

	s.Kit("a", "size: 1") // the last node cannot be rendered
	s.ReconcileOnce(1)
	s.WantKitObjects(all...)

	s.Kit("a", "size: 0, parts: [Not_A_Name]") // an apply fails
	s.ReconcileOnce(1)
	s.WantKitObjects(all...)

	s.WriteKitGraph(harness.KitWeb, harness.KitWebGate)
	s.Kit("a", "size: 1") // only a leaf is not ready
	harness.WantStrings(t, "deletions", harness.Gist(s.ReconcileOnce(1), api.EventDelete), "Delete ServiceAccount/a Pruned", "Delete ConfigMap/a-p Pruned")
	s.WantField("Kit/a", harness.InventoryPath, "ConfigMap,Deployment.apps")
}

func TestAKindLeavesTheInventoryOnlyOnADefinite404(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	const inventory = "ConfigMap,Gizmo.gone.example.com"
	listGizmo := func() {
		s.Patch("Kit/a", `metadata: {annotations: {applyset.kubernetes.io/contains-group-kinds: "`+inventory+`"}}`)
	}
	broken := s.Intercepted(func(x cluster.Exchange) {
		if strings.HasPrefix(x.URL.Path, "/apis/gone.example.com") {
			x.Refuse(http.StatusServiceUnavailable, "the group is down")
		} else {
			x.Forward()
		}
	})
	s.Kit("a", "")
	s.ReconcileOnce(0)

	listGizmo()
	broken.ReconcileOnce(1)
	s.WantField("Kit/a", harness.InventoryPath, inventory)
	s.ReconcileOnce(0)
	s.WantField("Kit/a", harness.InventoryPath, "ConfigMap")

	listGizmo()
	s.Delete("Kit/a")
	broken.ReconcileOnce(1)
	s.WantKitObjects("ConfigMap/a-base")
	s.ReconcileOnce(0)
	s.WantKitObjects()
	harness.WantStrings(t, "instances", s.Names("Kit"))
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
			s := harness.KitSandbox(t, node)
			s.Kit("a", "")
			p := s.Foreground("reconcile", 1)
			version := s.Get("ServiceAccount/common").GetResourceVersion()
			for _, name := range []string{"b", "c"} {
				s.Kit(name, "")
				p.AwaitEvent(api.EventConflict, "/"+name+`"`, "OwnedByOther", "Kit "+s.NS+"/a")
			}
			s.Delete("Kit/b")
			s.AwaitGone("Kit/b")
			s.WantField("ServiceAccount/common", ".metadata.resourceVersion", version)

			s.Delete("Kit/a")
			p.AwaitEvent(api.EventReady, `/c"`)
			s.WantField("ServiceAccount/common", owner, "c")
			if conflicts := harness.OfType(p.Interrupt().Events(), api.EventConflict); len(conflicts) != 2 {
				t.Errorf("want one conflict for each latecomer, got %v", conflicts)
			}
		})
	}
}

// The second apply is held until the first has made the object.
func TestTwoInstancesRaceToCreateOneObject(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, `
    - id: common
      template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: common}}`)
	s.Kit("a", "")
	s.Kit("b", "")
	var turn sync.Mutex
	both := make(chan struct{})
	events := s.Intercepted(func(x cluster.Exchange) {
		if x.IsWrite() && x.Targets("/common") {
			select {
			case both <- struct{}{}:
			case <-both:
			case <-x.Context().Done():
			}
			turn.Lock()
			defer turn.Unlock()
		}
		x.Forward()
	}).ReconcileOnce(1)
	common := harness.Filter(events, func(e api.Event) bool { return e.Object.Name == "common" })
	if len(harness.OfType(common, api.EventCreate)) != 1 || len(harness.OfType(common, api.EventConflict)) != 1 {
		t.Errorf("want one to create it and one to be refused, got %v", common)
	}
}

func TestAReplacedInstanceStillPrunes(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p, q]")
	s.ReconcileOnce(0)
	s.Patch("Kit/a", `{metadata: {labels: null, annotations: null, finalizers: null}, spec: {parts: [q]}}`)
	watched := s.Exits(1, "watch", "--once", "-f", "graph.yaml", "-o", "json").Events()
	harness.WantStrings(t, "watch", harness.Gist(watched, api.EventDelete), "Delete ConfigMap/a-p Pruned")
	s.Exits(1, "diff", "-f", "graph.yaml").WantStdout("- ConfigMap/a-p")
	s.ReconcileOnce(0)
	s.WantKitObjects("ConfigMap/a-base", "ConfigMap/a-q")
}

func TestATerminatingChildHoldsThePassBehindAMissingOne(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "vault: true")
	s.ReconcileOnce(0)
	s.Patch("Secret/a-vault", `metadata: {finalizers: [example.com/hold]}`)
	s.Delete("Secret/a-vault")
	s.Delete("ConfigMap/a-base")
	harness.WantStrings(t, "waits", harness.Gist(s.ReconcileOnce(1), api.EventWait), "Wait Secret/a-vault ResourceDeleting")
	s.WantField("Kit/a", `.status.conditions[?(@.type=="Ready")].reason`, "ResourceDeleting")
}
