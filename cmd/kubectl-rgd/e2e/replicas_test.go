//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// There is no kubelet, so the test plays its part: it runs the container's
// arguments with the service account's token and no kubeconfig.
func TestTheDocumentedDeploymentFailsOver(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	graphs := strings.TrimSuffix(s.Write("graphs/note.yaml", harness.Graph("Note", harness.Page)), "/note.yaml")
	s.Apply(s.Exits(0, "render", "--crd", "-f", graphs).Stdout)
	s.Kubectl("label", "namespace", "$NS", "pod-security.kubernetes.io/warn=restricted")
	s.WithStdin(harness.Documented(t, "deployment.md", "The manifest")).Kubectl("apply", "--warnings-as-errors", "-f", "-")
	harness.Eventually(t, func() error {
		return s.Program(s.Cluster.BinDir+"/kubectl", "auth", "can-i", "create", "leases", "--as=system:serviceaccount:$NS:rgd").Run()
	})

	var args []string
	harness.Check(t, json.Unmarshal([]byte(strings.ReplaceAll(s.Field("Deployment/rgd", ".spec.template.spec.containers[0].args"), "/graphs", graphs)), &args))
	authority, err := base64.StdEncoding.DecodeString(s.Kubectl("config", "view", "--raw", "-o", "jsonpath={.clusters[0].cluster.certificate-authority-data}"))
	harness.Check(t, err)
	args = append(args, "--leader-elect-duration=6s", "--namespace=$NS", "--server="+s.Cluster.Config.Host,
		"--certificate-authority="+s.Write("ca.crt", string(authority)), "--token="+strings.TrimSpace(s.Kubectl("create", "token", "rgd")))
	pod := s.WithEnv("KUBECONFIG=")

	first := pod.Start(args...)
	s.Apply(harness.Instance("Note", "a"))
	first.AwaitEvent(api.EventReady)
	second := pod.Start(args...)
	second.AwaitEvent(api.EventWait, "Standby")
	s.Repairs(first, "a-page")
	if events := second.Events(); len(events) != 1 {
		t.Errorf("a standby did more than wait: %v", events)
	}

	s.Write("typo.yaml", harness.Graph("Note", harness.PageSaying("${schema.spec.txet}")))
	s.Exits(2, "reconcile", "-f", "typo.yaml", "--leader-elect").WantStderr("txet")

	first.Kill()
	s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	second.AwaitEvent(api.EventRepair)

	third := pod.Start(args...)
	third.AwaitEvent(api.EventWait, "Standby")
	second.Signal(syscall.SIGTERM)
	if r := second.Wait().WantCode(0); strings.Contains(r.Stderr, "no controller serves") {
		t.Errorf("a leader that hands over warns of finalizers:\n%s", r)
	}
	third.AwaitEvent(api.EventReady)

	s.Patch("Lease/"+s.Names("Lease")[0], `spec: {holderIdentity: usurper, leaseDurationSeconds: 600}`)
	third.Wait().WantCode(2).WantStderr("stopped after losing the leader election Lease")
}

func TestSelectorsSplitAFleet(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graph.yaml", harness.Graph("Note", harness.Page))
	shard := func(selector string) *harness.Process {
		return s.Start("reconcile", "-f", "graph.yaml", "-l", selector, "--leader-elect", "-o", "json")
	}
	left, right := shard("shard=left"), shard("shard!=left")
	s.Apply(strings.Replace(harness.Instance("Note", "a"), "{name: a}", "{name: a, labels: {shard: left}}", 1) + harness.Instance("Note", "b"))
	left.AwaitEvent(api.EventReady, `/a"`)
	right.AwaitEvent(api.EventReady, `/b"`)
	s.Repairs(left, "a-page")
	s.Repairs(right, "b-page")

	version := s.Get("ConfigMap/b-page").GetResourceVersion()
	s.Patch("Note/b", `metadata: {labels: {shard: left}}`)
	left.AwaitEvent(api.EventReady, `/b"`)
	s.WantField("ConfigMap/b-page", ".metadata.resourceVersion", version)
	s.Repairs(left, "b-page")

	left.Interrupt().WantStderr(`2 instances in namespace \w+ with shard=left`).NeverPrinted("Conflict")
	right.Interrupt().NeverPrinted(`/a"|Conflict`)
}

