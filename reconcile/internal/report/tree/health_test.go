//go:build !noserver

package tree_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	deployment = "Deployment/a-web"
	// surging is a rollout whose old Pod is still available, so that the usual readyWhen holds.
	surging   = `replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1`
	jobFailed = `status: {startTime: "2020-01-01T00:00:00Z", failed: 1, conditions: [
		{type: FailureTarget, status: "True", reason: BackoffLimitExceeded}, {type: Failed, status: "True", reason: BackoffLimitExceeded}]}`
)

// widgets defines a custom kind with a free-form status.
var widgets = strings.Replace(harness.CustomKind("Widget"), "properties: {spec:", "properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec:", 1)

func cannotPull(s *harness.Sandbox) {
	s.Observe(deployment, surging)
	s.StartPod(deployment, harness.PodCannotPull)
}

// kroReports stores a status as kro writes it for the instance's current generation.
func kroReports(state, message string) func(*harness.Sandbox) {
	return func(s *harness.Sandbox) {
		s.Patch("Note/a", fmt.Sprintf(`status: {state: %s, conditions: [{type: Ready, status: "False", reason: NotReady, message: %q,
			observedGeneration: 1, lastTransitionTime: "2020-01-01T00:00:00Z"}]}`, state, message), "status")
	}
}

// storedNote stores the graph of Notes with the given nodes, and returns once the instance a has its children.
func storedNote(t *testing.T, others string, nodes ...string) *harness.Sandbox {
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(others + harness.Graph("Note", nodes...))
	s.Write("graphs.yaml", others+harness.Graph("Note", nodes...)+harness.Instance("Note", "a"))
	if r := s.Run("reconcile", "--once", "-f", "graphs.yaml"); r.Code > 1 {
		t.Fatal(r)
	}
	return s
}

func TestEveryCommandAgreesThatAnInstanceIsUnhealthy(t *testing.T) {
	t.Parallel()
	web, job := harness.WorkloadNode("Deployment"), harness.WorkloadNode("Job")
	inner := strings.NewReplacer("{name: \"${schema.metadata.name}-web\"}", "{name: a-web}").Replace(harness.Graph("Inner", web))
	for name, c := range map[string]struct {
		others, node string
		// harm puts the instance into the condition.
		harm  func(*harness.Sandbox)
		state api.State
		cause string
		// isFinal is set if --wait must give up at once. isKros is set if only kro has the problem, so that reconcile solves it.
		isFinal, isKros bool
	}{
		"a Pod cannot pull": {node: web, harm: cannotPull, cause: "ImagePullBackOff, web:1"},
		"a Pod crashes": {node: harness.WorkloadNode("StatefulSet"), cause: "CrashLoopBackOff, container web exited with 1", harm: func(s *harness.Sandbox) {
			s.Observe("StatefulSet/a-web", "replicas: 1")
			s.StartPod("StatefulSet/a-web", harness.PodCrashes)
		}},
		"a Pod cannot be scheduled": {node: harness.WorkloadNode("DaemonSet"), cause: "Unschedulable: no room", harm: func(s *harness.Sandbox) {
			s.Observe("DaemonSet/a-web", "desiredNumberScheduled: 1")
			s.StartPod("DaemonSet/a-web", harness.PodUnschedulable)
		}},
		"the only Pod stops being ready": {node: harness.WorkloadNode("StatefulSet"), cause: "runs, but is not ready", harm: func(s *harness.Sandbox) {
			s.Observe("StatefulSet/a-web", "replicas: 1")
			s.StartPod("StatefulSet/a-web", `{phase: Running, conditions: [{type: Ready, status: "False", lastTransitionTime: "2020-01-02T00:00:00Z"}],
				containerStatuses: [{name: web, image: "web:1", imageID: "", ready: false, restartCount: 0, state: {running: {startedAt: "2020-01-01T00:00:00Z"}}}]}`)
		}},
		"a Job's Pod cannot pull": {node: job, cause: "ImagePullBackOff", harm: func(s *harness.Sandbox) {
			s.Patch("Job/a-web", `status: {startTime: "2020-01-01T00:00:00Z", active: 1}`, "status")
			s.StartPod("Job/a-web", harness.PodCannotPull)
		}},
		"a quota refuses the Pods": {node: web, cause: "FailedCreate.*exceeded quota", harm: func(s *harness.Sandbox) {
			s.Observe(deployment, `conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: exceeded quota}]`)
		}},
		"a rollout misses its deadline": {node: web, harm: func(s *harness.Sandbox) { s.Observe(deployment, harness.StalledRollout) }, cause: "ProgressDeadlineExceeded", isFinal: true},
		"a Job fails":                   {node: job, harm: func(s *harness.Sandbox) { s.Patch("Job/a-web", jobFailed, "status") }, cause: "BackoffLimitExceeded", isFinal: true},
		"a Job fails that readyWhen waits for": {
			node: strings.Replace(job, "id: web,", `id: web, readyWhen: ["${has(web.status.completionTime)}"],`, 1),
			harm: func(s *harness.Sandbox) { s.Patch("Job/a-web", jobFailed, "status") }, state: api.StateFailed, cause: "BackoffLimitExceeded", isFinal: true,
		},
		"a custom resource stalls": {others: widgets, node: harness.CustomNode("Widget"), cause: "Stalled=True .*no such zone", isFinal: true, harm: func(s *harness.Sandbox) {
			s.Patch("Widget/a-widget", `status: {conditions: [{type: Stalled, status: "True", reason: Invalid, message: no such zone, observedGeneration: 2}]}`)
		}},
		"a suspended instance's Pod cannot pull": {node: web, cause: "ImagePullBackOff", harm: func(s *harness.Sandbox) {
			cannotPull(s)
			s.Patch("Note/a", `metadata: {annotations: {kro.run/reconcile: suspended}}`)
		}},
		"a nested instance's Pod cannot pull": {others: inner, node: harness.CustomNode("Inner"), harm: cannotPull, cause: "ImagePullBackOff"},
		"kro reports an error":                {node: harness.Page, harm: kroReports("ERROR", "kro may not patch"), state: api.StateFailed, cause: "kro reports ERROR.*kro may not patch", isKros: true},
		"kro reports a wait":                  {node: harness.Page, harm: kroReports("IN_PROGRESS", "no such key"), state: api.StateWaiting, cause: "kro reports IN_PROGRESS.*no such key", isKros: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, state := storedNote(t, c.others, c.node), string(cmp.Or(c.state, api.StateDegraded))
			c.harm(s)
			s.Exits(1, "status", "$NS-note").WantStdout(`/a +` + state + ` .*` + c.cause)
			s.Exits(0, "tree", "$NS-note/a").WantStdout(`^Note \w+/a +`+state, c.cause)

			for _, command := range []string{"watch", "reconcile"} {
				p := s.Start(command, "$NS-note", "--once", "--wait")
				if c.isKros && command == "reconcile" {
					p.Wait().WantCode(0)
					s.Exits(0, "status", "$NS-note")
					return
				}
				p.AwaitLine(c.cause)
				end := p.CutShort
				if c.isFinal {
					end = p.Wait
				}
				if r := end().WantCode(1).WantStderr(`: 1 `+state+` \(after`, c.cause); strings.Contains(r.Stderr, "interrupted") == c.isFinal {
					t.Errorf("want it to give up by itself only after a final failure:\n%s", r)
				}
			}
		})
	}
}

