package input

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// A Selection is the graphs and instances that the options choose. It is immutable.
type Selection struct {
	Graphs []*definition.Definition
	// Documents holds the selected instances from the input, with their namespace defaulted.
	Documents map[object.Key]api.Document
	// Removed holds the selected instances that only the base of a [Change] has.
	Removed map[object.Key]*unstructured.Unstructured
	// Reached is true for the graphs that a [Change] may affect other than through the files of their RGD or their instances.
	Reached map[schema.GroupKind]bool
	// OwnerChain is set if the options select by an object, and OwnerPath if an instance owns that object.
	OwnerChain *OwnerChain
	OwnerPath  *api.OwnerPath

	opts   api.Options
	change *Change
	// names restricts a graph to the named instances. A graph without an entry is not restricted.
	names map[schema.GroupKind][]string
	// onlyDocuments is set if only the instances in Documents are selected.
	onlyDocuments bool
}

// Chooses reports whether the graph of a kind is among Graphs.
func (s *Selection) Chooses(kind schema.GroupKind) bool {
	return definition.ByKind(s.Graphs, kind) != nil
}

// Selects reports whether a live instance is in scope.
func (s *Selection) Selects(instance *unstructured.Unstructured) bool {
	key := object.KeyOf(instance)
	if _, given := s.Documents[key]; given || s.Removed[key] != nil {
		return true
	}
	return !s.onlyDocuments && s.allowsNamespace(key) && s.matches(instance) && s.Chooses(key.Kind)
}

func (s *Selection) allowsNamespace(key object.Key) bool {
	return s.opts.AllNamespaces || key.Namespace == "" || key.Namespace == s.opts.Namespace
}

func (s *Selection) allowsName(key object.Key) bool {
	names, narrowed := s.names[key.Kind]
	return !narrowed || slices.Contains(names, key.Name)
}

func (s *Selection) allowsLabels(instance *unstructured.Unstructured) bool {
	return s.opts.Selector.Matches(labels.Set(instance.GetLabels()))
}

// matches applies the names and the label selector.
func (s *Selection) matches(instance *unstructured.Unstructured) bool {
	key := object.KeyOf(instance)
	if only := s.referrers(); only != nil {
		if _, refers := slices.BinarySearchFunc(only, key, object.Key.Compare); !refers {
			return false
		}
	}
	return (s.opts.Only == nil || s.opts.Only.Has(key.String())) && s.allowsName(key) && s.allowsLabels(instance)
}

// widenings lists the ways to widen a selection, in the order in which HowToSelect suggests them.
var widenings = []string{"add -A", "add --all-instances", "drop -l", "give GRAPH without /INSTANCE", "name its graph too"}

// HowToSelect tells the user which flags to change so that the given live instances are selected too.
func (s *Selection) HowToSelect(instances []*unstructured.Unstructured) string {
	if s.OwnerChain != nil && len(instances) > 0 {
		return "name the graph and pass -A instead of --for"
	}
	needed := make([]bool, len(widenings))
	for _, instance := range instances {
		key := object.KeyOf(instance)
		for i, allows := range []bool{s.allowsNamespace(key), !s.onlyDocuments, s.allowsLabels(instance), s.allowsName(key), s.Chooses(key.Kind)} {
			needed[i] = needed[i] || !allows
		}
	}
	var steps []string
	for i, step := range widenings {
		if needed[i] {
			steps = append(steps, step)
		}
	}
	return strings.Replace(strings.Join(steps, ", and "), ", and add ", " ", 1)
}

// CoversAll reports whether every live instance of a graph is selected.
func (s *Selection) CoversAll(d *definition.Definition) bool {
	return s.Chooses(d.GroupKind()) && (s.opts.AllNamespaces || !d.Header.Namespaced) && s.isWhole(d)
}

// isWhole reports whether only the namespace restricts a graph's instances.
func (s *Selection) isWhole(d *definition.Definition) bool {
	_, named := s.names[d.GroupKind()]
	return !named && !s.onlyDocuments && s.opts.Selector.Empty() && s.opts.Only == nil
}

