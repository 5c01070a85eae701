package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A repository is a GitOps repository with two graphs, their instances and what those refer to. It edits itself at random.
type repository struct {
	random *rand.Rand
	// variants says which text each knob of the definitions has. instances holds each instance's spec fields, and profiles each shared ConfigMap's text.
	variants  map[string]int
	instances map[string]map[string]string
	profiles  map[string]string
	// withoutApp is set once the definition of App has been removed.
	withoutApp bool
	named      int
}

// knobs holds the alternative texts for the places in the definitions that are written as <name>.
var knobs = map[string][]string{
	"defaultImage":   {"web:1", "web:2"},
	"defaultStorage": {"false", "true"},
	"extraField":     {"", "note: string | default=none"},
	"settingsName":   {"settings", "config"},
	"greeting":       {"hello", "howdy", "${schema.spec.image}"},
	"shared":         {"none", "${profile.data.text}", "${profile.data.text}!"},
	"secretKeys":     {"{token: one}", "{token: two}", "{token: one, spare: x}", "{spare: z}"},
	"strategy":       {"", "", "strategy: {type: Recreate}", "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}"},
	"env":            {"{name: A, value: a}", "{name: A, value: b}", "{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}", "{name: B, value: '${settings.metadata.name}'}"},
	"webReady":       {"", `readyWhen: ["${web.status.availableReplicas == web.spec.replicas}"]`, `readyWhen: ["${web.status.?readyReplicas.orValue(0) >= 1}"]`},
	"port":           {"80", "8080"},
	"serviceType":    {"ClusterIP", "ClusterIP", "NodePort"},
	"dbUpdate":       {"", "", "updateStrategy: {type: OnDelete}"},
	"dbService":      {"db", "db", "db", "database"},
	"dbImage":        {"db:1", "db:2"},
	"diskMode":       {"ReadWriteOnce", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany"},
	"diskWhen":       {"schema.spec.storage", "schema.spec.storage", "schema.spec.replicas > 1", "profile.data.text != 'lean'"},
	"regionText":     {"${region}", "${region}-${service.metadata.name}"},
	"cacheSize":      {"1", "2", "${schema.spec.replicas}"},
	"cacheName":      {"cache", "memo"},
	"cacheText":      {"small", "${string(schema.spec.size)}"},
	"cacheDiskWhen":  {"schema.spec.size > 1", "true"},
	"hasSecret":      {"true", "true", "false"},
	"hasDB":          {"true", "true", "false"},
	"hasDisk":        {"true", "true", "true", "false"},
	"hasRegions":     {"true", "true", "false"},
}

// fieldValues holds the values that each field of an App can have. The empty value removes the field.
var fieldValues = map[string][]string{
	"image": {"", "web:1", "web:3"}, "replicas": {"", "1", "2", "3"}, "storage": {"", "true", "true", "false"}, "cache": {"", "true", "true"},
	"regions": {"", "[eu]", "[eu, us]", "[us, eu, ap]"}, "profile": {"", "other"}, "claim": {"", "", "", "vault"},
}

func newRepository(seed int) *repository {
	r := &repository{
		random: rand.New(rand.NewPCG(uint64(seed), 26)), variants: map[string]int{},
		instances: map[string]map[string]string{}, profiles: map[string]string{"shared": "plain", "other": "lean"},
	}
	for range 6 {
		r.editDefinition()
	}
	r.addInstance()
	r.addInstance()
	return r
}

func oneOf[T any](r *repository, items []T) T { return items[r.random.IntN(len(items))] }

func anyKey[V any](r *repository, m map[string]V) string {
	return oneOf(r, slices.Sorted(maps.Keys(m)))
}

// edit makes one random change.
func (r *repository) edit() {
	switch n := r.random.IntN(20); {
	case n < 8:
		r.editDefinition()
	case n < 10 || len(r.instances) == 0:
		if len(r.instances) < 3 {
			r.addInstance()
		}
	case n < 15:
		r.editInstance(anyKey(r, r.instances))
	case n < 16:
		delete(r.instances, anyKey(r, r.instances))
	case n < 18:
		old := anyKey(r, r.instances)
		r.instances[r.newName()] = r.instances[old]
		delete(r.instances, old)
	default:
		r.profiles[oneOf(r, []string{"shared", "other"})] = oneOf(r, []string{"plain", "lean", "rich", "rich", ""})
	}
}

func (r *repository) editDefinition() {
	knob := anyKey(r, knobs)
	if r.variants[knob] = r.random.IntN(len(knobs[knob])); knob == "extraField" { // removing it again is a breaking change
		r.variants[knob] = 1
	}
}

func (r *repository) newName() string {
	r.named++
	return fmt.Sprint("app", r.named)
}

func (r *repository) addInstance() {
	name := r.newName()
	r.instances[name] = map[string]string{}
	for range 5 {
		r.editInstance(name)
	}
}

func (r *repository) editInstance(name string) {
	field := anyKey(r, fieldValues)
	value := oneOf(r, fieldValues[field])
	for _, other := range r.instances { // which of two instances gets a claim that both want is a race
		if field == "claim" && value != "" {
			delete(other, field)
		}
	}
	if r.instances[name][field] = value; value == "" {
		delete(r.instances[name], field)
	}
}

// files returns the repository's files by name.
func (r *repository) files() map[string]string {
	files := map[string]string{"0-cache.yaml": r.fill(cacheDefinition)}
	if !r.withoutApp {
		app := appDefinition
		for _, node := range optionalNodes {
			if knobs[node.knob][r.variants[node.knob]] == "true" {
				app += node.text
			}
		}
		files["1-app.yaml"] = r.fill(app)
	}
	for name, text := range r.profiles {
		if text != "" {
			files["2-"+name+".yaml"] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {text: %s}}\n", name, text)
		}
	}
	for name, fields := range r.instances {
		spec := []string{"team: shop"}
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			spec = append(spec, field+": "+fields[field])
		}
		files["3-"+name+".yaml"] = fmt.Sprintf("{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: %s}, spec: {%s}}\n", name, strings.Join(spec, ", "))
	}
	return files
}

