package main_test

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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// rival answers each change of an object with a write of its own, until it is stopped.
func (s *sandbox) rival(name string, patchType types.PatchType, patch []byte, options metav1.PatchOptions) (stop func()) {
	s.t.Helper()
	ref := s.ref(name)
	client := s.cluster.clientFor(s.t, ref)
	ctx, cancel := context.WithCancel(s.t.Context())
	changes, err := client.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + ref.Name, ResourceVersion: "0"})
	check(s.t, err)
	var done sync.WaitGroup
	done.Go(func() {
		for range changes.ResultChan() {
			if _, err := client.Patch(ctx, ref.Name, patchType, patch, options); err != nil && ctx.Err() == nil {
				s.t.Error(err)
			}
		}
	})
	stop = func() { cancel(); done.Wait() }
	s.t.Cleanup(stop)
	return stop
}

// wantBackOff waits for ten repairs of an object. The last five must take three
// seconds, so that with pauses that double, ten seconds hold twelve writes at most.
func (s *sandbox) wantBackOff(p *process, resource, name string) {
	s.t.Helper()
	const repairs = 10
	for range repairs {
		p.awaitEvent(reconcile.EventRepair, `"name":"`+name+`"`)
	}
	writes := filter(s.requests(), func(r cluster.Request) bool { return r.IsWrite() && r.Resource == resource && r.Name == name })
	if len(writes) > 2+repairs || writes[repairs].Time.Sub(writes[repairs-5].Time) < 3*time.Second {
		s.t.Errorf("want a create and %d repairs that slow down, got %#v", repairs, writes)
	}
}

func TestARivalWriterIsNamedOnceAndRepairsBackOff(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, kitWeb, `
    - id: mirror
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: mirror}
        data: {replicas: "${string(web.spec.replicas)}"}`)
	s.kit("a", "")
	p := s.foreground("reconcile", 1)
	instanceVersion := s.get("Kit/a").GetResourceVersion()
	stop := s.rival("Deployment/a", types.MergePatchType, []byte(`{"spec":{"replicas":9}}`), metav1.PatchOptions{FieldManager: "autoscaler"})
	p.awaitEvent(reconcile.EventConflict, `autoscaler keeps changing spec.replicas: \d+ times in \d`)
	s.wantBackOff(p, "deployments", "a")

	// The pause now exceeds three seconds, in which another object is repaired.
	writes := s.writesDuring(func() { s.scribble(p, "a") })
	if len(writes) == 0 || writes[0].Name != "a-base" {
		t.Errorf("want the ConfigMap repaired at once, got %v", writes)
	}
	stop()
	events := p.interrupt().events()
	wantStrings(t, "rows", gist(events, reconcile.EventConflict, reconcile.EventUpdate, reconcile.EventError, reconcile.EventReady),
		"Ready Converged", "Conflict Deployment/a RivalWriter")
	s.wantField("Kit/a", ".metadata.resourceVersion", instanceVersion)
}

func TestAWriteUnderOurManagerIsAnotherReconciler(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "")
	p := s.foreground("reconcile", 1)
	theirs := s.get("ConfigMap/a-base")
	theirs.Object["data"] = map[string]any{"text": "theirs"}
	for _, name := range []string{"managedFields", "resourceVersion", "creationTimestamp"} {
		unstructured.RemoveNestedField(theirs.Object, "metadata", name)
	}
	body, err := theirs.MarshalJSON()
	check(t, err)

	stop := s.rival("ConfigMap/a-base", types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "kro.run/applyset", Force: new(true)})
	p.awaitEvent(reconcile.EventConflict, "another reconciler is at work", `"path":"data.text"`)
	s.wantBackOff(p, "configmaps", "a-base")
	stop()
	wantStrings(t, "conflicts", gist(p.interrupt().events(), reconcile.EventConflict),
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
			s := kitSandbox(t, nodes)
			s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: restless, labels: {restless: "yes"}}}`)
			s.kit("a", "")
			r := s.exits(1, "reconcile", "--once", "-f", "graph.yaml", "-o", "json").wantStderr("changes on every pass")
			wantStrings(t, "conflicts", gist(r.events(), reconcile.EventConflict), "Conflict ConfigMap Unstable")
			if strings.Contains(r.stderr, "timed out") {
				t.Errorf("it did not end by itself:\n%s", r)
			}
		})
	}
}

func TestABusyObjectDoesNotOutrunItsRepair(t *testing.T) {
	t.Parallel()
	touch := func(s *sandbox) {
		s.patch("ConfigMap/a-base", `metadata: {annotations: {beat: `+uniqueName("beat")+`}}`)
	}
	replace := func(s *sandbox) {
		s.delete("ConfigMap/a-base")
		s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a-base, labels: {applyset.kubernetes.io/part-of: theirs}}}`)
	}
	// Each apply is overtaken by one of the writes.
	for name, tc := range map[string]struct {
		writes    []func(*sandbox)
		row, text string
	}{
		"touched":  {[]func(*sandbox){touch, touch}, "Update ConfigMap/a-base Updated", "other"},
		"replaced": {[]func(*sandbox){touch, replace}, "Conflict ConfigMap/a-base OwnedByOther", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := kitSandbox(t)
			s.kit("a", "")
			s.settle(0)
			s.kit("a", "text: other")
			held, overtake := s.holding(func(x exchange) bool { return x.isWrite() && x.targets("/a-base") })
			p := held.foreground("reconcile", 0, "--once")
			for _, write := range tc.writes {
				overtake(p, func() { write(s) })
			}
			events := p.wait().events()
			wantStrings(t, "rows", gist(events, reconcile.EventUpdate, reconcile.EventConflict, reconcile.EventError), tc.row)
			s.wantField("ConfigMap/a-base", ".data.text", tc.text)
			if strings.Contains(p.stdout.String(), "beat") {
				t.Errorf("a row claims another's change:\n%s", p.wait())
			}
		})
	}
}
