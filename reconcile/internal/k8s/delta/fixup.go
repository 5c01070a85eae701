package delta

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// Fixup returns a JSON patch to send before the apply, or nil if a forced apply is enough. A patch is needed when a named port was
// renumbered, one mutually exclusive field replaced another, a stringData key was dropped, or a map or list of a custom resource
// loses its last entry. The patch first tests the resourceVersion.
//
// Send the patch as a.Manager. The server makes the sender an owner of the fields that it sets, and a later Fixup gives up that
// ownership if it would stop a dropped field from being removed.
func (a Applier) Fixup(desired, live Object) []byte {
	if a.ApplyOnly {
		return nil
	}
	p := a.merge(desired, live)
	slices.SortFunc(p.emptied, func(x, y edit) int { return strings.Compare(pointer(x.path), pointer(y.path)) })
	edits := append(a.fixupEdits(desired, live, p), p.emptied...)
	if p.heldByPatch {
		edits = append(edits, a.releasePatches(live)...)
	}
	if len(edits) == 0 {
		return nil
	}
	var patch []Object
	version := field.Keys("metadata", "resourceVersion")
	if value, ok := version.Get(live); ok {
		patch = append(patch, Object{"op": "test", "path": pointer(version), "value": value})
	}
	for _, e := range edits {
		patch = append(patch, e.operation())
	}
	return marshal(patch)
}

// StaleKeys returns the keys of a Secret that desired no longer has in stringData, and that only a Fixup would remove.
func (a Applier) StaleKeys(desired, live Object) (stale []field.Path) {
	if a.ApplyOnly && isSecret(a.Kind) {
		for _, e := range a.fixupEdits(desired, live, a.merge(desired, live)) {
			stale = append(stale, e.path)
		}
	}
	return stale
}

// Nulled returns the maps and lists of a custom resource that lose their last entry, and that an apply without a Fixup turns into null.
func (a Applier) Nulled(desired, live Object) (nulled []field.Path) {
	if !a.ApplyOnly || a.Kind.Builtin {
		return nil
	}
	for _, e := range a.merge(desired, live).emptied {
		if e.path[0].Key != "metadata" {
			nulled = append(nulled, e.path)
		}
	}
	return nulled
}

// ApplyFixup returns live as it would be after the patch.
func ApplyFixup(live Object, patch []byte) (Object, error) {
	if patch == nil {
		return live, nil
	}
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, fmt.Errorf("reading the patch: %w", err)
	}
	data, err := operations.Apply(marshal(live))
	if err != nil {
		return nil, fmt.Errorf("applying the patch: %w", err)
	}
	var patched Object
	if err := utiljson.Unmarshal(data, &patched); err != nil {
		return nil, fmt.Errorf("decoding the patched object: %w", err)
	}
	return patched, nil
}

// An edit sets a field or, if value is absent, removes a field or a list item.
type edit struct {
	path  field.Path
	value any
}

func (e edit) applyTo(object Object) Object {
	if e.value == absent {
		return e.path.Without(object)
	}
	return e.path.With(object, e.value)
}

