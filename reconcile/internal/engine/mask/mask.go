// Package mask prepares values for display. Every value that the engine shows passes through it. It
// hides secrets, and replaces unknown values with "(known after apply)".
package mask

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

var lastAppliedPath = object.MetadataPath("annotations", corev1.LastAppliedConfigAnnotation)

var alwaysSensitive = &pathSet{paths: []field.Path{lastAppliedPath}}

// A Mask hides the secrets that were added to it. It is immutable: the With methods return a copy.
type Mask struct {
	// sensitive holds the fields that are, or are computed from, a secret.
	sensitive *pathSet
	// redactors remove known secrets from text outside the sensitive fields, such as a manual edit or a server's message.
	redactors []func(string) string
	// open returns the values that the template declares outside sensitive fields. It is nil without a template.
	open             func() map[declaration]bool
	hideDropped, off bool
}

// A Template is what a graph declares of the object that is shown.
type Template struct {
	// Rendered is the object as its node renders it. Sensitive holds the paths of its secret fields.
	Rendered  map[string]any
	Sensitive []field.Path
	// HideDropped hides strings in fields that the template no longer has. An earlier RGD may have computed them from a secret.
	HideDropped bool
}

// New returns the mask that a command starts with. It hides only the last-applied annotation until it
// is extended. With [api.Options.ShowSecrets], it never hides anything.
func New(opts api.Options) Mask {
	return Mask{sensitive: alwaysSensitive, off: opts.ShowSecrets}
}

// ShowsSecrets reports whether the user has turned masking off.
func (m Mask) ShowsSecrets() bool { return m.off }

// WithFields returns a mask that also hides the values at some paths.
func (m Mask) WithFields(sensitive []field.Path) Mask {
	if len(sensitive) > 0 {
		m.sensitive = &pathSet{paths: slices.Concat(m.sensitive.list(), sensitive)}
	}
	return m
}

// WithRedactor returns a mask that also passes all text through redact.
func (m Mask) WithRedactor(redact func(string) string) Mask {
	m.redactors = append(slices.Clip(m.redactors), redact)
	return m
}

// WithTemplate returns a mask for the object that a template declares.
func (m Mask) WithTemplate(t Template) Mask {
	m.open, m.hideDropped = sync.OnceValue(func() map[declaration]bool { return openDeclarations(t) }), t.HideDropped
	return m.WithFields(t.Sensitive)
}

// ShowingDropped returns a mask without [Template.HideDropped], for a caller that knows where the dropped fields came from.
func (m Mask) ShowingDropped() Mask {
	m.hideDropped = false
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

// Error formats the error of a failed request and masks it, because a server can quote a secret.
func (m Mask) Error(err error) string { return m.Text(fault.Describe(err)) }

// Changes masks the changes of one object.
func (m Mask) Changes(changes []delta.Change) []api.Change {
	var shown []api.Change
	show := m.Fields(changes)
	for _, c := range changes {
		shown = append(shown, show(c))
	}
	return shown
}

// Fields returns a function that masks one field of an object, changed or not. changes must hold all of the object's changes.
func (m Mask) Fields(changes []delta.Change) func(delta.Change) api.Change {
	displaced := m.sensitive.touchedBy(changes)
	return func(c delta.Change) api.Change {
		return api.Change{
			Path:        c.Path.String(),
			Live:        m.live(c, displaced, api.Masked),
			Desired:     m.desired(c, api.Masked),
			Manager:     c.Manager,
			Subresource: c.Subresource,
		}
	}
}

// Unverified is like Changes, for a comparison that the server has not confirmed.
func (m Mask) Unverified(changes []delta.Change) []api.Change {
	shown := m.Changes(changes)
	for i, c := range changes {
		shown[i].Unverified = c.IsOwnWrite() && c.Desired != nil && c.Desired != field.Unknown
	}
	return shown
}

// Objects masks an object before and after its changes. Either may be nil. A hidden value that changes
// is marked "(before)" and "(after)", so that a diff still shows it.
func (m Mask) Objects(before, after map[string]any, changes []delta.Change) (shownBefore, shownAfter map[string]any) {
	one, other := field.Draft{Object: m.Object(before)}, field.Draft{Object: m.Object(after)}
	displaced := m.sensitive.touchedBy(changes)
	for _, c := range changes {
		if was, _ := c.Path.Get(before); c.Live != nil && object.Digest(was) == object.Digest(c.Live) {
			one.Set(c.Path, m.live(c, displaced, api.Masked+" (before)"))
		}
		if is, _ := c.Path.Get(after); c.Desired != nil && object.Digest(is) == object.Digest(c.Desired) {
			other.Set(c.Path, m.desired(c, api.Masked+" (after)"))
		}
	}
	return one.Object, other.Object
}

// Documents is like Objects for a document that is not a child, such as a CRD. It masks only the sensitive fields.
func (m Mask) Documents(before, after map[string]any) (shownBefore, shownAfter map[string]any) {
	one, other := field.Draft{Object: before}, field.Draft{Object: after}
	for _, path := range m.sensitive.list() {
		was, wasSet := path.Get(before)
		is, isSet := path.Get(after)
		placeholderBefore, placeholderAfter := api.Masked, api.Masked
		if object.Digest(was) != object.Digest(is) {
			placeholderBefore, placeholderAfter = api.Masked+" (before)", api.Masked+" (after)"
		}
		if wasSet {
			one.Set(path, m.value(was, nil, always, placeholderBefore))
		}
		if isSet {
			other.Set(path, m.value(is, nil, always, placeholderAfter))
		}
	}
	return one.Object, other.Object
}

// Value removes the known secrets from every string in a value that is not a field of an object.
func (m Mask) Value(value any) any {
	return m.value(value, nil, func(field.Path, any) bool { return false }, api.Masked)
}

// Secret masks a whole value that is known to be secret.
func (m Mask) Secret(value any) any { return m.value(value, nil, always, api.Masked) }

func always(field.Path, any) bool { return true }

// Object returns a masked copy of an object, or nil for nil.
func (m Mask) Object(content map[string]any) map[string]any {
	if content == nil {
		return nil
	}
	hidden := func(at field.Path, leaf any) bool { return m.mayHaveMoved(at, leaf, m.sensitive) }
	shown, _ := m.value(content, nil, hidden, api.Masked).(map[string]any)
	return shown
}
