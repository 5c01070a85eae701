# The second benchmark graph, for which nothing was tuned. It has a reference, a collection, a
# node that is switched off, and seven children of five kinds.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: tenant
spec:
  schema:
    apiVersion: v1alpha1
    kind: Tenant
    spec:
      greeting: string | default="hello"
      queues: '[]string | default=["mail","billing","reports"]'
      public: boolean | default=false
    status:
      queues: ${size(queues)}
  resources:
    - id: platform
      externalRef:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: platform}
    - id: queues
      forEach:
        - queue: ${schema.spec.queues}
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}-${queue}"}
        data:
          greeting: ${schema.spec.greeting}
          url: amqp://${platform.data.broker}/${schema.metadata.name}/${queue}
    - id: account
      template:
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: "${schema.metadata.name}"}
    - id: role
      template:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: "${schema.metadata.name}"}
        rules:
          - apiGroups: [""]
            resources: [configmaps]
            resourceNames: ${queues.map(q, q.metadata.name)}
            verbs: [get]
    - id: worker
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${schema.metadata.name}"}
        spec:
          selector:
            matchLabels: {tenant: "${schema.metadata.name}"}
          template:
            metadata:
              labels: {tenant: "${schema.metadata.name}"}
            spec:
              serviceAccountName: ${account.metadata.name}
              containers:
                - name: worker
                  image: registry.example/worker:2.1
                  args: ${queues.map(q, "--queue=" + q.data.url)}
    - id: isolation
      template:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: "${schema.metadata.name}"}
        spec:
          podSelector: ${worker.spec.selector}
          policyTypes: [Ingress]
    - id: opening
      includeWhen: ["${schema.spec.public}"]
      template:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: "${schema.metadata.name}-public"}
        spec:
          podSelector: ${worker.spec.selector}
          ingress: [{}]
