package admission

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

func containerRules() map[string]rule {
	selectsKey := rule{need("name key"), fields{"name": subdomain.value, "key": dataKey.value}, nil}
	namesSource := rule{need("name"), fields{"name": namePrefix.value}, nil}
	hasPort := rule{need("port"), fields{"port": checkPort}, nil}
	envName := format{validation.IsRelaxedEnvVarName, "printable ASCII other than '='"}
	succeedsAtOnce := inField("successThreshold", between(1, 1))
	return map[string]rule{
		"core.v1.Container":     {need("name image"), fields{"name": dnsLabel.value, "ports": distinctNames, "livenessProbe startupProbe": succeedsAtOnce}, nil},
		"core.v1.ContainerPort": {need("containerPort"), fields{"name": portName.value, "containerPort hostPort": checkPort}, nil},
		"core.v1.Probe": {nil, fields{"initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold": notNegative},
			exactlyOne("exec", "grpc", "httpGet", "tcpSocket")},
		"core.v1.LifecycleHandler": {crossField: exactlyOne("exec", "httpGet", "sleep", "tcpSocket")},
		"core.v1.ExecAction":       {required: need("command")},
		"core.v1.HTTPGetAction":    hasPort,
		"core.v1.TCPSocketAction":  hasPort,
		"core.v1.GRPCAction":       hasPort,
		"core.v1.HTTPHeader":       {need("name"), fields{"name": format{validation.IsHTTPHeaderName, "letters, digits and '-'"}.value}, nil},

		"core.v1.EnvVar": {need("name"), fields{"name": envName.value}, atMostOne("value", "valueFrom")},
		"core.v1.EnvVarSource": {nil, fields{"fieldRef": podField("spec.nodeName", "spec.host", "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")},
			exactlyOne("configMapKeyRef", "fieldRef", "fileKeyRef", "resourceFieldRef", "secretKeyRef")},
		"core.v1.EnvFromSource":        {crossField: exactlyOne("configMapRef", "secretRef")},
		"core.v1.ConfigMapKeySelector": selectsKey,
		"core.v1.SecretKeySelector":    selectsKey,
		"core.v1.ConfigMapEnvSource":   namesSource,
		"core.v1.SecretEnvSource":      namesSource,
		"core.v1.ObjectFieldSelector":  {need("fieldPath"), fields{"apiVersion": oneOf("v1")}, nil},
		"core.v1.ResourceFieldSelector": {need("resource"), fields{
			"resource": matching(`(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.*)`, "a limit or a request, such as limits.memory").value}, nil},

		"core.v1.ResourceRequirements": {nil, fields{"limits requests": all(containerResource.keys, each(quantityFrom(0)))}, checkRequests},
		"core.v1.VolumeMount":          {need("name mountPath"), fields{"subPath subPathExpr": relativePath.value}, atMostOne("subPath", "subPathExpr")},
		"core.v1.SecurityContext": {nil, fields{"runAsUser runAsGroup": userID},
			when("allowPrivilegeEscalation", is(false), when("privileged", is(true), forbids("to true where allowPrivilegeEscalation is false", "privileged")))},
		"core.v1.SeccompProfile": {need("type"), nil, all(
			when("type", is("Localhost"), requires("localhostProfile")), when("type", is("RuntimeDefault", "Unconfined"), forbids("with this type", "localhostProfile")))},
	}
}

var (
	containerResource = matching(`cpu|memory|ephemeral-storage|hugepages-.*|.*/.*`, "cpu, memory, ephemeral-storage, hugepages-SIZE, or a name with a domain")
	labelOrAnnotation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^metadata\.(labels|annotations)\['.+'\]$`) })
)

// podField returns a check for a fieldRef, which may name the Pod's identity, one label or annotation, or one of more fields.
func podField(more ...string) check {
	allowed := append(need("metadata.name metadata.namespace metadata.uid"), more...)
	return inField("fieldPath", func(c *checker, p cursor) {
		if text, known := p.text(); known && !slices.Contains(allowed, text) && !labelOrAnnotation().MatchString(text) {
			c.refuse(p, "must be metadata.labels['KEY'], metadata.annotations['KEY'] or one of %s", strings.Join(allowed, ", "))
		}
	})
}

func checkRequests(c *checker, resources cursor) {
	limits, _ := resources.at("limits").value.(object)
	for _, request := range resources.at("requests").entries() {
		if asked, most := quantityOf(request.value), quantityOf(limits[request.key()]); asked != nil && most != nil && asked.Cmp(*most) > 0 {
			c.refuse(request, "cannot be more than its limit")
		}
	}
}

// quantityFrom returns a check that a quantity's sign is at least the given one.
func quantityFrom(sign int) check {
	return func(c *checker, p cursor) {
		if quantity := quantityOf(p.value); quantity != nil && quantity.Sign() < sign {
			c.refuse(p, "must be %s", []string{"0 or more", "more than 0"}[sign])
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
