//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func aDraftIsTriedAndHandedBack(t *trial) {
	p := t.borrow()
	var steps []string
	for _, e := range p.Events() {
		if e.Type == api.EventBorrow || e.Reason == "Compared" {
			steps = append(steps, e.Reason)
		} else if e.Type == api.EventCreate {
			steps = append(steps, string(e.Type))
		}
	}
	want := []string{"Compared", "Suspended", "Provoked", "Acknowledged", "Create"}
	if t.peer.Stamps {
		want = slices.Delete(want, 2, 3)
	}
	if !slices.Equal(steps, want) {
		t.T.Errorf("got the steps %v, want %v", steps, want)
	}

	krosRequests := t.kro.RequestsDuring(func() {
		t.Repairs(p, "a-page")
		t.Write("draft.yaml", draft("saved"))
		t.AwaitField("ConfigMap/a-page", ".data.text", "saved")
		t.kroRepairs("b")
	})
	if writes := t.writesTo("a", krosRequests); len(writes) > 0 || len(t.writesTo("b", krosRequests)) == 0 {
		t.T.Errorf("want kro to write to b's child alone, got %v for a's", writes)
	}
	if writes := t.writesTo("b", t.Requests()); len(writes) > 0 {
		t.T.Errorf("wrote to the sibling: %v", writes)
	}
	p.Interrupt().WantStdout(`"HandedBack"`).WantStderr("1 handed back").NeverPrinted(`"Conflict"|"Error"`)
	t.awaitAsBefore()
}

func aPassUnderWayIsWaitedFor(t *trial) {
	var holds atomic.Bool
	held, released := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	t.AdmitWith("configmaps", func(r *admissionv1.AdmissionRequest) string {
		if r.UserInfo.Username == harness.KroUser && r.Name == "a-page" && holds.CompareAndSwap(true, false) {
			close(held)
			<-released
		}
		return ""
	})
	holds.Store(true)
	t.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	<-held

	p := t.Start("reconcile", "$NS-note/a", "-f", "draft.yaml", "--borrow", "-o", "json")
	p.AwaitEvent(api.EventWait, "AwaitingKro")
	t.kro.WantField("ConfigMap/a-page", ".data.text", "scribble")
	t.WantObjects("Secret")
	release()
	p.AwaitEvent(api.EventBorrow, "Acknowledged")
	late := t.kro.RequestsDuring(func() {
		p.AwaitEvent(api.EventReady)
		t.kroRepairs("b")
	})
	if writes := t.writesTo("a", late); len(writes) > 0 {
		t.T.Errorf("kro wrote after it had acknowledged: %v", writes)
	}
	t.WantField("ConfigMap/a-page", ".data.text", "draft")
	p.Interrupt().NeverPrinted(`"Conflict"|"Error"`)
	t.awaitAsBefore()
}

func aDeletedLoanLeavesNothing(t *trial) {
	p := t.borrow()

	// kro answers an edit by replacing the status, which is put back once.
	t.Patch("Note/a", `spec: {text: edited}`)
	t.AwaitField("Note/a", `.status.conditions[?(@.type=="Ready")].observedGeneration`, "2")
	t.kroRepairs("b")
	t.AwaitField("Note/a", readyStatus, "True")

	ours := t.WritesDuring(func() {
		t.Delete("Note/a")
		p.AwaitEvent(api.EventDelete, `"Gone"`)
	})
	for _, write := range ours {
		dropsSecrets := t.peer.Stamps && write.Name == "a" && strings.Contains(fmt.Sprint(write), "applyset-parent") // from the inventory
		if write.Name != "a-vault" && write.Subresource != "status" && !dropsSecrets {
			t.T.Errorf("raced kro's teardown with %v", write)
		}
	}
	t.WantObjects("ConfigMap", "b-page")
	t.WantObjects("Secret")
	p.Interrupt().NeverPrinted(`"Conflict"|"Error"|"HandedBack"`)
}

