# Templates that the server stores otherwise than they are written.
quantities:
  apiVersion: v1
  kind: ResourceQuota
  spec:
    hard: {cpu: 0.5, memory: 1024Mi, pods: 1000, requests.cpu: "0.0001", limits.cpu: 1000m}
string data:
  apiVersion: v1
  kind: Secret
  type: ""
  data: {wrapped: "aGVs\nbG8=", both: b2xk, blank: null}
  stringData: {password: swordfish, both: new, empty: ""}
null and empty:
  apiVersion: v1
  kind: ConfigMap
  metadata: {annotations: {}, finalizers: [], ownerReferences: null, creationTimestamp: null}
  data: {a: null, b: ""}
  binaryData: {}
  immutable: false
zero values:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {annotations: null}
  status: {replicas: 7}
  spec:
    replicas: null
    paused: false
    minReadySeconds: 0
    strategy: {}
    selector: {matchLabels: {app: a}, matchExpressions: []}
    template:
      metadata: {labels: {app: a}, annotations: {}, creationTimestamp: null}
      spec:
        hostNetwork: false
        dnsPolicy: ""
        nodeSelector: {}
        tolerations: []
        affinity: {}
        securityContext: null
        serviceAccountName: ""
        imagePullSecrets: []
        initContainers: null
        containers:
        - name: a
          image: registry.example:5000/a
          imagePullPolicy: ""
          args: []
          command: null
          resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {}}
          ports: [{containerPort: 80, hostPort: 0}]
          livenessProbe: {httpGet: {port: 80, path: "", httpHeaders: []}, initialDelaySeconds: 0, periodSeconds: 0}
          readinessProbe: {grpc: {port: 81}}
          env:
          - {name: EMPTY, value: ""}
          - {name: "NULL", value: null}
          - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          envFrom: [{prefix: "", configMapRef: {name: settings}}]
          volumeMounts: [{name: scratch, mountPath: "/tmp/<ü & \"x\">", readOnly: false}]
        - {name: b, image: "b:1", imagePullPolicy: null, resources: null}
        - {name: c, image: "c@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}
        volumes:
        - {name: scratch, emptyDir: {}}
        - {name: sized, emptyDir: {sizeLimit: 2048Mi, medium: ""}}
        - {name: sourceless, emptyDir: null, configMap: null}
        - {name: host, hostPath: {path: /var}}
        - {name: settings, configMap: {name: settings}}
        - {name: keys, secret: {secretName: keys}}
        - {name: about, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
        - name: token
          projected:
            sources:
            - serviceAccountToken: {path: token}
            - downwardAPI: {items: [{path: ns, fieldRef: {fieldPath: metadata.namespace}}]}
claim templates:
  apiVersion: apps/v1
  kind: StatefulSet
  spec:
    serviceName: ""
    selector: &selector {matchLabels: {app: a}}
    template: &pod
      metadata: {labels: {app: a}}
      spec: {containers: [{name: a, image: "a:latest"}]}
    volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
daemon set:
  apiVersion: apps/v1
  kind: DaemonSet
  spec: {selector: *selector, template: *pod, updateStrategy: {type: ""}}
pod tolerations:
  apiVersion: v1
  kind: Pod
  spec:
    automountServiceAccountToken: false
    containers: [{name: a, image: a}]
    tolerations: [{key: spot, operator: Exists}]
job:
  apiVersion: batch/v1
  kind: Job
  spec: &job
    backoffLimit: null
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
    template:
      metadata: {labels: {}}
      spec: {restartPolicy: Never, containers: [{name: a, image: a}]}
cron job:
  apiVersion: batch/v1
  kind: CronJob
  spec: {schedule: "@daily", concurrencyPolicy: "", jobTemplate: {spec: *job}}
cluster IP:
  apiVersion: v1
  kind: Service
  spec: {clusterIP: "", type: "", sessionAffinity: ClientIP, selector: {}, ports: [{port: 80, targetPort: 0, name: ""}]}
headless service:
  apiVersion: v1
  kind: Service
  spec: {clusterIP: None, ports: []}
node ports:
  apiVersion: v1
  kind: Service
  spec:
    type: LoadBalancer
    externalTrafficPolicy: Local
    healthCheckNodePort: 0
    clusterIPs: []
    ports:
    - {name: a, port: 53, nodePort: 0}
    - {name: b, port: 54, protocol: UDP, targetPort: null}
    - {name: c, port: 55, targetPort: "", nodePort: 30001}
endpoint slice:
  apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  addressType: IPv4
  ports: [{port: 80}]
  endpoints: [{addresses: [192.0.2.1]}]
subjects:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {apiGroup: "", kind: ClusterRole, name: view}
  subjects:
  - {kind: User, name: u}
  - {kind: Group, name: g, apiGroup: ""}
  - {kind: ServiceAccount, name: s, apiGroup: ""}
no rules:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  rules: []
network policy:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  spec:
    podSelector: {}
    policyTypes: []
    ingress: [{}, {from: [{podSelector: {matchLabels: {}}}], ports: [{port: 80}]}]
    egress: [{ports: [{port: dns, protocol: UDP}]}]
limit range:
  apiVersion: v1
  kind: LimitRange
  spec:
    limits: [{type: Container, max: {cpu: 2}, min: {memory: 0.5Gi}}, {type: Pod, max: {cpu: 4}}]
autoscaler:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
    maxReplicas: 3
    metrics: []
    behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 15}]}}
lease:
  apiVersion: coordination.k8s.io/v1
  kind: Lease
  spec: {renewTime: "2026-01-01T12:00:00.000000+02:00"}
storage class:
  apiVersion: storage.k8s.io/v1
  kind: StorageClass
  provisioner: example.com/none
  reclaimPolicy: null
device requests:
  apiVersion: resource.k8s.io/v1
  kind: ResourceClaimTemplate
  spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu}}]}}}
admission rules:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  spec:
    matchConstraints:
      resourceRules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [nothings]}]
    validations: [{expression: "true"}]
definition:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: gadgets.example.com}
  spec:
    group: example.com
    scope: Cluster
    names: {kind: Gadget, plural: gadgets, singular: ""}
    versions:
    - name: v1
      served: true
      storage: true
      deprecated: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, required: [], properties: {size: {type: number, default: 0, minimum: 0, nullable: false}}}
widget:
  apiVersion: example.com/v1
  kind: Widget
  metadata: {annotations: {}, finalizers: [], creationTimestamp: null}
  status: {ready: true}
  spec:
    size: null
    ratio: 2.0
    note: null
    env: {}
    selector: {}
    tags: []
    tuning: {}
    steps: [{run: a}, {run: b, retries: null}]
    routes: [{path: "/<é>"}, {path: /, method: PUT}]
    free: {a: null, b: {}, c: [], d: {e: [{f: 0}]}}
