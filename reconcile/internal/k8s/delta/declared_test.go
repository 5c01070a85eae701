package delta

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

func TestDeclaredFieldsAreFoundByKey(t *testing.T) {
	var desired, live Object
	for text, into := range map[string]*Object{
		`{spec: {containers: [{name: web, args: [a, b], image: new}], nodeName: gone}}`: &desired,
		`{spec: {containers: [{name: sidecar}, {name: web, args: [a, b], image: old}]}, metadata: {managedFields: [
			{manager: us, operation: Apply, fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"web"}': {"f:name": {}, "f:args": {}}}}}},
			{manager: them, subresource: sub, fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"web"}': {"f:image": {}}}}}}]}}`: &live,
	} {
		if err := yaml.Unmarshal([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	pod, _ := kinds.Builtin(schema.GroupVersionKind{Version: "v1", Kind: "Pod"})
	var got []string
	for _, d := range (Applier{Kind: pod, Manager: "us"}).Declared(desired, live) {
		got = append(got, fmt.Sprint(d.Change.Template, " at ", d.Change.Path, " ", d.Change.Live, " ", d.Managers))
	}
	want := []string{
		"spec.containers[0].args[0] at spec.containers[1].args[0] a [us]",
		"spec.containers[0].args[1] at spec.containers[1].args[1] b [us]",
		"spec.containers[0].image at spec.containers[1].image old [them (sub)]",
		"spec.containers[0].name at spec.containers[1].name web [us]",
		"spec.nodeName at spec.nodeName <nil> []",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
