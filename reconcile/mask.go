package reconcile

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

var lastAppliedPath = metadataPath("annotations", corev1.LastAppliedConfigAnnotation)

// A mask turns what the engine knows of an object into what may be shown. It is
// the only way from a [delta.Change] to a [Change].
type mask struct {
	// sensitive holds the fields that the graph computes from a secret.
	sensitive []field.Path
	// declared, if set, is the rendered template, and secret its own sensitive fields.
	declared map[string]any
	secret   []field.Path
	// redact removes known secrets from text that the graph does not account
	// for: an edit, a server's message.
	redact func(string) string
	// wary hides the text of dropped fields, which an earlier definition may
	// have computed from a secret.
	wary bool
	off  bool
}

func (s *session) mask(redact func(string) string, sensitive ...[]field.Path) mask {
	return mask{sensitive: append(slices.Concat(sensitive...), lastAppliedPath), redact: redact, off: s.opts.ShowSecrets}
}

func (s *subject) childMask(redact func(string) string, f *finding) mask {
	m := s.mask(redact, f.child.Node.Sensitive)
	m.declared, m.secret, m.wary = f.child.Object, m.sensitive, s.handlesSecrets()
	return m
}

// with returns a mask that hides more.
func (m mask) with(redact func(string) string, sensitive []field.Path) mask {
	first := m.redact
	m.redact, m.sensitive = func(text string) string { return redact(first(text)) }, slices.Concat(m.sensitive, sensitive)
	return m
}

// handlesSecrets reports whether the graph has a secret, or the instance still owns one.
func (s *subject) handlesSecrets() bool {
	return slices.ContainsFunc(s.blueprint.graph.Nodes(), func(n *graph.Node) bool { return len(n.Sensitive) > 0 }) ||
		slices.Contains(s.inventory().Kinds(), schema.GroupKind{Kind: "Secret"})
}

func (m mask) changes(changes []delta.Change) []Change {
	var shown []Change
	for _, c := range changes {
		shown = append(shown, Change{
			Path:        c.Path.String(),
			Live:        m.live(c, changes, Masked),
			Desired:     m.desired(c, Masked),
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

func (m mask) desired(c delta.Change, stamp string) any {
	return m.value(c.Desired, c.Path, func(below field.Path, leaf any) bool { return m.hides(c, below, leaf) }, stamp)
}

// live masks the old value of one of an object's changes. Where a secret's own
// place changes too, the secret may have been at any position of its list.
func (m mask) live(c delta.Change, all []delta.Change, stamp string) any {
	displaced := func(secret field.Path) bool {
		return slices.ContainsFunc(all, func(other delta.Change) bool {
			return other.Path.Overlaps(secret) || other.Template != nil && other.Template.Overlaps(secret)
		})
	}
	dropped := m.wary && c.Ours && (c.Desired == nil || !isScalar(c.Live))
	return m.value(c.Live, c.Path, func(below field.Path, leaf any) bool {
		at := slices.Concat(c.Path, below)
		_, isText := leaf.(string)
		return m.hides(c, below, leaf) || m.mayHaveMoved(at, leaf, displaced) ||
			dropped && isText && !isIdentity(at) && !namesItem(at) && !m.declaresOpenly(at, leaf)
	}, stamp)
}

// hides reports whether a leaf of a change's value is sensitive by its place.
// In the template, list positions can differ from those of the object.
func (m mask) hides(c delta.Change, below field.Path, leaf any) bool {
	at := slices.Concat(c.Path, below)
	placed := c.Template != nil && !slices.ContainsFunc(below, isIndex)
	if placed && m.covers(slices.Concat(c.Template, below)) {
		return true
	}
	return (!placed || m.covers(at)) && m.mayHaveMoved(at, leaf, anySecret)
}

func (m mask) covers(path field.Path) bool {
	return slices.ContainsFunc(m.sensitive, path.HasPrefix)
}

// mayHaveMoved reports whether a leaf could be one of some secrets, at whatever list position.
func (m mask) mayHaveMoved(at field.Path, leaf any, among func(field.Path) bool) bool {
	return slices.ContainsFunc(m.sensitive, func(secret field.Path) bool {
		return len(secret) <= len(at) && sameField(secret, at[:len(secret)]) && among(secret)
	}) && !m.declaresOpenly(at, leaf)
}

func anySecret(field.Path) bool { return true }

// declaresOpenly reports whether the template has that value in that field, at
// a list position that is not sensitive.
func (m mask) declaresOpenly(at field.Path, leaf any) (found bool) {
	field.Leaves(m.declared, func(path field.Path, declared any) {
		found = found || isScalar(declared) && declared == leaf && sameField(path, at) && !slices.ContainsFunc(m.secret, path.HasPrefix)
	})
	return found
}

// sameField compares paths apart from their list positions.
func sameField(a, b field.Path) bool {
	return slices.EqualFunc(a, b, func(x, y field.Step) bool { return x == y || x.IsIndex && y.IsIndex })
}

func isIndex(step field.Step) bool { return step.IsIndex }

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

// value masks the value at a path. Hidden is asked about each leaf below it.
func (m mask) value(value any, path field.Path, hidden func(below field.Path, leaf any) bool, stamp string) any {
	return mapLeaves(value, nil, func(below field.Path, leaf any) any {
		text, isText := leaf.(string)
		switch {
		case leaf == nil:
			return nil
		case text == field.Unknown:
			return KnownAfterApply
		case m.off:
			return leaf
		case hidden(below, leaf):
			return stamp
		case isText && !isIdentity(slices.Concat(path, below)):
			return m.redact(text)
		}
		return leaf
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
	shownBefore, shownAfter = m.object(before), m.object(after)
	for _, c := range changes {
		if was, _ := c.Path.Get(before); c.Live != nil && digest(was) == digest(c.Live) {
			shownBefore = c.Path.With(shownBefore, m.live(c, changes, Masked+" (before)"))
		}
		if is, _ := c.Path.Get(after); c.Desired != nil && digest(is) == digest(c.Desired) {
			shownAfter = c.Path.With(shownAfter, m.desired(c, Masked+" (after)"))
		}
	}
	return shownBefore, shownAfter
}

func (m mask) object(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	shown, _ := m.value(object, nil, func(at field.Path, leaf any) bool { return m.mayHaveMoved(at, leaf, anySecret) }, Masked).(map[string]any)
	return shown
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