// Namespaces returns the namespaces of a graph's selected instances. The namespace "" means all namespaces.
func (s *Selection) Namespaces(d *definition.Definition) []string {
	var namespaces []string
	if !s.onlyDocuments {
		namespaces = []string{s.opts.Namespace}
	}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(s.Documents)), maps.Keys(s.Removed)) {
		if key.Kind == d.GroupKind() {
			namespaces = append(namespaces, key.Namespace)
		}
	}
	if len(namespaces) > 0 && (s.opts.AllNamespaces || !d.Header.Namespaced) {
		return []string{""}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// Named returns the instances of a graph that the selection is limited to, whether or not they exist. It returns nil if
// only a list from the server can tell which they are.
func (s *Selection) Named(d *definition.Definition) (keys []object.Key) {
	names, isNamed := s.names[d.GroupKind()]
	switch {
	case s.onlyDocuments:
	case s.opts.Only != nil:
		for text := range s.opts.Only {
			namespace, name := path.Split(text)
			keys = append(keys, object.Key{Kind: d.GroupKind(), Namespace: strings.TrimSuffix(namespace, "/"), Name: name})
		}
	case !isNamed || s.opts.AllNamespaces && d.Header.Namespaced:
		return nil
	default:
		for _, name := range names {
			key := object.Key{Kind: d.GroupKind(), Name: name}
			if d.Header.Namespaced {
				key.Namespace = s.opts.Namespace
			}
			keys = append(keys, key)
		}
	}
	return slices.AppendSeq(slices.AppendSeq(keys, maps.Keys(s.Documents)), maps.Keys(s.Removed))
}

// Selectors returns the label and field selectors with which to list a graph's instances on the server.
func (s *Selection) Selectors(d *definition.Definition) (labelSelector, fieldSelector string) {
	names := s.names[d.GroupKind()]
	if len(s.Documents)+len(s.Removed) == 0 { // a document is selected by its own labels, not by the live ones
		labelSelector = s.opts.Selector.String()
	} else if s.onlyDocuments && len(s.Documents) == 1 && len(s.Removed) == 0 {
		names = []string{object.SortedKeys(s.Documents)[0].Name}
	}
	if len(names) == 1 {
		fieldSelector = fields.OneTermEqualSelector("metadata.name", names[0]).String()
	}
	return labelSelector, fieldSelector
}

// SameDocuments reports whether both selections hold the same instances from the input.
func (s *Selection) SameDocuments(other *Selection) bool {
	return maps.EqualFunc(s.Documents, other.Documents, func(a, b api.Document) bool {
		return object.Digest(a.Object.Object) == object.Digest(b.Object.Object)
	})
}

// Scope describes the selection for a summary, given the number of selected instances.
func (s *Selection) Scope(instances int) api.Scope {
	return api.Scope{Instances: instances, Where: s.Where(), For: s.OwnerPath}
}

// Where describes the scope of the selection, such as "in namespace shop".
func (s *Selection) Where() string {
	namespaces := sets.New[string]()
	for _, d := range s.Graphs {
		if d.Header.Namespaced {
			namespaces.Insert(s.Namespaces(d)...)
		}
	}

	var where string
	switch {
	case len(namespaces) == 0 && len(s.Graphs) > 0 && !s.Graphs[0].Header.Namespaced:
		where = "at cluster scope"
	case s.opts.AllNamespaces && !s.onlyDocuments || namespaces.Has(""):
		where = "in all namespaces"
	case len(namespaces) == 0:
		where = "in namespace " + s.opts.Namespace
	case len(namespaces) == 1:
		where = "in namespace " + sets.List(namespaces)[0]
	default:
		where = "in namespaces " + strings.Join(sets.List(namespaces), ", ")
	}
	if !s.opts.Selector.Empty() {
		where += " with " + s.opts.Selector.String()
	}
	if s.onlyDocuments {
		where += " (from files)"
	}
	if s.referrers() != nil {
		where += " with a reference to " + object.Ref(s.OwnerChain.Objects[0]).String()
	}
	return where
}

// Only returns the only key, or an error that asks the user to name exactly one instance.
func (s *Selection) Only(keys []object.Key) (object.Key, error) {
	if len(keys) == 1 {
		return keys[0], nil
	}
	if len(keys) == 0 {
		return object.Key{}, fmt.Errorf("there is no instance %s", s.Where())
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = definition.ByKind(s.Graphs, key.Kind).Header.Name + "/" + key.Name
		if key.Namespace != "" {
			names[i] += " in " + key.Namespace
		}
	}
	return object.Key{}, fmt.Errorf("name one instance, as GRAPH/INSTANCE and with -n; the instances are: %s", phrase.Some(names, 5))
}

// CheckFound returns an error for the named instances that are not among those found.
func (s *Selection) CheckFound(found []object.Key) error {
	var absent []string
	for _, d := range s.Graphs {
		for _, name := range s.names[d.GroupKind()] {
			if !slices.ContainsFunc(found, func(k object.Key) bool { return k.Kind == d.GroupKind() && k.Name == name }) {
				absent = append(absent, d.Header.GVK.Kind+"/"+name)
			}
		}
	}
	if absent == nil {
		return nil
	}
	return fmt.Errorf("%s not found %s", strings.Join(absent, ", "), s.Where())
}

// Whole returns a chosen graph whose instances are not restricted by name, label selector or input documents, or nil.
func (s *Selection) Whole() *definition.Definition {
	for _, d := range s.Graphs {
		if s.isWhole(d) {
			return d
		}
	}
	return nil
}

// IgnoresNamespace returns a cluster-scoped graph whose instances are selected in bulk although the user gave a namespace, or nil.
func (s *Selection) IgnoresNamespace() *definition.Definition {
	inBulk := s.opts.EnforceNamespace && !s.onlyDocuments && (s.opts.AllInstances || !s.opts.Selector.Empty())
	for _, d := range s.Graphs {
		if _, named := s.names[d.GroupKind()]; inBulk && !named && !d.Header.Namespaced {
			return d
		}
	}
	return nil
}

// Names reports whether the user has given an instance by its name, or in a file.
func (s *Selection) Names(key object.Key) bool {
	_, given := s.Documents[key]
	return given || slices.Contains(s.names[key.Kind], key.Name)
}
