package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const failsWithoutItems = "${string(6 / size(schema.spec.items))}"

// A nodeKind is a template with a place for a value, and what can be done with its objects.
type nodeKind struct {
	apiVersion, kind, body string
	// outputs are the strings that another node can read, with %s for the node.
	outputs []string
	// drift is a merge patch by someone else.
	drift string
}

var nodeKinds = []nodeKind{
	{"v1", "ConfigMap", `data: {text: VALUE, fixed: a}`, []string{"%s.data.text", "%s.metadata.uid"}, `data: {text: scribble, extra: kept}`},
	{"v1", "ConfigMap", `data: {text: VALUE}`, []string{"%s.data.text", "%s.data.?fixed.orValue('none')"}, `data: {text: null}`},
	{"v1", "Secret", `stringData: {text: VALUE}`, []string{"%s.metadata.name"}, `stringData: {text: scribble}`},
	{
		"v1", "Service", `spec: {ports: [{port: 80}], selector: {app: VALUE}}`,
		[]string{"%s.spec.clusterIP", "%s.spec.sessionAffinity"}, `spec: {selector: {app: scribble}}`,
	},
	{
		"apps/v1", "Deployment",
		`spec: {replicas: 2, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
		  spec: {containers: [{name: a, image: a, env: [{name: TEXT, value: VALUE}], resources: {limits: {cpu: "0.5"}}}]}}}`,
		[]string{"string(%s.spec.replicas)", "string(%s.metadata.generation)", "string(%s.status.?replicas.orValue(0))"}, `spec: {replicas: 5}`,
	},
	{
		"batch/v1", "Job", `spec: {backoffLimit: 1, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a, args: [VALUE]}]}}}`,
		[]string{"%s.metadata.name"}, `spec: {backoffLimit: 3}`,
	},
	{
		"deps.$NS.example.com/v1", "Gadget", `spec: {text: VALUE, parts: [{name: a}]}`,
		[]string{"%s.spec.mode", "%s.status.id", "%s.?status.id.orValue('none')"}, `spec: {parts: [{name: b}]}`,
	},
}

type randomNode struct {
	nodeKind
	id, name, value string
	// reads is the node that value refers to, if any.
	reads string
	// option is a forEach, an includeWhen, a readyWhen or nothing. It may read the node in gate.
	option, gate string
	// status is the node's field in the instance's status, if it has one.
	status string
}

// A randomRollout is a graph with two instances, and edits both at random.
type randomRollout struct {
	*harness.Sandbox
	random *rand.Rand
	nodes  []randomNode
	serial int
	// guardsCRD leaves out the RGD's consent to breaking changes.
	guardsCRD bool
	subject   harness.Subject
	// last is the cluster after the last run.
	last harness.Snapshot
}

func newRandomRollout(s *harness.Sandbox, seed int) *randomRollout {
	r := &randomRollout{Sandbox: s, random: rand.New(rand.NewPCG(uint64(seed), 0))}
	r.Apply(harness.Fixture(s.T, "gadget-crd.yaml"))
	for range 5 {
		r.addNode()
	}
	return r
}

func pick[T any](r *randomRollout, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *randomRollout) word() string {
	r.serial++
	return fmt.Sprintf("w%d", r.serial)
}

// rewire gives a node a new value, which may read a node before it.
func (r *randomRollout) rewire(i int) {
	n := &r.nodes[i]
	n.reads, n.value = "", pick(r, r.word(), r.word(), "${schema.spec.text}", "${schema.spec.text}", failsWithoutItems)
	if i == 0 || r.random.IntN(3) == 0 {
		return
	}
	source := pick(r, r.nodes[:i]...)
	n.reads, n.value = source.id, "${"+fmt.Sprintf(pick(r, source.outputs...), source.id)+"}"
	if source.isCollection() {
		n.value = "${string(size(" + source.id + "))}"
	}
}

func (r *randomRollout) addNode() {
	n := randomNode{nodeKind: pick(r, nodeKinds...), id: r.word(), name: r.word()}
	n.option = pick(r, "", "", "", `forEach: [{part: "${schema.spec.items}"}]`)
	r.nodes = append(r.nodes, n)
	for _, complete := range []func(int){r.rewire, r.regate, r.report} {
		complete(len(r.nodes) - 1)
	}
}

func (n randomNode) isCollection() bool { return strings.HasPrefix(n.option, "forEach") }

