deployment:
  apiVersion: apps/v1
  kind: Deployment
  spec:
    replicas: 2
    selector: {matchLabels: {app: a}}
    template:
      metadata: {labels: {app: a}}
      spec:
        containers:
        - name: web
          image: "web:1"
          args: [serve, --port=80]
          ports: [{name: http, containerPort: 80}]
          env: [{name: A, value: "1"}, {name: B, value: "2"}]
          livenessProbe: {tcpSocket: {port: 80}}
        volumes: [{name: settings, configMap: {name: settings}}]
service:
  apiVersion: v1
  kind: Service
  spec:
    selector: {app: a}
    ports: [{name: http, port: 80, targetPort: 8080}, {name: admin, port: 90}]
secret:
  apiVersion: v1
  kind: Secret
  stringData: {user: ada, password: one}
binding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {kind: ClusterRole, name: view}
  subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: s, namespace: other}]
widget:
  apiVersion: example.com/v1
  kind: Widget
  spec:
    size: 5
    selector: {app: a}
    env: {a: "1", b: "2"}
    tags: [p, q]
    routes: [{path: /a, to: a}, {path: /b, to: b}]
volume:
  apiVersion: v1
  kind: PersistentVolume
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    hostPath: {path: /data}
    claimRef: {namespace: shop, name: data}
