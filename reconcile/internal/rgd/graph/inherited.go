package graph

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// maxInheritedDepth ends the tracing of secrets in a graph that nests itself.
const maxInheritedDepth = 8

// Inherited holds the fields that other definitions make secret: a graph that nests this one, or
// another version of it, whose values may still be in the cluster. It only ever grows.
type Inherited []inheritedField

type inheritedField struct {
	// node and kind are zero for a field of the instance.
	node string
	kind schema.GroupKind
	path field.Path
}

// WithSpec adds those of an instance's fields that are in its spec, unless g, which may be nil, makes them secret by itself.
func (in Inherited) WithSpec(g *Graph, paths []field.Path) Inherited {
	for _, path := range paths {
		if path.HasPrefix(field.Keys("spec")) && (g == nil || !slices.ContainsFunc(g.kind.Sensitive, path.HasPrefix)) {
			in = in.with(inheritedField{path: path[:min(len(path), maxInheritedDepth)]})
		}
	}
	return in
}

// WithVersion adds all that another version of the graph makes secret, and g does not. g may be nil.
func (in Inherited) WithVersion(g, version *Graph) Inherited {
	for _, path := range version.kind.Sensitive {
		if g == nil || !slices.ContainsFunc(g.kind.Sensitive, path.HasPrefix) {
			in = in.with(inheritedField{path: path})
		}
	}
	for _, n := range version.nodes {
		known := n.Kind.Sensitive
		if g != nil && g.hasNode(n.ID, n.Kind.GVK.GroupKind()) {
			known = g.Node(n.ID).Sensitive
		}
		for _, path := range n.Sensitive {
			if !slices.ContainsFunc(known, path.HasPrefix) {
				in = in.with(inheritedField{n.ID, n.Kind.GVK.GroupKind(), path})
			}
		}
	}
	return in
}

func (in Inherited) with(f inheritedField) Inherited {
	if slices.ContainsFunc(in, func(known inheritedField) bool {
		return known.node == f.node && known.kind == f.kind && f.path.HasPrefix(known.path)
	}) {
		return in
	}
	return append(slices.Clip(in), f)
}

// Equal reports whether both hold the same fields in the same order.
func (in Inherited) Equal(other Inherited) bool {
	return slices.EqualFunc(in, other, func(a, b inheritedField) bool {
		return a.node == b.node && a.kind == b.kind && slices.Equal(a.path, b.path)
	})
}

// inInstance returns the fields in one section of the instance, which is spec or status.
func (in Inherited) inInstance(section string) (paths []field.Path) {
	for _, f := range in {
		if f.node == "" && f.path.HasPrefix(field.Keys(section)) {
			paths = append(paths, f.path)
		}
	}
	return paths
}

// inNode returns the fields of a node. Those of a node that the graph no longer has go to every node of its kind, as it may have been renamed.
func (in Inherited) inNode(g *Graph, n *Node) (paths []field.Path) {
	for _, f := range in {
		if f.kind == n.Kind.GVK.GroupKind() && (f.node == n.ID || !g.hasNode(f.node, f.kind)) {
			paths = append(paths, f.path)
		}
	}
	return paths
}

func (g *Graph) hasNode(id string, kind schema.GroupKind) bool {
	return g.Node(id) != nil && g.Node(id).Kind.GVK.GroupKind() == kind
}
