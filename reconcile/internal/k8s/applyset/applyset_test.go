package applyset

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// The ids that kro gives App default/demo and the cluster-scoped Glob demo.
const (
	appID  = "applyset-hd-M_kWMqYNTDk7OHaz5VVnkpS4oxIqslNIBbfpiaB8-v1"
	globID = "applyset-p8A28h47LlmT37jJ6hnYRq9m6Rygg10KuKakQIxi-TI-v1"
)

var (
	configMap  = schema.GroupKind{Kind: "ConfigMap"}
	account    = schema.GroupKind{Kind: "ServiceAccount"}
	deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}

	older, newer = dialect.All[0], dialect.All[2]
)

func instance(kind, namespace string, annotations map[string]string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("kro.run/v1alpha1")
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName("demo")
	object.SetUID("some-uid")
	object.SetAnnotations(annotations)
	return object
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestID(t *testing.T) {
	equal(t, ID(schema.GroupKind{Group: "kro.run", Kind: "App"}, "default", "demo"), appID)
	equal(t, ID(schema.GroupKind{Group: "kro.run", Kind: "Glob"}, "", "demo"), globID)
}

func TestChildLabels(t *testing.T) {
	want := map[string]string{
		"applyset.kubernetes.io/part-of": appID,
		"app.kubernetes.io/managed-by":   "kro",
		"kro.run/owned":                  "true",
		"kro.run/kro-version":            "v0.9.1",
		"kro.run/instance-id":            "some-uid",
		"kro.run/instance-name":          "demo",
		"kro.run/instance-namespace":     "default",
		"kro.run/instance-group":         "kro.run",
		"kro.run/instance-version":       "v1alpha1",
		"kro.run/instance-kind":          "App",
	}
	equal(t, ChildLabels(instance("App", "default", nil), older, "v0.9.1"), want)

	delete(want, LabelInstanceNamespace)
	want[LabelPartOf], want[LabelInstanceKind] = globID, "Glob"
	equal(t, ChildLabels(instance("Glob", "", nil), older, "v0.9.1"), want)
}

func TestLongNames(t *testing.T) {
	const hashed = "h-ce068a195ab380a813c713035ed74921acee4d3b"
	fits, long := strings.Repeat("n", 63), instance("App", "default", nil)
	long.SetName(fits + "n")
	equal(t, []string{AsLabel(newer, fits), AsLabel(newer, long.GetName()), AsLabel(older, long.GetName())}, []string{fits, hashed, long.GetName()})

	child := &unstructured.Unstructured{}
	child.SetLabels(ChildLabels(long, newer, ""))
	child.SetAnnotations(Stamps(long, newer, "web", 2))
	equal(t, Label(child, LabelInstanceName), hashed)
	equal(t, child.GetAnnotations(), map[string]string{
		"internal.kro.run/apply-order": "2", "internal.kro.run/node-path": "web", "internal.kro.run/instance-name": long.GetName(),
	})
	equal(t, Owner(child), "App default/"+long.GetName())
	equal(t, Stamps(long, older, "web", 2), nil)
}

func TestOwner(t *testing.T) {
	for want, labels := range map[string]map[string]string{
		"App default/demo": ChildLabels(instance("App", "default", nil), older, "v0.9.3"),
		"Glob demo":        ChildLabels(instance("Glob", "", nil), older, "v0.9.3"),
		"ApplySet theirs":  {LabelPartOf: "theirs"},
	} {
		child := &unstructured.Unstructured{}
		child.SetLabels(labels)
		equal(t, Owner(child), want)
	}
}

func TestSuspended(t *testing.T) {
	for value, want := range map[string]bool{"suspended": true, "DISABLED": true, "enabled": false, "": false} {
		if got := Suspended(instance("App", "default", map[string]string{"kro.run/reconcile": value})); got != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
}

func TestIsBookkeeping(t *testing.T) {
	for key, want := range map[string]bool{
		LabelOwned: true, AnnotationHash: true, AnnotationKinds: true,
		"kro.run/reconcile": false, "my.kro.run/team": false, LabelManagedBy: false,
	} {
		if got := IsBookkeeping(key); got != want {
			t.Errorf("%s: got %v", key, got)
		}
	}
}

func TestInventoryAnnotations(t *testing.T) {
	want := map[string]string{
		"applyset.kubernetes.io/tooling":               "kro/v0.9.3",
		"applyset.kubernetes.io/contains-group-kinds":  "",
		"applyset.kubernetes.io/additional-namespaces": "",
	}
	app := instance("App", "default", map[string]string{AnnotationTooling: "kubectl/v1.34"})
	inventory, found := ReadInventory(app)
	equal(t, found, false)
	equal(t, inventory.Annotations(app, appID, older, "v0.9.3"), want)

	inventory = inventory.With(account, "default").With(deployment, "other").With(configMap, "")
	want[AnnotationKinds], want[AnnotationNamespaces] = "ConfigMap,Deployment.apps,ServiceAccount", "other"
	equal(t, inventory.Annotations(app, appID, older, "v0.9.3"), want)

	later := instance("App", "default", map[string]string{AnnotationTooling: "kro/v0.10.0", AnnotationHash: "sha256:stale"})
	want[AnnotationTooling] = "kro/v0.10.0"
	want["internal.kro.run/applyset-inventory-hash"] = "sha256:X283WZg8GHZjTvq3SmSBASsmxkwE9HaoRGnIw3tMrW0"
	equal(t, inventory.Annotations(later, appID, older, "v0.9.3"), want)
	equal(t, inventory.Annotations(app, appID, newer, "v0.10.0"), want)
}

func TestTampered(t *testing.T) {
	for want, edit := range map[string]func(labels, annotations map[string]string){
		"":                                   func(_, _ map[string]string) {},
		"the label " + LabelID + " is wrong": func(labels, _ map[string]string) { labels[LabelID] = globID },
		"the annotation " + AnnotationTooling + " is not kro's":   func(_, a map[string]string) { a[AnnotationTooling] = "kubectl/v1" },
		"one of its ApplySet inventory annotations is missing":    func(_, a map[string]string) { delete(a, AnnotationNamespaces) },
		"its ApplySet inventory does not match the recorded hash": func(_, a map[string]string) { a[AnnotationKinds] = "Secret" },
	} {
		app := instance("App", "default", nil)
		inventory, _ := ReadInventory(app)
		labels, annotations := map[string]string{LabelID: appID}, inventory.With(configMap, "").Annotations(app, appID, newer, "v0.10.0")
		edit(labels, annotations)
		app.SetLabels(labels)
		app.SetAnnotations(annotations)
		equal(t, Tampered(app, appID), want)

		delete(annotations, AnnotationHash)
		app.SetAnnotations(annotations)
		equal(t, Tampered(app, appID), "")
	}
}

func TestInventoryIsASortedSetThatIsNeverModified(t *testing.T) {
	stored, found := ReadInventory(instance("App", "home", map[string]string{
		AnnotationKinds: "ServiceAccount, ConfigMap,,ConfigMap", AnnotationNamespaces: "west,home, east",
	}))
	equal(t, found, true)
	grown := stored.Union(stored.Empty().With(deployment, "north").With(configMap, "east"))
	equal(t, grown.Kinds(), []schema.GroupKind{configMap, deployment, account})
	equal(t, grown.Namespaces(), []string{"east", "home", "north", "west"})
	equal(t, stored.Without(configMap).Kinds(), []schema.GroupKind{account})
	equal(t, stored.With(configMap, "home").Equal(stored), true)
	equal(t, stored.With(configMap, "north").Equal(stored), false)
	equal(t, stored.With(configMap, "team/a").Equal(stored), true)

	equal(t, stored.Kinds(), []schema.GroupKind{configMap, account})
	equal(t, stored.Namespaces(), []string{"east", "home", "west"})
}
