# Recorded by TestHandOver from kro v0.9.3 on Kubernetes v1.34.3. DO NOT EDIT.
---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  creationTimestamp: "2026-12-25T11:11:41Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  managedFields:
  - apiVersion: kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:resources: {}
        f:schema:
          f:apiVersion: {}
          f:group: {}
          f:kind: {}
          f:spec:
            f:regions: {}
            f:replicas: {}
            f:tills: {}
          f:status:
            f:address: {}
            f:orders: {}
            f:regions: {}
    manager: case-author
    operation: Apply
    time: "2026-12-25T11:11:41Z"
  - apiVersion: kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"kro.run/finalizer": {}
    manager: kro
    operation: Update
    time: "2026-12-25T11:11:41Z"
  - apiVersion: kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:lastIssuedRevision: {}
        f:resources: {}
        f:state: {}
        f:topologicalOrder: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:45Z"
  name: shop
  resourceVersion: "240"
  uid: 7377b406-110e-4666-8764-1c88eeec7855
spec:
  resources:
  - forEach:
    - region: ${schema.spec.regions}
    id: prices
    template:
      apiVersion: v1
      data:
        share: ${string(100 / schema.spec.tills)}
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-${region}
  - id: orders
    readyWhen:
    - ${has(orders.status.url)}
    template:
      apiVersion: handover.example.com/v1alpha1
      kind: Topic
      metadata:
        name: ${schema.metadata.name}
      spec:
        partitions: ${schema.spec.tills}
  - id: login
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}
      stringData:
        password: ${random.seededString(8, schema.metadata.uid)}
  - id: web
    readyWhen:
    - ${web.status.?availableReplicas.orValue(0) == web.spec.replicas}
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${schema.metadata.name}
      spec:
        replicas: ${schema.spec.replicas}
        selector:
          matchLabels:
            app: ${schema.metadata.name}
        template:
          metadata:
            labels:
              app: ${schema.metadata.name}
          spec:
            containers:
            - env:
              - name: ORDERS
                value: ${orders.status.url}
              image: shop:1
              name: web
              ports:
              - containerPort: 8080
              resources:
                requests:
                  cpu: 1000m
  - id: service
    template:
      apiVersion: v1
      kind: Service
      metadata:
        name: ${web.metadata.name}
      spec:
        ports:
        - port: 80
          targetPort: 8080
        selector: ${web.spec.selector.matchLabels}
  schema:
    apiVersion: v1alpha1
    group: handover.example.com
    kind: Shop
    scope: Namespaced
    spec:
      regions: '[]string | default=["eu","us"]'
      replicas: integer | default=0
      tills: integer | default=2
    status:
      address: ${service.spec.clusterIP}
      orders: ${orders.status.url}
      regions: ${size(prices)}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:43Z"
    message: resource graph and schema are valid
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: GraphAccepted
  - lastTransitionTime: "2026-12-25T11:11:44Z"
    message: revision 1 compiled and active
    observedGeneration: 1
    reason: Resolved
    status: "True"
    type: GraphRevisionsResolved
  - lastTransitionTime: "2026-12-25T11:11:44Z"
    message: kind Shop has been accepted and ready
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: KindReady
  - lastTransitionTime: "2026-12-25T11:11:45Z"
    message: controller is running
    observedGeneration: 1
    reason: Running
    status: "True"
    type: ControllerReady
  - lastTransitionTime: "2026-12-25T11:11:45Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  lastIssuedRevision: 1
  resources:
  - dependencies:
    - id: orders
    id: web
  - dependencies:
    - id: web
    id: service
  state: Active
  topologicalOrder:
  - prices
  - orders
  - login
  - web
  - service
---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  creationTimestamp: "2026-12-25T11:11:37Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  managedFields:
  - apiVersion: kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:resources: {}
        f:schema:
          f:apiVersion: {}
          f:group: {}
          f:kind: {}
          f:spec:
            f:partitions: {}
          f:status:
            f:conditions: {}
            f:url: {}
    manager: case-author
    operation: Apply
    time: "2026-12-25T11:11:37Z"
  - apiVersion: kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"kro.run/finalizer": {}
    manager: kro
    operation: Update
    time: "2026-12-25T11:11:39Z"
  - apiVersion: kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:lastIssuedRevision: {}
        f:state: {}
        f:topologicalOrder: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:41Z"
  name: topic
  resourceVersion: "228"
  uid: f890f2a0-83b8-4a88-9431-7a325e2f864b
