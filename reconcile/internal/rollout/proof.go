package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/tree"
)

// This file makes sure that a wave in which nothing went wrong has shown something.

// soak waits until a wave has stayed healthy, and then reads it from the server once more: a connection can die without a sign,
// and its watches then report nothing. It returns how many instances are healthy, those of earlier waves included.
func (r *rollout) soak(ctx context.Context, w *watcher, step string, wave []*member) (healthy int, err error) {
	if healthy, err = w.await(ctx, step, wave, r.opts.Soak); err != nil {
		return healthy, err
	}
	_, err = inSession(ctx, r, r.inForce(keysOf(wave)), kube.ReadOnly, func(ctx context.Context, s *cluster.Session) (*cluster.Fleet, error) {
		fleet, unhealthy, err := tree.Survey(ctx, s)
		for _, key := range object.SortedKeys(unhealthy) {
			if u := unhealthy[key]; u.State == api.StateDegraded {
				return nil, &halt{reason: "Failed", culprits: []object.Key{key}, message: fmt.Sprintf("%s is degraded: %s", key, u.Why)}
			}
		}
		return fleet, err
	})
	return healthy, err
}

// A workloadNode is a node of the graph, or of a graph that it nests, whose children run Pods.
type workloadNode struct{ id, kind string }

// noteRestarts records the workloads whose Pod template a wave's plan changes.
func (r *rollout) noteRestarts(p *api.Plan) {
	for _, entry := range p.Entries() {
		kind := schema.FromAPIVersionAndKind(entry.Object.APIVersion, entry.Object.Kind).GroupKind()
		if health.ReplacesPods(kind) && slices.ContainsFunc(entry.Changes, func(c api.Change) bool { return strings.HasPrefix(c.Path, "spec.template") }) {
			node := workloadNode{entry.Node, kind.Kind}
			r.restarted[node] = append(r.restarted[node], entry.Object)
		}
	}
}

// checkPodsHaveRun returns a halt if the waves have changed the Pod template of a node, and no Pod has been started from it.
// Such a workload is healthy whatever its template says.
func (r *rollout) checkPodsHaveRun(ctx context.Context) error {
	for _, node := range slices.SortedFunc(maps.Keys(r.restarted), func(a, b workloadNode) int { return cmp.Compare(a.id, b.id) }) {
		workloads := r.restarted[node]
		hasRun, err := inSession(ctx, r, r.opts.Options, kube.ReadOnly, func(ctx context.Context, s *cluster.Session) (bool, error) {
			for _, ref := range workloads {
				kind, _ := kinds.Builtin(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
				live, err := s.Client.Get(ctx, cluster.At(kind, object.Key{Namespace: ref.Namespace, Name: ref.Name}))
				if err != nil || live != nil && health.HasUpdatedPods(live) {
					return true, err
				}
			}
			return false, nil
		})
		why := "no Pod has run the new template of " + phrase.AndMore(workloads[0].String(), len(workloads)) + ", because it has no replicas or because of its update strategy"
		switch {
		case err != nil:
			return err
		case hasRun:
		case r.opts.Force:
			r.say("Partial", "%s", why)
		default:
			return &halt{reason: "Untried", message: why + "; choose other instances with --first, replace a Pod during the soak, or pass --force"}
		}
	}
	return nil
}
