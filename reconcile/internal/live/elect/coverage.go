package elect

import (
	"context"
	"encoding/json"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// Announce sets which instances the Leases say that their holder serves, from their next renewal on.
func (c *Candidate) Announce(coverage input.Coverage) { c.coverage.Store(&coverage) }

// An announcingClient adds the label and the annotation that status looks for to each Lease that it writes.
type announcingClient struct {
	coordination.LeaseInterface
	coverage *atomic.Pointer[input.Coverage]
}

// Leases returns the client itself, which is bound to the election's namespace.
func (c announcingClient) Leases(string) coordination.LeaseInterface { return c }

func (c announcingClient) Create(ctx context.Context, lease *coordinationv1.Lease, opts metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.LeaseInterface.Create(ctx, c.marked(lease), opts)
}

func (c announcingClient) Update(ctx context.Context, lease *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.LeaseInterface.Update(ctx, c.marked(lease), opts)
}

func (c announcingClient) marked(lease *coordinationv1.Lease) *coordinationv1.Lease {
	coverage, _ := json.Marshal(c.coverage.Load()) // a Coverage always encodes
	metav1.SetMetaDataLabel(&lease.ObjectMeta, cluster.LeaderLabel, "true")
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, cluster.CoverageAnnotation, string(coverage))
	return lease
}