spec:
  resources:
  - id: broker
    readyWhen:
    - ${broker.metadata.name != "waiting-broker"}
    template:
      apiVersion: v1
      data:
        url: queue://${schema.metadata.name}/${string(schema.spec.partitions)}
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-broker
  schema:
    apiVersion: v1alpha1
    group: handover.example.com
    kind: Topic
    scope: Namespaced
    spec:
      partitions: integer
    status:
      conditions:
      - ${runtime.condition(schema, "Ready")}
      - '${runtime.newCondition({type: "Sharded", status: schema.spec.partitions >
        1 ? "True" : "False"})}'
      url: ${broker.data.url}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:40Z"
    message: revision 1 compiled and active
    observedGeneration: 1
    reason: Resolved
    status: "True"
    type: GraphRevisionsResolved
  - lastTransitionTime: "2026-12-25T11:11:40Z"
    message: resource graph and schema are valid
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: GraphAccepted
  - lastTransitionTime: "2026-12-25T11:11:40Z"
    message: kind Topic has been accepted and ready
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: KindReady
  - lastTransitionTime: "2026-12-25T11:11:41Z"
    message: controller is running
    observedGeneration: 1
    reason: Running
    status: "True"
    type: ControllerReady
  - lastTransitionTime: "2026-12-25T11:11:41Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  lastIssuedRevision: 1
  state: Active
  topologicalOrder:
  - broker
---
apiVersion: internal.kro.run/v1alpha1
kind: GraphRevision
metadata:
  creationTimestamp: "2026-12-25T11:11:43Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  labels:
    kro.run/graph-revision-hash: 9962fb28f2932b9a
    kro.run/kro-version: v0.9.3
    kro.run/owned: "true"
    kro.run/resource-graph-definition-name: shop
  managedFields:
  - apiVersion: internal.kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"kro.run/finalizer": {}
        f:labels:
          .: {}
          f:kro.run/graph-revision-hash: {}
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-name: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"7377b406-110e-4666-8764-1c88eeec7855"}: {}
      f:spec:
        .: {}
        f:revision: {}
        f:snapshot:
          .: {}
          f:generation: {}
          f:name: {}
          f:spec:
            .: {}
            f:resources: {}
            f:schema:
              .: {}
              f:apiVersion: {}
              f:group: {}
              f:kind: {}
              f:scope: {}
              f:spec:
                .: {}
                f:regions: {}
                f:replicas: {}
                f:tills: {}
              f:status:
                .: {}
                f:address: {}
                f:orders: {}
                f:regions: {}
    manager: kro
    operation: Update
    time: "2026-12-25T11:11:43Z"
  - apiVersion: internal.kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:resources: {}
        f:topologicalOrder: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:44Z"
  name: shop-r00001
  ownerReferences:
  - apiVersion: kro.run/v1alpha1
    controller: true
    kind: ResourceGraphDefinition
    name: shop
    uid: 7377b406-110e-4666-8764-1c88eeec7855
  resourceVersion: "236"
  uid: 21fe3f37-5d4c-41ed-9fd6-66d6670c6e82
spec:
  revision: 1
  snapshot:
    generation: 1
    name: shop
    spec:
      resources:
      - forEach:
        - region: ${schema.spec.regions}
        id: prices
        template:
          apiVersion: v1
          data:
            share: ${string(100 / schema.spec.tills)}
          kind: ConfigMap
          metadata:
            name: ${schema.metadata.name}-${region}
      - id: orders
        readyWhen:
        - ${has(orders.status.url)}
        template:
          apiVersion: handover.example.com/v1alpha1
          kind: Topic
          metadata:
            name: ${schema.metadata.name}
          spec:
            partitions: ${schema.spec.tills}
      - id: login
        template:
          apiVersion: v1
          kind: Secret
          metadata:
            name: ${schema.metadata.name}
          stringData:
            password: ${random.seededString(8, schema.metadata.uid)}
      - id: web
        readyWhen:
        - ${web.status.?availableReplicas.orValue(0) == web.spec.replicas}
        template:
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: ${schema.metadata.name}
          spec:
            replicas: ${schema.spec.replicas}
            selector:
              matchLabels:
                app: ${schema.metadata.name}
            template:
              metadata:
                labels:
                  app: ${schema.metadata.name}
              spec:
                containers:
                - env:
                  - name: ORDERS
                    value: ${orders.status.url}
                  image: shop:1
                  name: web
                  ports:
                  - containerPort: 8080
                  resources:
                    requests:
                      cpu: 1000m
      - id: service
        template:
          apiVersion: v1
          kind: Service
          metadata:
            name: ${web.metadata.name}
          spec:
            ports:
            - port: 80
              targetPort: 8080
            selector: ${web.spec.selector.matchLabels}
      schema:
        apiVersion: v1alpha1
        group: handover.example.com
        kind: Shop
        scope: Namespaced
        spec:
          regions: '[]string | default=["eu","us"]'
          replicas: integer | default=0
          tills: integer | default=2
        status:
          address: ${service.spec.clusterIP}
          orders: ${orders.status.url}
          regions: ${size(prices)}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:44Z"
    message: graph revision compiled and verified
    observedGeneration: 1
    reason: Verified
    status: "True"
    type: GraphVerified
  - lastTransitionTime: "2026-12-25T11:11:44Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  resources:
  - dependencies:
    - id: orders
    id: web
  - dependencies:
    - id: web
    id: service
  topologicalOrder:
  - prices
  - orders
  - login
  - web
  - service
