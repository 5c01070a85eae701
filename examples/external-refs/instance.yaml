apiVersion: example.com/v1alpha1
kind: Proxy
metadata:
  name: edge
spec:
  pool: storefront
