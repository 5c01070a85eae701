// Package mask is the only way from a value that the engine knows to one that may
// be shown: it hides secrets, and words what is known only after an apply.
package mask

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
)

var lastAppliedPath = object.MetadataPath("annotations", corev1.LastAppliedConfigAnnotation)

// A Mask hides the secrets that it has been told of. It is immutable.
type Mask struct {
	// sensitive holds the fields that are, or are computed from, a secret.
	sensitive []field.Path
	// redactors remove known secrets from text that no field accounts for: an
	// edit, a server's message.
	redactors []func(string) string
	template  Template
	off       bool
}

// A Template is what a graph declares of the object that is shown.
type Template struct {
	// Rendered is the object as its node gives it, and Sensitive its secret fields.
	Rendered  map[string]any
	Sensitive []field.Path
	// HideDropped hides the text of fields that the template no longer has, which
	// an earlier definition may have computed from a secret.
	HideDropped bool
}

// New returns a mask that knows of no secret but the last-applied annotation.
// With showSecrets it never hides anything.
func New(showSecrets bool) Mask {
	return Mask{sensitive: []field.Path{lastAppliedPath}, off: showSecrets}
}

// WithFields returns a mask that also hides the values at some paths.
func (m Mask) WithFields(sensitive []field.Path) Mask {
	m.sensitive = slices.Concat(m.sensitive, sensitive)
	return m
}

// WithRedactor returns a mask that also passes all text through redact.
func (m Mask) WithRedactor(redact func(string) string) Mask {
	m.redactors = append(slices.Clip(m.redactors), redact)
	return m
}

// WithTemplate returns a mask for the object that a template declares.
func (m Mask) WithTemplate(t Template) Mask {
	m.template = t
	m.template.Sensitive = append(slices.Clip(t.Sensitive), lastAppliedPath)
	return m.WithFields(t.Sensitive)
}

// ShowingDropped lifts [Template.HideDropped], for a caller that knows where the dropped fields came from.
func (m Mask) ShowingDropped() Mask {
	m.template.HideDropped = false
	return m
}

// Text removes the known secrets from a message.
func (m Mask) Text(text string) string {
	if m.off {
		return text
	}
	for _, redact := range m.redactors {
		text = redact(text)
	}
	return text
}

// Error words a failed request, in which a server can quote a secret.
func (m Mask) Error(err error) string { return m.Text(fault.Describe(err)) }

// Changes masks the changes of one object.
func (m Mask) Changes(changes []delta.Change) []api.Change {
	var shown []api.Change
	for _, c := range changes {
		shown = append(shown, m.Field(c, changes))
	}
	return shown
}

// Field masks one field of an object, changed or not, given all the changes of that object.
func (m Mask) Field(c delta.Change, changes []delta.Change) api.Change {
	return api.Change{
		Path:        c.Path.String(),
		Live:        m.live(c, changes, api.Masked),
		Desired:     m.desired(c, api.Masked),
		Manager:     c.Manager,
		Subresource: c.Subresource,
	}
}

// Unverified is Changes for a comparison that the server has not confirmed.
func (m Mask) Unverified(changes []delta.Change) []api.Change {
	shown := m.Changes(changes)
	for i, c := range changes {
		shown[i].Unverified = c.IsOwnWrite() && c.Desired != nil && c.Desired != field.Unknown
	}
	return shown
}

// Objects masks an object before and after its changes. Either can be nil. A
// hidden value that changes differs between the two.
func (m Mask) Objects(before, after map[string]any, changes []delta.Change) (shownBefore, shownAfter map[string]any) {
	shownBefore, shownAfter = m.Object(before), m.Object(after)
	for _, c := range changes {
		if was, _ := c.Path.Get(before); c.Live != nil && object.Digest(was) == object.Digest(c.Live) {
			shownBefore = c.Path.With(shownBefore, m.live(c, changes, api.Masked+" (before)"))
		}
		if is, _ := c.Path.Get(after); c.Desired != nil && object.Digest(is) == object.Digest(c.Desired) {
			shownAfter = c.Path.With(shownAfter, m.desired(c, api.Masked+" (after)"))
		}
	}
	return shownBefore, shownAfter
}

// Documents masks only the sensitive fields in two versions of a document that is no child,
// such as a CRD. Either can be nil. A hidden value that changes differs between the two.
func (m Mask) Documents(before, after map[string]any) (shownBefore, shownAfter map[string]any) {
	shownBefore, shownAfter = before, after
	for _, path := range m.sensitive {
		was, wasSet := path.Get(before)
		is, isSet := path.Get(after)
		stampBefore, stampAfter := api.Masked, api.Masked
		if object.Digest(was) != object.Digest(is) {
			stampBefore, stampAfter = api.Masked+" (before)", api.Masked+" (after)"
		}
		if wasSet {
			shownBefore = path.With(shownBefore, m.value(was, nil, always, stampBefore))
		}
		if isSet {
			shownAfter = path.With(shownAfter, m.value(is, nil, always, stampAfter))
		}
	}
	return shownBefore, shownAfter
}

// Value removes the known secrets from every text in a value that has no place in an object.
func (m Mask) Value(value any) any {
	return m.value(value, nil, func(field.Path, any) bool { return false }, api.Masked)
}

// Secret masks a value that is known to be one.
func (m Mask) Secret(value any) any { return m.value(value, nil, always, api.Masked) }

func always(field.Path, any) bool { return true }

// Object returns a masked copy of an object, or nil for nil.
func (m Mask) Object(content map[string]any) map[string]any {
	if content == nil {
		return nil
	}
	hidden := func(at field.Path, leaf any) bool { return m.mayHaveMoved(at, leaf, anySecret) }
	shown, _ := m.value(content, nil, hidden, api.Masked).(map[string]any)
	return shown
}
