package view

import (
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func ref(kind, name string) reconcile.ObjectRef {
	return reconcile.ObjectRef{APIVersion: "v1", Kind: kind, Namespace: "default", Name: name}
}

func scaled() reconcile.Change {
	return reconcile.Change{Path: "spec.replicas", Live: int64(5), Desired: int64(2), Manager: "kubectl", Subresource: "scale", Cause: reconcile.CauseDrift}
}

func sampleEvents() []reconcile.Event {
	const shop = "default/shop"
	web := ref("Deployment", "shop")
	events := []reconcile.Event{
		{Type: reconcile.EventGraph, Graph: "storefront", Message: "loaded"},
		{Type: reconcile.EventWatch, Resource: "deployments.apps", Message: "namespace default"},
		{Type: reconcile.EventCreate, Instance: shop, Node: "settings", Object: ref("ConfigMap", "shop-settings")},
		{Type: reconcile.EventCreate, Instance: shop, Object: reconcile.ObjectRef{Kind: "Role", Namespace: "ops", Name: "shop"}, Pending: true},
		{Type: reconcile.EventWait, Instance: shop, Node: "web", Object: web, Message: "web.status.availableReplicas == 2, is 0"},
		{Type: reconcile.EventDrift, Instance: shop, Object: web, Changes: []reconcile.Change{scaled()}, Pending: true},
		{Type: reconcile.EventUpdate, Instance: shop, Object: web, Pending: true, Changes: []reconcile.Change{
			{Path: "a", Desired: "1"}, {Path: "b", Live: false, Desired: reconcile.KnownAfterApply},
			{Path: "c", Live: "x", Desired: "", Unverified: true}, {Path: "d"}, {Path: "e"},
		}},
		{Type: reconcile.EventRequeue, Instance: shop, Message: "retry 3 in 2s", Count: 12},
		{Type: reconcile.EventDelete, Instance: shop, Object: ref("ConfigMap", "a-name-that-is-far-too-long-for-any-column-to-hold"), Message: "pruned"},
		{Type: reconcile.EventConnection, Message: "lost"},
		{Type: reconcile.EventReady, Instance: "日本語のお店/shop", Message: "6 resources in 2.9s"},
	}
	for i := range events {
		events[i].Time = noon
	}
	return events
}

func rollout(name, image string) reconcile.InstancePlan {
	content := func(image string) map[string]any {
		return map[string]any{"metadata": map[string]any{"name": name}, "spec": map[string]any{"image": image}}
	}
	return reconcile.InstancePlan{Graph: "storefront", Kind: "Storefront", Instance: "default/" + name, Objects: []reconcile.ObjectPlan{
		{Action: reconcile.ActionUpdate, Node: "web", Object: ref("Deployment", name), Before: content(image), After: content("shop:1.1"), Changes: []reconcile.Change{
			{Path: "spec.image", Live: image, Desired: "shop:1.1", Cause: reconcile.CauseDefinition}, scaled(),
		}},
		{Action: reconcile.ActionCreate, Node: "eu", Object: ref("ConfigMap", name+"-eu"), After: content("new"), Changes: []reconcile.Change{{Path: "data.size", Desired: int64(len(name))}}},
		{Action: reconcile.ActionDelete, Node: "us", Object: ref("ConfigMap", name+"-us"), Before: content("old"), HeldBy: "job", HeldUntil: "Job/" + name + "-migrate applies"},
		{Action: reconcile.ActionFail, Node: "job", Object: ref("Job", name+"-migrate"), Before: content("job"), Message: "spec.template is immutable"},
	}}
}

func samplePlan() *reconcile.Plan {
	nested := reconcile.InstancePlan{Graph: "db", Kind: "Database", Instance: "default/blog-db", Parent: "Storefront/default/blog", Objects: []reconcile.ObjectPlan{
		{Action: reconcile.ActionAdopt, Node: "conf", Object: ref("ConfigMap", "conf"), Changes: []reconcile.Change{
			{Path: `data["db.conf"]`, Live: "1\n2\n3\n4\nport 1\n6\n7\n8\n", Desired: "1\n2\n3\n4\nport 2\n6\n7\n8\n", Cause: reconcile.CauseInstance, Origin: &reconcile.Origin{
				Position: reconcile.Position{File: "db.yaml", Line: 31, Column: 9}, Expression: "${schema.spec.conf}", Inputs: []reconcile.Input{{Name: "schema.spec.port", Value: "2"}},
			}},
			{Path: "data.end", Live: "a\nb\n", Desired: "a\nb", Cause: reconcile.CauseUnknown},
			{Path: "data.token", Live: reconcile.Masked, Desired: reconcile.Masked},
			{Path: "spec.containers[1]", Desired: map[string]any{"name": "exporter", "image": "registry.example/exporter:2", "args": []any{"--listen", ":9100"}}},
		}},
		{Action: reconcile.ActionUnknown, Node: "users", Object: reconcile.ObjectRef{Kind: "Secret"}, Message: "forEach is known after apply"},
	}, Untouched: []reconcile.ObjectPlan{
		{Object: ref("Service", "db"), Foreign: []reconcile.Change{{Path: "metadata.labels.team", Live: "data", Manager: "kubectl-label"}}},
	}}
	return &reconcile.Plan{
		Scope: reconcile.Scope{Instances: 20, Where: "in all namespaces"},
		CRDs: []reconcile.ObjectPlan{{
			Action: reconcile.ActionUpdate, Object: reconcile.ObjectRef{Kind: "CustomResourceDefinition", Name: "storefronts.kro.run"},
			Changes: []reconcile.Change{{Path: "spec.pin", Live: "string", Breaking: true}}, Invalidates: []string{"default/shop: spec.pin would be dropped"},
		}},
		Instances: []reconcile.InstancePlan{rollout("shop", "shop:1.0"), rollout("blog", "shop:1.0"), nested, rollout("old", "shop:0.9"), rollout("shop-2", "shop:1.0")},
		Summary:   reconcile.PlanSummary{Create: 4, Update: 5, Delete: 4, Adopt: 1, Fail: 4, Unknown: 1, Held: 4},
		Unchecked: []string{"admission of roles: no right to patch"},
	}
}

func sampleForest() *reconcile.Forest {
	const why = "web.status.availableReplicas == 2, is 0"
	shapes := []reconcile.NodeShape{
		{ID: "region", Kind: "ConfigMap", External: true},
		{ID: "pages", Kind: "ConfigMap", Collection: true, DependsOn: []string{"region"}},
		{ID: "db", Kind: "Database"},
		{ID: "web", Kind: "Deployment", DependsOn: []string{"pages", "db"}},
		{ID: "ingress", Kind: "Ingress", Conditional: true, DependsOn: []string{"web"}},
	}
	object := func(kind, name string, state reconcile.State) reconcile.ObjectTree {
		return reconcile.ObjectTree{Object: ref(kind, name), State: state, Created: noon.Add(-5 * time.Minute)}
	}
	drifted, db, web := object("ConfigMap", "b", reconcile.StateDrifted), object("Database", "db", reconcile.StateReady), object("Deployment", "shop", reconcile.StateWaiting)
	drifted.Changes, web.Why = []reconcile.Change{scaled()}, []string{why, "Available is False: no minimum availability"}
	pod, set := object("Pod", "shop-7c9-x2k", reconcile.StateWaiting), object("ReplicaSet", "shop-7c9", reconcile.StateWaiting)
	pod.Why, pod.Alike, pod.Marked = []string{"ImagePullBackOff, reg.example.com/shop:1.1"}, 1, true
	pod.Warning = &reconcile.Warning{Reason: "Failed", Message: `Failed to pull image "reg.example.com/shop:1.1": not found`, Time: noon.Add(-time.Minute), Count: 12}
	set.Why, set.Owned, set.Marked = []string{"0 of 2 Pods ready"}, []reconcile.ObjectTree{pod}, true
	web.Owned, web.Marked, web.Fields = []reconcile.ObjectTree{set}, true, []reconcile.Field{
		{Path: "spec.paused", Live: false, Desired: false, Managers: []string{"kro.run/applyset"}, Origin: &reconcile.Origin{}},
		{Path: "spec.replicas", Live: int64(5), Desired: int64(2), Differs: true, Managers: []string{"kubectl (scale)"}, Origin: &reconcile.Origin{
			Expression: "${schema.spec.replicas}", Inputs: []reconcile.Input{{Name: "schema.spec.replicas", Value: "2"}},
		}},
	}
	going := object("ConfigMap", "a-name-that-leaves-no-room-for-a-state-beside-it", reconcile.StateDeleting)
	going.Deleted = noon.Add(-time.Minute)
	db.Nested = &reconcile.InstanceTree{Kind: "Database", Instance: "default/db", State: reconcile.StateReady, Nodes: []reconcile.NodeTree{
		{NodeShape: reconcile.NodeShape{ID: "disk", Kind: "Secret"}, State: reconcile.StateNotVisible, Why: []string{"cannot list secrets"}},
	}}
	return &reconcile.Forest{
		Scope:  reconcile.Scope{Instances: 1, Where: "in namespace default"},
		Graphs: []reconcile.Shape{{Name: "storefront", Kind: "Storefront", Nodes: shapes}},
		Instances: []reconcile.InstanceTree{{
			Graph: "storefront", Kind: "Storefront", Instance: "default/shop", State: reconcile.StateWaiting, Created: noon.Add(-50 * time.Hour), Why: []string{why},
			Nodes: []reconcile.NodeTree{
				{NodeShape: shapes[0], State: reconcile.StateReady, Objects: []reconcile.ObjectTree{object("ConfigMap", "iberia", reconcile.StateReady)}},
				{NodeShape: shapes[1], State: reconcile.StateDrifted, Objects: []reconcile.ObjectTree{object("ConfigMap", "a", reconcile.StateReady), drifted, going}},
				{NodeShape: shapes[2], State: reconcile.StateReady, Objects: []reconcile.ObjectTree{db}},
				{NodeShape: shapes[3], State: reconcile.StateWaiting, Why: []string{why}, Objects: []reconcile.ObjectTree{web}},
				{NodeShape: shapes[4], State: reconcile.StateExcluded, Why: []string{"includeWhen schema.spec.public is false"}},
			},
		}},
	}
}

func sampleOverview() *reconcile.Overview {
	const pull = "web: Pod/shop-7c9-x2k: ImagePullBackOff, reg.example.com/shop:1.1"
	return &reconcile.Overview{
		Scope: reconcile.Scope{Instances: 31, Where: "in all namespaces"}, Stale: 1, StaleInstances: []string{"app team-b/blog"},
		Graphs: []reconcile.GraphHealth{
			{Name: "app", Kind: "App", State: reconcile.GraphActive, Revision: 4, Counts: map[reconcile.State]int{"ready": 27, "waiting": 2, "failed": 1, "suspended": 1}},
			{Name: "queue", Kind: "Queue", State: reconcile.GraphInactive, Why: []string{"resources[broker]: unknown kind Brokr"}},
		},
		Instances: []reconcile.Unhealthy{
			{Graph: "app", Instance: "team-b/mail", State: reconcile.StateFailed, Group: 1, Why: `db: its last apply failed: spec.version: "14" is not one of 15, 16, 17`},
			{Graph: "app", Instance: "team-a/shop", State: reconcile.StateWaiting, Group: 2, Why: pull, Since: noon.Add(-time.Minute)},
			{Graph: "app", Instance: "team-c/shop", State: reconcile.StateWaiting, Group: 2, Why: pull, Since: noon.Add(-12 * time.Minute)},
		},
		Kro: reconcile.KroHealth{State: reconcile.LivenessAlive, Version: "0.10", Message: "Lease renewed 2s ago"},
	}
}

func sampleSummary() reconcile.Summary {
	return reconcile.Summary{
		Scope: reconcile.Scope{Instances: 3, Where: "in namespace default"}, Ready: 1, Waiting: 1, Failed: 1, Gone: 2,
		Events: map[reconcile.EventType]int{reconcile.EventCreate: 6, reconcile.EventError: 1, reconcile.EventWatch: 4},
		Unready: []reconcile.Unready{
			{Graph: "storefront", Instance: "default/shop", Message: "ConfigMap default/iberia not found"},
			{Graph: "storefront", Instance: "default/blog", Failed: true, Message: "spec.template is immutable"},
		},
		Drift:    []reconcile.DriftCount{{Manager: "autoscaler", Kind: "Deployment", Path: "spec.replicas", Count: 12}, {Kind: "ConfigMap", Count: 1}},
		Unserved: 3, TimedOut: true, Elapsed: 2940 * time.Millisecond,
	}
}

func sampleDiagnostics() []reconcile.Diagnostic {
	return []reconcile.Diagnostic{
		{
			Severity: reconcile.SeverityError, Node: "web", Message: `no field "imge"`, Hint: `Did you mean "image"?`,
			Position: reconcile.Position{File: "app.yaml", Line: 12, Column: 35, Source: "          image: 日本\t${schema.spec.imge}"},
		},
		{Severity: reconcile.SeverityWarning, Graph: "storefront", Path: "spec.resources[0]", Message: "no schema for Widget"},
	}
}
