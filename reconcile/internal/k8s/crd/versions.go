package crd

import (
	"cmp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

type crdVersion = apiextensionsv1.CustomResourceDefinitionVersion

// A PreviousVersion is an API version that a kind still has besides its stored version. No conversion changes its objects.
type PreviousVersion struct {
	Name               string
	Served, Deprecated bool
	DeprecationWarning string
	// Status, if nil, is that of the stored version.
	Spec, Status *apiextensionsv1.JSONSchemaProps
}

// Outranks reports whether one API version is higher than another, in the order of Kubernetes.
func Outranks(a, b string) bool { return version.CompareKubeAwareVersionStrings(a, b) > 0 }

func addPreviousVersions(crd *definition, s Spec) {
	for _, previous := range s.Previous {
		v := crd.Spec.Versions[0]
		v.Name, v.Served, v.Storage, v.Deprecated = previous.Name, previous.Served, false, previous.Deprecated
		v.Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: rootSchema(Spec{Name: s.Name, Spec: previous.Spec, Status: cmp.Or(previous.Status, s.Status)})}
		if previous.Deprecated && previous.DeprecationWarning != "" {
			v.DeprecationWarning = &previous.DeprecationWarning
		}
		crd.Spec.Versions = append(crd.Spec.Versions, v)
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	}
}

// BrokenVersions returns the ways in which a built CRD's stored version breaks the objects of its previous versions.
func BrokenVersions(built *apiextensionsv1.CustomResourceDefinition, kro *dialect.Dialect) []Difference {
	c := comparison{firstEnumBreaks: kro.FirstEnumBreaks}
	for _, previous := range built.Spec.Versions[1:] {
		c.schemaOfVersion(previous.Name, previous, built.Spec.Versions[0])
	}
	return slices.DeleteFunc(c.sorted(), func(d Difference) bool { return !d.Breaking })
}

// versions compares which API versions two CRDs have, and the schemas of those that desired does not store.
func (c *comparison) versions(live, desired *definition) {
	from, _ := storedVersion(live)
	to, _ := storedVersion(desired)
	_, isKept := versionNamed(desired, from.Name)
	c.value(location{text: "version"}, "version", from.Name, to.Name, breakingIf(!isKept || !Outranks(to.Name, from.Name)))
	for _, was := range live.Spec.Versions {
		at := location{text: "versions[" + was.Name + "]"}
		is, found := versionNamed(desired, was.Name)
		isStored := slices.Contains(live.Status.StoredVersions, was.Name)
		switch {
		case !found && !was.Storage:
			c.add(at, "", "version removed", was.Name, nil, breakingIf(isStored))
		case found && !is.Storage:
			c.value(at, "served", was.Served, is.Served, breakingIf(isStored && !is.Served))
			c.value(at, "deprecated", was.Deprecated, is.Deprecated, compatible)
			c.value(at, "deprecation warning", was.DeprecationWarning, is.DeprecationWarning, compatible)
			c.schemaOfVersion(was.Name, was, is)
		}
	}
	for _, is := range desired.Spec.Versions {
		if _, found := versionNamed(live, is.Name); !found && !is.Storage {
			c.add(location{text: "versions[" + is.Name + "]"}, "", "version added", nil, is.Name, compatible)
		}
	}
}

// schemaOfVersion compares the schemas of two API versions, and puts name before the path of each difference.
func (c *comparison) schemaOfVersion(name string, from, to crdVersion) {
	if from.Schema == nil || from.Schema.OpenAPIV3Schema == nil {
		return
	}
	first := len(c.differences)
	c.schema(location{}, withoutNameRule(from.Schema.OpenAPIV3Schema), withoutNameRule(to.Schema.OpenAPIV3Schema))
	for i := first; i < len(c.differences); i++ {
		c.differences[i].Path = "versions[" + name + "]." + c.differences[i].Path
	}
}

func versionNamed(crd *definition, name string) (_ crdVersion, found bool) {
	i := slices.IndexFunc(crd.Spec.Versions, func(v crdVersion) bool { return v.Name == name })
	if i < 0 {
		return crdVersion{}, false
	}
	return crd.Spec.Versions[i], true
}
