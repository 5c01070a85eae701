//go:build unix

package bench

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// A write is one prepared apply, as the program in floor reads it.
type write struct {
	Path, Manager string
	Body          json.RawMessage
}

// floor returns a process that sends only the writes that no reconciler can avoid.
func (a *arena) floor() *exec.Cmd {
	instances := must(a.instances.List(a.T.Context(), metav1.ListOptions{}))(a.T)
	file := writeFile(a.T, "instances.json", must(instances.MarshalJSON())(a.T))
	children := harness.ParseObjects(a.T, string(must(a.plugin("render", "-f", file).Output())(a.T)))
	each := len(children) / len(instances.Items)

	var writes []write
	add := func(object *unstructured.Unstructured, manager, subresource string) {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		root := "/apis/"
		if resource.Group == "" {
			root = "/api/"
		}
		path := root + object.GetAPIVersion() + "/namespaces/default/" + resource.Resource + "/" + object.GetName() + subresource
		writes = append(writes, write{path, manager, must(object.MarshalJSON())(a.T)})
	}
	for i, instance := range instances.Items {
		id := "applyset-" + strings.Repeat("x", 34) + instance.GetName() + "-v1"
		bare := func() *unstructured.Unstructured {
			object := a.instance(i, nil)
			delete(object.Object, "spec")
			return object
		}
		finalizer, inventory, status := bare(), bare(), bare()
		finalizer.SetFinalizers([]string{"kro.run/finalizer"})
		finalizer.SetLabels(map[string]string{"kro.run/owned": "true", "kro.run/kro-version": "v0.9.3", "kro.run/resource-graph-definition-name": "storefront"})
		add(finalizer, "kro.run/labeller", "")
		inventory.SetLabels(map[string]string{"applyset.kubernetes.io/id": id})
		inventory.SetAnnotations(map[string]string{
			"applyset.kubernetes.io/tooling":               "kro/v0.9.3",
			"applyset.kubernetes.io/additional-namespaces": "",
			"applyset.kubernetes.io/contains-group-kinds":  "ConfigMap,Deployment.apps,Role.rbac.authorization.k8s.io,Secret,Service,ServiceAccount",
		})
		add(inventory, "kro.run/applyset-parent", "")
		for _, child := range children[i*each : (i+1)*each] {
			child.SetLabels(childLabels(child, &instance, id))
			add(child, "kro.run/applyset", "")
		}
		var conditions []any
		for _, name := range []string{"InstanceManaged", "GraphResolved", "ResourcesReady", "Ready"} {
			conditions = append(conditions, map[string]any{"type": name, "status": "True", "reason": name})
		}
		status.Object["status"] = map[string]any{"state": "ACTIVE", "conditions": conditions}
		add(status, "kro", "/status")
	}

	program := filepath.Join(a.T.TempDir(), "floor")
	if output, err := exec.Command("go", "build", "-o", program, "./floor").CombinedOutput(); err != nil {
		a.T.Fatalf("building the floor: %v\n%s", err, output)
	}
	return a.command(program, writeFile(a.T, "writes.json", must(json.Marshal(writes))(a.T)))
}

func childLabels(child, instance *unstructured.Unstructured, id string) map[string]string {
	labels := map[string]string{
		"applyset.kubernetes.io/part-of": id, "app.kubernetes.io/managed-by": "kro", "kro.run/owned": "true",
		"kro.run/kro-version": "v0.9.3", "kro.run/node-id": strings.ToLower(child.GetKind()),
		"kro.run/instance-id": string(instance.GetUID()), "kro.run/instance-name": instance.GetName(),
		"kro.run/instance-namespace": "default", "kro.run/instance-group": "kro.run",
		"kro.run/instance-version": "v1alpha1", "kro.run/instance-kind": instance.GetKind(),
	}
	for key, value := range child.GetLabels() {
		labels[key] = value
	}
	return labels
}
