package input_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func TestChoosingGraphs(t *testing.T) {
	named := func(names ...string) (opts api.Options) {
		for _, name := range names {
			opts.Targets = append(opts.Targets, api.Target{Graph: name})
		}
		return opts
	}
	const storedShop, storedBlog = "shop-graph from the cluster", "blog-graph from the cluster"
	for name, c := range map[string]struct {
		source    *rgdtest.Source
		opts      api.Options
		files     []string
		want, err string
	}{
		"the only one":           {source: rgdtest.Storing(t, rgdtest.Shop), want: storedShop},
		"one of two":             {source: rgdtest.Storing(t, rgdtest.Shop, rgdtest.Blog), err: "name a graph, or use --all; the graphs are: shop-graph (Shop.kro.run), blog-graph"},
		"none":                   {source: rgdtest.Storing(t), err: "this cluster has no ResourceGraphDefinition"},
		"no such API":            {source: &rgdtest.Source{Stored: definition.Stored{Unavailable: definition.ErrNoAPI}}, opts: named("shop"), err: definition.ErrNoAPI.Error()},
		"all":                    {source: rgdtest.Storing(t, rgdtest.Shop, rgdtest.Blog), opts: api.Options{AllGraphs: true}, want: storedShop + ", " + storedBlog},
		"all of none":            {source: rgdtest.Storing(t), opts: api.Options{AllGraphs: true}},
		"by any name, once":      {source: rgdtest.Storing(t, rgdtest.Shop, rgdtest.Blog), opts: named("BLOG", "blogs", "blog-graph", "blogs.kro.run"), want: storedBlog},
		"misspelt":               {source: rgdtest.Storing(t, rgdtest.Shop, rgdtest.Blog), opts: named("shop", "blog-grahp"), want: storedShop, err: `did you mean "blog-graph"?`},
		"a file stands in":       {source: rgdtest.Storing(t, rgdtest.Shop, rgdtest.Blog), files: []string{rgdtest.Shop}, want: "shop-graph from the input"},
		"by an instance":         {source: rgdtest.Storing(t, rgdtest.Shop, rgdtest.Blog), files: []string{rgdtest.Instance("Blog", "name: a")}, want: storedBlog},
		"a name outranks a file": {source: rgdtest.Storing(t, rgdtest.Blog), opts: named("blog"), files: []string{rgdtest.Shop}, want: storedBlog},
		"one kind, twice":        {source: rgdtest.Storing(t), files: []string{rgdtest.Shop, rgdtest.Shop}, want: "shop-graph from the input", err: "two ResourceGraphDefinitions define the kind"},
		"a misspelt kind":        {source: rgdtest.Storing(t, rgdtest.Shop), files: []string{rgdtest.Instance("Shopp", "name: a")}, err: "no ResourceGraphDefinition defines the kind Shopp"},
		"nothing of ours":        {source: rgdtest.Storing(t, rgdtest.Shop), files: []string{`{apiVersion: v1, kind: Pod, metadata: {name: a}}`}, err: "nothing usable in the input"},
	} {
		t.Run(name, func(t *testing.T) {
			c.opts.Documents = rgdtest.Documents(t, c.files...)
			set := rgdtest.Load(t, input.Request{Options: c.opts, Source: c.source})
			if got := chosenNames(set); got != c.want {
				t.Errorf("chose %q, want %q", got, c.want)
			}
			_, err := set.Check(t.Context())
			rgdtest.WantText(t, "the error", rgdtest.TextOf(err), c.err)
		})
	}
}

func TestSelectingInstances(t *testing.T) {
	live := []string{"namespace: default, name: a, labels: {tier: web}", "namespace: default, name: b", "namespace: other, name: c, labels: {tier: web}"}
	web := labels.SelectorFromSet(labels.Set{"tier": "web"})
	for name, c := range map[string]struct {
		opts             api.Options
		given            []string
		want, where, err string
	}{
		"the default namespace": {want: "ab", where: "in namespace default"},
		"all namespaces":        {opts: api.Options{AllNamespaces: true}, want: "abc", where: "in all namespaces"},
		"by label":              {opts: api.Options{AllNamespaces: true, Selector: web}, want: "ac", where: "in all namespaces with tier=web"},
		"by name":               {opts: api.Options{Targets: []api.Target{{Graph: "shop", Instance: "b"}}}, want: "b", where: "in namespace default"},
		"a name and the whole":  {opts: api.Options{Targets: []api.Target{{Graph: "shop", Instance: "b"}, {Graph: "shop"}}}, want: "ab", where: "in namespace default"},
		"only those given":      {given: []string{"namespace: other, name: c"}, want: "c", where: "in namespace other (from files)"},
		"and the live ones":     {opts: api.Options{AllInstances: true}, given: []string{"namespace: other, name: c"}, want: "abc", where: "in namespaces default, other"},
		"given twice alike":     {given: []string{"name: a", "name: a, namespace: default"}, want: "a", where: "in namespace default (from files)"},
		"given twice otherwise": {given: []string{"name: a", "name: a, labels: {x: z}"}, want: "a", where: "in namespace default (from files)", err: "a different instance with the same name"},
		"against --namespace": {
			opts: api.Options{EnforceNamespace: true}, given: []string{"namespace: other, name: c"},
			want: "c", where: "in namespace other (from files)", err: "its namespace is other, but --namespace says default",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, metadata := range c.given {
				c.opts.Documents = append(c.opts.Documents, rgdtest.Documents(t, rgdtest.Instance("Shop", metadata))...)
			}
			set := rgdtest.Load(t, input.Request{Options: c.opts, Source: rgdtest.Storing(t, rgdtest.Shop)})
			var got string
			for _, metadata := range live {
				if candidate := rgdtest.Parse(t, rgdtest.Instance("Shop", metadata)); set.Selection.Selects(candidate) {
					got += candidate.GetName()
				}
			}
			if where := set.Selection.Where(); got != c.want || where != c.where {
				t.Errorf("selected %q %s, want %q %s", got, where, c.want, c.where)
			}
			_, err := set.Check(t.Context())
			rgdtest.WantText(t, "the error", rgdtest.TextOf(err), c.err)
		})
	}
}

