package input

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// An OwnerChain holds the object of [api.Options.For], followed by its owner, the owner's owner, and so on. An owner is the target
// of an owner reference, or the instance that an object is a child of.
type OwnerChain struct {
	Objects []*unstructured.Unstructured
	// Broken says why the chain could not be followed past its last object. It is empty if the chain is complete.
	Broken string
	// Referrers holds the instances whose external references select the first object, in order. It is set only if no instance owns it.
	Referrers []object.Key
}

// IsOwnedBy reports whether the chain has an instance of one of the definitions, or of an unknown definition.
func (chain *OwnerChain) IsOwnedBy(known []*definition.Definition) bool {
	return chain.nearest(known) >= 0 || chain.Instance() != nil
}

// nearest returns the index of the first instance of any of the definitions, or -1. It tries the starting object last, because a
// nested instance is also a child of another instance.
func (chain *OwnerChain) nearest(among []*definition.Definition) int {
	for i := 1; i <= len(chain.Objects); i++ {
		if at := i % len(chain.Objects); definition.ByKind(among, object.KeyOf(chain.Objects[at]).Kind) != nil {
			return at
		}
	}
	return -1
}

// Instance returns the nearest object that labels alone identify as an instance, or nil. It needs no definition.
func (chain *OwnerChain) Instance() *unstructured.Unstructured {
	for i, obj := range chain.Objects[1:] {
		if applyset.IsPartOf(chain.Objects[i], object.KeyOf(obj).ApplySet()) {
			return obj
		}
	}
	if i := slices.IndexFunc(chain.Objects, func(obj *unstructured.Unstructured) bool { return applyset.GraphOf(obj) != "" }); i >= 0 {
		return chain.Objects[i]
	}
	return nil
}

// ownerPath lists the objects from the given index down to the starting object.
func (chain *OwnerChain) ownerPath(from int) *api.OwnerPath {
	ownerPath := &api.OwnerPath{}
	for _, obj := range slices.Backward(chain.Objects[:from+1]) {
		ownerPath.Objects = append(ownerPath.Objects, object.Ref(obj))
	}
	return ownerPath
}

// chooseByOwnerChain selects the one instance that owns the chain's object. It prefers the graphs that the options name or the input
// holds. All of those graphs stay chosen, because the instance may have nested instances of them.
func (s *Selection) chooseByOwnerChain(chain *OwnerChain, known []*definition.Definition, unavailable error) error {
	if len(chain.Referrers) > 0 {
		s.chooseReferrers(chain, known)
		return nil
	}
	if len(s.opts.Targets) > 0 {
		if err := s.chooseTargets(known); err != nil {
			return err
		}
	} else {
		s.Graphs = slices.DeleteFunc(slices.Clone(known), func(d *definition.Definition) bool { return !d.FromFile })
	}
	at := chain.nearest(s.Graphs)
	if at < 0 && len(s.opts.Targets) == 0 {
		at = chain.nearest(known)
	}
	if at < 0 {
		return chain.whyNoInstance(len(s.opts.Targets) > 0, unavailable)
	}
	key := object.KeyOf(chain.Objects[at])
	if definition.ByKind(s.Graphs, key.Kind) == nil {
		s.Graphs = append(s.Graphs, definition.ByKind(known, key.Kind))
	}
	for _, d := range s.Graphs {
		s.names[d.GroupKind()] = nil
	}
	s.OwnerChain, s.OwnerPath, s.names[key.Kind] = chain, chain.ownerPath(at), []string{key.Name}
	s.opts.AllNamespaces, s.opts.EnforceNamespace, s.opts.AllInstances = false, false, true
	if key.Namespace != "" {
		s.opts.Namespace = key.Namespace
	}
	return nil
}

// chooseReferrers selects exactly the instances that refer to the chain's object.
func (s *Selection) chooseReferrers(chain *OwnerChain, known []*definition.Definition) {
	for _, key := range chain.Referrers {
		if d := definition.ByKind(known, key.Kind); d != nil && !slices.Contains(s.Graphs, d) {
			s.Graphs = append(s.Graphs, d)
		}
		s.names[key.Kind] = append(s.names[key.Kind], key.Name)
	}
	s.OwnerChain, s.opts.Namespace = chain, cmp.Or(chain.Referrers[0].Namespace, s.opts.Namespace)
	s.opts.EnforceNamespace, s.opts.AllInstances = false, true
	s.opts.AllNamespaces = slices.ContainsFunc(chain.Referrers, func(key object.Key) bool { return key.Namespace != "" && key.Namespace != s.opts.Namespace })
}

// referrers returns the only instances that may be selected, or nil if the selection is not by reference.
func (s *Selection) referrers() []object.Key {
	if s.OwnerChain == nil {
		return nil
	}
	return s.OwnerChain.Referrers
}

func (chain *OwnerChain) whyNoInstance(graphIsNamed bool, unavailable error) error {
	subject, top := object.Ref(chain.Objects[0]), object.Ref(chain.Objects[len(chain.Objects)-1])
	if instance := chain.Instance(); instance != nil {
		why := "the cluster has no ResourceGraphDefinition for that kind: give it with -f"
		if graphIsNamed {
			why = "that instance does not belong to a graph that you named"
		} else if unavailable != nil {
			why = unavailable.Error()
		}
		return &unknownInstanceError{fmt.Sprintf("%s belongs to %s %s, but %s", subject, instance.GetKind(), object.KeyOf(instance), why)}
	}
	switch {
	case chain.Broken != "":
		return fmt.Errorf("cannot tell which instance %s belongs to: %s", subject, chain.Broken)
	case len(chain.Objects) == 1:
		return fmt.Errorf("%s belongs to no instance: it has no owner and no kro labels, and no instance refers to it", subject)
	}
	return fmt.Errorf("%s belongs to no instance: its topmost owner %s has no kro labels, and no instance refers to it", subject, top)
}

// An unknownInstanceError means that an owner chain contains an instance whose definition is unknown or not chosen.
type unknownInstanceError struct{ message string }

func (e *unknownInstanceError) Error() string { return e.message }
