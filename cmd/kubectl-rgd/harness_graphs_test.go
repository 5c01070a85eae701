package main_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// defineKind returns the RGD $NS-<kind>, whose instances have the field text.
func defineKind(kind string, nodes ...string) string {
	return fmt.Sprintf(`---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS-%s}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: %s
    spec:
      text: string
  resources:
    - %s
`, strings.ToLower(kind), kind, strings.Join(nodes, "\n    - "))
}

// textInstance returns an instance for [defineKind], with its own name as text.
func textInstance(kind, name string) string {
	return fmt.Sprintf("---\napiVersion: $NS.example.com/v1alpha1\nkind: %s\nmetadata: {name: %[2]s}\nspec: {text: %[2]s}\n", kind, name)
}

// childNode declares the object <instance>-<id>.
func childNode(id, apiVersion, kind, content string) string {
	return fmt.Sprintf(`{id: %s, template: {apiVersion: %s, kind: %s, metadata: {name: "${schema.metadata.name}-%[1]s"}, %[4]s}}`,
		id, apiVersion, kind, content)
}

// pageSaying declares the ConfigMap <instance>-page.
func pageSaying(text string) string {
	return childNode("page", "v1", "ConfigMap", fmt.Sprintf("data: {text: %q}", text))
}

// customNode declares an object of a kind from [customKind].
func customNode(kind string) string {
	return childNode(strings.ToLower(kind), "$NS.example.com/v1alpha1", kind, `spec: {text: "${schema.spec.text}"}`)
}

var (
	textPage  = pageSaying("${schema.spec.text}")
	textVault = childNode("vault", "v1", "Secret", `stringData: {key: fixed}`)
)

// customKind returns a CRD whose spec has the string text, and any further ones.
func customKind(kind string, fields ...string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s: {type: string}}}}}
`, strings.ToLower(kind), kind, strings.Join(append(fields, "text"), ": {type: string}, "))
}

func crdNamed(kind string) string {
	return "CustomResourceDefinition/" + strings.ToLower(kind) + "s.$NS.example.com"
}

// logDelay records how long after a moment the binary reported an event.
func (s *sandbox) logDelay(what string, from time.Time, event reconcile.Event) {
	s.t.Helper()
	s.t.Logf("%s: %v", what, event.Time.Sub(from).Round(time.Millisecond))
}

// openWatches counts the watches that the sandbox's user holds on a resource.
func (s *sandbox) openWatches(resource string) int {
	s.t.Helper()
	return len(filter(s.requests(), func(r cluster.Request) bool { return r.Verb == "watch" && r.Resource == resource && !r.Done }))
}

func (s *sandbox) awaitOpenWatches(resource string, want int) {
	s.t.Helper()
	eventually(s.t, func() error {
		if got := s.openWatches(resource); got != want {
			return fmt.Errorf("got %d watches on %s, want %d", got, resource, want)
		}
		return nil
	})
}

// writesNothing fails if the sandbox's user sends a write while action runs.
func (s *sandbox) writesNothing(action func()) {
	s.t.Helper()
	if writes := filter(s.requestsDuring(action), cluster.Request.IsWrite); len(writes) > 0 {
		s.t.Errorf("want no writes, got %v", writes)
	}
}

func (s *sandbox) wantObjects(kind string, want ...string) {
	s.t.Helper()
	if got := s.names(kind); !slices.Equal(got, want) {
		s.t.Errorf("got the %ss %v, want %v", kind, got, want)
	}
}

// refuses runs a command that must end with exit 2, one line that matches, and nothing else.
func (s *sandbox) refuses(pattern string, args ...string) {
	s.t.Helper()
	r := s.exits(2, args...).wantStderr(s.expand(pattern))
	if r.stdout != "" || strings.Count(r.stderr, "\n") != 1 {
		s.t.Errorf("want one line on stderr and nothing on stdout:\n%s", r)
	}
}

// neverPrinted checks that no line of standard output matches.
func (r result) neverPrinted(pattern string) result {
	r.t.Helper()
	if regexp.MustCompile("(?m)" + pattern).MatchString(r.stdout) {
		r.t.Errorf("want no %#q on stdout:\n%s", pattern, r)
	}
	return r
}

// repairs edits a page, and waits until the process has said so and put it right.
func (s *sandbox) repairs(p *process, page string) {
	s.t.Helper()
	want := s.field("ConfigMap/"+page, ".data.text")
	s.patch("ConfigMap/"+page, `data: {text: scribble}`)
	p.awaitEvent(reconcile.EventDrift, `"name":"`+page+`"`)
	p.awaitEvent(reconcile.EventRepair, `"name":"`+page+`"`)
	s.wantField("ConfigMap/"+page, ".data.text", want)
}
