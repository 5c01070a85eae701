package plugin

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// An allowance is a value of --allow: globs for the kind, in any letter case, and optionally for the namespace and the name.
type allowance struct {
	text                  string
	kind, namespace, name string
}

func addAllowFlag(cmd *cobra.Command, values *[]string) {
	cmd.Flags().StringSliceVar(values, "allow", nil, "Do not fail the gate for changes to objects that match this `PATTERN`: KIND, KIND/NAME or KIND/NAMESPACE/NAME, with wildcards as in Secret/shop-*. The changes are still shown")
}

func parseAllowances(values []string) ([]allowance, error) {
	var all []allowance
	for _, value := range values {
		parts := strings.Split(value, "/")
		if _, err := path.Match(value, ""); err != nil || len(parts) > 3 || slices.Contains(parts, "") {
			return nil, fmt.Errorf("--allow takes KIND, KIND/NAME or KIND/NAMESPACE/NAME, with globs as in Secret/shop-*; got %q", value)
		}
		a := allowance{text: value, kind: strings.ToLower(parts[0]), namespace: "*", name: "*"}
		if len(parts) > 1 {
			a.name = parts[len(parts)-1]
		}
		if len(parts) > 2 {
			a.namespace = parts[1]
		}
		all = append(all, a)
	}
	return all, nil
}

func (a allowance) matches(ref api.ObjectRef) bool {
	matches := func(pattern, text string) bool { found, _ := path.Match(pattern, text); return found }
	return matches(a.kind, strings.ToLower(ref.Kind)) && matches(a.namespace, ref.Namespace) && matches(a.name, ref.Name)
}

// markAllowed marks the rows of a plan that the allowances accept, and returns the allowances that match no row.
// Allowing an instance accepts its own rows and its status, but nothing that happens to its children.
func markAllowed(plan *api.Plan, allowances []allowance) (unused []string) {
	used := make([]bool, len(allowances))
	isAllowed := func(ref api.ObjectRef) (allowed bool) {
		for i, a := range allowances {
			if a.matches(ref) {
				used[i], allowed = true, true
			}
		}
		return allowed
	}
	mark := func(lists ...[]api.ObjectPlan) {
		for _, list := range lists {
			for i, entry := range list {
				list[i].Allowed = !entry.Unreadable && isAllowed(entry.Object)
			}
		}
	}
	mark(plan.Definitions, plan.CRDs, plan.Others)
	for _, instance := range plan.Instances {
		mark(instance.Objects, instance.Untouched)
		if instance.Self != nil {
			instance.Self.Allowed = isAllowed(instance.Self.Object)
		}
		if namespace, name := path.Split(instance.Instance); instance.Status != nil {
			instance.Status.Allowed = isAllowed(api.ObjectRef{Kind: instance.Kind, Namespace: strings.TrimSuffix(namespace, "/"), Name: name})
		}
	}
	for i, a := range allowances {
		if !used[i] {
			unused = append(unused, a.text)
		}
	}
	return unused
}
