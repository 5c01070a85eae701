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
    spec: {containers: [{name: a, image: a, volumeMounts: [{name: disk, mountPath: /data}]}]}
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
  template:
    spec: {restartPolicy: Never, containers: [{name: a, image: a}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: specimen}
spec:
  schedule: "@daily"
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
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
  behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: specimen}
spec:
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
  ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]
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
subjects: [{kind: Group, name: specimens}]
