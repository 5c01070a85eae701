//go:build unix

package bench

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// tightPriorityLevel gives the contender about two seats of the server's 600, and no queue.
const tightPriorityLevel = `{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: tight},
 spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}}
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: tight},
 spec: {matchingPrecedence: 100, priorityLevelConfiguration: {name: tight}, rules: [{subjects: [{kind: User, user: {name: throttled}}],
  resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: throttled},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: throttled}]}`

// BenchmarkThrottling converges 40 instances under a tight level of API Priority and Fairness.
func BenchmarkThrottling(b *testing.B) {
	tabulate(func(results *table) {
		for _, concurrency := range []string{"--concurrency=16", "--concurrency=2"} {
			a := newArenaIn(b, harness.FairCluster(b), storefront, "Storefront")
			a.Apply(tightPriorityLevel)
			a.Kubectl("wait", "flowschema/tight", "--for=condition=Dangling=False")
			a.addInstances(0, 40, map[string]any{})
			a.Sandbox = a.As("throttled")
			results.column("Converge")(concurrency, "%.1f s", a.timeCommand(0, a.plugin("reconcile", "--once", concurrency)).Seconds())
			a.stop()
		}
	})
}
