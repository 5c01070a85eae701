package plan

import (
	"context"
	"maps"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// judgeSettled predicts that a changed child will stay unready, if it fails readyWhen once it has settled again. That is trusted for a
// workload that is scaled, and for an edited readyWhen that the child fails now too. Otherwise the outcome of its rollout is left open.
func (ip *instancePlanner) judgeSettled(ctx context.Context, c *assess.Child, applied graph.Observed) {
	if c.Live == nil || c.Live.Object["status"] == nil || !c.Action.IsChange() || c.AfterControllers != nil || applied.Err != nil {
		return
	}
	p, planned, running := ip.planner, ip.instance.Compiled.Definition, ip.running().Definition
	isEdited := running != planned && !p.nodesOf(planned).Same(p.nodesOf(running), c.Node().ID, "readyWhen")
	before, _ := replicasPath.Get(c.Live.Object)
	after, _ := replicasPath.Get(applied.Object)
	replicas, isKnown := after.(int64)
	isScaled := health.IsWorkload(c.Key.Kind) && isKnown && before != after
	if !isEdited && !isScaled {
		return
	}

	status, _ := c.Live.Object["status"].(map[string]any)
	if status = maps.Clone(status); status == nil {
		return
	}
	if generation, found := object.MetadataPath("generation").Get(applied.Object); found && status["observedGeneration"] != nil {
		status["observedGeneration"] = generation
	}
	if isScaled {
		setCounts(status, c.Key.Kind.Kind, replicas)
	}
	applied.Object = object.StatusPath.With(applied.Object, status)
	if failsNow := c.Rendered.FailsReadyWhen(ctx, c.AsLive()); (isEdited && failsNow || isScaled && !failsNow) && c.Rendered.FailsReadyWhen(ctx, applied) {
		c.AfterControllers = &applied
	}
}

var replicasPath = field.Keys("spec", "replicas")

// setCounts gives a workload's status the counts of a finished rollout. The server omits most counts that are zero.
func setCounts(status map[string]any, kind string, replicas int64) {
	delete(status, "unavailableReplicas")
	names := []string{"replicas", "readyReplicas", "availableReplicas", "updatedReplicas"}
	if kind == "StatefulSet" {
		names = append(names, "currentReplicas")
	}
	for _, name := range names {
		keepsZero := name == "replicas" && kind != "Deployment" || name == "availableReplicas" && kind == "StatefulSet"
		if status[name] = replicas; replicas == 0 && !keepsZero {
			delete(status, name)
		}
	}
}
