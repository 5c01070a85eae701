package admission

import (
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// An updateRule is the API server's validation of updates to one kind.
type updateRule struct {
	// immutable lists the fields that cannot change, separated by spaces.
	immutable string
	// custom checks the fields that can change only in certain ways.
	custom func(c *checker, now, before cursor)
}

// updateRules is keyed by built-in kind. The tests check every entry against a real API server.
var updateRules = map[string]updateRule{
	"ClusterRoleBinding":    {immutable: "roleRef"},
	"DaemonSet":             {immutable: "spec.selector"},
	"Deployment":            {immutable: "spec.selector"},
	"Job":                   {"spec.template.spec.containers spec.completionMode", checkJobUpdate},
	"PersistentVolumeClaim": {"spec.accessModes spec.volumeMode spec.selector", checkClaimUpdate},
	"Pod":                   {"spec.restartPolicy spec.securityContext spec.volumes", checkPodUpdate},
	"RoleBinding":           {immutable: "roleRef"},
	"Secret":                {immutable: "type"},
	"Service":               {custom: checkServiceUpdate},
	"StatefulSet":           {immutable: "spec.selector spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates"},
	"StorageClass":          {immutable: "provisioner parameters reclaimPolicy volumeBindingMode"},
}

func (c *checker) checkUpdate(kind *kinds.Kind, merged object) {
	if !kind.Builtin {
		return
	}
	now, before, r := cursor{value: merged}, cursor{value: c.old}, updateRules[kind.GVK.Kind]
	changes := &checker{}
	changes.wantUnchanged(now, before, r.immutable)
	if c.old["immutable"] == true {
		changes.wantUnchanged(now, before, "immutable data binaryData")
	}
	if r.custom != nil {
		r.custom(changes, now, before)
	}
	if len(changes.found) > 0 && isComplete(kind, c.old) {
		c.found = append(c.found, changes.found...)
	}
}

// isComplete reports whether old is valid. If not, it is a partial placeholder, and the fields that it omits are unknown.
func isComplete(kind *kinds.Kind, old object) bool {
	c := &checker{merged: old, old: old}
	visit(cursor{schema: kind.MergeSchema(), value: withoutReplacedVolumes(field.Keys("status").Without(old))}, c.checkRules)
	return len(c.found) == 0
}

func (c *checker) wantUnchanged(now, before cursor, names string) {
	for name := range strings.FieldsSeq(names) {
		if differ(now.at(name).value, before.at(name).value) {
			c.refuse(now.at(name), "cannot be changed")
		}
	}
}

// differ reports whether a and b certainly differ. An unknown value equals anything, and an empty value equals an absent one.
func differ(a, b any) bool {
	if a == field.Unknown || b == field.Unknown {
		return false
	}
	left, right := cursor{value: a}, cursor{value: b}
	if len(left.items())+len(right.items()) > 0 {
		return !slices.EqualFunc(left.items(), right.items(), func(x, y cursor) bool { return !differ(x.value, y.value) })
	}
	ours, isObject := a.(object)
	theirs, wasObject := b.(object)
	if isObject || wasObject {
		return slices.ContainsFunc(append(left.entries(), right.entries()...), func(p cursor) bool { return differ(ours[p.key()], theirs[p.key()]) })
	}
	return left.isUnset() != right.isUnset() || !left.isUnset() && a != b
}

// checkPodUpdate ignores a container's requests and host ports, because a predicted object lacks their defaults.
func checkPodUpdate(c *checker, now, before cursor) {
	account, oldAccount := now.at("spec.serviceAccountName"), before.at("spec.serviceAccountName")
	isDefault := func(name cursor) bool { return name.isUnset() || name.value == "default" } // admission fills it in
	if !isDefault(account) || !isDefault(oldAccount) {
		c.wantUnchanged(now, before, "spec.serviceAccountName")
	}
	const fixed = "name command args workingDir env envFrom resources.limits volumeMounts securityContext livenessProbe readinessProbe startupProbe"
	for _, name := range []string{"spec.initContainers", "spec.containers"} {
		list, old := now.at(name), before.at(name)
		switch {
		case list.value == field.Unknown || old.value == field.Unknown:
		case len(list.items()) != len(old.items()):
			c.refuse(list, "cannot gain or lose a container")
		default:
			for i, container := range list.items() {
				c.wantUnchanged(container, old.items()[i], fixed)
			}
		}
	}
}

func checkJobUpdate(c *checker, now, before cursor) {
	completions := now.at("spec.completions")
	switch {
	case !differ(completions.value, before.at("spec.completions").value):
	case differ(now.at("spec.completionMode").value, "Indexed"):
		c.refuse(completions, "cannot be changed")
	case differ(completions.value, now.at("spec.parallelism").value):
		c.refuse(completions, "can only be changed to the value of spec.parallelism")
	}
}

// checkClaimUpdate always lets a PersistentVolumeClaim grow, because whether it can depends on its volume and StorageClass.
func checkClaimUpdate(c *checker, now, before cursor) {
	if before.at("spec.storageClassName").value != nil {
		c.wantUnchanged(now, before, "spec.storageClassName")
	}
	const storage = "spec.resources.requests.storage"
	asked, had, held := quantityOf(now.at(storage).value), quantityOf(before.at(storage).value), quantityOf(before.at("status.capacity.storage").value)
	revertsExpansion := asked != nil && held != nil && asked.Cmp(*held) > 0
	if asked != nil && had != nil && asked.Cmp(*had) < 0 && !revertsExpansion {
		c.refuse(now.at(storage), "cannot shrink")
	}
}

// checkServiceUpdate assumes that an old Service without a clusterIP had one allocated.
func checkServiceUpdate(c *checker, now, before cursor) {
	hasAddress := func(service cursor) bool { return differ(service.at("spec.type").value, "ExternalName") }
	address, old := now.at("spec.clusterIP"), before.at("spec.clusterIP")
	switch {
	case !hasAddress(now) || !hasAddress(before) || !address.isSet():
	case old.isSet():
		c.wantUnchanged(now, before, "spec.clusterIP")
	case address.value == "None" && old.isUnset() && before.at("spec.clusterIPs").isUnset():
		c.refuse(address, "cannot be changed")
	}
}
