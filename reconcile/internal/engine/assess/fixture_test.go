package assess

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// shopGraph is a chain, in which the readiness of web gates front, and one optional node.
const shopGraph = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shop}
spec:
  schema:
    apiVersion: v1alpha1
    kind: Shop
    spec: {title: "string | default=Shop", tills: "integer | default=1", staff: "integer | default=1", banner: "boolean | default=false"}
    status: {title: "${settings.data.title}", perHead: "${size(settings.data.title) / schema.spec.staff}"}
  resources:
    - id: settings
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {title: "${schema.spec.title}"}}
    - id: banner
      includeWhen: ["${schema.spec.banner}"]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: banner}}
    - id: web
      readyWhen: ["${web.data.ready == 'yes'}"]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {settings: "${settings.metadata.name}"}}
    - id: front
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: front}, data: {web: "${web.metadata.name}", load: "${string(10 / schema.spec.tills)}"}}
`

// A scene is an instance and its live objects, by name.
type scene struct {
	t        *testing.T
	compiled *definition.Compiled
	object   *unstructured.Unstructured
	live     map[string]*unstructured.Unstructured
	unread   []Unread
	adjust   func(*Instance)
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// newScene returns an instance that has no child yet.
func newScene(t *testing.T, rgd string) *scene {
	t.Helper()
	set, err := input.Load(t.Context(), input.Request{Options: api.Options{Documents: []api.Document{{Object: parse(t, rgd)}}}})
	if err == nil {
		_, err = set.Check(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	chosen, _ := set.Compile(t.Context())
	instance := parse(t, `{apiVersion: kro.run/v1alpha1, kind: Shop, spec: {},
		metadata: {name: shop, namespace: default, uid: shop, generation: 1, finalizers: [kro.run/finalizer],
			annotations: {applyset.kubernetes.io/contains-group-kinds: ConfigMap}}}`)
	return &scene{t: t, compiled: chosen[0], object: instance, live: map[string]*unstructured.Unstructured{}, adjust: func(*Instance) {}}
}

// converged returns the shop with every child as a pass leaves it, and ready.
func converged(t *testing.T) *scene {
	s := newScene(t, shopGraph)
	s.converge()
	return s
}

func (s *scene) converge() {
	for _, child := range s.assess(View{Observe: AsForecast, Speculate: true}).Walk.Children {
		s.live[child.Key.Name] = asApplied(child.Desired())
	}
	s.set("web", "data.ready", "yes")
}

// asApplied returns an object with the UID and the managedFields that an apply gives it.
func asApplied(desired map[string]any) *unstructured.Unstructured {
	var fieldsOf func(value any) map[string]any
	fieldsOf = func(value any) map[string]any {
		owned := map[string]any{}
		entries, _ := value.(map[string]any)
		for key, entry := range entries {
			owned["f:"+key] = fieldsOf(entry)
		}
		return owned
	}
	live := object.Wrap(desired).DeepCopy()
	metadata := maps.Clone(live.Object["metadata"].(map[string]any))
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return key != "labels" && key != "annotations" })
	owned := fieldsOf(map[string]any{"metadata": metadata})
	if data, found := live.Object["data"]; found {
		owned["f:data"] = fieldsOf(data)
	}
	live.SetUID(types.UID(live.GetName()))
	live.Object = object.MetadataPath("managedFields").With(live.Object, []any{
		map[string]any{"manager": applyset.ChildManager, "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": owned},
	})
	return live
}

// set changes a field of a live object or, under the name "shop", of the instance.
func (s *scene) set(name, path string, value any) {
	target := cmp.Or(s.live[name], s.object)
	target.Object = field.Keys(strings.Split(path, ".")...).With(target.Object, value)
}

func (s *scene) label(name, key, value string) {
	s.live[name].Object = object.WithLabels(s.live[name].Object, map[string]string{key: value})
}

func (s *scene) terminate(name string) {
	s.set(name, "metadata.deletionTimestamp", "2026-01-01T00:00:00Z")
	if name != "shop" {
		s.set(name, "metadata.finalizers", []any{"example.com/hold"})
	}
}

func (s *scene) suspend() {
	s.object.Object = object.WithAnnotations(s.object.Object, map[string]string{"kro.run/reconcile": "suspended"})
}

// addMember adds an object that a node once declared.
func (s *scene) addMember(name, node string) {
	member := parse(s.t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: `+name+`}}`)
	s.live[name] = asApplied(object.WithLabels(member.Object, applyset.ChildLabels(s.object, dialect.Default, dialect.Default.Version), map[string]string{applyset.LabelNode: node}))
}

// addNamespace adds a Namespace that a node once declared.
func (s *scene) addNamespace(name string) {
	s.addMember(name, "space")
	s.live[name].SetKind("Namespace")
	s.live[name].SetNamespace("")
	s.object.SetAnnotations(map[string]string{applyset.AnnotationKinds: "ConfigMap,Namespace", applyset.AnnotationNamespaces: "yard"})
}

// restore leaves an object as one that another program has made from a copy.
func (s *scene) restore(name string) {
	s.live[name].SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "another-program"}})
}

// partlyRead is a store that could not list some kinds.
type partlyRead struct {
	Files
	unread []Unread
}

func (p partlyRead) Members(ctx context.Context, inventory applyset.Inventory, from Freshness) Listing {
	listing := p.Files.Members(ctx, inventory, from)
	listing.Unread = p.unread
	return listing
}

func (s *scene) assess(view View) *Assessment {
	var objects []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(s.live)) {
		objects = append(objects, s.live[name])
	}
	store := partlyRead{NewFiles("", objects...), s.unread}
	instance := Instance{Object: s.object, Compiled: s.compiled, Store: store, AssumeCRDs: true}
	s.adjust(&instance)
	return instance.Assess(s.t.Context(), view)
}

// The views of the commands.
var (
	passView  = View{Observe: AsForecast, Absence: Cached}
	watchView = View{Observe: AsForecast, Speculate: true}
	treeView  = View{Thorough: true}
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func reasons(obstacles Obstacles) (all []string) {
	for _, o := range obstacles {
		all = append(all, strings.TrimSpace(o.Reason+" "+o.Node))
	}
	return all
}
