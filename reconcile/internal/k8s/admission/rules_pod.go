package admission

import (
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

func podRules() map[string]rule {
	weight := fields{"weight": between(1, 100)}
	return map[string]rule{
		"core.v1.Pod":             {need("spec"), fields{"spec": checkBarePod}, nil},
		"core.v1.PodTemplateSpec": hasSpec,
		"core.v1.PodSpec": {need("containers"), fields{
			"serviceAccountName nodeName priorityClassName runtimeClassName": subdomain.value, "hostname subdomain": dnsLabel.value,
			"nodeSelector": checkLabels, "activeDeadlineSeconds": atLeast(1),
			"initContainers": each(when("restartPolicy", is(nil), forbids("in an init container without restartPolicy: Always", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe"))),
		}, all(checkContainerNames, when("dnsPolicy", is("None"), requires("dnsConfig.nameservers")), when("hostNetwork", is(true), checkHostPorts))},
		"core.v1.PodSecurityContext": {fields: fields{"runAsUser runAsGroup fsGroup": userID, "supplementalGroups": each(userID)}},
		"core.v1.HostAlias":          {need("ip"), fields{"ip": ipAddress.value, "hostnames": each(subdomain.value)}, nil},
		"core.v1.Toleration":         {nil, fields{"key": labelKey.value}, checkToleration},

		"core.v1.NodeSelector":             {required: need("nodeSelectorTerms")},
		"core.v1.NodeSelectorRequirement":  {need("key operator"), fields{"key": labelKey.value}, checkRequirement},
		"core.v1.PreferredSchedulingTerm":  {need("weight"), weight, nil},
		"core.v1.WeightedPodAffinityTerm":  {need("weight podAffinityTerm"), weight, nil},
		"core.v1.PodAffinityTerm":          {need("topologyKey"), fields{"topologyKey": labelKey.value, "namespaces": each(dnsLabel.value)}, nil},
		"core.v1.TopologySpreadConstraint": {need("maxSkew topologyKey whenUnsatisfiable"), fields{"maxSkew minDomains": atLeast(1)}, nil},
	}
}

func containersOf(pod cursor) []cursor {
	return append(pod.at("initContainers").items(), pod.at("containers").items()...)
}

// checkBarePod checks the spec of a Pod that is no template. A template's image may have spaces around it, although its Pods are then refused.
func checkBarePod(c *checker, pod cursor) {
	checkMounts(c, pod, cursor{})
	for _, container := range containersOf(pod) {
		satisfying(func(image string) bool { return image == strings.TrimSpace(image) }, "free of spaces at each end").value(c, container.at("image"))
	}
}

func checkContainerNames(c *checker, pod cursor) {
	for _, container := range pod.at("initContainers").items() {
		name, known := container.at("name").text()
		if known && slices.ContainsFunc(pod.at("containers").items(), func(other cursor) bool { return other.at("name").value == name }) {
			c.refuse(container.at("name"), "is also that of a container")
		}
	}
}

func checkHostPorts(c *checker, pod cursor) {
	for _, container := range pod.at("containers").items() {
		for _, port := range container.at("ports").items() {
			host, isSet := port.at("hostPort").value.(int64)
			if inner, known := port.at("containerPort").value.(int64); isSet && known && host != inner {
				c.refuse(port.at("hostPort"), "must equal containerPort, as the Pod has hostNetwork")
			}
		}
	}
}

func checkToleration(c *checker, toleration cursor) {
	when("operator", is(nil, "Equal"), all(requires("key"), inField("value", labelValue.value)))(c, toleration)
	when("operator", is("Exists"), forbids("with the operator Exists", "value"))(c, toleration)
	when("effect", is(nil, "NoSchedule", "PreferNoSchedule"), forbids("unless the effect is NoExecute", "tolerationSeconds"))(c, toleration)
}

// checkMounts checks that each mount in a Pod's spec names one of its volumes, or one of a StatefulSet's claim templates.
func checkMounts(c *checker, pod, claims cursor) {
	names := claimNames(claims)
	for _, volume := range pod.at("volumes").items() {
		names = append(names, volume.at("name").scalar())
	}
	if pod.at("volumes").value == field.Unknown || field.HasUnknown(names) {
		return
	}
	for _, container := range containersOf(pod) {
		for _, mount := range container.at("volumeMounts").items() {
			if name, known := mount.at("name").text(); known && !slices.Contains(names, any(name)) {
				c.refuse(mount.at("name"), "must name one of the volumes")
			}
		}
	}
}

// claimNames returns the names of a StatefulSet's claim templates. One of them is unknown if the list is.
func claimNames(claims cursor) (names []any) {
	if claims.value == field.Unknown {
		return is(field.Unknown)
	}
	for _, claim := range claims.items() {
		names = append(names, claim.at("metadata.name").scalar())
	}
	return names
}
