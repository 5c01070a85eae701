//go:build !noserver

package pass_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// No kro runs in these tests, so all that is restored is the hand-back's own doing.

const (
	suspension = `.metadata.annotations.kro\.run/reconcile`
	inventory  = `.metadata.annotations.applyset\.kubernetes\.io/contains-group-kinds`
	draftMark  = `.metadata.labels.kubectl-rgd/draft`
)

var robot = harness.ChildNode("robot", "v1", "ServiceAccount", "automountServiceAccountToken: false")

// storedNote stores the graph of Notes with the given nodes, and returns once the instance a has its children.
func storedNote(t *testing.T, nodes ...string) *harness.Sandbox {
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", nodes...))
	s.WithStdin(harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "-", "--kro-version=0.10")
	return s
}

// tryDraft runs a draft on a and keeps the loan. It acknowledges the suspension in kro's place.
func tryDraft(s *harness.Sandbox, graph string, flags ...string) harness.Result {
	s.T.Helper()
	p := s.Start(append([]string{"reconcile", s.Expand("notes.$NS.example.com/a"), "-f", s.Write("draft.yaml", graph), "--borrow", "--keep", "--once", "-o", "json"}, flags...)...)
	p.AwaitEvent(api.EventBorrow, "Suspended")
	s.Patch("Note/a", `status: {conditions: [{type: ResourcesReady, status: "False", reason: ReconciliationSuspended}]}`, "status")
	return p.Wait()
}

func handBack(s *harness.Sandbox, code int) harness.Result {
	s.T.Helper()
	return s.Exits(code, "reconcile", "$NS-note/a", "--hand-back")
}

func TestAHandBackUndoesWhatKroCannot(t *testing.T) {
	t.Parallel()
	web := harness.WorkloadNode("Deployment")
	s := storedNote(t, harness.Vault, strings.Replace(web, "spec: {selector", "spec: {strategy: {type: Recreate}, selector", 1))
	tryDraft(s, harness.Graph("Note", strings.Replace(harness.Vault, "key: fixed", "key: fixed, added: x", 1), web, robot)).WantCode(0)
	s.WantField("Deployment/a-web", ".spec.strategy.type", "RollingUpdate")
	s.WantField("Secret/a-vault", ".data.added", "eA==")
	s.WantField("ServiceAccount/a-robot", draftMark, "added")
	s.Exits(0, "diff", "$NS-note/a", "-f", "draft.yaml")

	var failures atomic.Int32
	handBack(s.Intercepted(func(x cluster.Exchange) {
		if x.Method == http.MethodPatch && failures.Add(1)%3 == 0 {
			x.Refuse(http.StatusServiceUnavailable, "the server is restarting")
		} else {
			x.Forward()
		}
	}), 0).WantStdout(`Update +Secret/a-vault +restored`, `Delete +ServiceAccount/a-robot +it was added by the draft RGD`).WantStderr("1 handed back")
	s.WantField("Deployment/a-web", ".spec.strategy", `{"type":"Recreate"}`)
	s.WantField("Deployment/a-web", draftMark, "")
	s.WantField("Secret/a-vault", ".data", `{"key":"Zml4ZWQ="}`)
	s.WantObjects("ServiceAccount")
	s.WantField("Note/a", inventory, "Deployment.apps,Secret")
	s.WantField("Note/a", ".status.state", "ACTIVE")
	s.WantField("Note/a", suspension, "")
}

func TestAHandBackDoesNotWaitForReadiness(t *testing.T) {
	t.Parallel()
	gate := strings.Replace(harness.Page, "id: page,", `id: page, readyWhen: ["${!has(page.data.closed)}"],`, 1)
	behind := func(text string) string {
		return harness.ChildNode("sign", "v1", "ConfigMap", `data: {of: "${page.metadata.name}", text: `+text+`}`)
	}
	s := storedNote(t, gate, behind("old"))
	tryDraft(s, harness.Graph("Note", gate, behind("new"), robot)).WantCode(0)
	s.Patch("ConfigMap/a-page", `data: {closed: "yes"}`)
	handBack(s, 0)
	s.WantField("ConfigMap/a-sign", ".data.text", "old")
	s.WantObjects("ServiceAccount")
}

func TestAHandBackKeepsWhatHasBeenMerged(t *testing.T) {
	t.Parallel()
	s, draft := storedNote(t, harness.Page), harness.Graph("Note", harness.Page, robot)
	tryDraft(s, draft).WantCode(0)
	uid := s.Field("ServiceAccount/a-robot", ".metadata.uid")
	s.Apply(draft)
	handBack(s, 0)
	s.WantField("ServiceAccount/a-robot", ".metadata.uid", uid)
	s.WantField("ServiceAccount/a-robot", draftMark, "")
}

