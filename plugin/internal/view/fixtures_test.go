package view

import (
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func ref(kind, name string) api.ObjectRef {
	return api.ObjectRef{APIVersion: "v1", Kind: kind, Namespace: "default", Name: name}
}

func scaled() api.Change {
	return api.Change{Path: "spec.replicas", Live: int64(5), Desired: int64(2), Manager: "kubectl", Subresource: "scale", Cause: api.CauseDrift}
}

func sampleEvents() []api.Event {
	const shop = "default/shop"
	web := ref("Deployment", "shop")
	events := []api.Event{
		{Type: api.EventGraph, Graph: "storefront", Message: "loaded"},
		{Type: api.EventWatch, Resource: "deployments.apps", Message: "namespace default"},
		{Type: api.EventCreate, Instance: shop, Node: "settings", Object: ref("ConfigMap", "shop-settings")},
		{Type: api.EventCreate, Instance: shop, Object: api.ObjectRef{Kind: "Role", Namespace: "ops", Name: "shop"}, Pending: true},
		{Type: api.EventWait, Instance: shop, Node: "web", Object: web, Message: "web.status.availableReplicas == 2, is 0"},
		{Type: api.EventDrift, Instance: shop, Object: web, Changes: []api.Change{scaled()}, Pending: true},
		{Type: api.EventUpdate, Instance: shop, Object: web, Pending: true, Changes: []api.Change{
			{Path: "a", Desired: "1"}, {Path: "b", Live: false, Desired: api.KnownAfterApply},
			{Path: "c", Live: "x", Desired: "", Unverified: true}, {Path: "d"}, {Path: "e"},
		}},
		{Type: api.EventRequeue, Instance: shop, Message: "retry 3 in 2s", Count: 12},
		{Type: api.EventDelete, Instance: shop, Object: ref("ConfigMap", "a-name-that-is-far-too-long-for-any-column-to-hold"), Message: "pruned"},
		{Type: api.EventConnection, Message: "lost"},
		{Type: api.EventReady, Instance: "日本語のお店/shop", Message: "6 resources in 2.9s"},
	}
	for i := range events {
		events[i].Time = noon
	}
	return events
}

func rollout(name, image string) api.InstancePlan {
	content := func(image string) map[string]any {
		return map[string]any{"metadata": map[string]any{"name": name}, "spec": map[string]any{"image": image}}
	}
	return api.InstancePlan{Graph: "storefront", Kind: "Storefront", Instance: "default/" + name, Objects: []api.ObjectPlan{
		{Action: api.ActionUpdate, Node: "web", Object: ref("Deployment", name), Before: content(image), After: content("shop:1.1"), Changes: []api.Change{
			{Path: "spec.image", Live: image, Desired: "shop:1.1", Cause: api.CauseDefinition}, scaled(),
		}},
		{Action: api.ActionCreate, Node: "eu", Object: ref("ConfigMap", name+"-eu"), After: content("new"), Changes: []api.Change{{Path: "data.size", Desired: int64(len(name))}}},
		{Action: api.ActionDelete, Node: "us", Object: ref("ConfigMap", name+"-us"), Before: content("old"), HeldBy: "job", HeldUntil: "Job/" + name + "-migrate is applied"},
		{Action: api.ActionFail, Node: "job", Object: ref("Job", name+"-migrate"), Before: content("job"), Message: "spec.template is immutable"},
	}}
}

func samplePlan() *api.Plan {
	nested := api.InstancePlan{Graph: "db", Kind: "Database", Instance: "default/blog-db", Parent: "Storefront/default/blog", Objects: []api.ObjectPlan{
		{Action: api.ActionAdopt, Node: "conf", Object: ref("ConfigMap", "conf"), Changes: []api.Change{
			{Path: `data["db.conf"]`, Live: "1\n2\n3\n4\nport 1\n6\n7\n8\n", Desired: "1\n2\n3\n4\nport 2\n6\n7\n8\n", Cause: api.CauseInstance, Origin: &api.Origin{
				Position: api.Position{File: "db.yaml", Line: 31, Column: 9}, Expression: "${schema.spec.conf}", Inputs: []api.Input{{Name: "schema.spec.port", Value: "2"}},
			}},
			{Path: "data.end", Live: "a\nb\n", Desired: "a\nb", Cause: api.CauseUnknown},
			{Path: "data.token", Live: api.Masked, Desired: api.Masked},
			{Path: "spec.containers[1]", Desired: map[string]any{"name": "exporter", "image": "registry.example/exporter:2", "args": []any{"--listen", ":9100"}}},
		}},
		{Action: api.ActionUnknown, Node: "users", Object: api.ObjectRef{Kind: "Secret"}, Message: "forEach is known after apply"},
	}, Untouched: []api.ObjectPlan{
		{Object: ref("Service", "db"), Foreign: []api.Change{{Path: "metadata.labels.team", Live: "data", Manager: "kubectl-label"}}},
	}}
	return &api.Plan{
		Scope: api.Scope{Instances: 20, Where: "in all namespaces"},
		CRDs: []api.ObjectPlan{{
			Action: api.ActionUpdate, Object: api.ObjectRef{Kind: "CustomResourceDefinition", Name: "storefronts.kro.run"},
			Changes: []api.Change{{Path: "spec.pin", Live: "string", Breaking: true}}, Invalidates: []string{"default/shop: spec.pin would be dropped"},
		}},
		Instances: []api.InstancePlan{rollout("shop", "shop:1.0"), rollout("blog", "shop:1.0"), nested, rollout("old", "shop:0.9"), rollout("shop-2", "shop:1.0")},
		Summary:   api.PlanSummary{Create: 4, Update: 5, Delete: 4, Adopt: 1, Fail: 4, Unknown: 1, Held: 4},
		Unchecked: []string{"admission of roles: no right to patch"},
	}
}

func sampleForest() *api.Forest {
	const why = "web.status.availableReplicas == 2, is 0"
	shapes := []api.NodeShape{
		{ID: "region", Kind: "ConfigMap", External: true},
		{ID: "pages", Kind: "ConfigMap", Collection: true, DependsOn: []string{"region"}},
		{ID: "db", Kind: "Database"},
		{ID: "web", Kind: "Deployment", DependsOn: []string{"pages", "db"}},
		{ID: "ingress", Kind: "Ingress", Conditional: true, DependsOn: []string{"web"}},
	}
	object := func(kind, name string, state api.State) api.ObjectTree {
		return api.ObjectTree{Object: ref(kind, name), State: state, Created: noon.Add(-5 * time.Minute)}
	}
	drifted, db, web := object("ConfigMap", "b", api.StateDrifted), object("Database", "db", api.StateReady), object("Deployment", "shop", api.StateWaiting)
	drifted.Changes, web.Why = []api.Change{scaled()}, []string{why, "Available is False: no minimum availability"}
	pod, set := object("Pod", "shop-7c9-x2k", api.StateWaiting), object("ReplicaSet", "shop-7c9", api.StateWaiting)
	pod.Why, pod.Alike, pod.Marked = []string{"ImagePullBackOff, reg.example.com/shop:1.1"}, 1, true
	pod.Warning = &api.Warning{Reason: "Failed", Message: `Failed to pull image "reg.example.com/shop:1.1": not found`, Time: noon.Add(-time.Minute), Count: 12}
	set.Why, set.Owned, set.Marked = []string{"0 of 2 Pods ready"}, []api.ObjectTree{pod}, true
	web.Owned, web.Marked, web.Fields = []api.ObjectTree{set}, true, []api.Field{
		{Path: "spec.paused", Live: false, Desired: false, Managers: []string{"kro.run/applyset"}, Origin: &api.Origin{}},
		{Path: "spec.replicas", Live: int64(5), Desired: int64(2), Differs: true, Managers: []string{"kubectl (scale)"}, Origin: &api.Origin{
			Expression: "${schema.spec.replicas}", Inputs: []api.Input{{Name: "schema.spec.replicas", Value: "2"}},
		}},
	}
	going := object("ConfigMap", "a-name-that-leaves-no-room-for-a-state-beside-it", api.StateDeleting)
	going.Deleted = noon.Add(-time.Minute)
	db.Nested = &api.InstanceTree{Kind: "Database", Instance: "default/db", State: api.StateReady, Nodes: []api.NodeTree{
		{NodeShape: api.NodeShape{ID: "disk", Kind: "Secret"}, State: api.StateNotVisible, Why: []string{"cannot list secrets"}},
	}}
	return &api.Forest{
		Scope:  api.Scope{Instances: 1, Where: "in namespace default"},
		Graphs: []api.Shape{{Name: "storefront", Kind: "Storefront", Nodes: shapes}},
		Instances: []api.InstanceTree{{
			Graph: "storefront", Kind: "Storefront", Instance: "default/shop", State: api.StateWaiting, Created: noon.Add(-50 * time.Hour), Why: []string{why},
			Nodes: []api.NodeTree{
				{NodeShape: shapes[0], State: api.StateReady, Objects: []api.ObjectTree{object("ConfigMap", "iberia", api.StateReady)}},
				{NodeShape: shapes[1], State: api.StateDrifted, Objects: []api.ObjectTree{object("ConfigMap", "a", api.StateReady), drifted, going}},
				{NodeShape: shapes[2], State: api.StateReady, Objects: []api.ObjectTree{db}},
				{NodeShape: shapes[3], State: api.StateWaiting, Why: []string{why}, Objects: []api.ObjectTree{web}},
				{NodeShape: shapes[4], State: api.StateExcluded, Why: []string{"includeWhen schema.spec.public is false"}},
			},
		}},
	}
}

func sampleOverview() *api.Overview {
	refused := api.RootCause{State: api.StateFailed, Group: 1, Why: `db: its last apply failed: spec.version: "14" is not one of 15, 16, 17`}
	pulling := api.RootCause{State: api.StateWaiting, Group: 2, Why: "web: Pod/shop-7c9-x2k: ImagePullBackOff, reg.example.com/shop:1.1"}
	return &api.Overview{
		Scope: api.Scope{Instances: 31, Where: "in all namespaces"}, Stale: 1, StaleInstances: []string{"app team-b/blog"},
		Graphs: []api.GraphHealth{
			{Name: "app", Kind: "App", State: api.GraphActive, Revision: 4, Counts: map[api.State]int{"ready": 27, "waiting": 2, "failed": 1, "suspended": 1}},
			{Name: "queue", Kind: "Queue", State: api.GraphInactive, Why: []string{"resources[broker]: unknown kind Brokr"}},
		},
		Instances: []api.Unhealthy{
			{Graph: "app", Instance: "team-b/mail", State: api.StateFailed, Group: 1, Why: refused.Why, Causes: []api.RootCause{refused, pulling}},
			{Graph: "app", Instance: "team-a/shop", State: api.StateWaiting, Group: 2, Why: pulling.Why, Causes: []api.RootCause{pulling}, Since: noon.Add(-time.Minute)},
			{Graph: "app", Instance: "team-c/shop", State: api.StateWaiting, Group: 2, Why: pulling.Why, Causes: []api.RootCause{pulling}, Since: noon.Add(-12 * time.Minute)},
		},
		Kro: api.KroHealth{State: api.LivenessAlive, Version: "0.10", Message: "Lease renewed 2s ago"},
	}
}

func sampleSummary() api.Summary {
	return api.Summary{
		Scope: api.Scope{Instances: 3, Where: "in namespace default"}, Ready: 1, Waiting: 1, Failed: 1, Gone: 2,
		Events: map[api.EventType]int{api.EventCreate: 6, api.EventError: 1, api.EventWatch: 4},
		Unready: []api.Unready{
			{Graph: "storefront", Instance: "default/shop", State: api.StateWaiting, Message: "ConfigMap default/iberia not found"},
			{Graph: "storefront", Instance: "default/blog", State: api.StateFailed, Message: "spec.template is immutable"},
		},
		Drift:    []api.DriftCount{{Manager: "autoscaler", Kind: "Deployment", Path: "spec.replicas", Count: 12}, {Kind: "ConfigMap", Count: 1}},
		Unserved: 3, TimedOut: true, Elapsed: 2940 * time.Millisecond,
	}
}

func sampleDiagnostics() []api.Diagnostic {
	return []api.Diagnostic{
		{
			Severity: api.SeverityError, Node: "web", Message: `no field "imge"`, Hint: `Did you mean "image"?`,
			Position: api.Position{File: "app.yaml", Line: 12, Column: 35, Source: "          image: 日本\t${schema.spec.imge}"},
		},
		{Severity: api.SeverityWarning, Graph: "storefront", Path: "spec.resources[0]", Message: "no schema for Widget"},
	}
}
