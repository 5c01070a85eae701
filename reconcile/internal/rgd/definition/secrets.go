package definition

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// maxInheritedDepth ends the tracing of secrets in a graph that nests itself.
const maxInheritedDepth = 8

// InheritSecrets marks a spec field as secret in a compiled graph if it is secret in the graph of the same kind among others.
func (c *Compiler) InheritSecrets(ctx context.Context, others map[schema.GroupKind]*Compiled) {
	for kind, other := range others {
		if rgd := c.done[kind]; rgd != nil && rgd.Graph != nil && other.Graph != nil && rgd.inherit(other.Graph.Kind().Sensitive) {
			c.compileAndPropagate(ctx, rgd)
		}
	}
}

// compileAndPropagate compiles a graph, and then recompiles each nested graph whose spec fields it fills with secrets.
func (c *Compiler) compileAndPropagate(ctx context.Context, outer *Compiled) {
	outer.Err = c.compileGraph(ctx, outer)
	if outer.Graph == nil {
		return
	}
	grew := false
	for _, node := range outer.Graph.Nodes() {
		if inner := c.done[node.Kind.GVK.GroupKind()]; !node.External && inner != nil && inner.Graph != nil && inner.inherit(node.Sensitive) {
			c.compileAndPropagate(ctx, inner)
			grew = true
		}
	}
	if grew { // the inner status may be sensitive now
		c.compileAndPropagate(ctx, outer)
	}
}

// inherit marks the spec fields among the paths as sensitive, and reports whether any of them was not sensitive before.
func (rgd *Compiled) inherit(paths []field.Path) bool {
	known := len(rgd.inherited)
	for _, path := range paths {
		if path.HasPrefix(field.Keys("spec")) && !slices.ContainsFunc(slices.Concat(rgd.inherited, rgd.Graph.Kind().Sensitive), path.HasPrefix) {
			rgd.inherited = append(slices.Clip(rgd.inherited), path[:min(len(path), maxInheritedDepth)])
		}
	}
	return len(rgd.inherited) > known
}
