package delta

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// Removable returns desired in a form that is stored the same, but whose fields all go again when a plain apply lacks them. That
// is not so for a field that the server copies to another: a key of a Secret's stringData, and a Pod's service account.
func (a Applier) Removable(desired, live Object) Object {
	switch {
	case field.HasUnknown(desired):
		return desired
	case isSecret(a.Kind):
		return a.withNewKeysInData(desired, live)
	}
	return withServiceAccountAlias(a.Kind.MergeSchema(), desired)
}

// withNewKeysInData moves into data those keys of a Secret's stringData that we have not sent there before.
func (a Applier) withNewKeysInData(desired, live Object) Object {
	sent := a.claimsOf(live).under("stringData").latest(ourApply).set
	for key, value := range asObject(desired["stringData"]) {
		if sent.field(key) == nil {
			encoded := asObject(foldStringData(Object{"stringData": Object{key: value}})["data"])[key]
			desired = field.Keys("data", key).With(field.Keys("stringData", key).Without(desired), encoded)
		}
	}
	if plain, found := desired["stringData"]; found && isZero(plain) {
		return field.Keys("stringData").Without(desired)
	}
	return desired
}

// withServiceAccountAlias declares both serviceAccountName and its deprecated alias in a Pod spec that declares one of them.
func withServiceAccountAlias(s *kinds.MergeSchema, desired Object) Object {
	desired = clone(desired)
	if s.Name == "core.v1.PodSpec" {
		d := &defaulter{mergeSchema: s, object: desired}
		d.serviceAccount()
		return d.object
	}
	for name, value := range desired {
		if inner := s.Fields[name].MergeSchema; inner != nil && inner.Typed && asObject(value) != nil {
			desired[name] = withServiceAccountAlias(inner, asObject(value))
		}
	}
	return desired
}

// Lost returns the live values that the changes replace, and that an apply of earlier would not bring back: it does not declare
// them, and someone else has set them or the server has allocated them. If earlier is nil, it is taken to declare nothing.
func (a Applier) Lost(changes []Change, earlier, live Object) (lost []Change) {
	kept := live
	if earlier != nil {
		kept = a.Forecast(earlier, live)
	}
	theirs, allocated := a.additions(AsStored(a.Kind, earlier), live), MarkAllocated(a.Kind, earlier, kept)
	for _, change := range changes {
		value, _ := change.Path.Get(allocated)
		isAllocated := value == field.Unknown || change.Desired == nil && field.HasUnknown(value)
		if i := slices.IndexFunc(theirs, func(addition Change) bool { return undoes(change, addition) }); i >= 0 {
			lost = append(lost, theirs[i])
		} else if change.Live != nil && (isAllocated || a.replacesUnowned(change, live)) {
			lost = append(lost, change)
		}
	}
	return lost
}

// replacesUnowned reports whether a change declares a field whose live value has no manager and is not its default. The scale
// subresource leaves such a value if nobody has owned the replicas before, and so does an apply of stringData.
func (a Applier) replacesUnowned(change Change, live Object) bool {
	if change.Ours || change.Manager != "" || change.Template == nil {
		return false
	}
	above, name := change.Path[:len(change.Path)-1], change.Path[len(change.Path)-1].Key
	s := fieldAt(a.Kind.MergeSchema(), above).MergeSchema
	parent, _ := above.Get(live)
	return s == nil || !isDefault(s, asObject(parent), name)
}
