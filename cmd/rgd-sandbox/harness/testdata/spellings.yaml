# Values that the server stores otherwise than they are written here.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: Stack
    spec: {image: string}
  resources:
    - id: web
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, labels: {inject: $NS}, annotations: {}}
        spec:
          selector: {matchLabels: {app: web}}
          strategy: {}
          template:
            metadata: {labels: {app: web}, creationTimestamp: null}
            spec:
              nodeSelector: {}
              tolerations: []
              volumes: null
              containers:
                - name: web
                  image: ${schema.spec.image}
                  args: []
                  env: [{name: EMPTY, value: ""}, {name: MODE, value: live}]
                  ports: [{name: http, containerPort: 80}]
                  resources: {requests: {cpu: "0.5", memory: 1024Mi}, limits: {cpu: 1000m}}
    - id: store
      template:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: store}
        spec:
          serviceName: store
          selector: {matchLabels: {app: store}}
          template:
            metadata: {labels: {app: store}}
            spec: {containers: [{name: store, image: "store:1"}]}
          volumeClaimTemplates:
            - metadata: {name: data}
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
    - id: front
      template:
        apiVersion: v1
        kind: Service
        metadata: {name: front}
        spec: {type: NodePort, ports: [{name: http, port: 80}]}
    - id: key
      template:
        apiVersion: v1
        kind: Secret
        metadata: {name: key}
        stringData: {token: opaque-value, empty: ""}
    - id: blank
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: blank}
        data: {}
    - id: binding
      template:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: binding}
        roleRef: {kind: Role, name: none}
        subjects: [{kind: User, name: $NS-nobody}, {kind: ServiceAccount, name: web, apiGroup: ""}]
    - id: migrate
      template:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: migrate}
        spec:
          template:
            metadata: {labels: {app: migrate}}
            spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:1"}]}
    - id: gadget
      template:
        apiVersion: deps.$NS.example.com/v1
        kind: Gadget
        metadata: {name: gadget}
        spec: {parts: [{name: a}]}
