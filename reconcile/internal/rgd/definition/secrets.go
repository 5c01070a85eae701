package definition

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// InheritSecrets marks a spec field as secret in a compiled graph if it is secret in the graph of the same kind among others.
func (c *Compiler) InheritSecrets(ctx context.Context, others map[schema.GroupKind]*Compiled) {
	for kind, other := range others {
		if rgd := c.done[kind]; rgd != nil && rgd.Graph != nil && other.Graph != nil && rgd.inherit(other.Graph.Kind().Sensitive) {
			c.compileAndPropagate(ctx, rgd)
		}
	}
}

// compileAndPropagate compiles a graph with the secrets of its other versions, and then recompiles each nested graph whose
// spec fields it fills with secrets.
func (c *Compiler) compileAndPropagate(ctx context.Context, outer *Compiled) {
	outer.Err = c.compileGraph(ctx, outer)
	if outer.Graph != nil && c.inheritFromVersions(ctx, outer) {
		outer.Err = c.compileGraph(ctx, outer)
	}
	if outer.Graph == nil {
		outer.hasUntracedSecrets = c.mayHandleSecrets(outer.Definition)
		if outer.hasUntracedSecrets && outer.unsupported != "" {
			c.propagateUntraced(ctx, outer.Definition)
		}
		return
	}
	if c.propagate(ctx, outer.Graph) { // the inner status may be sensitive now
		c.compileAndPropagate(ctx, outer)
	}
}

// propagate recompiles each nested graph whose spec fields a graph fills with new secrets, and reports whether there was one.
func (c *Compiler) propagate(ctx context.Context, outer *graph.Graph) (grew bool) {
	for _, node := range outer.Nodes() {
		if inner := c.done[node.Kind.GVK.GroupKind()]; !node.External && inner != nil && inner.Graph != nil && inner.inherit(node.Sensitive) {
			c.compileAndPropagate(ctx, inner)
			grew = true
		}
	}
	return grew
}

// untraced holds the fields of an instance that count as secret if its graph may handle secrets and cannot be compiled.
var untraced = []field.Path{field.Keys("spec"), field.Keys("status")}

// propagateUntraced makes the whole spec secret in each graph that a definition nests, as nothing tells which fields it fills with secrets.
func (c *Compiler) propagateUntraced(ctx context.Context, outer *Definition) {
	for _, kind := range outer.Header.Templates {
		if d := ByKind(c.known, kind); d != nil {
			if inner := c.Compile(ctx, d); inner.Graph != nil && inner.inherit(untraced) {
				c.compileAndPropagate(ctx, inner)
			}
		}
	}
}

// SensitiveFields returns the fields of an instance that are secret. Without a graph to tell, all are if any may be.
func (rgd *Compiled) SensitiveFields() []field.Path {
	switch {
	case rgd.Graph != nil:
		return rgd.Graph.Kind().Sensitive
	case rgd.hasUntracedSecrets:
		return untraced
	}
	return nil
}

// inherit marks the spec fields among the paths as sensitive, and reports whether any of them was not sensitive before.
func (rgd *Compiled) inherit(paths []field.Path) bool {
	known := len(rgd.inherited)
	rgd.inherited = rgd.inherited.WithSpec(rgd.Graph, paths)
	return len(rgd.inherited) > known
}

// A tracedVersion identifies another version of a definition by the digest of its spec, and says how many fields it was given as secret.
type tracedVersion struct {
	spec      uint64
	inherited int
}

// inheritFromVersions adds what the definition's other versions make secret, and reports whether any of that is new. Those
// are the cluster's RGD, its revisions, and the version that the run had before a reload.
func (c *Compiler) inheritFromVersions(ctx context.Context, rgd *Compiled) bool {
	known := len(rgd.inherited)
	if old := c.Previous[rgd.GroupKind()]; old != nil && old.Graph != nil {
		rgd.inherited = rgd.inherited.WithVersion(rgd.Graph, old.Graph)
	}
	for _, version := range rgd.Definition.otherVersions {
		traced := tracedVersion{object.Digest(version.Spec()), len(rgd.inherited)}
		if slices.Contains(rgd.traced, traced) || version.SameSpec(rgd.Definition) || len(rgd.inherited) == 0 && !c.mayHandleSecrets(version) {
			continue
		}
		options := graph.Options{Inherited: rgd.inherited, Kinds: func(gvk schema.GroupVersionKind) *kinds.Kind {
			kind, _ := c.kind(ctx, gvk) // a kind without a schema is traced just as well
			return kind
		}}
		rgd.traced = append(slices.Clip(rgd.traced), traced)
		if g, _ := graph.Compile(version.Document.Object.Object, options); g != nil {
			rgd.inherited = rgd.inherited.WithVersion(rgd.Graph, g)
			c.propagate(ctx, g) // a pinned instance may still run that version
		}
	}
	return len(rgd.inherited) > known
}

// mayHandleSecrets reports whether a definition uses a kind that has secret fields, or another graph, which may.
func (c *Compiler) mayHandleSecrets(d *Definition) bool {
	return slices.ContainsFunc(d.Header.Uses, func(gvk schema.GroupVersionKind) bool {
		kind := builtinKind(gvk)
		return kind != nil && len(kind.Sensitive) > 0 || ByKind(c.known, gvk.GroupKind()) != nil
	})
}