---
apiVersion: internal.kro.run/v1alpha1
kind: GraphRevision
metadata:
  creationTimestamp: "2026-12-25T11:11:40Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  labels:
    kro.run/graph-revision-hash: 795bb5da666c0ffd
    kro.run/kro-version: v0.9.3
    kro.run/owned: "true"
    kro.run/resource-graph-definition-name: topic
  managedFields:
  - apiVersion: internal.kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"kro.run/finalizer": {}
        f:labels:
          .: {}
          f:kro.run/graph-revision-hash: {}
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-name: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"f890f2a0-83b8-4a88-9431-7a325e2f864b"}: {}
      f:spec:
        .: {}
        f:revision: {}
        f:snapshot:
          .: {}
          f:generation: {}
          f:name: {}
          f:spec:
            .: {}
            f:resources: {}
            f:schema:
              .: {}
              f:apiVersion: {}
              f:group: {}
              f:kind: {}
              f:scope: {}
              f:spec:
                .: {}
                f:partitions: {}
              f:status:
                .: {}
                f:conditions: {}
                f:url: {}
    manager: kro
    operation: Update
    time: "2026-12-25T11:11:40Z"
  - apiVersion: internal.kro.run/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:topologicalOrder: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:40Z"
  name: topic-r00001
  ownerReferences:
  - apiVersion: kro.run/v1alpha1
    controller: true
    kind: ResourceGraphDefinition
    name: topic
    uid: f890f2a0-83b8-4a88-9431-7a325e2f864b
  resourceVersion: "221"
  uid: bf9b2c05-5cff-467f-8b32-8cec13b85c98