func (r *repository) fill(text string) string {
	for knob, texts := range knobs {
		text = strings.ReplaceAll(text, "<"+knob+">", texts[r.variants[knob]])
	}
	return text
}

const cacheDefinition = `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS-cache}
spec:
  schema: {apiVersion: v1, group: $NS.example.com, kind: Cache, spec: {size: integer, wake: integer}}
  resources:
    - id: settings
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}"}, data: {size: "<cacheText>"}}
    - id: disk
      includeWhen: ["${<cacheDiskWhen>}"]
      template:
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: "${schema.metadata.name}"}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

const appDefinition = `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS-app}
spec:
  schema:
    apiVersion: v1
    group: $NS.example.com
    kind: App
    spec:
      team: string
      image: string | default="<defaultImage>"
      replicas: integer | default=1
      storage: boolean | default=<defaultStorage>
      cache: boolean | default=false
      regions: '[]string | default=["home"]'
      profile: string | default="shared"
      claim: string | default=""
      wake: integer
      <extraField>
    status:
      host: ${service.metadata.name}
  resources:
    - id: profile
      externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.spec.profile}"}}
    - id: settings
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}-<settingsName>"}, data: {greeting: "<greeting>", shared: "<shared>"}}
    - id: web
      <webReady>
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${schema.metadata.name}"}
        spec:
          replicas: ${schema.spec.replicas}
          <strategy>
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "${schema.spec.image}", ports: [{name: http, containerPort: <port>}], env: [<env>]}]}
    - id: service
      template: {apiVersion: v1, kind: Service, metadata: {name: "${web.metadata.name}"}, spec: {type: <serviceType>, ports: [{name: http, port: <port>}]}}
    - id: cache
      includeWhen: ["${schema.spec.cache}"]
      template:
        apiVersion: $NS.example.com/v1
        kind: Cache
        metadata: {name: "${schema.metadata.name}-<cacheName>"}
        spec:
          size: <cacheSize>
`

var optionalNodes = []struct{ knob, text string }{
	{"hasSecret", `    - id: credentials
      template: {apiVersion: v1, kind: Secret, metadata: {name: "${schema.metadata.name}"}, stringData: <secretKeys>}
`},
	{"hasDB", `    - id: db
      template:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: "${schema.metadata.name}-db"}
        spec:
          serviceName: <dbService>
          <dbUpdate>
          selector: {matchLabels: {app: db}}
          template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "<dbImage>"}]}}
`},
	{"hasDisk", `    - id: disk
      includeWhen: ["${<diskWhen>}"]
      template:
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: "${schema.spec.claim != '' ? schema.spec.claim : schema.metadata.name + '-data'}"}
        spec: {accessModes: [<diskMode>], resources: {requests: {storage: 1Gi}}}
`},
	{"hasRegions", `    - id: regional
      forEach: [{region: "${schema.spec.regions}"}]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}-${region}"}, data: {text: "<regionText>"}}
`},
}
