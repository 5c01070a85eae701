//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

var stormKits = []string{"a", "b", "c"}

// A stormGraph is like [harness.KitGraph], with a password that feeds the Secret.
type stormGraph struct {
	// revision shows in the base, and so tells which graph a process goes by.
	revision int
	// account is the id of the ServiceAccount's node, if there is one.
	account string
}

func (g stormGraph) text(group string) string {
	text := fmt.Sprintf(`
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: storm}
spec:
  schema:
    apiVersion: v1alpha1
    group: %s
    kind: Kit
    spec: {text: string, parts: "[]string", vault: boolean, password: string}
  resources:
    - id: base
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}-base"}
        data: {text: "${schema.spec.text}", revision: "%d"}
    - id: parts
      forEach: [{part: "${schema.spec.parts}"}]
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}-${part}"}
        data: {text: "${base.data.text}"}
    - id: vault
      includeWhen: ["${schema.spec.vault}"]
      template:
        apiVersion: v1
        kind: Secret
        metadata: {name: "${schema.metadata.name}-vault"}
        stringData: {owner: "of ${base.metadata.name}", password: "${schema.spec.password}"}`, group, g.revision)
	if g.account != "" {
		text += strings.Replace(harness.KitAccount, "id: account", "id: "+g.account, 1)
	}
	return text
}

type stormSpec struct {
	text  string
	parts []string
	vault bool
}

// stormPassword never changes, so a process that knows a Kit knows what to mask.
func stormPassword(kit string) string { return harness.Marker + "-of-" + kit }

func (s *storm) manifest(kit string, spec stormSpec) string {
	return fmt.Sprintf(`{apiVersion: %s/v1alpha1, kind: Kit, metadata: {name: %s}, spec: {text: %s, parts: [%s], vault: %t, password: %s}}`,
		s.group, kit, spec.text, strings.Join(spec.parts, ", "), spec.vault, stormPassword(kit))
}

// kitKind is the kind of Kits, as [harness.Sandbox.Ref] reads it.
func (s *storm) kitKind() string { return s.group + "/v1alpha1 Kit" }

func (s *storm) anyKit() string { return s.pick(stormKits...) }

// childrenOf lists what a Kit should have, as Kind/name.
func (s *storm) childrenOf(kit string) []string {
	children := []string{"ConfigMap/" + kit + "-base"}
	for _, part := range s.specs[kit].parts {
		children = append(children, "ConfigMap/"+kit+"-"+part)
	}
	if s.specs[kit].vault {
		children = append(children, "Secret/"+kit+"-vault")
	}
	if s.graph.account != "" {
		children = append(children, "ServiceAccount/"+kit+"-base")
	}
	return children
}

// change makes any change that needs no help from a reconciler.
func (s *storm) change() {
	kit := s.anyKit()
	_, wanted := s.specs[kit]
	switch action := s.IntN(8); {
	case action < 2 && !s.leaving[kit], !wanted && !s.leaving[kit]:
		s.changeSpec(kit)
	case action < 4 && wanted:
		s.deleteKit(kit)
	case action < 5:
		s.changeGraph()
	default:
		s.damage(kit)
	}
}

// changeSpec first waits for the teardown of an earlier Kit of that name.
func (s *storm) changeSpec(kit string) {
	if s.leaving[kit] {
		s.awaitTeardown(kit)
	}
	s.edits++
	s.setSpec(kit, stormSpec{text: fmt.Sprint("text", s.edits), parts: strings.Fields(s.pick("", "p", "p q", "q p r")), vault: s.oneIn(2)})
}

func (s *storm) setSpec(kit string, spec stormSpec) {
	s.log("set %s to %+v", kit, spec)
	s.Apply(s.manifest(kit, spec))
	s.specs[kit] = spec
	delete(s.leaving, kit)
}

func (s *storm) deleteKit(kit string) {
	if _, wanted := s.specs[kit]; wanted {
		s.log("delete %s", kit)
		s.Delete(s.kitKind() + "/" + kit)
		delete(s.specs, kit)
		s.leaving[kit] = true
	}
}

func (s *storm) awaitTeardown(kit string) {
	s.up()
	s.awaitTrue("the teardown of "+kit, func() bool { return s.Find(s.kitKind()+"/"+kit) == nil })
}

// recreate forces a Kit out and creates it again. The new one inherits only the
// kinds that it leads to, so the old one must have settled with this spec and
// graph, and the new one must be served before either changes.
func (s *storm) recreate(kit string, spec stormSpec) {
	s.deleteKit(kit)
	s.log("force the finalizer off %s", kit)
	s.patchIfThere(s.kitKind()+"/"+kit, `{"metadata":{"finalizers":null}}`)
	s.setSpec(kit, spec)
}

func (s *storm) nextGraph() string {
	s.graph = stormGraph{revision: s.graph.revision + 1, account: s.pick("", "account", "renamed")}
	s.log("set the graph to %+v", s.graph)
	return s.graph.text(s.group)
}

// changeGraph saves by renaming, so no reader sees half a file.
func (s *storm) changeGraph() {
	harness.Check(s.T, os.Rename(s.Write("graph.new", s.nextGraph()), filepath.Join(s.Dir, "graph.yaml")))
}

// rewriteGraph saves in place. A process that is starting may refuse half a file.
func (s *storm) rewriteGraph() {
	if s.running != nil {
		s.awaitTrue("the start", func() bool { return s.running.Output() != "" })
	}
	s.Write("graph.yaml", s.nextGraph())
}

// damage edits or deletes a child, if there is one.
func (s *storm) damage(kit string) {
	child := s.pick("ConfigMap/"+kit+"-base", "ConfigMap/"+kit+"-p", "Secret/"+kit+"-vault", "ServiceAccount/"+kit+"-base")
	if s.oneIn(2) {
		s.deleteChild(child)
		return
	}
	patch := `{"metadata":{"labels":{"app.kubernetes.io/managed-by":"storm"}}}`
	if strings.HasPrefix(child, "Secret/") {
		patch = s.pick(patch, `{"stringData":{"password":"scribble"}}`)
	}
	s.log("patch %s with %s", child, patch)
	s.patchIfThere(child, patch)
}

func (s *storm) deleteChild(child string) {
	s.log("delete %s", child)
	ref := s.Ref(child)
	s.ifThere(s.Cluster.ClientFor(s.T, ref).Delete(s.T.Context(), ref.Name, metav1.DeleteOptions{}))
}

// stripLabels unlabels a child. What has no label may not be deleted, so it is one
// that stays in the graph, and gets them back before its Kit can go.
func (s *storm) stripLabels() {
	kit := s.anyKit()
	if _, wanted := s.specs[kit]; !wanted {
		s.changeSpec(kit)
	}
	base := "ConfigMap/" + kit + "-base"
	s.log("strip %s", base)
	s.patchIfThere(base, `{"metadata":{"labels":null}}`)
	s.up()
	s.awaitTrue("the labels of "+base, func() bool { return s.Field(base, `.metadata.labels.kro\.run/node-id`) == "base" })
}

func (s *storm) patchIfThere(name, patch string) {
	ref := s.Ref(name)
	_, err := s.Cluster.ClientFor(s.T, ref).Patch(s.T.Context(), ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.ifThere(err)
}

func (s *storm) ifThere(err error) {
	if !apierrors.IsNotFound(err) {
		harness.Check(s.T, err)
	}
}
