package admission

import (
	"maps"
	"strings"
	"sync"
)

// A rule is the API server's validation of one struct, after defaulting.
type rule struct {
	required   []string
	fields     fields
	crossField check
}

// fields maps the name of a field to its check. A key may list several names, separated by spaces.
type fields map[string]check

var (
	need    = strings.Fields
	hasSpec = rule{required: need("spec")}
)

// rules is keyed by [kinds.MergeSchema.Name]. The tests check every entry against a real API server.
var rules = sync.OnceValue(func() map[string]rule {
	all := map[string]rule{
		"meta.v1.ObjectMeta":               {fields: fields{"labels": checkLabels, "annotations": annotationKey.keys}},
		"meta.v1.LabelSelector":            {fields: fields{"matchLabels": checkLabels}},
		"meta.v1.LabelSelectorRequirement": {need("key operator"), fields{"key": labelKey.value, "operator": oneOf("In", "NotIn", "Exists", "DoesNotExist")}, checkRequirement},
		"meta.v1.OwnerReference":           {required: need("apiVersion kind name uid")},
	}
	for _, more := range []map[string]rule{containerRules(), podRules(), workloadRules(), storageRules(), networkRules(), policyRules()} {
		maps.Copy(all, more)
	}
	return all
})
