apiVersion: kubectl-rgd/v1
kind: GraphTest
metadata:
  name: proxy
files: [rgd.yaml]
cases:
  - name: the routes follow what they refer to
    instance:
      metadata: {name: edge}
      spec: {pool: storefront}
    steps:
      - expect:
          state: waiting
          nodes: {platform: waiting, backends: ready, routes: waiting}

      # A reference takes its name, and a selector's members their labels, from the graph.
      - given:
          platform: {data: {domain: example.com}}
          backends:
            cart: {spec: {ports: [{port: 80}]}}
            search: {spec: {ports: [{port: 80}]}}
        expect:
          state: ready
          status: {backends: 2}
          objects:
            routes: {data: {host: edge.example.com, upstreams: "cart,search"}}

      - given:
          backends: {search: null}
        expect:
          assert: ['routes.data.upstreams == "cart"']

      - given: {platform: null}
        expect: {state: waiting, deleted: []}
