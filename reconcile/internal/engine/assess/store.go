package assess

import (
	"context"
	"errors"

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
	// Child returns the object under a name that the graph declares, or nil.
	Child(context.Context, *kinds.Kind, object.Key, Freshness) (*unstructured.Unstructured, error)
	// Follow asks for another assessment when an object changes that is not the instance's.
	Follow(context.Context, *kinds.Kind, *unstructured.Unstructured)
	// Reference returns what an externalRef finds.
	Reference(context.Context, graph.Reference) ([]*unstructured.Unstructured, error)
	// Members returns what an inventory leads to: at least all that has the instance's ApplySet label.
	Members(context.Context, applyset.Inventory, Freshness) Listing
	// MembersOf is Members for another instance, such as a nested one. It is Fresh.
	MembersOf(ctx context.Context, id string, inventory applyset.Inventory) Listing
}

// Freshness says who must vouch that nothing is missing from an answer.
type Freshness int

const (
	// Fresh is the server's word.
	Fresh Freshness = iota
	// Cached may lack what is new, and what has lost its labels.
	Cached
	// Everywhere is Fresh for members, in all namespaces as far as those may be read.
	Everywhere
)

// A Listing is a store's answer about members.
type Listing struct {
	Found []Member
	// Unserved holds the kinds that the server definitely does not have.
	Unserved []schema.GroupKind
	// Unread holds what could not be read, so that Found may be incomplete.
	Unread []Unread
}

// Unread is a kind whose objects could not be listed.
type Unread struct {
	GroupKind schema.GroupKind
	// Kind names it in a result.
	Kind api.ObjectRef
	Err  error
}

func (u Unread) hold() Hold { return Hold{u.Kind.Kind, "its " + u.Kind.Kind + " objects can be read"} }

// ErrSyncing says that a store's cache is not filled yet. It will ask for another assessment.
var ErrSyncing = errors.New("the cache is still syncing")

// A CacheError is why a store cannot fill a cache. The store keeps trying, and
// will ask for another assessment.
type CacheError struct{ Err error }

func (e CacheError) Error() string { return e.Err.Error() }
func (e CacheError) Unwrap() error { return e.Err }

// Refers applies a reference's name or selector, but not its kind or namespace.
func Refers(ref graph.Reference, obj *unstructured.Unstructured) bool {
	if ref.Selector == nil {
		return obj.GetName() == ref.Name
	}
	return ref.Selector.Matches(labels.Set(obj.GetLabels()))
}
