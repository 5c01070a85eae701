package watch_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

func TestAThousandQueriesShareAFewWatches(t *testing.T) {
	// A namespace need not exist to be listed, so only the last is made.
	for name, query := range map[string]func(f *fixture, n int) watch.Query{
		"names":     func(f *fixture, n int) watch.Query { return f.named(fmt.Sprint("c", n)) },
		"selectors": func(f *fixture, n int) watch.Query { return f.labelled(fmt.Sprint("app=web,id=c", n)) },
		"namespaces": func(f *fixture, n int) watch.Query {
			query := f.named("c999")
			if n != 999 {
				query.Namespace += fmt.Sprint("-", n)
			}
			return query
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.put("unrelated", "1", "app: web")
			f.put("c999", "1", "app: web", "id: c999")
			var subscribers []*subscriber
			for n := range 1000 {
				subscribers = append(subscribers, f.subscribe(query(f, n)))
			}
			for _, s := range subscribers {
				s.expect(t, "Synced")
			}
			if watches := f.proxy.requests.count("watch "); watches > 6 {
				t.Errorf("opened %d watches", watches)
			}
			last, requests := subscribers[999], len(f.proxy.requests.all())
			equal(t, "contents", last.contents(), "c999=1")

			f.put("unrelated", "2", "app: web")
			f.put("c999", "2", "app: web", "id: c999")
			last.expect(t, "Modified c999=2")
			for _, s := range subscribers {
				s.expectNow(t)
			}
			equal(t, "requests for one change", len(f.proxy.requests.all())-requests, 1)
			equal(t, "objects held", f.hub.Held().Objects, 1)
			last.Close()
			equal(t, "objects held", f.hub.Held().Objects, 0)
		})
	}
}

func TestAWideInformerListsOnlyWhatIsWantedAndAFewAtATime(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.crowd(configMaps)
	f.synced(f.named("first"))
	equal(t, "lists of one object", f.proxy.requests.count("configmaps?limit=1"), 1)
	equal(t, "lists of everything", f.proxy.requests.count("configmaps?limit=500"), 0)
	equal(t, "an equal query is ready", f.subscribe(f.named("first")).isReady(), true)

	open := f.proxy.heldLists.shut()
	var last *subscriber
	for range 50 {
		last = f.subscribe(f.named(unique("c")))
	}
	f.proxy.heldLists.await(t, 6)
	f.put("first", "1")
	f.proxy.heldLists.await(t, 7)
	equal(t, "lists in flight", f.proxy.heldLists.waiting.Load(), 7)
	open()
	last.expect(t, "Synced")
}

func TestNothingIsLostBehindASlowFirstRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.crowd(configMaps)
	marker := f.synced(f.named("marker"))
	for _, name := range []string{"same", "changed", "unlabelled"} {
		f.put(name, "1", "app: web")
	}
	deleted := f.put("deleted", "1", "app: web")
	f.put("marker", "1")
	marker.expect(t, "Added marker=1")

	open := f.proxy.heldLists.shut()
	s := f.subscribe(f.labelled("app"))
	f.proxy.heldLists.await(t, 1)
	f.proxy.heldLists.set(nil)
	f.put("changed", "2", "app: web")
	f.put("created", "1", "app: web")
	f.put("unlabelled", "2")
	f.delete(configMaps, deleted)
	f.put("marker", "2")
	marker.expect(t, "Modified marker=2")

	open()
	s.expect(t, "Synced")
	equal(t, "contents", s.contents(), "changed=2 created=1 same=1")
}

func TestFallsBackToTheNamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, as("tenant"))
	spaces := []*fixture{f, newFixture(t), newFixture(t), newFixture(t)}
	var subscribers []*subscriber
	for _, space := range spaces {
		space.grant("tenant", "list, watch", "")
	}
	for _, space := range spaces {
		for n := range 10 {
			subscribers = append(subscribers, f.subscribe(space.named(fmt.Sprint("c", n))))
		}
	}
	for _, s := range subscribers {
		s.expect(t, "Synced")
	}
	equal(t, "informers", f.hub.Held().Informers, 3+len(spaces))
	equal(t, "failures", f.notices.count("Failed"), 0)
	spaces[3].put("c9", "1")
	subscribers[39].expect(t, "Added c9=1")
}

func TestFallsBackToTheName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, as("guest"))
	f.grant("guest", "list, watch", "a, b, c, d, e")
	var last *subscriber
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		last = f.synced(f.named(name))
	}
	equal(t, "failures", f.notices.count("Failed"), 0)
	f.subscribe(f.named("denied")).expect(t, "Failed")
	f.put("e", "1")
	last.expect(t, "Added e=1")
}

func TestAFirstReadThatKeepsFailingIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.crowd(configMaps)
	other := f.synced(f.named("other"))
	f.proxy.intercept(func(_ string, r *http.Request) *apierrors.StatusError {
		if strings.Contains(r.URL.RawQuery, "corrupt") {
			return apierrors.NewInternalError(errors.New("cannot decode"))
		}
		return nil
	})
	s := f.subscribe(f.named("corrupt"))
	expectFailure(t, s, apierrors.IsInternalError)
	f.proxy.interceptor.Store(nil)
	f.put("other", "1")
	eventually(t, "recovery", func() bool { return s.isReady() && other.contents() == "other=1" })
}

func TestANamespaceOnAClusterScopedResourceSparesOtherQueries(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var last *subscriber
	for n := range 4 {
		last = f.synced(watch.Query{Resource: namespaces, Name: fmt.Sprint(f.namespace, "-", n)})
	}
	equal(t, "contents", f.synced(watch.Query{Resource: namespaces, Namespace: "default"}).contents(), "")
	f.apply(namespaces, `{apiVersion: v1, kind: Namespace, metadata: {name: %s-3}}`, f.namespace)
	last.expect(t, "Added "+f.namespace+"-3=")
}
