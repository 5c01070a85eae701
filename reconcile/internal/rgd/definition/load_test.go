package definition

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
		source    *facts
		opts      api.Options
		files     []string
		want, err string
	}{
		"the only one":           {source: storing(t, shop), want: storedShop},
		"one of two":             {source: storing(t, shop, blog), err: "name a graph, or use --all; there are: shop-graph (Shop.kro.run), blog-graph"},
		"none":                   {source: storing(t), err: "this cluster has no ResourceGraphDefinition"},
		"no such API":            {source: &facts{stored: Stored{Unavailable: ErrNoAPI}}, opts: named("shop"), err: ErrNoAPI.Error()},
		"all":                    {source: storing(t, shop, blog), opts: api.Options{AllGraphs: true}, want: storedShop + ", " + storedBlog},
		"all of none":            {source: storing(t), opts: api.Options{AllGraphs: true}},
		"by any name, once":      {source: storing(t, shop, blog), opts: named("BLOG", "blogs", "blog-graph", "blogs.kro.run"), want: storedBlog},
		"misspelt":               {source: storing(t, shop, blog), opts: named("shop", "blog-grahp"), want: storedShop, err: `did you mean "blog-graph"?`},
		"a file stands in":       {source: storing(t, shop, blog), files: []string{shop}, want: "shop-graph from the input"},
		"by an instance":         {source: storing(t, shop, blog), files: []string{instance("Blog", "name: a")}, want: storedBlog},
		"a name outranks a file": {source: storing(t, blog), opts: named("blog"), files: []string{shop}, want: storedBlog},
		"one kind, twice":        {source: storing(t), files: []string{shop, shop}, want: "shop-graph from the input", err: "two ResourceGraphDefinitions define the kind"},
		"a misspelt kind":        {source: storing(t, shop), files: []string{instance("Shopp", "name: a")}, err: "no ResourceGraphDefinition defines the kind Shopp"},
		"nothing of ours":        {source: storing(t, shop), files: []string{`{apiVersion: v1, kind: Pod, metadata: {name: a}}`}, err: "nothing usable in the input"},
	} {
		t.Run(name, func(t *testing.T) {
			c.opts.Documents = documents(t, c.files...)
			set := load(t, Request{Options: c.opts, Source: c.source})
			if got := chosenNames(set); got != c.want {
				t.Errorf("chose %q, want %q", got, c.want)
			}
			_, err := set.Check(t.Context())
			wantText(t, "the error", textOf(err), c.err)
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
		"given twice otherwise": {given: []string{"name: a", "name: a, labels: {x: z}"}, want: "a", where: "in namespace default (from files)", err: "also given, differently"},
		"against --namespace": {
			opts: api.Options{EnforceNamespace: true}, given: []string{"namespace: other, name: c"},
			want: "c", where: "in namespace other (from files)", err: "its namespace is other, but --namespace says default",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, metadata := range c.given {
				c.opts.Documents = append(c.opts.Documents, documents(t, instance("Shop", metadata))...)
			}
			set := load(t, Request{Options: c.opts, Source: storing(t, shop)})
			var got string
			for _, metadata := range live {
				if candidate := parse(t, instance("Shop", metadata)); set.Selection.Selects(candidate) {
					got += candidate.GetName()
				}
			}
			if where := set.Selection.Where(); got != c.want || where != c.where {
				t.Errorf("selected %q %s, want %q %s", got, where, c.want, c.where)
			}
			_, err := set.Check(t.Context())
			wantText(t, "the error", textOf(err), c.err)
		})
	}
}

func TestDrafts(t *testing.T) {
	spelledOut := strings.Replace(shop, "kind: Shop,", "kind: Shop, group: kro.run, scope: Namespaced, status: {},", 1)
	withID := map[string]string{applyset.LabelGraphID: "1"}
	for name, c := range map[string]struct {
		source *facts
		labels map[string]string
		want   bool
	}{
		"not in the cluster":                {source: storing(t, blog), labels: withID},
		"the same, with defaults":           {source: storing(t, spelledOut), labels: withID},
		"another spec":                      {source: storing(t, rgd("Shop", "size: integer")), want: true},
		"no RGD API":                        {source: &facts{stored: Stored{Unavailable: ErrNoAPI}}, labels: withID},
		"unreadable, with no sign of kro":   {source: &facts{stored: Stored{Unavailable: errors.New("forbidden")}}},
		"unreadable, and kro has been here": {source: &facts{stored: Stored{Unavailable: errors.New("forbidden")}}, labels: withID, want: true},
	} {
		set := load(t, Request{Options: api.Options{Documents: documents(t, shop)}, Source: c.source})
		if got := set.Selection.Graphs[0].IsDraft(c.labels); got != c.want {
			t.Errorf("%s: draft is %t", name, got)
		}
	}
}

