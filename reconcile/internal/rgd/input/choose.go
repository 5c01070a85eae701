package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// ErrSeveralGraphs means that the user named no graph and there is more than one.
var ErrSeveralGraphs = errors.New("name a graph, or use --all")

// choosesByDocuments reports whether the input documents alone determine which graphs are chosen.
func (s *Selection) choosesByDocuments() bool {
	return (len(s.opts.Documents) > 0 || s.change != nil && len(s.change.base) > 0) && len(s.opts.Targets) == 0 && !s.opts.AllGraphs
}

// chooseGraphs sets s.Graphs from the options. Unavailable is why the cluster's RGDs could not be listed, or nil.
func (s *Selection) chooseGraphs(known []*definition.Definition, documents []api.Document, unavailable error) error {
	switch {
	case s.choosesByDocuments():
		for _, d := range known {
			hasInstance := s.change.HasBase(d.GroupKind()) || slices.ContainsFunc(documents, func(doc api.Document) bool { return groupKindOf(doc) == d.GroupKind() })
			if d.FromFile || hasInstance || s.Reached[d.GroupKind()] {
				s.Graphs = append(s.Graphs, d)
			}
		}
		return nil
	case len(known) == 0 && (unavailable != nil || s.opts.AllGraphs):
		return unavailable
	case s.opts.AllGraphs:
		s.Graphs = known
		return s.chooseTargets(known)
	case len(s.opts.Targets) > 0:
		return s.chooseTargets(known)
	case len(known) == 1:
		s.Graphs = known
		return nil
	case len(known) > 1:
		return fmt.Errorf("%w; the graphs are: %s", ErrSeveralGraphs, formatNames(known))
	}
	return errors.New("this cluster has no ResourceGraphDefinition: give one with -f")
}

// chooseTargets chooses the graphs and instances that the targets name. It skips unknown targets and returns the first error.
func (s *Selection) chooseTargets(known []*definition.Definition) (firstErr error) {
	var whole []schema.GroupKind
	for i, target := range s.opts.Targets {
		d, err := byName(known, target.Graph)
		if unknown, is := errors.AsType[*unknownGraphError](err); is {
			unknown.instance = target.Instance
			if i > 0 && target.Instance == "" && s.opts.Targets[i-1].Instance == "" {
				unknown.follows = s.opts.Targets[i-1].Graph
			}
		}
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		if !slices.Contains(s.Graphs, d) {
			s.Graphs = append(s.Graphs, d)
		}
		if target.Instance == "" {
			whole = append(whole, d.GroupKind())
		} else {
			s.names[d.GroupKind()] = append(s.names[d.GroupKind()], target.Instance)
		}
	}
	for _, kind := range whole {
		delete(s.names, kind)
	}
	return firstErr
}

// pinnedTargets returns targets that will still choose the same graphs after other RGDs are created.
func (s *Selection) pinnedTargets(known []*definition.Definition) []api.Target {
	if len(s.opts.Targets) == 0 && len(s.opts.Documents) == 0 && !s.opts.AllGraphs && s.OwnerChain == nil {
		return []api.Target{{Graph: s.Graphs[0].Header.Name}}
	}
	pinned := slices.Clone(s.opts.Targets)
	for i, target := range pinned {
		if d, err := byName(known, target.Graph); err == nil && !strings.EqualFold(d.Header.Name, target.Graph) {
			pinned[i].Graph = d.GroupKind().String()
		}
	}
	return pinned
}

