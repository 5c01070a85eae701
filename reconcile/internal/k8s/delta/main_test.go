package delta

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

var running *cluster.Cluster

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	code := m.Run()
	if running != nil {
		if err := running.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// startServer starts an API server that serves Widgets, for the tests that need one.
var startServer = sync.OnceValues(func() (_ dynamic.Interface, err error) {
	ctx := context.Background()
	if running, err = cluster.Start(ctx, cluster.Options{}); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(running.Config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	crds := client.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	if _, err := crds.Create(ctx, &unstructured.Unstructured{Object: asObject(load("widget.yaml"))}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return client, wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := client.Resource(widget().Resource()).List(ctx, metav1.ListOptions{})
		return err == nil, nil
	})
})

var widget = sync.OnceValue(func() *kinds.Kind {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(asObject(load("widget.yaml")), &crd); err != nil {
		panic(err)
	}
	k, _ := kinds.FromCRD(&crd, "v1")
	return k
})

func load(name string) any {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		panic(err)
	}
	return parse(string(data))
}

// parse reads YAML in which UNKNOWN stands for field.Unknown.
func parse(document string) (value any) {
	data, err := yaml.YAMLToJSONStrict([]byte(document))
	if err == nil {
		err = utiljson.Unmarshal([]byte(strings.ReplaceAll(string(data), `"UNKNOWN"`, string(marshal(field.Unknown)))), &value)
	}
	if err != nil {
		panic(err)
	}
	return value
}

func object(document string) Object {
	return asObject(parse(document))
}

func kindOf(o Object) *kinds.Kind {
	if k, ok := kinds.Builtin(schema.FromAPIVersionAndKind(text(o, "apiVersion"), text(o, "kind"))); ok {
		return k
	}
	return widget()
}

const ourManager = "kro.run/applyset"

func ourApplier(k *kinds.Kind) Applier {
	return Applier{Kind: k, Manager: ourManager}
}

func withoutSchema(k *kinds.Kind) *kinds.Kind {
	return &kinds.Kind{GVK: k.GVK, Plural: k.Plural, Namespaced: k.Namespaced, HasStatus: k.HasStatus}
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// patched applies a list as a JSON patch and a mapping as a merge patch.
func patched(t failer, o Object, patch any) Object {
	t.Helper()
	if asList(patch) != nil {
		result, err := ApplyFixup(o, marshal(patch))
		must(t, err)
		return result
	}
	if patch == nil {
		return o
	}
	data, err := jsonpatch.MergePatch(marshal(o), marshal(patch))
	must(t, err)
	return object(string(data))
}

// A subject is one object on the server.
type subject struct {
	kind   *kinds.Kind
	name   string
	client dynamic.ResourceInterface
}

var subjects atomic.Int64

func newSubject(t failer, like Object) subject {
	t.Helper()
	client, err := startServer()
	must(t, err)
	s := subject{kind: kindOf(like), name: text(asObject(like["metadata"]), "name")}
	if s.name == "" {
		s.name = fmt.Sprint("o", subjects.Add(1))
	}
	s.client = client.Resource(s.kind.Resource())
	if s.kind.Namespaced {
		s.client = client.Resource(s.kind.Resource()).Namespace("default")
	}
	return s
}

// child names an object and labels it, as every child is.
func (s subject) child(o Object) Object {
	o = field.Keys("metadata", "name").With(o, s.name)
	return Clean(field.Keys("metadata", "labels", "kro.run/owned").With(o, "true"))
}

func (s subject) send(how types.PatchType, body []byte, options metav1.PatchOptions, subresource ...string) (Object, error) {
	reply, err := s.client.Patch(context.Background(), s.name, how, body, options, subresource...)
	if err != nil {
		return nil, err
	}
	return reply.Object, nil
}

func (s subject) apply(manager string, o Object, dryRun ...string) (Object, error) {
	body, err := json.Marshal(field.Keys("metadata", "name").With(o, s.name))
	if err != nil {
		return nil, err
	}
	return s.send(types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: manager, Force: new(true), DryRun: dryRun})
}

// edit sends a list as a JSON patch and a mapping as a merge patch.
func (s subject) edit(patch any, subresource ...string) (Object, error) {
	how := types.MergePatchType
	if asList(patch) != nil {
		how = types.JSONPatchType
	}
	return s.send(how, marshal(patch), metav1.PatchOptions{FieldManager: "editor"}, subresource...)
}

// reconcile does what a pass does to a child that is not in sync.
func (s subject) reconcile(desired, live Object) (Object, error) {
	if patch := ourApplier(s.kind).Fixup(desired, live); patch != nil {
		if _, err := s.send(types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: ourManager}); err != nil {
			return nil, fmt.Errorf("fixup %s: %w", patch, err)
		}
	}
	return s.apply(ourManager, desired)
}

func (s subject) get(t failer) Object {
	t.Helper()
	live, err := s.client.Get(context.Background(), s.name, metav1.GetOptions{})
	must(t, err)
	return live.Object
}

func (s subject) remove(t failer) {
	t.Helper()
	must(t, s.client.Delete(context.Background(), s.name, metav1.DeleteOptions{}))
}

// describe prints changes as `path: live -> desired (owner) from template`.
func describe(changes []Change) []string {
	var lines []string
	for _, c := range changes {
		line := fmt.Sprintf("%s: %s -> %s", c.Path, marshal(c.Live), marshal(c.Desired))
		if c.Ours {
			line += " (ours)"
		}
		if c.Manager != "" {
			line += " (" + strings.TrimSpace(c.Manager+" "+c.Subresource) + ")"
		}
		if c.Template != nil && c.Template.String() != c.Path.String() {
			line += " from " + c.Template.String()
		}
		lines = append(lines, strings.ReplaceAll(line, string(marshal(field.Unknown)), "UNKNOWN"))
	}
	return lines
}
