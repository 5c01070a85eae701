apiVersion: kubectl-rgd/v1
kind: GraphTest
metadata:
  name: catalog
files: [rgd.yaml]
cases:
  - name: an edition goes with its region
    instance:
      metadata: {name: spring}
      spec: {regions: [eu, us]}
    steps:
      - expect:
          state: ready
          status: {editions: 2}
          # A collection takes a mapping by name, or a list.
          objects:
            editions:
              spring-us-en: {data: {region: us, language: en}}

      - spec: {regions: [eu], languages: [en, es]}
        expect:
          created: [ConfigMap/spring-eu-es]
          deleted: [ConfigMap/spring-us-en]
          objects:
            contents: {data: {editions: "spring-eu-en,spring-eu-es"}}

  - name: a region cannot be named twice
    instance:
      spec: {regions: [eu, eu]}
    refused: regions
