package main_test

import (
	"crypto/sha256"
	"encoding/base64"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

const (
	kroVersionPath = `.metadata.labels.kro\.run/kro-version`
	graphIDPath    = `.metadata.labels.kro\.run/resource-graph-definition-id`
	toolingPath    = `.metadata.annotations.applyset\.kubernetes\.io/tooling`
	hashPath       = `.metadata.annotations.internal\.kro\.run/applyset-inventory-hash`
	applyOrderPath = `.metadata.annotations.internal\.kro\.run/apply-order`
)

func TestVersionToolingAndIDAreKeptAsFound(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("plain", "")
	s.settle(0)
	s.wantField("Kit/plain", kroVersionPath, "v0.9.3")
	s.wantField("Kit/plain", toolingPath, "kro/v0.9.3")
	s.wantField("Kit/plain", graphIDPath, "")
	s.wantField("ConfigMap/plain-base", kroVersionPath, "v0.9.3")

	s.patch("CustomResourceDefinition/kits.$NS.example.com", `metadata: {labels: {kro.run/kro-version: v0.9.1, kro.run/resource-graph-definition-id: of-crd}}`)
	s.kit("bare", "")
	s.kit("marked", "")
	s.patch("Kit/marked", `metadata:
  labels: {kro.run/kro-version: v0.9.2, kro.run/resource-graph-definition-id: of-instance}
  annotations: {applyset.kubernetes.io/tooling: kro/v0.8.0}`)
	s.patch("ConfigMap/plain-base", `{metadata: {labels: {kro.run/kro-version: v0.7.0}}, data: {text: scribble}}`)
	s.settle(0)
	for _, want := range [][3]string{
		{"Kit/bare", kroVersionPath, "v0.9.1"}, {"Kit/bare", graphIDPath, "of-crd"}, {"Kit/bare", toolingPath, "kro/v0.9.1"},
		{"ConfigMap/bare-base", kroVersionPath, "v0.9.1"},
		{"Kit/marked", kroVersionPath, "v0.9.2"}, {"Kit/marked", graphIDPath, "of-instance"}, {"Kit/marked", toolingPath, "kro/v0.8.0"},
		{"ConfigMap/marked-base", kroVersionPath, "v0.9.2"},
		{"ConfigMap/plain-base", kroVersionPath, "v0.7.0"}, {"ConfigMap/plain-base", ".data.text", "hello"},
	} {
		s.wantField(want[0], want[1], want[2])
	}
	s.wantNoWriteDuring(func() { s.settle(0) })
}

func TestLaterAnnotationsAreKeptCorrectWhereFound(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("old", "")
	s.kit("new", "")
	s.settle(0)
	s.patch("Kit/new", `metadata: {annotations: {internal.kro.run/applyset-inventory-hash: "sha256:stale"}}`)
	s.patch("ConfigMap/new-base", `metadata: {annotations: {internal.kro.run/apply-order: "7"}}`)
	s.kit("old", "vault: true")
	s.kit("new", "vault: true")
	s.settle(0)

	id := s.field("Kit/new", `.metadata.labels.applyset\.kubernetes\.io/id`)
	sum := sha256.Sum256([]byte(id + "\x00ConfigMap,Secret\x00"))
	s.wantField("Kit/new", hashPath, "sha256:"+base64.RawURLEncoding.EncodeToString(sum[:]))
	s.wantField("ConfigMap/new-base", applyOrderPath, "1")
	s.wantField("Secret/new-vault", applyOrderPath, "2")
	s.wantField("Kit/old", hashPath, "")
	s.wantField("Secret/old-vault", ".metadata.annotations", "")
	s.wantNoWriteDuring(func() { s.settle(0) })
}

func TestFieldManagersAreKros(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "")
	s.settle(0)
	const managers = ".metadata.managedFields[*].manager"
	s.wantField("Kit/a", managers, authorManager+" kro.run/applyset-parent kro.run/labeller kro")
	s.wantField("Kit/a", ".metadata.finalizers[*]", "kro.run/finalizer")
	s.wantField("ConfigMap/a-base", managers, "kro.run/applyset")
	s.wantField("ConfigMap/a-base", ".metadata['ownerReferences','finalizers','annotations']", "")
}

func TestASuspendedInstanceIsLeftAloneButTornDown(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "")
	s.settle(0)
	s.patch("Kit/a", `{metadata: {annotations: {kro.run/reconcile: Suspended}}, spec: {text: other}}`)
	s.wantNoWriteDuring(func() { wantStrings(t, "waits", gist(s.settle(0), reconcile.EventWait), "Wait Suspended") })
	s.delete("Kit/a")
	s.settle(0)
	s.wantKitObjects()
}
