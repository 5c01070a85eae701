package graph

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

var (
	metadataPath  = field.Keys("metadata")
	namePath      = field.Keys("metadata", "name")
	namespacePath = field.Keys("metadata", "namespace")
	selectorPath  = field.Keys("metadata", "selector")
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

	secretKind      = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
	clusterRoleKind = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
)

// compileBody compiles a template or an externalRef.
func (c *compiler) compileBody(n *Node, base field.Path, body Object, env *expr.Env) {
	b := &bodyCompiler{compiler: c, node: n, env: env, template: n.body, isCRD: !n.External && n.Kind.GVK.GroupKind() == crdKind}
	n.body.base = base
	declared := n.schema
	if n.External {
		declared = referenceSchema()
	}
	if _, isMapping := body["metadata"].(Object); !isMapping && body["metadata"] != nil && !c.malformed(base.Key("metadata")) {
		c.mistake(base.Key("metadata"), "metadata must be written as a mapping")
	}
	n.body.root = b.compile(nil, body, declared, !b.isCRD)
	metadata := field.At[Object](body, "metadata")
	if metadata == nil {
		c.missing(base, "metadata", "the %s has no metadata", base[len(base)-1].Key)
		return
	}
	at := base.Key("metadata")
	c.checkNamespace(n, at, metadata)
	if n.External {
		c.checkTarget(at, metadata)
		return
	}
	c.checkReservedKeys(at, metadata)
	c.checkIdentity(n, at, metadata)
	if b.isCRD {
		n.Defines = schema.GroupKind{Group: field.At[string](body, "spec", "group"), Kind: field.At[string](body, "spec", "names", "kind")}
	}
	if n.Kind.GVK.GroupKind() == clusterRoleKind && body["aggregationRule"] != nil && body["rules"] != nil {
		c.warning(base.Key("rules"), "the control plane writes the rules of a role with an aggregationRule: this plugin does not apply these rules, but kro would keep overwriting the aggregated rules").Offset = -1
	}
}

// A bodyCompiler walks a template along the schema of its kind.
type bodyCompiler struct {
	*compiler
	node     *Node
	env      *expr.Env
	template *template
	// isCRD forbids expressions outside metadata.
	isCRD bool
}

// compile compiles one value of a template. It checks literals only if strict is set, and never at or below a field that preserves
// unknown fields. It always checks the types of expressions.
func (b *bodyCompiler) compile(at field.Path, value any, declared *expr.Schema, strict bool) *piece {
	base, strict := b.template.base, strict && !declared.Preserves()
	if b.refused(at) {
		return &piece{literal: value}
	}
	if text, ok := value.(string); ok {
		where := b.contextAt(at)
		_, takesText := declared.Takes("")
		where.refusesText, where.takesBytes = strict && !takesText, declared.TakesBytes()
		if x := b.compileValue(slices.Concat(base, at), text, where); x != nil {
			return b.addSlot(at, x, declared, strict)
		}
	}
	if strict && !b.checkType(base, at, value, declared) {
		declared = nil
	}
	return container(value, func(step field.Step, inner any) *piece {
		innerAt, innerDeclared := append(slices.Clip(at), step), declared.Element()
		switch {
		case step.IsIndex, b.refused(innerAt):
		case b.node.External && step.Key == "selector":
			innerDeclared = nil // kro checks a selector only at run time
		case strict:
			innerDeclared, _ = b.checkKey(base, at, value.(Object), step.Key, declared)
		default:
			innerDeclared, _ = declared.Field(step.Key)
		}
		return b.compile(innerAt, inner, innerDeclared, strict)
	})
}

// refused reports whether a mistake has already been reported for the value at a path in the template.
func (b *bodyCompiler) refused(at field.Path) bool {
	return len(b.reported) > 0 && b.reported[slices.Concat(b.template.base, at).String()]
}

func (b *bodyCompiler) contextAt(at field.Path) exprContext {
	where := exprContext{env: b.env, ignoresOrder: b.node.External, redact: !b.options.ShowSecrets && b.node.keepsSecretAt(at)}
	if slices.Equal(at, namePath) || slices.Equal(at, namespacePath) && !b.graph.header.Namespaced && !b.node.selects() {
		where.noOmit = at.String()
	}
	return where
}

const textAroundHint = "any text around the ${...} makes a string, even a space or a final newline"

// addSlot checks that an expression's type fits its field, and adds the expression to the template.
func (b *bodyCompiler) addSlot(at field.Path, x *expr.Expression, declared *expr.Schema, strict bool) *piece {
	s := slot{x, slices.Concat(b.template.base, at)}
	want, takesText := declared.Takes("")
	switch {
	case b.isCRD && !at.HasPrefix(metadataPath):
		b.mistake(s.path, "a CustomResourceDefinition can have expressions only in its metadata").Offset = x.Offset
	case !b.isValid(s):
	case b.node.External && slices.Equal(at, selectorPath) && (!x.Standalone || !x.Type.MayBeObject()):
		b.mistake(s.path, "%s: %s does not give a label selector", at, brief(x.Code())).Offset = x.Offset
	case strict && !x.Standalone && !takesText:
		p := b.mistake(s.path, "%s: got string, want %s", at, want)
		p.Hint = textAroundHint
	default:
		if err := x.Type.Fit(declared); err != nil {
			inMessage, inHint := b.quote(s)
			p := b.mistake(s.path, "%s: %s does not fit: %v", at, inMessage, err)
			p.Offset = x.Offset
			if x.Standalone {
				p.Hint = x.Type.ConversionHint(x.Code(), inHint, declared)
			} else if declared.TakesBytes() {
				p.Hint = b.textForBytesHint(x)
			}
		} else if x.Type.HasBytes() {
			b.noteUse(dialect.BytesInTemplate, s.path, x.Offset, "fails on bytes in a result")
		}
	}
	return b.template.add(s)
}

