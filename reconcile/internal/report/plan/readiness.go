package plan

import (
	"context"
	"maps"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// judgeEditedReadyWhen predicts that a changed child will stay unready if its readyWhen is edited, and holds neither for the
// object as it is nor once it has settled again. Otherwise the outcome of its rollout is left open.
func (ip *instancePlanner) judgeEditedReadyWhen(ctx context.Context, c *assess.Child, applied graph.Observed) {
	p, baseline := ip.planner, ip.planner.baselines[ip.key.Kind]
	if baseline == nil || c.Live == nil || c.Live.Object["status"] == nil || !c.Action.IsChange() || c.AfterControllers != nil || applied.Err != nil ||
		p.nodesOf(ip.instance.Compiled.Definition).Same(p.nodesOf(baseline.Definition), c.Node().ID, "readyWhen") {
		return
	}
	applied.Object = settled(c.Live.Object, applied.Object)
	if c.Rendered.FailsReadyWhen(ctx, c.AsLive()) && c.Rendered.FailsReadyWhen(ctx, applied) {
		c.AfterControllers = &applied
	}
}

// settled returns a changed object with the status that it had before, adjusted to its new generation and number of replicas.
func settled(before, after map[string]any) map[string]any {
	status, _ := before["status"].(map[string]any)
	status = maps.Clone(status)
	replicasBefore, _ := field.Keys("spec", "replicas").Get(before)
	replicasAfter, scales := field.Keys("spec", "replicas").Get(after)
	for name, value := range status {
		if count, isCount := value.(int64); scales && isCount && count == replicasBefore && strings.HasSuffix(strings.ToLower(name), "replicas") {
			status[name] = replicasAfter
		}
	}
	if generation, found := object.MetadataPath("generation").Get(after); found && status["observedGeneration"] != nil {
		status["observedGeneration"] = generation
	}
	return object.StatusPath.With(after, status)
}
