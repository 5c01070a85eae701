//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const (
	kitUIDLabel  = "kro.run/instance-id"
	kitNameLabel = "kro.run/instance-name"
)

// list returns the objects of some kinds by Kind/name, without the foreign ones.
func (s *storm) list(in *harness.Sandbox, kinds ...string) map[string]*harness.Object {
	objects := map[string]*harness.Object{}
	for _, kind := range kinds {
		for _, o := range in.Cluster.ListObjects(s.T, in.Ref(kind), metav1.ListOptions{}) {
			if s.foreign[o.GetName()] == "" {
				objects[o.GetKind()+"/"+o.GetName()] = &o
			}
		}
	}
	return objects
}

func (s *storm) listChildren(in *harness.Sandbox) map[string]*harness.Object {
	return s.list(in, "ConfigMap", "Secret", "ServiceAccount")
}

// findStrays names a child that a new process could not find.
func (s *storm) findStrays() error {
	kits := s.list(s.Sandbox, s.kitKind())
	for name, child := range s.listChildren(s.Sandbox) {
		kit := kits["Kit/"+child.GetLabels()[kitNameLabel]]
		if kit == nil || string(kit.GetUID()) != child.GetLabels()[kitUIDLabel] {
			return fmt.Errorf("%s belongs to a Kit that is gone", name)
		}
		if !slices.Contains(strings.Split(kit.GetAnnotations()[harness.InventoryAnnotation], ","), child.GetKind()) {
			return fmt.Errorf("%s is not in its Kit's inventory", name)
		}
	}
	return nil
}

// catchUp changes a Kit and settles. The running process alone can have served that
// change, so it has also heard of all that happened to Kits and the graph before.
func (s *storm) catchUp(kit string) {
	s.T.Helper()
	s.changeSpec(kit)
	s.settle()
}

// settle calms the network, and waits until the cluster has just what the inputs ask for.
func (s *storm) settle() {
	s.T.Helper()
	s.up()
	s.running.gateway.calm()
	s.await("the cluster to settle", s.findUnsettled)
	clear(s.leaving)
}

func (s *storm) findUnsettled() error {
	kits := s.list(s.Sandbox, s.kitKind())
	for _, kit := range kits {
		if _, wanted := s.specs[kit.GetName()]; !wanted {
			return fmt.Errorf("Kit/%s is not torn down", kit.GetName())
		}
		if !isReadyKit(kit) {
			return fmt.Errorf("Kit/%s is not ready at generation %d: %s", kit.GetName(), kit.GetGeneration(), harness.JSON(kit.Object["status"]))
		}
	}
	children := s.listChildren(s.Sandbox)
	for kit := range s.specs {
		for _, name := range s.childrenOf(kit) {
			if err := s.checkChild(kits["Kit/"+kit], children[name]); err != nil {
				return fmt.Errorf("%s %w", name, err)
			}
			delete(children, name)
		}
	}
	if len(children) > 0 {
		return errors.Join(fmt.Errorf("left behind: %s", slices.Sorted(maps.Keys(children))), s.findStrays())
	}
	return nil
}

func isReadyKit(kit *harness.Object) bool {
	conditions, _, _ := unstructured.NestedSlice(kit.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == "Ready" && condition["status"] == "True" && condition["observedGeneration"] == kit.GetGeneration()
	})
}

// checkChild looks at what tells one spec, graph or Kit from the next.
func (s *storm) checkChild(kit, child *harness.Object) error {
	if kit == nil || child == nil {
		return errors.New("or its Kit is missing")
	}
	data, _, _ := unstructured.NestedStringMap(child.Object, "data")
	switch {
	case child.GetLabels()[kitUIDLabel] != string(kit.GetUID()):
		return errors.New("does not have its Kit's UID")
	case child.GetKind() == "ConfigMap" && data["text"] != s.specs[kit.GetName()].text:
		return errors.New("is of an earlier spec")
	case data["revision"] != "" && data["revision"] != strconv.Itoa(s.graph.revision):
		return errors.New("is of an earlier graph")
	}
	return nil
}

// awaitFreshState compares with what the same inputs come to in a new namespace.
func (s *storm) awaitFreshState() {
	s.T.Helper()
	fresh := s.Cluster.Sandbox(s.T)
	fresh.Write("graph.yaml", s.graph.text(s.group))
	for kit, spec := range s.specs {
		fresh.Apply(s.manifest(kit, spec))
	}
	if r := fresh.Exits(0, "reconcile", "--once", "-f", "graph.yaml", s.asKro); harness.QuotesMarker(r.Stdout + r.Stderr) {
		s.T.Errorf("the fresh reconcile printed a secret:\n%s", r)
	}
	want := s.state(fresh)
	s.await("the state of a fresh reconcile", func() error {
		if diff := cmp.Diff(want, s.state(s.Sandbox)); diff != "" {
			return fmt.Errorf("(-fresh +after the storm):\n%s", diff)
		}
		return nil
	})
}

