package plan

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// shopFiles is a graph, one nested in it, an instance, and a stand-in for its Deployment.
const shopFiles = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shop}
spec:
  schema:
    apiVersion: v1alpha1
    kind: Shop
    spec: {tills: "integer | default=2", theme: string, token: "string | default=hunter22"}
    status: {title: "${settings.data.title}", ip: "${front.spec.clusterIP}", hint: "${schema.spec.token.substring(2) + key.metadata.name}"}
  resources:
    - {id: settings, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {title: Shop, sale: "on"}}}
    - {id: key, template: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: "${schema.spec.token}"}}}
    - {id: db, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: db}}}
    - {id: banner, includeWhen: ["${settings.data.sale == 'on'}"], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: banner}}}
    - id: web
      readyWhen: ["${web.status.availableReplicas == web.spec.replicas}"]
      template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
        template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}
    - {id: front, template: {apiVersion: v1, kind: Service, metadata: {name: "${web.metadata.name}-front"}, spec: {ports: [{port: 80}]}}}
    - {id: note, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {ip: "${front.spec.clusterIP}"}}}
    - {id: queue, readyWhen: ["${queue.status.state == 'ACTIVE'}"], template: {apiVersion: kro.run/v1alpha1, kind: Queue, metadata: {name: q}, spec: {size: 1}}}
---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: queue}
spec:
  schema: {apiVersion: v1alpha1, kind: Queue, spec: {size: "integer | minimum=1"}}
  resources:
    - id: broker
      readyWhen: ["${broker.data.up == 'yes'}"]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "broker-${string(schema.spec.size)}"}, data: {up: "yes"}}