spec:
  revision: 1
  snapshot:
    generation: 1
    name: topic
    spec:
      resources:
      - id: broker
        readyWhen:
        - ${broker.metadata.name != "waiting-broker"}
        template:
          apiVersion: v1
          data:
            url: queue://${schema.metadata.name}/${string(schema.spec.partitions)}
          kind: ConfigMap
          metadata:
            name: ${schema.metadata.name}-broker
      schema:
        apiVersion: v1alpha1
        group: handover.example.com
        kind: Topic
        scope: Namespaced
        spec:
          partitions: integer
        status:
          conditions:
          - ${runtime.condition(schema, "Ready")}
          - '${runtime.newCondition({type: "Sharded", status: schema.spec.partitions
            > 1 ? "True" : "False"})}'
          url: ${broker.data.url}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:40Z"
    message: graph revision compiled and verified
    observedGeneration: 1
    reason: Verified
    status: "True"
    type: GraphVerified
  - lastTransitionTime: "2026-12-25T11:11:40Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  topologicalOrder:
  - broker
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  creationTimestamp: "2026-12-25T11:11:44Z"
  generation: 1
  labels:
    kro.run/kro-version: v0.9.3
    kro.run/owned: "true"
    kro.run/resource-graph-definition-id: 7377b406-110e-4666-8764-1c88eeec7855
    kro.run/resource-graph-definition-name: shop
  managedFields:
  - apiVersion: apiextensions.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-id: {}
          f:kro.run/resource-graph-definition-name: {}
      f:spec:
        f:conversion:
          .: {}
          f:strategy: {}
        f:group: {}
        f:names:
          f:kind: {}
          f:listKind: {}
          f:plural: {}
          f:singular: {}
        f:scope: {}
        f:versions: {}
    manager: kro
    operation: Update
    time: "2026-12-25T11:11:44Z"
  - apiVersion: apiextensions.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:acceptedNames:
          f:kind: {}
          f:listKind: {}
          f:plural: {}
          f:singular: {}
        f:conditions:
          k:{"type":"Established"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"NamesAccepted"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
    manager: kube-apiserver
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:44Z"
  name: shops.handover.example.com
  resourceVersion: "239"
  uid: 56ff175e-52d3-4130-894c-34ab5e20f703
spec:
  conversion:
    strategy: None
  group: handover.example.com
  names:
    kind: Shop
    listKind: ShopList
    plural: shops
    singular: shop
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: The state of a ResourceGraphDefinition instance
      jsonPath: .status.state
      name: State
      type: string
    - description: Whether a ResourceGraphDefinition instance is ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - description: Age of the resource
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default: {}
            properties:
              regions:
                default:
                - eu
                - us
                items:
                  type: string
                type: array
              replicas:
                default: 0
                type: integer
              tills:
                default: 2
                type: integer
            type: object
          status:
            properties:
              address:
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              orders:
                type: string
              regions:
                type: integer
              state:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
status:
  acceptedNames:
    kind: Shop
    listKind: ShopList
    plural: shops
    singular: shop
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:44Z"
    message: no conflicts found
    reason: NoConflicts
    status: "True"
    type: NamesAccepted
  - lastTransitionTime: "2026-12-25T11:11:44Z"
    message: the initial names have been accepted
    reason: InitialNamesAccepted
    status: "True"
    type: Established
  storedVersions:
  - v1alpha1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  creationTimestamp: "2026-12-25T11:11:40Z"
  generation: 1
  labels:
    kro.run/kro-version: v0.9.3
    kro.run/owned: "true"
    kro.run/resource-graph-definition-id: f890f2a0-83b8-4a88-9431-7a325e2f864b
    kro.run/resource-graph-definition-name: topic
  managedFields:
  - apiVersion: apiextensions.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-id: {}
          f:kro.run/resource-graph-definition-name: {}
      f:spec:
        f:conversion:
          .: {}
          f:strategy: {}
        f:group: {}
        f:names:
          f:kind: {}
          f:listKind: {}
          f:plural: {}
          f:singular: {}
        f:scope: {}
        f:versions: {}
    manager: kro
    operation: Update
    time: "2026-12-25T11:11:40Z"
  - apiVersion: apiextensions.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:acceptedNames:
          f:kind: {}
          f:listKind: {}
          f:plural: {}
          f:singular: {}
        f:conditions:
          k:{"type":"Established"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"NamesAccepted"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
    manager: kube-apiserver
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:40Z"
  name: topics.handover.example.com
  resourceVersion: "226"
  uid: 2f320e2d-665b-4f45-a79c-3a1bd8dfdb65
spec:
  conversion:
    strategy: None
  group: handover.example.com
  names:
    kind: Topic
    listKind: TopicList
    plural: topics
    singular: topic
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: The state of a ResourceGraphDefinition instance
      jsonPath: .status.state
      name: State
      type: string
    - description: Whether a ResourceGraphDefinition instance is ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - description: Age of the resource
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              partitions:
                type: integer
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              state:
                type: string
              url:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
status:
  acceptedNames:
    kind: Topic
    listKind: TopicList
    plural: topics
    singular: topic
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:40Z"
    message: no conflicts found
    reason: NoConflicts
    status: "True"
    type: NamesAccepted
  - lastTransitionTime: "2026-12-25T11:11:40Z"
    message: the initial names have been accepted
    reason: InitialNamesAccepted
    status: "True"
    type: Established
  storedVersions:
  - v1alpha1
---
apiVersion: handover.example.com/v1alpha1
kind: Shop
metadata:
  creationTimestamp: "2026-12-25T11:11:45Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  labels:
    kro.run/kro-version: v0.9.3
    kro.run/owned: "true"
    kro.run/resource-graph-definition-id: 7377b406-110e-4666-8764-1c88eeec7855
    kro.run/resource-graph-definition-name: shop
  managedFields:
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:tills: {}
    manager: case-author
    operation: Apply
    time: "2026-12-25T11:11:45Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"kro.run/finalizer": {}
        f:labels:
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-id: {}
          f:kro.run/resource-graph-definition-name: {}
    manager: kro.run/labeller
    operation: Apply
    time: "2026-12-25T11:11:47Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:state: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:47Z"
  name: failed
  namespace: handover
  resourceVersion: "260"
  uid: c8ae9c88-fdcb-4e2a-9bd8-d5621024cb6e
spec:
  regions:
  - eu
  - us
  replicas: 0
  tills: 0
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:47Z"
    message: instance is properly managed with finalizers and labels
    observedGeneration: 1
    reason: Managed
    status: "True"
    type: InstanceManaged
  - lastTransitionTime: "2026-12-25T11:11:47Z"
    message: runtime graph created and all resources resolved
    observedGeneration: 1
    reason: Resolved
    status: "True"
    type: GraphResolved
  - lastTransitionTime: "2026-12-25T11:11:47Z"
    message: 'resource reconciliation failed: node "prices" base eval: eval "string(100
      / schema.spec.tills)": division by zero'
    observedGeneration: 1
    reason: NotReady
    status: "False"
    type: ResourcesReady
  - lastTransitionTime: "2026-12-25T11:11:47Z"
    message: 'resource reconciliation failed: node "prices" base eval: eval "string(100
      / schema.spec.tills)": division by zero'
    observedGeneration: 1
    reason: NotReady
    status: "False"
    type: Ready
  state: ERROR
