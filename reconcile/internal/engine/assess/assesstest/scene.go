// Package assesstest sets up an instance and its live objects without a server, for tests that need an assessment.
package assesstest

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

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

// ShopGraph is an RGD with the chain settings, web, front, in which front waits for web to be ready, and an optional banner.
const ShopGraph = `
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

// A Scene is an instance and its live objects, by name.
type Scene struct {
	T        *testing.T
	Compiled *definition.Compiled
	Object   *unstructured.Unstructured
	Live     map[string]*unstructured.Unstructured
	// Unread holds the kinds that the store cannot list.
	Unread []assess.Unread
	// Adjust may change the instance before each assessment.
	Adjust func(*assess.Instance)
}

// NewScene returns an instance that has no child yet.
func NewScene(t *testing.T, rgd string) *Scene {
	t.Helper()
	set, err := input.Load(t.Context(), input.Request{Options: api.Options{Documents: []api.Document{{Object: rgdtest.Parse(t, rgd)}}}})
	if err == nil {
		_, err = set.Check(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	chosen, _ := set.Compile(t.Context())
	instance := rgdtest.Parse(t, `{apiVersion: kro.run/v1alpha1, kind: Shop, spec: {},
		metadata: {name: shop, namespace: default, uid: shop, generation: 1, finalizers: [kro.run/finalizer],
			annotations: {applyset.kubernetes.io/contains-group-kinds: ConfigMap}}}`)
	return &Scene{T: t, Compiled: chosen[0], Object: instance, Live: map[string]*unstructured.Unstructured{}, Adjust: func(*assess.Instance) {}}
}

// Converged returns the shop with every child as a pass leaves it, and ready.
func Converged(t *testing.T) *Scene {
	s := NewScene(t, ShopGraph)
	s.Converge()
	return s
}

// Converge creates every child as a pass would, and makes the graph ready.
func (s *Scene) Converge() {
	for _, child := range s.Assess(assess.ForWatch(0)).Walk.Children {
		s.Live[child.Key.Name] = AsApplied(child.Desired())
	}
	s.Set("web", "data.ready", "yes")
}

// AsApplied returns an object with the UID and the managedFields that an apply gives it.
func AsApplied(desired map[string]any) *unstructured.Unstructured {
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

// Set changes a field of the named live object, or of the instance if name is "shop".
func (s *Scene) Set(name, path string, value any) {
	target := cmp.Or(s.Live[name], s.Object)
	target.Object = field.Keys(strings.Split(path, ".")...).With(target.Object, value)
}

// Label sets a label on a live object.
func (s *Scene) Label(name, key, value string) {
	s.Live[name].Object = object.WithLabels(s.Live[name].Object, map[string]string{key: value})
}

// Terminate marks the named live object as being deleted, or the instance if name is "shop".
func (s *Scene) Terminate(name string) {
	s.Set(name, "metadata.deletionTimestamp", "2026-01-01T00:00:00Z")
	if name != "shop" {
		s.Set(name, "metadata.finalizers", []any{"example.com/hold"})
	}
}

// Suspend suspends the instance for kro.
func (s *Scene) Suspend() {
	s.Object.Object = object.WithAnnotations(s.Object.Object, map[string]string{"kro.run/reconcile": "suspended"})
}

// AddMember adds an object that a node once declared.
func (s *Scene) AddMember(name, node string) {
	member := rgdtest.Parse(s.T, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: `+name+`}}`)
	s.Live[name] = AsApplied(object.WithLabels(member.Object, applyset.ChildLabels(s.Object, dialect.Default, dialect.Default.Version), map[string]string{applyset.LabelNode: node}))
}

// AddNamespace adds a Namespace that a node once declared.
func (s *Scene) AddNamespace(name string) {
	s.AddMember(name, "space")
	s.Live[name].SetKind("Namespace")
	s.Live[name].SetNamespace("")
	s.Object.SetAnnotations(map[string]string{applyset.AnnotationKinds: "ConfigMap,Namespace", applyset.AnnotationNamespaces: "yard"})
}

// Restore makes a live object look as if another program had restored it from a backup.
func (s *Scene) Restore(name string) {
	s.Live[name].SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "another-program"}})
}

type partlyRead struct {
	assess.Store
	unread []assess.Unread
}

func (p partlyRead) Members(ctx context.Context, inventory applyset.Inventory, from assess.Freshness) assess.Listing {
	listing := p.Store.Members(ctx, inventory, from)
	listing.Unread = p.unread
	return listing
}

// Assess assesses the instance with the current live objects.
func (s *Scene) Assess(view assess.View) *assess.Assessment {
	var objects []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(s.Live)) {
		objects = append(objects, s.Live[name])
	}
	store := partlyRead{assess.NewFiles("", objects...), s.Unread}
	instance := assess.Instance{Object: s.Object, Compiled: s.Compiled, Store: store, AssumeCRDs: true}
	s.Adjust(&instance)
	return instance.Assess(s.T.Context(), view)
}

// The views of the commands.
var (
	PassView  = assess.ForReconcile()
	WatchView = assess.ForWatch(0)
	TreeView  = assess.ForTree(0)
)

// Equal fails the test, with a diff, unless got equals want.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Reasons formats each obstacle as its reason and its node.
func Reasons(obstacles assess.Obstacles) (all []string) {
	for _, o := range obstacles {
		all = append(all, strings.TrimSpace(o.Reason+" "+o.Node))
	}
	return all
}

// NewerKro is the version that [Upgraded] assumes.
var NewerKro = dialect.All[2]

// Upgraded is like [Converged], for the given RGD under [NewerKro].
func Upgraded(t *testing.T, rgd string) *Scene {
	s := NewScene(t, rgd)
	s.Rehash()
	s.Converge()
	return s
}

// Rehash gives the instance the label and the hashed inventory that [NewerKro] writes.
func (s *Scene) Rehash() {
	id := object.KeyOf(s.Object).ApplySet()
	inventory, _ := applyset.ReadInventory(s.Object)
	s.Object.SetLabels(map[string]string{applyset.LabelID: id, applyset.LabelVersion: NewerKro.Version})
	s.Object.SetAnnotations(inventory.Annotations(s.Object, id, NewerKro, NewerKro.Version))
	s.Compiled = s.Compiled.For(s.T.Context(), nil, s.Object)
}

// Annotate sets an annotation as if kro had applied it, or removes it if value is empty.
func (s *Scene) Annotate(name, key, value string) {
	at, content := object.MetadataPath("annotations", key), s.Live[name].Object
	content = at.With(content, value)
	if value == "" {
		content = at.Without(content)
	}
	s.Live[name] = AsApplied(content)
}

// StoreStatus gives the instance the status that a pass would.
func (s *Scene) StoreStatus() {
	a := s.Assess(TreeView)
	s.Set("shop", "status", a.Status(s.T.Context(), a.Obstacles).Fields)
}

// StoreFailure gives the instance the status of a pass that did not succeed.
func (s *Scene) StoreFailure(state, message string) {
	s.Set("shop", "status", map[string]any{"state": state, "conditions": []any{
		map[string]any{"type": "Ready", "status": "False", "message": message, "observedGeneration": int64(1)},
	}})
}
