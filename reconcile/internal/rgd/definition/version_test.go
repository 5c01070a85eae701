package definition_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func compiled(t *testing.T, kroVersion, text string) *definition.Compiled {
	t.Helper()
	chosen, _ := rgdtest.Load(t, input.Request{Options: api.Options{KroVersion: kroVersion, Documents: rgdtest.Documents(t, text)}}).Compile(t.Context())
	return chosen[0]
}

func TestWhichKroVersionServesAnInstance(t *testing.T) {
	const (
		hash    = "annotations: {internal.kro.run/applyset-inventory-hash: x}"
		manager = "managedFields: [{manager: kro-instance-status, operation: Apply, subresource: status}]"
		served  = "annotations: {applyset.kubernetes.io/contains-group-kinds: ''}"
	)
	upgraded := definition.DetectedVersion{KroVersion: dialect.All[2], Label: "v0.10.2"}
	for name, c := range map[string]struct {
		requestedVersion, metadata string
		cluster                    definition.DetectedVersion
		ofChildren                 *dialect.Dialect
		// want is the kro version and the version label.
		want string
	}{
		"no sign":                           {want: "0.9 v0.9.3"},
		"its hash":                          {metadata: hash, want: "0.9.4 v0.9.4"},
		"its hash, among older siblings":    {metadata: hash, cluster: definition.DetectedVersion{KroVersion: dialect.All[0], Label: "v0.9.1"}, want: "0.9.4 v0.9.4"},
		"its hash and its children":         {metadata: hash, ofChildren: dialect.All[2], want: "0.10 v0.10.0"},
		"its hash and a release's label":    {metadata: hash + ", labels: {kro.run/kro-version: v0.10.1}", want: "0.10 v0.10.1"},
		"a later release's label":           {metadata: hash + ", labels: {kro.run/kro-version: v0.12.0}", want: "0.11 v0.12.0"},
		"a pseudo-version is no release":    {metadata: hash + ", " + manager + ", labels: {kro.run/kro-version: v0.9.4-0.20260822-7a7f57c2}", want: "0.10 v0.9.4-0."},
		"the manager of its status":         {metadata: hash + ", " + manager, want: "0.10 v0.10.0"},
		"its patch contributions":           {metadata: strings.Replace(hash, "{", "{internal.kro.run/patch-contributions: x, ", 1), want: "0.10 v0.10.0"},
		"a mark that outlived a downgrade":  {metadata: hash + ", " + manager + ", labels: {kro.run/kro-version: v0.9.4}", want: "0.9.4 v0.9.4"},
		"served without one, among newer":   {metadata: served, cluster: upgraded, want: "0.9 v0.9.3"},
		"never served, among newer":         {cluster: upgraded, want: "0.10 v0.10.2"},
		"beside a stale label":              {cluster: definition.DetectedVersion{KroVersion: dialect.All[2], Label: "v0.9.1"}, want: "0.10 v0.10.0"},
		"never served, by discovery":        {cluster: definition.DetectedVersion{KroVersion: dialect.All[2]}, want: "0.10 v0.10.0"},
		"its label is copied, not believed": {metadata: served + ", labels: {kro.run/kro-version: v0.10.0}", want: "0.9 v0.10.0"},
		"nor is a free text":                {metadata: hash + ", labels: {kro.run/kro-version: devel}", want: "0.9.4 devel"},
		"the flag overrules a hash":         {requestedVersion: "0.9", metadata: hash, want: "0.9 v0.9.3"},
		"and the siblings":                  {requestedVersion: "0.9", cluster: upgraded, want: "0.9 v0.9.3"},
		"and the lack of a sign":            {requestedVersion: "0.10", want: "0.10 v0.10.0"},
	} {
		live := rgdtest.Parse(t, rgdtest.Instance("Shop", "name: a, "+c.metadata))
		rgd := compiled(t, c.requestedVersion, rgdtest.Shop).For(t.Context(), &rgdtest.Source{Detected: c.cluster, OfChildren: c.ofChildren}, live)
		rgdtest.WantText(t, name, rgd.KroVersion.Name+" "+rgd.OwnerLabels(live)[applyset.LabelVersion], c.want)
	}
}

func TestAKroVersionReadsOnlyWhatItWouldRun(t *testing.T) {
	const ambiguous, onlyNewer = `a: "${'x\"y'}"`, `b: "${'}'}"`
	for data, wantOwn := range map[string]bool{ambiguous: true, ambiguous + ", " + onlyNewer: false} {
		rgd := compiled(t, "", strings.Replace(rgdtest.Shop, "metadata: {name: page}", "metadata: {name: page}, data: {"+data+"}", 1))
		if older := rgd.For(t.Context(), nil, rgdtest.Parse(t, rgdtest.Instance("Shop", "name: a"))); rgd.Graph == nil || (older.Graph != rgd.Graph) != wantOwn {
			t.Errorf("%s: want a reading of its own: %t", data, wantOwn)
		}
	}
}

func TestAnUnknownKroVersionIsRefused(t *testing.T) {
	_, err := input.Load(t.Context(), input.Request{Options: api.Options{KroVersion: "0.12"}})
	rgdtest.WantText(t, "the error", rgdtest.TextOf(err), `unknown kro version "0.12": want auto, 0.9, 0.9.4, 0.10, 0.11`)
}

func TestWhatStorageDropsIsNoDifference(t *testing.T) {
	const reference = "resources: [{id: found, externalRef: {apiVersion: v1, kind: Secret, metadata: {%s}}}, "
	with := func(old, text string) *definition.Definition {
		return compiled(t, "", strings.Replace(rgdtest.Shop, old, text, 1)).Definition
	}
	for _, c := range []struct {
		old, one, other string
		same            bool
	}{
		{"kind: Shop,", "kind: Shop,", "kind: Shop, metadata: {labels: {}},", true},
		{"kind: Shop,", "kind: Shop,", "kind: Shop, metadata: {labels: {}, annotations: null, validation: {name: ''}}, shortNames: [],", true},
		{"kind: Shop,", "kind: Shop,", "kind: Shop, metadata: {labels: {a: ''}},", false},
		{"id: page,", "id: page,", "id: page, includeWhen: [], readyWhen: null,", true},
		{"name: page}", "name: page}", "name: page, labels: {}}", false},
		{"resources: [", strings.Replace(reference, "%s", "name: a", 1), strings.Replace(reference, "%s", "name: a, namespace: ''", 1), true},
		{"resources: [", strings.Replace(reference, "%s", "", 1), strings.Replace(reference, "%s", "selector: {}", 1), false},
	} {
		if got := with(c.old, c.one).SameSpec(with(c.old, c.other)); got != c.same {
			t.Errorf("%s beside %s: the same is %t", c.one, c.other, got)
		}
	}
}
