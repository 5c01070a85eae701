package graphtest

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// A row is a case over some files, and what its verdict begins with.
type row struct{ name, files, testCase, want string }

func check(t *testing.T, kroVersion string, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			opts := options(t, r.files, r.testCase)
			opts.KroVersion = kroVersion
			if got := verdict(t, opts); !strings.HasPrefix(got, r.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got:\n%s\nwant:\n%s", got, r.want)
			}
		})
	}
}

func steps(each ...string) string { return "steps: [{" + strings.Join(each, "}, {") + "}]" }

const (
	up      = "given: {web: {status: {availableReplicas: 1}}}"
	running = "{status: {phase: Running}}"

	inventory = "schema.metadata.annotations['applyset.kubernetes.io/contains-group-kinds']"
)

func TestTheLifeOfAnInstance(t *testing.T) {
	rows := []row{
		{"given stays in force", "app", steps(up, "spec: {cpu: '1'}, expect: {state: ready, status: {up: 1}, created: []}", "spec: {size: 2}, expect: {state: waiting}"), "ok"},
		{"given waits for its object", "app", steps("given: {front: {data: {theirs: x}}}, expect: {objects: {front: null}}", up+", expect: {objects: {front: {data: {theirs: x, text: web}}}}"), "ok"},
		{"null takes given back", "app", steps(up, "given: {web: null}, expect: {state: waiting, status: {up: null}, deleted: []}"), "ok"},
		{"given cannot fight the template", "app", steps("given: {web: {spec: {replicas: 5}}}, expect: {state: waiting}"), "steps[0]: given changes spec.replicas of Deployment/web"},
		{"given merges a keyed list", "door", steps("expect: {nodes: {sign: waiting}, objects: {gate: {data: {text: 'false'}}}}",
			"given: {door: {spec: {ports: [{port: 80, nodePort: 30080}]}}}, expect: {objects: {sign: {data: {text: '30080'}}}}"), "ok"},
		{"members by list and by name", "pool", steps("given: {pods: ["+running+"]}, expect: {state: waiting}", "given: {pods: {b: "+running+"}}, expect: {state: ready}",
			"spec: {names: [b, c]}, expect: {state: waiting, created: [Pod/c], deleted: [Pod/a], objects: {pods: {a: null, c: {status: {phase: Pending}}}}}"), "ok"},
		{"given for a misspelt member", "pool", steps("given: {pods: {z: " + running + "}}, expect: {state: waiting}"), "given.pods.z: this entry matches no object"},
		{"references from given", "reader", steps("expect: {nodes: {one: waiting, all: ready}}",
			"given: {one: {stringData: {key: v}}, all: [{}, {}, {metadata: {labels: {pool: b}}}]}, expect: {state: ready, status: {count: 2}, objects: {copy: {data: {text: v}}}}"), "ok"},
		{"references from files", "reader, shared", steps("expect: {state: ready, status: {count: 1}}", "given: {all: {more: {}}}, expect: {status: {count: 2}}",
			"given: {one: null, all: []}, expect: {nodes: {one: waiting}, objects: {all: []}}"), "ok"},
		{"a stand-in is adopted", "app, front", steps(up + ", expect: {created: [Deployment/web, Secret/vault], objects: {front: {data: {theirs: x, text: web}}}}"), "ok"},
		{"nested", "outer, app", "instance: {kind: Outer}, " + steps("expect: {nodes: {inner: waiting, inner.web: waiting}}",
			"given: {inner.web: {status: {availableReplicas: 1}}}, expect: {state: ready, objects: {inner.front: {data: {text: web}}}}", "delete: true, expect: {state: gone}"), "ok"},
		{"an upgrade", "app", steps(up, "files: [renamed], expect: {created: [ConfigMap/back], deleted: [ConfigMap/front]}"), "ok"},
		{"an upgrade in the first step", "app", steps(up + ", files: [renamed], expect: {deleted: [ConfigMap/front]}"), "ok"},
		{"an upgrade that the server refuses", "app", steps(up, "files: [selector], expect: {state: ready}"),
			"state: want ready, got failed\nweb is failed: Deployment/web: its last apply failed: spec.selector: cannot be changed"},
		{"an upgrade that kro refuses", "app", steps("files: [breaking], expect: {state: ready}"), "files: the input is refused: breaking change to the CRD apps.kro.run"},
		{"a refusal that is expected", "app", steps("files: [breaking], refused: breaking, expect: {nodes: {web: waiting}}", "spec: {zone: b}, refused: immutable"), "ok"},
		{"a child that the server refuses", "app", "instance: {spec: {cpu: 100mm}}, " + steps("expect: {state: failed, nodes: {web: failed}, created: [Secret/vault]}"), "ok"},
		{"a teardown in order", "app", steps(up, "given: {front: {metadata: {finalizers: [a/b]}}}, delete: true, expect: {state: deleting, nodes: {front: deleting, web: waiting}}",
			"given: {front: {metadata: {finalizers: null}}}, expect: {state: gone, nodes: {web: gone}, objects: {web: null}}"), "ok"},
		{"what is to be kept", "kept", steps("delete: true, expect: {state: gone, deleted: []}"), "ok"},
		{"suspended", "app", "instance: {metadata: {annotations: {kro.run/reconcile: suspended}}}, " + steps("expect: {state: suspended, created: []}"), "ok"},
		{"its own metadata", "clock", steps(`expect: {state: ready, assert: ["tick.data.text == schema.metadata.resourceVersion", "size(uid.data.text) == 36"]}`), "ok"},
		{"its own Ready condition", "gated", steps("expect: {state: waiting, nodes: {gate: ready}, status: {state: ACTIVE}}", "spec: {open: true}, expect: {state: ready}"), "ok"},
		{"its own Ready condition is the reason", "gated", steps("expect: {state: ready}"), "state: want ready, got waiting\nits RGD sets the condition Ready=False"},
		{"a pruned kind leaves the inventory", "optional", steps(
			`expect: {assert: ["`+inventory+` == 'ConfigMap,Secret'"]}`,
			`spec: {locked: false}, expect: {deleted: [Secret/key], assert: ["`+inventory+` == 'ConfigMap'"]}`), "ok"},
		{"an order from a map", "shuffle", steps("expect: {state: ready}"), "steps[0]: ConfigMap/keys: kro keeps rewriting it"},
		{"no rest", "echo", steps("expect: {state: ready}"), "steps[0]: the instance never converges: Echo/test"},
	}
	check(t, "", rows)
	t.Run("as the newest version", func(t *testing.T) { check(t, dialect.Preferring(nil)[0].Name, rows) })
}

