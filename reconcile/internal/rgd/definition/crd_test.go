package definition_test

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func TestDecideCRD(t *testing.T) {
	grown, retyped := rgdtest.RGD("Shop", "title: string, size: integer"), rgdtest.RGD("Shop", "title: integer")
	consenting := strings.Replace(retyped, "name: shop-graph", `name: shop-graph, annotations: {kro.run/allow-breaking-changes: "true"}`, 1)
	type crdChange = func(*apiextensionsv1.CustomResourceDefinition)
	for name, c := range map[string]struct {
		// The cluster has the CRD of shop, unless absent.
		absent           bool
		change           crdChange
		stored, revision string
		file             string
		updateDraft      bool
		action           api.Action
		warning, refusal string
	}{
		"absent":                   {absent: true, file: rgdtest.Shop, action: api.ActionCreate},
		"absent, for a draft":      {absent: true, stored: rgdtest.Shop, file: grown, warning: "not installed, because the RGD is a draft"},
		"the same":                 {file: rgdtest.Shop},
		"a new field":              {file: grown, action: api.ActionUpdate},
		"a new field in a draft":   {stored: rgdtest.Shop, file: grown, warning: "only with --update-crd"},
		"the same, with the flag":  {stored: rgdtest.Shop, file: grown, updateDraft: true, action: api.ActionUpdate},
		"a breaking change":        {file: retyped, refusal: "breaking change to the CRD shops.kro.run"},
		"the same, with consent":   {file: consenting, action: api.ActionUpdate},
		"the same, run by kro":     {stored: retyped, revision: retyped, warning: "but still applies the new templates"},
		"an edit that kro refused": {stored: retyped, revision: rgdtest.Shop},
		"not kro's":                {file: rgdtest.Shop, change: func(c *apiextensionsv1.CustomResourceDefinition) { c.Labels = nil }, refusal: "is not kro's"},
		"another definition's":     {file: strings.Replace(rgdtest.Shop, "shop-graph", "store", 1), refusal: `belongs to the ResourceGraphDefinition "shop-graph"`},
		"another scope":            {file: rgdtest.Shop, change: func(c *apiextensionsv1.CustomResourceDefinition) { c.Spec.Scope = apiextensionsv1.ClusterScoped }, refusal: "another kind, version or scope"},
		"being deleted":            {file: grown, change: func(c *apiextensionsv1.CustomResourceDefinition) { c.DeletionTimestamp = &metav1.Time{} }},
	} {
		t.Run(name, func(t *testing.T) {
			source, request := rgdtest.Storing(t), input.Request{}
			if c.stored != "" {
				source = rgdtest.Storing(t, c.stored)
			}
			if c.revision != "" {
				source.Revisions = map[string]definition.Revision{"shop-graph": {Number: 1, Spec: rgdtest.Parse(t, c.revision).Object["spec"].(map[string]any)}}
			}
			if !c.absent {
				source.Install(t, rgdtest.Shop)
			}
			if c.change != nil {
				c.change(source.CRDs[0])
			}
			if c.file != "" {
				request.Options.Documents = rgdtest.Documents(t, c.file)
			}
			request.Source = source
			chosen, _ := rgdtest.Load(t, request).Compile(t.Context())
			rgd, err := chosen[0].ResolveCRD(t.Context(), source)
			if err != nil {
				t.Fatal(err)
			}
			decision := rgd.DecideCRD(c.updateDraft)
			if decision.Action != c.action || rgd.Runnable() == c.absent {
				t.Errorf("the action is %q, want %q; runnable is %t", decision.Action, c.action, rgd.Runnable())
			}
			rgdtest.WantText(t, "the warning", decision.Warning, c.warning)
			rgdtest.WantText(t, "the refusal", rgdtest.TextOf(decision.Refusal), c.refusal)
		})
	}
}

func TestMissingKindsAreNamedUnlessTheInputBringsThem(t *testing.T) {
	mall := strings.Replace(rgdtest.RGD("Mall", "size: integer"), "apiVersion: v1, kind: ConfigMap", "apiVersion: kro.run/v1alpha1, kind: Shop", 1)
	const lacking = "the cluster does not serve Shop (kro.run/v1alpha1), needed by page"
	for unobtainable, files := range map[string][]string{lacking: {mall}, "": {mall, rgdtest.Shop}} {
		source := rgdtest.Storing(t)
		set := rgdtest.Load(t, input.Request{Options: api.Options{Documents: rgdtest.Documents(t, files...)}, Source: source})
		chosen, _ := set.Compile(t.Context())
		rgd, err := chosen[0].ResolveCRD(t.Context(), source)
		if err != nil {
			t.Fatal(err)
		}
		rgdtest.WantText(t, "what is lacking", rgd.MissingKindsMessage(), lacking)
		rgdtest.WantText(t, "what is unobtainable", set.Unobtainable(rgd), unobtainable)
	}
}
