//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// Each of these needs to be alone in its cluster, so they take turns in one.
func TestAloneInACluster(t *testing.T) {
	t.Parallel()
	c := harness.PrivateCluster(t).WithRGDAPI(t)
	for _, turn := range []struct {
		name string
		run  func(*harness.Sandbox)
	}{
		{"status tells of graphs and kro", statusTellsOfGraphsAndKro},
		{"status fails when nothing reconciles a graph", statusFailsWhenNothingReconciles},
		{"the only graph needs no name", theOnlyGraphNeedsNoName},
		{"all follows graphs as they come and go", allFollowsGraphs},
		{"a broken graph stalls no other", aBrokenGraphStallsNoOther},
		{"a broken graph spoils no other's plan", aBrokenGraphSpoilsNoOthersPlan},
		{"a live kro is left to work", aLiveKroIsLeftToWork},
		{"an outage is made good", anOutageIsMadeGood},
	} {
		t.Run(turn.name, func(t *testing.T) {
			s := c.Sandbox(t)
			for _, name := range s.Names("ResourceGraphDefinition") {
				s.Delete("ResourceGraphDefinition/" + name)
			}
			turn.run(s)
		})
	}
}

func theOnlyGraphNeedsNoName(s *harness.Sandbox) {
	s.Refuses("no ResourceGraphDefinition: give one with -f", "reconcile")
	s.Apply(harness.Graph("Note", harness.Page))
	p := s.Start("reconcile", "-o", "json")
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	s.Apply(harness.Graph("Memo", harness.Vault))
	s.Refuses(`name a graph, or use --all.*\b$NS-note\b`, "diff")
	s.Apply(harness.Graph("Note", harness.PageSaying("still mine")))
	s.AwaitField("ConfigMap/a-page", ".data.text", "still mine")
	p.Interrupt().NeverPrinted("Memo")
}

func allFollowsGraphs(s *harness.Sandbox) {
	p := s.Start("reconcile", "--all", "-o", "json")
	p.AwaitEvent(api.EventWatch, "resourcegraphdefinitions")
	s.Apply(harness.Graph("Note", harness.Page) + harness.Graph("Memo", harness.Page, harness.Vault) + harness.Instance("Note", "a") + harness.Instance("Memo", "b"))
	p.AwaitEvent(api.EventReady, `/a"`)
	p.AwaitEvent(api.EventReady, `/b"`)
	s.AwaitOpenWatches("configmaps", 1)

	s.Delete("ResourceGraphDefinition/$NS-memo")
	p.AwaitEvent(api.EventGraph, "Removed", "-memo")
	p.AwaitEvent(api.EventUnwatch, `"resource":"secrets"`)
	s.Repairs(p, "a-page")
	s.WantObjects("ConfigMap", "a-page", "b-page")
	p.Interrupt().NeverPrinted(`"Unwatch".*configmaps|"Requeue".*/a".*Definition`)
}

// brokenAPI is an aggregated API whose Service does not exist.
const brokenAPI = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.broken.example.com}
spec:
  group: broken.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: $NS, name: absent}
`

func aBrokenGraphStallsNoOther(s *harness.Sandbox) {
	s.Apply(brokenAPI)
	s.AwaitField("apiregistration.k8s.io/v1 APIService/v1.broken.example.com", ".status.conditions[0].status", "False")
	s.Apply(harness.Graph("Note", harness.Page))
	s.WithStdin(harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "-").NeverPrinted("Error")
	s.Exits(0, "diff", "note")
	s.Exits(0, "tree", "note")

	// The user may create CRDs, but not change them.
	user := s.As(harness.UniqueName("user"))
	user.Grant("ClusterRole", `