---
apiVersion: handover.example.com/v1alpha1
kind: Shop
metadata:
  annotations:
    applyset.kubernetes.io/additional-namespaces: ""
    applyset.kubernetes.io/contains-group-kinds: ConfigMap,Deployment.apps,Secret,Service,Topic.handover.example.com
    applyset.kubernetes.io/tooling: kro/v0.9.3
  creationTimestamp: "2026-12-25T11:11:45Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  labels:
    applyset.kubernetes.io/id: applyset-X0do1CyJoyOU9zV7HhMHgiNgZk1VBKFchcZ0IEqkujI-v1
    kro.run/kro-version: v0.9.3
    kro.run/owned: "true"
    kro.run/resource-graph-definition-id: 7377b406-110e-4666-8764-1c88eeec7855
    kro.run/resource-graph-definition-name: shop
  managedFields:
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: case-author
    operation: Apply
    time: "2026-12-25T11:11:45Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"kro.run/finalizer": {}
        f:labels:
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-id: {}
          f:kro.run/resource-graph-definition-name: {}
    manager: kro.run/labeller
    operation: Apply
    time: "2026-12-25T11:11:45Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:applyset.kubernetes.io/additional-namespaces: {}
          f:applyset.kubernetes.io/contains-group-kinds: {}
          f:applyset.kubernetes.io/tooling: {}
        f:labels:
          f:applyset.kubernetes.io/id: {}
    manager: kro.run/applyset-parent
    operation: Apply
    time: "2026-12-25T11:11:51Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:address: {}
        f:conditions: {}
        f:orders: {}
        f:regions: {}
        f:state: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:12:14Z"
  name: ready
  namespace: handover
  resourceVersion: "313"
  uid: 794248a6-5baa-465e-be2c-49992c94f9d6
spec:
  regions:
  - eu
  - us
  replicas: 0
  tills: 2
status:
  address: 10.96.117.142
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:45Z"
    message: instance is properly managed with finalizers and labels
    observedGeneration: 1
    reason: Managed
    status: "True"
    type: InstanceManaged
  - lastTransitionTime: "2026-12-25T11:11:45Z"
    message: runtime graph created and all resources resolved
    observedGeneration: 1
    reason: Resolved
    status: "True"
    type: GraphResolved
  - lastTransitionTime: "2026-12-25T11:12:14Z"
    message: all resources are created and ready
    observedGeneration: 1
    reason: AllResourcesReady
    status: "True"
    type: ResourcesReady
  - lastTransitionTime: "2026-12-25T11:12:14Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  orders: queue://ready/2
  regions: 2
  state: ACTIVE
---
apiVersion: handover.example.com/v1alpha1
kind: Shop
metadata:
  annotations:
    applyset.kubernetes.io/additional-namespaces: ""
    applyset.kubernetes.io/contains-group-kinds: ConfigMap,Deployment.apps,Secret,Topic.handover.example.com
    applyset.kubernetes.io/tooling: kro/v0.9.3
  creationTimestamp: "2026-12-25T11:11:45Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  labels:
    applyset.kubernetes.io/id: applyset-eLkjlR096E1KfiGX-MCazwmfN5Bszrb3BFncTySDY8E-v1
    kro.run/kro-version: v0.9.3
    kro.run/owned: "true"
    kro.run/resource-graph-definition-id: 7377b406-110e-4666-8764-1c88eeec7855
    kro.run/resource-graph-definition-name: shop
  managedFields:
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:replicas: {}
    manager: case-author
    operation: Apply
    time: "2026-12-25T11:11:45Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"kro.run/finalizer": {}
        f:labels:
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-id: {}
          f:kro.run/resource-graph-definition-name: {}
    manager: kro.run/labeller
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:applyset.kubernetes.io/additional-namespaces: {}
          f:applyset.kubernetes.io/contains-group-kinds: {}
          f:applyset.kubernetes.io/tooling: {}
        f:labels:
          f:applyset.kubernetes.io/id: {}
    manager: kro.run/applyset-parent
    operation: Apply
    time: "2026-12-25T11:11:50Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:orders: {}
        f:regions: {}
        f:state: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:50Z"
  name: waiting
  namespace: handover
  resourceVersion: "277"
  uid: b17d11a6-742b-4e59-b81f-68c50993d6bf
