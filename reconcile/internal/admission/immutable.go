package admission

import (
	"reflect"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
)

// immutable holds, by built-in kind, fields that no update can change.
var immutable = map[string]string{
	"ClusterRoleBinding":    "roleRef",
	"DaemonSet":             "spec.selector",
	"Deployment":            "spec.selector",
	"Job":                   "spec.template.spec.containers spec.completionMode",
	"PersistentVolumeClaim": "spec.accessModes spec.volumeMode",
	"RoleBinding":           "roleRef",
	"Secret":                "type",
	"StatefulSet":           "spec.selector spec.serviceName spec.podManagementPolicy",
}

func (c *checker) checkUnchanged(kind *kinds.Kind, merged, old object) {
	if !kind.Builtin {
		return
	}
	names := strings.Fields(immutable[kind.GVK.Kind])
	if old["immutable"] == true {
		names = append(names, "immutable", "data", "binaryData")
	}
	for _, name := range names {
		now, before := place{value: merged}.at(name), place{value: old}.at(name)
		if !field.HasUnknown(now.value) && !field.HasUnknown(before.value) && !reflect.DeepEqual(now.value, before.value) {
			c.refuse(now, "cannot be changed")
		}
	}
}
