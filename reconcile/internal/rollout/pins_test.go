//go:build !noserver

package rollout_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// pinnedFleet returns a sandbox in which our own reconcile serves the Notes a to d on revision 1 of first, and next is revision 2.
func pinnedFleet(t *testing.T, first, next string) (*harness.Sandbox, *harness.Process) {
	s := harness.RGDCluster(t).Sandbox(t)
	s.ControlDeployments()
	s.PublishWithPinning(harness.Manual(first))
	for _, name := range strings.Fields("a b c d") {
		s.Apply(harness.Instance("Note", name))
	}
	server := s.As("server", "system:masters")
	server.Exits(0, "reconcile", "$NS-note", "--once", "--wait")
	s.PublishWithPinning(harness.Manual(next))
	return s, server.Start("reconcile", "$NS-note")
}

func promote(more ...string) []string {
	return append([]string{"rollout", "$NS-note", "--to=2", "--waves=1,50%,100%", "--soak=0", "-o", "json", "--kro-user=kro", "--kro-group=system:masters"}, more...)
}

const recordPath = `.metadata.annotations.kubectl-rgd/rollout`

func TestARevisionReachesTheFleetInWaves(t *testing.T) {
	t.Parallel()
	s, server := pinnedFleet(t, harness.WebGraph("1", ""), harness.WebGraph("2", ""))
	defer server.Interrupt()
	s.Patch("Note/d", `metadata: {labels: {env: test}}`)
	s.Patch("Note/b", `metadata: {annotations: {kro.run/reconcile: suspended}}`)

	s.WantNoWriteDuring(func() {
		events := s.Exits(0, promote("--first=env=test", "--dry-run")...).Events()
		harness.WantStrings(t, "the dry run", harness.Steps(events), "Skipped b", "Planned d", "Planned a", "Planned c")
		s.Exits(0, promote("--dry-run", "-o", "table")...).WantStdout("wave 1 of 3", "web:1 -> web:2", "The gate passes")
	})
	r := s.Exits(0, promote("--first=env=test", "--soak=300ms")...).WantStderr("is complete.* 3 healthy on the new RGD, 1 skipped")
	harness.WantStrings(t, "the rollout", harness.Steps(r.Events()), "Skipped b", "Started d", "Healthy", "Started a", "Healthy", "Started c", "Healthy")
	s.WantImageTags("2 1 2 2")
	s.WantField("Note/a", recordPath, "")
	s.WantField("Note/a", `.metadata.managedFields[?(@.manager=="rgd-rollout")].operation`, "Update")

	s.WantNoWriteDuring(func() {
		s.Exits(0, promote()...)
		s.Exits(0, "rollout", "$NS-note", "--undo").WantStderr("no instance had to be moved back")
	})
}

func TestABadRevisionIsUndone(t *testing.T) {
	t.Parallel()
	s, server := pinnedFleet(t, harness.WebGraph("1", ""), harness.WebGraph("2", "b"))
	defer server.Interrupt()
	r := s.Exits(1, promote()...).WantStderr("has stopped.* 2 moved back", "Cause: .*/b is degraded")
	harness.WantStrings(t, "the rollout", harness.Steps(r.Events()), "Started a", "Healthy", "Started b", "Failed", "Undoing", "Undone")
	s.WantImageTags("1 1 1 1")
	s.WantField("Note/b", `.metadata.annotations.kro\.run/graph-revision`, "1")

	s.Exits(1, promote("--keep", "-o", "table")...).WantStdout(`web: Deployment/b-web +degraded`).WantStderr("2 not moved back", `^  kubectl rgd rollout \S+-note --undo$`)
	s.WantImageTags("2 bad 1 1")
	// The degraded instance is not skipped, as the rollout has moved it.
	harness.WantStrings(t, "the same again", harness.Steps(s.Exits(1, promote("--keep")...).Events()), "Started a b", "Failed")
	s.Exits(0, "rollout", "$NS-note", "--undo").WantStderr("2 moved back")
	s.WantImageTags("1 1 1 1")
	s.Exits(0, "status", "$NS-note")
}

