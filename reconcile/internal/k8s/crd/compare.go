package crd

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A Difference is one way in which two CRDs differ.
type Difference struct {
	// Path is a field of an instance, such as spec.ports[*].name, or a part of the CRD, such as additionalPrinterColumns.
	Path string
	// Field is the instance's field, cut off at its first list or map. It is nil for a part of the CRD.
	Field field.Path
	// Literal is set if Live and Desired are values that the field can take: its default or its enum.
	Literal bool
	// Live and Desired are JSON values, or nil if absent.
	Live, Desired any
	// Aspect is the part of the field's schema that differs, such as minimum. It is empty if the field as a whole differs.
	Aspect, Message string
	// Breaking is set if existing instances may become invalid, so that the RGD must allow breaking changes.
	Breaking bool
	// Noticed is set if kro detects this difference. If kro detects none at all, it does not update the CRD.
	Noticed bool
}

// Describe formats differences as one line.
func Describe(differences []Difference) string {
	texts := make([]string, len(differences))
	for i, d := range differences {
		texts[i] = d.Path + ": " + d.Message
	}
	return strings.Join(texts, "; ")
}

// An impact is how kro classifies a difference.
type impact int

const (
	unnoticed impact = iota
	compatible
	breaking
)

type comparison struct {
	firstEnumBreaks bool
	differences     []Difference
}

// Compare returns how desired differs from live, sorted by path. It ignores server defaults, and labels and
// annotations that only live has.
func Compare(live, desired *apiextensionsv1.CustomResourceDefinition, kro *dialect.Dialect) []Difference {
	liveVersion, liveSchema := storedVersion(live)
	version, schema := storedVersion(desired)

	c, presentation := comparison{firstEnumBreaks: kro.FirstEnumBreaks}, unnoticed
	if kro.NoticesPresentation {
		presentation = compatible
	}
	c.entries("labels", live.Labels, desired.Labels)
	c.entries("annotations", live.Annotations, desired.Annotations)
	c.value(location{text: "scope"}, "scope", live.Spec.Scope, desired.Spec.Scope, breaking)
	c.value(location{text: "kind"}, "kind", live.Spec.Names.Kind, desired.Spec.Names.Kind, breaking)
	c.versions(live, desired)
	c.value(location{text: "shortNames"}, "short names", live.Spec.Names.ShortNames, desired.Spec.Names.ShortNames, presentation)
	c.value(location{text: "categories"}, "categories", live.Spec.Names.Categories, desired.Spec.Names.Categories, presentation)
	c.value(location{text: "subresources"}, "subresources", liveVersion.Subresources, version.Subresources, unnoticed)
	c.value(location{text: "additionalPrinterColumns"}, "printer columns", liveVersion.AdditionalPrinterColumns, version.AdditionalPrinterColumns, presentation)
	c.nameRule(nameRuleOf(liveSchema), nameRuleOf(schema))
	c.schema(location{}, withoutNameRule(liveSchema), withoutNameRule(schema))

	return c.sorted()
}

