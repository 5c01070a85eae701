// Package graph compiles a ResourceGraphDefinition into an immutable graph and
// walks it for one instance at a time. It has no client: the caller supplies
// the schemas, and decides what becomes of each rendered object.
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

// An Object is a Kubernetes object in unstructured form. This package never
// modifies one, and its results may share structure with its inputs.
type Object = map[string]any

// The limits that apply where Options leaves them at zero.
const (
	DefaultCostLimit       = 10_000_000
	DefaultCollectionLimit = 1000
)

// Options configure Compile.
type Options struct {
	// Kinds describes a kind that a node uses. A nil result, or one without a
	// schema, earns a warning and leaves that node unchecked.
	Kinds func(schema.GroupVersionKind) *kinds.Kind
	// CostLimit bounds the work of one evaluation of one expression.
	CostLimit uint64
	// CollectionLimit bounds the members of one forEach.
	CollectionLimit int
	// ShowSecrets lets a problem quote the literals of an expression that fills a secret.
	ShowSecrets bool
	// Inherited holds the spec fields that an enclosing graph fills with secrets.
	Inherited []field.Path
	// KroVersions holds those that the definition may be for, or is empty for all. What
	// only one of several refuses is a warning. The first decides what is ambiguous.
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
	// Lacking holds the kinds of which one may lack a field that the definition names.
	Lacking []schema.GroupVersionKind
	// KroVersion is set if the problem is only that one's, and Refused if it would not run the definition.
	KroVersion *dialect.Dialect
	Refused    bool
	// Feature is what that release objects to, if it has a name.
	Feature dialect.Feature
	// Redacted is set if the line of the file may hold a secret, and must not be quoted.
	Redacted bool
	// Gate is the feature gate that kro needs, if that is the problem.
	Gate string
}

// A Header is what can be told of a definition without compiling it.
type Header struct {
	Name       string
	GVK        schema.GroupVersionKind
	Plural     string
	Namespaced bool
	ShortNames []string
	// Uses lists the distinct kinds of the templates and references, in order.
	Uses []schema.GroupVersionKind
}

// A Graph is a compiled definition. It is immutable and safe for concurrent use.
type Graph struct {
	header Header
	crd    *apiextensionsv1.CustomResourceDefinition
	kind   *kinds.Kind
	nodes  []*Node
	byID   map[string]*Node
	levels [][]*Node

	instance   *expr.Schema
	status     *template
	conditions []slot
	// secrets holds the sensitive parts of the instance and of each node's variable.
	secrets secrets

	readsOwnMetadata, ambiguous bool

	costLimit       uint64
	collectionLimit int
}

// CRD returns the definition of the instance kind. It is shared and read-only.
func (g *Graph) CRD() *apiextensionsv1.CustomResourceDefinition { return g.crd }

// Kind describes the instance kind. Its sensitive fields are the spec fields
// that feed a sensitive field, and the status fields computed from one.
func (g *Graph) Kind() *kinds.Kind { return g.kind }

// Nodes returns the nodes, each after its dependencies and otherwise as declared.
func (g *Graph) Nodes() []*Node { return g.nodes }

// Node returns the node with that id, or nil.
func (g *Graph) Node(id string) *Node { return g.byID[id] }

// HasConditions reports whether the definition has its own status.conditions.
func (g *Graph) HasConditions() bool { return len(g.conditions) > 0 }

// ReadsOwnMetadata reports whether an expression may read metadata of the
// instance that a reconciler's own writes can change: any but its name,
// namespace, uid, generation and creationTimestamp. It errs towards yes.
func (g *Graph) ReadsOwnMetadata() bool { return g.readsOwnMetadata }

// IsAmbiguous reports whether another order of [Options.KroVersions] would give another graph.
func (g *Graph) IsAmbiguous() bool { return g.ambiguous }

// A Node is an entry of spec.resources. It is read-only.
type Node struct {
	ID string
	// Kind is never nil.
	Kind *kinds.Kind
	// External is set for an externalRef, Collection for a forEach or a
	// selector, and Conditional for an includeWhen.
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
	// scopeKnown is unset if Kind.Namespaced is only a guess.
	scopeKnown bool
	// body is the template or the externalRef.
	body                   *template
	iterators              []iterator
	includeWhen, readyWhen []slot
	// needs are the dependencies, and gates those of them that includeWhen names.
	needs, gates []*Node
	// secrets holds the sensitive parts of the iterators and of each.
	secrets secrets
}

// ApplyOrder is the value of kro's apply-order annotation.
func (n *Node) ApplyOrder() int { return n.Level + 1 }

// RepeatsReadyWhen reports whether one of the node's includeWhen has the very text of a dependency's readyWhen.
func (n *Node) RepeatsReadyWhen() bool {
	return slices.ContainsFunc(n.includeWhen, func(own slot) bool {
		return slices.ContainsFunc(n.gates, func(gate *Node) bool {
			return slices.ContainsFunc(gate.readyWhen, func(test slot) bool { return test.expression.Text == own.expression.Text })
		})
	})
}

var expressionInText = lazyRegexp(`\$\{[^}]*\}`)

// GuessName returns the name that the node's object would have if every expression in it gave the same text.
func (n *Node) GuessName(text string) string {
	p, _ := n.body.root.locate(metadataPath.Key("name"), nil)
	if p.isSlot {
		return expressionInText().ReplaceAllLiteralString(n.body.slots[p.slot].expression.Text, text)
	}
	return get[string](p.literal)
}

// selects reports whether the node is an externalRef with a selector.
func (n *Node) selects() bool { return n.External && n.Collection }

// The variables that are no node or iterator.
const (
	instanceVariable = "schema"
	memberVariable   = "each"
)
