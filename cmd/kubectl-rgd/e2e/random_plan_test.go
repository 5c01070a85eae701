package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd/internal/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

var planSeeds = flag.Int("plan-seeds", 8, "how many random graphs TestRandomPlansComeTrue tries")

const (
	runsPerSeed       = 5
	failsWithoutItems = "${string(6 / size(schema.spec.items))}"
)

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
	// option is a forEach, an includeWhen, a readyWhen or nothing.
	option string
}

// A randomRollout is a graph with two instances, and edits both at random.
type randomRollout struct {
	*harness.Sandbox
	random  *rand.Rand
	nodes   []randomNode
	serial  int
	subject harness.Subject
	// last is the cluster after the last run.
	last harness.Snapshot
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
	if strings.HasPrefix(source.option, "forEach") {
		n.value = "${string(size(" + source.id + "))}"
	}
}

func (r *randomRollout) addNode() {
	n := randomNode{nodeKind: pick(r, nodeKinds...), id: r.word(), name: r.word()}
	n.option = pick(r, "", "", `forEach: [{part: "${schema.spec.items}"}]`, `includeWhen: ["${schema.spec.enabled}"]`)
	if n.kind == "Gadget" && r.random.IntN(3) == 0 {
		n.option = fmt.Sprintf(`readyWhen: ["${%s.status.id != ''}"]`, n.id)
	}
	r.nodes = append(r.nodes, n)
	r.rewire(len(r.nodes) - 1)
}

func (r *randomRollout) removeNode(i int) {
	id := r.nodes[i].id
	r.nodes = slices.Delete(r.nodes, i, i+1)
	for j, n := range r.nodes {
		if n.reads == id {
			r.rewire(j)
		}
	}
}

func (r *randomRollout) graph() string {
	text := `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS}
spec:
  schema: {apiVersion: v1alpha1, group: $NS.example.com, kind: Sample, spec: {text: string, enabled: boolean, items: "[]string"}}
  resources:
`
	for _, n := range r.nodes {
		name := "${schema.metadata.name}-" + n.name
		if strings.HasPrefix(n.option, "forEach") {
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

func (r *randomRollout) edit() {
	switch i := r.random.IntN(len(r.nodes)); r.random.IntN(10) {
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
	case 4, 5:
		r.setInstance(pick(r, "one", "two"))
	case 6:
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

// wantLocalVerdictsTrue applies, as a dry run, each child of one instance that diff --local has nothing to say of.
func (r *randomRollout) wantLocalVerdictsTrue() {
	mentioned := map[string]bool{}
	for _, instance := range harness.PlanOf(r.Run("diff", "--local", "-o", "json", "-f", "graph.yaml")).Instances {
		for _, p := range instance.Objects {
			mentioned[harness.KeyOf(p.Object)] = true
		}
	}
	rendered := r.WithStdin(harness.JSON(r.last.Instances["Sample/"+r.NS+"/one"])).Run("render", "-f", "graph.yaml", "-f", "-")
	if rendered.Code == 2 {
		r.T.Fatal(rendered)
	}
	for _, child := range harness.ParseObjects(r.T, rendered.Stdout) {
		ref := reconcile.ObjectRef{APIVersion: child.GetAPIVersion(), Kind: child.GetKind(), Namespace: r.NS, Name: child.GetName()}
		live := r.last.Children[harness.KeyOf(ref)]
		if live == nil || mentioned[harness.KeyOf(ref)] || strings.Contains(harness.JSON(child), reconcile.KnownAfterApply) {
			continue
		}
		child.SetLabels(live.GetLabels())
		child.SetAnnotations(live.GetAnnotations())
		reply, err := r.Cluster.ClientFor(r.T, ref).Apply(r.T.Context(), ref.Name, child,
			metav1.ApplyOptions{FieldManager: "kro.run/applyset", Force: true, DryRun: []string{metav1.DryRunAll}})
		harness.Check(r.T, err)
		if paths := harness.ChangedPaths(live, reply); len(paths) > 0 {
			r.T.Errorf("%s is in sync by the local comparison, but an apply changes %v", harness.KeyOf(ref), paths)
		}
	}
}

func TestRandomPlansComeTrue(t *testing.T) {
	t.Parallel()
	for seed := range *planSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := &randomRollout{Sandbox: harness.NewSandbox(t), random: rand.New(rand.NewPCG(uint64(seed), 0))}
			r.Apply(planFixture(t, "gadget-crd.yaml"))
			for range 5 {
				r.addNode()
			}
			r.Write("graph.yaml", r.graph())
			r.Exits(0, "reconcile", "--once", "-f", "graph.yaml")
			r.setInstance("one")
			r.setInstance("two")
			for step := range runsPerSeed {
				r.Write("graph.yaml", r.graph())
				r.subject = r.subject.With(harness.ParseObjects(t, r.Expand(r.graph())))
				var run harness.Result
				if run, r.last = r.ReconcileAsPlanned(r.subject, "-f", "graph.yaml"); t.Failed() || run.Code == 2 {
					t.Fatalf("at step %d, with:\n%s\n%s", step, r.graph(), run)
				}
				if step == runsPerSeed-1 {
					r.wantLocalVerdictsTrue()
					break
				}
				for range 1 + r.random.IntN(4) {
					r.edit()
				}
			}
		})
	}
}