spec:
  regions:
  - eu
  - us
  replicas: 1
  tills: 2
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:46Z"
    message: instance is properly managed with finalizers and labels
    observedGeneration: 1
    reason: Managed
    status: "True"
    type: InstanceManaged
  - lastTransitionTime: "2026-12-25T11:11:46Z"
    message: runtime graph created and all resources resolved
    observedGeneration: 1
    reason: Resolved
    status: "True"
    type: GraphResolved
  - lastTransitionTime: "2026-12-25T11:11:46Z"
    message: 'resource reconciliation failed: apply results contain errors: waiting
      for node "web": readyWhen condition evaluated to false: "web.status.?availableReplicas.orValue(0)
      == web.spec.replicas" (waiting for readiness)'
    observedGeneration: 1
    reason: NotReady
    status: "False"
    type: ResourcesReady
  - lastTransitionTime: "2026-12-25T11:11:46Z"
    message: 'resource reconciliation failed: apply results contain errors: waiting
      for node "web": readyWhen condition evaluated to false: "web.status.?availableReplicas.orValue(0)
      == web.spec.replicas" (waiting for readiness)'
    observedGeneration: 1
    reason: NotReady
    status: "False"
    type: Ready
  orders: queue://waiting/2
  regions: 2
  state: IN_PROGRESS
---
apiVersion: handover.example.com/v1alpha1
kind: Topic
metadata:
  annotations:
    applyset.kubernetes.io/additional-namespaces: ""
    applyset.kubernetes.io/contains-group-kinds: ConfigMap
    applyset.kubernetes.io/tooling: kro/v0.9.3
  creationTimestamp: "2026-12-25T11:11:46Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/id: applyset-oqlk7gLe5bPLp3dkY6ejvPXfvBAkxusD35W7L09ZTxU-v1
    applyset.kubernetes.io/part-of: applyset-X0do1CyJoyOU9zV7HhMHgiNgZk1VBKFchcZ0IEqkujI-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: 794248a6-5baa-465e-be2c-49992c94f9d6
    kro.run/instance-kind: Shop
    kro.run/instance-name: ready
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: orders
    kro.run/owned: "true"
    kro.run/resource-graph-definition-id: f890f2a0-83b8-4a88-9431-7a325e2f864b
    kro.run/resource-graph-definition-name: topic
  managedFields:
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
      f:spec:
        f:partitions: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:applyset.kubernetes.io/additional-namespaces: {}
          f:applyset.kubernetes.io/contains-group-kinds: {}
          f:applyset.kubernetes.io/tooling: {}
        f:labels:
          f:applyset.kubernetes.io/id: {}
    manager: kro.run/applyset-parent
    operation: Apply
    time: "2026-12-25T11:11:47Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"kro.run/finalizer": {}
        f:labels:
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-id: {}
          f:kro.run/resource-graph-definition-name: {}
    manager: kro.run/labeller
    operation: Apply
    time: "2026-12-25T11:11:47Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:state: {}
        f:url: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:51Z"
  name: ready
  namespace: handover
  resourceVersion: "278"
  uid: f14b5d6e-deee-42db-98ce-285498a11f12
spec:
  partitions: 2
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:51Z"
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:11:47Z"
    observedGeneration: 1
    status: "True"
    type: Sharded
  state: ACTIVE
  url: queue://ready/2
---
apiVersion: handover.example.com/v1alpha1
kind: Topic
metadata:
  annotations:
    applyset.kubernetes.io/additional-namespaces: ""
    applyset.kubernetes.io/contains-group-kinds: ConfigMap
    applyset.kubernetes.io/tooling: kro/v0.9.3
  creationTimestamp: "2026-12-25T11:11:46Z"
  finalizers:
  - kro.run/finalizer
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/id: applyset-Z3vVDbDFp8ydipDFF5UuvbvyhtuHjIrOY5Hd4Gler9U-v1
    applyset.kubernetes.io/part-of: applyset-eLkjlR096E1KfiGX-MCazwmfN5Bszrb3BFncTySDY8E-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: b17d11a6-742b-4e59-b81f-68c50993d6bf
    kro.run/instance-kind: Shop
    kro.run/instance-name: waiting
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: orders
    kro.run/owned: "true"
    kro.run/resource-graph-definition-id: f890f2a0-83b8-4a88-9431-7a325e2f864b
    kro.run/resource-graph-definition-name: topic
  managedFields:
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
      f:spec:
        f:partitions: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:applyset.kubernetes.io/additional-namespaces: {}
          f:applyset.kubernetes.io/contains-group-kinds: {}
          f:applyset.kubernetes.io/tooling: {}
        f:labels:
          f:applyset.kubernetes.io/id: {}
    manager: kro.run/applyset-parent
    operation: Apply
    time: "2026-12-25T11:11:49Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"kro.run/finalizer": {}
        f:labels:
          f:kro.run/kro-version: {}
          f:kro.run/owned: {}
          f:kro.run/resource-graph-definition-id: {}
          f:kro.run/resource-graph-definition-name: {}
    manager: kro.run/labeller
    operation: Apply
    time: "2026-12-25T11:11:49Z"
  - apiVersion: handover.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions: {}
        f:state: {}
        f:url: {}
    manager: kro
    operation: Update
    subresource: status
    time: "2026-12-25T11:11:50Z"
  name: waiting
  namespace: handover
  resourceVersion: "274"
  uid: a588d494-bc24-468f-9bf0-754e0a956151