// replica starts a candidate on the folder graphs.
func replica(s *harness.Sandbox, flags ...string) *harness.Process {
	return s.Start(append([]string{"reconcile", "-f", "graphs", "--leader-elect", "-o", "json"}, flags...)...)
}

func TestAStandbyTakesOverWithTheLastGoodFiles(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graphs/note.yaml", harness.Graph("Note", harness.Page))
	leader := replica(s)
	s.Apply(harness.Instance("Note", "a"))
	leader.AwaitEvent(api.EventReady)
	standby := replica(s, "--leader-elect-duration=6s")
	standby.AwaitEvent(api.EventWait, "Standby")

	s.SaveByRename("graphs/note.yaml", harness.Graph("Note", harness.Page, harness.Vault))
	leader.AwaitEvent(api.EventCreate, "a-vault")
	s.SaveByRename("graphs/note.yaml", harness.Graph("Note", harness.PageSaying("${schema.spec.txet}")))
	leader.AwaitEvent(api.EventError, "txet")
	leader.Interrupt()

	standby.AwaitEvent(api.EventError, "txet", "last valid RGD")
	standby.AwaitEvent(api.EventReady)
	s.Repairs(standby, "a-page")
	standby.Interrupt().NeverPrinted(`"type":"Delete"`)
}

func TestAFurtherFileMakesNoSecondLeader(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graphs/note.yaml", harness.Graph("Note", harness.Page))
	leader := replica(s)
	leader.AwaitEvent(api.EventCreate, "CustomResourceDefinition")
	s.SaveByRename("graphs/memo.yaml", harness.Graph("Memo", harness.Page))
	s.Apply(harness.Instance("Memo", "b"))
	leader.AwaitEvent(api.EventReady)

	s.Write("memo.yaml", harness.Graph("Memo", harness.Page))
	for _, late := range []*harness.Process{replica(s), s.Start("reconcile", "-f", "memo.yaml", "--leader-elect", "-o", "json")} {
		late.AwaitEvent(api.EventWait, "Standby")
		late.Interrupt().NeverPrinted("Ready")
	}
}

func TestALeaderWhoseLeaseRequestsHangStopsBeforeTheNextBegins(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graphs/note.yaml", harness.Graph("Note", harness.Page))
	var isolated atomic.Bool
	leader := replica(s.Intercepted(func(x cluster.Exchange) {
		if isolated.Load() && strings.Contains(x.URL.Path, "/leases") {
			<-x.Context().Done()
		} else {
			x.Forward()
		}
	}), "--leader-elect-duration=6s")
	s.Apply(harness.Instance("Note", "a"))
	leader.AwaitEvent(api.EventReady)
	standby := replica(s, "--leader-elect-duration=6s")
	standby.AwaitEvent(api.EventWait, "Standby")

	// A slow machine may fit no write into the leader's last seconds, so one comes before them.
	s.Patch("Note/a", "spec: {text: before}")
	leader.AwaitEvent(api.EventUpdate)
	isolated.Store(true)
	for i := 0; leader.Running(); i++ { // work until the end
		s.Patch("ConfigMap/a-page", fmt.Sprintf("data: {text: scribble%d}", i))
		s.Patch("Note/a", fmt.Sprintf("spec: {text: text%d}", i))
		time.Sleep(100 * time.Millisecond)
	}
	events := leader.Wait().WantCode(2).WantStderr("stopped after losing the leader election Lease").Events()
	writes := harness.Filter(events, func(e api.Event) bool { return e.Type == api.EventUpdate || e.Type == api.EventRepair })
	if began := standby.AwaitEvent(api.EventGraph).Time; len(writes) == 0 || !writes[len(writes)-1].Time.Before(began) {
		t.Errorf("the standby began at %v, and the leader wrote %v", began, writes)
	}
}

func TestACandidateThatMayNotWriteTakesNoLease(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	harness.Check(t, err)
	graph := api.Document{Object: harness.ParseObjects(t, s.Expand(harness.KitGraph()))[0]}
	options := api.RunOptions{Options: api.Options{Namespace: s.NS, Documents: []api.Document{graph}}, Once: true, Election: &api.Election{}}
	s.WantNoWriteDuring(func() {
		if _, err := reconcile.Run(t.Context(), config, options); err == nil || !strings.Contains(err.Error(), "not allowed to write") {
			t.Errorf("got %v", err)
		}
	})
}