// state is the Kits and their children, without what tells two namespaces apart.
func (s *storm) state(in *harness.Sandbox) (state map[string]any) {
	objects, aliases := s.listChildren(in), []string{`"` + in.NS + `"`, `"namespace"`}
	for name, kit := range s.list(in, s.kitKind()) {
		aliases = append(aliases, string(kit.GetUID()), "UID of "+name, kit.GetLabels()["applyset.kubernetes.io/id"], "ApplySet of "+name)
		// The inventory can keep a kind whose last object went unseen, or whose create got no
		// answer. A wrong hash would hold the last teardown.
		unstructured.RemoveNestedField(kit.Object, "metadata", "annotations", harness.InventoryAnnotation)
		unstructured.RemoveNestedField(kit.Object, "metadata", "annotations", "internal.kro.run/applyset-inventory-hash")
		unstructured.RemoveNestedField(kit.Object, "status", "conditions")
		objects[name] = kit
	}
	for _, o := range objects {
		for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(o.Object, "metadata", name)
		}
	}
	harness.Check(s.T, json.Unmarshal([]byte(strings.NewReplacer(aliases...).Replace(harness.JSON(objects))), &state))
	return state
}

// plantForeign needs the Kit a to have settled.
func (s *storm) plantForeign() {
	copied := s.Get("ConfigMap/a-base").GetLabels()
	other := maps.Clone(copied)
	other["applyset.kubernetes.io/part-of"], other[kitNameLabel], other[kitUIDLabel] = "applyset-other-v1", "other", "other"
	for _, plant := range []struct {
		name, manager string
		labels        map[string]string
	}{
		{"bystander", harness.AuthorManager, nil},
		{"copy", harness.AuthorManager, copied},
		{"stranger", "kro.run/applyset", other},
	} {
		o := &harness.Object{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
		o.SetName(plant.name)
		o.SetLabels(plant.labels)
		planted, err := s.configMaps.Apply(s.T.Context(), plant.name, o, metav1.ApplyOptions{FieldManager: plant.manager})
		harness.Check(s.T, err)
		s.foreign[plant.name] = planted.GetUID()
	}
}

func (s *storm) wantForeignSpared() {
	for name, uid := range s.foreign {
		s.WantField("ConfigMap/"+name, ".metadata.uid", string(uid))
	}
}

// inspectWrite finds the faults that a later write would cover up. It runs on a
// gateway's goroutines, so it reads nothing that a step changes.
func (s *storm) inspectWrite(x cluster.Exchange) {
	switch {
	case x.Targets("/status"):
		var kit struct{ Status json.RawMessage }
		if json.Unmarshal(x.Payload, &kit) == nil && harness.QuotesMarker(string(kit.Status)) {
			s.T.Errorf("a secret is stored in the status of %s: %s", kitOf(x), kit.Status)
		}
	case x.Method == http.MethodDelete && x.Targets("/configmaps/"+kitOf(x)+"-base") && s.hitsALivingBase(x):
		s.T.Errorf("%s is deleted, though its Kit lives", path.Base(x.URL.Path))
	}
}

// hitsALivingBase reports whether a delete would take the one child that every graph
// and spec want from a Kit that is not being deleted. In doubt, it says no.
func (s *storm) hitsALivingBase(x cluster.Exchange) bool {
	base, err := s.configMaps.Get(x.Context(), path.Base(x.URL.Path), metav1.GetOptions{})
	if err != nil {
		return false
	}
	var options metav1.DeleteOptions
	_ = json.Unmarshal(x.Payload, &options) // a delete needs no body
	if p := options.Preconditions; p != nil &&
		(p.UID != nil && *p.UID != base.GetUID() || p.ResourceVersion != nil && *p.ResourceVersion != base.GetResourceVersion()) {
		return false
	}
	kit, err := s.kits.Get(x.Context(), kitOf(x), metav1.GetOptions{})
	return err == nil && kit.GetDeletionTimestamp() == nil && string(kit.GetUID()) == base.GetLabels()[kitUIDLabel]
}

// reviewProcesses ends them all and reads their output, which a failed storm logs.
func (s *storm) reviewProcesses() {
	for _, p := range s.processes {
		r := p.Kill()
		for line := range strings.Lines(r.Stdout + r.Stderr) {
			if harness.QuotesMarker(line) {
				s.T.Errorf("process %d printed a secret: %s", p.number, line)
			}
		}
	}
	if s.T.Failed() {
		for _, p := range s.processes {
			s.T.Logf("process %d:\n%s", p.number, p.Wait())
		}
	}
}