spec:
  partitions: 2
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:11:49Z"
    message: 'resource reconciliation failed: apply results contain errors: waiting
      for node "broker": readyWhen condition evaluated to false: "broker.metadata.name
      != \"waiting-broker\"" (waiting for readiness)'
    observedGeneration: 1
    reason: NotReady
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:11:49Z"
    observedGeneration: 1
    status: "True"
    type: Sharded
  state: IN_PROGRESS
  url: queue://waiting/2
---
apiVersion: v1
data:
  url: queue://ready/2
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T11:11:47Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-oqlk7gLe5bPLp3dkY6ejvPXfvBAkxusD35W7L09ZTxU-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: f14b5d6e-deee-42db-98ce-285498a11f12
    kro.run/instance-kind: Topic
    kro.run/instance-name: ready
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: broker
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:url: {}
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:47Z"
  name: ready-broker
  namespace: handover
  resourceVersion: "263"
  uid: 43f3334c-a1df-4118-b426-c6878a344963
---
apiVersion: v1
data:
  share: "50"
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T11:11:46Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-X0do1CyJoyOU9zV7HhMHgiNgZk1VBKFchcZ0IEqkujI-v1
    kro.run/collection-index: "0"
    kro.run/collection-size: "2"
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: 794248a6-5baa-465e-be2c-49992c94f9d6
    kro.run/instance-kind: Shop
    kro.run/instance-name: ready
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: prices
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:share: {}
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/collection-index: {}
          f:kro.run/collection-size: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:12:09Z"
  name: ready-eu
  namespace: handover
  resourceVersion: "304"
  uid: 34db5911-b292-41ac-bb6f-e08e74f98c47
---
apiVersion: v1
data:
  share: "50"
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T11:11:46Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-X0do1CyJoyOU9zV7HhMHgiNgZk1VBKFchcZ0IEqkujI-v1
    kro.run/collection-index: "1"
    kro.run/collection-size: "2"
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: 794248a6-5baa-465e-be2c-49992c94f9d6
    kro.run/instance-kind: Shop
    kro.run/instance-name: ready
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: prices
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:share: {}
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/collection-index: {}
          f:kro.run/collection-size: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  name: ready-us
  namespace: handover
  resourceVersion: "248"
  uid: 065c28d0-1682-48a0-af74-222fb35ace22
---
apiVersion: v1
data:
  url: queue://waiting/2
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T11:11:49Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-Z3vVDbDFp8ydipDFF5UuvbvyhtuHjIrOY5Hd4Gler9U-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: a588d494-bc24-468f-9bf0-754e0a956151
    kro.run/instance-kind: Topic
    kro.run/instance-name: waiting
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: broker
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:url: {}
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:49Z"
  name: waiting-broker
  namespace: handover
  resourceVersion: "272"
  uid: 82a2b211-1c5c-420f-8786-4dc5da891690
---
apiVersion: v1
data:
  share: "50"
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T11:11:46Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-eLkjlR096E1KfiGX-MCazwmfN5Bszrb3BFncTySDY8E-v1
    kro.run/collection-index: "0"
    kro.run/collection-size: "2"
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: b17d11a6-742b-4e59-b81f-68c50993d6bf
    kro.run/instance-kind: Shop
    kro.run/instance-name: waiting
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: prices
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:share: {}
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/collection-index: {}
          f:kro.run/collection-size: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  name: waiting-eu
  namespace: handover
  resourceVersion: "257"
  uid: 428b1d29-6b99-48ad-9240-0c74504179b0
---
apiVersion: v1
data:
  share: "50"
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T11:11:46Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-eLkjlR096E1KfiGX-MCazwmfN5Bszrb3BFncTySDY8E-v1
    kro.run/collection-index: "1"
    kro.run/collection-size: "2"
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: b17d11a6-742b-4e59-b81f-68c50993d6bf
    kro.run/instance-kind: Shop
    kro.run/instance-name: waiting
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: prices
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:share: {}
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/collection-index: {}
          f:kro.run/collection-size: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  name: waiting-us
  namespace: handover
  resourceVersion: "255"
  uid: 4780a696-c036-4843-81fd-b5a349b299fe
