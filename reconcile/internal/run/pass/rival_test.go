//go:build !noserver

package pass_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// rival answers each change of an object with a write of its own, until it is stopped.
func rival(s *harness.Sandbox, name string, patchType types.PatchType, patch []byte, options metav1.PatchOptions) (stop func()) {
	s.T.Helper()
	ref := s.Ref(name)
	client := s.Cluster.ClientFor(s.T, ref)
	ctx, cancel := context.WithCancel(s.T.Context())
	changes, err := client.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + ref.Name, ResourceVersion: "0"})
	harness.Check(s.T, err)
	var done sync.WaitGroup
	done.Go(func() {
		for range changes.ResultChan() {
			if _, err := client.Patch(ctx, ref.Name, patchType, patch, options); err != nil && ctx.Err() == nil {
				s.T.Error(err)
			}
		}
	})
	stop = func() { cancel(); done.Wait() }
	s.T.Cleanup(stop)
	return stop
}

// wantBackOff waits for ten repairs of an object. The last five must take three
// seconds, so that with pauses that double, ten seconds hold twelve writes at most.
func wantBackOff(s *harness.Sandbox, p *harness.Process, resource, name string) {
	s.T.Helper()
	const repairs = 10
	for range repairs {
		p.AwaitEvent(api.EventRepair, `"name":"`+name+`"`)
	}
	writes := harness.Filter(s.Requests(), func(r cluster.Request) bool { return r.IsWrite() && r.Resource == resource && r.Name == name })
	if len(writes) > 2+repairs || writes[repairs].Time.Sub(writes[repairs-5].Time) < 3*time.Second {
		s.T.Errorf("want a create and %d repairs that slow down, got %#v", repairs, writes)
	}
}

func TestARivalWriterIsNamedOnceAndRepairsBackOff(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb, `
    - id: mirror
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: mirror}
        data: {replicas: "${string(web.spec.replicas)}"}`)
	s.Kit("a", "")
	p := s.Foreground("reconcile", 1)
	instanceVersion := s.Get("Kit/a").GetResourceVersion()
	stop := rival(s, "Deployment/a", types.MergePatchType, []byte(`{"spec":{"replicas":9}}`), metav1.PatchOptions{FieldManager: "autoscaler"})
	p.AwaitEvent(api.EventConflict, `autoscaler keeps changing spec.replicas: \d+ times in \d`)
	wantBackOff(s, p, "deployments", "a")

	// The pause now exceeds three seconds, in which another object is repaired.
	writes := s.WritesDuring(func() { s.Scribble(p, "a") })
	if len(writes) == 0 || writes[0].Name != "a-base" {
		t.Errorf("want the ConfigMap repaired at once, got %v", writes)
	}
	stop()
	events := p.Interrupt().Events()
	harness.WantStrings(t, "rows", harness.Gist(events, api.EventConflict, api.EventUpdate, api.EventError, api.EventReady),
		"Ready Converged", "Conflict Deployment/a RivalWriter")
	s.WantField("Kit/a", ".metadata.resourceVersion", instanceVersion)
}

func TestAWriteUnderOurManagerIsAnotherReconciler(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	p := s.Foreground("reconcile", 1)
	theirs := s.Get("ConfigMap/a-base")
	theirs.Object["data"] = map[string]any{"text": "theirs"}
	for _, name := range []string{"managedFields", "resourceVersion", "creationTimestamp"} {
		unstructured.RemoveNestedField(theirs.Object, "metadata", name)
	}
	body, err := theirs.MarshalJSON()
	harness.Check(t, err)

	stop := rival(s, "ConfigMap/a-base", types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "kro.run/applyset", Force: new(true)})
	p.AwaitEvent(api.EventConflict, "another reconciler is running", `"path":"data.text"`)
	wantBackOff(s, p, "configmaps", "a-base")
	stop()
	harness.WantStrings(t, "conflicts", harness.Gist(p.Interrupt().Events(), api.EventConflict),
		"Conflict ConfigMap/a-base AnotherReconciler", "Conflict ConfigMap/a-base RivalWriter")
}

