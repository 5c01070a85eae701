package admission

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

// A rule is what the server asks of one struct, once that has its defaults.
type rule struct {
	required []string
	fields   map[string]check
	whole    check
}

// rules is keyed as [kinds.MergeSchema.Name]. The tests hold every entry against a real server.
var rules = sync.OnceValue(func() map[string]rule {
	type fields = map[string]check
	need := strings.Fields
	annotationKey := format{func(key string) []string { return labelKey.faults(strings.ToLower(key)) }, labelKey.want}
	host := format{func(host string) []string { return validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*.")) }, subdomain.want}
	hasSpec, namesKey, hasPort := rule{required: need("spec")}, rule{required: need("name key")}, rule{need("port"), fields{"port": checkPort}, nil}
	workload := rule{need("selector template"), fields{"replicas": notNegative}, checkWorkload}
	binding := rule{required: need("roleRef")}
	return map[string]rule{
		"meta.v1.ObjectMeta":               {fields: fields{"labels": checkLabels, "annotations": annotationKey.keys}},
		"meta.v1.LabelSelector":            {fields: fields{"matchLabels": checkLabels}},
		"meta.v1.LabelSelectorRequirement": {required: need("key operator")},
		"meta.v1.OwnerReference":           {required: need("apiVersion kind name uid")},

		"core.v1.ConfigMap":                         {fields: fields{"data": dataKey.keys, "binaryData": dataKey.keys}},
		"core.v1.Secret":                            {fields: fields{"data": dataKey.keys}},
		"core.v1.Pod":                               hasSpec,
		"core.v1.PodTemplateSpec":                   hasSpec,
		"core.v1.PodSpec":                           {need("containers"), fields{"serviceAccountName": subdomain.value, "nodeSelector": checkLabels}, nil},
		"core.v1.Container":                         {need("name image"), fields{"name": dnsLabel.value}, nil},
		"core.v1.ContainerPort":                     {need("containerPort"), fields{"name": portName.value, "containerPort": checkPort}, nil},
		"core.v1.EnvVar":                            {required: need("name")},
		"core.v1.ConfigMapKeySelector":              namesKey,
		"core.v1.SecretKeySelector":                 namesKey,
		"core.v1.ConfigMapEnvSource":                {required: need("name")},
		"core.v1.SecretEnvSource":                   {required: need("name")},
		"core.v1.ObjectFieldSelector":               {required: need("fieldPath")},
		"core.v1.HTTPGetAction":                     hasPort,
		"core.v1.TCPSocketAction":                   hasPort,
		"core.v1.ResourceRequirements":              {whole: checkRequests},
		"core.v1.Volume":                            {need("name"), fields{"name": dnsLabel.value}, nil},
		"core.v1.VolumeMount":                       {required: need("name mountPath")},
		"core.v1.ConfigMapVolumeSource":             {required: need("name")},
		"core.v1.SecretVolumeSource":                {required: need("secretName")},
		"core.v1.KeyToPath":                         {required: need("key path")},
		"core.v1.PersistentVolumeClaimVolumeSource": {required: need("claimName")},
		"core.v1.PersistentVolumeClaim":             {required: need("spec"), whole: checkClaim},
		"core.v1.ServiceSpec":                       {fields: fields{"selector": checkLabels}, whole: checkService},
		"core.v1.ServicePort":                       {need("port"), fields{"name": dnsLabel.value, "port": checkPort, "targetPort": portName.value}, nil},

		"apps.v1.Deployment":      hasSpec,
		"apps.v1.DeploymentSpec":  workload,
		"apps.v1.DaemonSet":       hasSpec,
		"apps.v1.DaemonSetSpec":   workload,
		"apps.v1.StatefulSet":     hasSpec,
		"apps.v1.StatefulSetSpec": workload,

		"batch.v1.Job":             hasSpec,
		"batch.v1.JobSpec":         {required: need("template"), whole: checkJob},
		"batch.v1.JobTemplateSpec": hasSpec,
		"batch.v1.CronJob":         hasSpec,
		"batch.v1.CronJobSpec":     {required: need("schedule jobTemplate")},

		"autoscaling.v2.HorizontalPodAutoscaler":     hasSpec,
		"autoscaling.v2.HorizontalPodAutoscalerSpec": {required: need("scaleTargetRef maxReplicas"), whole: checkAutoscaler},
		"autoscaling.v2.CrossVersionObjectReference": {required: need("kind name")},
		"autoscaling.v2.MetricSpec":                  {required: need("type")},
		"autoscaling.v2.ResourceMetricSource":        {required: need("name target")},
		"autoscaling.v2.MetricTarget":                {required: need("type")},

		"networking.v1.Ingress":               hasSpec,
		"networking.v1.IngressRule":           {fields: fields{"host": host.value}},
		"networking.v1.HTTPIngressRuleValue":  {required: need("paths")},
		"networking.v1.HTTPIngressPath":       {required: need("pathType backend")},
		"networking.v1.IngressServiceBackend": {required: need("name port")},
		"networking.v1.IPBlock":               {required: need("cidr")},

		"rbac.v1.PolicyRule":         {required: need("verbs")},
		"rbac.v1.RoleBinding":        binding,
		"rbac.v1.ClusterRoleBinding": binding,
		"rbac.v1.RoleRef":            {required: need("kind name")},
		"rbac.v1.Subject":            {required: need("kind name")},
	}
})

func checkWorkload(c *checker, spec place) {
	labels := spec.at("template.metadata.labels")
	if !field.HasUnknown(spec.at("template.metadata").value) && spec.at("template.spec").value != nil {
		have, _ := labels.value.(object)
		if slices.ContainsFunc(spec.at("selector.matchLabels").entries(), func(want place) bool {
			return want.value != field.Unknown && want.value != nil && have[want.key()] != want.value
		}) {
			c.refuse(labels, "must have all the labels of spec.selector")
		}
	}
	if policy, known := spec.at("template.spec.restartPolicy").text(); known {
		c.wantOneOf(spec.at("template.spec.restartPolicy"), policy, "Always")
	}
	// A StatefulSet's mounts are not checked until its Pods are made.
	if !strings.HasSuffix(spec.schema.Name, "StatefulSetSpec") {
		checkMounts(c, spec.at("template.spec"))
	}
}

func checkJob(c *checker, spec place) {
	if policy, known := spec.at("template.spec.restartPolicy").text(); known {
		c.wantOneOf(spec.at("template.spec.restartPolicy"), policy, "Never", "OnFailure")
	}
	checkMounts(c, spec.at("template.spec"))
}

func checkMounts(c *checker, pod place) {
	volumes := pod.at("volumes")
	if field.HasUnknown(volumes.value) {
		return
	}
	for _, container := range append(pod.at("initContainers").items(), pod.at("containers").items()...) {
		for _, mount := range container.at("volumeMounts").items() {
			name, known := mount.at("name").text()
			if known && !slices.ContainsFunc(volumes.items(), func(volume place) bool { return volume.at("name").value == name }) {
				c.refuse(mount.at("name"), "must name one of the volumes")
			}
		}
	}
}

func checkRequests(c *checker, resources place) {
	limits, _ := resources.at("limits").value.(object)
	for _, request := range resources.at("requests").entries() {
		if asked, most := quantityOf(request.value), quantityOf(limits[request.key()]); asked != nil && most != nil && asked.Cmp(*most) > 0 {
			c.refuse(request, "cannot be more than its limit")
		}
	}
}

// quantityOf returns nil for what is none, and for an exponent, which can take without end to compare.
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

// checkClaim leaves a StatefulSet's templates alone, as older servers do.
func checkClaim(c *checker, claim place) {
	if len(claim.path) > 0 || claim.at("spec").isUnset() || field.HasUnknown(claim.at("spec").value) {
		return
	}
	for _, name := range []string{"spec.accessModes", "spec.resources.requests.storage"} {
		if claim.at(name).isUnset() {
			c.refuse(claim.at(name), "is required")
		}
	}
}

func checkService(c *checker, spec place) {
	ports := spec.at("ports")
	mayLackPorts := slices.Contains([]any{"ExternalName", field.Unknown}, spec.at("type").value) || !spec.at("clusterIP").isUnset() || !spec.at("clusterIPs").isUnset()
	if ports.isUnset() && !mayLackPorts {
		c.refuse(ports, "is required")
	}
	for _, port := range ports.items() {
		if len(ports.items()) > 1 && port.value != field.Unknown && port.at("name").isUnset() {
			c.refuse(port.at("name"), "is required where there are several ports")
		}
	}
}

func checkAutoscaler(c *checker, spec place) {
	least, _ := spec.at("minReplicas").value.(int64)
	if most, known := spec.at("maxReplicas").value.(int64); known && most < max(least, 1) {
		c.refuse(spec.at("maxReplicas"), "must be at least minReplicas, and at least 1")
	}
}