func TestAnEarlierWaveIsStillWatched(t *testing.T) {
	t.Parallel()
	ready := strings.Replace(harness.Page, "{id: page,", `{id: page, readyWhen: ["${page.data.text != 'b' || has(page.data.go)}"],`, 1)
	s, server := pinnedFleet(t, harness.WebGraph("1", ""), harness.WebGraph("2", "", ready))
	defer server.Interrupt()
	s.Exits(1, promote()...).WantStderr("wave 2 of 3 fails the gate on: unready", "1 moved back")

	p := s.Start(promote("--allow=Note/b")...)
	p.AwaitEvent(api.EventWave, "Started", `/b"`)
	s.AwaitField("Note/b", ".status.graphRevision", "2")
	s.Patch("Deployment/a-web", `spec: {template: {metadata: {annotations: {image: "sidecar:bad"}}}}`)
	p.AwaitEvent(api.EventWave, `"Failed"`, "/a is degraded")
	p.AwaitEvent(api.EventWave, "Undoing")
	s.Patch("Deployment/a-web", `spec: {template: {metadata: {annotations: null}}}`)
	p.Wait().WantCode(1)
	s.WantImageTags("1 1 1 1")
}

func TestARolloutThatNobodyCarriesOutTimesOut(t *testing.T) {
	t.Parallel()
	graph := harness.WebGraph("1", "")
	s, server := pinnedFleet(t, graph, strings.Replace(graph, "{id: web,", `{id: web, readyWhen: ["${true}"],`, 1))
	server.Interrupt()
	s.Exits(1, promote("--timeout=2s")...).WantStderr("timed out after 2s: .*/a: no reconciler has moved it to revision 2", "1 moved back")
}

func TestAnInterruptUndoesARollout(t *testing.T) {
	t.Parallel()
	s, server := pinnedFleet(t, harness.WebGraph("1", ""), harness.WebGraph("2", ""))
	defer server.Interrupt()
	p := s.Start(promote("--soak=5m")...)
	s.AwaitField("Note/a", ".status.graphRevision", "2")
	p.CutShort().WantStderr("1 moved back", "interrupted")
	s.WantImageTags("1 1 1 1")
}

func TestAValueThatAWebhookRewritesDoesNotStallARollout(t *testing.T) {
	t.Parallel()
	s, server := pinnedFleet(t, harness.Graph("Note", harness.PageSaying("first")), harness.Graph("Note", harness.PageSaying("second")))
	defer server.Interrupt()
	s.Webhook(`apiGroups: [""], apiVersions: [v1], resources: [configmaps]`, `namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}`,
		func(*admissionv1.AdmissionRequest) (string, error) {
			return `[{"op": "add", "path": "/data", "value": {"text": "rewritten"}}]`, nil
		})
	harness.Eventually(t, func() error {
		if got := s.Kubectl("create", "configmap", "probe", "--dry-run=server", "-o", "yaml"); !strings.Contains(got, "rewritten") {
			return fmt.Errorf("the webhook is not called: %s", got)
		}
		return nil
	})
	s.Exits(0, promote("--timeout=30s")...)
	s.WantField("ConfigMap/d-page", ".data.text", "rewritten")
}

func TestWhatCannotBeStagedIsRefused(t *testing.T) {
	t.Parallel()
	first, next := harness.WebGraph("1", ""), harness.WebGraph("2", "")
	s, server := pinnedFleet(t, first, next)
	server.Interrupt()
	s.Write("next.yaml", harness.Manual(harness.WebGraph("3", "")))
	s.Write("c.yaml", strings.Replace(harness.Instance("Note", "c"), "{name: c}", "{name: c, annotations: {kro.run/graph-revision: '1'}}", 1))
	s.Kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f", "c.yaml")
	s.Kubectl("annotate", "notes."+s.NS+".example.com", "d", "kro.run/graph-revision=1")
	s.WantNoWriteDuring(func() {
		s.Exits(2, promote()...).WantStderr("1 of the instances", `^  Note \S+/c: kro.run/graph-revision: "2"$`)
		s.Refuses("no revision 7", promote("--to=7")...)
		s.Refuses("has no instance", promote("-l", "env=none")...)
		s.Refuses("merging it updates no instance", "rollout", "-f", "next.yaml")
		s.PublishWithPinning(next)
	})
	s.Refuses("nothing to stage", promote()...)

	plain := harness.RGDCluster(t).Sandbox(t)
	plain.Activate(first)
	plain.InstallCRD(first, nil)
	plain.Apply(harness.Instance("Note", "a"))
	plain.Refuses("does not pin revisions.* with -f", promote("--to=1")...)
	plain.Write("next.yaml", next)
	plain.Exits(1, "rollout", "-f", "next.yaml").WantStderr("every instance was skipped")
}