func TestAHandBackStaysBorrowedIfItIsCutOff(t *testing.T) {
	t.Parallel()
	s := storedNote(t, harness.Page)
	tryDraft(s, harness.Graph("Note", harness.PageSaying("draft"))).WantCode(0)
	s.Intercepted(func(x cluster.Exchange) {
		if x.Method == http.MethodPatch && x.Targets("/a-page") {
			x.Refuse(http.StatusServiceUnavailable, "the server is restarting")
		} else {
			x.Forward()
		}
	}).Exits(1, "reconcile", "$NS-note/a", "--hand-back", "--timeout=1s")
	s.WantField("Note/a", suspension, "suspended")
	handBack(s, 0)
	s.WantField("ConfigMap/a-page", ".data.text", "a")
}

func TestADraftMayNotMakeAChildImmutable(t *testing.T) {
	t.Parallel()
	s := storedNote(t, harness.Page)
	frozen := harness.Graph("Note", strings.Replace(harness.PageSaying("draft"), " data:", " immutable: true, data:", 1))
	s.Exits(1, "reconcile", "$NS-note/a", "-f", s.Write("draft.yaml", frozen), "--borrow", "--keep", "--once").WantStdout(`ConfigMap/a-page +not borrowed.*could not be undone.*--force`)
	s.WantField("Note/a", suspension, "")

	tryDraft(s, frozen, "--force").WantCode(0)
	handBack(s, 1).WantStdout(`Conflict +ConfigMap/a-page +not restored: .*immutable`).WantStderr("1 handed back, 1 not fully restored")
	s.WantField("Note/a", suspension, "")
}

func TestWhatADraftAddedIsFoundAfterAReplace(t *testing.T) {
	t.Parallel()
	s := storedNote(t, harness.Page)
	tryDraft(s, harness.Graph("Note", harness.Page, robot)).WantCode(0)
	s.Kubectl("replace", "-f", s.Write("a.yaml", harness.Instance("Note", "a")))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.WantObjects("ServiceAccount", "a-robot")
	handBack(s, 0)
	s.WantObjects("ServiceAccount")
	s.WantObjects("ConfigMap", "a-page")
}

func TestASuspensionAppliedDuringALoanStays(t *testing.T) {
	t.Parallel()
	for _, apply := range []string{"--server-side=true", "--server-side=false"} {
		s := storedNote(t, harness.Page)
		tryDraft(s, harness.Graph("Note", harness.PageSaying("draft"))).WantCode(0)
		plain := harness.Instance("Note", "a")
		s.Kubectl("apply", apply, "-f", s.Write("a.yaml", strings.Replace(plain, "{name: a}", "{name: a, annotations: {kro.run/reconcile: suspended}}", 1)))
		handBack(s, 0).WantStdout("still suspended")
		s.WantField("Note/a", suspension, "suspended")
		s.WantField("ConfigMap/a-page", ".data.text", "a")
		s.Kubectl("apply", apply, "-f", s.Write("a.yaml", plain))
		s.WantField("Note/a", suspension, "")
	}
}

func TestALoanOfFormat2IsHandedBack(t *testing.T) {
	t.Parallel()
	s := storedNote(t, harness.Page).As(harness.UniqueName("dev"), "system:masters")
	s.Exits(0, "reconcile", "--once", "-f", s.Write("draft.yaml", harness.Graph("Note", harness.PageSaying("draft"), robot)), "--force")
	record := fmt.Sprintf(`kubectl-rgd/borrowed={"by":%q,"since":"2026-01-01T00:00:00Z","run":"r1"}`, s.User())
	s.Kubectl("annotate", s.Expand("notes.$NS.example.com"), "a", "--field-manager=kubectl-rgd-borrow", "kro.run/reconcile=suspended", record)
	handBack(s, 0).WantStderr("1 handed back")
	s.WantField("Note/a", suspension, "")
	s.WantField("ConfigMap/a-page", ".data.text", "a")
	s.WantObjects("ServiceAccount")
}

func TestAHandBackNamesWhatItsSelectorMisses(t *testing.T) {
	t.Parallel()
	// The server does not say who the user is, either.
	s := storedNote(t, harness.Page).Intercepted(func(x cluster.Exchange) {
		if x.Targets("/selfsubjectreviews") {
			x.Refuse(http.StatusForbidden, "not here")
		} else {
			x.Forward()
		}
	})
	tryDraft(s, harness.Graph("Note", harness.PageSaying("draft"))).WantCode(0)
	s.Exits(1, "reconcile", "$NS-note", "-l", "canary=true", "--hand-back").WantStderr("1 instance stays borrowed", s.Expand(`reconcile $NS-note/a -n $NS --hand-back`))
	handBack(s, 0).WantStderr("1 handed back")
}

