// Package mask is the only way from a value that the engine knows to one that may
// be shown: it hides secrets, and words what is known only after an apply.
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

var alwaysSensitive = &places{paths: []field.Path{lastAppliedPath}}

// A Mask hides the secrets that it has been told of. It is immutable.
type Mask struct {
	// sensitive holds the fields that are, or are computed from, a secret.
	sensitive *places
	// redactors remove known secrets from text that no field accounts for: an
	// edit, a server's message.
	redactors []func(string) string
	// open returns what the template declares that is no secret. It is nil without a template.
	open             func() map[declaration]bool
	hideDropped, off bool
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

// New returns the mask that a command starts from, and extends as it learns of secrets. It knows
// of none but the last-applied annotation. With [api.Options.ShowSecrets] it never hides anything.
func New(opts api.Options) Mask {
	return Mask{sensitive: alwaysSensitive, off: opts.ShowSecrets}
}

// ShowsSecrets reports whether the user has turned masking off.
func (m Mask) ShowsSecrets() bool { return m.off }

// WithFields returns a mask that also hides the values at some paths.
func (m Mask) WithFields(sensitive []field.Path) Mask {
	if len(sensitive) > 0 {
		m.sensitive = &places{paths: slices.Concat(m.sensitive.list(), sensitive)}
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

// ShowingDropped lifts [Template.HideDropped], for a caller that knows where the dropped fields came from.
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

// Error words a failed request, in which a server can quote a secret.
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

// Fields returns what masks one field of an object, changed or not, given all the changes of that object.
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

// Documents masks only the sensitive fields in two versions of a document that is no child,
// such as a CRD. Either can be nil. A hidden value that changes differs between the two.
func (m Mask) Documents(before, after map[string]any) (shownBefore, shownAfter map[string]any) {
	one, other := field.Draft{Object: before}, field.Draft{Object: after}
	for _, path := range m.sensitive.list() {
		was, wasSet := path.Get(before)
		is, isSet := path.Get(after)
		stampBefore, stampAfter := api.Masked, api.Masked
		if object.Digest(was) != object.Digest(is) {
			stampBefore, stampAfter = api.Masked+" (before)", api.Masked+" (after)"
		}
		if wasSet {
			one.Set(path, m.value(was, nil, always, stampBefore))
		}
		if isSet {
			other.Set(path, m.value(is, nil, always, stampAfter))
		}
	}
	return one.Object, other.Object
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
	hidden := func(at field.Path, leaf any) bool { return m.mayHaveMoved(at, leaf, m.sensitive) }
	shown, _ := m.value(content, nil, hidden, api.Masked).(map[string]any)
	return shown
}