- {apiGroups: ["", kro.run, internal.kro.run, $NS.example.com], resources: ["*"], verbs: ["*"]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch, create]}`)
	s.Apply(harness.Graph("Typo", harness.PageSaying("${schema.spec.txet}")) +
		harness.Graph("Needy", harness.CustomNode("Widget")) +
		harness.Graph("Remote", harness.ChildNode("thing", "broken.example.com/v1", "Thing", "spec: {}")) +
		harness.Graph("Memo", harness.Page))
	p := user.Start("reconcile", "--all", "-o", "json")
	p.AwaitEvent(api.EventError, "txet")
	p.AwaitEvent(api.EventWait, "serve Widget")
	p.AwaitEvent(api.EventError, "broken.example.com", `"graph":"`+s.NS+`-remote"`)
	s.Apply(harness.Instance("Memo", "b"))
	p.AwaitEvent(api.EventReady, `/b"`)

	s.Apply(strings.Replace(harness.Graph("Memo", harness.PageSaying("new")), "text: string", "text: string\n      mood: string", 1))
	p.AwaitEvent(api.EventError, "cannot patch customresourcedefinitions")
	s.Apply(harness.Graph("Note", harness.PageSaying("moved on")))
	s.AwaitField("ConfigMap/a-page", ".data.text", "moved on")
	s.Repairs(p, "b-page")
	s.WantField("ConfigMap/b-page", ".data.text", "b")
	p.Interrupt()
}

func aBrokenGraphSpoilsNoOthersPlan(s *harness.Sandbox) {
	s.Apply(harness.Graph("Note", harness.Page) + harness.Graph("Memo", harness.Vault))
	s.WithStdin(harness.Instance("Note", "a")+harness.Instance("Memo", "b")).Exits(0, "reconcile", "--once", "-f", "-")
	s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	broken := harness.PageSaying("${schema.spec.typo}")
	s.Apply(harness.Graph("Wick", broken) + harness.Graph("Orb", harness.CustomNode("Widget")))
	s.Exits(1, "diff", "--all").WantStdout("scribble", `Not checked: .*-wick cannot run: .*typo`, `Not checked: .*-orb cannot run: .*Widget`)

	s.WithStdin(harness.Graph("Wick", broken)+harness.Graph("Note", harness.PageSaying("new"))).
		Exits(1, "diff", "-f", "-", "--cause=definition").WantStdout(`-> new`, `Not checked: .*-wick cannot run`)

	s.Apply(harness.Graph("Memo", broken))
	s.Exits(2, "diff", "--all").WantStdout("scribble", `\? Memo/b +cannot be checked: its RGD is invalid`).WantStderr("memo cannot run")
}

func aLiveKroIsLeftToWork(s *harness.Sandbox) {
	s.Apply(harness.Graph("Note", harness.Page))
	p := s.Start("reconcile", "note", "-o", "json")
	p.AwaitStderr("cannot tell whether a kro controller")
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	stopKro := s.RenewKroLease()
	p.AwaitEvent(api.EventConflict, "KroAlive", "kro-0")
	s.WantNoWriteDuring(func() {
		s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
		p.AwaitEvent(api.EventDrift)
		s.Refuses(`kro-0 holds the Lease.*watch or diff.*--force`, "reconcile", "--once", "note")
		s.Exits(1, "watch", "--once", "note").WantStdout("Drift")
	})

	narrow := s.As(harness.UniqueName("user"))
	narrow.Grant("ClusterRole", `[{apiGroups: ["", kro.run, internal.kro.run, apiextensions.k8s.io, $NS.example.com], resources: ["*"], verbs: ["*"]}]`)
	system := *narrow
	system.NS = "kube-system"
	system.Grant("Role", `[{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}]`)
	narrow.Refuses(`kro-0 holds the Lease kube-system/`, "reconcile", "--once", "note")

	other := s.As(harness.UniqueName("user"), "system:masters")
	other.WithStdin(harness.Graph("Memo", harness.Page)+harness.Instance("Memo", "b")).Exits(0, "reconcile", "--once", "-f", "-")
	other.Exits(0, "reconcile", "--once", "--force", "note")
	s.WantField("ConfigMap/a-page", ".data.text", "a")

	s.Delete("ConfigMap/a-page")
	stopKro()
	p.AwaitEvent(api.EventGraph, "Resumed")
	s.AwaitField("ConfigMap/a-page", ".data.text", "a")
	if r := p.Interrupt(); strings.Count(r.Stderr, "cannot tell") != 1 {
		s.T.Errorf("want one warning:\n%s", r)
	}
	s.Exits(0, "reconcile", "--once", "note") // the Lease is still there, but stale
	s.Delete(harness.KroLease)
}