func (c *comparison) sorted() []Difference {
	slices.SortFunc(c.differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
	return c.differences
}

func (c *comparison) add(path location, aspect, message string, live, desired any, how impact) {
	if path.field == nil { // for a part of the CRD, the path already names the aspect
		aspect = ""
	}
	c.differences = append(c.differences, Difference{
		Path: path.text, Field: path.field, Literal: path.literal, Aspect: aspect, Message: message, Live: jsonValue(live), Desired: jsonValue(desired),
		Breaking: how == breaking, Noticed: how != unnoticed,
	})
}

// value records a difference if live and desired differ, with a message that says whether it was added, removed or changed.
func (c *comparison) value(path location, what string, live, desired any, how impact) {
	if reflect.DeepEqual(live, desired) {
		return
	}
	switch from, to := jsonValue(live), jsonValue(desired); {
	case reflect.DeepEqual(from, to):
	case from == nil:
		c.add(path, what, what+" added", live, desired, how)
	case to == nil:
		c.add(path, what, what+" removed", live, desired, how)
	default:
		c.add(path, what, what+" changed", live, desired, how)
	}
}

func (c *comparison) entries(name string, live, desired map[string]string) {
	for key, want := range desired {
		var got *string
		if value, ok := live[key]; ok {
			got = &value
		}
		c.value(location{text: field.Keys("metadata", name, key).String()}, name[:len(name)-1], got, &want, unnoticed)
	}
}

func (c *comparison) schema(path location, live, desired *props) {
	if live.Type != desired.Type {
		c.add(path, "type", "type changed", typeName(live), typeName(desired), breaking)
		return
	}
	c.constraints(path, live, desired)
	c.properties(path, live, desired)
	if from, to := items(live), items(desired); from != nil && to != nil {
		c.schema(path.element(), from, to)
	}
	c.mapValues(path, live, desired)
	c.value(path, "description", live.Description, desired.Description, compatible)
	c.value(path, "format", live.Format, desired.Format, unnoticed)
	c.value(path, "nullable", live.Nullable, desired.Nullable, unnoticed)
	c.value(path, "validation rules", live.XValidations, desired.XValidations, unnoticed)
	c.value(path, "list type", live.XListType, desired.XListType, unnoticed)
	c.value(path, "list keys", live.XListMapKeys, desired.XListMapKeys, unnoticed)
	c.value(path, "preservation of unknown fields", live.XPreserveUnknownFields, desired.XPreserveUnknownFields, unnoticed)
}

// mapValues compares the schemas of a map's values. kro does not compare them, so no difference is noticed or breaking.
func (c *comparison) mapValues(path location, live, desired *props) {
	from, to := values(live), values(desired)
	if from == nil || to == nil {
		c.value(path.ofLiteral(), "map values", from, to, unnoticed)
		return
	}
	var inner comparison
	inner.schema(path.element(), from, to)
	for _, d := range inner.differences {
		d.Breaking, d.Noticed = false, false
		c.differences = append(c.differences, d)
	}
}

func (c *comparison) properties(path location, live, desired *props) {
	for name, from := range live.Properties {
		if _, kept := desired.Properties[name]; !kept {
			c.add(path.child(name), "", "property removed", typeName(&from), nil, breaking)
		}
	}
	wasRequired, isRequired := sets.New(live.Required...), sets.New(desired.Required...)
	for _, name := range slices.Sorted(maps.Keys(desired.Properties)) {
		at, to, required := path.child(name), desired.Properties[name], isRequired.Has(name)
		from, existed := live.Properties[name]
		switch {
		case existed:
			c.presence(at, &from, &to, wasRequired.Has(name), required)
			c.schema(at, &from, &to)
		case required && to.Default == nil:
			c.add(at, "", "required property added without a default", nil, typeName(&to), breaking)
		default:
			c.add(at, "", "property added", nil, typeName(&to), compatible)
		}
	}
}

// presence compares whether a property is required and its default, which together decide whether an instance may omit it.
func (c *comparison) presence(path location, live, desired *props, wasRequired, required bool) {
	switch {
	case required && !wasRequired:
		c.add(path, "", "property made required", "optional", "required", breaking)
	case wasRequired && !required:
		c.add(path, "", "property made optional", "required", "optional", compatible)
	}
	if wasRequired && required && live.Default != nil && desired.Default == nil {
		c.add(path.ofLiteral(), "default", "default removed from a required property", live.Default, nil, breaking)
		return
	}
	c.value(path.ofLiteral(), "default", live.Default, desired.Default, compatible)
}

func (c *comparison) constraints(path location, live, desired *props) {
	c.enum(path.ofLiteral(), live.Enum, desired.Enum)
	c.value(path, "pattern", live.Pattern, desired.Pattern, breakingIf(desired.Pattern != ""))
	c.value(path, "minimum", live.Minimum, desired.Minimum, tightening(live.Minimum, desired.Minimum, +1))
	c.value(path, "maximum", live.Maximum, desired.Maximum, tightening(live.Maximum, desired.Maximum, -1))
	c.value(path, "minLength", live.MinLength, desired.MinLength, tightening(live.MinLength, desired.MinLength, +1))
	c.value(path, "maxLength", live.MaxLength, desired.MaxLength, tightening(live.MaxLength, desired.MaxLength, -1))
	c.value(path, "minItems", live.MinItems, desired.MinItems, tightening(live.MinItems, desired.MinItems, +1))
	c.value(path, "maxItems", live.MaxItems, desired.MaxItems, tightening(live.MaxItems, desired.MaxItems, -1))
}

func (c *comparison) enum(path location, live, desired []apiextensionsv1.JSON) {
	switch {
	case len(live) == 0 && len(desired) > 0 && c.firstEnumBreaks:
		c.add(path, "enum", "enum added", nil, desired, breaking)
	case len(live) == 0 || len(desired) == 0:
		c.value(path, "enum", live, desired, unnoticed)
	case !enumValues(desired).IsSuperset(enumValues(live)):
		c.add(path, "enum", "enum value removed", live, desired, breaking)
	case !enumValues(live).IsSuperset(enumValues(desired)):
		c.add(path, "enum", "enum value added", live, desired, compatible)
	default:
		c.value(path, "order of enum values", live, desired, unnoticed)
	}
}

// enumValues returns the values of an enum as canonical JSON, so that differences in escaping do not count.
func enumValues(enum []apiextensionsv1.JSON) sets.Set[string] {
	found := sets.New[string]()
	for _, entry := range enum {
		data, _ := json.Marshal(jsonValue(entry))
		found.Insert(string(data))
	}
	return found
}

// tightening classifies a change to a bound. The direction is +1 if a larger bound is stricter, and -1 if a smaller one is.
func tightening[N int64 | float64](live, desired *N, direction int) impact {
	return breakingIf(desired != nil && (live == nil || cmp.Compare(*desired, *live) == direction))
}

func breakingIf(condition bool) impact {
	if condition {
		return breaking
	}
	return compatible
}

func items(s *props) *props {
	if s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

func values(s *props) *props {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}

func typeName(s *props) string {
	return cmp.Or(s.Type, "any")
}

// jsonValue converts v to a JSON value. An empty string or slice becomes nil, but a pointer to one does not.
func jsonValue(v any) any {
	if r := reflect.ValueOf(v); (r.Kind() == reflect.String || r.Kind() == reflect.Slice) && r.Len() == 0 {
		return nil
	}
	// The second round trip turns a raw 2.0 into 2, as the server returns it.
	for range 2 {
		var err error
		if v, err = field.Convert[any](v); err != nil {
			return "(not JSON)"
		}
	}
	return v
}
