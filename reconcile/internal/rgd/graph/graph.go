// Package graph compiles a ResourceGraphDefinition into an immutable graph, and walks it for one instance at a time. It has no
// client: the caller supplies the schemas, and decides what to do with each rendered object.
package graph

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// An Object is an unstructured Kubernetes object. This package never modifies one, and results may share structure with inputs.
type Object = map[string]any

// The limits that apply where Options leaves them at zero.
const (
	DefaultCostLimit       = 10_000_000
	DefaultCollectionLimit = 1000
)

// Options configure Compile.
type Options struct {
	// Kinds looks up a kind that a node uses. If the result is nil or has no schema, the node is not checked and gets a warning.
	Kinds func(schema.GroupVersionKind) *kinds.Kind
	// CostLimit bounds the work of one evaluation of one expression.
	CostLimit uint64
	// CollectionLimit bounds the members of one forEach.
	CollectionLimit int
	// ShowSecrets lets a problem quote the literals of an expression that fills a secret.
	ShowSecrets bool
	// Inherited holds the fields that other definitions make secret.
	Inherited Inherited
	// KroVersions lists the kro versions to check against, or is empty for all. If there are several, what only one of them refuses is
	// a warning. Where versions read a value differently, the first version decides.
	KroVersions []*dialect.Dialect
}

// A Problem is a mistake in a definition, or a warning about it.
type Problem struct {
	Warning bool
	// Path starts at the root of the definition.
	Path field.Path
	// Offset is a byte in the string at Path, or -1 for the key.
	Offset int
	// Node is a resource id or "schema"; it is empty for the document itself.
	Node          string
	Message, Hint string
	// Lacking is set if the problem is an unknown field. It lists the kinds whose schema may be missing that field.
	Lacking []schema.GroupVersionKind
	// Schemaless is set if the problem is that this kind has no schema, or is no longer served.
	Schemaless schema.GroupVersionKind
	// KroVersions is set if only those versions have the problem. Refused is set if they would reject the definition.
	KroVersions []*dialect.Dialect
	Refused     bool
	// Feature is the language feature that KroVersions object to, or 0.
	Feature dialect.Feature
	// Redacted is set if the line of the file may hold a secret, and must not be quoted.
	Redacted bool
	// Gate is the feature gate that kro needs, if that is the problem.
	Gate string
}

// A Header holds what can be read from a definition without compiling it.
type Header struct {
	Name       string
	GVK        schema.GroupVersionKind
	Plural     string
	Namespaced bool
	ShortNames []string
	// PreviousVersions lists the kind's other API versions.
	PreviousVersions []string
	// Manual is set if instances stay on their revision until they are promoted.
	Manual bool
	// Uses lists the distinct kinds of the templates and references, in order.
	Uses []schema.GroupVersionKind
	// Templates lists the kinds of the templates alone, and RefersTo those of the references.
	Templates, RefersTo []schema.GroupKind
}

// Declares reports whether a template has that kind.
func (h Header) Declares(kind schema.GroupKind) bool { return slices.Contains(h.Templates, kind) }

// UsesKind reports whether a template or a reference has that kind, in any version.
func (h Header) UsesKind(kind schema.GroupKind) bool {
	return slices.ContainsFunc(h.Uses, func(gvk schema.GroupVersionKind) bool { return gvk.GroupKind() == kind })
}

// A Graph is a compiled definition. It is immutable and safe for concurrent use.
type Graph struct {
	header    Header
	crd       *apiextensionsv1.CustomResourceDefinition
	kind      *kinds.Kind
	unchecked []UncheckedPart
	nodes     []*Node
	byID      map[string]*Node
	levels    [][]*Node

	instance   *expr.Schema
	status     *template
	conditions []slot
	// secrets holds the sensitive parts of the instance and of each node's variable.
	secrets secrets

	readsOwnMetadata, ambiguous bool

	costLimit       uint64
	collectionLimit int
}

// CRD returns the generated CRD of the instance kind. It is shared, and must not be modified.
func (g *Graph) CRD() *apiextensionsv1.CustomResourceDefinition { return g.crd }

// Kind describes the instance kind. A field is sensitive if it feeds a secret (spec) or is computed from a secret (status).
func (g *Graph) Kind() *kinds.Kind { return g.kind }

// Nodes returns the nodes in topological order, and otherwise in the order of the definition.
func (g *Graph) Nodes() []*Node { return g.nodes }

// Node returns the node with that id, or nil.
func (g *Graph) Node(id string) *Node { return g.byID[id] }

