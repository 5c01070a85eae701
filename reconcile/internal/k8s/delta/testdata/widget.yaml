apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            properties:
              size: {type: integer, default: 3}
              ratio: {type: number}
              note: {type: string, nullable: true}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
              env: {type: object, additionalProperties: {type: string}}
              selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
              tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
              tuning:
                type: object
                properties:
                  mode: {type: string, default: fast}
                  depth: {type: integer}
              steps:
                type: array
                items:
                  type: object
                  properties:
                    run: {type: string}
                    retries: {type: integer, default: 2}
              routes:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [path, method]
                items:
                  type: object
                  required: [path]
                  properties:
                    path: {type: string}
                    method: {type: string, default: GET}
                    to: {type: string}
