package offline

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// generateInstances returns valid instances of a graph that has none in the input: the example that schema prints, and
// one with every field set and every switch on. It returns none if no valid instance could be made up.
func (in *workspace) generateInstances(ctx context.Context, rgd *definition.Compiled) (instances []*unstructured.Unstructured) {
	described, err := in.describe(ctx, rgd, rgd.Graph.CRD())
	if err != nil {
		return nil
	}
	full := field.Draft{Object: described.Full}
	field.Leaves(described.Full, func(at field.Path, value any) {
		if value == false {
			full.Set(at, true)
		}
	})
	for _, content := range slices.CompactFunc([]map[string]any{described.Example, full.Object}, func(a, b map[string]any) bool { return object.Digest(a) == object.Digest(b) }) {
		instance := object.Wrap(content).DeepCopy()
		instance.SetName([]string{"example", "example-full"}[len(instances)])
		if rgd.Definition.Header.Namespaced {
			instance.SetNamespace(in.opts.Namespace)
		}
		if rgd.Accepts(api.Document{Object: instance}) {
			instances = append(instances, instance)
		}
	}
	return instances
}

// generateMissing makes up instances for each changed graph that has none, and notes the graphs that are new.
func (p *PriorState) generateMissing(ctx context.Context, before *workspace) {
	tried := map[schema.GroupKind]bool{}
	for key := range p.children {
		tried[key.Kind] = true
	}
	for _, rgd := range p.Chosen {
		earlier := p.earlier[rgd.GroupKind()]
		if earlier == nil {
			p.Gaps = append(p.Gaps, rgd.Name()+" is not in the --from files, so the RGD and its instances are planned as new")
		}
		if earlier == nil || !rgd.Definition.Differs || tried[rgd.GroupKind()] {
			continue
		}
		instances := slices.DeleteFunc(before.generateInstances(ctx, earlier), func(instance *unstructured.Unstructured) bool { return slices.Contains(p.Keys, object.KeyOf(instance)) })
		if len(instances) == 0 {
			p.Untried = cmp.Or(p.Untried, "the input has no instance of "+rgd.Name()+" and none could be generated, so only its schema was compared")
			continue
		}
		p.Gaps = append(p.Gaps, "the input has no instance of "+rgd.Name()+", so generated instances were planned; real instances may differ")
		for _, instance := range instances {
			p.simulate(ctx, earlier, instance)
			p.Keys, p.Generated[object.KeyOf(instance)] = append(p.Keys, object.KeyOf(instance)), true
		}
	}
	slices.SortFunc(p.Keys, object.Key.Compare)
}

// WasTried reports whether some simulated instance of a kind has had objects of a node, named or not.
func (p *PriorState) WasTried(kind schema.GroupKind, node string) bool {
	for key, children := range p.children {
		if key.Kind == kind && (slices.ContainsFunc(children, func(child *unstructured.Unstructured) bool { return applyset.NodeOf(child) == node }) ||
			slices.ContainsFunc(p.Unnamed[key], func(n *graph.Node) bool { return n.ID == node })) {
			return true
		}
	}
	return false
}
