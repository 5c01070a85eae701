package graph

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/simpleschema"
)

var (
	kindPattern    = lazyRegexp(`^[A-Z][a-zA-Z0-9]{0,62}$`)
	versionPattern = lazyRegexp(`^v[0-9]+(alpha[0-9]+|beta[0-9]+)?$`)
	aliasPattern   = lazyRegexp(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

// maxAliases bounds the length of shortNames and of categories.
const maxAliases = 32

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// instanceDefinition reads spec.schema except for its status, and sets the schema of the instance variable.
func (c *compiler) instanceDefinition() crd.Spec {
	declared, h := field.At[Object](c.rgd, "spec", "schema"), c.graph.header
	if declared == nil {
		if c.rgd["spec"] == nil {
			c.missing(nil, "spec", "the RGD has no spec, so it has no schema for its instances")
		} else {
			c.missing(schemaPath[:1], "schema", "the RGD has no schema: spec.schema needs at least apiVersion and kind")
		}
		return crd.Spec{}
	}
	c.checkNames(declared)
	converted := simpleschema.Convert(field.At[Object](declared, "spec"), field.At[Object](declared, "types"))
	c.noteSelectable(schemaPath, converted.Selectable)
	c.noteSpecValidation(declared)
	for _, problem := range converted.Problems {
		p := c.mistake(slices.Concat(schemaPath, problem.Path), "%s", problem.Message)
		p.Offset, p.Hint = problem.Offset, problem.Hint
		c.schemaProblems = append(c.schemaProblems, schemaProblem{p, problem})
	}
	if !c.reported[schemaPath.Key("spec").String()] {
		c.graph.instance = instanceSchema(converted.Schema, h.Namespaced)
	}
	labels, _, _ := unstructured.NestedNullCoercingStringMap(declared, "metadata", "labels") // checkDocument reports any other type
	annotations, _, _ := unstructured.NestedNullCoercingStringMap(declared, "metadata", "annotations")
	return crd.Spec{
		Group: h.GVK.Group, Version: h.GVK.Version, Kind: h.GVK.Kind, Plural: h.Plural, Namespaced: h.Namespaced,
		ShortNames: c.aliases(declared, "shortNames"), Categories: c.aliases(declared, "categories"), Labels: labels, Annotations: annotations,
		Columns: c.columns(declared), Name: c.nameRule(declared), Spec: converted.Schema, Previous: c.previousVersions(declared),
	}
}

// An UncheckedPart is a part of the schema that kro accepts, and whose effect on the CRD this plugin does not know.
type UncheckedPart struct {
	What string
	// digest changes with the part's value.
	digest uint64
}

// Unchecked returns the parts of the schema that [Graph.CRD] leaves out.
func (g *Graph) Unchecked() []UncheckedPart { return g.unchecked }

func (c *compiler) noteSelectable(base field.Path, uses []simpleschema.MarkerUse) {
	for _, use := range uses {
		c.noteUse(dialect.Selectable, slices.Concat(base, use.Path), use.Offset, "marker selectable")
		c.graph.unchecked = append(c.graph.unchecked, UncheckedPart{"the marker selectable on " + use.Path.String(), object.Digest(use.Value)})
	}
}

func (c *compiler) noteSpecValidation(declared Object) {
	if rules := field.At[any](declared, "validation", "spec"); rules != nil && rules != "" {
		c.noteUse(dialect.SpecValidation, schemaPath.Key("validation"), -1, "schema.validation")
		c.graph.unchecked = append(c.graph.unchecked, UncheckedPart{"schema.validation", object.Digest(rules)})
	}
}

func (c *compiler) checkNames(declared Object) {
	check := func(key string, pattern *regexp.Regexp, rule string) {
		if value := field.At[string](declared, key); value == "" {
			c.missing(schemaPath, key, "the schema has no %s", key)
		} else if !pattern.MatchString(value) {
			c.mistake(schemaPath.Key(key), "%s %q must be %s", key, value, rule)
		}
	}
	check("kind", kindPattern(), "a capital letter followed by at most 62 letters and digits")
	check("apiVersion", versionPattern(), "a bare version such as v1 or v1alpha1; the group has its own field")
	if plural := field.At[string](declared, "plural"); plural != "" && c.checkAlias(schemaPath.Key("plural"), plural) {
		c.noteUse(dialect.Plural, schemaPath.Key("plural"), -1, "plural")
	}
	scopes := []string{"Namespaced", "Cluster"}
	if scope := field.At[string](declared, "scope"); scope != "" && !slices.Contains(scopes, scope) {
		c.mistake(schemaPath.Key("scope"), "scope %q must be Namespaced or Cluster", scope).Hint = suggest.Hint(scope, scopes)
	}
}

func (c *compiler) aliases(declared Object, key string) []string {
	at, names := schemaPath.Key(key), stringList(declared[key])
	if len(names) > maxAliases {
		c.mistake(at, "%s has %d entries, more than %d", key, len(names), maxAliases).Offset = -1
		return nil
	}
	if len(names) > 0 {
		c.noteUse(dialect.Aliases, at, -1, key)
	}
	for i, name := range names {
		if c.checkAlias(at.Index(i), name) && slices.Index(names, name) < i {
			c.mistake(at.Index(i), "%q is in %s twice", name, key)
		}
	}
	return names
}

func (c *compiler) checkAlias(at field.Path, name string) bool {
	ok := aliasPattern().MatchString(name)
	if !ok {
		c.mistake(at, "%q must be at most 63 lower-case letters, digits and inner dashes, and begin with a letter", name)
	}
	return ok
}

var nameRulePath = slices.Concat(schemaPath, field.Keys("metadata", "validation", "name"))

// nameRule returns the schema of the instances' names, or nil.
func (c *compiler) nameRule(declared Object) *apiextensionsv1.JSONSchemaProps {
	markers := field.At[string](declared, "metadata", "validation", "name")
	if strings.TrimSpace(markers) == "" {
		return nil
	}
	c.noteUse(dialect.NameRule, nameRulePath, -1, "rule for instance names")
	rule, problems := simpleschema.ConvertName(markers)
	for _, problem := range problems {
		p := c.mistake(nameRulePath, "%s", problem.Message)
		p.Offset, p.Hint = problem.Offset, problem.Hint
	}
	return rule
}

func (c *compiler) columns(declared Object) []apiextensionsv1.CustomResourceColumnDefinition {
	const key = "additionalPrinterColumns"
	var columns []apiextensionsv1.CustomResourceColumnDefinition
	for i, entry := range field.At[[]any](declared, key) {
		var column apiextensionsv1.CustomResourceColumnDefinition
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(field.At[Object](entry), &column)
		if err != nil && !c.failed() {
			c.mistake(schemaPath.Key(key).Index(i), "%v", err)
		}
		columns = append(columns, column)
	}
	return columns
}

// instanceSchema describes an instance without its status.
func instanceSchema(converted *apiextensionsv1.JSONSchemaProps, namespaced bool) *expr.Schema {
	kind, ok := kinds.FromCRD(crd.Build(crd.Spec{Group: defaultGroup, Version: "v1", Kind: "Instance", Spec: converted}), "v1")
	if !ok || kind.Schema == nil {
		return nil
	}
	root := *kind.Schema
	root.Properties = maps.Clone(root.Properties)
	delete(root.Properties, "status")
	if !namespaced {
		metadata := root.Properties["metadata"]
		metadata.Properties = maps.Clone(metadata.Properties)
		delete(metadata.Properties, "namespace")
		root.Properties["metadata"] = metadata
	}
	return expr.NewInstanceSchema(instanceVariable, &root)
}

// buildCRD sets the graph's CRD and kind, and reports what the server would refuse.
func (c *compiler) buildCRD(definition crd.Spec) {
	follows := func(p *Problem) bool {
		return !p.Warning && p.Node == instanceVariable && !p.Path.HasPrefix(statusPath) &&
			!p.Path.HasPrefix(schemaPath.Key("spec")) && !p.Path.HasPrefix(schemaPath.Key("types"))
	}
	if definition.Kind == "" || definition.Version == "" || slices.ContainsFunc(c.problems, follows) {
		return
	}
	c.graph.crd = crd.Build(definition)
	keepOpenState(c.graph.crd, definition.Status)
	reported, broken := map[string]bool{}, c.brokenInSchema()
	for _, refusal := range crd.Check(c.graph.crd) {
		at := c.sourceOfCRDField(refusal.Field)
		if reported[at.String()] || broken.Overlaps(at) {
			continue
		}
		reported[at.String()] = true
		if strings.Contains(refusal.Field, ".default") && c.hasSensitiveKind() {
			refusal = crd.WithoutValues(refusal) // the field may feed a Secret
		}
		p := &Problem{Path: at, Node: instanceVariable, Message: "the API server would refuse the CRD: " + shortField(refusal.Field) + ": " + oneLine(refusal.ErrorBody())}
		c.problems = append(c.problems, p)
	}
	c.graph.kind, _ = kinds.FromCRD(c.graph.crd, definition.Version)
}

// keepOpenState keeps the inferred schema of status.state in the CRD, as kro does, if it accepts the string that is written there.
func keepOpenState(built *apiextensionsv1.CustomResourceDefinition, inferred *apiextensionsv1.JSONSchemaProps) {
	if inferred != nil && inferred.Properties["state"].XPreserveUnknownFields != nil {
		built.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties["state"] = inferred.Properties["state"]
	}
}

// brokenInSchema returns the parts of spec.schema with a reported mistake, which may be why the API server would reject the CRD.
func (c *compiler) brokenInSchema() *field.Index {
	var paths []field.Path
	for _, p := range c.problems {
		if p.Warning || p.Node != instanceVariable || !c.reported[p.Path.String()] {
			continue
		}
		paths = append(paths, p.Path)
		if p.Path.HasPrefix(schemaPath.Key("types")) {
			paths = append(paths, schemaPath.Key("spec"))
		}
	}
	return field.NewIndex(paths)
}

var (
	propertyStep  = lazyRegexp(`\.properties\[([^\]]*)\]`)
	previousIndex = lazyRegexp(`^spec\.versions\[([1-9]\d*)\]`)
	columnIndex   = lazyRegexp(`additionalPrinterColumns\[(\d+)\]`)
)

// shortField converts a path in a CRD's schema to the corresponding path in an instance.
func shortField(crdField string) string {
	if _, inSchema, ok := strings.Cut(crdField, "openAPIV3Schema"); ok && inSchema != "" {
		return strings.TrimPrefix(propertyStep().ReplaceAllString(inSchema, ".$1"), ".")
	}
	return crdField
}

// sourceOfCRDField finds the part of spec.schema that a field of the CRD came from.
func (c *compiler) sourceOfCRDField(crdField string) field.Path {
	var steps field.Path
	column, previous := columnIndex().FindStringSubmatch(crdField), previousIndex().FindStringSubmatch(crdField)
	switch {
	case previous != nil:
		i, _ := strconv.Atoi(previous[1])
		steps = previousVersionsPath[len(schemaPath):].Index(i - 1)
	case strings.Contains(crdField, "openAPIV3Schema.properties[metadata]"):
		steps = nameRulePath[len(schemaPath):]
	case strings.Contains(crdField, "openAPIV3Schema"):
		for _, match := range propertyStep().FindAllStringSubmatch(crdField, -1) {
			steps = steps.Key(match[1])
		}
	case column != nil:
		i, _ := strconv.Atoi(column[1])
		steps = field.Keys("additionalPrinterColumns").Index(i).Key(crdField[strings.LastIndex(crdField, ".")+1:])
	case crdField == "metadata.labels", strings.HasPrefix(crdField, "metadata.annotations"):
		steps = field.Keys(strings.Split(crdField, ".")[:2]...)
	case crdField == "spec.group", crdField == "metadata.name" && aliasPattern().MatchString(c.graph.header.Plural):
		steps = field.Keys("group")
	default:
		steps = field.Keys("kind")
	}
	at := slices.Concat(schemaPath, steps)
	for _, found := at.Get(c.rgd); !found; _, found = at.Get(c.rgd) {
		at = at[:len(at)-1]
	}
	return at
}
