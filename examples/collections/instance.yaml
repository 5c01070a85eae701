apiVersion: example.com/v1alpha1
kind: Catalog
metadata:
  name: spring
spec:
  regions: [eu, us]
  languages: [en, es]
