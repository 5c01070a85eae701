# kubectl rgd test runs these without a cluster.
apiVersion: kubectl-rgd/v1
kind: GraphTest
metadata:
  name: webapp
files: [rgd.yaml]
cases:
  - name: the service waits for the deployment
    instance:
      metadata: {name: shop}
      spec: {image: "shop:1"}
    steps:
      - expect:
          state: waiting
          nodes: {web: waiting, service: waiting, ingress: excluded}
          assert: ["web.spec.replicas == 2"]

      # What other controllers write, by node id.
      - given:
          web: {status: {replicas: 2, readyReplicas: 2, availableReplicas: 2}}
          service: {spec: {clusterIP: 10.0.0.1}}
        expect:
          state: ready
          status: {address: 10.0.0.1, availableReplicas: 2}
          objects:
            service: {spec: {ports: [{port: 80}]}}
          snapshot: true

      - spec: {ingress: {enabled: true}}
        expect: {created: [Ingress/shop], deleted: []}

      - delete: true
        expect:
          state: gone
          deleted: [ConfigMap/shop-settings, Secret/shop-key, Deployment/shop, Service/shop, Ingress/shop]

  - name: zero replicas is refused
    instance:
      spec: {image: "shop:1", replicas: 0}
    refused: replicas
