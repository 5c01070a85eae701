package watch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/api"
)

const nameField = "metadata.name"

// A Query selects the objects of a resource that meet every condition that is set.
type Query struct {
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
	Selector  labels.Selector
	// Owner is the UID in one of the object's owner references. The server cannot select by owner, so also
	// narrow the query or its source in another way.
	Owner types.UID
	// Source selects the informer that serves the query. If it is nil, the first few distinct queries of a resource get an informer
	// each. The rest share a metadata watch, which fetches and caches only the objects that are subscribed to.
	Source *Source
}

// A Source is the server-side scope of an informer. Queries with the same resource and equal sources share an informer.
type Source struct {
	Namespace     string
	LabelSelector string
	FieldSelector string
	// MetadataOnly keeps PartialObjectMetadata, without annotations and managedFields.
	MetadataOnly bool
	// ListOnly never watches. Only Refresh, Restart, Record and Forget change the cache.
	ListOnly bool
	// Optional means that the resource may not exist. A 404 on the initial list then fails at once, and is retried every 15 s.
	Optional bool
}

func (q Query) filter() filter {
	return filter{namespace: q.Namespace, name: q.Name, labels: q.Selector, owner: q.Owner}
}

// source returns the query's Source, or else the narrowest one that can serve it.
func (q Query) source() Source {
	if q.Source != nil {
		return *q.Source
	}
	source := Source{Namespace: q.Namespace, FieldSelector: selectName(q.Name)}
	if q.Selector != nil {
		source.LabelSelector = q.Selector.String()
	}
	return source
}

func (q Query) selectsNothing() bool {
	if q.Selector == nil {
		return false
	}
	_, selectable := q.Selector.Requirements()
	return !selectable
}

func selectName(name string) string {
	if name == "" {
		return ""
	}
	return fields.OneTermEqualSelector(nameField, name).String()
}

// A scope is a Source of one resource, with its selectors parsed. It is immutable.
type scope struct {
	Source
	resource schema.GroupVersionResource
	filter   filter
	fields   fields.Selector
}

func parseScope(resource schema.GroupVersionResource, source Source) (*scope, error) {
	if resource.Version == "" || resource.Resource == "" {
		return nil, errors.New("the resource needs a version and a name")
	}
	labelSelector, err := labels.Parse(source.LabelSelector)
	if err != nil {
		return nil, fmt.Errorf("label selector: %w", err)
	}
	fieldSelector, err := fields.ParseSelector(source.FieldSelector)
	if err != nil {
		return nil, fmt.Errorf("field selector: %w", err)
	}
	name, _ := fieldSelector.RequiresExactMatch(nameField)
	for _, segment := range []string{resource.Group, resource.Version, resource.Resource, source.Namespace, name} {
		if problems := rest.IsValidPathSegmentName(segment); len(problems) > 0 {
			return nil, fmt.Errorf("%q %s", segment, problems[0])
		}
	}
	return &scope{
		Source:   source,
		resource: resource,
		filter:   filter{namespace: source.Namespace, name: name, labels: labelSelector},
		fields:   fieldSelector,
	}, nil
}

func (s *scope) request() api.Request {
	return api.Request{
		Resource:      s.resource,
		Namespace:     s.Namespace,
		LabelSelector: s.LabelSelector,
		FieldSelector: s.FieldSelector,
		MetadataOnly:  s.MetadataOnly,
	}
}

// contains reports whether listing the scope would return the object. The answer is not known if the field
// selector names a field that the object lacks.
func (s *scope) contains(e *entry) (contained, known bool) {
	if !s.filter.matches(e) {
		return false, true
	}
	values := fields.Set{}
	for _, requirement := range s.fields.Requirements() {
		value, found, _ := unstructured.NestedFieldNoCopy(e.object.Object, strings.Split(requirement.Field, ".")...)
		if !found {
			return false, false
		}
		values[requirement.Field] = fmt.Sprint(value)
	}
	return s.fields.Matches(values), true
}

// A filter matches the objects that meet every condition that is set.
type filter struct {
	namespace, name string
	labels          labels.Selector
	owner           types.UID
}

func (f filter) matches(e *entry) bool {
	return e != nil &&
		(f.namespace == "" || f.namespace == e.namespace) &&
		(f.name == "" || f.name == e.name) &&
		(f.owner == "" || slices.Contains(e.owners, f.owner)) &&
		(f.labels == nil || f.labels.Matches(e.labels))
}
