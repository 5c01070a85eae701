# Each case applies its base from bases.yaml, patched by "first". Someone may
# then "edit" or "apply" the object, and we may have "repaired" that. "then"
# patches the template. Unless "schemaless" is false, the outcome is the same
# without a schema.
scaled:
  base: deployment
  subresource: scale
  edit: {spec: {replicas: 5}}
  changes: ['spec.replicas: 5 -> 2 (editor scale)']
image edited behind a sidecar:
  base: deployment
  edit:
  - {op: replace, path: /spec/template/spec/containers/0/image, value: "web:2"}
  - {op: add, path: /spec/template/spec/containers/0, value: {name: proxy, image: "proxy:1"}}
  changes: ['spec.template.spec.containers[1].image: "web:2" -> "web:1" (editor) from spec.template.spec.containers[0].image']
  foreign:
  - 'spec.template.spec.containers[0]: {"image":"proxy:1","imagePullPolicy":"IfNotPresent","name":"proxy","resources":{},"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File"} -> null (editor)'
additions and rollout annotations:
  base: deployment
  edit:
  - {op: add, path: /spec/template/spec/containers/0/env/1, value: {name: DEBUG, value: "1"}}
  - {op: add, path: /spec/template/metadata/annotations, value: {kubectl.kubernetes.io/restartedAt: now}}
  - {op: add, path: /metadata/annotations, value: {deployment.kubernetes.io/revision: "2", team: a}}
  inSync: true
  foreign:
  - 'metadata.annotations.team: "a" -> null (editor)'
  - 'spec.template.spec.containers[0].env[1]: {"name":"DEBUG","value":"1"} -> null (editor)'
template changed:
  base: deployment
  then:
  - {op: replace, path: /spec/template/spec/containers/0/args/1, value: --port=81}
  - {op: replace, path: /spec/template/spec/containers/0/env/0/value, value: ""}
  - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: C, value: "3"}}
  schemaless: false
  changes:
  - 'spec.template.spec.containers[0].args[1]: "--port=80" -> "--port=81" (ours)'
  - 'spec.template.spec.containers[0].env[0].value: "1" -> null (ours)'
  - 'spec.template.spec.containers[0].env[2]: null -> {"name":"C","value":"3"}'
quantity changed:
  base: deployment
  first: [{op: add, path: /spec/template/spec/containers/0/resources, value: {limits: {cpu: 0.5, memory: 1Gi}}}]
  then: [{op: add, path: /spec/template/spec/containers/0/resources, value: {limits: {cpu: 0.25, memory: 1024Mi}}}]
  schemaless: false
  changes: ['spec.template.spec.containers[0].resources.limits.cpu: "500m" -> "250m" (ours)']
value blanked to its default:
  base: deployment
  first: [{op: add, path: /spec/template/spec/containers/0/imagePullPolicy, value: Never}]
  then: [{op: add, path: /spec/template/spec/containers/0/imagePullPolicy, value: ""}]
  schemaless: false
  changes: ['spec.template.spec.containers[0].imagePullPolicy: "Never" -> "IfNotPresent" (ours)']
arguments swapped:
  base: deployment
  edit: [{op: replace, path: /spec/template/spec/containers/0/args, value: [--port=80, serve]}]
  changes: ['spec.template.spec.containers[0].args: ["--port=80","serve"] -> ["serve","--port=80"] (editor)']
item removed:
  base: deployment
  edit: [{op: remove, path: /spec/template/spec/containers/0/env/0}]
  changes: ['spec.template.spec.containers[0].env[0]: null -> {"name":"A","value":"1"}']
items reordered:
  base: deployment
  edit: [{op: move, from: /spec/template/spec/containers/0/env/1, path: /spec/template/spec/containers/0/env/0}]
  changes: ['spec.template.spec.containers[0].env: ["B","A"] -> ["A","B"] (ours)']
item duplicated:
  base: deployment
  edit: [{op: add, path: /spec/template/spec/containers/0/env/-, value: {name: B, value: "9"}}]
  changes: ['spec.template.spec.containers[0].env[2]: {"name":"B","value":"9"} -> null (editor)']
item dropped:
  base: deployment
  then: [{op: remove, path: /spec/template/spec/containers/0/env/0}]
  changes: ['spec.template.spec.containers[0].env[0]: {"name":"A","value":"1"} -> null (ours)']