func TestKroVersionsDiffer(t *testing.T) {
	for _, kro := range dialect.All {
		created := map[bool]string{true: "ConfigMap/other"}[kro.GoesOnAfterFailure]
		check(t, kro.Name, []row{{kro.Name, "broken", steps("expect: {state: failed, created: [" + created + "]}"), "ok"}})
	}
}

func TestAGraphThatNestsItselfMeetsALimit(t *testing.T) {
	check(t, "", []row{
		{"deep", "fractal", steps("expect: {state: ready}"), "steps[0]: the instance nests graphs past the limit of 16 levels"},
		{"wide", "fractal", "instance: {spec: {width: 1000}}, " + steps("expect: {state: ready}"), "steps[0]: the case is past the limit of 5000 objects"},
	})
}

func TestEveryExpectationCanFail(t *testing.T) {
	container := func(fields string) string {
		return steps("expect: {objects: {web: {spec: {template: {spec: {containers: [{" + fields + "}]}}}}}}")
	}
	const at = "objects.web.spec.template.spec.containers[0]."
	check(t, "", []row{
		{"state", "app", steps("expect: {state: ready}"), "state: want ready, got waiting\nweb is waiting: Deployment/web: web.status.availableReplicas == web.spec.replicas"},
		{"nodes", "app", steps("expect: {nodes: {front: ready}}"), "nodes.front: want ready, got waiting"},
		{"status", "app", steps(up + ", expect: {status: {up: 2, conditions: [{type: Ready, status: 'True'}]}}"), "status.up: want 2, got 1"},
		{"assert", "app", steps(`expect: {assert: ["web.spec.replicas == 2"]}`), "assert[0]: web.spec.replicas == 2, is 1"},
		{"assert without an object", "app", steps(`expect: {assert: ["front.data.text != 'a'"]}`), "assert[0]: front.data.text != 'a': front has no object"},
		{"assert without an instance", "app", steps(`delete: true, expect: {assert: ["web.spec.replicas == 1"]}`), "assert: the instance has been deleted"},
		{"created", "app", steps("expect: {created: [Secret/vault]}"), "created: want [Secret/vault], got [Deployment/web Secret/vault]"},
		{"deleted", "app", steps("delete: true, expect: {deleted: []}"), "deleted: want [], got [Deployment/web Secret/vault]"},
		{"no object", "app", steps("expect: {objects: {front: {}}}"), "objects.front: there is no such object"},
		{"an object", "app", steps("expect: {objects: {web: null}}"), "objects.web: expected no object, got Deployment/web"},
		{"too few members", "pool", steps("expect: {objects: {pods: [{}, {}, {}]}}"), "objects.pods[2]: no object is left to match this entry"},
		{"equal however spelt", "app", container("resources: {limits: {cpu: 0.5}}, stdin: false, command: [], imagePullPolicy: Always"), "ok"},
		{"items in any order", "app", container("env: [{value: a}, {name: A}]"), "ok"},
		{"each item needs its own", "app", container("env: [{name: A}, {name: A}]"), at + "env[1].name: want A, got B"},
		{"a list of scalars is whole", "app", container("args: [a]"), at + "args: want [a], got [a b]"},
		{"an empty list is empty", "app", container("env: []"), at + "env: want []"},
		{"a number is no text", "app", steps("expect: {objects: {web: {spec: {replicas: '1'}}}}"), "objects.web.spec.replicas: want 1, got 1"},
		{"a failure that is not expected", "app", "instance: {spec: {cpu: 100mm}}, " + steps("expect: {deleted: []}"), "steps[0]: the instance has failed; if that is intended, add state: failed to expect\nweb is failed"},
		{"a failure on the way", "app", steps("spec: {cpu: 100mm}", "spec: {cpu: '1'}, expect: {state: waiting}"), "steps[0]: the instance has failed"},
		{"a failure of a node", "app", "instance: {spec: {cpu: 100mm}}, " + steps("expect: {nodes: {web: failed}}"), "ok"},
		{"a teardown that is held", "app", steps("given: {vault: {metadata: {finalizers: [a/b]}}}, delete: true, expect: {state: gone}"), "state: want gone, got deleting\nvault is deleting"},
		{"an unknown field on purpose", "app", "instance: {spec: {siz: 1}}, refused: unknown field", "ok"},
		{"beside a secret", "job", steps("expect: {objects: {pod: {spec: {containers: [{env: [{name: MODE, value: slow}]}]}}}}"), "objects.pod.spec.containers[0].env[0].value: want slow, got fast"},
		{"a secret among others", "job", steps("expect: {objects: {pod: {spec: {containers: [{env: [{name: KEY, value: hunter2-other}]}]}}}}"), "objects.pod.spec.containers[0].env[0].value: a secret value differs"},
		{"refused", "app", "refused: size", `refused: the input is accepted`},
		{"refused otherwise", "app", "instance: {spec: {size: 0}}, refused: cpu", "refused: the input is refused, but for another reason"},
		{"not to be refused", "app", "instance: {spec: {siz: 1}}, " + steps("expect: {state: ready}"), `instance: the input is refused: unknown field spec.siz; did you mean "size"?`},
		{"snapshot", "app", steps("expect: {snapshot: true}"), "snapshot: the snapshot "},

		{"a secret that is right", "app", steps(`expect: {objects: {vault: {stringData: {key: hunter2-default}}}, assert: ["string(vault.data.key) == schema.spec.password"]}`), "ok"},
		{"a secret that is wrong", "app", steps("expect: {objects: {vault: {stringData: {key: hunter2-other}}}}"), "objects.vault.stringData.key: a secret value differs"},
		{"a secret in a larger value", "app", steps("expect: {objects: {vault: {stringData: null}}}"), "objects.vault.stringData: want <nil>, got map[key:(sensitive)]"},
		{"a secret in an assertion", "app", steps(`expect: {assert: ["schema.spec.password != 'hunter2-default'"]}`), "assert[0]: "},
	})
}