func TestAUserOfOneNamespaceBorrows(t *testing.T) {
	t.Parallel()
	web := harness.WorkloadNode("Deployment")
	admin := storedNote(t, harness.Page, web)
	admin.Patch("Note/a", `metadata: {labels: {kro.run/resource-graph-definition-id: "1"}}`)
	s := admin.NewUser(`[{apiGroups: ["", apps, $NS.example.com], resources: ["*"], verbs: ["*"]}]`)
	s.Write("draft.yaml", harness.Graph("Note", harness.PageSaying("draft"), strings.Replace(web, "spec: {selector", "spec: {strategy: {type: Recreate}, selector", 1)))
	s.Refuses("kro may still be reconciling its instances.*--borrow", "reconcile", "-f", "draft.yaml", "--once")
	s.Exits(1, "reconcile", "note/a", "-f", "draft.yaml", "--borrow", "--keep", "--once").WantStdout("not borrowed.*kro has to restore this child .* could not undo the change")

	tryDraft(s, harness.Graph("Note", harness.PageSaying("draft"), web, robot)).WantCode(0).WantStderr(s.Expand("reconcile note/a -n $NS --hand-back"))
	s.WantField("ConfigMap/a-page", ".data.text", "draft")
	p := s.Start("reconcile", s.Expand("notes.$NS.example.com/a"), "--hand-back", "-o", "json")
	p.AwaitEvent(api.EventBorrow, "HandedBack")
	s.WantField("Note/a", inventory, "ConfigMap,Deployment.apps")
	admin.Exits(0, "reconcile", "--once", "$NS-note")
	p.Wait().WantCode(0)
	s.WantField("ConfigMap/a-page", ".data.text", "a")
	s.WantObjects("ServiceAccount")
}

func TestAHandBackAppliesNoUnknownValue(t *testing.T) {
	t.Parallel()
	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {text: shared}}`
	reference := harness.Node(`{id: settings, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}}`)
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(settings)
	s.Apply(harness.Graph("Note", reference, harness.PageSaying("${settings.data.text}")))
	s.WithStdin(harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "-", "--kro-version=0.10")
	tryDraft(s, harness.Graph("Note", harness.PageSaying("draft"))).WantCode(0)
	s.Delete("ConfigMap/settings")
	handBack(s, 1).WantStdout(`ConfigMap/a-page +not restored: .*no value for data.text`)
	s.WantField("ConfigMap/a-page", ".data.text", "draft")
}

func TestADraftMayNotReplaceWhatTheDefinitionCannotBringBack(t *testing.T) {
	t.Parallel()
	web, door := harness.WorkloadNode("Deployment"), harness.ChildNode("door", "v1", "Service", "spec: {type: NodePort, ports: [{port: 80}]}")
	graph := harness.Graph("Note", harness.Vault, web, door)
	s := storedNote(t, harness.Vault, web, door)
	s.Patch("Secret/a-vault", `stringData: {patched: theirs}`)
	s.Kubectl("apply", "--server-side", "-f", s.Write("key.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: a-vault}, stringData: {applied: theirs}}`))
	s.Kubectl("scale", "deployment", "a-web", "--replicas=8")
	for _, edit := range []struct{ from, to, lost string }{
		{"key: fixed", "key: fixed, patched: x", "data.patched"},
		{"key: fixed", "key: fixed, applied: x", "data.applied"},
		{"spec: {selector", "spec: {replicas: 2, selector", "spec.replicas"},
		{"type: NodePort", "type: ClusterIP", `spec.ports\[0\].nodePort`},
		{"type: NodePort", "type: ExternalName, externalName: example.com", "spec.clusterIP"},
	} {
		s.Write("draft.yaml", strings.Replace(graph, edit.from, edit.to, 1))
		s.Exits(1, "reconcile", "$NS-note/a", "-f", "draft.yaml", "--borrow", "--keep", "--once").WantStdout("not borrowed.*could not restore " + edit.lost + ", ")
	}

	s.Patch("Secret/a-vault", `stringData: {key: edited}`) // the definition in force does declare this one
	tryDraft(s, strings.NewReplacer("key: fixed", "key: draft", "port: 80", "port: 81").Replace(graph)).WantCode(0)
	handBack(s, 0)
	s.WantField("Secret/a-vault", ".data.key", "Zml4ZWQ=")
	s.WantField("Deployment/a-web", ".spec.replicas", "8")
}

func TestADraftsServiceAccountGoesAgain(t *testing.T) {
	t.Parallel()
	web := harness.WorkloadNode("Deployment")
	for _, name := range []string{"serviceAccountName", "serviceAccount"} {
		s := storedNote(t, web)
		tryDraft(s, harness.Graph("Note", robot, strings.Replace(web, harness.PodSpec, harness.PodSpec+", "+name+": a-robot", 1))).WantCode(0)
		s.WantField("Deployment/a-web", ".spec.template.spec.serviceAccountName", "a-robot")
		s.Exits(0, "diff", "$NS-note/a", "-f", "draft.yaml")
		handBack(s, 0)
		s.WantField("Deployment/a-web", ".spec.template.spec.serviceAccountName", "")
	}
}

func TestADraftAdoptsNothingThroughANestedInstance(t *testing.T) {
	t.Parallel()
	s := storedNote(t, harness.Page)
	s.Apply(harness.Graph("Memo", harness.Page))
	s.Exits(0, "reconcile", "--once", "$NS-memo")
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a-memo-page}, data: {text: theirs}}`)
	tryDraft(s, harness.Graph("Note", harness.Page, harness.CustomNode("Memo"))).WantCode(1).WantStdout("not applied, because of its child ConfigMap/a-memo-page: not adopted: it already exists")
	s.WantObjects("Memo")
}