func TestAGraphOfWhichOnlyTheCRDIsLeft(t *testing.T) {
	source := storing(t, blog)
	source.install(t, shop)
	request := Request{Options: api.Options{Targets: []api.Target{{Graph: "shop"}}}, Source: source}
	wantText(t, "the error", textOf(load(t, request).Unselected), `unknown graph "shop"`)

	request.Abandoned = true
	reason := func() string {
		chosen, _ := load(t, request).Compile(t.Context())
		return chosen[0].WhyNotRunnable()
	}
	wantText(t, "never stored", reason(), "the cluster has no ResourceGraphDefinition shop-graph")
	for _, c := range source.crds {
		c.Labels[applyset.LabelGraphID] = "uid"
	}
	wantText(t, "once stored", reason(), "the ResourceGraphDefinition shop-graph is gone")
	source.stored = Stored{Unavailable: errors.New("forbidden")}
	wantText(t, "unreadable", reason(), "may not be read")
}

func TestAReloadKeepsTheChoiceAndWhatDidNotChange(t *testing.T) {
	first := load(t, Request{Source: storing(t, shop)})
	before, _ := first.Compile(t.Context())
	for name, c := range map[string]struct {
		source *facts
		reused bool
	}{
		"another graph appears": {storing(t, blog, shop), true},
		"the graph is edited":   {storing(t, rgd("Shop", "size: integer")), false},
	} {
		next := load(t, Request{Source: c.source, Previous: first.AsPrevious()})
		after, _ := next.Compile(t.Context())
		if len(after) != 1 || after[0].Name() != "shop-graph" || (after[0].Graph == before[0].Graph) != c.reused {
			t.Errorf("%s: chose %q; want shop-graph, with its graph reused: %t", name, chosenNames(next), c.reused)
		}
	}
}

func TestRemovingTheLastGivenInstanceSelectsNone(t *testing.T) {
	request := Request{Options: api.Options{Documents: documents(t, shop, instance("Shop", "name: a"))}}
	request.Previous, request.Input = load(t, request).AsPrevious(), NewInput(documents(t, shop), api.Limits{})
	if load(t, request).Selection.Selects(parse(t, instance("Shop", "namespace: default, name: b"))) {
		t.Error("the reload selects a live instance")
	}
}

func TestAnInnerGraphInheritsSecretsInAnyOrder(t *testing.T) {
	outer := `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: mall}, spec: {
		schema: {apiVersion: v1alpha1, kind: Mall, spec: {size: integer}}, resources: [
		{id: key, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: key}}},
		{id: shop, template: {apiVersion: kro.run/v1alpha1, kind: Shop, metadata: {name: a}, spec: {title: "${string(key.data.title)}"}}}]}}`
	for _, files := range [][]string{{shop, outer}, {outer, shop}} {
		_, all := load(t, Request{Options: api.Options{Documents: documents(t, files...)}}).Compile(t.Context())
		sensitive := all[schema.GroupKind{Group: kroGroup, Kind: "Shop"}].Graph.Kind().Sensitive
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
		text := strings.NewReplacer("{name: page}", "{name: page}, "+c.template, "spec: {title: string}", "spec: {title: string}, status: {"+c.status+"}").Replace(shop)
		source := &facts{published: published}
		request := Request{Options: api.Options{Documents: documents(t, text)}, Source: source}
		set := load(t, request)
		chosen, _ := set.Compile(t.Context())
		wantText(t, name, textOf(chosen[0].Invalid()), c.mistake)
		if asked := len(source.asked) > 0; asked != c.asks {
			t.Errorf("%s: asked for %v", name, source.asked)
		}
		request.Previous = set.AsPrevious()
		if again, _ := load(t, request).Compile(t.Context()); again[0].Graph != chosen[0].Graph {
			t.Errorf("%s: compiled again without a change", name)
		}
	}
}

func TestAnUnknownFieldOfTheStoredDefinitionIsNoted(t *testing.T) {
	newer := strings.Replace(shop, "id: page,", "id: page, deletionPolicy: Orphan,", 1)
	for name, c := range map[string]struct {
		stored string
		files  []string
		want   string
	}{
		"stored":                 {stored: newer, want: "spec.resources[0].deletionPolicy"},
		"stored, behind a draft": {stored: newer, files: []string{shop}, want: "spec.resources[0].deletionPolicy"},
		"only in a file":         {stored: shop, files: []string{newer}},
		"in a template":          {stored: strings.Replace(shop, "{name: page}", "{name: page}, colour: red", 1)},
	} {
		chosen, _ := load(t, Request{Options: api.Options{Documents: documents(t, c.files...)}, Source: storing(t, c.stored)}).Compile(t.Context())
		wantText(t, name, chosen[0].UnknownField, c.want)
	}
}