// addDocument selects an instance from the input, or says what is wrong with it.
func (s *Selection) addDocument(d *definition.Definition, doc api.Document) (mistakes []api.Diagnostic) {
	s.onlyDocuments = !s.opts.AllInstances
	refuse := func(path field.Path, format string, args ...any) {
		mistakes = append(mistakes, definition.Mistake(doc, path, format, args...))
	}
	instance := doc.Object.DeepCopy()
	switch namespace := instance.GetNamespace(); {
	case !d.Header.Namespaced:
		instance.SetNamespace("")
	case namespace == "":
		instance.SetNamespace(s.opts.Namespace)
	case s.opts.EnforceNamespace && !s.opts.AllNamespaces && namespace != s.opts.Namespace:
		refuse(object.MetadataPath("namespace"), "its namespace is %s, but --namespace says %s", namespace, s.opts.Namespace)
	}

	key := object.KeyOf(instance)
	earlier, repeated := s.Documents[key]
	switch {
	case !d.Header.Defines(instance.GroupVersionKind()):
		refuse(field.Keys("apiVersion"), "the RGD %s defines %s, not %s", d.Header.Name, d.Header.GVK.GroupVersion(), instance.GetAPIVersion())
	case key.Name == "":
		refuse(object.MetadataPath(), "an instance needs metadata.name")
	case repeated && object.Digest(earlier.Object.Object) != object.Digest(instance.Object):
		refuse(object.MetadataPath("name"), "a different instance with the same name is at %s", definition.PositionOf(earlier, nil, -1))
	case s.matches(instance):
		instance.SetGroupVersionKind(d.Header.GVK) // all versions of a kind hold the same object
		s.Documents[key] = api.Document{Object: instance, Locate: doc.Locate}
	}
	return mistakes
}

// addRemoved selects the instances of the chosen graphs that the change removes.
func (s *Selection) addRemoved() {
	s.Removed = map[object.Key]*unstructured.Unstructured{}
	for _, d := range s.Graphs {
		for key, edit := range s.change.Edits(d.GroupKind(), d.Header.Namespaced) {
			if edit.Removes() && s.matches(edit.Before) {
				s.Removed[key] = edit.Before
			}
		}
	}
}

// byName finds a definition by its own name or, failing that, by any name of its kind.
func byName(among []*definition.Definition, name string) (*definition.Definition, error) {
	var matches []*definition.Definition
	for _, d := range among {
		if strings.EqualFold(d.Header.Name, name) || strings.EqualFold(d.OwnerName(), name) {
			return d, nil
		}
		kindNames := append([]string{d.Header.GVK.Kind, d.Header.Plural, d.GroupKind().String(), d.CRDName()}, d.Header.ShortNames...)
		if slices.ContainsFunc(kindNames, func(n string) bool { return strings.EqualFold(n, name) }) {
			matches = append(matches, d)
		}
	}
	switch len(matches) {
	case 0:
		return nil, &unknownGraphError{name: name, known: among}
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%q matches several graphs; name one of: %s", name, formatNames(matches))
}

// An unknownGraphError means that no definition matches a name.
type unknownGraphError struct {
	name  string
	known []*definition.Definition
	// instance is the instance that the target named. follows is the previous target, if both targets named only a graph.
	instance, follows string
}

func (e *unknownGraphError) Error() string {
	if len(e.known) == 0 {
		return fmt.Sprintf("unknown graph %q: there is no ResourceGraphDefinition; give one with -f", e.name)
	}
	message := fmt.Sprintf("unknown graph %q; the graphs are: %s", e.name, formatNames(e.known))
	names := make([]string, len(e.known))
	for i, d := range e.known {
		names[i] = d.Header.Name
	}
	switch near, isNear := suggest.Closest(e.name, names); {
	case e.follows != "" && isNear && len(names) > 1:
		message += fmt.Sprintf("; %s Or did you mean %s/%s?", suggest.DidYouMean(near), e.follows, e.name)
	case e.follows != "":
		message += "; did you mean " + e.follows + "/" + e.name + "?"
	case isNear && len(names) > 1:
		message += "; " + suggest.DidYouMean(near)
	case !isNear && e.instance != "":
		message += "; to start from another object, use --for " + e.name + "/" + e.instance
	}
	return message
}

func formatNames(definitions []*definition.Definition) string {
	names := make([]string, len(definitions))
	for i, d := range definitions {
		names[i] = fmt.Sprintf("%s (%s)", d.Header.Name, d.GroupKind())
	}
	return strings.Join(names, ", ")
}
