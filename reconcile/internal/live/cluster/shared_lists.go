package cluster

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// The server goes through a whole namespace for each list by label, so one such list for each instance of a fleet would cost
// the square of its size. This file lets instances share their lists.

const (
	// maxNamedInstances is the most ApplySets that one label selector names, which keeps its URL under 4 KiB.
	maxNamedInstances = 50
	// A list that passes have queued for is followed by a pause of listPause times its own duration, but of
	// at most maxListPause. The slower the lists are, the more passes share each one.
	listPause, maxListPause = 3, 2 * time.Second
)

// selectMembers returns a label selector for the members of some ApplySets, or of all if there are too many to name.
func selectMembers(applySets []string) string {
	if len(applySets) > maxNamedInstances {
		return applyset.LabelPartOf
	}
	return applyset.LabelPartOf + " in (" + strings.Join(applySets, ",") + ")"
}

// memberNames returns the names of the members that some ApplySets have in a collection, by ApplySet.
func (s *Session) memberNames(ctx context.Context, collection kube.Ref, applySets sets.Set[string]) (map[string][]string, error) {
	names := map[string][]string{}
	err := s.Client.EachMetadata(ctx, collection, selectMembers(sets.List(applySets)), func(listed *metav1.PartialObjectMetadata) {
		if id := listed.Labels[applyset.LabelPartOf]; applySets.Has(id) {
			names[id] = append(names[id], listed.Name)
		}
	})
	return names, err
}

// members is like [Session.memberNames] for whole objects.
func (s *Session) members(ctx context.Context, collection kube.Ref, applySets sets.Set[string]) (map[string][]*unstructured.Unstructured, error) {
	if len(applySets) > maxNamedInstances { // after a teardown, most have no member left
		names, err := s.memberNames(ctx, collection, applySets)
		if err != nil {
			return nil, err
		}
		applySets = sets.KeySet(names)
	}
	members := map[string][]*unstructured.Unstructured{}
	for ids := range slices.Chunk(sets.List(applySets), maxNamedInstances) {
		listed, err := s.Client.List(ctx, collection, selectMembers(ids))
		if err != nil {
			return nil, err
		}
		for _, live := range listed {
			id := applyset.Label(live, applyset.LabelPartOf)
			members[id] = append(members[id], live)
		}
	}
	return members, nil
}

// A memberListQueue sends the lists of one collection one after the other. Callers who arrive meanwhile share the next list.
type memberListQueue struct {
	// inFlight has room for a second list, so that one that hangs does not hold up every instance.
	inFlight chan struct{}

	mu sync.Mutex
	// next is the list that has not been sent yet, or nil. last is the list before it, or nil.
	next, last *memberList
}

type memberList struct {
	applySets sets.Set[string]
	// done is closed once the fields below are set.
	done    chan struct{}
	members map[string][]*unstructured.Unstructured
	err     error
	pause   time.Duration
}

// fromSharedList is like [Reader.fromServer]. The list is always sent after the call, so it is just as fresh.
func (r *Reader) fromSharedList(ctx context.Context) lister {
	return func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		collection, id := At(kind, object.Key{Namespace: namespace}), r.subscriptions.applySet
		queue, _ := r.session.memberLists.Get(collection, func() (*memberListQueue, error) { return &memberListQueue{inFlight: make(chan struct{}, 2)}, nil })
		list, isFirst := queue.join(id)
		if isFirst {
			queue.send(ctx, func(ids sets.Set[string]) (map[string][]*unstructured.Unstructured, error) {
				return r.session.members(ctx, collection, ids)
			})
		}
		<-list.done // the passes of a run share one context, so the sender stops when this pass must
		return list.members[id], list.err
	}
}

// join adds an ApplySet to the next list. The first caller to join a list must call send.
func (q *memberListQueue) join(applySet string) (_ *memberList, isFirst bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if isFirst = q.next == nil; isFirst {
		q.next = &memberList{applySets: sets.New[string](), done: make(chan struct{})}
	}
	q.next.applySets.Insert(applySet)
	return q.next, isFirst
}

// send waits a while for the list in flight, if there is one, and then sends the next list.
func (q *memberListQueue) send(ctx context.Context, read func(sets.Set[string]) (map[string][]*unstructured.Unstructured, error)) {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	if last != nil {
		select {
		case <-last.done:
			pace.Sleep(ctx, last.pause)
		case <-time.After(maxListPause):
		}
	}
	q.inFlight <- struct{}{}
	defer func() { <-q.inFlight }()
	q.mu.Lock()
	list := q.next
	q.last, q.next = list, nil
	q.mu.Unlock()

	began := time.Now()
	list.members, list.err = read(list.applySets)
	list.pause = min(listPause*time.Since(began), maxListPause)
	close(list.done)

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last == list && q.next == nil {
		q.last = nil
	}
}
