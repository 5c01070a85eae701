type: object
description: Tests of a ResourceGraphDefinition, for kubectl rgd test.
required: [apiVersion, kind, metadata, files, cases]
properties:
  apiVersion: {type: string, enum: [kubectl-rgd/v1]}
  kind: {type: string, enum: [GraphTest]}
  metadata:
    type: object
    required: [name]
    properties:
      name: {type: string, minLength: 1}
      labels: &texts {type: object, additionalProperties: {type: string}}
      annotations: *texts
  files:
    type: array
    description: Files or folders of definitions, CRDs and stand-ins, relative to this file.
    minItems: 1
    items: &text {type: string, minLength: 1}
  cases:
    type: array
    minItems: 1
    items:
      type: object
      required: [name]
      properties:
        name: *text
        instance:
          type: object
          description: The instance to create. Its name is "test" unless it has one. With one graph, it needs no apiVersion or kind.
          properties:
            apiVersion: *text
            kind: *text
            metadata: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
        refused:
          type: string
          description: In place of steps, the schema must reject the instance, with this text in the message.
          pattern: '\S'
        steps:
          type: array
          description: Each makes its changes, runs passes until nothing changes, and checks what it expects.
          minItems: 1
          items:
            type: object
            minProperties: 1
            properties:
              given:
                type: object
                description: >-
                  What other controllers write, by node id. It stays in force. It also supplies an external
                  reference, or removes that with null. A collection takes a list, or a mapping by name.
                x-kubernetes-preserve-unknown-fields: true
              spec:
                type: object
                description: Merged into the instance's spec. Null removes a field.
                x-kubernetes-preserve-unknown-fields: true
              files:
                type: array
                description: Definitions, CRDs and stand-ins that replace their namesakes.
                minItems: 1
                items: *text
              delete: {type: boolean, description: Deletes the instance.}
              refused:
                type: string
                description: The step's spec or files must be rejected, with this text in the message.
                pattern: '\S'
              expect:
                type: object
                minProperties: 1
                properties:
                  state:
                    type: string
                    description: The instance's state, as tree has it.
                    enum: [ready, waiting, failed, suspended, deleting, gone]
                  nodes:
                    type: object
                    description: The states of nodes, by id. A node of a nested graph is outer.inner.
                    additionalProperties: {type: string, enum: [ready, waiting, failed, excluded, deleting, gone]}
                  status:
                    type: object
                    description: A subset of the instance's status. Null stands for an absent field.
                    x-kubernetes-preserve-unknown-fields: true
                  objects:
                    type: object
                    description: A subset of each node's object, or null for none. A collection takes a list, or a mapping by name.
                    x-kubernetes-preserve-unknown-fields: true
                  assert:
                    type: array
                    description: CEL in the graph's scope that must be true.
                    items: *text
                  created:
                    type: array
                    description: Exactly the children that this step creates, as Kind/name.
                    items: &reference {type: string, pattern: "^[A-Z][^/]*/[^/]+$"}
                  deleted:
                    type: array
                    description: Exactly the children that go in this step, as Kind/name.
                    items: *reference
                  snapshot: {type: boolean, description: Compares the status and all children with a file that --update writes.}
