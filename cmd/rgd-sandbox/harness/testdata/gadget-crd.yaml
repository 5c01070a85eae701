apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.deps.$NS.example.com}
spec:
  group: deps.$NS.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                text: {type: string}
                mode: {type: string, default: auto}
                parts:
                  type: array
                  items:
                    type: object
                    properties: {name: {type: string}, value: {type: string}, weight: {type: integer, default: 1}}
            status:
              type: object
              properties: {id: {type: string}}
