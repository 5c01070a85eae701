package delta

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// itemID returns the managedFields key of an item of a keyed list or a set: k:{"port":80,"protocol":"TCP"} or v:"value".
func itemID(list *kinds.MergeSchema, item any) string {
	return string(appendID(make([]byte, 0, usualIDLength), list, item))
}

// hasID compares an item's [itemID] without allocating it.
func hasID(list *kinds.MergeSchema, item any, id string) bool {
	return string(appendID(make([]byte, 0, usualIDLength), list, item)) == id
}

const usualIDLength = 128

func appendID(id []byte, list *kinds.MergeSchema, item any) []byte {
	if len(list.Keys) == 0 {
		return appendJSON(append(id, "v:"...), item)
	}
	id = append(id, "k:{"...)
	for _, name := range list.Keys {
		if value := keyValue(list, item, name); value != absent {
			id = append(appendJSON(append(appendString(id, name), ':'), value), ',')
		}
	}
	return append(bytes.TrimSuffix(id, []byte(",")), '}')
}

func keyValue(list *kinds.MergeSchema, item any, name string) any {
	value := get(asObject(item), name)
	if value == absent && list.Elem.Fields[name].Default != nil {
		return list.Elem.Fields[name].Default
	}
	return value
}

func itemIDs(list *kinds.MergeSchema, items []any) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = itemID(list, item)
	}
	return ids
}

// match returns the position in among of each id, or -1. Each position is used once, so duplicates are paired in order.
func match(ids, among []string) []int {
	positions := make([]int, len(ids))
	same := 0
	for ; same < min(len(ids), len(among)) && ids[same] == among[same]; same++ {
		positions[same] = same
	}
	if same == len(ids) {
		return positions
	}
	free := map[string][]int{}
	for i := same; i < len(among); i++ {
		free[among[i]] = append(free[among[i]], i)
	}
	for i := same; i < len(ids); i++ {
		positions[i] = -1
		if candidates := free[ids[i]]; len(candidates) > 0 {
			positions[i], free[ids[i]] = candidates[0], candidates[1:]
		}
	}
	return positions
}

func appendJSON(to []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return appendString(to, value)
	case int64:
		return strconv.AppendInt(to, value, 10)
	default:
		return append(to, marshal(value)...)
	}
}

func appendString(to []byte, s string) []byte {
	if strings.ContainsFunc(s, func(r rune) bool { return r == '"' || needsEscape(r) }) {
		return append(to, marshal(s)...)
	}
	return append(append(append(to, '"'), s...), '"')
}

// marshal encodes a value that was decoded from JSON, which cannot fail.
func marshal(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

// needsEscape reports whether JSON encoders may escape r in different ways.
func needsEscape(r rune) bool {
	return r < ' ' || r > '~' || r == '\\' || r == '<' || r == '>' || r == '&'
}

// normalizeID returns an id from managedFields as [itemID] would write it.
func normalizeID(id string) string {
	prefix, encoded, _ := strings.Cut(id, ":")
	var value any
	if utiljson.Unmarshal([]byte(encoded), &value) != nil {
		return id
	}
	return prefix + ":" + string(marshal(value))
}

var (
	granularMap = &kinds.MergeSchema{Form: kinds.Struct}
	atomicValue = &kinds.MergeSchema{Atomic: true}
	scalarSet   = &kinds.MergeSchema{Form: kinds.List}
)

func isDeclared(f kinds.Field) bool {
	return f.MergeSchema != nil && f.Form != kinds.FreeForm
}

// inferMergeSchema infers how a value without a schema is merged, from how managedFields records its ownership.
func inferMergeSchema(desired, live any, owners claims) *kinds.MergeSchema {
	if orNil(desired) == nil {
		desired = live
	}
	switch desired.(type) {
	case Object:
		ownedInParts := slices.ContainsFunc(owners, func(c claim) bool { return c.set.children() > 0 })
		if ownedInParts || len(owners) == 0 || len(asObject(live)) == 0 {
			return granularMap
		}
	case []any:
		return inferListSchema(owners)
	}
	return atomicValue
}

func inferListSchema(owners claims) *kinds.MergeSchema {
	keys := map[string]kinds.Field{}
	for _, c := range owners {
		for id, owned := range c.set {
			if strings.HasPrefix(id, "v:") {
				return scalarSet
			}
			var key Object
			if encoded, ok := strings.CutPrefix(id, "k:"); !ok || utiljson.Unmarshal([]byte(encoded), &key) != nil {
				continue
			}
			for name, value := range key {
				f := keys[name]
				// A merge key that we did not send must have been defaulted.
				if sent := fieldSet(asObject(owned)); c.role == ourApply && sent.isMember() && sent.field(name) == nil {
					f.Default = value
				}
				keys[name] = f
			}
		}
	}
	if len(keys) == 0 {
		return atomicValue
	}
	return &kinds.MergeSchema{Form: kinds.List, Keys: slices.Sorted(maps.Keys(keys)), Elem: &kinds.MergeSchema{Form: kinds.Struct, Fields: keys}}
}

// mergeSchemaOf returns a field's declared merge schema, or infers one if it has none.
func mergeSchemaOf(f kinds.Field, desired, live any, owners claims) *kinds.MergeSchema {
	if isDeclared(f) {
		return f.MergeSchema
	}
	return inferMergeSchema(desired, live, owners)
}

func mergesByField(s *kinds.MergeSchema) bool {
	return !s.Atomic && (s.Form == kinds.Struct || s.Form == kinds.Map)
}

func mergesByItem(s *kinds.MergeSchema) bool {
	return !s.Atomic && s.Form == kinds.List
}
