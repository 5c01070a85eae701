package admission

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"
)

// A rule is the API server's validation of one struct, after defaulting.
type rule struct {
	required   []string
	fields     map[string]check
	crossField check
}

// rules is keyed by [kinds.MergeSchema.Name]. The tests check every entry against a real API server.
var rules = sync.OnceValue(func() map[string]rule {
	type fields = map[string]check
	need := strings.Fields
	annotationKey := format{func(key string) []string { return labelKey.validate(strings.ToLower(key)) }, labelKey.want}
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
		"core.v1.Secret":                            {fields: fields{"data": dataKey.keys}, crossField: checkSecret},
		"core.v1.Pod":                               hasSpec,
		"core.v1.PodTemplateSpec":                   hasSpec,
		"core.v1.PodSpec":                           {need("containers"), fields{"serviceAccountName": subdomain.value, "nodeSelector": checkLabels}, checkContainerNames},
		"core.v1.Container":                         {need("name image"), fields{"name": dnsLabel.value}, nil},
		"core.v1.ContainerPort":                     {need("containerPort"), fields{"name": portName.value, "containerPort": checkPort}, nil},
		"core.v1.Probe":                             {crossField: checkProbe},
		"core.v1.EnvVar":                            {required: need("name"), crossField: atMostOne("value", "valueFrom")},
		"core.v1.ConfigMapKeySelector":              namesKey,
		"core.v1.SecretKeySelector":                 namesKey,
		"core.v1.ConfigMapEnvSource":                {required: need("name")},
		"core.v1.SecretEnvSource":                   {required: need("name")},
		"core.v1.ObjectFieldSelector":               {required: need("fieldPath")},
		"core.v1.HTTPGetAction":                     hasPort,
		"core.v1.TCPSocketAction":                   hasPort,
		"core.v1.ResourceRequirements":              {crossField: checkRequests},
		"core.v1.Volume":                            {need("name"), fields{"name": dnsLabel.value}, nil},
		"core.v1.VolumeMount":                       {required: need("name mountPath")},
		"core.v1.ConfigMapVolumeSource":             {required: need("name")},
		"core.v1.SecretVolumeSource":                {required: need("secretName")},
		"core.v1.KeyToPath":                         {required: need("key path")},
		"core.v1.PersistentVolumeClaimVolumeSource": {required: need("claimName")},
		"core.v1.PersistentVolumeClaim":             {required: need("spec"), crossField: checkClaim},
		"core.v1.ServiceSpec":                       {fields: fields{"selector": checkLabels}, crossField: checkService},
		"core.v1.ServicePort":                       {need("port"), fields{"name": dnsLabel.value, "port": checkPort, "targetPort": portName.value}, nil},

		"apps.v1.Deployment":                hasSpec,
		"apps.v1.DeploymentSpec":            workload,
		"apps.v1.DeploymentStrategy":        {crossField: checkStrategy},
		"apps.v1.DaemonSet":                 hasSpec,
		"apps.v1.DaemonSetSpec":             workload,
		"apps.v1.StatefulSet":               hasSpec,
		"apps.v1.StatefulSetUpdateStrategy": {crossField: checkUpdateStrategy},
		"apps.v1.StatefulSetSpec":           workload,

		"batch.v1.Job":             hasSpec,
		"batch.v1.JobSpec":         {required: need("template"), crossField: checkJob},
		"batch.v1.JobTemplateSpec": hasSpec,
		"batch.v1.CronJob":         hasSpec,
		"batch.v1.CronJobSpec":     {required: need("schedule jobTemplate")},

		"autoscaling.v2.HorizontalPodAutoscaler":     hasSpec,
		"autoscaling.v2.HorizontalPodAutoscalerSpec": {required: need("scaleTargetRef maxReplicas"), crossField: checkAutoscaler},
		"autoscaling.v2.CrossVersionObjectReference": {required: need("kind name")},
		"autoscaling.v2.MetricSpec":                  {required: need("type")},
		"autoscaling.v2.ResourceMetricSource":        {required: need("name target")},
		"autoscaling.v2.MetricTarget":                {required: need("type")},

		"networking.v1.Ingress":               hasSpec,
		"networking.v1.IngressSpec":           {crossField: atLeastOne("rules", "defaultBackend")},
		"networking.v1.IngressRule":           {fields: fields{"host": host.value}},
		"networking.v1.HTTPIngressRuleValue":  {required: need("paths")},
		"networking.v1.HTTPIngressPath":       {required: need("pathType backend"), crossField: checkIngressPath},
		"networking.v1.IngressServiceBackend": {required: need("name port")},
		"networking.v1.IPBlock":               {required: need("cidr")},

		"policy.v1.PodDisruptionBudgetSpec": {crossField: atMostOne("minAvailable", "maxUnavailable")},
		"storage.v1.StorageClass":           {required: need("provisioner")},

		"rbac.v1.PolicyRule":         {required: need("verbs")},
		"rbac.v1.RoleBinding":        binding,
		"rbac.v1.ClusterRoleBinding": binding,
		"rbac.v1.RoleRef":            {required: need("kind name")},
		"rbac.v1.Subject":            {required: need("kind name")},
	}
})
