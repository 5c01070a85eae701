apiVersion: kubectl-rgd/v1
kind: GraphTest
metadata:
  name: pipeline
files: [rgd.yaml]
cases:
  - name: spec flows down and status up
    instance:
      kind: Pipeline # the file has two graphs
      metadata: {name: orders}
      spec: {workers: 3}
    steps:
      - expect:
          state: ready
          nodes: {topic: ready, topic.broker: ready, consumer: ready}
          status: {input: "queue://orders-input?partitions=6"}
          created: [Topic/orders-input, ConfigMap/orders-input-broker, ConfigMap/orders-consumer]

      - spec: {workers: 4}
        expect:
          objects:
            topic: {spec: {partitions: 8}}
            consumer: {data: {input: "queue://orders-input?partitions=8"}}

      - delete: true
        expect:
          state: gone
          deleted: [Topic/orders-input, ConfigMap/orders-input-broker, ConfigMap/orders-consumer]
