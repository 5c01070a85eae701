package elect

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func documents(apiVersion, kind string, names ...string) (all []api.Document) {
	for _, name := range names {
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
		object.SetName(name)
		all = append(all, api.Document{Object: object})
	}
	return all
}

func definitions(names ...string) []api.Document {
	return documents("kro.run/v1alpha1", "ResourceGraphDefinition", names...)
}

func TestReplicasShareALeaseOnlyWithinAFleet(t *testing.T) {
	web, settings := []api.Target{{Graph: "webapp"}}, documents("v1", "ConfigMap", "settings")
	shard := func(name string) labels.Selector { return labels.SelectorFromSet(labels.Set{"shard": name}) }
	fleets := [][]api.Options{
		{
			{Targets: web, Namespace: "a"},
			{Targets: []api.Target{{Graph: "WebApp"}}, Namespace: "a"},
			{Documents: definitions("webapp"), Namespace: "a"},
			{Documents: definitions("cache", "webapp"), Namespace: "a"},
			{Documents: definitions("webapp", "queue", "mail"), Namespace: "a"},
		},
		{{Targets: web, Namespace: "b"}},
		{{Targets: web, Namespace: "a", AllNamespaces: true}, {Targets: web, Namespace: "b", AllNamespaces: true}},
		{{Targets: web, Namespace: "a", Selector: shard("1")}},
		{{Targets: web, Namespace: "a", Selector: shard("2")}},
		{{Targets: []api.Target{{Graph: "db"}}, Namespace: "a"}},
		{{AllGraphs: true, Namespace: "a"}},
		{{Documents: documents("kro.run/v1alpha1", "Shop", "x")}, {Documents: append(documents("kro.run/v1alpha1", "Shop", "y"), settings...)}},
		{{Documents: append(documents("kro.run/v1alpha1", "Blog", "x"), settings...)}},
	}
	names := func(options api.Options) []string {
		return defaultNames(api.WithDefaults(options))
	}
	for i, fleet := range fleets {
		for j, other := range fleets {
			for _, a := range fleet {
				for _, b := range other {
					if shared := slices.ContainsFunc(names(a), func(name string) bool { return slices.Contains(names(b), name) }); shared != (i == j) {
						t.Errorf("fleets %d and %d have the Leases %v and %v", i, j, names(a), names(b))
					}
				}
			}
		}
	}
}

// The name of a Lease is stored in the cluster: replicas of two releases exclude each other only if it stays.
func TestAGraphKeepsTheNameOfItsLease(t *testing.T) {
	const webapp = "kubectl-rgd-697e33cedbdf"
	for _, graphs := range [][]string{{"webapp"}, {"webapp", "cache"}} {
		if names := defaultNames(api.WithDefaults(api.Options{Documents: definitions(graphs...)})); !slices.Contains(names, webapp) || len(names) != len(graphs) {
			t.Errorf("%v have the Leases %v, want one each, and %s among them", graphs, names, webapp)
		}
	}
}
