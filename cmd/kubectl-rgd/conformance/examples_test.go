package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type fields = map[string]any

// An exampleTest has as much of a GraphTest as the examples use. One that uses more does not parse.
type exampleTest struct {
	APIVersion, Kind string
	Metadata         fields
	Files            []string
	Cases            []struct {
		Name, Refused string
		Instance      fields
		Steps         []exampleStep
	}
}

type exampleStep struct {
	Given  map[string]fields
	Spec   fields
	Delete bool
	Expect struct {
		State                    api.State
		Nodes                    map[string]api.State
		Status                   fields
		Objects                  map[string]fields
		Assert, Created, Deleted []string
		Snapshot                 bool
	}
}

// The replay shares no code with the command: a real server and reconcile must meet the same expectations.
func TestTheExamplesTestsHoldOnARealServer(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Abs("../../../examples")
	harness.Check(t, err)
	folders, err := filepath.Glob(filepath.Join(examples, "*"))
	harness.Check(t, err)
	harness.Offline(t).Exits(0, "test", examples).WantStdout(`^\d+ cases: \d+ passed\.`)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			var test exampleTest
			harness.Check(t, yaml.UnmarshalStrict([]byte(readFile(t, folder, "test.yaml")), &test))
			for _, c := range test.Cases {
				r := &exampleReplay{Sandbox: harness.NewSandbox(t), folder: folder, rgd: filepath.Join(folder, test.Files[0]), allocated: map[any]any{}}
				if err := r.create(c.Instance); (err == nil) != (c.Refused == "") || !strings.Contains(fmt.Sprint(err), c.Refused) {
					t.Fatalf("%s: the server says %v", c.Name, err)
				}
				for i, step := range c.Steps {
					r.at = fmt.Sprintf("%s, step %d", c.Name, i+1)
					r.check(step, r.play(step), i+1)
				}
			}
		})
	}
}

func readFile(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	harness.Check(t, err)
	return string(data)
}

type exampleReplay struct {
	*harness.Sandbox
	folder, rgd, at string
	graph           *harness.Object
	instance        api.ObjectRef
	given           []map[string]fields
	// allocated holds what the server has chosen in place of a value that was given.
	allocated map[any]any
	tree      api.InstanceTree
}

func (r *exampleReplay) create(written fields) error {
	r.Exits(0, "reconcile", "--once", "-f", r.rgd)
	instance := &harness.Object{Object: written}
	for _, graph := range harness.ParseObjects(r.T, readFile(r.T, r.rgd)) {
		if kind, _, _ := unstructured.NestedString(graph.Object, "spec", "schema", "kind"); kind == instance.GetKind() || instance.GetKind() == "" {
			r.graph, r.instance = graph, api.ObjectRef{APIVersion: "example.com/v1alpha1", Kind: kind, Namespace: r.NS, Name: instance.GetName()}
		}
	}
	if r.instance.Name == "" {
		r.instance.Name = "test"
	}
	instance.SetAPIVersion(r.instance.APIVersion)
	instance.SetKind(r.instance.Kind)
	instance.SetName(r.instance.Name)
	_, err := r.Cluster.ClientFor(r.T, r.instance).Create(r.T.Context(), instance, metav1.CreateOptions{})
	return err
}

func (r *exampleReplay) patch(ref api.ObjectRef, patch fields, subresources ...string) {
	data, err := json.Marshal(patch)
	harness.Check(r.T, err)
	r.Cluster.PatchObject(r.T, ref, data, subresources...)
}

func (r *exampleReplay) get(ref api.ObjectRef) fields {
	ref.Namespace = r.NS
	for _, o := range r.Cluster.ListObjects(r.T, ref, metav1.ListOptions{FieldSelector: "metadata.name=" + ref.Name}) {
		return o.Object
	}
	return nil
}

func (r *exampleReplay) eval(expression string) string {
	return strings.TrimSpace(r.Exits(0, "eval", "-f", r.rgd, r.instance.Kind+"/"+r.instance.Name, expression).Stdout)
}

// play returns the events of the runs that it takes until nothing is left to give.
func (r *exampleReplay) play(step exampleStep) (events []api.Event) {
	r.given = append(r.given, step.Given)
	r.supply(step.Given)
	if step.Spec != nil {
		r.patch(r.instance, fields{"spec": step.Spec})
	}
	if step.Delete {
		r.Cluster.DeleteObject(r.T, r.instance)
	}
	for again := true; again; again = r.give() {
		events = append(events, r.Run("reconcile", "--once", "-f", r.rgd, "-o", "json").Events()...)
		var forest api.Forest
		harness.Check(r.T, json.Unmarshal([]byte(r.Exits(0, "tree", "-f", r.rgd, r.instance.Kind, "-o", "json").Stdout), &forest))
		r.tree = append(forest.Instances, api.InstanceTree{State: "gone"})[0]
	}
	return events
}

