package assess

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Store holds the live objects of one instance. It is safe for concurrent use.
type Store interface {
	// Child returns the live object with a key that the graph declares, or nil if it does not exist.
	Child(context.Context, *kinds.Kind, object.Key, Freshness) (*unstructured.Unstructured, error)
	// Follow requests another assessment when the object changes. It is for objects that do not belong to the instance.
	Follow(context.Context, *kinds.Kind, *unstructured.Unstructured)
	// Reference returns what an externalRef finds.
	Reference(context.Context, graph.Reference) ([]*unstructured.Unstructured, error)
	// Members lists the kinds and namespaces of an inventory. It returns at least the objects with the instance's ApplySet label.
	Members(context.Context, applyset.Inventory, Freshness) Listing
	// MembersOf is like Members for another ApplySet, such as that of a nested instance. The result is always Fresh.
	MembersOf(ctx context.Context, id string, inventory applyset.Inventory) Listing
	// Search looks through every kind that the server has. It costs a request for each, and the result is always Fresh.
	Search(context.Context, Search) Listing
}

// A Search finds objects by a label selector, where no inventory says which kinds to list.
type Search struct {
	Selector string
	// Namespace, if set, limits the search to the objects in it. Resource, if set, limits it to one kind.
	Namespace string
	Resource  schema.GroupResource
}

// Finds reports whether the search finds an object, for a store that has no server to ask.
func (s Search) Finds(m Member) bool {
	selector, err := labels.Parse(s.Selector)
	return err == nil && selector.Matches(labels.Set(m.Live.GetLabels())) && (s.Namespace == "" || s.Namespace == m.Live.GetNamespace()) &&
		(s.Resource.Empty() || s.Resource == m.Kind.Resource().GroupResource())
}

// Freshness says whether a read may be answered from a cache.
type Freshness int

const (
	// Fresh means that the API server must confirm that nothing is missing.
	Fresh Freshness = iota
	// Cached means that the result may lack new objects, and objects that have lost their labels.
	Cached
	// Everywhere is like Fresh, and lists members in every namespace that the user may read.
	Everywhere
)

// A Listing is the result of [Store.Members].
type Listing struct {
	Found []Member
	// Unserved holds the kinds that the server definitely does not have.
	Unserved []schema.GroupKind
	// Unread holds the kinds that could not be listed. If there are any, Found may be incomplete.
	Unread []Unread
}

// Unread is a kind whose objects could not be listed.
type Unread struct {
	GroupKind schema.GroupKind
	// Kind names the kind in a result.
	Kind api.ObjectRef
	Err  error
}

func (u Unread) hold() Hold { return Hold{u.Kind.Kind, "its " + u.Kind.Kind + " objects can be read"} }

// ErrSyncing means that a store's cache has not synced yet. The store requests another assessment when it has.
var ErrSyncing = errors.New("the cache is still syncing")

// A CacheError is the reason why a store cannot sync a cache. The store keeps trying, and will request another assessment.
type CacheError struct{ Err error }

func (e CacheError) Error() string { return e.Err.Error() }
func (e CacheError) Unwrap() error { return e.Err }

// Refers reports whether obj matches the name or the selector of ref. It checks neither kind nor namespace.
func Refers(ref graph.Reference, obj *unstructured.Unstructured) bool {
	if ref.Selector == nil {
		return obj.GetName() == ref.Name
	}
	return ref.Selector.Matches(labels.Set(obj.GetLabels()))
}

// RefersTo reports whether one of the instance's external references selects an object, whether or not that object exists.
func (in Instance) RefersTo(ctx context.Context, obj *unstructured.Unstructured) bool {
	var refers atomic.Bool
	key := object.KeyOf(obj)
	view := ForExplain()
	view.overlay = func(ref graph.Reference, found []map[string]any) []map[string]any {
		if ref.Node.Kind.GVK.GroupKind() == key.Kind && cmp.Or(ref.Namespace, key.Namespace) == key.Namespace && Refers(ref, obj) {
			refers.Store(true)
		}
		return found
	}
	in.Walk(ctx, view)
	return refers.Load()
}