func TestWaitComparesTheChildrenOfANestedInstance(t *testing.T) {
	t.Parallel()
	s := storedNote(t, harness.Graph("Inner", harness.Page), harness.CustomNode("Inner"))
	for cause, harm := range map[string]func(){
		"a-inner-page does not exist": func() { s.Delete("ConfigMap/a-inner-page") },
		"a-inner-page differs":        func() { s.Apply(harness.Graph("Inner", harness.PageSaying("edited"))) },
	} {
		harm()
		watch, reconcile := s.Start("watch", "$NS-note", "--once", "--wait"), s.Start("reconcile", "$NS-note", "--once", "--wait")
		watch.AwaitLine(cause)
		reconcile.AwaitLine(cause)
		s.Exits(0, "reconcile", "$NS-inner", "--once")
		watch.Wait().WantCode(0)
		reconcile.Wait().WantCode(0)
	}
}

func TestWaitFailsIfThereIsNothingLeftToWaitFor(t *testing.T) {
	t.Parallel()
	s := storedNote(t, "", harness.WorkloadNode("Deployment"))
	s.Exits(1, "watch", "$NS-note", "-l", "canary=typo", "--once", "--wait").WantStderr("no instance matches canary=typo")
	p := s.Start("watch", "$NS-note/a", "--once", "--wait")
	p.AwaitLine("no controller has observed")
	s.Exits(0, "delete", "$NS-note/a")
	p.Wait().WantCode(1).WantStderr("it was deleted during the wait")
}

func TestWaitEndsWithTheRollout(t *testing.T) {
	t.Parallel()
	s := storedNote(t, "", harness.WorkloadNode("Deployment"))
	readsPods := func(r cluster.Request) bool { return r.Resource == "pods" }
	s.Exits(0, "status", "$NS-note") // no controller has observed the Deployment
	p := s.Start("reconcile", "$NS-note", "--once", "--wait", "-o", "json")
	p.AwaitEvent(api.EventWait, "RollingOut", "no controller has observed")
	if slices.ContainsFunc(s.Requests(), readsPods) {
		t.Error("it looked below a workload that no controller has observed")
	}

	cannotPull(s)
	p.AwaitEvent(api.EventDegraded, "PodFailing", "Pod/a-web-x: ImagePullBackOff")
	s.WantField("Note/a", ".status.state", "ACTIVE")
	s.Exits(0, "watch", "$NS-note", "--once").WantStdout(`Degraded +Deployment/a-web`).WantStderr("1 degraded")
	s.Delete("Pod/a-web-x")
	s.Exits(0, "tree", "$NS-note").WantStdout(`/a +ready`, "its rollout is not finished: Pending termination: 1")
	s.RollOut(deployment)
	events := p.Wait().WantCode(0).WantStderr("1 ready").Events()
	harness.WantStrings(t, "rows", harness.Gist(events, api.EventDegraded, api.EventHealthy, api.EventReady),
		"Degraded Deployment/a-web PodFailing", "Healthy Deployment/a-web Recovered", "Ready Converged")

	if below := harness.Filter(s.RequestsDuring(func() {
		s.Exits(0, "status", "$NS-note")
		s.Exits(0, "watch", "$NS-note", "--once", "--wait")
	}), readsPods); len(below) > 0 {
		t.Errorf("it looked below a healthy workload: %v", below)
	}
}

