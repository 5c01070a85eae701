// Package simpleschema converts kro's SimpleSchema shorthand, used in spec.schema.spec and spec.schema.types, to OpenAPI.
package simpleschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

const (
	maxNesting = 16
	// maxSize is the largest request that an API server accepts. Types that use each other can double a schema with every line.
	maxSize = 3 << 20
	// maxFields bounds a schema with short field names, because validation takes kilobytes of memory for each field.
	maxFields = 20_000
	// fieldOverhead is about the least JSON that a field needs besides its name.
	fieldOverhead = 16
)

// A Problem is a mistake in a schema.
type Problem struct {
	// Path starts with spec or types.
	Path field.Path
	// Offset is a byte in the string at Path, or -1 to point at its key.
	Offset        int
	Message, Hint string
	// redacted is set if Message or Hint may quote the field's value.
	redacted redactedText
}

// A redactedText is a message and hint that quote no value.
type redactedText struct{ message, hint string }

// Redacted returns the problem without any quoted value, for a field that holds a secret.
func (p Problem) Redacted() Problem {
	if p.redacted.message != "" {
		p.Message, p.Hint = p.redacted.message, p.redacted.hint
	}
	return p
}

// A Result is a converted schema with every independent mistake in it.
type Result struct {
	// Schema is never nil, so that checking can continue: an invalid marker is skipped, and a field with an invalid type is dyn in expressions.
	Schema   *apiextensionsv1.JSONSchemaProps
	Problems []Problem
	// Selectable holds the uses of the marker selectable, which is accepted but has no effect on Schema.
	Selectable []MarkerUse
}

// A MarkerUse is a marker of a field or a type. Path and Offset locate it as they locate a [Problem].
type MarkerUse struct {
	Path   field.Path
	Offset int
	Value  string
}

// Convert converts the schema of an instance's spec.
func Convert(spec, types map[string]any) Result {
	c := &converter{declared: types, resolved: map[string]member{}}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		c.customType(name)
	}
	root := c.object(field.Keys("spec"), spec)
	if c.tooLarge { // drop the custom types, or later checks would process megabytes of schema
		hollow := &converter{declared: types, resolved: map[string]member{}}
		for name := range types {
			hollow.resolved[name] = unknownMember()
		}
		root = hollow.object(field.Keys("spec"), spec)
	}
	return Result{root.schema.DeepCopy(), c.problems, c.selectable}
}

// nameMarkers lists the markers that can constrain an instance's name.
var nameMarkers = []string{"minLength", "maxLength", "pattern", "enum", "validation"}

// ConvertName returns the schema of a name from markers without a type. The problems have no path.
func ConvertName(text string) (*apiextensionsv1.JSONSchemaProps, []Problem) {
	name := member{schema: apiextensionsv1.JSONSchemaProps{Type: "string"}}
	markers, mistakes := parseMarkers(strings.TrimRightFunc(text, unicode.IsSpace), 0)
	markers = slices.DeleteFunc(markers, func(m marker) bool {
		if !slices.Contains(nameMarkers, m.key) {
			mistakes = append(mistakes, Problem{Offset: m.keyAt, Message: fmt.Sprintf("a name cannot have the marker %q", m.key), Hint: "it can have " + strings.Join(nameMarkers, ", ")})
		}
		return !slices.Contains(nameMarkers, m.key)
	})
	return &name.schema, append(mistakes, applyMarkers(&name, markers)...)
}

// A member is a converted field or type. Its schema shares structure with every other use of the same custom type.
type member struct {
	schema   apiextensionsv1.JSONSchemaProps
	required bool
	size     int // an estimate, in bytes of JSON
	fields   int // at all depths
}

// unknownMember replaces an invalid type. Int-or-string is the only schema that is both dyn in CEL and valid in a CRD.
func unknownMember() member {
	return member{schema: apiextensionsv1.JSONSchemaProps{XIntOrString: true}}
}

type converter struct {
	declared   map[string]any
	resolved   map[string]member
	resolving  []string
	problems   []Problem
	selectable []MarkerUse
	tooLarge   bool
	hints      suggest.Effort
}

// report records a problem. The returned pointer is valid until the next call.
func (c *converter) report(path field.Path, offset int, message, hint string) *Problem {
	c.problems = append(c.problems, Problem{Path: path, Offset: offset, Message: message, Hint: hint})
	return &c.problems[len(c.problems)-1]
}

func (c *converter) member(path field.Path, definition any) member {
	switch definition := definition.(type) {
	case map[string]any:
		return c.object(path, definition)
	case string:
		return c.shorthand(path, definition)
	case []any:
		c.report(path, -1, "a field is a type or a mapping, not a list", "write a list type in quotes, as in '[]string'")
	case nil:
		c.report(path, -1, "the field has no type", "give it one, such as string")
	default:
		const message, hint = "a field is a type or a mapping, not a value", "a default is a marker: TYPE | default="
		c.report(path, -1, message, fmt.Sprintf("%s%v", hint, definition)).redacted = redactedText{message, hint + "VALUE"}
	}
	return unknownMember()
}

func (c *converter) object(path field.Path, fields map[string]any) member {
	result := member{schema: apiextensionsv1.JSONSchemaProps{Type: "object"}}
	if len(fields) > 0 {
		result.schema.Properties = make(map[string]apiextensionsv1.JSONSchemaProps, len(fields))
	}
	hasDefault := false
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		child := c.member(path.Key(name), fields[name])
		if limit := limitPassed(result.size+child.size, result.fields+child.fields); limit != "" {
			c.reportTooLarge(path.Key(name), limit)
			child = unknownMember()
		}
		result.fields += child.fields + 1
		result.size += child.size + len(name) + fieldOverhead
		result.schema.Properties[name] = child.schema
		hasDefault = hasDefault || child.schema.Default != nil
		if child.required {
			result.schema.Required = append(result.schema.Required, name)
		}
	}
	if hasDefault && len(result.schema.Required) == 0 {
		result.schema.Default = &apiextensionsv1.JSON{Raw: []byte("{}")}
	}
	return result
}

