package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// byName finds a definition by its own name or, failing that, by any name of its kind.
func byName(among []*definition.Definition, name string) (*definition.Definition, error) {
	var matches []*definition.Definition
	for _, d := range among {
		if strings.EqualFold(d.Header.Name, name) || strings.EqualFold(d.OwnerName(), name) {
			return d, nil
		}
		kindNames := append([]string{d.Header.GVK.Kind, d.Header.Plural, d.GroupKind().String(), d.CRDName()}, d.Header.ShortNames...)
		if slices.ContainsFunc(kindNames, func(n string) bool { return strings.EqualFold(n, name) }) {
			matches = append(matches, d)
		}
	}
	switch len(matches) {
	case 0:
		return nil, &unknownGraphError{name: name, known: among}
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%q could be several graphs; name one of: %s", name, formatNames(matches))
}

// An unknownGraphError means that no definition matches a name.
type unknownGraphError struct {
	name  string
	known []*definition.Definition
	// instance is the instance that the target named. follows is the previous target, if both targets named only a graph.
	instance, follows string
}

func (e *unknownGraphError) Error() string {
	if len(e.known) == 0 {
		return fmt.Sprintf("unknown graph %q: there is no ResourceGraphDefinition; give one with -f", e.name)
	}
	message := fmt.Sprintf("unknown graph %q; there are: %s", e.name, formatNames(e.known))
	names := make([]string, len(e.known))
	for i, d := range e.known {
		names[i] = d.Header.Name
	}
	switch near, isNear := suggest.Closest(e.name, names); {
	case e.follows != "" && isNear && len(names) > 1:
		message += fmt.Sprintf("; %s Or did you mean %s/%s?", suggest.DidYouMean(near), e.follows, e.name)
	case e.follows != "":
		message += "; did you mean " + e.follows + "/" + e.name + "?"
	case isNear && len(names) > 1:
		message += "; " + suggest.DidYouMean(near)
	case !isNear && e.instance != "":
		message += "; to start from another object, use --for " + e.name + "/" + e.instance
	}
	return message
}

func formatNames(definitions []*definition.Definition) string {
	names := make([]string, len(definitions))
	for i, d := range definitions {
		names[i] = fmt.Sprintf("%s (%s)", d.Header.Name, d.GroupKind())
	}
	return strings.Join(names, ", ")
}