// supply creates and deletes what the references are to find.
func (r *exampleReplay) supply(given map[string]fields) {
	resources, _, _ := unstructured.NestedSlice(r.graph.Object, "spec", "resources")
	for _, resource := range resources {
		value, isGiven := given[resource.(fields)["id"].(string)]
		ref, _ := resource.(fields)["externalRef"].(fields)
		if !isGiven || ref == nil {
			continue
		}
		members, selected := value, map[string]string{}
		if name := (&harness.Object{Object: ref}).GetName(); name != "" {
			members = fields{name: value}
		}
		labels, _, _ := unstructured.NestedStringMap(ref, "metadata", "selector", "matchLabels")
		for key, text := range labels {
			selected[key] = r.eval(text)
		}
		for name, member := range members {
			content, _ := member.(fields)
			at := api.ObjectRef{APIVersion: ref["apiVersion"].(string), Kind: ref["kind"].(string), Namespace: r.NS, Name: name}
			if content == nil {
				r.Cluster.DeleteObject(r.T, at)
				continue
			}
			o := &harness.Object{Object: maps.Clone(content)}
			o.Object["apiVersion"], o.Object["kind"] = at.APIVersion, at.Kind
			o.SetName(name)
			o.SetLabels(selected)
			r.Cluster.ApplyObject(r.T, r.NS, o)
		}
	}
}

// give writes the given status of the children that exist, and reports whether that was news.
func (r *exampleReplay) give() (wrote bool) {
	for _, given := range r.given {
		for id, value := range given {
			node := nodeAt(r.tree, id)
			if node.External || len(node.Objects) == 0 || node.Objects[0].Created.IsZero() {
				continue
			}
			live := r.get(node.Objects[0].Object)
			spec, _ := value["spec"].(fields)
			for name, address := range spec {
				r.allocated[address] = live["spec"].(fields)[name]
			}
			if value["status"] != nil && !r.isSubset(value["status"], live["status"]) {
				r.patch(node.Objects[0].Object, fields{"status": value["status"]}, "status")
				wrote = true
			}
		}
	}
	return wrote
}

func nodeAt(t api.InstanceTree, path string) api.NodeTree {
	id, rest, isNested := strings.Cut(path, ".")
	for _, node := range t.Nodes {
		if node.ID == id && isNested {
			return nodeAt(*node.Objects[0].Nested, rest)
		} else if node.ID == id {
			return node
		}
	}
	return api.NodeTree{}
}

func (r *exampleReplay) isSubset(want, got any) bool {
	switch want := want.(type) {
	case fields:
		object, isObject := got.(fields)
		return isObject && !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool { return !r.isSubset(want[key], object[key]) })
	case []any:
		items, _ := got.([]any)
		return !slices.ContainsFunc(want, func(item any) bool {
			return !slices.ContainsFunc(items, func(other any) bool { return r.isSubset(item, other) })
		})
	}
	if chosen, found := r.allocated[want]; found {
		want = chosen
	}
	return fmt.Sprint(want) == fmt.Sprint(got)
}

func (r *exampleReplay) check(step exampleStep, events []api.Event, number int) {
	e := step.Expect
	want := func(what string, want, got any) {
		if !r.isSubset(want, got) {
			r.T.Errorf("%s: %s: want %v, got %v", r.at, what, want, got)
		}
	}
	if e.State != "" {
		want("state", e.State, r.tree.State)
	}
	for path, state := range e.Nodes {
		want(path, state, nodeAt(r.tree, path).State)
	}
	if e.Status != nil {
		want("status", e.Status, r.get(r.instance)["status"])
	}
	for path, expected := range e.Objects {
		node, got := nodeAt(r.tree, path), fields{}
		for _, o := range node.Objects {
			got[o.Object.Name] = r.get(o.Object)
			if !node.Collection {
				got = r.get(o.Object)
			}
		}
		want(path, expected, got)
	}
	for _, expression := range e.Assert {
		want(expression, true, r.eval(expression))
	}
	for eventType, expected := range map[api.EventType][]string{api.EventCreate: e.Created, api.EventDelete: e.Deleted} {
		var got []string
		for _, event := range harness.OfType(events, eventType) {
			if event.Node != "" {
				got = append(got, event.Object.String())
			}
		}
		if diff := cmp.Diff(expected, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); expected != nil && diff != "" {
			r.T.Errorf("%s: %s (-want +got):\n%s", r.at, eventType, diff)
		}
	}
	if e.Snapshot {
		saved, _ := filepath.Glob(filepath.Join(r.folder, "test.snapshots", fmt.Sprintf("*.%d.snap", number)))
		for _, o := range harness.ParseObjects(r.T, readFile(r.T, saved[0])) {
			o.SetNamespace(r.NS)
			delete(o.Object, "stringData") // it is masked
			want("snapshot", o.Object, r.get(api.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName()}))
		}
	}
}
