package delta

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// The server moves a Secret's stringData into data, but records the ownership under stringData.

func isSecret(k *kinds.Kind) bool {
	return k.GVK.Group == "" && k.GVK.Kind == "Secret"
}

// AsStored returns an object, or a part of one, with a Secret's stringData moved into data.
func AsStored(k *kinds.Kind, object Object) Object {
	if isSecret(k) {
		return foldStringData(object)
	}
	return object
}

func foldStringData(secret Object) Object {
	plain, ok := secret["stringData"]
	if !ok {
		return secret
	}
	secret = clone(secret)
	delete(secret, "stringData")
	if plain == field.Unknown || secret["data"] == field.Unknown {
		secret["data"] = field.Unknown
		return secret
	}
	data := clone(asObject(secret["data"]))
	for key, value := range asObject(plain) {
		if s, isText := value.(string); (isText || value == nil) && s != field.Unknown {
			value = base64.StdEncoding.EncodeToString([]byte(s))
		}
		data[key] = value
	}
	if len(data) > 0 {
		secret["data"] = data
	}
	return secret
}

// traceStringData corrects the Template and the owner of a change under data whose value came from stringData.
func traceStringData(change *Change, desired Object, all claims) {
	if change.Path[0].Key != "data" {
		return
	}
	source := append(field.Keys("stringData"), change.Path[1:]...)
	if _, declared := source.Get(desired); declared {
		change.Template = source
	}
	if len(source) != 2 || change.Live == nil {
		return
	}
	if isOurs, isEdited := all.onSecretKey(source[1].Key); isOurs && !isEdited {
		change.Ours, change.Manager, change.Subresource = true, "", ""
	}
}

// onSecretKey reports whether we have sent a key in stringData, and whether another manager has since set it in data. That manager
// keeps its entry after we have reverted its edit, so the timestamps decide.
func (cs claims) onSecretKey(name string) (isOurs, isEdited bool) {
	ours, editor := cs.under("stringData", name).latest(ourApply), cs.under("data", name).latest(otherManager)
	return ours.entry != nil, editor.entry != nil && editor.time() >= ours.time()
}

// droppedStringDataKeys returns the edits that remove keys which we no longer send in stringData and no other manager owns.
func (a Applier) droppedStringDataKeys(desired, live, merged Object) (edits []edit) {
	if desired["stringData"] == field.Unknown {
		return nil
	}
	all := a.claimsOf(live)
	for key := range all.under("stringData").latest(ourApply).set.fields() {
		_, inStringData := asObject(desired["stringData"])[key]
		_, inData := asObject(desired["data"])[key]
		_, stays := asObject(merged["data"])[key]
		if stays && !inStringData && !inData && !all.under("data", key).has(otherManager) {
			edits = append(edits, edit{field.Keys("data", key), absent})
		}
	}
	slices.SortFunc(edits, func(x, y edit) int { return strings.Compare(x.path[1].Key, y.path[1].Key) })
	return edits
}
