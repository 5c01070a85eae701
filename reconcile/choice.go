package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

// A choice is the graphs and instances that the options select. It is
// immutable once made.
type choice struct {
	opts Options
	// known holds one definition for each kind, a file's in place of the cluster's.
	known  []*definition
	chosen []*definition
	// names narrows a graph to some instances.
	names map[schema.GroupKind][]string
	// documents holds the selected instances of the input, with their namespace.
	documents map[objectKey]Document
	// onlyDocuments is set if no other instance is selected.
	onlyDocuments bool
	// strays holds the documents that are nothing of ours.
	strays      []Document
	diagnostics []Diagnostic
}

// choose applies the options. Where a target names no graph, it returns the
// rest of the choice beside the error.
func choose(opts Options, in *input, cluster stored) (*choice, error) {
	c := &choice{
		opts:        opts,
		known:       standIn(in.definitions, cluster),
		names:       map[schema.GroupKind][]string{},
		documents:   map[objectKey]Document{},
		diagnostics: slices.Clone(in.diagnostics),
	}
	err := c.chooseGraphs(in, cluster)
	for _, doc := range in.objects {
		if def := definitionOf(c.known, doc.Object.GroupVersionKind().GroupKind()); def == nil {
			c.strays = append(c.strays, doc)
		} else if slices.Contains(c.chosen, def) {
			c.addInstance(def, doc)
		}
	}
	return c, err
}

func standIn(files []*definition, cluster stored) []*definition {
	var known []*definition
	for _, file := range files {
		def := *file
		def.stored = definitionOf(cluster.definitions, def.kind())
		def.differs = def.stored != nil && !sameSpec(def.doc.Object.Object, def.stored.doc.Object.Object)
		def.storedUnknown = cluster.refused != nil && !errors.Is(cluster.refused, errNoDefinitionAPI)
		known = append(known, &def)
	}
	for _, def := range cluster.definitions {
		if definitionOf(known, def.kind()) == nil {
			known = append(known, def)
		}
	}
	return known
}

func (c *choice) chooseGraphs(in *input, cluster stored) error {
	switch {
	case c.opts.AllGraphs:
		c.chosen = c.known
		if len(cluster.definitions) == 0 && len(in.definitions) == 0 {
			return cluster.refused
		}
		return c.chooseTargets(cluster)
	case len(c.opts.Targets) > 0:
		return c.chooseTargets(cluster)
	case len(c.opts.Documents) > 0:
		for _, def := range c.known {
			hasInstance := slices.ContainsFunc(in.objects, func(doc Document) bool {
				return doc.Object.GroupVersionKind().GroupKind() == def.kind()
			})
			if def.fromFile || hasInstance {
				c.chosen = append(c.chosen, def)
			}
		}
		return nil
	case len(c.known) == 1:
		c.chosen = c.known
		return nil
	case len(c.known) > 1:
		return fmt.Errorf("name a graph, or use --all; there are: %s", listDefinitions(c.known))
	case cluster.refused != nil:
		return cluster.refused
	}
	return errors.New("this cluster has no ResourceGraphDefinition: give one with -f")
}

func (c *choice) chooseTargets(cluster stored) (firstErr error) {
	var whole []schema.GroupKind
	for _, target := range c.opts.Targets {
		def, err := findDefinition(c.known, target.Graph)
		if err != nil {
			if firstErr == nil {
				firstErr = err
			}
			continue
		}
		if !slices.Contains(c.chosen, def) {
			c.chosen = append(c.chosen, def)
		}
		if target.Instance == "" {
			whole = append(whole, def.kind())
		} else {
			c.names[def.kind()] = append(c.names[def.kind()], target.Instance)
		}
	}
	for _, kind := range whole {
		delete(c.names, kind)
	}
	if firstErr != nil && len(c.known) == 0 && cluster.refused != nil {
		return cluster.refused
	}
	return firstErr
}

// pinnedTargets returns targets that go on choosing the same graphs when others appear.
func (c *choice) pinnedTargets() []Target {
	if len(c.opts.Targets) == 0 && len(c.opts.Documents) == 0 && !c.opts.AllGraphs {
		return []Target{{Graph: c.chosen[0].Name}}
	}
	pinned := slices.Clone(c.opts.Targets)
	for i, target := range pinned {
		if def, err := findDefinition(c.known, target.Graph); err == nil && !strings.EqualFold(def.Name, target.Graph) {
			pinned[i].Graph = def.kind().String()
		}
	}
	return pinned
}