func limitPassed(size, fields int) string {
	switch {
	case size > maxSize:
		return fmt.Sprintf("%d MiB, more than an API server takes", maxSize>>20)
	case fields > maxFields:
		return fmt.Sprintf("the limit of %d fields", maxFields)
	}
	return ""
}

func (c *converter) reportTooLarge(path field.Path, limit string) {
	if !c.tooLarge {
		c.report(path, -1, "the schema grows past "+limit, "a custom type is copied into every place that uses it")
	}
	c.tooLarge = true
}

// shorthand converts TYPE or TYPE | MARKERS.
func (c *converter) shorthand(path field.Path, text string) member {
	typeText, _, hasMarkers := strings.Cut(text, "|")
	result := c.typeNamed(path, strings.TrimRightFunc(typeText, unicode.IsSpace), 0, 0)
	if !hasMarkers {
		return result
	}
	markers, mistakes := parseMarkers(text, len(typeText)+1)
	for _, m := range append(mistakes, applyMarkers(&result, markers)...) {
		c.report(path, m.Offset, m.Message, m.Hint).redacted = m.redacted
	}
	for _, m := range markers {
		if m.key == "selectable" {
			c.selectable = append(c.selectable, MarkerUse{path, m.keyAt, m.value})
		}
	}
	result.size += len(text) - len(typeText)
	return result
}

// typeNamed converts the type name that starts at offset in text.
func (c *converter) typeNamed(path field.Path, text string, offset, depth int) member {
	offset = skipSpace(text, offset)
	name := text[offset:]
	const listPrefix, mapPrefix = "[]", "map[string]"
	switch {
	case depth > maxNesting:
		c.report(path, offset, fmt.Sprintf("lists and maps nest at most %d deep", maxNesting), "")
	case strings.HasPrefix(name, listPrefix):
		item := c.typeNamed(path, text, offset+len(listPrefix), depth+1)
		return member{size: item.size + fieldOverhead, fields: item.fields, schema: apiextensionsv1.JSONSchemaProps{
			Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item.schema},
		}}
	case strings.HasPrefix(name, mapPrefix):
		value := c.typeNamed(path, text, offset+len(mapPrefix), depth+1)
		return member{size: value.size + fieldOverhead, fields: value.fields, schema: apiextensionsv1.JSONSchemaProps{
			Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &value.schema},
		}}
	case strings.HasPrefix(name, "map["):
		c.report(path, offset+len("map["), "the keys of a map must be strings", "write map[string]TYPE")
	case name == "":
		c.report(path, offset, "a type is missing", "give one, such as string")
	default:
		return c.simpleType(path, name, offset)
	}
	return unknownMember()
}

func (c *converter) simpleType(path field.Path, name string, offset int) member {
	switch name {
	case "string", "integer", "boolean":
		return member{schema: apiextensionsv1.JSONSchemaProps{Type: name}}
	case "float":
		return member{schema: apiextensionsv1.JSONSchemaProps{Type: "number"}}
	case "object":
		return member{schema: apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}}
	}
	if _, ok := c.declared[name]; !ok {
		hint := c.typeHint(name)
		c.report(path, offset, fmt.Sprintf("unknown type %q", name), hint).redacted = redactedText{"unknown type", hint}
		return unknownMember()
	}
	if i := slices.Index(c.resolving, name); i >= 0 {
		cycle := strings.Join(c.resolving[i:], " -> ") + " -> " + name
		c.report(path, offset, "types form a cycle: "+cycle, "use object for data that nests without end")
		return unknownMember()
	}
	return c.customType(name)
}

func (c *converter) customType(name string) member {
	result, done := c.resolved[name]
	if !done {
		c.resolving = append(c.resolving, name)
		result = c.member(field.Keys("types", name), c.declared[name])
		c.resolving = c.resolving[:len(c.resolving)-1]
		c.resolved[name] = result
	}
	return result
}

// intendedType returns the type that the user probably meant by a misspelt name or a name from another language, or "".
func (c *converter) intendedType(name string) string {
	switch name {
	case "int", "int32", "int64":
		return "integer"
	case "number", "double", "float32", "float64":
		return "float"
	case "bool":
		return "boolean"
	}
	if !c.hints.Allows(len(c.declared)) {
		return ""
	}
	known := slices.AppendSeq([]string{"string", "integer", "float", "boolean", "object"}, maps.Keys(c.declared))
	if slices.Contains(known, name) {
		return name
	}
	closest, _ := suggest.Closest(name, known)
	return closest
}

func (c *converter) typeHint(name string) string {
	if item := strings.TrimRight(name, "[]"); strings.HasSuffix(name, "[]") {
		if meant := c.intendedType(item); meant != "" {
			return suggest.DidYouMean(name[len(item):]+meant) + " YAML needs quotes around a value that begins with ["
		}
	}
	switch name {
	case "array", "list":
		return "a list is written []TYPE, as in '[]string'"
	case "map":
		return "a map is written map[string]TYPE"
	}
	if strings.Contains(name, "=") {
		return "put a | between the type and its markers"
	}
	if meant := c.intendedType(name); meant != "" {
		return suggest.DidYouMean(meant)
	}
	return "a type is string, integer, float, boolean, object, []TYPE, map[string]TYPE or an entry of types"
}
