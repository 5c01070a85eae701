package admission

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// The checks here relate several fields of one struct.

// atMostOne returns a check for mutually exclusive fields.
func atMostOne(names ...string) check {
	return func(c *checker, p cursor) {
		set := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.at(name).isSet() })
		if len(set) > 1 {
			c.refuse(p.at(set[1]), "cannot be set together with %s", set[0])
		}
	}
}

// atLeastOne returns a check that at least one of the fields is set.
func atLeastOne(names ...string) check {
	return func(c *checker, p cursor) {
		if !slices.ContainsFunc(names, func(name string) bool { return !p.at(name).isUnset() }) {
			c.refuse(p, "needs one of %s", strings.Join(names, ", "))
		}
	}
}

func checkProbe(c *checker, probe cursor) {
	handlers := []string{"exec", "grpc", "httpGet", "tcpSocket"}
	atLeastOne(handlers...)(c, probe)
	atMostOne(handlers...)(c, probe)
}

func checkContainerNames(c *checker, pod cursor) {
	for _, container := range pod.at("initContainers").items() {
		name, known := container.at("name").text()
		if known && slices.ContainsFunc(pod.at("containers").items(), func(other cursor) bool { return other.at("name").value == name }) {
			c.refuse(container.at("name"), "is also that of a container")
		}
	}
}

func checkStrategy(c *checker, strategy cursor) {
	if strategy.at("type").value == "Recreate" && strategy.at("rollingUpdate").isSet() {
		c.refuse(strategy.at("rollingUpdate"), "cannot be set with the type Recreate")
	}
}

func checkUpdateStrategy(c *checker, strategy cursor) {
	if strategy.at("type").value == "OnDelete" && strategy.at("rollingUpdate").isSet() {
		c.refuse(strategy.at("rollingUpdate"), "cannot be set with the type OnDelete")
	}
}

// secretKeys holds the keys that each type of Secret must have. Their values may be empty.
var secretKeys = map[string][]string{"kubernetes.io/tls": {"tls.crt", "tls.key"}, "kubernetes.io/dockerconfigjson": {".dockerconfigjson"}}

func checkSecret(c *checker, secret cursor) {
	kind, _ := secret.at("type").text()
	data := secret.at("data")
	have, _ := data.value.(object)
	for _, key := range secretKeys[kind] {
		if _, found := have[key]; !found && data.value != field.Unknown {
			c.refuse(cursor{path: data.path.Key(key)}, "is required by the Secret's type")
		}
	}
}

func checkIngressPath(c *checker, route cursor) {
	path := route.at("path")
	text, known := path.text()
	isNeeded := route.at("pathType").value == "Exact" || route.at("pathType").value == "Prefix"
	if known && !strings.HasPrefix(text, "/") || isNeeded && path.isUnset() {
		c.refuse(path, "must begin with '/'")
	}
}

func checkWorkload(c *checker, spec cursor) {
	labels := spec.at("template.metadata.labels")
	if !field.HasUnknown(spec.at("template.metadata").value) && spec.at("template.spec").value != nil {
		have, _ := labels.value.(object)
		if slices.ContainsFunc(spec.at("selector.matchLabels").entries(), func(want cursor) bool {
			return want.value != field.Unknown && want.value != nil && have[want.key()] != want.value
		}) {
			c.refuse(labels, "must have all the labels of spec.selector")
		}
	}
	checkPodTemplate(c, spec, "Always")
}

func checkJob(c *checker, spec cursor) {
	checkPodTemplate(c, spec, "Never", "OnFailure")
}

// checkPodTemplate checks the restart policy and the volume mounts of the Pod template in a workload's spec.
func checkPodTemplate(c *checker, spec cursor, restartPolicies ...string) {
	pod, claims := spec.at("template.spec"), spec.at("volumeClaimTemplates")
	if policy, known := pod.at("restartPolicy").text(); known {
		c.wantOneOf(pod.at("restartPolicy"), policy, restartPolicies...)
	}
	var names []any
	for _, volume := range pod.at("volumes").items() {
		names = append(names, volume.at("name").value)
	}
	for _, claim := range claims.items() {
		names = append(names, claim.at("metadata.name").value)
	}
	if pod.at("volumes").value == field.Unknown || claims.value == field.Unknown || field.HasUnknown(names) {
		return
	}
	for _, container := range append(pod.at("initContainers").items(), pod.at("containers").items()...) {
		for _, mount := range container.at("volumeMounts").items() {
			name, known := mount.at("name").text()
			if known && !slices.Contains(names, any(name)) {
				c.refuse(mount.at("name"), "must name one of the volumes")
			}
		}
	}
}

func checkRequests(c *checker, resources cursor) {
	limits, _ := resources.at("limits").value.(object)
	for _, request := range resources.at("requests").entries() {
		if asked, most := quantityOf(request.value), quantityOf(limits[request.key()]); asked != nil && most != nil && asked.Cmp(*most) > 0 {
			c.refuse(request, "cannot be more than its limit")
		}
	}
}

// quantityOf returns nil if value is not a quantity, or if it has an exponent, which can make a comparison arbitrarily slow.
func quantityOf(value any) *resource.Quantity {
	text := fmt.Sprint(value)
	if strings.ContainsAny(text, "eE") {
		return nil
	}
	if quantity, err := resource.ParseQuantity(text); err == nil {
		return &quantity
	}
	return nil
}

func checkClaim(c *checker, claim cursor) {
	if claim.at("spec").isUnset() {
		return
	}
	for _, name := range []string{"spec.accessModes", "spec.resources.requests.storage"} {
		if claim.at(name).isUnset() {
			c.refuse(claim.at(name), "is required")
		}
	}
}

func checkService(c *checker, spec cursor) {
	ports, old := spec.at("ports"), cursor{value: c.old}.at("spec")
	mayLackPorts := slices.Contains([]any{"ExternalName", field.Unknown}, spec.at("type").value) || !spec.at("clusterIP").isUnset() || !spec.at("clusterIPs").isUnset()
	if ports.isUnset() && !mayLackPorts && old.at("clusterIP").value != "None" {
		c.refuse(ports, "is required")
	}
	if kind := spec.at("type").value; spec.at("clusterIP").value == "None" && (kind == "NodePort" || kind == "LoadBalancer") {
		c.refuse(spec.at("clusterIP"), "cannot be None with the type %s", kind)
	}
	// When an update changes the type to ClusterIP, the server drops unchanged node ports instead of rejecting them.
	refusesNodePorts := spec.at("type").value == "ClusterIP" && (c.old == nil || old.at("type").value == "ClusterIP")
	for _, port := range ports.items() {
		if refusesNodePorts && port.at("nodePort").isSet() {
			c.refuse(port.at("nodePort"), "needs the type NodePort or LoadBalancer")
		}
		if len(ports.items()) > 1 && port.value != field.Unknown && port.at("name").isUnset() {
			c.refuse(port.at("name"), "is required where there are several ports")
		}
	}
}

func checkAutoscaler(c *checker, spec cursor) {
	least, _ := spec.at("minReplicas").value.(int64)
	if most, known := spec.at("maxReplicas").value.(int64); known && most < max(least, 1) {
		c.refuse(spec.at("maxReplicas"), "must be at least minReplicas, and at least 1")
	}
}
