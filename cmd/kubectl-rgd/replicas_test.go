package main_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// There is no kubelet, so the test plays its part: it runs the container's
// arguments with the service account's token and no kubeconfig.
func TestTheDocumentedDeploymentFailsOver(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	graphs := strings.TrimSuffix(s.write("graphs/note.yaml", defineKind("Note", textPage)), "/note.yaml")
	s.apply(s.exits(0, "render", "--crd", "-f", graphs).stdout)
	s.kubectl("label", "namespace", "$NS", "pod-security.kubernetes.io/warn=restricted")
	s.withStdin(documented(t, "deployment.md", "The manifest")).kubectl("apply", "--warnings-as-errors", "-f", "-")
	eventually(t, func() error {
		return s.program(s.cluster.BinDir+"/kubectl", "auth", "can-i", "create", "leases", "--as=system:serviceaccount:$NS:rgd").Run()
	})

	var args []string
	check(t, json.Unmarshal([]byte(strings.ReplaceAll(s.field("Deployment/rgd", ".spec.template.spec.containers[0].args"), "/graphs", graphs)), &args))
	authority, err := base64.StdEncoding.DecodeString(s.kubectl("config", "view", "--raw", "-o", "jsonpath={.clusters[0].cluster.certificate-authority-data}"))
	check(t, err)
	args = append(args, "--leader-elect-duration=6s", "--namespace=$NS", "--server="+s.cluster.Config.Host,
		"--certificate-authority="+s.write("ca.crt", string(authority)), "--token="+strings.TrimSpace(s.kubectl("create", "token", "rgd")))
	pod := s.withEnv("KUBECONFIG=")

	first := pod.start(args...)
	s.apply(textInstance("Note", "a"))
	first.awaitEvent(reconcile.EventReady)
	second := pod.start(args...)
	second.awaitEvent(reconcile.EventWait, "Standby")
	s.repairs(first, "a-page")
	if events := second.events(); len(events) != 1 {
		t.Errorf("a standby did more than wait: %v", events)
	}

	s.write("typo.yaml", defineKind("Note", pageSaying("${schema.spec.txet}")))
	s.exits(2, "reconcile", "-f", "typo.yaml", "--leader-elect").wantStderr("txet")

	killed := time.Now()
	first.kill()
	s.patch("ConfigMap/a-page", `data: {text: scribble}`)
	s.logDelay("from kill -9 to the standby's repair, with a lease of 6s", killed, second.awaitEvent(reconcile.EventRepair))

	third := pod.start(args...)
	third.awaitEvent(reconcile.EventWait, "Standby")
	stopped := time.Now()
	second.signal(syscall.SIGTERM)
	if r := second.wait().wantCode(0); strings.Contains(r.stderr, "no controller serves") {
		t.Errorf("a leader that hands over warns of finalizers:\n%s", r)
	}
	s.logDelay("from SIGTERM to the standby's first pass", stopped, third.awaitEvent(reconcile.EventReady))

	s.patch("Lease/"+s.names("Lease")[0], `spec: {holderIdentity: usurper, leaseDurationSeconds: 600}`)
	third.wait().wantCode(2).wantStderr("lost the leader's Lease")
}

func TestSelectorsSplitAFleet(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("graph.yaml", defineKind("Note", textPage))
	shard := func(selector string) *process {
		return s.start("reconcile", "-f", "graph.yaml", "-l", selector, "--leader-elect", "-o", "json")
	}
	left, right := shard("shard=left"), shard("shard!=left")
	s.apply(strings.Replace(textInstance("Note", "a"), "{name: a}", "{name: a, labels: {shard: left}}", 1) + textInstance("Note", "b"))
	left.awaitEvent(reconcile.EventReady, `/a"`)
	right.awaitEvent(reconcile.EventReady, `/b"`)
	s.repairs(left, "a-page")
	s.repairs(right, "b-page")

	version := s.get("ConfigMap/b-page").GetResourceVersion()
	s.patch("Note/b", `metadata: {labels: {shard: left}}`)
	left.awaitEvent(reconcile.EventReady, `/b"`)
	s.wantField("ConfigMap/b-page", ".metadata.resourceVersion", version)
	s.repairs(left, "b-page")

	left.interrupt().wantStderr(`2 instances in namespace \w+ with shard=left`).neverPrinted("Conflict")
	right.interrupt().neverPrinted(`/a"|Conflict`)
}