struct dropped with its defaults:
  base: deployment
  then: [{op: remove, path: /spec/template/spec/containers/0/livenessProbe}]
  changes:
  - 'spec.template.spec.containers[0].livenessProbe.failureThreshold: 3 -> null (ours)'
  - 'spec.template.spec.containers[0].livenessProbe.periodSeconds: 10 -> null (ours)'
  - 'spec.template.spec.containers[0].livenessProbe.successThreshold: 1 -> null (ours)'
  - 'spec.template.spec.containers[0].livenessProbe.tcpSocket.port: 80 -> null (ours)'
  - 'spec.template.spec.containers[0].livenessProbe.timeoutSeconds: 1 -> null (ours)'
field dropped to its default:
  base: deployment
  then: {spec: {replicas: null}}
  schemaless: false
  changes: ['spec.replicas: 2 -> 1 (ours)']
default dropped:
  base: deployment
  first: {spec: {replicas: 1}}
  then: {spec: {replicas: null}}
  schemaless: false
co-owned field dropped:
  base: deployment
  apply: {spec: {replicas: 2}}
  then: {spec: {replicas: null}}
  foreign: ['spec.replicas: 2 -> null (applier)']
co-owned field kept:
  base: deployment
  apply: {spec: {replicas: 2}}
  inSync: true
equal but not ours:
  base: widget
  edit: {spec: {size: 6}}
  then: {spec: {size: 6}}
adopted:
  base: deployment
  adopted: true
  schemaless: false
key added to an atomic map:
  base: service
  edit: {spec: {selector: {track: canary}}}
  changes: ['spec.selector.track: "canary" -> null (editor)']
key removed from an atomic map:
  base: service
  first: {spec: {selector: {track: stable}}}
  edit: {spec: {selector: {track: null}}}
  changes: ['spec.selector.track: null -> "stable" (editor)']
item added to an atomic list:
  base: binding
  edit: [{op: add, path: /subjects/0, value: {kind: User, name: intruder}}]
  schemaless: false
  changes: ['subjects[0]: {"apiGroup":"rbac.authorization.k8s.io","kind":"User","name":"intruder"} -> null (editor)']
key dropped inside an atomic list:
  base: binding
  then: [{op: remove, path: /subjects/1/namespace}]
  schemaless: false
  changes: ['subjects[1].namespace: "other" -> null (ours)']
port renumbered by the template:
  base: service
  then: [{op: replace, path: /spec/ports/0/port, value: 81}]
  changes: ['spec.ports[0].port: 80 -> 81 (ours)']
node ports freed:
  base: service
  first: {spec: {type: NodePort, ports: [{port: 80}]}}
  edit: [{op: replace, path: /spec/ports/0/nodePort, value: 30007}]
  then: {spec: {type: ClusterIP}}
  schemaless: false
  changes: ['spec.externalTrafficPolicy: "Cluster" -> null', 'spec.ports[0].nodePort: 30007 -> null (editor)', 'spec.type: "NodePort" -> "ClusterIP" (ours)']
port renumbered by hand:
  base: service
  first: {spec: {type: NodePort}}
  edit: &renumber [{op: replace, path: /spec/ports/0/port, value: 81}]
  schemaless: false
  fixup: true
  changes: ['spec.ports[0].port: 81 -> 80 (editor)']
sole port renumbered by hand:
  base: service
  first: {spec: {ports: [{port: 80}]}}
  edit: *renumber
  schemaless: false
  fixup: true
  changes: ['spec.ports[0].port: 81 -> 80 (editor)']
repaired port dropped:
  base: service
  edit: *renumber
  repaired: true
  then: [{op: remove, path: /spec/ports/0}]
  schemaless: false
  fixup: true
  changes: ['spec.ports[0]: {"name":"http","port":80,"protocol":"TCP","targetPort":8080} -> null (ours)']
container port renumbered by hand:
  base: deployment
  edit: [{op: replace, path: /spec/template/spec/containers/0/ports/0/containerPort, value: 81}]
  schemaless: false
  fixup: true
  changes: ['spec.template.spec.containers[0].ports[0].containerPort: 81 -> 80 (editor)']
value swapped for valueFrom:
  base: deployment
  edit: [{op: replace, path: /spec/template/spec/containers/0/env/1, value: {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}}]
  schemaless: false
  fixup: true
  changes:
  - 'spec.template.spec.containers[0].env[1].value: null -> "2"'
  - 'spec.template.spec.containers[0].env[1].valueFrom.secretKeyRef.key: "k" -> null (editor)'
  - 'spec.template.spec.containers[0].env[1].valueFrom.secretKeyRef.name: "s" -> null (editor)'
