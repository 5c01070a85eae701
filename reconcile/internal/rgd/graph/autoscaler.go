package graph

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

var (
	replicasPath = field.Keys("spec", "replicas")
	// autoscalers maps each autoscaler kind to the kind that it scales if spec.scaleTargetRef names none.
	autoscalers = map[schema.GroupKind]string{{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}: "", {Group: "keda.sh", Kind: "ScaledObject"}: "Deployment"}
)

// checkAutoscalers warns if a template sets spec.replicas on a workload that an autoscaler in the same graph scales.
func (c *compiler) checkAutoscalers() {
	for _, scaler := range c.declared {
		if _, scales := autoscalers[scaler.Kind.GVK.GroupKind()]; !scales || scaler.External {
			continue
		}
		for _, n := range c.declared {
			if !n.External && c.targets(scaler, n) && c.alwaysSetsReplicas(n) && mayCoexist(scaler, n) {
				p := c.warning(slices.Concat(n.body.base, replicasPath), "%s scales this %s, and each of its changes to spec.replicas would be undone", scaler.ID, n.Kind.GVK.Kind)
				p.Offset, p.Hint = -1, c.replicasHint(scaler, n)
			}
		}
	}
}

// replicasHint suggests how to omit spec.replicas, while keeping it for instances that exclude the autoscaler.
func (c *compiler) replicasHint(scaler, n *Node) string {
	own := ownConditions(scaler, n)
	if len(own) == 0 {
		return "leave replicas out"
	}
	const advice = "leave replicas out only where %s is included, which needs kro's feature gate CELOmitFunction"
	var tests []string
	for _, test := range own {
		if !test.expression.Type.IsBool() || test.expression.Uses(n.ID) {
			return fmt.Sprintf(advice+" and omit()", scaler.ID)
		}
		code := expr.Operand(test.expression.Code())
		if test.expression.Type.MayBeEmpty() {
			code += ".orValue(false)"
		}
		tests = append(tests, code)
	}
	written, _ := replicasPath.Get(c.templateAt(n.body.base))
	count := fmt.Sprint(written)
	if s, found := replicasSlot(n); found {
		count = expr.Operand(s.expression.Code())
	}
	return fmt.Sprintf(advice+":\n  replicas: '%s'", scaler.ID, strings.ReplaceAll("${"+strings.Join(tests, " && ")+" ? omit() : "+count+"}", "'", "''"))
}

func (c *compiler) targets(scaler, n *Node) bool {
	own, other := c.templateAt(scaler.body.base), c.templateAt(n.body.base)
	kind, name := field.At[string](own, "spec", "scaleTargetRef", "kind"), field.At[string](own, "spec", "scaleTargetRef", "name")
	if kind == "" {
		kind = autoscalers[scaler.Kind.GVK.GroupKind()]
	}
	isKind := kind == n.Kind.GVK.Kind || unspaced(kind) == "${"+n.ID+".kind}"
	byText := unspaced(name) == unspaced(field.At[string](other, "metadata", "name")) &&
		(!scaler.OwnNamespace || !n.OwnNamespace || field.At[string](own, "metadata", "namespace") == field.At[string](other, "metadata", "namespace"))
	return isKind && name != "" && (byText || unspaced(name) == "${"+n.ID+".metadata.name}")
}

func unspaced(text string) string { return strings.Join(strings.Fields(text), "") }

// alwaysSetsReplicas reports whether the template sets spec.replicas. It is false for an expression that may omit the field.
func (c *compiler) alwaysSetsReplicas(n *Node) bool {
	if s, found := replicasSlot(n); found {
		return len(s.expression.Omits) == 0 && !s.expression.Type.MayBeEmpty()
	}
	value, _ := replicasPath.Get(c.templateAt(n.body.base))
	return value != nil
}

func replicasSlot(n *Node) (slot, bool) {
	for _, s := range n.body.slots {
		if slices.Equal(n.body.relative(s), replicasPath) {
			return s, true
		}
	}
	return slot{}, false
}

// mayCoexist reports whether both nodes may be included. If each has its own includeWhen entry, they are taken for alternatives.
func mayCoexist(a, b *Node) bool {
	return len(ownConditions(a, b)) == 0 || len(ownConditions(b, a)) == 0
}

// ownConditions returns the includeWhen entries that n has and other does not.
func ownConditions(n, other *Node) []slot {
	return slices.DeleteFunc(slices.Clone(n.includeWhen), func(own slot) bool {
		return slices.ContainsFunc(other.includeWhen, func(s slot) bool { return s.expression.Text == own.expression.Text })
	})
}
