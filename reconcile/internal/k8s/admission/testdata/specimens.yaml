# Objects that a server accepts. Between them they have every struct that the rules name.
apiVersion: v1
kind: Namespace
metadata: {name: specimen}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: specimen
  labels: {tier: web}
  annotations: {Example.com/Note: free text}
  ownerReferences: [{apiVersion: v1, kind: Secret, name: owner, uid: "1"}]
immutable: true
data: {a: b}
binaryData: {c: ZA==}
---
apiVersion: v1
kind: Secret
metadata: {name: specimen}
type: example.com/token
data: {a: Yg==}
stringData: {c: d}
---
apiVersion: v1
kind: Secret
metadata: {name: certificate}
type: kubernetes.io/tls
data: {tls.crt: ""}
stringData: {tls.key: a}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: specimen}
---
apiVersion: v1
kind: LimitRange
metadata: {name: specimen}
spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Ti}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: specimen}
spec: {hard: {pods: "100"}}
---
apiVersion: v1
kind: Service
metadata: {name: specimen}
spec:
  type: ClusterIP
  selector: {app: a}
  ports: [{name: http, port: 80, targetPort: http, protocol: TCP}, {name: admin, port: 81}]
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: example.com}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: specimen}
spec:
  accessModes: [ReadWriteOnce]
  volumeMode: Filesystem
  storageClassName: specimen
  selector: {matchLabels: {disk: ssd}}
  resources: {requests: {storage: 1Gi}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: specimen}
provisioner: example.com/disks
parameters: {tier: fast}
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: Pod
metadata: {name: specimen}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1}
  volumes: [{name: scratch, emptyDir: {}}]
  initContainers: [{name: first, image: a}]
  containers:
    - name: a
      image: a
      command: [a]
      args: [a]
      workingDir: /a
      env: [{name: A, value: a}]
      envFrom: [{secretRef: {name: a}}]
      resources: {limits: {cpu: 1}}
      volumeMounts: [{name: scratch, mountPath: /a}]
      securityContext: {runAsUser: 1}
      startupProbe: {exec: {command: [a]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: specimen}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: a}
    matchExpressions: [{key: app, operator: Exists}]
  template:
    metadata: {labels: {app: a}}
    spec:
      serviceAccountName: specimen
      restartPolicy: Always
      nodeSelector: {disk: ssd}
      tolerations: [{key: a, operator: Exists, effect: NoSchedule}]
      containers:
        - name: web
          image: web:1
          imagePullPolicy: Always
          ports: [{name: http, containerPort: 80}]
          resources: {requests: {cpu: 100m, memory: 1Gi}, limits: {cpu: 1}}
          readinessProbe: {httpGet: {port: http, scheme: HTTP}}
          livenessProbe: {tcpSocket: {port: 80}}
          volumeMounts: [{name: settings, mountPath: /etc/web}]
          envFrom: [{configMapRef: {name: a}}, {secretRef: {name: a}}]
          env:
            - {name: A, value: a}
            - {name: B, valueFrom: {configMapKeyRef: {name: a, key: a}}}
            - {name: C, valueFrom: {secretKeyRef: {name: a, key: a}}}
            - {name: D, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      volumes:
        - {name: settings, configMap: {name: a, items: [{key: a, path: a}]}}
        - {name: key, secret: {secretName: a}}
        - {name: disk, persistentVolumeClaim: {claimName: a}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: specimen}
spec:
  selector: {matchLabels: {app: a}, matchExpressions: [{key: app, operator: Exists}]}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: a}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: specimen}
spec:
  serviceName: headless
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  selector: {matchLabels: {app: a}, matchExpressions: [{key: app, operator: Exists}]}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers: [{name: a, image: a, volumeMounts: [{name: disk, mountPath: /data}]}]
      volumes: [{name: disk, persistentVolumeClaim: {}}] # the claim template replaces it
  volumeClaimTemplates:
    - metadata: {name: disk}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: specimen}
