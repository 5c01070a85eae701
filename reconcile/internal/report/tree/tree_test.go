package tree

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/memcluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// describe returns an instance's state, the states of its nodes, and its root cause.
func describe(ctx context.Context, instance assess.Instance, nested func(context.Context, *unstructured.Unstructured) (assess.Instance, bool)) string {
	seen := newEvidence()
	got := (&forestBuilder{instance: nested}).buildLive(ctx, instance, seen, 0)
	var nodes []string
	for _, node := range got.Nodes {
		nodes = append(nodes, node.ID+"="+string(node.State))
	}
	line := fmt.Sprint(got.State, " ", nodes)
	if got.State == api.StateReady {
		return line
	}
	return line + " " + seen.causeOf(got).text
}

func TestStateAndCauseOfAnInstance(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*assesstest.Scene)
		want   string
	}{
		"ready": {
			func(*assesstest.Scene) {},
			"ready [settings=ready banner=excluded web=ready front=ready]",
		},
		"waiting": {
			func(s *assesstest.Scene) { s.Set("web", "data.ready", "no") },
			`waiting [settings=ready banner=excluded web=waiting front=waiting] web: web.data.ready == 'yes', is "no"`,
		},
		"failed": {
			func(s *assesstest.Scene) { s.Set("shop", "spec.tills", int64(0)) },
			"failed [settings=ready banner=excluded web=ready front=failed] front: data.load: division by zero (schema.spec.tills is 0)",
		},
		"drifted": {
			func(s *assesstest.Scene) {
				s.Set("settings", "data.title", "Mall")
				s.Set("settings", "metadata.managedFields", []any{map[string]any{
					"manager": "kubectl-edit", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1",
					"fieldsV1": map[string]any{"f:data": map[string]any{"f:title": map[string]any{}}},
				}})
			},
			"drifted [settings=drifted banner=excluded web=ready front=ready] settings: data.title was changed by kubectl-edit",
		},
		"a child is missing": {
			func(s *assesstest.Scene) { delete(s.Live, "front") },
			"waiting [settings=ready banner=excluded web=ready front=waiting] front: it does not exist",
		},
		"suspended": {
			func(s *assesstest.Scene) { s.Suspend() },
			"suspended [settings=ready banner=excluded web=ready front=ready] suspended by the annotation kro.run/reconcile",
		},
		"being deleted": {
			func(s *assesstest.Scene) { s.Terminate("shop"); s.Terminate("front") },
			"deleting [settings=waiting web=waiting front=deleting] ConfigMap/front: being deleted, held by the finalizer example.com/hold",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := assesstest.Converged(t)
			c.change(s)
			s.StoreStatus()
			noNesting := func(context.Context, *unstructured.Unstructured) (assess.Instance, bool) {
				return assess.Instance{}, false
			}
			if got := describe(t.Context(), s.Assess(assesstest.TreeView).Instance, noNesting); !strings.HasPrefix(got, c.want) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// A Site nests a Queue, whose broker is ready when it is up, and whose own Ready condition is False until it is open.
const (
	siteRGD = `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: site}, spec: {
		schema: {apiVersion: v1, kind: Site, spec: {up: "string | default=up", open: "boolean | default=true"}},
		resources: [{id: queue, template: {apiVersion: kro.run/v1, kind: Queue, metadata: {name: jobs},
			spec: {up: "${schema.spec.up}", open: "${schema.spec.open}"}}}]}}`
	queueRGD = `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: queue}, spec: {
		schema: {apiVersion: v1, kind: Queue, spec: {up: "string | default=up", open: "boolean | default=true"}, status: {conditions: [
			"${runtime.newCondition({type: 'Ready', status: broker.data.open == 'true' ? 'True' : 'False', reason: 'Open', message: ''})}"]}},
		resources: [{id: broker, readyWhen: ["${broker.data.state == 'up'}"], template: {apiVersion: v1, kind: ConfigMap,
			metadata: {name: broker}, data: {state: "${schema.spec.up}", open: "${string(schema.spec.open)}"}}}]}}`
)

func TestStateAndCauseInAnInMemoryCluster(t *testing.T) {
	fixture, err := offline.NewFixture(t.Context(), api.Options{Documents: rgdtest.Documents(t, siteRGD, queueRGD)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, kind, spec, want string }{
		{"its own Ready condition is True", "Queue", "", "ready [broker=ready]"},
		{"its own Ready condition is False", "Queue", "open: false", "waiting [broker=ready] its RGD sets the condition Ready=False"},
		{"a nested instance is ready", "Site", "", "ready [queue=ready]"},
		{"a nested instance waits for its child", "Site", "up: down", `waiting [queue=waiting] queue: Queue/jobs: broker: broker.data.state == 'up', is "down"`},
		{"a nested instance's own Ready condition is False", "Site", "open: false", "waiting [queue=waiting] queue: Queue/jobs: its RGD sets the condition Ready=False"},
	} {
		t.Run(c.name, func(t *testing.T) {
			instance := rgdtest.Parse(t, "{apiVersion: kro.run/v1, kind: "+c.kind+", metadata: {name: a, namespace: default}, spec: {"+c.spec+"}}")
			cluster, refusals := memcluster.New(fixture, api.Document{Object: instance})
			if len(refusals) > 0 {
				t.Fatal(refusals)
			}
			if err := cluster.RunToFixpoint(t.Context()); err != nil {
				t.Fatal(err)
			}
			root, _ := cluster.Root()
			got := describe(t.Context(), root, func(_ context.Context, live *unstructured.Unstructured) (assess.Instance, bool) {
				return cluster.Instance(object.KeyOf(live))
			})
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestUnhealthyInstancesAreGroupedByCauseWorstFirst(t *testing.T) {
	summary := func(graph, name string, state api.State, groupKey string) instanceSummary {
		return instanceSummary{
			key: object.Key{Namespace: "prod", Name: name}, causes: []cause{{state: state, groupKey: groupKey}},
			health: api.Unhealthy{Graph: graph, Instance: name, State: state},
		}
	}
	for name, c := range map[string]struct {
		summaries []instanceSummary
		// want has the group and the name of each instance.
		want []string
	}{
		"ready and suspended instances are healthy": {
			summaries: []instanceSummary{summary("shop", "a", api.StateReady, ""), summary("shop", "b", api.StateSuspended, "")},
		},
		"the worst state comes first, and each state has its own group": {
			summaries: []instanceSummary{
				summary("shop", "a", api.StateDrifted, "web"), summary("shop", "b", api.StateWaiting, "web"),
				summary("shop", "c", api.StateFailed, "web"), summary("shop", "d", api.StateDeleting, "web"),
			},
			want: []string{"1 c", "2 d", "3 b", "4 a"},
		},
		"instances with one cause are adjacent": {
			summaries: []instanceSummary{
				summary("shop", "a", api.StateWaiting, "web"), summary("shop", "b", api.StateWaiting, "db"), summary("shop", "c", api.StateWaiting, "web"),
			},
			want: []string{"1 a", "1 c", "2 b"},
		},
		"graphs do not share a group": {
			summaries: []instanceSummary{summary("shop", "a", api.StateWaiting, "web"), summary("blog", "b", api.StateWaiting, "web")},
			want:      []string{"1 a", "2 b"},
		},
		"an instance's own name is ignored": {
			summaries: []instanceSummary{summary("shop", "a", api.StateFailed, "no Secret a-key"), summary("shop", "b", api.StateFailed, "no Secret b-key")},
			want:      []string{"1 a", "1 b"},
		},
		"a name may be a word of the cause": {
			summaries: []instanceSummary{summary("shop", "a", api.StateFailed, "web: failed"), summary("shop", "web", api.StateFailed, "web: failed")},
			want:      []string{"1 a", "1 web"},
		},
	} {
		var got []string
		for _, instance := range unhealthy(c.summaries) {
			got = append(got, fmt.Sprint(instance.Group, " ", instance.Instance))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
