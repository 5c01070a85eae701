package reconcile

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

var lastAppliedPath = metadataPath("annotations", "kubectl.kubernetes.io/last-applied-configuration")

// A mask turns what the engine knows of an object into what may be shown. It is
// the only way from a [delta.Change] to a [Change].
type mask struct {
	// sensitive holds the fields that the graph computes from a secret.
	sensitive []field.Path
	// redact removes known secrets from text that the graph does not account
	// for: an edit, a dropped field, a server's message.
	redact func(string) string
	off    bool
}

func (s *session) mask(redact func(string) string, sensitive ...[]field.Path) mask {
	return mask{sensitive: append(slices.Concat(sensitive...), lastAppliedPath), redact: redact, off: s.opts.ShowSecrets}
}

func (m mask) changes(changes []delta.Change) []Change {
	var shown []Change
	for _, c := range changes {
		shown = append(shown, Change{
			Path:        c.Path.String(),
			Live:        m.value(c.Live, c.Path, c.Template, Masked),
			Desired:     m.value(c.Desired, c.Path, c.Template, Masked),
			Manager:     c.Manager,
			Subresource: c.Subresource,
		})
	}
	return shown
}

// unverified is changes for a comparison that the server has not confirmed.
func (m mask) unverified(changes []delta.Change) []Change {
	shown := m.changes(changes)
	for i, c := range changes {
		shown[i].Unverified = isOwnWrite(c) && c.Desired != nil && c.Desired != field.Unknown
	}
	return shown
}

// value masks the value of a field. The field has a second path in the template,
// where list positions can differ.
func (m mask) value(value any, path, template field.Path, stamp string) any {
	return mapLeaves(value, nil, func(below field.Path, leaf any) any {
		at := slices.Concat(path, below)
		text, isText := leaf.(string)
		switch {
		case leaf == nil:
			return nil
		case text == field.Unknown:
			return KnownAfterApply
		case m.off:
			return leaf
		case m.covers(at) || template != nil && m.covers(slices.Concat(template, below)) || m.coversItemBelow(path, below):
			return stamp
		case isText && !isIdentity(at):
			return m.redact(text)
		}
		return leaf
	})
}

func (m mask) covers(path field.Path) bool {
	return slices.ContainsFunc(m.sensitive, path.HasPrefix)
}

// coversItemBelow disregards list positions inside a value that is shown whole:
// its items may have moved.
func (m mask) coversItemBelow(path, below field.Path) bool {
	at := slices.Concat(path, below)
	return slices.ContainsFunc(m.sensitive, func(sensitive field.Path) bool {
		return len(path) > 0 && len(sensitive) <= len(at) && slices.EqualFunc(sensitive, at[:len(sensitive)], func(a, b field.Step) bool {
			return a == b || a.IsIndex && b.IsIndex
		}) && slices.ContainsFunc(below, func(step field.Step) bool { return step.IsIndex })
	})
}

// isIdentity reports whether a field says which object this is.
func isIdentity(path field.Path) bool {
	switch {
	case len(path) == 1:
		return path[0].Key == "apiVersion" || path[0].Key == "kind"
	case len(path) == 0 || path[0].Key != "metadata":
		return false
	}
	return path[1].Key != "annotations"
}

// objects masks an object before and after its changes. Either can be nil.
func (m mask) objects(before, after map[string]any, changes []delta.Change) (shownBefore, shownAfter map[string]any) {
	whole := func(object map[string]any, side func(delta.Change) any, stamp string) map[string]any {
		if object == nil {
			return nil
		}
		shown, _ := m.value(object, nil, nil, Masked).(map[string]any)
		for _, c := range changes {
			if _, found := c.Path.Get(object); found && side(c) != nil {
				shown = c.Path.With(shown, m.value(side(c), c.Path, c.Template, stamp))
			}
		}
		return shown
	}
	return whole(before, func(c delta.Change) any { return c.Live }, Masked+" (before)"),
		whole(after, func(c delta.Change) any { return c.Desired }, Masked+" (after)")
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