func TestATestThatCouldNotFailIsAMistake(t *testing.T) {
	check(t, "", []row{
		{"no steps", "app", "instance: {}", `mistake: the case "c" expects nothing`},
		{"no expect", "app", steps(up), `mistake: the case "c" expects nothing`},
		{"no expect at the end", "app", steps("expect: {state: waiting}", up), `mistake: the last step of "c" expects nothing`},
		{"refused with a space", "app", "instance: {spec: {size: 0}}, refused: ' '", "mistake: refused: should match"},
		{"refused for a slip", "app", "instance: {spec: {sizes: 0}}, refused: size", "mistake: unknown field spec.sizes, so it is refused whatever its value"},
		{"an edit refused for a slip", "app", steps("spec: {zones: b}, refused: zone"), "mistake: unknown field spec.zones, so it is refused"},
		{"an assertion of a constant", "app", steps(`expect: {assert: ["[1].all(i, i == 1)"]}`), "mistake: assert: it reads neither schema nor a node"},
		{"an upgrade of another graph", "app", steps("files: [kept], expect: {deleted: []}"), "mistake: kept replaces no earlier RGD"},
		{"an empty expect", "app", steps("expect: {nodes: {}, status: {}, assert: [], snapshot: false}"), "mistake: expect checks nothing"},
		{"a null", "app", steps("expect: {state: null, created: []}"), "mistake: expect.state: must be of type string"},
		{"a misspelt key", "app", steps("expect: {state: ready, asert: []}"), `mistake: unknown field expect.asert did you mean "assert"?`},
		{"a misspelt state", "app", steps("expect: {state: Ready}"), `mistake: expect.state: must be one of "ready"`},
		{"a misspelt node", "app", steps("expect: {objects: {wep: null}}"), `mistake: app has no node "wep" did you mean "web"?`},
		{"a misspelt nested node", "outer, app", "instance: {kind: Outer}, " + steps("expect: {nodes: {inner.wep: gone}}"), `mistake: outer has no node "inner.wep" did you mean "inner.web"?`},
		{"a misspelt absence", "app", steps("expect: {objects: {web: {spec: {pasued: null}}}}"), "mistake: unknown field spec.pasued, so this check passes whatever the RGD does"},
		{"a misspelt absent status", "app", steps("expect: {status: {upp: null}}"), "mistake: unknown field status.upp, so this check passes whatever the RGD does"},
		{"a misspelt given", "app", steps("given: {web: {status: {availableReplica: 1}}}, expect: {state: waiting}"), "mistake: given web: unknown field status.availableReplica"},
		{"a collection as one object", "pool", steps("given: {pods: " + running + "}, expect: {state: ready}"), "mistake: given pods: unknown field phase pods is a collection"},
		{"an assertion that is none", "app", steps(`expect: {assert: ["web.spec.replicas"]}`), "mistake: assert: it is int, want a bool"},
		{"an assertion of nothing", "app", steps(`expect: {assert: ["wep.spec.replicas == 1"]}`), `mistake: assert: unknown identifier "wep"`},
		{"refused with steps", "app", "refused: a, " + steps("expect: {state: ready}"), "mistake: a case that expects its instance to be refused cannot have steps"},
		{"nothing to refuse", "app", steps("refused: a"), "mistake: refused needs a spec or files"},
		{"several graphs", "outer, app", steps("expect: {state: ready}"), "mistake: files lists several RGDs"},
		{"no file", "absent", steps("expect: {state: ready}"), "mistake: there is no file absent"},
		{"no graph", "shared", steps("expect: {state: ready}"), "mistake: nothing usable"},
		{"one name twice", "app", "refused: a}, {name: c, refused: b", "mistake: this name clashes"},
	})
}

func TestASnapshotRepeatsAndHoldsNoSecret(t *testing.T) {
	var written []string
	for range 2 {
		for _, graph := range []string{"app", "clock"} {
			opts := options(t, graph, steps("expect: {snapshot: true}"))
			opts.ShowSecrets = true
			opts.Update = func(_ string, objects []*unstructured.Unstructured) error {
				text := ""
				for _, o := range objects {
					text += fmt.Sprintln(o.Object)
				}
				written = append(written, text)
				return nil
			}
			verdict(t, opts)
		}
	}
	if len(written) != 4 || written[0] != written[2] || written[1] != written[3] || !strings.Contains(written[0], "key:"+api.Masked) {
		t.Errorf("wrote:\n%s", strings.Join(written, "\n"))
	}
}

func TestAStepThatFailsWritesNoSnapshot(t *testing.T) {
	opts := options(t, "broken", steps("expect: {snapshot: true}"))
	opts.Update = func(path string, _ []*unstructured.Unstructured) error { return fmt.Errorf("%s was written", path) }
	if got := verdict(t, opts); !strings.HasPrefix(got, "steps[0]: the instance has failed") {
		t.Errorf("got %s", got)
	}
}
