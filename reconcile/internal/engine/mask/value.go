package mask

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
)

func (m Mask) desired(c delta.Change, placeholder string) any {
	return m.value(c.Desired, c.Path, func(below field.Path, leaf any) bool { return m.hides(c, below, leaf) }, placeholder)
}

// live masks the old value of a change. displaced holds the sensitive paths that change too: their
// secret may have been at any index of its list.
func (m Mask) live(c delta.Change, displaced *pathSet, placeholder string) any {
	dropped := m.hideDropped && c.Ours && (c.Desired == nil || !isScalar(c.Live))
	return m.value(c.Live, c.Path, func(below field.Path, leaf any) bool {
		at := slices.Concat(c.Path, below)
		_, isText := leaf.(string)
		return m.hides(c, below, leaf) || m.mayHaveMoved(at, leaf, displaced) ||
			dropped && isText && !isIdentity(at) && !namesItem(at) && !m.declaresOpenly(at, leaf)
	}, placeholder)
}

// hides reports whether a leaf of a change's value is in a sensitive field. List indexes may differ between template and object.
func (m Mask) hides(c delta.Change, below field.Path, leaf any) bool {
	at := slices.Concat(c.Path, below)
	placed := c.Template != nil && !slices.ContainsFunc(below, func(step field.Step) bool { return step.IsIndex })
	if placed && m.sensitive.cover(slices.Concat(c.Template, below)) {
		return true
	}
	return (!placed || m.sensitive.cover(at)) && m.mayHaveMoved(at, leaf, m.sensitive)
}

// mayHaveMoved reports whether a leaf could be one of the secrets if list indexes are ignored.
func (m Mask) mayHaveMoved(at field.Path, leaf any, secrets *pathSet) bool {
	return secrets.coverSomeItem(at) && !m.declaresOpenly(at, leaf)
}

// declaresOpenly reports whether the template has this value in this field, at a list index that is not sensitive.
func (m Mask) declaresOpenly(at field.Path, leaf any) bool {
	return m.open != nil && m.open()[declaration{at.Field().String(), leaf}]
}

// value returns a masked copy of the value at path. It replaces each leaf for which hidden returns true with placeholder.
func (m Mask) value(value any, path field.Path, hidden func(below field.Path, leaf any) bool, placeholder string) any {
	return mapLeaves(value, nil, func(below field.Path, leaf any) any {
		text, isText := leaf.(string)
		switch {
		case leaf == nil:
			return nil
		case text == field.Unknown:
			return api.KnownAfterApply
		case m.off:
			return leaf
		case hidden(below, leaf):
			return placeholder
		case isText && !isIdentity(slices.Concat(path, below)):
			return m.Text(text)
		}
		return leaf
	})
}

// mapLeaves returns a copy of a JSON value with each scalar replaced.
func mapLeaves(value any, at field.Path, replace func(field.Path, any) any) any {
	switch container := value.(type) {
	case map[string]any:
		mapped := make(map[string]any, len(container))
		for key, item := range container {
			mapped[key] = mapLeaves(item, at.Key(key), replace)
		}
		return mapped
	case []any:
		mapped := make([]any, len(container))
		for i, item := range container {
			mapped[i] = mapLeaves(item, at.Index(i), replace)
		}
		return mapped
	}
	return replace(at, value)
}

// isIdentity reports whether a field is apiVersion, kind, or metadata other than annotations.
func isIdentity(path field.Path) bool {
	switch {
	case len(path) == 1:
		return path[0].Key == "apiVersion" || path[0].Key == "kind"
	case len(path) == 0 || path[0].Key != "metadata":
		return false
	}
	return path[1].Key != "annotations"
}

func namesItem(at field.Path) bool {
	return len(at) >= 2 && at[len(at)-2].IsIndex && at[len(at)-1].Key == "name"
}

func isScalar(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}