func anOutageIsMadeGood(s *harness.Sandbox) {
	s.Apply(harness.Graph("Note", harness.Page))
	p := s.Binary().Start("reconcile", "note", "-o", "json")
	s.Apply(harness.Instance("Note", "a") + harness.Instance("Note", "b"))
	p.AwaitEvent(api.EventReady, `/a"`)
	p.AwaitEvent(api.EventReady, `/b"`)
	viewer := s.Start("watch", "-f", s.Write("graph.yaml", harness.Graph("Note", harness.Page)), "-o", "json")
	viewer.AwaitEvent(api.EventReady, `/a"`)

	harness.Check(s.T, s.Cluster.StopAPIServer())
	p.AwaitEvent(api.EventConnection, "Lost")
	viewer.AwaitEvent(api.EventConnection, "Lost")
	s.Refuses("no answer from the API server", "reconcile", "note")

	s.Write("graph.yaml", harness.Graph("Note", harness.Page, harness.Vault))

	// Frozen, the process can learn of this drift only afterwards.
	p.Signal(syscall.SIGSTOP)
	harness.Check(s.T, s.Cluster.StartAPIServer(s.T.Context()))
	s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	viewer.AwaitEvent(api.EventConnection, "Restored")
	viewer.AwaitEvent(api.EventDrift, "a-page")
	p.Signal(syscall.SIGCONT)
	p.AwaitEvent(api.EventConnection, "Restored")
	p.AwaitEvent(api.EventDrift, "a-page")
	p.AwaitEvent(api.EventRepair, "a-page")

	viewer.AwaitEvent(api.EventCreate, "a-vault") // saved during the outage
	s.Repairs(p, "b-page")
	s.Apply(harness.Graph("Note", harness.PageSaying("after")))
	s.AwaitField("ConfigMap/b-page", ".data.text", "after")
	for _, process := range []*harness.Process{p, viewer} {
		r := process.Interrupt().NeverPrinted(`"Removed"|"KindMissing"|"type":"Delete"`)
		if rows := harness.OfType(r.Events(), api.EventConnection); len(rows) != 2 {
			s.T.Errorf("want one loss and one return:\n%s", r)
		}
	}
}

// statusTellsOfGraphsAndKro needs to be alone in its cluster.
func statusTellsOfGraphsAndKro(s *harness.Sandbox) {
	s.Apply(harness.Graph("Note", harness.Page))
	s.WithStdin(harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "-")
	s.Exits(0, "status").WantStdout(`-note +Note +Active +- +1 +0`, `is unknown \(no Lease`)

	s.Apply(harness.Graph("Orb", harness.CustomNode("Widget")))
	s.Patch("ResourceGraphDefinition/$NS-orb", `status: {state: Inactive, conditions: [{type: Ready, status: "False"}, {type: GraphAccepted, status: "False", message: no schema}]}`, "status")
	stopKro := s.RenewKroLease()
	s.Exits(1, "status").WantStdout(`-orb +Orb +Inactive +- +- +-`, `-orb: GraphAccepted=False: no schema`, `kro v0.9 is running`)
	stopKro()
	s.Exits(0, "tree", "orb").WantStdout(`-orb is Inactive\n +GraphAccepted=False: no schema\n.*does not serve Widget`)

	s.Patch(harness.KroLease, `spec: {renewTime: "2020-01-01T00:00:00.000000Z"}`)
	s.Patch("Note/a", `spec: {text: edited}`)
	s.Exits(0, "tree", "note").WantStdout(`the spec has changed since; kro is not running \(Lease last renewed \w+ ago\)`)
	s.Exits(1, "status", "note").WantStdout(`/a +waiting .*the spec has changed since`)
	s.Delete(harness.KroLease)

	narrow := s.NewUser(`[{apiGroups: ["", $NS.example.com], resources: ["*"], verbs: [get, list]}]`)
	narrow.Exits(0, "tree", "note/a").WantStdout(`not allowed to read its ResourceGraphDefinition: give the RGD with -f`, `ConfigMap/a-page`)
	narrow.Grant("ClusterRole", `[{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]}]`)
	narrow.Exits(1, "status").WantStdout(`-note +Note +Unknown`).NeverPrinted("(is|has been) deleted|no longer exists")
}