func TestAFailureThatADueChangeMayEndIsNotFinal(t *testing.T) {
	t.Parallel()
	web := harness.WorkloadNode("Deployment")
	s := storedNote(t, "", web)
	s.Observe(deployment, harness.StalledRollout)
	s.Write("fixed.yaml", harness.Graph("Note", strings.Replace(web, "web:1", "web:2", 1)))
	watch := s.Start("watch", "-f", "fixed.yaml", "--once", "--wait")
	watch.AwaitLine("ProgressDeadlineExceeded")
	reconcile := s.Start("reconcile", "-f", "fixed.yaml", "--once", "--wait")
	reconcile.AwaitLine("no controller has observed")
	s.RollOut(deployment)
	watch.Wait().WantCode(0)
	reconcile.Wait().WantCode(0)
}

func TestWhatCannotBeReadIsNotCalledReady(t *testing.T) {
	t.Parallel()
	s := storedNote(t, "", harness.Page, harness.WorkloadNode("Deployment"))
	s.Write("graph.yaml", harness.Graph("Note", harness.Page, harness.WorkloadNode("Deployment")))
	cannotPull(s)
	for resources, cause := range map[string]string{
		"notes":                          "cannot list configmaps",
		"notes, configmaps":              "cannot list deployments",
		"notes, configmaps, deployments": "its Pods could not be checked: forbidden: cannot list pods",
	} {
		viewer := s.NewUser(`[{apiGroups: ["", apps, $NS.example.com], resources: [` + resources + `], verbs: [get, list]}]`)
		viewer.Exits(1, "status", "-f", "graph.yaml").WantStdout(`/a +not visible .*` + cause)
	}

	s = storedNote(t, "", harness.Vault)
	s.Write("graph.yaml", harness.Graph("Note", harness.Vault))
	s.NewUser(`[{apiGroups: [$NS.example.com], resources: [notes], verbs: [list]}]`).Exits(1, "status", "-f", "graph.yaml").WantStdout(`/a +not visible`)
}

func TestKrosReportIsStaleOnlyForAnEarlierSpec(t *testing.T) {
	t.Parallel()
	s := storedNote(t, "", harness.PageSaying("fixed"))
	kroReports("ERROR", "kro may not patch")(s)
	s.Exits(0, "diff", "$NS-note").WantStdout("stays failed.*kro may not patch").NeverPrinted("failed -> ready")
	p := s.Start("watch", "$NS-note", "--once", "--wait")
	p.AwaitLine("kro may not patch")
	s.Patch("Note/a", `status: {state: ACTIVE, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, "status")
	p.Wait().WantCode(0)

	kroReports("ERROR", "kro may not patch")(s)
	s.Patch("Note/a", "spec: {text: edited}")
	s.Exits(0, "tree", "$NS-note").WantStdout("the spec has changed since").NeverPrinted("kro reports")
}

func TestAStaleCRDGivesNoDefaults(t *testing.T) {
	t.Parallel()
	router := func(fields, value string) string {
		node := harness.ChildNode("table", "v1", "ConfigMap", `data: '${schema.spec.routes.transformMap(name, r, `+value+`)}'`)
		return strings.Replace(harness.Graph("Note", node), "    spec:\n      text: string", "    types: {Route: {"+fields+"}}\n    spec:\n      routes: map[string]Route", 1)
	}
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(router("host: string", "r.host"))
	s.WithStdin(`{apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {name: a}, spec: {routes: {shop: {host: shop}}}}`).Exits(0, "reconcile", "--once", "-f", "-")
	edited := router(`host: string, port: "integer | default=80"`, `r.host + ":" + string(r.port)`)
	s.Write("edited.yaml", edited)
	s.Exits(1, "diff", "-f", "edited.yaml", "--fail-on=unready").WantStdout("ready -> waiting").NeverPrinted("shop:80")

	s.Apply(edited)
	s.Exits(1, "status", "$NS-note").WantStdout(`/a +waiting .*port`, "is not updated")
	s.Exits(0, "tree", "$NS-note").WantStdout(`/a +waiting`, `is not updated \(.*port`)
	s.Exits(0, "eval", "$NS-note/a", "schema.spec").NeverPrinted("port")
}
