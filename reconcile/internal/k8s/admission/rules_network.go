package admission

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

func networkRules() map[string]rule {
	host := format{func(host string) []string { return validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*.")) }, subdomain.want}
	externalName := format{func(name string) []string { return validation.IsDNS1123Subdomain(strings.TrimSuffix(name, ".")) }, subdomain.want}
	return map[string]rule{
		"core.v1.Service": hasSpec,
		"core.v1.ServiceSpec": {nil, fields{"selector": checkLabels, "ports": distinctNames, "externalIPs": each(ipAddress.value)},
			all(checkService, when("type", is("ExternalName"), all(requires("externalName"), inField("externalName", externalName.value))))},
		"core.v1.ServicePort":     {need("port"), fields{"name": dnsLabel.value, "port targetPort": checkPort}, nil},
		"core.v1.EndpointSubset":  {crossField: atLeastOne("addresses", "notReadyAddresses")},
		"core.v1.EndpointAddress": {need("ip"), fields{"ip": ipAddress.value}, nil},
		"core.v1.EndpointPort":    {need("port"), fields{"name": dnsLabel.value, "port": checkPort}, nil},

		"networking.v1.Ingress":               hasSpec,
		"networking.v1.IngressSpec":           {nil, fields{"ingressClassName": subdomain.value}, atLeastOne("rules", "defaultBackend")},
		"networking.v1.IngressTLS":            {fields: fields{"hosts": each(host.value), "secretName": subdomain.value}},
		"networking.v1.IngressRule":           {fields: fields{"host": host.value}},
		"networking.v1.HTTPIngressRuleValue":  {required: need("paths")},
		"networking.v1.HTTPIngressPath":       {required: need("pathType backend"), crossField: checkIngressPath},
		"networking.v1.IngressBackend":        {crossField: exactlyOne("resource", "service")},
		"networking.v1.IngressServiceBackend": {need("name port"), fields{"name": dnsLabel.value}, nil},
		"networking.v1.ServiceBackendPort":    {nil, fields{"name number": checkPort}, exactlyOne("name", "number")},
		"networking.v1.IngressClassSpec":      {required: need("controller")},

		"networking.v1.NetworkPolicyPort": {fields: fields{"port endPort": checkPort}},
		"networking.v1.NetworkPolicyPeer": {crossField: all(
			atLeastOne("ipBlock", "namespaceSelector", "podSelector"), atMostOne("ipBlock", "namespaceSelector"), atMostOne("ipBlock", "podSelector"))},
		"networking.v1.IPBlock": {need("cidr"), fields{"cidr": cidr.value, "except": each(cidr.value)}, nil},
	}
}

func checkIngressPath(c *checker, route cursor) {
	path := route.at("path")
	text, known := path.text()
	isNeeded := route.at("pathType").value == "Exact" || route.at("pathType").value == "Prefix"
	if known && !strings.HasPrefix(text, "/") || isNeeded && path.isUnset() {
		c.refuse(path, "must begin with '/'")
	} else if isNeeded && strings.Contains(text, "//") {
		c.refuse(path, "cannot have '//'")
	}
}

func checkService(c *checker, spec cursor) {
	ports, old := spec.at("ports"), cursor{value: c.old}.at("spec")
	mayLackPorts := slices.Contains(is("ExternalName", field.Unknown), spec.at("type").scalar()) || !spec.at("clusterIP").isUnset() || !spec.at("clusterIPs").isUnset()
	if ports.isUnset() && !mayLackPorts && old.at("clusterIP").value != "None" {
		c.refuse(ports, "is required")
	}
	if kind := spec.at("type").value; spec.at("clusterIP").value == "None" && (kind == "NodePort" || kind == "LoadBalancer") {
		c.refuse(spec.at("clusterIP"), "cannot be None with the type %s", kind)
	} else if spec.at("clusterIP").value != "None" {
		ipAddress.value(c, spec.at("clusterIP"))
	}
	// When an update changes the type to ClusterIP, the server drops the unchanged fields of other types instead of rejecting them.
	isInternal := spec.at("type").value == "ClusterIP" && (c.old == nil || old.at("type").value == "ClusterIP")
	if isInternal && spec.at("externalIPs").isUnset() {
		forbids("with the type ClusterIP", "externalTrafficPolicy", "loadBalancerClass", "loadBalancerSourceRanges")(c, spec)
	}
	// An unknown port may be omitted, so it does not count.
	hasSeveral := len(slices.DeleteFunc(ports.items(), func(port cursor) bool { return !port.isSet() })) > 1
	for _, port := range ports.items() {
		if isInternal && port.at("nodePort").isSet() {
			c.refuse(port.at("nodePort"), "needs the type NodePort or LoadBalancer")
		}
		if hasSeveral && port.value != field.Unknown && port.at("name").isUnset() {
			c.refuse(port.at("name"), "is required where there are several ports")
		}
	}
}
