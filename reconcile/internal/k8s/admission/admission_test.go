package admission

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// A write has the insides of flow mappings, and how the list of its violations begins.
type write struct{ applied, old, want string }

const accepted = "[]"

func (w write) objects(t *testing.T) (applied, old object) {
	must(t, yaml.Unmarshal([]byte("{"+w.applied+"}"), &applied))
	if w.old != "" {
		must(t, yaml.Unmarshal([]byte("{"+w.old+"}"), &old))
	}
	return applied, old
}

func TestBuiltInKinds(t *testing.T) {
	for _, w := range writes() {
		if got := fmt.Sprint(judge(w.objects(t))); !strings.HasPrefix(got, w.want) {
			t.Errorf("%s over %s:\ngot  %s\nwant %s", w.applied, w.old, got, w.want)
		}
	}
}

// writes are also sent to a real server, if they are refused.
func writes() []write {
	pod := func(container string) string {
		return `apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{` + container + `}]}`
	}
	workload := func(selected, labelled string) string {
		return `apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {app: ` + selected +
			`}}, template: {metadata: {labels: {app: ` + labelled + `}}, spec: {containers: [{name: a, image: a}]}}}`
	}
	of := func(apiVersion, kind, format string) func(...any) string {
		return func(parts ...any) string {
			return fmt.Sprintf("apiVersion: "+apiVersion+", kind: "+kind+", metadata: {name: a}, "+format, parts...)
		}
	}
	const (
		pods   = `selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a, volumeMounts: [%s]}]}}`
		mount  = `{name: disk, mountPath: /a}`
		once   = `accessModes: [ReadWriteOnce], `
		scales = `scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}`
		toPort = `backend: {service: {name: a, port: {number: 80}}}`
	)
	var (
		podAs      = of("v1", "Pod", `spec: {containers: [{name: a, image: a}], %s}`)
		deployment = of("apps/v1", "Deployment", `spec: {`+pods+`, strategy: {%s}}`)
		set        = of("apps/v1", "StatefulSet", `spec: {`+pods+`, volumeClaimTemplates: [{metadata: {name: %s}, spec: {%s resources: {requests: {storage: %s}}}}]}`)
		claim      = of("v1", "PersistentVolumeClaim", `spec: {`+once+`resources: {requests: {storage: %s}}, %s}`)
		service    = of("v1", "Service", `spec: {ports: [{port: 80, %s}], %s}`)
		job        = of("batch/v1", "Job", `spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}, %s}`)
		cronJob    = of("batch/v1", "CronJob", `spec: {schedule: %q, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}`)
		class      = of("storage.k8s.io/v1", "StorageClass", `provisioner: %s, %s`)
		secret     = of("v1", "Secret", `type: kubernetes.io/%s, stringData: {%s}`)
		ingress    = of("networking.k8s.io/v1", "Ingress", `spec: {%s}`)
		route      = of("networking.k8s.io/v1", "Ingress", `spec: {rules: [{http: {paths: [{%s, `+toPort+`}]}}]}`)
	)
	return []write{
		{pod(`name: a`), "", "[spec.containers[0].image: is required]"},
		{pod(`name: a, image: a, imagePullPolicy: always`), "", `[spec.containers[0].imagePullPolicy: must be one of "Always", "IfNotPresent", "Never"]`},
		{pod(`name: a, image: a, resources: {limits: {cpu: 100mm}}`), "", "[spec.containers[0].resources.limits.cpu: must be a quantity"},
		{pod(`name: a, image: a, resources: {limits: {cpu: 0.5}, requests: {cpu: 600m}}`), "", "[spec.containers[0].resources.requests.cpu: cannot be more than its limit]"},
		{pod(`name: a, image: a, resources: {limits: {cpu: "1e999999999"}, requests: {cpu: 1}}`), "", "[]"},
		{pod(`name: a, image: a, ports: [{containerPort: "80"}]`), "", "[spec.containers[0].ports[0].containerPort: must be an integer of 32 bits]"},
		{pod(`name: a, image: a, env: [{name: A}, {name: A}]`), "", "[spec.containers[0].env[1]: has the name of an earlier item]"},
		{pod(`name: a, image: a, comand: [a]`), "", "[unknown field spec.containers[0].comand]"},
		{pod(`name: Web, image: a`), "", "[spec.containers[0].name: must be at most 63 lower-case"},
		{`apiVersion: v1, kind: Service, metadata: {name: a.b}, spec: {ports: [{port: 80}]}`, "", "[metadata.name: must be at most 63 lower-case"},
		{`apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 0}]}`, "", "[spec.ports[0].port: "},
		{`apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {image: "a:1"}}`, "", "[metadata.labels.image: must be at most 63 letters"},
		{`apiVersion: v1, kind: Secret, metadata: {name: a}, data: {key: "not base64"}`, "", "[data.key: must be base64]"},
		{`apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}`, "",
			`[spec.template.spec.restartPolicy: must be one of "Never", "OnFailure"]`},
		{workload("a", "b"), "", "[spec.template.metadata.labels: must have all the labels of spec.selector]"},
		{workload("b", "b"), workload("a", "a"), "[spec.selector: cannot be changed]"},

		{pod(`name: a, image: a, readinessProbe: {periodSeconds: 5}`), "", "[spec.containers[0].readinessProbe: needs one of exec, grpc, httpGet, tcpSocket]"},
		{pod(`name: a, image: a, readinessProbe: {httpGet: {port: 1}, tcpSocket: {port: 1}}`), "", "[spec.containers[0].readinessProbe.tcpSocket: cannot be set together with httpGet]"},
		{pod(`name: a, image: a, env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`), "", "[spec.containers[0].env[0].valueFrom: cannot be set together with value]"},
		{pod(`name: a, image: a, env: [{name: A, value: "", valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`), "", accepted},
		{pod(`name: a, image: a}], initContainers: [{name: a, image: a`), "", "[spec.initContainers[0].name: is also that of a container]"},
		{of("apps/v1", "StatefulSet", `spec: {`+pods+`, updateStrategy: {%s}}`)("", "type: OnDelete, rollingUpdate: {partition: 1}"), "", "[spec.updateStrategy.rollingUpdate: cannot be set with the type OnDelete]"},
		{deployment("", "type: Recreate, rollingUpdate: {maxSurge: 1}"), "", "[spec.strategy.rollingUpdate: cannot be set with the type Recreate]"},
		{deployment("", "type: Recreate"), deployment("", ""), accepted},
		{set(mount, "other", once, "1Gi"), "", "[spec.template.spec.containers[0].volumeMounts[0].name: must name one of the volumes]"},
		{set(mount, "disk", "", "1Gi"), "", "[spec.volumeClaimTemplates[0].spec.accessModes: is required]"},
		{service("nodePort: 30080", ""), "", "[spec.ports[0].nodePort: needs the type NodePort or LoadBalancer]"},
		{service("nodePort: 0", ""), "", accepted},
		{service("nodePort: 30080", "type: ClusterIP"), service("nodePort: 30080", "type: NodePort"), accepted},
		{strings.Replace(service("", ""), "name: a", "name: 1a", 1), "", accepted}, // from Kubernetes 1.36 on
		{secret("tls", "tls.crt: a"), "", `[data["tls.key"]: is required by the Secret's type]`},
		{secret("dockerconfigjson", "config: a"), "", `[data[".dockerconfigjson"]: is required by the Secret's type]`},
		{of("policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1, maxUnavailable: 0}")(), "", "[spec.maxUnavailable: cannot be set together with minAvailable]"},
		{route("path: api, pathType: ImplementationSpecific"), "", "[spec.rules[0].http.paths[0].path: must begin with '/']"},
		{route("pathType: Prefix"), "", "[spec.rules[0].http.paths[0].path: must begin with '/']"},
		{route("pathType: ImplementationSpecific"), "", accepted},
		{ingress("ingressClassName: a"), "", "[spec: needs one of rules, defaultBackend]"},
		{ingress("defaultBackend: {service: {name: a, port: {number: 80}}}"), "", accepted},

		{of("rbac.authorization.k8s.io/v1", "Role", "rules: [{resources: [pods], verbs: [get]}]")(), "", "[rules[0].apiGroups: is required]"},
		{of("rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {kind: Role, name: a}, subjects: [{kind: Serviceaccount, name: a}]")(), "", "[subjects[0].kind: must be one of"},
		{service("targetPort: 80800", ""), "", "[spec.ports[0].targetPort: must be between 1 and 65535]"},
		{service("targetPort: 0", ""), "", accepted},
		{of("networking.k8s.io/v1", "NetworkPolicy", `spec: {podSelector: {}, ingress: [{ports: [{port: "8080"}]}]}`)(), "", "[spec.ingress[0].ports[0].port: must be at most 15"},
		{pod(`name: a, image: a, volumeMounts: [` + mount + `]`), "", "[spec.containers[0].volumeMounts[0].name: must name one of the volumes]"},
		{pod(`name: a, image: a, env: [{name: A, valueFrom: {configMapKeyRef: {name: App_Settings, key: a}}}]`), "", "[spec.containers[0].env[0].valueFrom.configMapKeyRef.name: must be at most 253"},
		{cronJob("0 0 3 * * *"), "", "[spec.schedule: must be a cron schedule of five fields"},
		{pod(`name: a, image: "a "`), "", "[spec.containers[0].image: must be free of spaces"},
		{cronJob("TZ=UTC"), "", "[spec.schedule: cannot name a time zone"},
		{cronJob("*/5 1-3 ? JAN mon"), "", accepted},
		{of("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {minReplicas: 0, maxReplicas: 3, "+scales+"}")(), "", "[spec.minReplicas: must be at least 1]"},
		{of("autoscaling/v1", "HorizontalPodAutoscaler", "spec: {minReplicas: 4, maxReplicas: 3, "+scales+"}")(), "", "[spec.maxReplicas: must be at least minReplicas"},
		{deployment("", "rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}"), "", "[spec.strategy.rollingUpdate.maxUnavailable: cannot be set to 0"},
		{podAs("dnsPolicy: None"), "", "[spec.dnsConfig.nameservers: is required]"},
		{podAs("volumes: [{name: a, emptyDir: {}, secret: {secretName: a}}]"), "", "[spec.volumes[0].secret: cannot be set together with emptyDir]"},
		{podAs("initContainers: [{name: b, image: b, startupProbe: {tcpSocket: {port: 1}}}]"), "", "[spec.initContainers[0].startupProbe: cannot be set in an init"},
		{pod(`name: a, image: a, securityContext: {privileged: true, allowPrivilegeEscalation: false}`), "", "[spec.containers[0].securityContext.privileged: cannot be set"},
		{pod(`name: a, image: a, ports: [{containerPort: 80, hostPort: 81}]}], hostNetwork: true, tolerations: [{operator: Exists`), "", "[spec.containers[0].ports[0].hostPort: must equal"},
		{service("", "externalTrafficPolicy: Local"), "", "[spec.externalTrafficPolicy: cannot be set with the type ClusterIP]"},
		{secret("basic-auth", "user: a"), "", "[data: needs one of username, password]"},
		{secret("dockerconfigjson", ".dockerconfigjson: a"), "", `[data[".dockerconfigjson"]: must hold JSON]`},
		{secret("service-account-token", ""), "", `[metadata.annotations["kubernetes.io/service-account.name"]: is required`},
		{of("v1", "ConfigMap", "data: {a: b}, binaryData: {a: ZA==}")(), "", "[data.a: is also a key of binaryData]"},

		{set(mount, "disk", once, "2Gi"), set(mount, "disk", once, "1Gi"), "[spec.volumeClaimTemplates: cannot be changed]"},
		{set("", "disk", once+"volumeMode: Filesystem,", "1024Mi"), set(mount, "disk", once, "1Gi"), accepted},
		{claim("1Gi", "storageClassName: b"), claim("1Gi", "storageClassName: a"), "[spec.storageClassName: cannot be changed]"},
		{claim("1Gi", "storageClassName: b"), claim("1Gi", `storageClassName: ""`), "[spec.storageClassName: cannot be changed]"},
		{claim("1Gi", "storageClassName: b"), claim("1Gi", ""), accepted},
		{claim("900Mi", ""), claim("1Gi", ""), "[spec.resources.requests.storage: cannot shrink]"},
		{claim("10Gi", ""), claim("2Gi", ""), accepted},
		{service("", "clusterIP: None"), service("", ""), "[spec.clusterIP: cannot be changed]"},
		{service("", "clusterIP: 10.0.0.9"), service("", "clusterIP: None"), "[spec.clusterIP: cannot be changed]"},
		{service("", ""), service("", "clusterIP: None"), accepted}, // and it stays headless
		{service("", "type: NodePort"), service("", "clusterIP: None"), "[spec.clusterIP: cannot be None with the type NodePort]"},
		{service("", "clusterIP: None"), service("", "type: ExternalName, externalName: a"), accepted},
		{job("completions: 2"), job(""), "[spec.completions: cannot be changed]"},
		{job("completionMode: Indexed, completions: 3"), job("completionMode: Indexed, completions: 2"), "[spec.completions: can only be changed to the value of spec.parallelism]"},
		{job("completionMode: Indexed, completions: 3, parallelism: 3"), job("completionMode: Indexed, completions: 2"), accepted},
		{job("parallelism: 2"), job(""), accepted},
		{pod(`name: a, image: a, env: [{name: A, value: b}]`), pod(`name: a, image: a`), "[spec.containers[0].env: cannot be changed]"},
		{pod(`name: a, image: a}, {name: b, image: b`), pod(`name: a, image: a`), "[spec.containers: cannot gain or lose a container]"},
		{pod(`name: a, image: "a:2", env: []`), pod(`name: a, image: a`), accepted},
		{podAs("serviceAccountName: default"), podAs(""), accepted},
		{podAs(""), podAs("serviceAccountName: default"), accepted},
		{podAs("serviceAccountName: other"), podAs(""), "[spec.serviceAccountName: cannot be changed]"},
		{podAs("serviceAccountName: default"), podAs("serviceAccountName: other"), "[spec.serviceAccountName: cannot be changed]"},
		{class("example.com/b", ""), class("example.com/a", ""), "[provisioner: cannot be changed]"},
		{class("example.com/a", "parameters: {a: b}"), class("example.com/a", ""), "[parameters: cannot be changed]"},
		{class("example.com/a", "allowVolumeExpansion: true"), class("example.com/a", ""), accepted},

		// A stand-in that tells only a part is nothing to compare with.
		{job("completions: 2"), of("batch/v1", "Job", "status: {succeeded: 2}")(), accepted},
		{workload("a", "a"), of("apps/v1", "Deployment", "spec: {replicas: 2}")(), accepted},
	}
}

func TestAClaimCanTakeBackAGrowthThatFailed(t *testing.T) {
	const claim = `apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}`
	for size, want := range map[string]int{"5Gi": 0, "1Gi": 1} {
		applied, old := write{applied: fmt.Sprintf(claim, size), old: fmt.Sprintf(claim, "9Gi") + ", status: {capacity: {storage: 1Gi}}"}.objects(t)
		kind, _ := kinds.Builtin(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
		if got := Check(Write{Kind: kind, Applied: applied, Merged: applied, Old: old}); len(got) != want {
			t.Errorf("to %s: got %v, want %d violations", size, got, want)
		}
	}
}
