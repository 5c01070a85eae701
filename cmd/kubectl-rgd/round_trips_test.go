package main_test

import (
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// A wave is some requests that cost one round trip together.
type wave struct {
	uri  string
	size int32
}

// inWaves answers no request of a wave before all have come. A command that sends them in turn gets none.
func inWaves(s *harness.Sandbox, code int, command string, waves ...wave) {
	s.T.Helper()
	arrived, complete := make([]atomic.Int32, len(waves)), make([]chan struct{}, len(waves))
	for i := range waves {
		complete[i] = make(chan struct{})
	}
	s.Intercepted(func(x cluster.Exchange) {
		for i, w := range waves {
			if regexp.MustCompile(w.uri).MatchString(x.URL.RequestURI()) {
				if arrived[i].Add(1) == w.size {
					close(complete[i])
				}
				select {
				case <-complete[i]:
				case <-x.Context().Done():
				}
			}
		}
		x.Forward()
	}).Exits(code, strings.Fields(command)...)
	for i, w := range waves {
		if got := arrived[i].Load(); got != w.size {
			s.T.Errorf("%s: got %d requests for %s, want %d", command, got, w.uri, w.size)
		}
	}
}

func TestRequestsGoOutSideBySide(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	text, err := os.ReadFile("bench/storefront.yaml")
	harness.Check(t, err)
	graph := strings.NewReplacer("name: storefront", "name: $NS", "kind: Storefront", "kind: Storefront\n    group: $NS.example.com").Replace(string(text))
	s.Apply(graph + harness.Graph("Note", harness.Page) + harness.Graph("Memo", harness.Page))
	s.Exits(0, "reconcile", "--once", "$NS", "$NS-note", "$NS-memo")
	s.Storefronts("shop", 4, "")
	s.Exits(0, "reconcile", "--once", "$NS")

	var (
		facts     = wave{`graphrevisions\?labelSelector|definitions/\w+\.` + s.NS + `|^/api/v1$|^/apis/(apps|rbac[\w.]+)/v1$`, 5}
		lists     = wave{`instance-kind(%3D|\+notin)|/storefronts\?`, 7}
		outsiders = wave{`%21kro.run%2Finstance-kind`, 6}
	)
	for _, command := range []string{"watch --once $NS", "reconcile --once $NS"} {
		inWaves(s, 0, command, facts, lists, outsiders)
	}
	// These leave out the children of the other graphs, so they miss no member that has lost a label.
	for _, command := range []string{"tree $NS", "status $NS", "diff $NS"} {
		inWaves(s, 0, command, facts, lists, wave{outsiders.uri, 0})
	}
	for _, command := range []string{"tree $NS/shop0 -A", "tree $NS -l kro.run/owned", "tree --for deploy/shop0"} {
		inWaves(s, 0, command, wave{`part-of\+in`, 6}, wave{`instance-kind`, 0})
	}
	// While an owner chain is read, so are the RGDs, and then the graph's facts.
	inWaves(s, 0, "eval --for configmap/shop0-settings service.spec", wave{`^/api(\?|$)|/resourcegraphdefinitions`, 2}, wave{facts.uri + `|/storefronts/shop0`, facts.size + 1})
	// The lists for a named instance select by its ApplySet alone, so they miss no member.
	inWaves(s, 0, "eval $NS/shop0 service.spec", facts, wave{`part-of\+in|/storefronts\?`, 7}, wave{outsiders.uri, 0})

	// One list has the revisions of all graphs.
	inWaves(s, 0, "diff $NS $NS-note $NS-memo", wave{facts.uri, facts.size + 2}, wave{`graphrevisions`, 1})

	// Dry runs of one kind take every slot.
	s.Write("changed.yaml", strings.Replace(graph, "verbs: [get]", "verbs: [get, list]", 1))
	inWaves(s, 1, "diff -f changed.yaml --concurrency=4", wave{`dryRun`, 4})
}
