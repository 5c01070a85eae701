//go:build unix

package bench

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// BenchmarkReadFleet times the commands that read one instance or all of them, in a fleet of one and in a large fleet.
func BenchmarkReadFleet(b *testing.B) {
	for _, size := range []int{1, largeFleet} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			a := newFleet(b, size)
			defer a.stop()
			a.storeAndConverge()
			tabulate(func(results *table) {
				results.column("time")("bare lists", "%.2f s", min(a.bareLists(), a.bareLists(), a.bareLists()).Seconds())
				for _, command := range []string{
					"status", "tree storefront", "diff storefront",
					"tree storefront/shop-0000", "diff storefront/shop-0000", "eval storefront/shop-0000 service.spec", "tree --for deploy/shop-0000",
					"__complete tree storefront/",
				} {
					a.bestOfThree(results, command, 0, *binary, strings.Fields(command)...)
				}
				a.bestOfThree(results, "kubectl get -o name", 0, filepath.Join(a.Cluster.BinDir, "kubectl"), "get", "storefronts", "-o", "name", "--cache-dir", b.TempDir())
				a.bestOfThree(results, "diff -f, one node changed", 1, *binary, "diff", "-f", a.oneNodeChanged())
			})
		})
	}
}

// bareLists reads the seven kinds of the storefronts side by side and unpaged, and throws the bytes away.
func (a *arena) bareLists() time.Duration {
	client, began := must(rest.HTTPClientFor(a.Cluster.Config))(a.T), time.Now()
	var group errgroup.Group
	for root, resources := range map[string]string{
		"api/v1": "configmaps secrets serviceaccounts services", "apis/apps/v1": "deployments",
		"apis/rbac.authorization.k8s.io/v1": "roles", "apis/kro.run/v1alpha1": "storefronts",
	} {
		for resource := range strings.FieldsSeq(resources) {
			group.Go(func() error {
				response, err := client.Get(a.Cluster.Config.Host + "/" + root + "/namespaces/default/" + resource)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
					return fmt.Errorf("listing %s: %s", resource, response.Status)
				}
				return err
			})
		}
	}
	harness.Check(a.T, group.Wait())
	return time.Since(began)
}

// BenchmarkHealth times the commands of someone on call, when every third Deployment has stalled on a Pod that crashes.
func BenchmarkHealth(b *testing.B) {
	tabulate(func(results *table) {
		for _, size := range []int{fleetSize, largeFleet} {
			a := newTenants(b, size)
			a.storeAndConverge()
			a.degradeAThird(size)
			far := relay(b, a.Cluster.Config.Host, roundTrip)
			for command, code := range map[string]int{"status": 1, "tree tenant": 0, "tree tenant/shop-0000": 0} {
				args := strings.Fields(command)
				row := fmt.Sprint(command, ", ", size, " instances")
				a.bestOfThree(results, row, code, *binary, args...)
				results.column("far")(row, "%.2f s", a.timeToEnd(code, *binary, append(args, "--server", far)...).Seconds())
			}
			a.stop()
		}
	})
}

func (a *arena) degradeAThird(size int) {
	ctx, pods, deployments := a.T.Context(), a.Cluster.ClientFor(a.T, a.Ref("Pod")), a.Cluster.ClientFor(a.T, a.Ref("Deployment"))
	a.create(pods, 0, size, func(i int) *unstructured.Unstructured {
		return harness.ParseObjects(a.T, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {tenant: %[1]s}}, spec: {%s}}`, instanceName(i), harness.PodSpec))[0]
	})
	for i := range size {
		rollout, pod := `replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1`, `{phase: Running}`
		if i%3 == 0 {
			rollout, pod = harness.StalledRollout, harness.PodCrashes
		}
		patch := func(client dynamic.ResourceInterface, status string) {
			must(client.Patch(ctx, instanceName(i), types.MergePatchType, must(yaml.YAMLToJSON([]byte("status: "+status)))(a.T), metav1.PatchOptions{}, "status"))(a.T)
		}
		patch(deployments, "{observedGeneration: 1, "+rollout+"}")
		patch(pods, pod)
	}
}
