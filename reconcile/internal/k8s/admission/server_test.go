package admission

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func specimens(t *testing.T) (all []*unstructured.Unstructured) {
	file, err := os.Open("testdata/specimens.yaml")
	must(t, err)
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var next unstructured.Unstructured
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, &next)
	}
}

func judge(applied, old object) []crd.Violation {
	kind, _ := kinds.Builtin((&unstructured.Unstructured{Object: applied}).GroupVersionKind())
	applier := delta.Applier{Kind: kind, Manager: "test"}
	if old != nil {
		old = applier.Record(old, applier.Forecast(old, nil))
	}
	return Check(Write{Kind: kind, Applied: applied, Merged: applier.Forecast(applied, old), Old: old})
}

// A mutant is a specimen with one edit.
type mutant struct {
	edit    string
	content object
}

func mutantsOf(specimen object) (mutants []mutant) {
	var edit func(p cursor)
	edit = func(p cursor) {
		with := func(values ...any) {
			for _, value := range values {
				mutants = append(mutants, mutant{fmt.Sprintf("%s = %v", p.path, value), p.path.With(specimen, value)})
			}
		}
		if name := p.path.String(); name == "apiVersion" || name == "kind" {
			return
		} else if name != "" && name != "metadata" && name != "metadata.name" {
			mutants = append(mutants, mutant{name + " removed", p.path.Without(specimen)})
		}
		switch value := p.value.(type) {
		case string:
			with("Not a_Name", "dotted.name", strings.Repeat("a", 64), strings.ToLower(value)+"s", "/"+value)
		case int64:
			with(int64(-1), int64(0), int64(70000), fmt.Sprint(value))
		case []any:
			with(append([]any{value[0]}, value...))
		case object:
			mutants = append(mutants, mutant{p.path.String() + " has a bad key", p.path.Key("bad key").With(specimen, "ZA==")})
		}
		for _, inner := range append(p.items(), p.entries()...) {
			edit(inner)
		}
	}
	edit(cursor{value: specimen})
	return mutants
}

// Each specimen is edited in every field. Whatever we refuse, the server must.
func TestTheServerRefusesAllThatWeDo(t *testing.T) {
	server := cluster.ForTest(t, cluster.Options{})
	config := rest.CopyConfig(server.Config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client := dynamic.NewForConfigOrDie(config)
	var reply *unstructured.Unstructured // to the latest apply
	apply := func(content object, dryRun ...string) (err error) {
		o := &unstructured.Unstructured{Object: content}
		kind, _ := kinds.Builtin(o.GroupVersionKind())
		namespace := map[bool]string{true: "default"}[kind.Namespaced]
		reply, err = client.Resource(kind.Resource()).Namespace(namespace).Apply(t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: "test", DryRun: dryRun})
		return err
	}

	refusals, structs := 0, map[string]bool{}
	compare := func(specimen *unstructured.Unstructured, old object) {
		for _, m := range mutantsOf(specimen.Object) {
			violations := judge(m.content, old)
			if len(violations) == 0 || old != nil && len(judge(m.content, nil)) > 0 {
				continue
			}
			refusals++
			if apply(m.content, metav1.DryRunAll) == nil {
				t.Errorf("%s with %s: the server accepts it, and we say %v", specimen.GetKind(), m.edit, violations)
			}
		}
	}
	for _, specimen := range specimens(t) {
		must(t, apply(specimen.Object, metav1.DryRunAll))
		if violations := judge(specimen.Object, specimen.Object); len(violations) > 0 {
			t.Errorf("%s: %v", specimen.GetKind(), violations)
		}
		kind, _ := kinds.Builtin(specimen.GroupVersionKind())
		visit(cursor{schema: kind.MergeSchema(), value: specimen.Object}, func(p cursor) { structs[p.schema.Name] = true })
		compare(specimen, nil)
		if _, listed := updateRules[specimen.GetKind()]; listed || specimen.Object["immutable"] == true {
			must(t, apply(specimen.Object))
			merged := delta.Applier{Kind: kind, Manager: "test"}.Forecast(specimen.Object, reply.Object)
			if violations := Check(Write{Kind: kind, Applied: specimen.Object, Merged: merged, Old: reply.Object}); len(violations) > 0 || !isComplete(kind, reply.Object) {
				t.Errorf("%s, over what the server made of it: %v", specimen.GetKind(), violations)
			}
			compare(specimen, specimen.Object)
		}
	}
	for i, w := range writes() {
		if w.want == accepted {
			continue
		}
		applied, old := w.objects(t)
		if old != nil {
			name := field.Keys("metadata", "name")
			applied, old = name.With(applied, fmt.Sprint("write-", i)), name.With(old, fmt.Sprint("write-", i))
			must(t, apply(old))
		}
		if apply(applied, metav1.DryRunAll) == nil {
			t.Errorf("%s: the server accepts it, and we say %s", w.applied, w.want)
		}
	}
	t.Logf("the server agreed with %d refusals", refusals)
	for name := range rules() {
		if !structs[name] {
			t.Errorf("no specimen has a %s", name)
		}
	}
}

func TestAnUnknownValuePassesAnywhere(t *testing.T) {
	for _, specimen := range specimens(t) {
		var try func(p cursor)
		try = func(p cursor) {
			if len(p.path) > 1 || p.path.String() == "spec" {
				if violations := judge(p.path.With(specimen.Object, field.Unknown), nil); len(violations) > 0 {
					t.Errorf("%s with an unknown %s: %v", specimen.GetKind(), p.path, violations)
				}
			}
			for _, inner := range append(p.items(), p.entries()...) {
				try(inner)
			}
		}
		try(cursor{value: specimen.Object})
	}
}
