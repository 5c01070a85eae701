//go:build unix

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const (
	contenderUser = "contender"
	inFlight      = 16
	patience      = 10 * time.Minute
	// quietTime is longer than the 3 s after which kro comes back to an instance.
	quietTime = 4 * time.Second
)

// An arena is a fresh control plane that has a graph's CRD.
type arena struct {
	*harness.Sandbox
	graph      string
	kind       string
	instances  dynamic.ResourceInterface
	configMaps dynamic.ResourceInterface
}

func newArena(t testing.TB, graph, kind string) *arena {
	return newArenaIn(t, harness.PrivateCluster(t), graph, kind)
}

func newArenaIn(t testing.TB, c *harness.Cluster, graph, kind string) *arena {
	s := c.SandboxIn(t, metav1.NamespaceDefault).Binary().As(contenderUser, "system:masters")
	a := &arena{Sandbox: s, graph: graph, kind: kind}
	a.install(writeFile(t, "crd.yaml", must(a.plugin("render", "--crd").Output())(t)))
	a.instances = s.Cluster.ClientFor(t, s.Ref("kro.run/v1alpha1 "+kind))
	a.configMaps = s.Cluster.ClientFor(t, s.Ref("ConfigMap"))
	return a
}

func (a *arena) stop() { harness.Check(a.T, a.Cluster.Stop()) }

func writeFile(t testing.TB, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	harness.Check(t, os.WriteFile(path, data, 0o600))
	return path
}

// command has the environment of the benchmark, so that GOGC and its like reach a contender.
func (a *arena) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+a.Kubeconfig)
	return cmd
}

// plugin runs the binary on the arena's graph, with default flags.
func (a *arena) plugin(args ...string) *exec.Cmd {
	return a.command(*binary, append(args, "-f", a.graph)...)
}

func (a *arena) install(crds string) {
	crds = must(filepath.Abs(crds))(a.T)
	a.Kubectl("apply", "--server-side", "-f", crds)
	a.Kubectl("wait", "--for=condition=Established", "-f", crds)
}

func instanceName(i int) string { return fmt.Sprintf("shop-%04d", i) }

func (a *arena) instance(i int, spec map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "kro.run/v1alpha1", "kind": a.kind, "metadata": map[string]any{"name": instanceName(i)}, "spec": spec,
	}}
}

// create makes the objects numbered from first up to, and without, end.
func (a *arena) create(client dynamic.ResourceInterface, first, end int, object func(int) *unstructured.Unstructured) {
	var group errgroup.Group
	group.SetLimit(inFlight)
	for i := first; i < end; i++ {
		group.Go(func() error {
			_, err := client.Create(a.T.Context(), object(i), metav1.CreateOptions{})
			return err
		})
	}
	harness.Check(a.T, group.Wait())
}

func (a *arena) addInstances(first, end int, spec map[string]any) {
	a.create(a.instances, first, end, func(i int) *unstructured.Unstructured { return a.instance(i, spec) })
}

func (a *arena) deleteInstance(i int) {
	harness.Check(a.T, a.instances.Delete(a.T.Context(), instanceName(i), metav1.DeleteOptions{}))
}

// watchFromNow replays nothing.
func (a *arena) watchFromNow(client dynamic.ResourceInterface, fieldSelector string) watch.Interface {
	list := must(client.List(a.T.Context(), metav1.ListOptions{Limit: 1, FieldSelector: fieldSelector}))(a.T)
	return must(client.Watch(a.T.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion(), FieldSelector: fieldSelector}))(a.T)
}

// await reads events until done says so.
func (a *arena) await(p *process, events watch.Interface, done func(*unstructured.Unstructured) bool) {
	defer events.Stop()
	deadline := time.After(patience)
	for {
		select {
		case event := <-events.ResultChan():
			object, ok := event.Object.(*unstructured.Unstructured)
			if !ok {
				a.T.Fatalf("the watch ended: %v", event.Object)
			}
			if done(object) {
				return
			}
		case <-p.Exited:
			a.T.Fatalf("the contender exited:\n%s", p.tail())
		case <-deadline:
			a.T.Fatalf("not done after %s:\n%s", patience, p.tail())
		}
	}
}

// converge starts a contender and waits until n more instances are Ready.
func (a *arena) converge(cmd *exec.Cmd, n int) (*process, time.Duration) {
	events := a.watchFromNow(a.instances, "")
	p := start(a.T, cmd)
	a.awaitReady(p, events, n)
	return p, time.Since(p.started)
}

func (a *arena) awaitReady(p *process, events watch.Interface, n int) {
	ready := map[string]bool{}
	a.await(p, events, func(instance *unstructured.Unstructured) bool {
		if harness.HasReadyCondition(instance.Object) {
			ready[instance.GetName()] = true
		}
		return len(ready) == n
	})
}

// repair edits a ConfigMap, and returns the time from the reply until a watch shows the value back.
func (a *arena) repair(p *process, name string) time.Duration {
	events := a.watchFromNow(a.configMaps, "metadata.name="+name)
	a.edit(name)
	edited := time.Now()
	a.await(p, events, func(object *unstructured.Unstructured) bool { return greeting(object) == "hello" })
	return time.Since(edited)
}

func (a *arena) edit(name string) {
	must(a.configMaps.Patch(a.T.Context(), name, types.MergePatchType, []byte(`{"data":{"greeting":"edited"}}`), metav1.PatchOptions{}))(a.T)
}

func greeting(configMap *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedString(configMap.Object, "data", "greeting")
	return value
}

// repairs edits n ConfigMaps, half a second apart, and returns the median.
func (a *arena) repairs(p *process, n int, name func(int) string) time.Duration {
	samples := make([]time.Duration, n)
	for i := range samples {
		samples[i] = a.repair(p, name(i))
		time.Sleep(500*time.Millisecond - samples[i])
	}
	return median(samples)
}

func settingsOf(i int) string { return instanceName(i) + "-settings" }

// requests returns the contender's, without discovery and Lease renewals.
func (a *arena) requests() []cluster.Request {
	return harness.Filter(a.Requests(), func(r cluster.Request) bool {
		return r.Resource != "" && (r.Resource != "leases" || r.Verb == "list" || r.Verb == "watch")
	})
}

// requestsUntilQuiet returns the requests after the first skip, once no more come.
func (a *arena) requestsUntilQuiet(skip int) []cluster.Request {
	for seen, began := -1, time.Now(); time.Since(began) < patience; time.Sleep(quietTime) {
		requests := a.requests()
		if len(requests) == seen {
			return requests[skip:]
		}
		seen = len(requests)
	}
	a.T.Fatal("the contender never went quiet")
	return nil
}