func TestAnUnstableObjectIsReportedAndOnceEnds(t *testing.T) {
	t.Parallel()
	// The node writes the object that it reads, or a new one for each that it finds.
	for name, nodes := range map[string]string{
		"content": `
    - id: seen
      externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: restless}}
    - id: restless
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: restless}
        data: {after: "${seen.metadata.resourceVersion}"}`,
		"name": `
    - id: seen
      externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {selector: {matchLabels: {restless: "yes"}}}}
    - id: restless
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: after-${string(seen.map(c, int(c.metadata.resourceVersion)).max())}
          labels: {restless: "yes"}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t, nodes)
			s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: restless, labels: {restless: "yes"}}}`)
			s.Kit("a", "")
			r := s.Exits(1, "reconcile", "--once", "-f", "graph.yaml", "-o", "json").WantStderr("changes on every pass")
			harness.WantStrings(t, "conflicts", harness.Gist(r.Events(), api.EventConflict), "Conflict ConfigMap Unstable")
			if strings.Contains(r.Stderr, "timed out") {
				t.Errorf("it did not end by itself:\n%s", r)
			}
		})
	}
}

func TestABusyObjectDoesNotOutrunItsRepair(t *testing.T) {
	t.Parallel()
	touch := func(s *harness.Sandbox) {
		s.Patch("ConfigMap/a-base", `metadata: {annotations: {beat: `+harness.UniqueName("beat")+`}}`)
	}
	replace := func(s *harness.Sandbox) {
		s.Delete("ConfigMap/a-base")
		s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a-base, labels: {applyset.kubernetes.io/part-of: theirs}}}`)
	}
	// Each apply is overtaken by one of the writes.
	for name, tc := range map[string]struct {
		writes    []func(*harness.Sandbox)
		row, text string
	}{
		"touched":  {[]func(*harness.Sandbox){touch, touch}, "Update ConfigMap/a-base Updated", "other"},
		"replaced": {[]func(*harness.Sandbox){touch, replace}, "Conflict ConfigMap/a-base OwnedByOther", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t)
			s.Kit("a", "")
			s.ReconcileOnce(0)
			s.Kit("a", "text: other")
			held, overtake := s.Holding(func(x cluster.Exchange) bool { return x.IsWrite() && x.Targets("/a-base") })
			p := held.Foreground("reconcile", 0, "--once")
			for _, write := range tc.writes {
				overtake(p, func() { write(s) })
			}
			events := p.Wait().Events()
			harness.WantStrings(t, "rows", harness.Gist(events, api.EventUpdate, api.EventConflict, api.EventError), tc.row)
			s.WantField("ConfigMap/a-base", ".data.text", tc.text)
			if strings.Contains(p.Output(), "beat") {
				t.Errorf("a row claims another's change:\n%s", p.Wait())
			}
		})
	}
}

func TestWatchNamesAFightOfTwoOthersAndFoldsIt(t *testing.T) {
	t.Parallel()
	const rounds = 9
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [part]")
	s.ReconcileOnce(0)
	applied := func(name string) (restore func()) {
		want := s.Get(name)
		for _, name := range []string{"managedFields", "resourceVersion", "creationTimestamp", "uid"} {
			unstructured.RemoveNestedField(want.Object, "metadata", name)
		}
		return func() {
			_, err := s.Cluster.ClientFor(t, s.Ref(name)).Apply(t.Context(), want.GetName(), want, metav1.ApplyOptions{FieldManager: "kro.run/applyset", Force: true})
			harness.Check(t, err)
		}
	}
	stream, table := s.Foreground("watch", 1), s.Start("watch", "-f", "graph.yaml")
	table.AwaitLine("Ready")
	restore := applied("ConfigMap/a-part")
	for range rounds {
		s.Patch("ConfigMap/a-part", `data: {text: scribble}`)
		stream.AwaitEvent(api.EventDrift)
		restore()
		stream.AwaitEvent(api.EventRepair, `another writer \(kro.run/applyset\)`)
	}
	s.Delete("ConfigMap/a-base")
	table.AwaitLine("Drift +ConfigMap/a-base")
	harness.WantStrings(t, "conflicts", harness.Gist(stream.Interrupt().Events(), api.EventConflict), "Conflict ConfigMap/a-part RivalWriter")
	r := table.Interrupt().
		WantStdout(`Conflict .*`+harness.EditorManager+` keeps changing data.text, and kro.run/applyset keeps restoring it: 5 times in`, `Drift .*\(4 more times\)`).
		WantStderr(`9  ` + harness.EditorManager + `: ConfigMap data.text`)
	if rows := strings.Count(r.Stdout, " Repair "); rows != 6 {
		t.Errorf("want five rounds and a count, got %d:\n%s", rows, r)
	}
}
