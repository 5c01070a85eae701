package supervise

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// resolve compiles an RGD, from a file or from the cluster, against a cluster that has the CRD of [rgdtest.Shop].
func resolve(t *testing.T, text string, fromFile bool) *definition.Compiled {
	t.Helper()
	source, options := rgdtest.Storing(t, text), api.Options{}
	if fromFile {
		source, options.Documents = rgdtest.Storing(t), rgdtest.Documents(t, text)
	}
	source.Install(t, rgdtest.Shop)
	chosen, _ := rgdtest.Load(t, input.Request{Options: options, Source: source}).Compile(t.Context())
	rgd, err := chosen[0].ResolveCRD(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	return rgd
}

func TestWhichGraphARunUses(t *testing.T) {
	good := rgdtest.Shop
	edited := strings.Replace(good, "{name: page}", "{name: other}", 1)
	broken := strings.Replace(good, "{name: page}", `{name: "${nothing.here}"}`, 1)
	lacking := strings.Replace(good, "apiVersion: v1, kind: ConfigMap", "apiVersion: example.com/v1, kind: Widget", 1)
	newer := strings.Replace(good, "resources:", "futureField: true, resources:", 1)
	breaksCRD := rgdtest.RGD("Shop", "title: integer")

	// graph is "new", "last", "teardown" for a graph that can only tear down, or "none" if the run must not start.
	type outcome struct {
		graph, events       string
		fails, teardownOnly bool
	}
	for name, c := range map[string]struct {
		// last is the RGD that the previous build loaded, if any.
		rgd, last                 string
		first, file, all, watches bool
		want                      outcome
	}{
		"valid, at the start": {rgd: good, first: true, want: outcome{graph: "new"}},
		"valid, edited":       {rgd: edited, last: good, want: outcome{graph: "new"}},
		"valid, fixed":        {rgd: good, last: broken, want: outcome{graph: "new"}},

		"broken file, at the start":            {rgd: broken, first: true, file: true, want: outcome{graph: "none"}},
		"broken file, at the start, with all":  {rgd: broken, first: true, file: true, all: true, want: outcome{graph: "none"}},
		"broken, at the start of a watch":      {rgd: broken, first: true, watches: true, want: outcome{graph: "none"}},
		"broken, at the start, named":          {rgd: broken, first: true, want: outcome{graph: "teardown", fails: true, teardownOnly: true}},
		"broken, at the start, with all":       {rgd: broken, first: true, all: true, want: outcome{graph: "teardown", events: "InvalidDefinition", fails: true}},
		"broken, at the start, watching all":   {rgd: broken, first: true, all: true, watches: true, want: outcome{graph: "teardown", events: "InvalidDefinition", fails: true}},
		"broken later":                         {rgd: broken, last: good, want: outcome{graph: "last", events: "InvalidDefinition"}},
		"broken later, with no earlier graph":  {rgd: broken, want: outcome{graph: "teardown", events: "InvalidDefinition", fails: true}},
		"broken later, as the earlier one was": {rgd: broken, last: broken, want: outcome{graph: "teardown", events: "InvalidDefinition", fails: true}},

		"a missing kind, at the start":       {rgd: lacking, first: true, want: outcome{graph: "new"}},
		"a missing kind that an edit adds":   {rgd: lacking, last: good, want: outcome{graph: "last", events: "KindMissing"}},
		"a missing kind that both RGDs need": {rgd: lacking, last: lacking, want: outcome{graph: "new"}},

		"a breaking CRD change":                 {rgd: breaksCRD, last: good, want: outcome{graph: "last", events: "InvalidDefinition"}},
		"a breaking CRD change, with no graph":  {rgd: breaksCRD, want: outcome{graph: "teardown", events: "InvalidDefinition", fails: true}},
		"a breaking CRD change that is watched": {rgd: breaksCRD, last: good, watches: true, want: outcome{graph: "new"}},

		"newer than this plugin": {rgd: newer, last: good, want: outcome{graph: "teardown", events: assess.ReasonNewer, fails: true}},
	} {
		t.Run(name, func(t *testing.T) {
			var got outcome
			r := &rollout{
				config:  Config{Run: api.RunOptions{Apply: !c.watches}, Session: &cluster.Session{Options: api.Options{AllGraphs: c.all}}},
				journal: stream.NewJournal(func(e api.Event) { got.events += e.Reason }, nil), first: c.first, next: &snapshot.Snapshot{},
			}
			rgd := resolve(t, c.rgd, c.file)
			if c.last != "" {
				r.running = map[schema.GroupKind]*definition.Compiled{rgd.GroupKind(): resolve(t, c.last, c.file)}
			}

			switch used, err := r.choose(rgd); {
			case err != nil:
				got.graph = "none"
			case !used.RolledOut():
				got.graph = "teardown"
			case used.Definition == rgd.Definition:
				got.graph = "new"
			case used.Definition == r.running[rgd.GroupKind()].Definition:
				got.graph = "last"
			}
			got.fails, got.teardownOnly = r.next.Err != nil, r.next.TeardownOnly
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
