package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// maxAncestors limits the objects that are read for one owner chain.
const maxAncestors = 24

// Lookup implements [definition.Source].
func (c *Catalog) Lookup(ctx context.Context, name string) (*kinds.Kind, error) {
	return c.client.Lookup(ctx, name, func(warning string) { c.warnf("%s", warning) })
}

// ResolveOwnerChain finds the owner chain of the object that Options.For names, if it is set. It must be called
// before the session is used concurrently. Its errors are formatted for the user.
func (s *Session) ResolveOwnerChain(ctx context.Context) error {
	if s.Options.For == "" {
		return nil
	}
	start, err := s.find(ctx, s.Options.For)
	missing, isMissing := errors.AsType[missingObjectError](err)
	if isMissing { // instances may be waiting for it
		start = missing.object
	} else if err != nil {
		return s.Explain(err)
	}
	c := &ownerWalk{session: s, seen: map[object.Key]bool{}}
	chain := &input.OwnerChain{Objects: c.from(ctx, start), Broken: c.broken}
	if chain.Instance() == nil {
		if chain.Referrers, err = s.findReferrers(ctx, chain); err != nil {
			return s.Explain(err)
		}
	}
	if isMissing && len(chain.Referrers) == 0 {
		return missing
	}
	s.ownerChain = chain
	return ctx.Err()
}

// A missingObjectError holds an object that does not exist, with only its kind, namespace and name.
type missingObjectError struct{ object *unstructured.Unstructured }

func (e missingObjectError) Error() string {
	return strings.TrimSuffix(object.Ref(e.object).String()+" not found in namespace "+e.object.GetNamespace(), " in namespace ")
}

func (s *Session) find(ctx context.Context, reference string) (*unstructured.Unstructured, error) {
	kindName, name, _ := strings.Cut(reference, "/")
	if kindName == "" || name == "" {
		return nil, fmt.Errorf("%q is not KIND/NAME, as in pod/shop-7c9-x2k", reference)
	}
	kind, err := s.Catalog.Lookup(ctx, kindName)
	if err != nil {
		return nil, err
	}
	if kind == nil {
		return nil, fmt.Errorf("the cluster has no kind %q", kindName)
	}
	key := object.Key{Name: name}
	if kind.Namespaced && s.Options.AllNamespaces {
		return s.findAnywhere(ctx, kind, name)
	} else if kind.Namespaced {
		key.Namespace = s.Options.Namespace
	}
	live, err := s.Client.Get(ctx, At(kind, key))
	if live == nil && err == nil {
		missing := &unstructured.Unstructured{}
		missing.SetGroupVersionKind(kind.GVK)
		missing.SetNamespace(key.Namespace)
		missing.SetName(name)
		err = missingObjectError{missing}
	}
	return live, err
}

func (s *Session) findAnywhere(ctx context.Context, kind *kinds.Kind, name string) (*unstructured.Unstructured, error) {
	found, err := s.Client.List(ctx, At(kind, object.Key{Name: name}), "")
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%s/%s not found in any namespace", kind.GVK.Kind, name)
	case len(found) == 1:
		return found[0], nil
	}
	namespaces := make([]string, len(found))
	for i, live := range found {
		namespaces[i] = live.GetNamespace()
	}
	return nil, fmt.Errorf("%s/%s is in several namespaces; name one with -n: %s", kind.GVK.Kind, name, phrase.Some(namespaces, 5))
}

// An ownerWalk follows the owners of an object upwards.
type ownerWalk struct {
	session *Session
	seen    map[object.Key]bool
	// broken says why an owner could not be read, in which case the chain may be incomplete.
	broken string
}

// from returns an object followed by its owners. Of several owners, it takes the first that leads to an instance. Controllers copy
// labels to the objects that they create, so kro's labels count only if kro applied the object or no owner leads to an instance.
func (c *ownerWalk) from(ctx context.Context, live *unstructured.Unstructured) []*unstructured.Unstructured {
	if c.seen[object.KeyOf(live)] || len(c.seen) == maxAncestors {
		return nil
	}
	c.seen[object.KeyOf(live)] = true
	instance := applyset.InstanceOf(live)
	var above []*unstructured.Unstructured
	_, applied := delta.AppliedBy(applyset.ChildManager, live.Object)
	if instance == nil || !applied {
		above = c.byOwners(ctx, live)
	}
	if above == nil && object.KeyOf(live).Kind == health.ClaimKind && live.GetUID() != "" && !applied {
		above = c.byClaimTemplate(ctx, live)
	}
	if instance != nil && !leadsToInstance(above) {
		above = []*unstructured.Unstructured{instance}
		c.session.prefetchGraph(ctx, object.KeyOf(instance).Kind)
		if stored, _ := c.get(ctx, object.KeyOf(instance), instance.GroupVersionKind()); stored != nil { // otherwise the selection reports why it cannot be read
			above = c.from(ctx, stored)
		}
	}
	return slices.Insert(above, 0, live)
}

func (c *ownerWalk) byOwners(ctx context.Context, live *unstructured.Unstructured) (best []*unstructured.Unstructured) {
	owners := live.GetOwnerReferences()
	if controller := metav1.GetControllerOf(live); controller != nil {
		owners = slices.Insert(slices.DeleteFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == controller.UID }), 0, *controller)
	}
	for _, ref := range owners[:min(len(owners), maxAncestors-len(c.seen))] {
		owner, err := c.get(ctx, object.Key{Namespace: live.GetNamespace(), Name: ref.Name}, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		switch {
		case err != nil:
			c.broken = fault.Describe(err)
		case owner == nil || owner.GetUID() != ref.UID:
			c.broken = fmt.Sprintf("%s/%s, the owner of %s, no longer exists", ref.Kind, ref.Name, object.Ref(live))
		default:
			if above := c.from(ctx, owner); leadsToInstance(above) {
				return above
			} else if best == nil {
				best = above
			}
		}
	}
	return best
}

// byClaimTemplate returns the StatefulSet that made a claim, followed by its owners.
func (c *ownerWalk) byClaimTemplate(ctx context.Context, claim *unstructured.Unstructured) []*unstructured.Unstructured {
	sets, err := c.session.Client.List(ctx, kube.Ref{Resource: statefulSets, Namespace: claim.GetNamespace()}, "")
	if err != nil {
		c.broken = fault.Describe(err)
	}
	for _, set := range sets {
		if health.MakesClaim(set, claim.GetName()) {
			return c.from(ctx, set)
		}
	}
	return nil
}

func leadsToInstance(objects []*unstructured.Unstructured) bool {
	return len(objects) > 0 && (&input.OwnerChain{Objects: objects}).Instance() != nil
}

func (c *ownerWalk) get(ctx context.Context, key object.Key, gvk schema.GroupVersionKind) (live *unstructured.Unstructured, err error) {
	kind, isBuiltin := kinds.Builtin(gvk)
	if !isBuiltin {
		if kind, err = c.session.Catalog.Discover(ctx, gvk); kind == nil && err == nil {
			kind, err = c.session.Catalog.Locate(ctx, gvk.GroupKind())
		}
	}
	if kind == nil {
		return nil, err
	}
	if !kind.Namespaced {
		key.Namespace = ""
	}
	return c.session.Client.Get(ctx, At(kind, key))
}
