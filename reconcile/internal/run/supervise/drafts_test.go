//go:build !noserver

package supervise_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// storeRevision stands in for kro, and puts the graph of Notes with the given nodes in force.
func storeRevision(s *harness.Sandbox, number int, nodes ...string) {
	spec := harness.ParseObjects(s.T, s.Expand(harness.Graph("Note", nodes...)))[0].Object["spec"]
	s.Apply(fmt.Sprintf(`{apiVersion: internal.kro.run/v1alpha1, kind: GraphRevision, spec: {revision: %d, snapshot: {name: $NS-note, spec: %s}},
		metadata: {name: $NS-note-r%[1]d, labels: {kro.run/resource-graph-definition-name: $NS-note}}}`, number, harness.JSON(spec)))
}

// servedNote returns a sandbox in which revision 1 has the given nodes, and the instance a has its children.
func servedNote(t *testing.T, nodes ...string) *harness.Sandbox {
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", nodes...))
	storeRevision(s, 1, nodes...)
	s.WithStdin(strings.Replace(harness.Instance("Note", "a"), "text: a", "text: "+harness.Marker, 1)).Exits(0, "reconcile", "--once", "-f", "-")
	return s
}

func TestAFileIsADraftUntilItIsInForce(t *testing.T) {
	t.Parallel()
	s := servedNote(t, harness.Page, harness.Vault)
	s.Write("draft.yaml", harness.Graph("Note", harness.Page))
	s.Apply(harness.Graph("Note", harness.Page))
	s.Exits(0, "reconcile", "--once", "-f", "draft.yaml").WantStdout("a-vault +not pruned").WantStderr("kro has not accepted it yet")
	s.WantObjects("Secret", "a-vault")

	byFile, byName := s.Start("watch", "-f", "draft.yaml", "--once", "--wait"), s.Start("watch", "$NS-note", "--once", "--wait")
	byFile.AwaitLine("waiting for kro to accept the latest edit")
	byName.AwaitLine("waiting for kro to accept the latest edit")
	storeRevision(s, 2, harness.Page)
	s.Exits(0, "reconcile", "--once", "-f", "draft.yaml")
	s.WantObjects("Secret")
	byFile.Wait().WantCode(0)
	byName.Wait().WantCode(0)
}

func TestADraftOutlivesItsRGD(t *testing.T) {
	t.Parallel()
	s := servedNote(t, harness.Page, harness.Vault)
	p := s.Start("reconcile", "-f", s.Write("draft.yaml", harness.Graph("Note", harness.Page)), "-o", "json")
	p.AwaitEvent(api.EventWait, "PruneHeld")
	s.Delete("ResourceGraphDefinition/$NS-note")
	p.AwaitStderr("that has been deleted")
	s.Repairs(p, "a-page")
	p.Interrupt()
	s.Patch("Note/a", `metadata: {labels: {kro.run/resource-graph-definition-id: "1"}}`)
	s.Exits(0, "reconcile", "--once", "-f", "draft.yaml").WantStderr("that has been deleted")
	s.WantObjects("Secret", "a-vault")
}

func TestADraftNeedsKroToBeKnownAbsent(t *testing.T) {
	t.Parallel()
	s := servedNote(t, harness.Page)
	s.Patch("ResourceGraphDefinition/$NS-note", "status: {state: Inactive}", "status")
	p := s.Start("reconcile", "-f", s.Write("draft.yaml", harness.Graph("Note", harness.Page)), "-o", "json")
	p.AwaitEvent(api.EventReady)
	s.WantNoWriteDuring(func() {
		s.Write("draft.yaml", harness.Graph("Note", harness.PageSaying("draft")))
		p.AwaitEvent(api.EventConflict, "KroMayServe", `/a"`)
		p.Interrupt()
		s.Refuses("kro can run without a Lease.*--borrow.*--force", "reconcile", "--once", "-f", "draft.yaml")
		s.Refuses("cannot tell whether a kro.*--force", "delete", "$NS-note/a", "--cascade=orphan")
		s.Patch("ConfigMap/a-page", `metadata: {annotations: {kro.run/deletion-policy: Orphaned}}`)
		s.Exits(1, "delete", "$NS-note/a").WantStdout("a-page +the instance is not deleted, because this object must be kept and kro ignores the deletion policy")
	})
	s.Exits(0, "reconcile", "--once", "-f", "draft.yaml", "--force")
	s.WantField("ConfigMap/a-page", ".data.text", "draft")
}

func TestANestedChildThatKroWouldNotKeepStopsADelete(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Memo", harness.Page) + harness.Graph("Note", harness.CustomNode("Memo")))
	s.WithStdin(harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "-", "$NS-note", "$NS-memo", "--all-instances")
	s.Patch("ResourceGraphDefinition/$NS-note", "status: {state: Active}", "status")
	s.Patch("Note/a", `metadata: {labels: {kro.run/resource-graph-definition-id: "1"}}`)
	s.Patch("ConfigMap/a-memo-page", `metadata: {annotations: {kro.run/deletion-policy: Orphaned}}`)
	const refusal = "a-memo-page .*this object must be kept and kro ignores the deletion policy"
	s.Exits(1, "delete", "$NS-note/a", "--dry-run").WantStdout(refusal).NeverPrinted("Memo/a-memo ")
	developer := s.NewUser(`[{apiGroups: ["", $NS.example.com], resources: ["*"], verbs: ["*"]}]`)
	developer.Exits(1, "delete", s.Expand("notes.$NS.example.com/a")).WantStdout(refusal)
	s.WantObjects("Memo", "a-memo")
}

func TestChildrenAreNotOrphanedBesideOurOwnReplica(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	p := s.Foreground("reconcile", 1, "--leader-elect")
	s.Refuses("the replica .* would delete the children", "delete", "$NS/a", "--cascade=orphan")
	p.Interrupt()
	s.Exits(0, "delete", "$NS/a", "--cascade=orphan")
	s.WantKitObjects("ConfigMap/a-base")
}

func TestWhatAnEarlierRevisionMadeSecretStaysMasked(t *testing.T) {
	t.Parallel()
	copied := func(id, value string) string {
		return strings.Replace(harness.ChildNode("page", "v1", "ConfigMap", `data: {text: "`+value+`"}`), "id: page", "id: "+id, 1)
	}
	locker := harness.ChildNode("locker", "v1", "Secret", `stringData: {password: `+harness.Marker+`}`)
	s := servedNote(t, locker, copied("page", "${string(locker.data.password)}"))
	for i, id := range []string{"page", "renamed"} {
		s.Apply(harness.Graph("Note", copied(id, "plain")))
		storeRevision(s, i+2, copied(id, "plain"))
		s.Write("draft.yaml", harness.Graph("Note", copied(id, "draft")))
		if i == 0 {
			s.Delete("Secret/a-locker")
		}
		for _, command := range []string{"diff $NS-note", "diff -f draft.yaml -o unified", "tree $NS-note --explain", "watch --once $NS-note", "watch --once -f draft.yaml"} {
			s.Run(strings.Fields(command)...).KeepsSecrets().WantStdout(`\(sensitive\)`)
		}
	}
}
