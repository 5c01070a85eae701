package input

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// A OwnerChain is the object of [api.Options.For], and then each object that the one
// before belongs to: by an owner reference, or as an instance's child.
type OwnerChain struct {
	Objects []*unstructured.Unstructured
	// Broken is why it may go on beyond the last, if that is so.
	Broken string
}

// nearest returns the position of the first instance of some graphs, or -1. The
// object itself comes last, as a nested instance is also a child.
func (l *OwnerChain) nearest(among []*definition.Definition) int {
	for i := 1; i <= len(l.Objects); i++ {
		if at := i % len(l.Objects); definition.ByKind(among, object.KeyOf(l.Objects[at]).Kind) != nil {
			return at
		}
	}
	return -1
}

// Instance returns the nearest object that is known to be an instance without a definition to say so, or nil.
func (l *OwnerChain) Instance() *unstructured.Unstructured {
	for i, obj := range l.Objects[1:] {
		if applyset.IsPartOf(l.Objects[i], object.KeyOf(obj).ApplySet()) {
			return obj
		}
	}
	if i := slices.IndexFunc(l.Objects, func(obj *unstructured.Unstructured) bool { return applyset.GraphOf(obj) != "" }); i >= 0 {
		return l.Objects[i]
	}
	return nil
}

// way leads down from a position.
func (l *OwnerChain) way(from int) *api.Way {
	way := &api.Way{}
	for _, obj := range slices.Backward(l.Objects[:from+1]) {
		way.Objects = append(way.Objects, object.Ref(obj))
	}
	return way
}

// chooseByOwnerChain selects one instance. Graphs that the options name come first, and
// those that are not its own stay chosen, for the instances that are nested in it.
func (s *Selection) chooseByOwnerChain(l *OwnerChain, known []*definition.Definition, unavailable error) error {
	if len(s.opts.Targets) > 0 {
		if err := s.chooseTargets(known); err != nil {
			return err
		}
	} else {
		s.Graphs = slices.DeleteFunc(slices.Clone(known), func(d *definition.Definition) bool { return !d.FromFile })
	}
	at := l.nearest(s.Graphs)
	if at < 0 && len(s.opts.Targets) == 0 {
		at = l.nearest(known)
	}
	if at < 0 {
		return l.whyNoInstance(len(s.opts.Targets) > 0, unavailable)
	}
	key := object.KeyOf(l.Objects[at])
	if definition.ByKind(s.Graphs, key.Kind) == nil {
		s.Graphs = append(s.Graphs, definition.ByKind(known, key.Kind))
	}
	for _, d := range s.Graphs {
		s.names[d.GroupKind()] = nil
	}
	s.OwnerChain, s.Way, s.names[key.Kind] = l, l.way(at), []string{key.Name}
	s.opts.AllNamespaces, s.opts.EnforceNamespace, s.opts.AllInstances = false, false, true
	if key.Namespace != "" {
		s.opts.Namespace = key.Namespace
	}
	return nil
}

func (l *OwnerChain) whyNoInstance(graphIsNamed bool, unavailable error) error {
	subject, top := object.Ref(l.Objects[0]), object.Ref(l.Objects[len(l.Objects)-1])
	if instance := l.Instance(); instance != nil {
		why := "the cluster has no ResourceGraphDefinition for that kind: give it with -f"
		if graphIsNamed {
			why = "that is of no graph that was named"
		} else if unavailable != nil {
			why = unavailable.Error()
		}
		return &unknownInstanceError{fmt.Sprintf("%s belongs to %s %s, but %s", subject, instance.GetKind(), object.KeyOf(instance), why)}
	}
	switch {
	case l.Broken != "":
		return fmt.Errorf("cannot tell which instance %s belongs to: %s", subject, l.Broken)
	case len(l.Objects) == 1:
		return fmt.Errorf("%s belongs to no instance: it has no owner, and lacks the labels of a child", subject)
	}
	return fmt.Errorf("%s belongs to no instance: its owners end at %s, which lacks the labels of a child", subject, top)
}

// An unknownInstanceError says that a lineage has an instance, and no chosen definition for it.
type unknownInstanceError struct{ message string }

func (e *unknownInstanceError) Error() string { return e.message }