func (e edit) operation() Object {
	if e.value == absent {
		return Object{"op": "remove", "path": pointer(e.path)}
	}
	return Object{"op": "add", "path": pointer(e.path), "value": e.value}
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func pointer(path field.Path) string {
	var b strings.Builder
	for _, segment := range path.Segments() {
		b.WriteString("/" + pointerEscaper.Replace(segment))
	}
	return b.String()
}

func (a Applier) releasePatches(live Object) (edits []edit) {
	for i, c := range slices.Backward(a.claimsOf(live)) {
		if c.role == ourPatch {
			edits = append(edits, edit{field.Keys("metadata", "managedFields").Index(i), absent})
		}
	}
	return edits
}

// fixupEdits returns, in order, the edits to live without which the predicted apply would be rejected or incomplete.
func (a Applier) fixupEdits(desired, live Object, p prediction) []edit {
	if live == nil || !p.touched && !p.unsure {
		return nil
	}
	if isSecret(a.Kind) {
		return a.droppedStringDataKeys(desired, live, p.object)
	}
	var r fixupFinder
	r.fields(nil, a.Kind.MergeSchema(), desired, live, p.object)
	return r.edits
}

// A fixupFinder finds the edits that keep a merged built-in object valid. Its paths refer to the live object.
type fixupFinder struct {
	edits []edit
}

func (r *fixupFinder) fields(path field.Path, s *kinds.MergeSchema, desired, live, merged Object) {
	if !s.Typed || desired == nil || merged == nil || live == nil || equal(live, merged) {
		return
	}
	r.exclusiveFields(path, s, desired, live, merged)
	r.typeDependentField(path, s, desired, live, merged)
	for _, name := range slices.Sorted(maps.Keys(desired)) {
		switch f := s.Fields[name]; {
		case f.MergeSchema == nil:
		case mergesByField(f.MergeSchema):
			r.fields(path.Key(name), f.MergeSchema, asObject(desired[name]), asObject(live[name]), asObject(merged[name]))
		case mergesByItem(f.MergeSchema):
			r.items(path.Key(name), f.MergeSchema, asList(desired[name]), asList(live[name]), asList(merged[name]))
		}
	}
}

func (r *fixupFinder) items(path field.Path, s *kinds.MergeSchema, desired, live, merged []any) {
	ids, liveIDs, mergedIDs := itemIDs(s, desired), itemIDs(s, live), itemIDs(s, merged)
	inLive, inMerged := match(ids, liveIDs), match(ids, mergedIDs)
	for i, item := range desired {
		if inLive[i] >= 0 && inMerged[i] >= 0 {
			r.fields(path.Index(inLive[i]), s.Elem, asObject(item), asObject(live[inLive[i]]), asObject(merged[inMerged[i]]))
		}
	}
	if s.Elem.Name != "core.v1.ServicePort" && s.Elem.Name != "core.v1.ContainerPort" {
		return
	}
	for at, id := range slices.Backward(liveIDs) {
		name := text(asObject(live[at]), "name")
		i := slices.IndexFunc(desired, func(port any) bool { return text(asObject(port), "name") == name })
		mayRepeat := name == "" && s.Elem.Name == "core.v1.ContainerPort"
		if i >= 0 && !mayRepeat && !slices.Contains(ids, id) && slices.Contains(mergedIDs, id) {
			r.renumber(path.Index(at), s, desired[i], live[at], inLive[i] >= 0)
		}
	}
}

// renumber handles a live port that has a desired port's name but other merge keys. Editing it in place keeps its nodePort.
func (r *fixupFinder) renumber(path field.Path, s *kinds.MergeSchema, desired, live any, numberTaken bool) {
	if numberTaken {
		r.edits = append(r.edits, edit{path, absent})
		return
	}
	for _, key := range s.Keys {
		if want := keyValue(s, desired, key); !isZero(want) && !equal(want, keyValue(s, live, key)) {
			r.edits = append(r.edits, edit{path.Key(key), want})
		}
	}
}

// exclusive returns the fields of a struct of which only one may be set.
func exclusive(s *kinds.MergeSchema) []string {
	switch s.Name {
	case "core.v1.EnvVar", "core.v1.Volume":
		return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Fields)), func(name string) bool { return name == "name" })
	case "core.v1.EnvVarSource", "core.v1.LifecycleHandler", "networking.v1.IngressBackend":
		return slices.Sorted(maps.Keys(s.Fields))
	case "core.v1.Probe":
		return []string{"exec", "grpc", "httpGet", "tcpSocket"}
	case "core.v1.PodResourceClaim":
		return []string{"resourceClaimName", "resourceClaimTemplateName"}
	case "policy.v1.PodDisruptionBudgetSpec":
		return []string{"maxUnavailable", "minAvailable"}
	case "admissionregistration.v1.WebhookClientConfig", "apiextensions.v1.WebhookClientConfig":
		return []string{"service", "url"}
	}
	return nil
}

// exclusiveFields removes the old field and sets the new one in the same patch, because the object must stay valid.
func (r *fixupFinder) exclusiveFields(path field.Path, s *kinds.MergeSchema, desired, live, merged Object) {
	var declared, conflicting []string
	for _, name := range exclusive(s) {
		switch f := s.Fields[name]; {
		case !isUnset(f, get(desired, name)):
			declared = append(declared, name)
		case !isUnset(f, get(merged, name)) && get(live, name) != absent:
			conflicting = append(conflicting, name)
		}
	}
	if len(declared) != 1 || len(conflicting) == 0 {
		return
	}
	for _, name := range conflicting {
		r.edits = append(r.edits, edit{path.Key(name), absent})
	}
	r.edits = append(r.edits, edit{path.Key(declared[0]), merged[declared[0]]})
}

// typeDependentFields holds, by struct, the field that may only be set if the struct's type field equals byType.
var typeDependentFields = map[string]struct{ name, byType string }{
	"apps.v1.DeploymentStrategy":        {"rollingUpdate", "RollingUpdate"},
	"apps.v1.StatefulSetUpdateStrategy": {"rollingUpdate", "RollingUpdate"},
	"core.v1.SeccompProfile":            {"localhostProfile", "Localhost"},
	"core.v1.AppArmorProfile":           {"localhostProfile", "Localhost"},
}

func (r *fixupFinder) typeDependentField(path field.Path, s *kinds.MergeSchema, desired, live, merged Object) {
	dependent, mergedType := typeDependentFields[s.Name], text(merged, "type")
	name, byType := dependent.name, dependent.byType
	if name == "" || merged[name] == nil || mergedType == byType || mergedType == "" || mergedType == field.Unknown {
		return
	}
	switch {
	case desired[name] == nil && live[name] != nil:
		r.edits = append(r.edits, edit{path.Key(name), absent}, edit{path.Key("type"), mergedType})
	case isZero(desired["type"]):
		r.edits = append(r.edits, edit{path.Key("type"), byType}, edit{path.Key(name), merged[name]})
	}
}