spec:
  completions: 1
  completionMode: Indexed
  parallelism: 1
  backoffLimit: 1
  activeDeadlineSeconds: 60
  ttlSecondsAfterFinished: 60
  template:
    spec: {restartPolicy: Never, containers: [{name: a, image: a}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: specimen}
spec:
  schedule: "@daily"
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: a, image: a}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: specimen}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: specimen}
  minReplicas: 2
  maxReplicas: 3
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
    - {type: Pods, pods: {metric: {name: a}, target: {type: AverageValue, averageValue: 5}}}
    - {type: External, external: {metric: {name: a}, target: {type: Value, value: 5}}}
  behavior: {scaleDown: {stabilizationWindowSeconds: 60, selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: specimen}
spec:
  ingressClassName: specimen
  tls: [{hosts: [example.com], secretName: certificate}]
  defaultBackend: {service: {name: specimen, port: {number: 80}}}
  rules:
    - host: "*.example.com"
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: specimen, port: {name: http}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: specimen}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}, {podSelector: {}}], ports: [{port: 80, endPort: 90}, {port: http}]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: specimen}
spec: {minAvailable: 1, selector: {matchLabels: {app: a}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "system:specimen"}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: specimen}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:specimen"}
subjects: [{kind: ServiceAccount, name: specimen}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: specimen}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: Group, name: specimens, apiGroup: rbac.authorization.k8s.io}, {kind: ServiceAccount, name: a, namespace: a}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: specimen}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
---
apiVersion: v1
kind: Service
metadata: {name: external}
spec: {type: NodePort, externalIPs: [192.0.2.1], ports: [{port: 80, targetPort: 8080, nodePort: 30090}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduled}
spec:
  minReadySeconds: 5
  progressDeadlineSeconds: 60
  revisionHistoryLimit: 2
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 10%}}
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      hostname: a
      subdomain: a
      nodeName: a
      priorityClassName: a
      runtimeClassName: a
      hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
      securityContext: {runAsGroup: 1, fsGroup: 1, supplementalGroups: [1], seccompProfile: {type: Localhost, localhostProfile: a}}
      tolerations: [{key: a, value: a, effect: NoExecute, tolerationSeconds: 5}]
      topologySpreadConstraints: [{maxSkew: 1, minDomains: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]}
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone, namespaces: [a]}}]
      containers: [{name: a, image: a}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: specimen}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
        - name: a
          image: a
          ports: [{name: a, containerPort: 80, hostPort: 80}]
          env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}, {name: B, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['a']"}}}]
          livenessProbe: {grpc: {port: 80}, initialDelaySeconds: 1, timeoutSeconds: 1, periodSeconds: 1, successThreshold: 1, failureThreshold: 1}
          lifecycle: {preStop: {httpGet: {port: 80, httpHeaders: [{name: A, value: a}]}}}
          volumeMounts: [{name: a, mountPath: /a, subPath: a}]
      volumes:
        - {name: a, emptyDir: {sizeLimit: 1Gi}}
        - {name: b, hostPath: {path: /a}}
        - {name: c, nfs: {server: a, path: /a}}
        - {name: d, csi: {driver: a}}
        - {name: e, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
        - name: f
          projected:
            defaultMode: 256
            sources:
              - configMap: {name: a, items: [{key: a, path: a, mode: 256}]}
              - secret: {name: a}
              - serviceAccountToken: {path: token, expirationSeconds: 600}
              - downwardAPI: {items: [{path: b, fieldRef: {fieldPath: metadata.labels}}, {path: c, resourceFieldRef: {containerName: a, resource: limits.cpu}}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: specimen}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, storageClassName: specimen, csi: {driver: a, volumeHandle: a}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: specimen}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: specimen}, minReplicas: 2, maxReplicas: 3, targetCPUUtilizationPercentage: 80}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: specimen}
spec: {controller: example.com/ingress}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: specimen}
webhooks:
  - name: a.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig: {service: {name: a, namespace: a, port: 443}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: specimen}
webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: a, namespace: a}}}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: specimen}
spec:
  replicas: 1
  selector: {app: a}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: a}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: specimen}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{name: a, port: 80}]}]
