# What the graph reads. Apply it with kubectl; render takes it as the cluster's state.
apiVersion: v1
kind: ConfigMap
metadata:
  name: platform
data:
  domain: example.com
---
apiVersion: v1
kind: Service
metadata:
  name: cart
  labels:
    pool: storefront
spec:
  ports:
    - port: 80
---
apiVersion: v1
kind: Service
metadata:
  name: search
  labels:
    pool: storefront
spec:
  ports:
    - port: 80