volume source swapped:
  base: deployment
  edit: [{op: replace, path: /spec/template/spec/volumes/0, value: {name: settings, emptyDir: {}}}]
  schemaless: false
  fixup: true
  changes:
  - 'spec.template.spec.volumes[0].configMap.defaultMode: null -> 420'
  - 'spec.template.spec.volumes[0].configMap.name: null -> "settings"'
  - 'spec.template.spec.volumes[0].emptyDir: {} -> null (editor)'
probe handler swapped:
  base: deployment
  edit: [{op: replace, path: /spec/template/spec/containers/0/livenessProbe, value: {exec: {command: [ok]}}}]
  schemaless: false
  fixup: true
  changes:
  - 'spec.template.spec.containers[0].livenessProbe.exec.command: ["ok"] -> null (editor)'
  - 'spec.template.spec.containers[0].livenessProbe.tcpSocket.port: null -> 80'
strategy made Recreate:
  base: deployment
  then: {spec: {strategy: {type: Recreate}}}
  schemaless: false
  fixup: true
  changes:
  - 'spec.strategy.rollingUpdate.maxSurge: "25%" -> null'
  - 'spec.strategy.rollingUpdate.maxUnavailable: "25%" -> null'
  - 'spec.strategy.type: "RollingUpdate" -> "Recreate"'
strategy made Recreate by hand:
  base: deployment
  first: {spec: {strategy: {rollingUpdate: {maxSurge: 1}}}}
  edit: {spec: {strategy: {type: Recreate, rollingUpdate: null}}}
  schemaless: false
  fixup: true
  changes:
  - 'spec.strategy.rollingUpdate.maxSurge: null -> 1'
  - 'spec.strategy.rollingUpdate.maxUnavailable: null -> "25%"'
  - 'spec.strategy.type: "Recreate" -> "RollingUpdate" (editor)'
string data changed:
  base: secret
  then: {stringData: {password: two}}
  changes: ['data.password: "b25l" -> "dHdv" (ours) from stringData.password']
string data edited:
  base: secret
  edit: {data: {password: dHdv, extra: eA==}}
  changes: ['data.password: "dHdv" -> "b25l" (editor) from stringData.password']
  foreign: ['data.extra: "eA==" -> null (editor)']
string data dropped:
  base: secret
  then: {stringData: {password: null}}
  fixup: true
  changes: ['data.password: "b25l" -> null (ours)']
string data moved to data:
  base: secret
  then: {stringData: {password: null}, data: {password: b25l}}
custom default restored:
  base: widget
  then: {spec: {size: null}}
  schemaless: false
  changes: ['spec.size: 5 -> 3 (ours)']
custom maps and lists edited:
  base: widget
  edit:
    spec:
      selector: {extra: x}
      env: {a: "9", c: "3"}
      tags: [q, r]
      routes: [{path: /c}, {path: /a, to: z}, {path: /b, to: b}]
  changes:
  - 'spec.env.a: "9" -> "1" (editor)'
  - 'spec.routes[1].to: "z" -> "a" (editor) from spec.routes[0].to'
  - 'spec.selector.extra: "x" -> null (editor)'
  - 'spec.tags[0]: null -> "p"'
  foreign:
  - 'spec.env.c: "3" -> null (editor)'
  - 'spec.routes[0]: {"method":"GET","path":"/c"} -> null (editor)'
  - 'spec.tags[1]: "r" -> null (editor)'
custom map and list emptied:
  base: widget
  then: [{op: replace, path: /spec/env, value: {}}, {op: replace, path: /spec/tags, value: []}]
  fixup: true
  changes:
  - 'spec.env.a: "1" -> null (ours)'
  - 'spec.env.b: "2" -> null (ours)'
  - 'spec.tags[0]: "p" -> null (ours)'
  - 'spec.tags[1]: "q" -> null (ours)'
custom struct emptied to its default:
  base: widget
  first: {spec: {tuning: {mode: fast}}}
  then: [{op: replace, path: /spec/tuning, value: {}}]
  schemaless: false
  fixup: true
status written:
  base: widget
  subresource: status
  edit: {status: {ready: true}}
  inSync: true
volume bound:
  base: volume
  edit: {spec: {claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, uid: "7"}}}
  inSync: true
  foreign:
  - 'spec.claimRef.apiVersion: "v1" -> null (editor)'
  - 'spec.claimRef.kind: "PersistentVolumeClaim" -> null (editor)'
  - 'spec.claimRef.uid: "7" -> null (editor)'
