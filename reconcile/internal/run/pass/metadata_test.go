//go:build !noserver

package pass_test

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	kroVersionPath = `.metadata.labels.kro\.run/kro-version`
	graphIDPath    = `.metadata.labels.kro\.run/resource-graph-definition-id`
	toolingPath    = `.metadata.annotations.applyset\.kubernetes\.io/tooling`
	hashPath       = `.metadata.annotations.internal\.kro\.run/applyset-inventory-hash`
)

func TestVersionToolingAndIDAreKeptAsFound(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("plain", "")
	s.ReconcileOnce(0)
	s.WantField("Kit/plain", kroVersionPath, "v0.9.3")
	s.WantField("Kit/plain", toolingPath, "kro/v0.9.3")
	s.WantField("Kit/plain", graphIDPath, "")
	s.WantField("ConfigMap/plain-base", kroVersionPath, "v0.9.3")

	s.Patch("CustomResourceDefinition/kits.$NS.example.com", `metadata: {labels: {kro.run/kro-version: v0.9.1, kro.run/resource-graph-definition-id: of-crd}}`)
	s.Kit("bare", "")
	s.Kit("marked", "")
	s.Patch("Kit/marked", `metadata:
  labels: {kro.run/kro-version: v0.9.2, kro.run/resource-graph-definition-id: of-instance}
  annotations: {applyset.kubernetes.io/tooling: kro/v0.8.0}`)
	s.Patch("ConfigMap/plain-base", `{metadata: {labels: {kro.run/kro-version: v0.7.0}}, data: {text: scribble}}`)
	s.ReconcileOnce(0)
	for _, want := range [][3]string{
		{"Kit/bare", kroVersionPath, "v0.9.1"}, {"Kit/bare", graphIDPath, "of-crd"}, {"Kit/bare", toolingPath, "kro/v0.9.1"},
		{"ConfigMap/bare-base", kroVersionPath, "v0.9.1"},
		{"Kit/marked", kroVersionPath, "v0.9.2"}, {"Kit/marked", graphIDPath, "of-instance"}, {"Kit/marked", toolingPath, "kro/v0.8.0"},
		{"ConfigMap/marked-base", kroVersionPath, "v0.9.2"},
		{"ConfigMap/plain-base", kroVersionPath, "v0.7.0"}, {"ConfigMap/plain-base", ".data.text", "hello"},
	} {
		s.WantField(want[0], want[1], want[2])
	}
	s.WantNoWriteDuring(func() { s.ReconcileOnce(0) })
}

func TestLaterAnnotationsAreKeptCorrectWhereFound(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("old", "")
	s.Kit("new", "")
	s.ReconcileOnce(0)
	s.Patch("Kit/new", `metadata: {annotations: {internal.kro.run/applyset-inventory-hash: "sha256:stale"}}`)
	s.Patch("ConfigMap/new-base", `metadata: {annotations: {internal.kro.run/apply-order: "7"}}`)
	s.Kit("old", "vault: true")
	s.Kit("new", "vault: true")
	s.ReconcileOnce(0)

	id := s.Field("Kit/new", `.metadata.labels.applyset\.kubernetes\.io/id`)
	sum := sha256.Sum256([]byte(id + "\x00ConfigMap,Secret\x00"))
	s.WantField("Kit/new", hashPath, "sha256:"+base64.RawURLEncoding.EncodeToString(sum[:]))
	s.WantField("ConfigMap/new-base", harness.ApplyOrderPath, "1")
	s.WantField("Secret/new-vault", harness.ApplyOrderPath, "2")
	s.WantField("Kit/old", hashPath, "")
	s.WantField("Secret/old-vault", ".metadata.annotations", "")
	s.WantNoWriteDuring(func() { s.ReconcileOnce(0) })
}

func TestFieldManagersAreKros(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	s.ReconcileOnce(0)
	// The server orders managedFields by a timestamp in whole seconds, so their order is not ours to assert.
	managersOf := func(name string) []string {
		return slices.Sorted(strings.FieldsSeq(s.Field(name, ".metadata.managedFields[*].manager")))
	}
	harness.WantStrings(t, "the instance's managers", managersOf("Kit/a"), harness.AuthorManager, "kro", "kro.run/applyset-parent", "kro.run/labeller")
	s.WantField("Kit/a", ".metadata.finalizers[*]", "kro.run/finalizer")
	harness.WantStrings(t, "the child's managers", managersOf("ConfigMap/a-base"), "kro.run/applyset")
	s.WantField("ConfigMap/a-base", ".metadata['ownerReferences','finalizers','annotations']", "")
}

func TestASuspendedInstanceIsLeftAloneButTornDown(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	s.ReconcileOnce(0)
	s.Patch("Kit/a", `{metadata: {annotations: {kro.run/reconcile: Suspended}}, spec: {text: other}}`)
	s.WantNoWriteDuring(func() {
		harness.WantStrings(t, "waits", harness.Gist(s.ReconcileOnce(0), api.EventWait), "Wait Suspended")
	})
	s.Delete("Kit/a")
	s.ReconcileOnce(0)
	s.WantKitObjects()
}
