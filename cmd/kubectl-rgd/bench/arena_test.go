package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

const (
	contenderUser = "contender"
	inFlight      = 16
	patience      = 10 * time.Minute
	// quietTime is longer than the 3 s after which kro comes back to an instance.
	quietTime = 4 * time.Second
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// An arena is a fresh control plane that has a graph's CRD.
type arena struct {
	t testing.TB
	*cluster.Cluster
	client     dynamic.Interface
	kubeconfig string
	graph      string
	kind       string
	instances  dynamic.ResourceInterface
	configMaps dynamic.ResourceInterface
}

func newArena(t testing.TB, graph, kind string) *arena {
	c := must(cluster.Start(t.Context(), cluster.Options{AuditLog: true}))(t)
	a := &arena{t: t, Cluster: c, graph: graph, kind: kind, client: must(dynamic.NewForConfig(c.Config))(t)}
	t.Cleanup(a.stop)
	a.kubeconfig = must(c.KubeconfigFor(contenderUser, "system:masters"))(t)
	resource := schema.GroupVersionResource{Group: "kro.run", Version: "v1alpha1", Resource: strings.ToLower(kind) + "s"}
	a.instances = a.client.Resource(resource).Namespace(metav1.NamespaceDefault)
	a.configMaps = a.client.Resource(configMaps).Namespace(metav1.NamespaceDefault)
	a.install(writeFile(t, "crd.yaml", must(a.plugin("render", "--crd").Output())(t)))
	return a
}

func (a *arena) stop() { check(a.t, a.Stop()) }

func writeFile(t testing.TB, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func (a *arena) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+a.kubeconfig)
	return cmd
}

// plugin runs the binary on the arena's graph, with default flags.
func (a *arena) plugin(args ...string) *exec.Cmd {
	return a.command(*binary, append(args, "-f", a.graph)...)
}

func (a *arena) kubectl(args ...string) {
	output, err := exec.Command(filepath.Join(a.BinDir, "kubectl"), append(args, "--kubeconfig", a.Kubeconfig, "--cache-dir", a.t.TempDir())...).CombinedOutput()
	if err != nil {
		a.t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
}

func (a *arena) install(crds string) {
	a.kubectl("apply", "--server-side", "-f", crds)
	a.kubectl("wait", "--for=condition=Established", "-f", crds)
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
			_, err := client.Create(a.t.Context(), object(i), metav1.CreateOptions{})
			return err
		})
	}
	check(a.t, group.Wait())
}

func (a *arena) addInstances(first, end int, spec map[string]any) {
	a.create(a.instances, first, end, func(i int) *unstructured.Unstructured { return a.instance(i, spec) })
}

func (a *arena) deleteInstance(i int) {
	check(a.t, a.instances.Delete(a.t.Context(), instanceName(i), metav1.DeleteOptions{}))
}

// watchFromNow replays nothing.
func (a *arena) watchFromNow(client dynamic.ResourceInterface, fieldSelector string) watch.Interface {
	list := must(client.List(a.t.Context(), metav1.ListOptions{Limit: 1, FieldSelector: fieldSelector}))(a.t)
	return must(client.Watch(a.t.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion(), FieldSelector: fieldSelector}))(a.t)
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
				a.t.Fatalf("the watch ended: %v", event.Object)
			}
			if done(object) {
				return
			}
		case <-p.exited:
			a.t.Fatalf("the contender exited:\n%s", p.tail())
		case <-deadline:
			a.t.Fatalf("not done after %s:\n%s", patience, p.tail())
		}
	}
}

// converge starts a contender and waits until n more instances are Ready.
func (a *arena) converge(cmd *exec.Cmd, n int) (*process, time.Duration) {
	events := a.watchFromNow(a.instances, "")
	p := start(a.t, cmd)
	a.awaitReady(p, events, n)
	return p, time.Since(p.started)
}

func (a *arena) awaitReady(p *process, events watch.Interface, n int) {
	ready := map[string]bool{}
	a.await(p, events, func(instance *unstructured.Unstructured) bool {
		value, _, _ := unstructured.NestedFieldNoCopy(instance.Object, "status", "conditions")
		conditions, _ := value.([]any)
		if slices.ContainsFunc(conditions, func(item any) bool {
			condition, _ := item.(map[string]any)
			return condition["type"] == "Ready" && condition["status"] == "True"
		}) {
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
	must(a.configMaps.Patch(a.t.Context(), name, types.MergePatchType, []byte(`{"data":{"greeting":"edited"}}`), metav1.PatchOptions{}))(a.t)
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
	return slices.DeleteFunc(slices.Clone(must(a.Requests())(a.t)), func(r cluster.Request) bool {
		return r.User != contenderUser || r.Resource == "" || r.Resource == "leases" && r.Verb != "list" && r.Verb != "watch"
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
	a.t.Fatal("the contender never went quiet")
	return nil
}

func countOf(requests []cluster.Request, matches func(cluster.Request) bool) (n int) {
	for _, request := range requests {
		if matches(request) {
			n++
		}
	}
	return n
}

func parseObjects(t testing.TB, data []byte) (objects []*unstructured.Unstructured) {
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), 4096)
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		objects = append(objects, object)
	}
}
