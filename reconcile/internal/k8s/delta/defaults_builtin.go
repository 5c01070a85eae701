package delta

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

const rbacGroup = "rbac.authorization.k8s.io"

// constantDefaults holds, by struct, the server's defaults that do not depend on other fields. The server's own defaulting code
// cannot be imported. A missing entry can cause a false change, which the server then disproves, but never a false "in sync".
var constantDefaults = sync.OnceValue(func() map[string]Object {
	tcp := Object{"protocol": "TCP"}
	fileMode := Object{"defaultMode": int64(0o644)}
	anyScope := Object{"scope": "*"}
	webhook := func(more Object) Object {
		more["failurePolicy"], more["matchPolicy"], more["timeoutSeconds"] = "Fail", "Equivalent", int64(10)
		more["namespaceSelector"], more["objectSelector"] = Object{}, Object{}
		return more
	}
	return map[string]Object{
		"core.v1.PodSpec": {
			"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
			"securityContext": Object{}, "terminationGracePeriodSeconds": int64(30),
		},
		"core.v1.Pod":                           {"spec.enableServiceLinks": true},
		"core.v1.Container":                     {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"},
		"core.v1.ContainerPort":                 tcp,
		"core.v1.Probe":                         {"timeoutSeconds": int64(1), "periodSeconds": int64(10), "successThreshold": int64(1), "failureThreshold": int64(3)},
		"core.v1.HTTPGetAction":                 {"path": "/", "scheme": "HTTP"},
		"core.v1.GRPCAction":                    {"service": ""},
		"core.v1.ObjectFieldSelector":           {"apiVersion": "v1"},
		"core.v1.FileKeySelector":               {"optional": false},
		"core.v1.ConfigMapVolumeSource":         fileMode,
		"core.v1.SecretVolumeSource":            fileMode,
		"core.v1.DownwardAPIVolumeSource":       fileMode,
		"core.v1.ProjectedVolumeSource":         fileMode,
		"core.v1.HostPathVolumeSource":          {"type": ""},
		"core.v1.ServiceAccountTokenProjection": {"expirationSeconds": int64(3600)},
		"core.v1.PersistentVolumeClaimSpec":     {"volumeMode": "Filesystem"},
		"core.v1.PersistentVolumeSpec":          {"volumeMode": "Filesystem", "persistentVolumeReclaimPolicy": "Retain"},
		"core.v1.Secret":                        {"type": "Opaque"},
		"core.v1.ServiceSpec":                   {"type": "ClusterIP", "sessionAffinity": "None"},
		"core.v1.ServicePort":                   tcp,
		"core.v1.EndpointPort":                  tcp,
		"discovery.v1.EndpointPort":             {"name": "", "protocol": "TCP"},
		"networking.v1.NetworkPolicyPort":       tcp,

		"networking.v1.IngressClassParametersReference": {"scope": "Cluster"},

		"apps.v1.DeploymentSpec":          {"replicas": int64(1), "revisionHistoryLimit": int64(10), "progressDeadlineSeconds": int64(600), "strategy": Object{}},
		"apps.v1.RollingUpdateDeployment": {"maxSurge": "25%", "maxUnavailable": "25%"},
		"apps.v1.DaemonSetSpec":           {"revisionHistoryLimit": int64(10), "updateStrategy": Object{}},
		"apps.v1.RollingUpdateDaemonSet":  {"maxSurge": int64(0), "maxUnavailable": int64(1)},
		"apps.v1.ReplicaSetSpec":          {"replicas": int64(1)},
		"apps.v1.StatefulSetSpec": {
			"replicas": int64(1), "revisionHistoryLimit": int64(10), "podManagementPolicy": "OrderedReady",
			"updateStrategy": Object{}, "persistentVolumeClaimRetentionPolicy": Object{},
		},
		"apps.v1.RollingUpdateStatefulSetStrategy":                {"partition": int64(0)},
		"apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},

		"batch.v1.Job":         {"spec.completionMode": "NonIndexed", "spec.suspend": false, "spec.manualSelector": false},
		"batch.v1.CronJobSpec": {"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": int64(3), "failedJobsHistoryLimit": int64(1)},

		"batch.v1.PodFailurePolicyOnPodConditionsPattern": {"status": "True"},

		"autoscaling.v1.HorizontalPodAutoscalerSpec": {"minReplicas": int64(1)},
		"autoscaling.v2.HorizontalPodAutoscalerSpec": {"minReplicas": int64(1), "metrics": []any{Object{
			"type": "Resource", "resource": Object{"name": "cpu", "target": Object{"type": "Utilization", "averageUtilization": int64(80)}},
		}}},
		"autoscaling.v2.HPAScalingRules": {"selectPolicy": "Max"},

		"rbac.v1.RoleRef":             {"apiGroup": rbacGroup},
		"storage.v1.StorageClass":     {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
		"scheduling.v1.PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},

		"admissionregistration.v1.ValidatingWebhook":             webhook(Object{}),
		"admissionregistration.v1.MutatingWebhook":               webhook(Object{"reinvocationPolicy": "Never"}),
		"admissionregistration.v1.ServiceReference":              {"port": int64(443)},
		"admissionregistration.v1.RuleWithOperations":            anyScope,
		"admissionregistration.v1.NamedRuleWithOperations":       anyScope,
		"admissionregistration.v1.MatchResources":                {"matchPolicy": "Equivalent", "namespaceSelector": Object{}, "objectSelector": Object{}},
		"admissionregistration.v1.ValidatingAdmissionPolicySpec": {"failurePolicy": "Fail"},

		"apiextensions.v1.CustomResourceDefinitionSpec": {"conversion": Object{"strategy": "None"}},
		"apiextensions.v1.ServiceReference":             {"port": int64(443)},
		"resource.v1.DeviceToleration":                  {"operator": "Equal"},
	}
})

func (d *defaulter) builtin() {
	for path, value := range constantDefaults()[d.mergeSchema.Name] {
		d.set(path, value)
	}
	switch d.mergeSchema.Name {
	case "core.v1.Container":
		d.set("imagePullPolicy", pullPolicy(text(d.object, "image")))
	case "core.v1.PodSpec":
		d.serviceAccount()
	case "core.v1.Volume":
		if !slices.ContainsFunc(exclusive(d.mergeSchema), func(source string) bool { return d.object[source] != nil }) {
			d.set("emptyDir", Object{})
		}
	case "core.v1.Namespace":
		d.set("spec.finalizers", []any{"kubernetes"})
	case "core.v1.Pod":
		d.keepDefaultTolerations()
	case "core.v1.ServicePort":
		if d.object["targetPort"] == "" {
			delete(d.object, "targetPort")
		}
		d.set("targetPort", d.object["port"])
	case "core.v1.ServiceSpec":
		d.service()
	case "core.v1.LimitRangeItem":
		d.containerLimits()
	case "apps.v1.DeploymentStrategy", "apps.v1.DaemonSetUpdateStrategy":
		d.set("type", "RollingUpdate")
		if d.object["type"] == "RollingUpdate" {
			d.set("rollingUpdate", Object{})
		}
	case "apps.v1.StatefulSetUpdateStrategy":
		if isZero(d.object["type"]) {
			d.set("type", "RollingUpdate")
			d.set("rollingUpdate", Object{})
		}
	case "apps.v1.StatefulSetSpec":
		d.each("volumeClaimTemplates", defaultClaimTemplate)
	case "batch.v1.Job":
		d.job()
	case "rbac.v1.Subject":
		if kind := d.object["kind"]; kind == "User" || kind == "Group" {
			d.set("apiGroup", rbacGroup)
		}
	case "networking.v1.NetworkPolicySpec":
		d.policyTypes()
	case "apiextensions.v1.CustomResourceDefinitionNames":
		d.crdNames()
	case "resource.v1.ExactDeviceRequest", "resource.v1.DeviceSubRequest":
		d.set("allocationMode", "ExactCount")
		if d.object["allocationMode"] == "ExactCount" {
			d.set("count", int64(1))
		}
	}
}

func pullPolicy(image string) string {
	name, _, hasDigest := strings.Cut(image, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	switch {
	case image == field.Unknown:
		return field.Unknown
	case image != "" && (tag == "latest" || !hasTag && !hasDigest):
		return "Always"
	default:
		return "IfNotPresent"
	}
}

// serviceAccount keeps the field and its deprecated alias equal.
func (d *defaulter) serviceAccount() {
	d.set("serviceAccountName", d.object["serviceAccount"])
	if name, ok := d.object["serviceAccountName"]; ok {
		delete(d.object, "serviceAccount")
		d.set("serviceAccount", name)
	}
}

// keepDefaultTolerations keeps the two tolerations that the DefaultTolerationSeconds admission plugin adds on every Pod write.
func (d *defaulter) keepDefaultTolerations() {
	path := dotted("spec.tolerations")
	live, _ := path.Get(d.live)
	for _, old := range asList(live) {
		key, current := text(asObject(old), "key"), d.get("spec.tolerations")
		covered := slices.ContainsFunc(asList(current), func(item any) bool {
			other, effect := text(asObject(item), "key"), text(asObject(item), "effect")
			return (other == key || other == "") && (effect == "NoExecute" || effect == "")
		})
		admitted := key == "node.kubernetes.io/not-ready" || key == "node.kubernetes.io/unreachable"
		if admitted && !covered && current != field.Unknown && equal(asObject(old)["tolerationSeconds"], int64(300)) {
			d.object = path.With(d.object, append(slices.Clip(asList(current)), old))
		}
	}
}

func (d *defaulter) service() {
	kind := d.object["type"]
	d.freeAllocated()
	if kind == "ExternalName" {
		return
	}
	d.keep("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
	if kind == field.Unknown {
		return
	}
	d.set("internalTrafficPolicy", "Cluster")
	if d.object["sessionAffinity"] == "ClientIP" {
		d.set("sessionAffinityConfig.clientIP.timeoutSeconds", int64(10800))
	}
	if kind == "LoadBalancer" {
		d.set("allocateLoadBalancerNodePorts", true)
	}
	if kind != "ClusterIP" || !isZero(d.object["externalIPs"]) {
		d.set("externalTrafficPolicy", "Cluster")
	}
	if needsHealthCheckPort(d.object) {
		d.keep("healthCheckNodePort")
	}
	if needsNodePorts(d.object) {
		d.each("ports", func(port *defaulter, live Object) { port.set("nodePort", live["nodePort"]) })
	}
}

// freeAllocated removes what the server has allocated for a Service's former type, and its new type has no use for.
func (d *defaulter) freeAllocated() {
	kind := d.object["type"]
	if d.live == nil || kind == field.Unknown || kind == d.live["type"] {
		return
	}
	if kind == "ExternalName" {
		for _, name := range []string{"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"} {
			delete(d.object, name)
		}
	}
	if kind != "LoadBalancer" {
		delete(d.object, "healthCheckNodePort")
		delete(d.object, "allocateLoadBalancerNodePorts")
	}
	if kind == "ExternalName" || kind == "ClusterIP" {
		d.each("ports", func(port *defaulter, _ Object) { port.object = field.Keys("nodePort").Without(port.object) })
		if kind == "ExternalName" || isZero(d.object["externalIPs"]) {
			delete(d.object, "externalTrafficPolicy")
		}
	}
}

func needsNodePorts(service Object) bool {
	kind := service["type"]
	return kind == "NodePort" || kind == "LoadBalancer" && service["allocateLoadBalancerNodePorts"] != false
}

func needsHealthCheckPort(service Object) bool {
	return service["type"] == "LoadBalancer" && service["externalTrafficPolicy"] == "Local"
}

func (d *defaulter) containerLimits() {
	if d.object["type"] != "Container" {
		return
	}
	for _, rule := range [][2]string{{"default", "max"}, {"defaultRequest", "default"}, {"defaultRequest", "min"}} {
		for resource, amount := range asObject(d.object[rule[1]]) {
			d.setPath(field.Keys(rule[0], resource), amount)
		}
	}
}

func defaultClaimTemplate(claim *defaulter, _ Object) {
	claim.set("apiVersion", "v1")
	claim.set("kind", "PersistentVolumeClaim")
	claim.set("status.phase", "Pending")
}

func (d *defaulter) job() {
	if d.get("spec.parallelism") == nil {
		d.set("spec.completions", int64(1))
	}
	d.set("spec.parallelism", int64(1))
	if d.get("spec.backoffLimitPerIndex") == nil {
		d.set("spec.backoffLimit", int64(6))
	}
	d.set("spec.backoffLimit", int64(math.MaxInt32))
	if d.get("spec.podFailurePolicy") == nil {
		d.set("spec.podReplacementPolicy", "TerminatingOrFailed")
	}
	d.set("spec.podReplacementPolicy", "Failed")
}

// withNameLabels adds the labels in which the server repeats the name of a new object.
func withNameLabels(k *kinds.Kind, created Object) Object {
	d, name := &defaulter{mergeSchema: k.MergeSchema(), object: created}, asObject(created["metadata"])["name"]
	switch kind := d.mergeSchema.Name; {
	case kind == "core.v1.Namespace":
		d.setPath(dotted("metadata.labels").Key("kubernetes.io/metadata.name"), name)
	case kind == "batch.v1.Job" && isZero(d.get("spec.manualSelector")) && asObject(d.get("spec.template")) != nil && d.get("spec.template.metadata") != field.Unknown:
		for _, label := range []string{"batch.kubernetes.io/job-name", "job-name"} {
			d.setPath(dotted("spec.template.metadata.labels").Key(label), name)
		}
	}
	return d.object
}

func (d *defaulter) policyTypes() {
	types := []any{"Ingress"}
	if !isZero(d.object["egress"]) {
		types = append(types, "Egress")
	}
	d.set("policyTypes", types)
}

func (d *defaulter) crdNames() {
	if kind := text(d.object, "kind"); kind != field.Unknown {
		d.set("singular", strings.ToLower(kind))
		d.set("listKind", kind+"List")
	}
}
