package admission

import (
	"slices"
	"strings"

	"github.com/robfig/cron/v3"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

func workloadRules() map[string]rule {
	counts := fields{"replicas minReadySeconds revisionHistoryLimit": notNegative}
	workload := rule{need("selector template"), counts, checkWorkload}
	replaces := func(kind string) check {
		return when("type", is(kind), forbids("with the type "+kind, "rollingUpdate"))
	}
	rolling := rule{nil, fields{"maxUnavailable": upToAll.orCount, "maxSurge": percentage.orCount}, checkProgress}
	autoscaler := rule{required: need("scaleTargetRef maxReplicas"), crossField: checkAutoscaler}
	target := rule{need("kind name"), fields{"kind name": pathSegment.value}, nil}
	return map[string]rule{
		"apps.v1.Deployment":                       hasSpec,
		"apps.v1.DeploymentSpec":                   {workload.required, counts, all(checkWorkload, checkDeadline)},
		"apps.v1.DeploymentStrategy":               {crossField: replaces("Recreate")},
		"apps.v1.RollingUpdateDeployment":          rolling,
		"apps.v1.DaemonSet":                        hasSpec,
		"apps.v1.DaemonSetSpec":                    workload,
		"apps.v1.ReplicaSet":                       hasSpec,
		"apps.v1.ReplicaSetSpec":                   workload,
		"apps.v1.StatefulSet":                      hasSpec,
		"apps.v1.StatefulSetSpec":                  {workload.required, fields{"replicas minReadySeconds": notNegative, "serviceName": dnsLabel.value}, checkWorkload},
		"apps.v1.StatefulSetUpdateStrategy":        {crossField: replaces("OnDelete")},
		"apps.v1.RollingUpdateStatefulSetStrategy": {fields: fields{"partition": notNegative}},
		"core.v1.ReplicationController":            hasSpec,
		"core.v1.ReplicationControllerSpec":        {need("template"), counts, all(selectsOwnPods("selector"), podTemplate("Always"))},

		"batch.v1.Job": hasSpec,
		"batch.v1.JobSpec": {need("template"), fields{"parallelism completions backoffLimit activeDeadlineSeconds ttlSecondsAfterFinished": notNegative},
			podTemplate("Never", "OnFailure")},
		"batch.v1.JobTemplateSpec": hasSpec,
		"batch.v1.CronJob":         hasSpec,
		"batch.v1.CronJobSpec": {need("schedule jobTemplate"), fields{
			"schedule": checkSchedule, "startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit": notNegative}, nil},

		"autoscaling.v1.HorizontalPodAutoscaler":     hasSpec,
		"autoscaling.v1.HorizontalPodAutoscalerSpec": {autoscaler.required, fields{"targetCPUUtilizationPercentage": atLeast(1)}, checkAutoscaler},
		"autoscaling.v1.CrossVersionObjectReference": target,
		"autoscaling.v2.HorizontalPodAutoscaler":     hasSpec,
		"autoscaling.v2.HorizontalPodAutoscalerSpec": autoscaler,
		"autoscaling.v2.CrossVersionObjectReference": target,
		"autoscaling.v2.MetricSpec":                  {need("type"), nil, checkMetric},
		"autoscaling.v2.ResourceMetricSource":        {need("name target"), fields{"target": exactlyOne("averageUtilization", "averageValue")}, nil},
		"autoscaling.v2.PodsMetricSource":            {required: need("metric.name target.averageValue")},
		"autoscaling.v2.ExternalMetricSource":        {need("metric.name target"), fields{"target": exactlyOne("averageValue", "value")}, nil},
		"autoscaling.v2.MetricTarget": {need("type"), fields{
			"type": oneOf("Utilization", "Value", "AverageValue"), "averageUtilization": atLeast(1), "value averageValue": quantityFrom(1)}, nil},
		"autoscaling.v2.HPAScalingRules":  {fields: fields{"stabilizationWindowSeconds": between(0, 3600), "selectPolicy": oneOf("Max", "Min", "Disabled")}},
		"autoscaling.v2.HPAScalingPolicy": {need("type value periodSeconds"), fields{"type": oneOf("Pods", "Percent"), "value": atLeast(1), "periodSeconds": between(1, 1800)}, nil},
	}
}

// selectsOwnPods returns a check that the Pod template in a workload's spec has the labels in one of its fields.
func selectsOwnPods(name string) check {
	return func(c *checker, spec cursor) {
		if field.HasUnknown(spec.at("template.metadata").value) || spec.at("template.spec").value == nil {
			return
		}
		labels := spec.at("template.metadata.labels")
		have, _ := labels.value.(object)
		if slices.ContainsFunc(spec.at(name).entries(), func(want cursor) bool {
			value, isText := want.value.(string)
			return isText && value != field.Unknown && have[want.key()] != value
		}) {
			c.refuse(labels, "must have all the labels of spec.selector")
		}
	}
}

func checkWorkload(c *checker, spec cursor) {
	selector := spec.at("selector")
	if selector.isSet() && !field.HasUnknown(selector.value) && len(selector.at("matchLabels").entries()) == 0 && selector.at("matchExpressions").isUnset() {
		c.refuse(selector, "cannot be empty")
	}
	all(selectsOwnPods("selector.matchLabels"), podTemplate("Always"), forbids("in Pods that are restarted", "template.spec.activeDeadlineSeconds"))(c, spec)
}

// podTemplate returns a check for the restart policy and the volume mounts of the Pod template in a workload's spec.
func podTemplate(restartPolicies ...string) check {
	return func(c *checker, spec cursor) {
		inField("template.spec.restartPolicy", oneOf(restartPolicies...))(c, spec)
		checkMounts(c, spec.at("template.spec"), spec.at("volumeClaimTemplates"))
	}
}

// withoutReplacedVolumes empties each volume of a StatefulSet that a claim template replaces, or may. The server does not validate those.
func withoutReplacedVolumes(set object) object {
	spec := cursor{value: set}.at("spec")
	names := claimNames(spec.at("volumeClaimTemplates"))
	for _, volume := range spec.at("template.spec.volumes").items() {
		name := volume.at("name").scalar()
		if slices.Contains(names, name) || field.HasUnknown(names) || name == field.Unknown && len(names) > 0 {
			set = volume.path.With(set, object{"name": name})
		}
	}
	return set
}

func checkDeadline(c *checker, spec cursor) {
	least, _ := spec.at("minReadySeconds").value.(int64)
	if deadline, known := spec.at("progressDeadlineSeconds").value.(int64); known && deadline <= least {
		c.refuse(spec.at("progressDeadlineSeconds"), "must be more than minReadySeconds")
	}
}

func checkProgress(c *checker, update cursor) {
	none := is(int64(0), "0%")
	when("maxSurge", none, when("maxUnavailable", none, forbids("to 0 where maxSurge is 0", "maxUnavailable")))(c, update)
}

func checkSchedule(c *checker, p cursor) {
	switch text, known := p.text(); {
	case !known:
	case strings.Contains(text, "TZ"): // the parser can panic on these
		if c.old == nil {
			c.refuse(p, "cannot name a time zone: use spec.timeZone")
		}
	default:
		if _, err := cron.ParseStandard(text); err != nil {
			c.refuse(p, "must be a cron schedule of five fields, such as '0 3 * * *', or a name such as @daily")
		}
	}
}

func checkAutoscaler(c *checker, spec cursor) {
	least, isSet := spec.at("minReplicas").value.(int64)
	if most, known := spec.at("maxReplicas").value.(int64); known && most < max(least, 1) {
		c.refuse(spec.at("maxReplicas"), "must be at least minReplicas, and at least 1")
	}
	// Whether a server can scale to zero depends on its version, but none can without such a metric. v1 keeps those in an annotation.
	mayScaleToZero := field.HasUnknown(spec.at("metrics").value) || slices.ContainsFunc(spec.at("metrics").items(), func(metric cursor) bool {
		return metric.at("type").value == "Object" || metric.at("type").value == "External"
	})
	if isSet && (least < 0 || least == 0 && !mayScaleToZero && !c.mayHaveAnnotation("autoscaling.alpha.kubernetes.io/metrics")) {
		c.refuse(spec.at("minReplicas"), "must be at least 1")
	}
}

func checkMetric(c *checker, metric cursor) {
	kinds := need("ContainerResource External Object Pods Resource")
	if kind, known := metric.at("type").text(); slices.Contains(kinds, kind) {
		requires(strings.ToLower(kind[:1])+kind[1:])(c, metric)
	} else if known {
		oneOf(kinds...)(c, metric.at("type"))
	}
}