func (c *choice) addInstance(def *definition, doc Document) {
	c.onlyDocuments = !c.opts.AllInstances
	refuse := func(path field.Path, format string, args ...any) {
		c.diagnostics = append(c.diagnostics, doc.mistake(path, format, args...))
	}
	object, namespacePath := doc.Object.DeepCopy(), field.Keys("metadata", "namespace")
	switch namespace := object.GetNamespace(); {
	case !def.Namespaced:
		object.SetNamespace("")
	case namespace == "":
		object.SetNamespace(c.opts.Namespace)
	case c.opts.EnforceNamespace && !c.opts.AllNamespaces && namespace != c.opts.Namespace:
		refuse(namespacePath, "its namespace is %s, but --namespace says %s", namespace, c.opts.Namespace)
	}

	key := keyOf(object)
	earlier, repeated := c.documents[key]
	switch {
	case object.GroupVersionKind() != def.GVK:
		refuse(field.Keys("apiVersion"), "the graph %s serves %s, not %s", def.Name, def.GVK.GroupVersion(), object.GetAPIVersion())
	case key.name == "":
		refuse(field.Keys("metadata"), "an instance needs metadata.name")
	case repeated && digest(earlier.Object.Object) != digest(object.Object):
		refuse(field.Keys("metadata", "name"), "this instance is also given, differently, at %s", earlier.position(nil, -1))
	case c.matches(object):
		c.documents[key] = Document{Object: object, Locate: doc.Locate}
	}
}

// matches applies the names and the label selector.
func (c *choice) matches(instance *unstructured.Unstructured) bool {
	names, narrowed := c.names[instance.GroupVersionKind().GroupKind()]
	return (!narrowed || slices.Contains(names, instance.GetName())) && c.opts.Selector.Matches(labels.Set(instance.GetLabels()))
}

// selects reports whether a live instance of a chosen graph is in scope.
func (c *choice) selects(instance *unstructured.Unstructured) bool {
	key := keyOf(instance)
	if _, given := c.documents[key]; given {
		return true
	}
	inNamespace := c.opts.AllNamespaces || key.namespace == "" || key.namespace == c.opts.Namespace
	return !c.onlyDocuments && inNamespace && c.matches(instance)
}

// namespaces returns where a graph's selected instances are; "" is everywhere.
func (c *choice) namespaces(def *definition) []string {
	var namespaces []string
	if !c.onlyDocuments {
		namespaces = []string{c.opts.Namespace}
	}
	for key := range c.documents {
		if key.kind == def.kind() {
			namespaces = append(namespaces, key.namespace)
		}
	}
	if len(namespaces) > 0 && (c.opts.AllNamespaces || !def.Namespaced) {
		return []string{""}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// where words the scope.
func (c *choice) where() string {
	var namespaces []string
	for _, def := range c.chosen {
		if def.Namespaced {
			namespaces = append(namespaces, c.namespaces(def)...)
		}
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)

	var where string
	switch {
	case len(namespaces) == 0 && len(c.chosen) > 0 && !c.chosen[0].Namespaced:
		where = "at cluster scope"
	case c.opts.AllNamespaces && !c.onlyDocuments || slices.Contains(namespaces, ""):
		where = "in all namespaces"
	case len(namespaces) == 0:
		where = "in namespace " + c.opts.Namespace
	case len(namespaces) == 1:
		where = "in namespace " + namespaces[0]
	default:
		where = "in namespaces " + strings.Join(namespaces, ", ")
	}
	if !c.opts.Selector.Empty() {
		where += " with " + c.opts.Selector.String()
	}
	if c.onlyDocuments {
		where += " (from files)"
	}
	return where
}

// absentTargets returns an error for the named instances that are not among those found.
func (c *choice) absentTargets(found []objectKey) error {
	var absent []string
	for _, def := range c.chosen {
		for _, name := range c.names[def.kind()] {
			if !slices.ContainsFunc(found, func(k objectKey) bool { return k.kind == def.kind() && k.name == name }) {
				absent = append(absent, def.GVK.Kind+"/"+name)
			}
		}
	}
	if absent == nil {
		return nil
	}
	return fmt.Errorf("%s not found %s", strings.Join(absent, ", "), c.where())
}