func statusFailsWhenNothingReconciles(s *harness.Sandbox) {
	s.Apply(harness.Graph("Note", harness.Page))
	s.WithStdin(harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "-")
	s.Patch("Note/a", `status: {state: ERROR, conditions: [{type: Ready, status: "False", message: its last words, observedGeneration: 1}]}`, "status")
	s.RenewKroLease()()
	defer s.Delete(harness.KroLease)
	s.Patch(harness.KroLease, `spec: {holderIdentity: null}`)
	s.Exits(1, "status").WantStdout(`-note +Note +Active +- +1 +0`, `nothing reconciles it`, `1 with an out-of-date status`).NeverPrinted("last words")

	others := s.Start("reconcile", "note", "--leader-elect", "-l", "shard=other")
	others.AwaitLine("loaded")
	s.Exits(1, "status").WantStdout(`nothing reconciles 1 of its instances`)
	replica := s.Start("reconcile", "note", "--leader-elect")
	replica.AwaitLine("Ready")
	s.Exits(0, "status").WantStdout(`kro is not running .* kubectl rgd reconcile is running instead`)
	replica.Interrupt()
	others.Interrupt()
	s.Exits(1, "status").WantStdout(`nothing reconciles it`)
}

func TestTheFirstInstanceGoesByDiscovery(t *testing.T) {
	t.Parallel()
	s := harness.PrivateCluster(t).WithRGDAPI(t).Sandbox(t)
	s.WriteKitGraph()
	s.Write("a.yaml", harness.Instance("Kit", "a"))
	for _, c := range [][2]string{{"shortNames", "0.9.4"}, {"categories", "0.9"}} {
		s.Patch("CustomResourceDefinition/resourcegraphdefinitions.kro.run", `[{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties,
			value: {spec: {type: object, properties: {schema: {type: object, properties: {`+c[0]+`: {type: string}}}}}}}]`)
		s.Exits(1, "diff", "-f", "graph.yaml", "-f", "a.yaml").WantStdout(`Assumed kro ` + c[1] + `\.$`)
	}
	s.Apply(strings.NewReplacer("$NS.example.com\n  scope", "kro.run\n  scope", "graphs.$NS.example.com}",
		"graphs.kro.run}").Replace(harness.CustomKind("Graph")))
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "a.yaml").WantStderr(`Assumed kro 0\.10\.$`)
	s.WantField("ConfigMap/a-base", harness.ApplyOrderPath, "1")
}

func TestWhatIsNewerThanThePluginCannotBeTold(t *testing.T) {
	t.Parallel()
	s := harness.PrivateCluster(t).WithRGDAPI(t).Sandbox(t)
	note, memo := harness.Graph("Note", harness.Page), harness.Graph("Memo", harness.Page)
	s.Apply(note + memo)
	s.Exits(0, "reconcile", "--once", "--all")
	s.Apply(harness.Instance("Note", "a") + harness.Instance("Memo", "b") + harness.Instance("Memo", "annotated"))
	s.Exits(0, "reconcile", "--once", "--all")

	s.Apply(strings.Replace(note, "spec:\n  schema:", "spec:\n  waves: [1, 10]\n  schema:", 1))
	s.Patch("Memo/annotated", `metadata: {annotations: {kro.run/graph-revision: "1"}}`) // ignored, as this kro does not pin revisions
	for _, name := range []string{"Note/a", "Memo/b", "Memo/annotated"} {
		s.Patch(name, `spec: {text: next}`)
	}
	const newer = "newer than this plugin.* spec.waves"
	s.Exits(2, "diff", "--all").WantStdout(newer, "~ ConfigMap/annotated-page", "of 3 instances").NeverPrinted("No changes")
	s.Exits(2, "diff", "note/a").NeverPrinted("No changes")
	s.Run("tree", "--all").WantStdout("cannot be checked: .*"+newer, "^3 instances")
	for _, command := range []string{"watch", "reconcile"} {
		s.Exits(2, command, "--once", "--all").WantStdout(newer).WantStderr("cannot be checked: .*" + newer)
	}
	for page, want := range map[string]string{"a": "a", "b": "next", "annotated": "next"} {
		s.WantField("ConfigMap/"+page+"-page", ".data.text", want)
	}
}