---
apiVersion: apps/v1
kind: Deployment
metadata:
  creationTimestamp: "2026-12-25T11:11:48Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-X0do1CyJoyOU9zV7HhMHgiNgZk1VBKFchcZ0IEqkujI-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: 794248a6-5baa-465e-be2c-49992c94f9d6
    kro.run/instance-kind: Shop
    kro.run/instance-name: ready
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: web
    kro.run/owned: "true"
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"web"}:
                .: {}
                f:env:
                  k:{"name":"ORDERS"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:name: {}
                f:ports:
                  k:{"containerPort":8080,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                f:resources:
                  f:requests:
                    f:cpu: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:48Z"
  name: ready
  namespace: handover
  resourceVersion: "267"
  uid: be05c53e-687b-4ad3-8584-fd029fb4038e
spec:
  progressDeadlineSeconds: 600
  replicas: 0
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: ready
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: ready
    spec:
      containers:
      - env:
        - name: ORDERS
          value: queue://ready/2
        image: shop:1
        imagePullPolicy: IfNotPresent
        name: web
        ports:
        - containerPort: 8080
          protocol: TCP
        resources:
          requests:
            cpu: "1"
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  creationTimestamp: "2026-12-25T11:11:50Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-eLkjlR096E1KfiGX-MCazwmfN5Bszrb3BFncTySDY8E-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: b17d11a6-742b-4e59-b81f-68c50993d6bf
    kro.run/instance-kind: Shop
    kro.run/instance-name: waiting
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: web
    kro.run/owned: "true"
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"web"}:
                .: {}
                f:env:
                  k:{"name":"ORDERS"}:
                    .: {}
                    f:name: {}
                    f:value: {}
                f:image: {}
                f:name: {}
                f:ports:
                  k:{"containerPort":8080,"protocol":"TCP"}:
                    .: {}
                    f:containerPort: {}
                f:resources:
                  f:requests:
                    f:cpu: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:50Z"
  name: waiting
  namespace: handover
  resourceVersion: "276"
  uid: 15934f49-2a04-41ff-94c8-2ea29e115bb6
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: waiting
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: waiting
    spec:
      containers:
      - env:
        - name: ORDERS
          value: queue://waiting/2
        image: shop:1
        imagePullPolicy: IfNotPresent
        name: web
        ports:
        - containerPort: 8080
          protocol: TCP
        resources:
          requests:
            cpu: "1"
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
---
apiVersion: v1
data:
  password: cGJjMDZhbnU=
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T11:11:46Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-X0do1CyJoyOU9zV7HhMHgiNgZk1VBKFchcZ0IEqkujI-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: 794248a6-5baa-465e-be2c-49992c94f9d6
    kro.run/instance-kind: Shop
    kro.run/instance-name: ready
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: login
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
      f:stringData:
        f:password: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  name: ready
  namespace: handover
  resourceVersion: "249"
  uid: ccdc801d-972a-4965-8bc8-eaa431d862b7
type: Opaque
---
apiVersion: v1
data:
  password: bGVtMnhjMDY=
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T11:11:46Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-eLkjlR096E1KfiGX-MCazwmfN5Bszrb3BFncTySDY8E-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: b17d11a6-742b-4e59-b81f-68c50993d6bf
    kro.run/instance-kind: Shop
    kro.run/instance-name: waiting
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: login
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
      f:stringData:
        f:password: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:11:46Z"
  name: waiting
  namespace: handover
  resourceVersion: "254"
  uid: 5c09d516-1bfc-4aa4-abac-cf2993d486a3
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  creationTimestamp: "2026-12-25T11:12:11Z"
  labels:
    app.kubernetes.io/managed-by: kro
    applyset.kubernetes.io/part-of: applyset-X0do1CyJoyOU9zV7HhMHgiNgZk1VBKFchcZ0IEqkujI-v1
    kro.run/instance-group: handover.example.com
    kro.run/instance-id: 794248a6-5baa-465e-be2c-49992c94f9d6
    kro.run/instance-kind: Shop
    kro.run/instance-name: ready
    kro.run/instance-namespace: handover
    kro.run/instance-version: v1alpha1
    kro.run/kro-version: v0.9.3
    kro.run/node-id: service
    kro.run/owned: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app.kubernetes.io/managed-by: {}
          f:applyset.kubernetes.io/part-of: {}
          f:kro.run/instance-group: {}
          f:kro.run/instance-id: {}
          f:kro.run/instance-kind: {}
          f:kro.run/instance-name: {}
          f:kro.run/instance-namespace: {}
          f:kro.run/instance-version: {}
          f:kro.run/kro-version: {}
          f:kro.run/node-id: {}
          f:kro.run/owned: {}
      f:spec:
        f:ports:
          k:{"port":80,"protocol":"TCP"}:
            .: {}
            f:port: {}
            f:targetPort: {}
        f:selector: {}
    manager: kro.run/applyset
    operation: Apply
    time: "2026-12-25T11:12:11Z"
  name: ready
  namespace: handover
  resourceVersion: "309"
  uid: b4613874-777a-4470-be3c-0833c10198bf
spec:
  clusterIP: 10.96.117.142
  clusterIPs:
  - 10.96.117.142
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: ready
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
