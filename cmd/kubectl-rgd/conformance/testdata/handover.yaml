apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: topic}
spec:
  schema:
    apiVersion: v1alpha1
    group: handover.example.com
    kind: Topic
    spec:
      partitions: integer
    status:
      url: ${broker.data.url}
      conditions:
        - '${runtime.condition(schema, "Ready")}'
        - '${runtime.newCondition({type: "Sharded", status: schema.spec.partitions > 1 ? "True" : "False"})}'
  resources:
    - id: broker
      readyWhen: ['${broker.metadata.name != "waiting-broker"}']
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}-broker"}
        data: {url: "queue://${schema.metadata.name}/${string(schema.spec.partitions)}"}
---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shop}
spec:
  schema:
    apiVersion: v1alpha1
    group: handover.example.com
    kind: Shop
    spec:
      regions: '[]string | default=["eu","us"]'
      tills: integer | default=2
      replicas: integer | default=0
    status:
      regions: ${size(prices)}
      orders: ${orders.status.url}
      address: ${service.spec.clusterIP}
  resources:
    - id: prices
      forEach: [{region: "${schema.spec.regions}"}]
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}-${region}"}
        data: {share: "${string(100 / schema.spec.tills)}"}
    - id: orders
      readyWhen: ['${has(orders.status.url)}']
      template:
        apiVersion: handover.example.com/v1alpha1
        kind: Topic
        metadata: {name: "${schema.metadata.name}"}
        spec: {partitions: "${schema.spec.tills}"}
    - id: login
      template:
        apiVersion: v1
        kind: Secret
        metadata: {name: "${schema.metadata.name}"}
        stringData: {password: "${random.seededString(8, schema.metadata.uid)}"}
    # No controller runs Deployments here, so one with replicas waits for ever.
    - id: web
      readyWhen: ["${web.status.?availableReplicas.orValue(0) == web.spec.replicas}"]
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${schema.metadata.name}"}
        spec:
          replicas: ${schema.spec.replicas}
          selector: {matchLabels: {app: "${schema.metadata.name}"}}
          template:
            metadata: {labels: {app: "${schema.metadata.name}"}}
            spec:
              containers:
                - name: web
                  image: shop:1
                  ports: [{containerPort: 8080}]
                  env: [{name: ORDERS, value: "${orders.status.url}"}]
                  resources: {requests: {cpu: 1000m}}
    - id: service
      template:
        apiVersion: v1
        kind: Service
        metadata: {name: "${web.metadata.name}"}
        spec:
          selector: ${web.spec.selector.matchLabels}
          ports: [{port: 80, targetPort: 8080}]
