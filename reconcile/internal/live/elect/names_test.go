package elect

import (
	"slices"
	"strings"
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
		whole, each := defaultNames(api.WithDefaults(options))
		return append(each, whole)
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

// These are the names that f285641 gives.
func TestTheFirstReleasesLeaseIsTakenToo(t *testing.T) {
	for want, options := range map[string]api.Options{
		"kubectl-rgd-697e33cedbdf": {Documents: definitions("webapp")},
		"kubectl-rgd-7c12e545957a": {Documents: definitions("webapp", "cache")},
	} {
		if whole, _ := defaultNames(api.WithDefaults(options)); whole != want {
			t.Errorf("got %s, want %s", whole, want)
		}
	}
}

func TestTheLeasesFromBeforeAFileCame(t *testing.T) {
	inFile := func(file string, all []api.Document) []api.Document {
		for i := range all {
			all[i].Locate = func([]string, int) api.Position { return api.Position{File: file} }
		}
		return all
	}
	both, instances := inFile("a", definitions("webapp", "cache")), inFile("c", append(documents("kro.run/v1alpha1", "Shop", "x"), documents("kro.run/v1alpha1", "Blog", "x")...))
	for want, files := range map[string][]api.Document{
		"kubectl-rgd-7c12e545957a": slices.Concat(both, inFile("b", definitions("queue")), instances),
		"":                         slices.Concat(both, instances),
	} {
		if got := strings.Join(earlierNames(api.WithDefaults(api.Options{Documents: files})), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