func whereNothingDiffersNoChildIsWritten(t *trial) {
	t.Refuses(`holds the Lease.*: borrow an instance with --borrow, use watch`, "reconcile", "$NS-note/a")
	p := t.Start("reconcile", "$NS-note/a", "--borrow", "-o", "json")
	const quiet = "Quiet.*kro cannot acknowledge the suspension of this instance"
	switch {
	case t.peer.Stamps:
		p.AwaitEvent(api.EventBorrow, "Acknowledged")
	case t.isReal: // it acknowledges after all if it has a pass left in its queue
		p.AwaitEvent(api.EventBorrow, "Acknowledged|"+quiet)
	default:
		p.AwaitEvent(api.EventBorrow, quiet)
	}
	p.AwaitEvent(api.EventReady)
	p.Interrupt()
	t.awaitAsBefore()
	written := harness.Filter(harness.WrittenKeys(t.before, t.Snapshot(t.subject)), func(key string) bool { return t.before.Instances[key] == nil })
	if writes := t.writesTo("a", t.Requests()); len(writes)+len(written) > 0 {
		t.T.Errorf("sent %v, and %v changed", writes, written)
	}
}

func aKillIsMadeGood(t *trial) {
	t.Sandbox = t.Binary()
	t.borrow().Kill()
	t.Sandbox = t.Plain()
	const borrowed = `borrowed by\s+\S+\s+since\s+\d`
	t.Run("status", "$NS-note").WantStdout(borrowed)
	t.Run("tree", "$NS-note/a").WantStdout(borrowed)
	t.Run("diff", "$NS-note/a").WantStdout(borrowed)
	t.Run("watch", "$NS-note/a", "--once").WantStdout(borrowed)

	other := t.As(harness.UniqueName("other"), "system:masters")
	other.Exits(1, "reconcile", "$NS-note/a", "--hand-back").WantStdout(borrowed + ".*--force")
	t.WantField("Note/a", suspension, "suspended")
	t.Exits(0, "reconcile", "$NS-note", "--hand-back").WantStderr("1 handed back")
	t.awaitAsBefore()
}

func aLoanThatIsEndedStopsTheWriting(t *trial) {
	p := t.borrow()
	ours := t.RequestsDuring(func() {
		t.Patch("Note/a", `metadata: {annotations: {kro.run/reconcile: null}}`)
		p.AwaitEvent(api.EventConflict, "LoanLost", "stopped writing")
		t.AwaitField("ConfigMap/a-page", ".data.text", "a")
		t.kroRepairs("a")
	})
	if writes := t.writesTo("a", ours); len(writes) > 0 {
		t.T.Errorf("went on writing: %v", writes)
	}
	p.Interrupt().WantStdout(`"Cleared"`)
	t.awaitAsBefore()
}

func aLoanEndsWithItsGraphOrItsTerminal(t *trial) {
	t.Write("drafts/draft.yaml", draft("draft"))
	t.Write("drafts/memo.yaml", harness.Graph("Memo", harness.Page))
	t.Apply(harness.Graph("Memo", harness.Page))
	t.Patch("Note/a", `metadata: {labels: {canary: "true"}}`)
	t.before = t.Snapshot(t.subject)
	p := t.Binary().Start("reconcile", "-f", "drafts", "-l", "canary", "--borrow", "-o", "json")
	p.AwaitEvent(api.EventReady)

	t.Write("drafts/draft.yaml", strings.Replace(draft("draft"), "kind: Note", "kind: Nope", 1))
	p.AwaitEvent(api.EventError, "no ResourceGraphDefinition for Nope")
	t.Repairs(p, "a-page")
	harness.Check(t.T, os.Remove(filepath.Join(t.Dir, "drafts/draft.yaml")))
	p.AwaitEvent(api.EventBorrow, "HandedBack")
	t.awaitAsBefore()

	t.Write("drafts/draft.yaml", draft("again"))
	t.AwaitField("ConfigMap/a-page", ".data.text", "again")
	p.Signal(syscall.SIGHUP)
	p.Wait().WantCode(0)
	t.awaitAsBefore()
}

