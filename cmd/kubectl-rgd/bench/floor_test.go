package bench

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// floorPlanVariable makes the test binary act as the floor, and names its writes.
const floorPlanVariable = "BENCH_FLOOR_PLAN"

// A write is one prepared apply.
type write struct {
	Path, Manager string
	Body          json.RawMessage
}

// floor returns a process that sends only the writes that no reconciler can avoid.
func (a *arena) floor() *exec.Cmd {
	instances := must(a.instances.List(a.t.Context(), metav1.ListOptions{}))(a.t)
	file := writeFile(a.t, "instances.json", must(instances.MarshalJSON())(a.t))
	children := parseObjects(a.t, must(a.plugin("render", "-f", file).Output())(a.t))
	each := len(children) / len(instances.Items)

	var writes []write
	add := func(object *unstructured.Unstructured, manager, subresource string) {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		root := "/apis/"
		if resource.Group == "" {
			root = "/api/"
		}
		path := root + object.GetAPIVersion() + "/namespaces/default/" + resource.Resource + "/" + object.GetName() + subresource
		writes = append(writes, write{path, manager, must(object.MarshalJSON())(a.t)})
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

	cmd := a.command(must(os.Executable())(a.t))
	cmd.Env = append(cmd.Env, floorPlanVariable+"="+writeFile(a.t, "writes.json", must(json.Marshal(writes))(a.t)))
	return cmd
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

// runFloor sends the writes, and then answers each edit of a ConfigMap. It returns only on failure.
func runFloor(plan string) error {
	var writes []write
	data, err := os.ReadFile(plan)
	if err == nil {
		err = json.Unmarshal(data, &writes)
	}
	config, failure := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	config.QPS = -1
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return err
	}
	ctx := context.Background()
	send := func(w write) error {
		return client.Patch(types.ApplyYAMLPatchType).AbsPath(w.Path).Param("fieldManager", w.Manager).Param("force", "true").Body([]byte(w.Body)).Do(ctx).Error()
	}

	var group errgroup.Group
	group.SetLimit(inFlight)
	byPath := map[string]write{}
	for _, w := range writes {
		byPath[w.Path] = w
		group.Go(func() error { return send(w) })
	}
	if err := group.Wait(); err != nil {
		return err
	}

	events, err := dynamic.New(client).Resource(configMaps).Namespace("default").Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	for event := range events.ResultChan() {
		if object, ok := event.Object.(*unstructured.Unstructured); ok && greeting(object) == "edited" {
			if err := send(byPath["/api/v1/namespaces/default/configmaps/"+object.GetName()]); err != nil {
				return err
			}
		}
	}
	return errors.New("the watch ended")
}
