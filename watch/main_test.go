package watch_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// patience bounds every wait. No test that passes takes that long.
const patience = 45 * time.Second

var (
	server *cluster.Cluster
	admin  *dynamic.DynamicClient
	serial atomic.Int64

	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	secrets    = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	crds       = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	rbac       = schema.GroupVersion{Group: "rbac.authorization.k8s.io", Version: "v1"}
)

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		if err := flag.Set("test.skip", "^Example"); err != nil { // an example cannot skip itself
			log.Fatal(err)
		}
		m.Run()
		return
	}
	var err error
	if server, err = cluster.Start(context.Background(), cluster.Options{}); err != nil {
		log.Fatal(err)
	}
	admin = dynamic.NewForConfigOrDie(server.Config)
	m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
}

func unique(prefix string) string { return fmt.Sprintf("%s-%d", prefix, serial.Add(1)) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func inParallel(t testing.TB, count int, do func(n int) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for n := range count {
		group.Go(func() error { return do(n) })
	}
	check(t, group.Wait())
}

// A journal collects lines from any goroutine.
type journal struct {
	mu    sync.Mutex
	lines []string
	taken int
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *journal) count(part string) int {
	return len(slices.DeleteFunc(j.all(), func(line string) bool { return !strings.Contains(line, part) }))
}

// expect waits for the next lines, which may come in any order.
func (j *journal) expect(t testing.TB, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%q after %q", want, j.all()), func() bool { return len(j.all()) >= j.taken+len(want) })
	got := j.all()[j.taken:][:len(want)]
	j.taken += len(want)
	equal(t, "next lines", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// expectNow demands that the next lines are there already, and no others.
func (j *journal) expectNow(t testing.TB, want ...string) {
	t.Helper()
	if got := j.all()[j.taken:]; len(got) != len(want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	j.expect(t, want...)
}

// A fixture is a hub behind a proxy, and a namespace.
type fixture struct {
	t         testing.TB
	namespace string
	proxy     *proxy
	hub       *watch.Hub
	notices   journal
}

func newFixture(t testing.TB, adjust ...func(*rest.Config)) *fixture {
	t.Helper()
	cluster.NeedsServer(t)
	f := &fixture{t: t, namespace: unique("test"), proxy: newProxy(t)}
	f.apply(namespaces, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, f.namespace)
	config := f.proxy.Config()
	for _, change := range adjust {
		change(config)
	}
	var err error
	f.hub, err = watch.New(config, watch.Options{Notify: func(n watch.Notice) {
		f.notices.add(strings.Join(strings.Fields(fmt.Sprintln(n.Type, n.Resource.Resource, n.Name, n.Selector)), " "))
	}})
	check(t, err)
	t.Cleanup(f.hub.Close)
	return f
}

func as(user string) func(*rest.Config) {
	return func(config *rest.Config) { config.Impersonate.UserName = user }
}

func apply(resource schema.GroupVersionResource, format string, args ...any) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), object); err != nil {
		return nil, err
	}
	return admin.Resource(resource).Namespace(object.GetNamespace()).
		Apply(context.Background(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "test", Force: true})
}

func (f *fixture) apply(resource schema.GroupVersionResource, format string, args ...any) *unstructured.Unstructured {
	f.t.Helper()
	object, err := apply(resource, format, args...)
	check(f.t, err)
	return object
}

const configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {%s}}, data: {value: %q}}`

// put applies a ConfigMap. Labels are written "name: value".
func (f *fixture) put(name, value string, labels ...string) *unstructured.Unstructured {
	f.t.Helper()
	return f.apply(configMaps, configMap, f.namespace, name, strings.Join(labels, ", "), value)
}

func (f *fixture) delete(resource schema.GroupVersionResource, object *unstructured.Unstructured) {
	f.t.Helper()
	check(f.t, remove(f.t.Context(), resource, object))
}

func remove(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	return admin.Resource(resource).Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), metav1.DeleteOptions{})
}

// grant sets a user's rights in the namespace to one rule, and waits until they hold.
func (f *fixture) grant(user, verbs, names string) {
	f.t.Helper()
	marker := unique("marker")
	f.apply(rbac.WithResource("roles"), `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %s, name: reader},
		rules: [{apiGroups: [""], resources: [configmaps], verbs: [%s], resourceNames: [%s]}, {apiGroups: [""], resources: [secrets], verbs: [list], resourceNames: [%s]}]}`,
		f.namespace, verbs, names, marker)
	f.apply(rbac.WithResource("rolebindings"), `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %s, name: reader},
		roleRef: {kind: Role, name: reader}, subjects: [{kind: User, name: %s}]}`, f.namespace, user)
	config := rest.CopyConfig(server.Config)
	as(user)(config)
	client := dynamic.NewForConfigOrDie(config).Resource(secrets).Namespace(f.namespace)
	eventually(f.t, "the rights", func() bool {
		_, err := client.List(f.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + marker})
		return err == nil
	})
}

func (f *fixture) all() watch.Query { return watch.Query{Resource: configMaps, Namespace: f.namespace} }

func (f *fixture) named(name string) watch.Query {
	query := f.all()
	query.Name = name
	return query
}

func (f *fixture) labelled(selector string) watch.Query {
	query := f.all()
	var err error
	query.Selector, err = labels.Parse(selector)
	check(f.t, err)
	return query
}

func (f *fixture) ownedBy(owner types.UID) watch.Query {
	query := f.all()
	query.Owner = owner
	return query
}

func from(source watch.Source, query watch.Query) watch.Query {
	source.Namespace = query.Namespace
	query.Source = &source
	return query
}

// A subscriber notes its events as lines such as "Modified name=value".
type subscriber struct {
	*watch.Subscription
	journal
	last atomic.Pointer[watch.Event]
}

func (f *fixture) subscribe(query watch.Query) *subscriber {
	s := &subscriber{}
	s.Subscription = f.hub.Subscribe(query, func(event watch.Event) {
		line := string(event.Type)
		if event.Object != nil {
			line += " " + describe(event.Object)
		}
		if event.Recorded {
			line += " recorded"
		}
		s.last.Store(&event)
		s.add(line)
	})
	return s
}

// synced subscribes to a query that nobody has asked for yet.
func (f *fixture) synced(query watch.Query) *subscriber {
	f.t.Helper()
	s := f.subscribe(query)
	s.expect(f.t, "Synced")
	return s
}

// crowd takes up the informers that serve one query each, so that the next is a wide one.
func (f *fixture) crowd(resource schema.GroupVersionResource) {
	f.t.Helper()
	for range 3 {
		f.synced(watch.Query{Resource: resource, Namespace: f.namespace, Name: unique("filler")})
		eventually(f.t, "the notice", func() bool { return len(f.notices.all()) > f.notices.taken })
		f.notices.taken++
	}
}

// eachInformer runs a test on an informer of the query's own and on a wide one.
func eachInformer(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("narrow", func(t *testing.T) {
		t.Parallel()
		test(t, newFixture(t))
	})
	t.Run("wide", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t)
		f.crowd(configMaps)
		test(t, f)
	})
}

func (s *subscriber) wait(t testing.TB) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return s.Wait(ctx)
}

func (s *subscriber) isReady() bool {
	ready, _ := s.Ready()
	return ready
}

func (s *subscriber) contents() string {
	var objects []string
	for _, object := range s.List() {
		objects = append(objects, describe(object))
	}
	return strings.Join(objects, " ")
}

func describe(object *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedString(object.Object, "data", "value")
	return object.GetName() + "=" + value
}