func TestDrafts(t *testing.T) {
	spelledOut := strings.Replace(rgdtest.Shop, "kind: Shop,", "kind: Shop, group: kro.run, scope: Namespaced, status: {},", 1)
	withID := map[string]string{applyset.LabelGraphID: "1"}
	for name, c := range map[string]struct {
		source *rgdtest.Source
		labels map[string]string
		want   bool
	}{
		"not in the cluster":                {source: rgdtest.Storing(t, rgdtest.Blog)},
		"deleted from the cluster":          {source: rgdtest.Storing(t, rgdtest.Blog), labels: withID, want: true},
		"the same, with defaults":           {source: rgdtest.Storing(t, spelledOut), labels: withID},
		"another spec":                      {source: rgdtest.Storing(t, rgdtest.RGD("Shop", "size: integer")), want: true},
		"no RGD API":                        {source: &rgdtest.Source{Stored: definition.Stored{Unavailable: definition.ErrNoAPI}}},
		"kro has been uninstalled":          {source: &rgdtest.Source{Stored: definition.Stored{Unavailable: definition.ErrNoAPI}}, labels: withID, want: true},
		"unreadable, with no sign of kro":   {source: &rgdtest.Source{Stored: definition.Stored{Unavailable: errors.New("forbidden")}}},
		"unreadable, and kro has been here": {source: &rgdtest.Source{Stored: definition.Stored{Unavailable: errors.New("forbidden")}}, labels: withID, want: true},
	} {
		set := rgdtest.Load(t, input.Request{Options: api.Options{Documents: rgdtest.Documents(t, rgdtest.Shop)}, Source: c.source})
		if got := set.Selection.Graphs[0].IsDraft(c.labels); got != c.want {
			t.Errorf("%s: draft is %t", name, got)
		}
	}
}

func TestAGraphOfWhichOnlyTheCRDIsLeft(t *testing.T) {
	source := rgdtest.Storing(t, rgdtest.Blog)
	source.Install(t, rgdtest.Shop)
	request := input.Request{Options: api.Options{Targets: []api.Target{{Graph: "shop"}}}, Source: source}
	rgdtest.WantText(t, "the error", rgdtest.TextOf(rgdtest.Load(t, request).Unselected), `unknown graph "shop"`)

	request.Abandoned = true
	reason := func() string {
		chosen, _ := rgdtest.Load(t, request).Compile(t.Context())
		return chosen[0].WhyNotRunnable()
	}
	rgdtest.WantText(t, "never stored", reason(), "the cluster has no ResourceGraphDefinition shop-graph")
	for _, c := range source.CRDs {
		c.Labels[applyset.LabelGraphID] = "uid"
	}
	rgdtest.WantText(t, "once stored", reason(), "the ResourceGraphDefinition shop-graph has been deleted")
	source.Stored = definition.Stored{Unavailable: errors.New("forbidden")}
	rgdtest.WantText(t, "unreadable", reason(), "not allowed to read")
}

func TestAReloadKeepsTheChoiceAndWhatDidNotChange(t *testing.T) {
	first := rgdtest.Load(t, input.Request{Source: rgdtest.Storing(t, rgdtest.Shop)})
	before, _ := first.Compile(t.Context())
	for name, c := range map[string]struct {
		source *rgdtest.Source
		reused bool
	}{
		"another graph appears": {rgdtest.Storing(t, rgdtest.Blog, rgdtest.Shop), true},
		"the graph is edited":   {rgdtest.Storing(t, rgdtest.RGD("Shop", "size: integer")), false},
	} {
		next := rgdtest.Load(t, input.Request{Source: c.source, Previous: first.AsPrevious()})
		after, _ := next.Compile(t.Context())
		if len(after) != 1 || after[0].Name() != "shop-graph" || (after[0].Graph == before[0].Graph) != c.reused {
			t.Errorf("%s: chose %q; want shop-graph, with its graph reused: %t", name, chosenNames(next), c.reused)
		}
	}
}

