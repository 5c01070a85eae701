//go:build !noserver

package plan_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func workload(kind, fields, container string) string {
	return harness.ChildNode("web", "apps/v1", kind, `spec: {`+fields+` selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, `+container+`}]}}}`)
}

func TestWhatOneApplyCannotDoFailsForKro(t *testing.T) {
	t.Parallel()
	const image = `image: "web:1"`
	service := func(port string) string {
		return harness.ChildNode("web", "v1", "Service", `spec: {type: NodePort, ports: [{name: http, port: `+port+`}]}`)
	}
	for name, c := range map[string]struct {
		before, after, refusal string
		// coOwned is applied by another manager, which offline plans cannot know.
		coOwned string
	}{
		"Recreate": {before: workload("Deployment", "", image), after: workload("Deployment", "strategy: {type: Recreate},", image), refusal: "spec.strategy.rollingUpdate"},
		"OnDelete": {before: workload("StatefulSet", "", image), after: workload("StatefulSet", "updateStrategy: {type: OnDelete},", image), refusal: "spec.updateStrategy.rollingUpdate"},
		"a renumbered port": {
			before: service("80"), after: service("81"), refusal: `spec.ports\[1\].name`,
			coOwned: `{apiVersion: v1, kind: Service, metadata: {name: a-web}, spec: {ports: [{name: http, port: 80, appProtocol: http}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stored(t, c.before)
			s.Apply(c.coOwned)
			planEdit(s, 1, []string{c.after}, "--gate").WantStdout(`! \w+/a-web +will fail: `+c.refusal, "ready -> failed").NeverPrinted("would")
			planEdit(s, 0, []string{c.after}, "--by=reconcile", "--fail-on=fail").WantStdout(`~ \w+/a-web`)
			if c.coOwned == "" {
				s.Exits(1, "diff", "--gate", "--from", "graph.yaml", "-f", "edited.yaml").WantStdout(`will fail: ` + c.refusal)
			}
		})
	}
}

func TestAKeyDroppedFromStringDataStaysUnderKro(t *testing.T) {
	t.Parallel()
	secret := func(keys string) []string {
		return []string{harness.ChildNode("ring", "v1", "Secret", "stringData: "+keys)}
	}
	s := stored(t, secret("{key: one, spare: two}")...)
	planEdit(s, 1, secret("{key: one}")).WantStdout(`= Secret/a-ring +data.spare is removed from the template but stays on the object`)
	s.Exits(1, "diff", "--from", "graph.yaml", "-f", "edited.yaml").WantStdout(`= Secret/example-ring +data.spare is removed from the template but stays`)
	planEdit(s, 1, secret("{key: one}"), "--by=reconcile").WantStdout(`data.spare: .* -> \(none\)`)
}

func TestAValueOrderedByAMapFailsAndDegrades(t *testing.T) {
	t.Parallel()
	page := func(expression string) []string { return []string{harness.PageSaying("${" + expression + "}")} }
	s := stored(t, harness.Page)
	const pairs = "{'a': schema.spec.text, 'b': 'z'}"
	for _, harmless := range []string{pairs + ".map(k, k).sort().join()", "{'a': 'z'}.map(k, k).join()", "string(" + pairs + ".all(k, k != ''))"} {
		planEdit(s, 0, page(harmless), "--gate")
	}
	unordered := page(pairs + ".map(k, k).join()")
	planEdit(s, 1, unordered, "--gate").WantStdout(`! ConfigMap/a-page +will fail: kro keeps rewriting it: data.text takes its order from a map`)
	planEdit(s, 0, unordered, "--gate", "--by=reconcile")

	s.Apply(harness.Graph("Note", unordered...))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.Exits(1, "status", "$NS-note").WantStdout(`/a +degraded .*kro keeps rewriting it`)
	s.Run("watch", "--once", "$NS-note").WantStdout(`Degraded +ConfigMap/a-page +kro keeps rewriting it`)
	planEdit(s, 0, append(unordered, harness.ChildNode("extra", "v1", "ConfigMap", "data: {}")), "--gate") // it was failing already

	collection := harness.Node(`{id: parts, forEach: [{key: "${` + pairs + `.map(k, k)}"}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "part-${key}"}}}`)
	planEdit(s, 1, []string{collection}, "--fail-on=fail").WantStdout(`! ConfigMap/part-a +will fail: kro keeps rewriting it: forEach`)
}

func TestAnEditedReadyWhenIsJudgedOnTheSettledObject(t *testing.T) {
	t.Parallel()
	web := func(replicas, image, test string) []string {
		return []string{strings.Replace(workload("Deployment", "replicas: "+replicas+",", `image: "`+image+`"`), "{id: web,", `{id: web, readyWhen: ["${`+test+`}"],`, 1)}
	}
	s := stored(t, web("2", "web:1", "web.spec.replicas > 0")...)
	s.RollOut("Deployment/a-web")
	planEdit(s, 1, web("2", "web:2", "web.status.availableReplicas == 5"), "--gate").WantStdout("ready -> waiting", "restarts its Pods", "gate fails on: unready")
	planEdit(s, 0, web("5", "web:2", "web.status.availableReplicas == 5"), "--gate")
	planEdit(s, 0, web("3", "web:2", "web.status.availableReplicas == web.spec.replicas"), "--gate")
}

func TestAScaledWorkloadIsJudgedWithItsNewCounts(t *testing.T) {
	t.Parallel()
	web := func(replicas string) []string {
		return []string{strings.Replace(workload("Deployment", "replicas: "+replicas+",", `image: "web:1"`), "{id: web,", `{id: web, readyWhen: ["${web.status.availableReplicas == web.spec.replicas}"],`, 1)}
	}
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", web("2")...))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.Apply(harness.Instance("Note", "a"))
	s.Run("reconcile", "--once", "$NS-note")
	s.RollOut("Deployment/a-web")
	s.Exits(0, "reconcile", "--once", "$NS-note")
	planEdit(s, 0, web("3"), "--gate")
	planEdit(s, 1, web("0"), "--gate").WantStdout("gate fails on: unready") // the server omits a count of zero
}
