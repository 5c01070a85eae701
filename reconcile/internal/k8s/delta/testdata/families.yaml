# Families of objects: "key?" is optional, oneOf takes one entry, and someOf any
# of them in some order.
deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations?: {oneOf: [{"a?": {oneOf: [x, z]}, "b?": ""}, null]}
  spec:
    replicas?: {oneOf: [2, 1, 0, null]}
    paused?: {oneOf: [true, false]}
    strategy?: {oneOf: [{type: Recreate}, {rollingUpdate: {maxSurge: 1}}, {}]}
    selector: {matchLabels: {app: a}}
    template:
      metadata: {labels: {app: a, "tier?": web}}
      spec:
        nodeSelector?: {"disk?": ssd, "zone?": a}
        securityContext?: {"runAsUser?": {oneOf: [0, 1]}}
        tolerations?: {someOf: [{key: a, operator: Exists}, {key: b, "value?": {oneOf: [v, ""]}}]}
        volumes?: {someOf: [{oneOf: [{name: v, emptyDir: {}}, {name: v, configMap: {name: c, "defaultMode?": 256}}]}]}
        containers:
        - name: web
          image: {oneOf: ["web:1", "web:latest"]}
          imagePullPolicy?: {oneOf: [Never, "", Always]}
          args?: {someOf: [a, b]}
          resources?: {"limits?": {"cpu?": {oneOf: [0.5, 500m, 1]}, "memory?": {oneOf: [1Gi, 1024Mi]}}}
          livenessProbe?: {oneOf: [{tcpSocket: {port: 80}, "periodSeconds?": {oneOf: [0, 5]}}, {httpGet: {port: 80, "path?": /up}}]}
          ports?: {someOf: [{name: http, containerPort: {oneOf: [80, 81]}, "protocol?": TCP}, {containerPort: 53, protocol: UDP}]}
          env?:
            someOf:
            - {name: A, "value?": {oneOf: ["1", "2", ""]}}
            - {oneOf: [{name: B, value: b}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
            - {name: C, value: c}
            - {name: D, value: d}
service:
  apiVersion: v1
  kind: Service
  spec:
    type?: {oneOf: [NodePort, ClusterIP, ""]}
    clusterIP?: ""
    sessionAffinity?: {oneOf: [ClientIP, None]}
    selector?: {"app?": {oneOf: [a, b]}, "tier?": web}
    ports:
      someOf:
      - {name: http, port: {oneOf: [80, 81]}, "protocol?": TCP, "targetPort?": {oneOf: [8080, web, 0]}}
      - {name: dns, port: 53, "protocol?": UDP, "nodePort?": 0}
      - {name: admin, port: 90}
secret:
  apiVersion: v1
  kind: Secret
  data?: {"a?": {oneOf: [eA==, eg==, ""]}, "b?": eA==}
  stringData?: {"b?": {oneOf: [x, z]}, "c?": {oneOf: [x, ""]}}
widget:
  apiVersion: example.com/v1
  kind: Widget
  spec:
    size?: {oneOf: [5, 3, 0, null]}
    note?: {oneOf: [a, "", null]}
    env?: {"a?": {oneOf: [x, z]}, "b?": ""}
    selector?: {"a?": {oneOf: [x, z]}, "b?": ""}
    tags?: {someOf: [p, q, r]}
    tuning?: {"mode?": {oneOf: [fast, slow]}, "depth?": 1}
    free?: {"a?": {oneOf: [1, {"b?": 1, "c?": 2}]}, "list?": {someOf: [1, 2]}}
    steps?: {someOf: [{run: a, "retries?": {oneOf: [2, 4]}}, {run: b}]}
    routes?: {someOf: [{path: /a, "method?": {oneOf: [GET, PUT]}, "to?": {oneOf: [x, z]}}, {path: /b}, {path: /c}]}