// regate gives a single node a new includeWhen or readyWhen, or none.
func (r *randomRollout) regate(i int) {
	n := &r.nodes[i]
	if n.isCollection() {
		return
	}
	readyWhen := func(test string) string { return `readyWhen: ["${` + n.id + test + `}"]` }
	options := []string{"", "", `includeWhen: ["${schema.spec.enabled}"]`}
	switch n.kind {
	case "Gadget":
		options = append(options, readyWhen(".status.id != ''"))
	case "ConfigMap":
		options = append(options, readyWhen(".data.text != 'x2'"))
	}
	n.option, n.gate = pick(r, options...), ""
	sources := harness.Filter(r.nodes[:i], func(s randomNode) bool { return s.kind == "ConfigMap" && !s.isCollection() })
	if len(sources) > 0 && r.random.IntN(3) == 0 {
		n.gate = pick(r, sources...).id
		n.option = fmt.Sprintf(`includeWhen: ["${%s.data.text != '%s'}"]`, n.gate, pick(r, "x1", "x2"))
	}
}

// report gives a node a new field in the status, or none.
func (r *randomRollout) report(i int) {
	n := &r.nodes[i]
	n.status = pick(r, "", "${"+fmt.Sprintf(pick(r, n.outputs...), n.id)+"}")
	if n.status != "" && n.isCollection() {
		n.status = "${string(size(" + n.id + "))}"
	}
}

func (r *randomRollout) removeNode(i int) {
	id := r.nodes[i].id
	r.nodes = slices.Delete(r.nodes, i, i+1)
	for j, n := range r.nodes {
		if n.reads == id {
			r.rewire(j)
		}
		if n.gate == id {
			r.regate(j)
		}
	}
}

func (r *randomRollout) graph() string {
	var status []string
	for _, n := range r.nodes {
		if n.status != "" {
			status = append(status, fmt.Sprintf("%s: %q", n.id, n.status))
		}
	}
	var statusLine string
	if status != nil { // an apply that empties the mapping would make it null, which kro's CRD refuses
		statusLine = "status: {" + strings.Join(status, ", ") + "}"
	}
	text := fmt.Sprintf(`apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS, annotations: {kro.run/allow-breaking-changes: "%t"}}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: Sample
    spec: {text: string, enabled: boolean, items: "[]string", wake: integer}
    %s
  resources:
`, !r.guardsCRD, statusLine)
	for _, n := range r.nodes {
		name := "${schema.metadata.name}-" + n.name
		if n.isCollection() {
			name += "-${part}"
		}
		body := strings.ReplaceAll(strings.Join(strings.Fields(n.body), " "), "VALUE", `"`+n.value+`"`)
		text += fmt.Sprintf("    - {id: %s, template: {apiVersion: %s, kind: %s, metadata: {name: %q}, %s}, %s}\n", n.id, n.apiVersion, n.kind, name, body, n.option)
	}
	return text
}

func (r *randomRollout) setInstance(name string) {
	r.Apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1alpha1, kind: Sample, metadata: {name: %s}, spec: {text: %s, enabled: %t, items: %s}}`,
		name, pick(r, "x1", "x2"), pick(r, true, true, false), pick(r, "[]", "[a]", "[a, b]", "[b, a, c]")))
}

func (r *randomRollout) editGraph() {
	switch i := r.random.IntN(len(r.nodes)); r.random.IntN(6) {
	case 0:
		r.addNode()
	case 1:
		if len(r.nodes) > 2 {
			r.removeNode(i)
		}
	case 2:
		r.nodes[i].name = r.word()
	case 3:
		r.rewire(i)
	case 4:
		r.regate(i)
	default:
		r.report(i)
	}
}

func (r *randomRollout) edit() {
	switch r.random.IntN(12) {
	case 0, 1, 2, 3, 4, 5:
		r.editGraph()
	case 6, 7:
		r.setInstance(pick(r, "one", "two"))
	case 8:
		r.retire("Sample/two")
	default:
		r.meddle()
	}
}

// retire suspends, resumes or deletes an instance.
func (r *randomRollout) retire(name string) {
	if r.Find(name) == nil {
		return
	}
	if state := pick(r, "suspended", "null", ""); state != "" {
		r.Patch(name, "metadata: {annotations: {kro.run/reconcile: "+state+"}}")
	} else {
		r.Delete(name)
	}
}

// meddle does to a child what a person or a controller might.
func (r *randomRollout) meddle() {
	keys := slices.Sorted(maps.Keys(r.last.Children))
	if len(keys) == 0 {
		return
	}
	key := pick(r, keys...)
	child := r.last.Children[key]
	delete(r.last.Children, key)
	name := child.GetAPIVersion() + " " + key
	switch {
	case child.GetKind() == "Gadget" && r.random.IntN(3) > 0:
		r.Patch(name, "status: {id: "+r.word()+"}", "status")
	case r.random.IntN(3) == 0:
		r.Delete(name)
	case r.random.IntN(4) == 0:
		r.Patch(name, "metadata: {labels: null, managedFields: [{}]}")
	default:
		r.Patch(name, pick(r, harness.Filter(nodeKinds, func(k nodeKind) bool { return k.kind == child.GetKind() })...).drift)
	}
}
