//go:build unix

package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// BenchmarkDelete times the teardown of a whole fleet: by us, by bare requests, and by each kro that is at hand.
func BenchmarkDelete(b *testing.B) {
	for _, size := range []int{fleetSize, largeFleet} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			tabulate(func(results *table) {
				measure := func(contender string, tearDown func(*arena, record)) {
					a := newFleet(b, size)
					defer a.stop()
					tearDown(a, results.column(contender))
					if left := a.Names("ConfigMap"); slices.ContainsFunc(left, func(name string) bool { return strings.HasPrefix(name, "shop-") }) {
						b.Errorf("%s has left children behind", contender)
					}
				}
				measure("kubectl-rgd", func(a *arena, set record) {
					set("Converge", "%.1f s", a.storeAndConverge().Seconds())
					c := a.costOf(0, a.command(*binary, "delete", "storefront", "--all-instances", "--timeout=20m"))
					set("Delete", "%.1f s", c.wall.Seconds())
					set("Requests per instance", "%.1f", float64(c.requests)/float64(size))
					set("Peak RSS", "%.0f MiB", c.peakRSS)
				})
				measure("floor", func(a *arena, set record) {
					a.storeAndConverge()
					set("Delete", "%.1f s", a.bareTeardown(size).Seconds())
				})
				for _, kro := range harness.Filter(harness.Peers, harness.Peer.IsAvailable) {
					if size == fleetSize { // in a large fleet, each pass of kro lists the whole namespace, which takes too long
						measure("tuned kro "+kro.Version, func(a *arena, set record) { a.teardownBy(kro, size, set) })
					}
				}
			})
		})
	}
}

// eachInstance calls do with the name of each instance, inFlight at a time.
func (a *arena) eachInstance(size int, do func(name string) error) {
	var group errgroup.Group
	group.SetLimit(inFlight)
	for i := range size {
		group.Go(func() error { return do(instanceName(i)) })
	}
	harness.Check(a.T, group.Wait())
}

// bareTeardown sends only the eight writes for each instance that no teardown can avoid.
func (a *arena) bareTeardown(size int) time.Duration {
	ctx, suffixes := a.T.Context(), map[dynamic.ResourceInterface]string{}
	for kind, suffix := range map[string]string{
		"ConfigMap": "-settings", "Secret": "-token", "ServiceAccount": "", "rbac.authorization.k8s.io/v1 Role": "-reader", "Deployment": "", "Service": "",
	} {
		suffixes[a.Cluster.ClientFor(a.T, a.Ref(kind))] = suffix
	}
	began := time.Now()
	a.eachInstance(size, func(name string) error {
		err := a.instances.Delete(ctx, name, metav1.DeleteOptions{})
		for client, suffix := range suffixes {
			err = errors.Join(err, client.Delete(ctx, name+suffix, metav1.DeleteOptions{}))
		}
		_, last := a.instances.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		return errors.Join(err, last)
	})
	return time.Since(began)
}

// teardownBy times a kro from the first delete of an instance until the last instance is gone.
func (a *arena) teardownBy(kro harness.Peer, size int, set record) {
	a.installFor(kro)
	p, took := a.converge(a.tuned(kro), size)
	defer p.Kill()
	set("Converge", "%.1f s", took.Seconds())
	before, began := len(a.requestsUntilQuiet(0)), time.Now()
	a.eachInstance(size, func(name string) error { return a.instances.Delete(a.T.Context(), name, metav1.DeleteOptions{}) })
	for len(must(a.instances.List(a.T.Context(), metav1.ListOptions{Limit: 1}))(a.T).Items) > 0 {
		if time.Sleep(100 * time.Millisecond); time.Since(began) > patience {
			a.T.Fatalf("not done after %s:\n%s", patience, p.tail())
		}
	}
	set("Delete", "%.1f s", time.Since(began).Seconds())
	set("Requests per instance", "%.1f", 1+count(a.requests()[before:])/float64(size))
}
