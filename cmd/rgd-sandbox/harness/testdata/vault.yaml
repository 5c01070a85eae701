# Every way for a secret to travel. Lines that end in a #tag are there for a test to edit.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: Vault
    spec:
      password: string #schema
      level: string
    status:
      echo: ${derived.data.loud}
      length: ${size(derived.data.loud)} #status
  resources:
    - id: master
      externalRef: {apiVersion: v1, kind: Secret, metadata: {name: master}}
    - id: key
      template:
        apiVersion: v1
        kind: Secret
        metadata: {name: key}
        stringData: {password: "${schema.spec.password}"}
    - id: derived
      readyWhen: ["${derived.data.loud != ''}"] #ready
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: derived}
        data:
          loud: ${schema.spec.password.upperAscii()}
          file: "user: app\npassword: ${string(master.data.token)}\n"
          spare: ${string(master.data.token).replace('-', '_')} #dropped
    - id: web
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 1 #expression
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers:
                - name: web
                  image: web:1
                  imagePullPolicy: Always #refused
                  args:
                    - --first #shifted
                    - ${schema.spec.password.replace('-', '+')}
                    - --last
                  env:
                    - {name: FIRST, value: one} #shifted
                    - {name: PASSWORD, value: "${schema.spec.password.replace('-', ':')}"}
                    - {name: LEVEL, value: "${schema.spec.level}"}
                    - {name: SPARE, value: "${schema.spec.password.replace('-', '/')}"} #dropped
    - id: gadget
      template:
        apiVersion: deps.$NS.example.com/v1
        kind: Gadget
        metadata: {name: gadget}
        spec:
          parts:
            - {name: first, value: one} #shifted
            - {name: secret, value: "${schema.spec.password.replace('-', '=')}"}
            - {name: last, value: two}
    - id: locker
      template:
        apiVersion: $NS.example.com/v1alpha1
        kind: Locker
        metadata: {name: locker}
        spec: {token: "${string(master.data.token)}"}
    - {id: copy, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {text: "${schema.spec.password.replace('-', '!')}"}}} #dropped
---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS-locker}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: Locker
    spec: {token: string}
  resources:
    - id: shelf
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: shelf}
        data: {loud: "${schema.spec.token.upperAscii()}"}