func canariesAreKept(t *trial) {
	t.Sandbox = t.Plain()
	t.Patch("Note/a", `metadata: {labels: {canary: "true"}}`)
	t.before = t.Snapshot(t.subject)
	keep := []string{"reconcile", "-f", "draft.yaml", "-l", "canary=true", "--borrow", "--once", "--keep"}
	t.Refuses("cannot borrow a whole graph", "reconcile", "-f", "draft.yaml", "--borrow")
	t.Exits(0, keep...).WantStderr(t.Expand(`kubectl rgd reconcile $NS-note/a -n $NS --hand-back`))
	t.WantField("ConfigMap/a-page", ".data.text", "draft")
	t.WantField("Note/b", suspension, "")

	// A draft prunes only when it is told to.
	t.Write("draft.yaml", harness.Graph("Note", harness.PageSaying("second")))
	t.Run(keep...).WantStdout("borrowing it again: it is already borrowed by", "--prune")
	t.WantField("ConfigMap/a-page", ".data.text", "second")
	t.WantObjects("Secret", "a-vault")

	other := t.As(harness.UniqueName("other"), "system:masters")
	other.Exits(2, keep...).WantStderr(`Note ` + t.NS + `/a is borrowed by .*--force`)
	p := other.Start("reconcile", "-f", "draft.yaml", "-l", "canary=true", "--borrow", "--force", "-o", "json")
	p.AwaitEvent(api.EventBorrow, "Forced")

	// One that joins the selection is borrowed, and one that leaves it handed back.
	t.Patch("Note/b", `metadata: {labels: {canary: "true"}}`)
	t.AwaitField("ConfigMap/b-page", ".data.text", "second")
	t.Patch("Note/b", `metadata: {labels: {canary: null}}`)
	p.AwaitEvent(api.EventBorrow, "HandedBack", `/b"`)
	p.Interrupt()
	t.awaitAsBefore()
}

func anothersSuspensionOutlastsALoan(t *trial) {
	t.Sandbox = t.Plain()
	t.Patch("Note/a", `metadata: {annotations: {kro.run/reconcile: suspended}}`)
	t.Refuses(`Note $NS/a is suspended by `+harness.EditorManager+`; pass --force`, "reconcile", "$NS-note/a", "--borrow")
	p := t.Start("reconcile", "$NS-note/a", "-f", "draft.yaml", "--borrow", "--force", "-o", "json")
	t.AwaitField("ConfigMap/a-page", ".data.text", "draft")
	p.Interrupt().WantStdout("still suspended as it was before")
	t.WantField("Note/a", suspension, "suspended")
	t.WantField("Note/a", loanRecord, "")

	t.Patch("Note/a", `metadata: {annotations: {kro.run/reconcile: null}}`)
	t.awaitAsBefore()
}

func deleteOnlyFollowsKro(t *trial) {
	t.Refuses("--cascade=orphan", "delete", "$NS-note/a", "--cascade=orphan")
	blind := t.Plain().As(harness.UniqueName("user"))
	blind.Grant("ClusterRole", `[{apiGroups: ["", kro.run, internal.kro.run, apiextensions.k8s.io, $NS.example.com], resources: ["*"], verbs: ["*"]}]`)
	blind.Refuses("cannot tell whether a kro.*--force", "delete", "$NS-note/a", "--cascade=orphan")
	t.Patch("ConfigMap/a-page", `metadata: {annotations: {kro.run/deletion-policy: Orphaned}}`)
	t.Exits(1, "delete", "$NS-note/a", "--dry-run").WantStdout(`! ConfigMap/a-page .*kro ignores the deletion policy`)
	t.WantNoWriteDuring(func() {
		t.Exits(1, "delete", "$NS-note/a").WantStdout(`Conflict +ConfigMap/a-page .*the instance is not deleted`)
	})
	t.Patch("ConfigMap/a-page", `metadata: {annotations: {kro.run/deletion-policy: null}}`)
	writes := t.WritesDuring(func() {
		t.Exits(0, "delete", "$NS-note/a", "--crd").WantStdout(`Delete +ConfigMap/a-page +by kro`).WantStderr(`the CRD \S+ is not deleted: the cluster still has its ResourceGraphDefinition`)
	})
	if len(writes) != 1 || writes[0].Verb != "delete" || writes[0].Name != "a" {
		t.T.Errorf("want the instance's deletion alone, got %v", writes)
	}
	t.WantObjects("Note", "b")
	t.WantObjects("ConfigMap", "b-page")

	t.Exits(0, "reconcile", "$NS-note/b", "-f", "draft.yaml", "--borrow", "--once", "--keep")
	t.Run("delete", "$NS-note/b", "--wait=false").NeverPrinted(`b-vault +by kro`)
	t.AwaitGone("Note/b")
	t.WantObjects("ConfigMap")
	t.WantObjects("Secret")
}