---
{apiVersion: kro.run/v1alpha1, kind: Shop, metadata: {name: a}, spec: {}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, status: {availableReplicas: 2}}
`

const dbNode = "    - {id: db, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: db}}}\n"

func documents(t *testing.T, text string) (all []api.Document) {
	t.Helper()
	for part := range strings.SplitSeq(text, "\n---\n") {
		parsed := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(part), parsed); err != nil {
			t.Fatal(err)
		}
		all = append(all, api.Document{Object: parsed})
	}
	return all
}

// edited replaces the first of each pair by the second, and fails if there is none.
func edited(t *testing.T, text string, pairs []string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("no %q to replace", pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

// outline has a line for each entry and each status.
func outline(plan *api.Plan) (lines []string) {
	for _, o := range plan.Entries() {
		line := fmt.Sprint(o.Action, " ", o.Object)
		if o.HeldBy != "" {
			line += " held by " + o.HeldBy
		}
		if o.Kro != nil {
			line += ", kro: " + string(o.Kro.Action)
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	for _, p := range plan.Instances {
		if s := p.Status; s != nil {
			line := fmt.Sprint(p.Kind, " ", s.From, " -> ", s.To)
			for _, c := range s.Changes {
				line += fmt.Sprint(", ", c.Path, ": ", c.Live, " -> ", c.Desired)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func TestWhatAnEditDoes(t *testing.T) {
	const crd, unknown = "CustomResourceDefinition/shops.kro.run", api.KnownAfterApply
	orphaned := []string{"metadata: {name: db}", "metadata: {name: db, annotations: {kro.run/deletion-policy: Orphaned}}"}
	for name, c := range map[string]struct {
		// before is applied to both sides, and edit to the new one.
		before, edit []string
		kroVersion   string
		causes       []api.Cause
		want         []string
		unchecked    string
	}{
		"nothing": {},
		"a status field": {
			edit: []string{"${settings.data.title}", "${settings.data.sale}"},
			want: []string{"Shop ready -> ready, status.title: Shop -> on"},
		},
		"a status field that only a server fills": {
			edit: []string{`ip: "${front`, `ip: "tcp://${front`},
			want: []string{"Shop ready -> ready, status.ip: " + unknown + " -> " + unknown},
		},
		"a status field that was secret": {
			edit: []string{"schema.spec.token.substring(2) + key.metadata.name", "key.metadata.name"},
			want: []string{"Shop ready -> ready, status.hint: (sensitive) -> (sensitive)"},
		},
		"a status field that fails": {
			edit: []string{"${settings.data.title}", "${string(int(settings.data.title))}"},
			want: []string{"fail Shop/a", "Shop ready -> failed"},
		},
		"a readyWhen that cannot hold": {
			edit: []string{"== web.spec.replicas", "> web.spec.replicas"},
			want: []string{"Shop ready -> waiting, status.ip: " + unknown + " -> <nil>"},
		},
		"a rollout's wait": {
			edit: []string{"{replicas: 2,", "{replicas: 3,"},
			want: []string{"update Deployment/web", "Shop ready -> unknown"},
		},
		"a readyWhen that cannot hold, behind a rollout's wait": {
			edit: []string{"{replicas: 2,", "{replicas: 3,", "{id: front,", `{id: front, readyWhen: ["${front.metadata.name == ''}"],`},
			want: []string{"update Deployment/web", "Shop ready -> waiting, status.ip: " + unknown + " -> <nil>"},
		},
		"its own Ready condition": {
			before: []string{"status: {title:", `status: {conditions: ["${runtime.newCondition({type: 'Ready', status: settings.data.title == 'Shop' ? 'True' : 'False', reason: 'Title', message: ''})}"], title:`},
			edit:   []string{"== 'Shop' ?", "== 'Mall' ?"},
			want:   []string{"Shop ready -> waiting, status.conditions[0].status: True -> False"},
		},
		"a nested graph's readyWhen": {
			edit:   []string{"== 'yes'", "== 'no'"},
			causes: []api.Cause{api.CauseDefinition},
			want:   []string{"Shop ready -> waiting", "Queue ready -> waiting"},
		},
		"a nested delete has its parent's cause": {
			edit:   []string{"{size: 1}", "{size: 2}"},
			causes: []api.Cause{api.CauseDefinition},
			want:   []string{"update Queue/q", "create ConfigMap/broker-2", "delete ConfigMap/broker-1"},
		},
		"and no other": {edit: []string{"{size: 1}", "{size: 2}"}, causes: []api.Cause{api.CauseInstance}},
		"a nested spec that is refused": {
			edit: []string{"{size: 1}", "{size: 0}"},
			want: []string{"fail Queue/q", "Shop ready -> failed"},
		},
		"an immutable field": {
			edit: []string{"matchLabels: {app: web}", "matchLabels: {app: shop}", "labels: {app: web}", "labels: {app: shop}"},
			want: []string{"fail Deployment/web", "Shop ready -> failed"},
		},
		"an invalid field": {
			edit: []string{"{name: db}", `{name: db, labels: {a: "not a label"}}`},
			want: []string{"fail ConfigMap/db", "Shop ready -> failed"},
		},
		"a nested graph drops a defaulted field while its instance changes": {
			before: []string{`size: "integer | minimum=1"`, `size: "integer | minimum=1", tier: "string | default=basic"`},
			edit: []string{
				`, tier: "string | default=basic"`, "", "{size: 1}", "{size: 2}",
				"metadata: {name: queue}", `metadata: {name: queue, annotations: {kro.run/allow-breaking-changes: "true"}}`,
			},
			want: []string{"update CustomResourceDefinition/queues.kro.run", "update Queue/q", "create ConfigMap/broker-2", "delete ConfigMap/broker-1"},
		},
		"a new address for a dependent": {
			edit: []string{"}-front", "}-door"},
			want: []string{"create Service/web-door", "update ConfigMap/note", "delete Service/web-front", "Shop ready -> ready, status.ip: " + unknown + " -> " + unknown},
		},
		"a dropped node": {edit: []string{dbNode, ""}, want: []string{"delete ConfigMap/db"}},
		"a dropped node whose name only a server knows": {
			before: []string{"{name: note}", `{name: "n-${front.metadata.uid}"}`},
			edit:   []string{"{id: note,", `{id: note, includeWhen: ["${false}"],`},
			want:   []string{"delete ConfigMap"},
		},
		"a dropped node and field": {
			edit: []string{dbNode, "", " theme: string,", ""},
			want: []string{"fail " + crd, "delete ConfigMap/db, kro: delete"},
		},
		"a default that the refused CRD does not give": {
			edit: []string{"theme: string", `keep: "boolean | default=true"`, "{id: db,", `{id: db, includeWhen: ["${schema.spec.?keep.orValue(false)}"],`},
			want: []string{"fail " + crd, "delete ConfigMap/db, kro: delete"},
		},
		"a template that becomes a reference": {
			edit: []string{"{id: db, template:", "{id: db, externalRef:"},
			want: []string{"delete ConfigMap/db, kro: delete", "Shop ready -> waiting"},
		},
		"a kept child":                  {before: orphaned, edit: []string{"{id: db,", `{id: db, includeWhen: ["${false}"],`}, want: []string{"delete ConfigMap/db, kro: delete"}},
		"a kept child, with kro's gate": {before: orphaned, edit: []string{"{id: db,", `{id: db, includeWhen: ["${false}"],`}, kroVersion: "0.10", want: []string{"release ConfigMap/db"}},
		"a prune before a rollout's wait": {
			edit: []string{dbNode, "", "{replicas: 2,", "{replicas: 3,"},
			want: []string{"update Deployment/web", "delete ConfigMap/db, kro: delete", "Shop ready -> unknown"},
		},
		"which the later version holds": {
			edit: []string{dbNode, "", "{replicas: 2,", "{replicas: 3,"}, kroVersion: "0.10",
			want: []string{"update Deployment/web", "delete ConfigMap/db held by web", "Shop ready -> unknown"},
		},
		"an includeWhen that reads an unready node": {
			edit: []string{"== web.spec.replicas", "> web.spec.replicas", "{id: db,", `{id: db, includeWhen: ["${web.spec.replicas > 5}"],`},
			want: []string{"delete ConfigMap/db held by web", "Shop ready -> waiting, status.ip: " + unknown + " -> <nil>"},
		},
		"an includeWhen that repeats a readyWhen": {
			edit: []string{`sale: "on"`, `sale: "off"`, "{id: settings,", `{id: settings, readyWhen: ["${settings.data.sale == 'on'}"],`},
			want: []string{"update ConfigMap/settings", "delete ConfigMap/banner, kro: delete", "Shop ready -> waiting"},
		},
		"two nodes for one object, beside a change": {
			edit: []string{dbNode, dbNode + strings.Replace(dbNode, "id: db", "id: twin", 1), "{name: key}", "{name: key, labels: {a: b}}"},
			want: []string{"update Secret/key held by kro, kro: none", "fail ConfigMap/db", "Shop ready -> failed"},
		},
		"which the later version finds before any write": {
			edit: []string{dbNode, dbNode + strings.Replace(dbNode, "id: db", "id: twin", 1), "{name: key}", "{name: key, labels: {a: b}}"}, kroVersion: "0.10",
			want: []string{"update Secret/key held by kro, kro: none", "fail ConfigMap/db", "Shop ready -> failed"},
		},
		"unless one of them has a dependency": {
			edit: []string{dbNode, dbNode + strings.NewReplacer("id: db", "id: twin", "}}}", `}, data: {a: "${settings.data.title}"}}}`).Replace(dbNode),
				"{name: key}", "{name: key, labels: {a: b}}"}, kroVersion: "0.10",
			want: []string{"update Secret/key", "fail ConfigMap/db", "Shop ready -> failed"},
		},
		"another name for the RGD": {edit: []string{"{name: shop}", "{name: mall}"}, want: []string{"fail ResourceGraphDefinition/mall, kro: fail"}},
		"a prune by a sibling's old value": {
			edit: []string{`sale: "on"`, `sale: "yes"`, "== 'on'", "== 'yes'"},
			want: []string{"update ConfigMap/settings", "delete ConfigMap/banner, kro: delete"},
		},
		"a live value that breaks an expression": {
			edit: []string{`sale: "on"`, `sale: "1"`, "settings.data.sale == 'on'", "int(settings.data.sale) == 1"},
			want: []string{"fail ConfigMap/settings, kro: fail", "Shop ready -> failed"},
		},
		"nodes before a broken one": {
			edit: []string{dbNode, dbNode + `    - {id: first, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}}
    - {id: second, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${first.metadata.name}-2"}, data: {a: "${string(1 / (schema.spec.tills - 2))}"}}}` + "\n"},
			want: []string{"create ConfigMap/first, kro: create", "fail ConfigMap", "Shop ready -> failed"},
		},
		"what this version refuses": {
			edit: []string{"kind: Shop\n", "kind: Shop\n    shortNames: [sh]\n"},
			want: []string{"fail ResourceGraphDefinition/shop, kro: fail", crd + ", kro: none"},
		},
		"a feature gate": {
			edit:      []string{"{title: Shop,", `{title: Shop, theme: "${has(schema.spec.theme) ? schema.spec.theme : omit()}",`},
			unchecked: "CELOmitFunction",
		},
		"a failure that was there": {
			before: []string{"{title: Shop,", `{title: Shop, share: "${string(1 / (schema.spec.tills - 2))}",`},
			edit:   []string{"{name: db}", "{name: db, labels: {a: b}}"},
			causes: []api.Cause{api.CauseDefinition},
			want:   []string{"update ConfigMap/db held by settings"},
		},
		"a failure that is new": {
			edit:   []string{"{name: db}", `{name: db, labels: {a: "${string(1 / (schema.spec.tills - 2))}"}}`},
			causes: []api.Cause{api.CauseDefinition},
			want:   []string{"fail ConfigMap", "Shop ready -> failed, status.ip: " + unknown + " -> <nil>"},
		},
		"a second node for one object is new": {
			edit:   []string{dbNode, dbNode + strings.Replace(dbNode, "id: db", "id: twin", 1)},
			causes: []api.Cause{api.CauseDefinition},
			want:   []string{"fail ConfigMap/db", "Shop ready -> failed"},
		},
		"an edited instance": {edit: []string{"spec: {}", "spec: {theme: dark}"}, want: []string{"update Shop/a"}},
		"a suspended one": {
			before: []string{"{name: a}", "{name: a, annotations: {kro.run/reconcile: suspended}}"},
			edit:   []string{dbNode, "", "{size: 1}", "{size: 2}"},
			want: []string{
				"update Queue/q held by suspension", "delete ConfigMap/db held by suspension",
				"create ConfigMap/broker-2 held by suspension", "delete ConfigMap/broker-1 held by suspension",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			before := edited(t, shopFiles, c.before)
			opts := api.DiffOptions{Causes: c.causes, Options: api.Options{Documents: documents(t, edited(t, before, c.edit)), KroVersion: c.kroVersion}}
			opts.Base = &api.Base{Documents: documents(t, before)}
			plan, err := BuildOffline(t.Context(), opts)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, outline(plan)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if !strings.Contains(strings.Join(plan.Unchecked, "\n"), c.unchecked) {
				t.Errorf("%q is not in %q", c.unchecked, plan.Unchecked)
			}
		})
	}
}

func TestWhatWasSecretBeforeAnEditStaysSo(t *testing.T) {
	const dsn = `{title: Shop, dsn: "u:${schema.spec.token}@h",`
	before := edited(t, shopFiles, []string{"{title: Shop,", dsn})
	after := edited(t, before, []string{
		`stringData: {token: "${schema.spec.token}"}`, "type: Opaque",
		"{id: settings,", `{id: settings, readyWhen: ["${settings.data.dsn == ''}"],`,
		"spec: {}", "spec: {token: hunter33}",
	})
	for _, showSecrets := range []bool{false, true} {
		opts := api.DiffOptions{Explain: true, Options: api.Options{Documents: documents(t, after), ShowSecrets: showSecrets}}
		opts.Base = &api.Base{Documents: documents(t, before)}
		plan, err := BuildOffline(t.Context(), opts)
		if err != nil {
			t.Fatal(err)
		}
		text, err := json.Marshal(plan)
		if err != nil || strings.Contains(string(text), "nter") != showSecrets || !plan.Instances[0].Status.TurnsUnready() {
			t.Errorf("with showSecrets %t: %s, %v", showSecrets, text, err)
		}
	}
}
