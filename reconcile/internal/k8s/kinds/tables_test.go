package kinds

import (
	"flag"
	"fmt"
	"go/format"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdapply "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

var update = flag.Bool("update", false, "rewrite the generated tables")

const tablesFile = "tables_generated.go"

const tablesFormat = `// Code generated from client-go by "go generate"; DO NOT EDIT.

package kinds

import "k8s.io/apimachinery/pkg/runtime/schema"

func generatedResources() map[schema.GroupVersionKind]served {
	return map[schema.GroupVersionKind]served{
%s
	}
}

func generatedMergeFacts() map[string]mergeFact {
	return map[string]mergeFact{
%s
	}
}

func generatedEnums() map[string][]string {
	return map[string][]string{
%s
	}
}
`

func TestGeneratedTables(t *testing.T) {
	crdScheme := runtime.NewScheme()
	must(t, apiextensionsv1.AddToScheme(crdScheme))
	crdKind := apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	resources := append(clientsetResources(t), resourceRow(crdKind, served{plural: "customresourcedefinitions", status: true}))
	facts := slices.Concat(
		factRows(t, applyconfigurations.NewTypeConverter(scheme.Scheme), scheme.Scheme, appsv1.SchemeGroupVersion.WithKind("Deployment")),
		factRows(t, crdapply.NewTypeConverter(crdScheme), crdScheme, crdKind))

	want, err := format.Source(fmt.Appendf(nil, tablesFormat, table(resources), table(facts), table(enumRows(t))))
	must(t, err)
	if *update {
		must(t, os.WriteFile(tablesFile, want, 0o600))
	}
	got, err := os.ReadFile(tablesFile)
	must(t, err)
	if diff := cmp.Diff(string(got), string(want)); diff != "" {
		t.Errorf("%s is stale; run go generate:\n%s", tablesFile, diff)
	}
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func table(rows []string) string {
	return strings.Join(slices.Compact(sorted(rows)), "\n")
}

// clientsetResources reads plural, scope and status from methods such as
// AppsV1().Deployments(namespace).UpdateStatus.
func clientsetResources(t *testing.T) (rows []string) {
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		if group.Name == "Discovery" {
			continue
		}
		for getter := range group.Type.Out(0).Methods() {
			client := getter.Type.Out(0)
			create, ok := client.MethodByName("Create")
			if !ok {
				continue
			}
			gvks, _, err := scheme.Scheme.ObjectKinds(reflect.New(create.Type.Out(0).Elem()).Interface().(runtime.Object))
			must(t, err)
			_, status := client.MethodByName("UpdateStatus")
			rows = append(rows, resourceRow(gvks[0], served{strings.ToLower(getter.Name), getter.Type.NumIn() == 1, status}))
		}
	}
	return rows
}

func resourceRow(gvk schema.GroupVersionKind, how served) string {
	return fmt.Sprintf("{Group: %q, Version: %q, Kind: %q}: {%q, %t, %t},", gvk.Group, gvk.Version, gvk.Kind, how.plural, how.namespaced, how.status)
}

// factRows reads a converter's whole merge schema, which it hands out only
// along with some object.
func factRows(t *testing.T, converter managedfields.TypeConverter, from *runtime.Scheme, someKind schema.GroupVersionKind) (rows []string) {
	object, err := from.New(someKind)
	must(t, err)
	object.GetObjectKind().SetGroupVersionKind(someKind)
	value, err := converter.ObjectToTyped(object)
	must(t, err)
	for _, def := range value.Schema().Types {
		if def.Map == nil || len(def.Fields) == 0 {
			continue
		}
		if def.Map.ElementRelationship == smd.Atomic {
			rows = append(rows, fmt.Sprintf("%q: {atomic: true},", shortName(def.Name)))
		}
		for _, f := range def.Fields {
			rows = append(rows, fieldRows(value.Schema(), shortName(def.Name)+"."+f.Name, f.Type)...)
		}
	}
	return rows
}

func fieldRows(all *smd.Schema, name string, ref smd.TypeRef) []string {
	list, object := ref.Inlined.List, ref.Inlined.Map
	switch {
	case ref.ElementRelationship != nil && *ref.ElementRelationship == smd.Atomic,
		object != nil && object.ElementRelationship == smd.Atomic:
		return []string{fmt.Sprintf("%q: {atomic: true},", name)}
	case ref.ElementRelationship != nil && *ref.ElementRelationship == smd.Separable:
		return []string{fmt.Sprintf("%q: {granular: true},", name)}
	case list == nil || list.ElementRelationship != smd.Associative:
		return nil
	case len(list.Keys) == 0:
		return []string{fmt.Sprintf("%q: {set: true},", name)}
	}
	rows := []string{fmt.Sprintf("%q: {keys: %#v},", name, sorted(list.Keys))}
	item, _ := all.Resolve(list.ElementType)
	for _, key := range list.Keys {
		f, _ := item.FindField(key)
		literal := fmt.Sprintf("%#v", f.Default)
		if _, isInt := f.Default.(int); isInt {
			literal = "int64(" + literal + ")"
		}
		if f.Default != nil {
			rows = append(rows, fmt.Sprintf("%q: {keyDefault: %s},", shortName(*list.ElementType.NamedType)+"."+key, literal))
		}
	}
	return rows
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