// textForBytesHint returns the hint for a string template in a field that takes base64.
func (b *bodyCompiler) textForBytesHint(x *expr.Expression) string {
	switch {
	case strings.Contains(x.Text, "base64.encode"):
		return "encode the whole value in one expression, with nothing around it: ${dyn(base64.encode(bytes(...)))}"
	case b.node.Kind.GVK == secretKind:
		return "put it under stringData, which takes plain text"
	}
	return ""
}

// quote returns an expression's code for use in a message and in a hint. The code is masked if it may contain a secret.
func (b *bodyCompiler) quote(s slot) (inMessage, inHint string) {
	if !b.options.ShowSecrets && b.node.spellsOutSecret(s) {
		return masked, expr.Elided
	}
	return brief(s.expression.Code()), expr.Quotable(s.expression.Code())
}

func (c *compiler) checkNamespace(n *Node, at field.Path, metadata Object) {
	kind := n.Kind.GVK.Kind
	switch {
	case !n.scopeKnown:
	case !n.Kind.Namespaced && (n.OwnNamespace || !n.External && metadata["namespace"] != nil):
		c.mistake(at.Key("namespace"), "%s is cluster-scoped, so it cannot have a metadata.namespace", kind).Offset = -1
	case n.Kind.Namespaced && !n.OwnNamespace && !c.graph.header.Namespaced && metadata["selector"] == nil:
		c.missing(at, "namespace", "%s needs a metadata.namespace, as a cluster-scoped instance has none to give it", kind)
	}
}

// checkTarget checks what an externalRef points at.
func (c *compiler) checkTarget(at field.Path, metadata Object) {
	named, selector := field.At[string](metadata, "name") != "", metadata["selector"]
	switch {
	case named && selector != nil:
		c.mistake(at.Key("selector"), "an externalRef cannot have both a name and a selector").Offset = -1
	case !named && selector == nil && !c.malformed(at.Key("selector")):
		c.missing(at, "name", "the externalRef needs a metadata.name or a metadata.selector")
	}
	for i, requirement := range field.At[[]any](selector, "matchExpressions") {
		for _, key := range []string{"key", "operator"} {
			if field.At[any](requirement, key) == nil {
				c.missing(at.Key("selector").Key("matchExpressions").Index(i), key, "the selector's requirement has no %s", key)
			}
		}
	}
}

func (c *compiler) checkReservedKeys(at field.Path, metadata Object) {
	for _, section := range []string{"labels", "annotations"} {
		for _, key := range sortedKeys(field.At[Object](metadata, section)) {
			switch path := at.Key(section).Key(key); {
			case !applyset.IsReserved(key):
			case section == "labels" && strings.HasPrefix(key, "kro.run/"):
				c.mistake(path, "the label %s is reserved: kro.run/ is kro's own", key).Offset = -1
			case key == applyset.AnnotationDeletionPolicy:
				c.checkDeletionPolicy(path, field.At[string](metadata, section, key))
			default:
				c.noteUse(dialect.ReservedKeys, path, -1, "the reserved key "+key)
			}
		}
	}
}

func (c *compiler) checkDeletionPolicy(at field.Path, policy string) {
	versions := c.noteUse(dialect.DeletionPolicyKey, at, -1, "the reserved key "+applyset.AnnotationDeletionPolicy)
	if policy != applyset.PolicyDelete && policy != applyset.PolicyOrphaned && !strings.Contains(policy, "${") {
		c.noteUseBy(versions, dialect.OtherDeletionPolicy, at, 0, fmt.Sprintf("a deletion policy other than %s, %s or an expression", applyset.PolicyDelete, applyset.PolicyOrphaned))
		return
	}
	if policy != applyset.PolicyDelete {
		c.noteUseBy(versions, dialect.DeletionPolicy, at, -1, "ignores the deletion policy, and deletes the child")
	}
	if honouring := slices.DeleteFunc(versions, func(kro *dialect.Dialect) bool { return kro.FailsOn(dialect.DeletionPolicy) }); len(honouring) > 0 {
		c.needsGate(at, -1, dialect.Describe(honouring)+" accepts a deletion policy", "DeletionPolicy")
	}
}

// checkIdentity checks that each member of a collection gets its own name.
func (c *compiler) checkIdentity(n *Node, at field.Path, metadata Object) {
	if metadata["name"] == nil && !c.malformed(at.Key("name")) {
		c.warning(at, "the template has no metadata.name, so it fails for every instance").Offset = -1
	}
	var identity []slot
	for _, s := range n.body.slots {
		if isIdentity(n.body.relative(s)) {
			if !s.expression.Valid() {
				return
			}
			identity = append(identity, s)
		}
	}
	for _, it := range n.iterators {
		if !slices.ContainsFunc(identity, func(s slot) bool { return s.expression.Uses(it.name) }) && !c.malformed(at.Key("name")) {
			p := c.mistake(it.list.path, "the iterator %s must occur in metadata.name or metadata.namespace, or the members would share a name", it.name)
			p.Offset = -1
			if metadata["name"] != nil {
				p.Path, p.Offset = at.Key("name"), 0
			}
		}
	}
}

func isIdentity(at field.Path) bool {
	return slices.Equal(at, namePath) || slices.Equal(at, namespacePath)
}