func TestRemovingTheLastGivenInstanceSelectsNone(t *testing.T) {
	request := input.Request{Options: api.Options{Documents: rgdtest.Documents(t, rgdtest.Shop, rgdtest.Instance("Shop", "name: a"))}}
	request.Previous, request.Input = rgdtest.Load(t, request).AsPrevious(), input.Classify(rgdtest.Documents(t, rgdtest.Shop), api.Limits{})
	if rgdtest.Load(t, request).Selection.Selects(rgdtest.Parse(t, rgdtest.Instance("Shop", "namespace: default, name: b"))) {
		t.Error("the reload selects a live instance")
	}
}

func TestAnInnerGraphInheritsSecretsInAnyOrder(t *testing.T) {
	outer := `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: mall}, spec: {
		schema: {apiVersion: v1alpha1, kind: Mall, spec: {size: integer}}, resources: [
		{id: key, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: key}}},
		{id: shop, template: {apiVersion: kro.run/v1alpha1, kind: Shop, metadata: {name: a}, spec: {title: "${string(key.data.title)}"}}}]}}`
	for _, files := range [][]string{{rgdtest.Shop, outer}, {outer, rgdtest.Shop}} {
		_, all := rgdtest.Load(t, input.Request{Options: api.Options{Documents: rgdtest.Documents(t, files...)}}).Compile(t.Context())
		sensitive := all[schema.GroupKind{Group: "kro.run", Kind: "Shop"}].Graph.Kind().Sensitive
		if !slices.ContainsFunc(sensitive, field.Keys("spec", "title").HasPrefix) {
			t.Errorf("the inner graph's secrets are %v", sensitive)
		}
	}
}

func TestTheClusterIsAskedForAFieldThatTheTableLacks(t *testing.T) {
	published := new(spec.Schema).SetProperty("relic", *spec.StringProperty())
	for name, c := range map[string]struct {
		template, status, mistake string
		asks                      bool
	}{
		"a known field":        {template: "data: {a: b}"},
		"another mistake":      {template: `data: {a: "${schema.spec.titel}"}`, mistake: "titel"},
		"the cluster's field":  {template: "relic: old", asks: true},
		"a read of it":         {template: "data: {a: b}", status: `relic: "${page.relic}"`, asks: true},
		"a field that is none": {template: "relix: old", mistake: "unknown field relix", asks: true},
	} {
		text := strings.NewReplacer("{name: page}", "{name: page}, "+c.template, "spec: {title: string}", "spec: {title: string}, status: {"+c.status+"}").Replace(rgdtest.Shop)
		source := &rgdtest.Source{Published: published}
		request := input.Request{Options: api.Options{Documents: rgdtest.Documents(t, text)}, Source: source}
		set := rgdtest.Load(t, request)
		chosen, _ := set.Compile(t.Context())
		rgdtest.WantText(t, name, rgdtest.TextOf(chosen[0].Invalid()), c.mistake)
		if asked := len(source.Asked) > 0; asked != c.asks {
			t.Errorf("%s: asked for %v", name, source.Asked)
		}
		request.Previous = set.AsPrevious()
		if again, _ := rgdtest.Load(t, request).Compile(t.Context()); again[0].Graph != chosen[0].Graph {
			t.Errorf("%s: compiled again without a change", name)
		}
	}
}

func TestAnUnknownFieldOfTheStoredDefinitionIsNoted(t *testing.T) {
	newer := strings.Replace(rgdtest.Shop, "id: page,", "id: page, deletionPolicy: Orphan,", 1)
	for name, c := range map[string]struct {
		stored string
		files  []string
		want   string
	}{
		"stored":                 {stored: newer, want: "spec.resources[0].deletionPolicy"},
		"stored, behind a draft": {stored: newer, files: []string{rgdtest.Shop}, want: "spec.resources[0].deletionPolicy"},
		"only in a file":         {stored: rgdtest.Shop, files: []string{newer}},
		"in a template":          {stored: strings.Replace(rgdtest.Shop, "{name: page}", "{name: page}, colour: red", 1)},
	} {
		chosen, _ := rgdtest.Load(t, input.Request{Options: api.Options{Documents: rgdtest.Documents(t, c.files...)}, Source: rgdtest.Storing(t, c.stored)}).Compile(t.Context())
		rgdtest.WantText(t, name, chosen[0].WhyUnsupported(), c.want)
	}
}

func chosenNames(s *input.Set) string {
	var names []string
	for _, d := range s.Selection.Graphs {
		names = append(names, d.Header.Name+" from "+d.Provenance())
	}
	return strings.Join(names, ", ")
}
