package assess_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"weak"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

const twoReferences = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shop}
spec:
  schema: {apiVersion: v1alpha1, kind: Shop}
  resources:
    - {id: left, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: left}}}
    - {id: right, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: right}}}
    - {id: ofLeft, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: of-left}, data: "${left.data}"}}
    - {id: ofRight, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: of-right}, data: "${right.data}"}}
`

// A cache returns the same object in memory for as long as that object does not change, as an informer does.
type cache struct {
	assess.Store
	byName map[string]*unstructured.Unstructured
}

func (c cache) Reference(_ context.Context, ref graph.Reference) ([]*unstructured.Unstructured, error) {
	return []*unstructured.Unstructured{c.byName[ref.Name]}, nil
}

// The references change in turn, so in each walk one child has the same inputs as in the walk before.
func TestAWalkKeepsNoEarlierWalkInMemory(t *testing.T) {
	s := assesstest.NewScene(t, twoReferences)
	names := []string{"left", "right"}
	for _, name := range names {
		s.Live[name] = rgdtest.Parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: `+name+`}, data: {turn: none}}`)
	}
	s.Adjust = func(in *assess.Instance) { in.Store = cache{in.Store, s.Live} }
	apply := func(_ context.Context, c *assess.Child) graph.Observed { return graph.Observed{Object: c.Desired()} }

	var earlier []weak.Pointer[assess.Walk]
	a := s.Assess(assesstest.PassView)
	for turn := range 20 {
		earlier = append(earlier, weak.Make(a.Walk))
		s.Set(names[turn%2], "data.turn", strconv.Itoa(turn))
		a = a.Apply(t.Context(), s.Object, 1, apply)
	}
	last := a.Walk
	runtime.GC()

	kept := 0
	for _, walk := range earlier {
		if walk.Value() != nil {
			kept++
		}
	}
	assesstest.Equal(t, "earlier walks in memory", kept, 0)
	assesstest.Equal(t, "children of the last walk", len(last.Children), 2)
}
