//go:build !noserver

package cluster_test

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// misrouting returns the sandbox behind a gateway. That answers a plain 404 to the
// requests whose "METHOD path" matches the pattern last given, and to none for "".
func misrouting(s *harness.Sandbox) (behind *harness.Sandbox, misroute func(pattern string)) {
	var lost atomic.Pointer[regexp.Regexp]
	behind = s.Intercepted(func(x cluster.Exchange) {
		if pattern := lost.Load(); pattern != nil && pattern.String() != "" && pattern.MatchString(x.Method+" "+x.URL.Path) {
			x.Misroute()
		} else {
			x.Forward()
		}
	})
	return behind, func(pattern string) { lost.Store(regexp.MustCompile(pattern)) }
}

func TestAGatewaysNotFoundProvesNothingGone(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p]")
	behind, misroute := misrouting(s)
	p := behind.Foreground("reconcile", 1)
	// Left must outlast the outage, and the row that says done must not come before its end.
	outage := func(lost string, act func(), left, done string) {
		t.Helper()
		p.Drain()
		misroute(lost)
		act()
		p.AwaitEvent(api.EventError, "will retry")
		s.Get(left)
		if regexp.MustCompile(done).MatchString(p.Output()) {
			t.Fatalf("reported %#q, which did not happen:\n%s", done, p.Output())
		}
		misroute("")
		p.AwaitLine(done)
	}
	outage(".", func() { s.Kit("a", "parts: [p], text: new") }, "Kit/a", `"type":"Update".*a-base`)
	p.AwaitEvent(api.EventReady)
	outage("DELETE", func() { s.Kit("a", "text: new") }, "ConfigMap/a-p", `"type":"Delete".*a-p"`)
	p.AwaitEvent(api.EventReady)
	outage("PATCH .*/kits/a$", func() { s.Delete("Kit/a") }, "Kit/a", `"type":"Delete".*Finalized`)
	s.WantKitObjects()
	s.WantObjects("Kit")
}

func TestAGatewaysNotFoundProvesNoResourceAbsent(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.KitGraph(harness.KitWeb))
	s.WithStdin(harness.Instance("Kit", "a")).Exits(0, "reconcile", "--once", "-f", "-")
	s.WriteKitGraph()
	behind, misroute := misrouting(s)

	// Without the list of RGDs, a draft would pass for the definition in force.
	misroute("/resourcegraphdefinitions")
	behind.Refuses("could not find the requested resource", "diff", "-f", "graph.yaml")

	misroute(`^GET /apis/apps(/v1)?$`)
	behind.Refuses("discovering /apis/apps", "diff", "$NS")
	s.Delete("Kit/a")
	behind.Exits(1, "reconcile", "--once", "-f", "graph.yaml").WantStdout("Error .*discovering /apis/apps")
	s.WantObjects("Kit", "a")
	s.ReconcileOnce(0)
	s.WantObjects("Deployment")
}

func TestANamespacesNotFoundIsNotTheInstances(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	s.ReconcileOnce(0)
	s.Delete("Kit/a")
	events := s.Intercepted(func(x cluster.Exchange) {
		if x.Method == http.MethodPatch && x.Targets("/kits/a") {
			x.RefuseWith(apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, s.NS).Status())
		} else {
			x.Forward()
		}
	}).ReconcileOnce(1)
	harness.WantStrings(t, "deletions", harness.Gist(events, api.EventDelete), "Delete ConfigMap/a-base InstanceDeleted")
	if failures := harness.OfType(events, api.EventError); len(failures) == 0 || !strings.Contains(failures[0].Message, "namespaces") {
		t.Errorf("want an error about the namespace, got %v", failures)
	}
}

func TestTeardownWaitsForACRDThatServesNoVersion(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Apply(harness.CustomKind("Widget"))
	s.Write("graph.yaml", harness.Graph("Note", harness.CustomNode("Widget")))
	p := s.Foreground("reconcile", 0)
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	s.Apply(strings.Replace(harness.CustomKind("Widget"), "served: true", "served: false", 1))
	p.AwaitEvent(api.EventWait, "serve Widget")
	s.Delete("Note/a")
	p.AwaitEvent(api.EventError, "serves no version")
	s.Exits(0, "tree", "-f", "graph.yaml").WantStdout("serves no version")
	s.WantObjects("Note", "a")

	s.Apply(harness.CustomKind("Widget"))
	p.AwaitEvent(api.EventDelete, "Finalized")
	s.WantObjects("Widget")
}