func TestRequestsFollowTheInstancesThatAreMoved(t *testing.T) {
	t.Parallel()
	var counts []int
	for _, size := range []int{0, 40} {
		s, server := pinnedFleet(t, harness.Graph("Note", harness.PageSaying("first")), harness.Graph("Note", harness.PageSaying("second")))
		s.CreateInstances("Note", "n", size)
		s.Exits(0, "watch", "$NS-note", "--once", "--wait")
		requests := s.RequestsDuring(func() { s.Exits(0, promote("--waves=1,2,3")...) })
		// A write that meets a conflict is sent again, and a run may end before a watch has begun.
		distinct := sets.New[string]()
		for _, r := range requests {
			if r.Name != "" && r.Namespace == s.NS && r.Verb != "watch" {
				distinct.Insert(r.Verb + " " + r.Resource + "/" + r.Name)
			}
		}
		counts = append(counts, len(distinct))
		server.Interrupt()
	}
	if counts[1] > counts[0] {
		t.Errorf("three instances take %d requests for single objects among 4, and %d among 44", counts[0], counts[1])
	}
}

func TestASoakIsNotPassedOnTheWordOfWatchesAlone(t *testing.T) {
	t.Parallel()
	s, server := pinnedFleet(t, harness.WebGraph("1", ""), harness.WebGraph("1", "", harness.Page))
	defer server.Interrupt()
	s.Patch("Note/a", `metadata: {annotations: {kro.run/graph-revision: "2"}}`)
	s.Exits(0, "watch", "$NS-note", "--once", "--wait")
	// The watches show nothing during the soak, as the Deployment degrades only when its instance is read again.
	var isWatching atomic.Bool
	var degrade sync.Once
	s.Behind(func(x cluster.Exchange) {
		if isDeployments := strings.HasSuffix(x.URL.Path, "/deployments"); isDeployments && x.IsWatch() {
			isWatching.Store(true)
		} else if isDeployments && isWatching.Load() && strings.Contains(x.URL.RawQuery, "part-of+in") {
			degrade.Do(func() {
				s.Patch("Deployment/a-web", `spec: {template: {metadata: {annotations: {image: "sidecar:bad"}}}}`)
				s.AwaitField("Deployment/a-web", ".status.conditions[*].reason", "ProgressDeadlineExceeded")
			})
		}
		x.Forward()
	}).Exits(1, promote("--waves=1", "--soak=1s")...).WantStderr("/a is degraded")
}

func TestANestedChangeThatIsWithheldIsNotHealthy(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	named := harness.Node(`{id: page, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.spec.text}"}}}`)
	outer := func(text string) string {
		return harness.Graph("Note", harness.ChildNode("inner", "$NS.example.com/v1alpha1", "Memo", "spec: {text: "+text+"}"))
	}
	s.Activate(harness.Graph("Memo", named))
	s.Activate(outer("first"))
	s.Exits(0, "reconcile", "--once", "$NS-memo", "$NS-note")
	s.Apply(harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "--wait", "$NS-memo", "$NS-note")
	s.Write("next.yaml", outer("second"))
	s.Exits(1, "rollout", "-f", "next.yaml", "--once", "--soak=0", "--allow=ConfigMap", "--kro-user=kro", "--kro-group=system:masters").
		WantStderr("the new RGD cannot be tried on .*, because the change to Memo/a-inner would delete")
}

func TestAnUndoKeepsWhatAPendingMergeDeclares(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Activate(harness.Graph("Note", harness.Page))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.Apply(harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "--wait", "$NS-note")
	next := harness.Graph("Note", harness.Page, harness.Vault)
	s.Write("next.yaml", next)
	p := s.Start("rollout", "-f", "next.yaml", "--soak=0", "-o", "json", "--kro-user=kro", "--kro-group=system:masters")
	p.AwaitEvent(api.EventWave, "Mergeable")
	s.Apply(next) // no kro makes a revision of it
	p.CutShort().WantStderr("1 not moved back", "has not accepted the latest edit")
	s.WantObjects("Secret", "a-vault")
}
