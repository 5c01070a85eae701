package graph

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/simpleschema"
)

// This file compiles the parts of a definition that say how it changes over time: its rollout strategy and its previous API versions.

// PinningGate is the feature gate with which kro keeps instances on earlier revisions.
const PinningGate = "GraphRevisionPinning"

const strategyManual = "Manual"

// RolloutPath leads to the rollout strategy in a definition.
var RolloutPath = field.Keys("spec", "rollout")

var previousVersionsPath = slices.Concat(schemaPath, field.Keys("previousVersions"))

func (c *compiler) checkRollout() {
	if field.At[Object](c.rgd, "spec", "rollout") == nil {
		return
	}
	c.noteGatedUse(dialect.Rollout, RolloutPath, "spec.rollout", PinningGate)
	strategies := []string{"Latest", strategyManual}
	if strategy := field.At[string](c.rgd, "spec", "rollout", "strategy"); strategy != "" && !slices.Contains(strategies, strategy) {
		c.mistake(RolloutPath.Key("strategy"), "strategy %q must be Latest or Manual", strategy).Hint = suggest.Hint(strategy, strategies)
	}
}

// noteGatedUse is noteUse for a feature that also needs a feature gate.
func (c *compiler) noteGatedUse(f dialect.Feature, at field.Path, use, gate string) {
	if accepting := c.noteUse(f, at, -1, use); len(accepting) > 0 {
		c.needsGate(at, -1, dialect.Describe(accepting)+" accepts "+use, gate)
	}
}

func (c *compiler) previousVersions(declared Object) (versions []crd.PreviousVersion) {
	header := c.graph.header
	for i, entry := range field.At[[]any](declared, "previousVersions") {
		at, name := previousVersionsPath.Index(i), header.PreviousVersions[i]
		if i == 0 {
			c.noteGatedUse(dialect.PreviousVersions, previousVersionsPath, "previousVersions", "MultiVersionSchema")
		}
		switch {
		case name == "":
			c.missing(at, "apiVersion", "the previous version has no apiVersion")
		case !versionPattern().MatchString(name):
			c.mistake(at.Key("apiVersion"), "apiVersion %q must be a bare version such as v1 or v1alpha1", name)
		case slices.Index(header.PreviousVersions, name) < i:
			c.mistake(at.Key("apiVersion"), "%s is in previousVersions twice", name)
		case !crd.Outranks(header.GVK.Version, name):
			c.mistake(at.Key("apiVersion"), "a previous version must be lower than the schema's apiVersion, %s", header.GVK.Version)
		}
		v := crd.PreviousVersion{
			Name: name, Served: field.At[any](entry, "served") != false, Deprecated: field.At[bool](entry, "deprecated"),
			DeprecationWarning: field.At[string](entry, "deprecationWarning"), Spec: c.previousSchema(at, entry, "spec"),
		}
		if len(field.At[Object](entry, "status")) > 0 {
			v.Status = c.previousSchema(at, entry, "status")
		}
		versions = append(versions, v)
	}
	return versions
}

// previousSchema converts the spec or the status of a previous version. Its messages quote no value, as a default may be a secret.
func (c *compiler) previousSchema(at field.Path, entry any, section string) *apiextensionsv1.JSONSchemaProps {
	converted := simpleschema.Convert(field.At[Object](entry, section), field.At[Object](entry, "types"))
	for _, problem := range converted.Problems {
		if problem = problem.Redacted(); problem.Path[0].Key == "spec" {
			problem.Path = append(field.Keys(section), problem.Path[1:]...)
		} else if section == "status" { // a type's mistakes have been reported with the spec
			continue
		}
		path := slices.Concat(at, problem.Path)
		if value, _ := path.Get(c.rgd); strings.HasPrefix(field.At[string](value), "${") {
			problem.Offset, problem.Message, problem.Hint = 0, "a previous version declares types, not expressions", ""
		}
		p := c.mistake(path, "%s", problem.Message)
		p.Offset, p.Hint, p.Redacted = problem.Offset, problem.Hint, true
	}
	c.noteSelectable(at, converted.Selectable)
	return converted.Schema
}

// checkPreviousVersions warns if the stored version breaks a previous one. An annotation on the definition can allow that.
func (c *compiler) checkPreviousVersions() {
	if c.graph.crd == nil || c.failed() {
		return
	}
	if broken := crd.BrokenVersions(c.graph.crd, c.options.KroVersions[0]); len(broken) > 0 {
		c.warning(previousVersionsPath, "kro refuses this unless breaking changes are allowed, as %s breaks a previous version: %s", c.graph.header.GVK.Version, crd.Describe(broken)).Offset = -1
	}
}