// HasConditions reports whether the definition has its own status.conditions.
func (g *Graph) HasConditions() bool { return len(g.conditions) > 0 }

// ReadsOwnMetadata reports whether an expression may read instance metadata that a reconciler's own writes can change: any field but
// name, namespace, uid, generation and creationTimestamp. When in doubt, it returns true.
func (g *Graph) ReadsOwnMetadata() bool { return g.readsOwnMetadata }

// IsAmbiguous reports whether a different order of [Options.KroVersions] would give a different graph.
func (g *Graph) IsAmbiguous() bool { return g.ambiguous }

// A Node is an entry of spec.resources. It is read-only.
type Node struct {
	ID string
	// Kind is never nil.
	Kind *kinds.Kind
	// External is set for an externalRef, Collection for a forEach or a selector, and Conditional for an includeWhen.
	External, Collection, Conditional bool
	DependsOn                         []string
	// Level counts the edges on the longest chain of dependencies.
	Level int
	// OwnNamespace is set if the template or reference has a metadata.namespace.
	OwnNamespace bool
	// Defines is the kind that the node installs, if its template is a CRD.
	Defines schema.GroupKind
	// Sensitive lists the fields of the node's object that must be masked.
	Sensitive []field.Path

	index  int        // in Graph.Nodes
	path   field.Path // in the definition
	schema *expr.Schema
	// lastLevel is the highest level that the node could have without moving a dependent beyond the graph's last level.
	lastLevel int
	// scopeKnown is false if Kind.Namespaced is only a guess.
	scopeKnown bool
	// body is the template or the externalRef.
	body                   *template
	iterators              []iterator
	includeWhen, readyWhen []slot
	// needs holds the node's dependencies. gates holds the dependencies that includeWhen reads.
	needs, gates []*Node
	// secrets holds the sensitive parts of the iterator variables and of the variable each.
	secrets secrets
}

// ApplyOrder is the value of kro's apply-order annotation.
func (n *Node) ApplyOrder(kro *dialect.Dialect) int {
	if kro.OrdersByDependents {
		return n.lastLevel + 1
	}
	return n.Level + 1
}

// RepeatsReadyWhen reports whether an includeWhen entry of the node has exactly the same text as a dependency's readyWhen entry.
func (n *Node) RepeatsReadyWhen() bool {
	return slices.ContainsFunc(n.includeWhen, func(own slot) bool {
		return slices.ContainsFunc(n.gates, func(gate *Node) bool {
			return slices.ContainsFunc(gate.readyWhen, func(test slot) bool { return test.expression.Text == own.expression.Text })
		})
	})
}

var expressionInText = lazyRegexp(`\$\{[^}]*\}`)

// GuessName returns the node's metadata.name with every ${...} in it replaced by text.
func (n *Node) GuessName(text string) string {
	p, _ := n.body.root.locate(namePath, nil)
	if p.isSlot {
		return expressionInText().ReplaceAllLiteralString(n.body.slots[p.slot].expression.Text, text)
	}
	return field.At[string](p.literal)
}

// Unrendered returns the node's template with an unknown value in place of each expression.
func (n *Node) Unrendered() Object {
	return n.body.root.fill(slices.Repeat([]any{field.Unknown}, len(n.body.slots))).(Object)
}

// PathOf returns where the definition has a field of [Node.Unrendered], or else the field's nearest parent.
func (n *Node) PathOf(at field.Path) field.Path {
	_, written := n.body.root.locate(at, nil)
	return slices.Concat(n.body.base, written)
}

// HasExpressions reports whether the node's template has any.
func (n *Node) HasExpressions() bool { return len(n.body.slots) > 0 }

// MayBeUnordered reports whether the compiler has warned that a value in the node comes in the order of a map.
func (n *Node) MayBeUnordered() bool {
	return slices.ContainsFunc(n.inputs(), func(s slot) bool { return s.expression.Disorder.Exists() })
}

// InstanceReads returns the fields of the instance that the node's template, forEach and includeWhen name.
func (n *Node) InstanceReads() (paths []field.Path) {
	for _, s := range n.inputs() {
		for _, read := range s.expression.Reads {
			if read.Variable == instanceVariable {
				paths = append(paths, read.Path)
			}
		}
	}
	return paths
}

// selects reports whether the node is an externalRef with a selector.
func (n *Node) selects() bool { return n.External && n.Collection }

// The built-in variables. Every other variable is a node or an iterator.
const (
	instanceVariable = "schema"
	memberVariable   = "each"
)
