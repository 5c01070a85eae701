package watch_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

func TestFollowsAName(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		created := f.put("a", "1")
		s := f.synced(f.named("a"))
		equal(t, "the cached object", s.Get(f.namespace, "a"), created)

		f.put("b", "1")
		changed := f.put("a", "2")
		s.expect(t, "Modified a=2")
		equal(t, "the event", *s.last.Load(), watch.Event{Type: watch.Modified, Object: changed, Old: created})
		f.delete(configMaps, changed)
		s.expect(t, "Removed a=2")
		equal(t, "contents", s.contents(), "")
		f.put("a", "3")
		s.expect(t, "Added a=3")
		equal(t, "contents", s.contents(), "a=3")
	})
}

func TestFollowsASelector(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		f.put("b", "1", "app: web")
		f.put("a", "1", "app: api")
		f.put("c", "1", "app: db")
		s := f.synced(f.labelled("app in (web, api), !hidden"))
		equal(t, "contents", s.contents(), "a=1 b=1")

		f.put("a", "1")
		s.expect(t, "Removed a=1")
		f.put("c", "2", "app: web")
		s.expect(t, "Added c=2")
		f.put("b", "1", "app: web", "hidden: here")
		s.expect(t, "Removed b=1")
		equal(t, "contents", s.contents(), "c=2")
	})
}

func TestFollowsAnOwner(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		const owned = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: child,
			ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]}}`
		f.apply(configMaps, owned, f.namespace, "first")
		first, second := f.synced(f.ownedBy("first")), f.subscribe(f.ownedBy("second"))
		equal(t, "contents", []string{first.contents(), second.contents()}, []string{"child=", ""})

		f.apply(configMaps, owned, f.namespace, "second")
		first.expect(t, "Removed child=")
		second.expect(t, "Added child=")
	})
}

func TestAnInformerCostsOneListAndOneWatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := watch.Source{LabelSelector: "managed"}
	f.put("a", "1", "managed: here", "id: n0")
	subscribers := []*subscriber{f.synced(from(source, f.labelled("id=n0")))}
	for n := 1; n < 20000; n++ {
		subscribers = append(subscribers, f.subscribe(from(source, f.labelled(fmt.Sprint("id=n", n)))))
	}
	f.put("a", "2", "managed: here", "id: n7")
	subscribers[0].expect(t, "Removed a=2")
	subscribers[7].expect(t, "Added a=2")
	for _, s := range subscribers {
		s.expectNow(t)
		equal(t, "ready", s.isReady(), true)
	}
	if subscribers[0].Get(f.namespace, "a") != nil {
		t.Error("Get returned an object outside the query")
	}

	requests := f.proxy.requests.all()
	equal(t, "requests", len(requests), 2)
	equal(t, "the list", requests[0], "list /api/v1/namespaces/"+f.namespace+"/configmaps?labelSelector=managed&limit=500")
	equal(t, "watches with bookmarks", f.proxy.requests.count("allowWatchBookmarks=true"), 1)

	for _, s := range subscribers[1:] {
		s.Close()
	}
	f.notices.expectNow(t, "Started configmaps managed")
	subscribers[0].Close()
	f.notices.expect(t, "Stopped configmaps managed")
	eventually(t, "the watch to end", func() bool { return f.proxy.watches.Load() == 0 })
}

func TestListsInPagesAndInTheServersOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	spaces := []string{f.namespace, f.namespace + "-x"}
	f.apply(namespaces, `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, spaces[1])
	inParallel(t, 510, func(n int) error {
		_, err := apply(configMaps, configMap, spaces[n%2], fmt.Sprint("c", n), "paged: "+f.namespace, "1")
		return err
	})
	query := f.labelled("paged=" + f.namespace)
	query.Namespace = ""
	got := f.synced(query).List()

	want, err := admin.Resource(configMaps).List(t.Context(), metav1.ListOptions{LabelSelector: query.Selector.String()})
	check(t, err)
	equal(t, "objects", len(got), 510)
	for n := range got {
		equal(t, "object", got[n].GetName(), want.Items[n].GetName())
	}
	equal(t, "further pages", f.proxy.requests.count("continue="), 1)
}

func TestMetadataOnlyHoldsNoSecret(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const secret = `{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s, annotations: {copy: hunter2}}, stringData: {key: hunter2}}`
	f.apply(secrets, secret, f.namespace, "listed")
	s := f.synced(from(watch.Source{MetadataOnly: true}, watch.Query{Resource: secrets, Namespace: f.namespace}))
	f.apply(secrets, secret, f.namespace, "watched")
	s.expect(t, "Added watched=")
	f.proxy.heldNews.shut()
	f.hub.Record(secrets, f.apply(secrets, secret, f.namespace, "recorded"))

	equal(t, "contents", s.contents(), "listed= recorded= watched=")
	for _, object := range s.List() {
		if text := fmt.Sprint(object); strings.Contains(text, "hunter2") || strings.Contains(text, "key") {
			t.Errorf("kept %s", text)
		}
	}
}

func TestListOnlyNeedsNoWatchRight(t *testing.T) {
	t.Parallel()
	f := newFixture(t, as("lister"))
	f.grant("lister", "list", "")
	f.put("same", "1")
	f.put("changed", "1")
	deleted := f.put("deleted", "1")
	s := f.synced(from(watch.Source{ListOnly: true}, f.all()))

	f.put("changed", "2")
	f.put("created", "1")
	f.delete(configMaps, deleted)
	s.expectNow(t)
	f.hub.Refresh(t.Context())
	s.expectNow(t, "Modified changed=2", "Added created=1", "Removed deleted=1")
	equal(t, "requests", len(f.proxy.requests.all()), 2)
	f.notices.expectNow(t)

	f.proxy.Cut()
	f.hub.Refresh(t.Context())
	f.notices.expectNow(t, "Disconnected")
	equal(t, "ready", s.isReady(), true)
}

func TestQueriesThatNeedNoServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, query := range []watch.Query{
		{},
		{Resource: configMaps, Namespace: "a/b"},
		f.named(".."),
		from(watch.Source{LabelSelector: "a b"}, f.all()),
		from(watch.Source{FieldSelector: "a"}, f.all()),
		{Resource: configMaps, Selector: labels.SelectorFromValidatedSet(labels.Set{"a": "b c"})},
	} {
		if err := f.subscribe(query).wait(t); err == nil || !strings.HasPrefix(err.Error(), "invalid query") {
			t.Errorf("%+v: got %v, want an invalid query", query, err)
		}
	}
	nothing := f.subscribe(watch.Query{Resource: configMaps, Selector: labels.Nothing()})
	check(t, nothing.wait(t))
	equal(t, "contents", nothing.contents(), "")
	equal(t, "held", f.hub.Held(), watch.Held{})
}

func TestAHandlerMaySubscribeAndClose(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("b", "1")
	first, second := make(chan *watch.Subscription, 1), make(chan *subscriber, 1)
	first <- f.hub.Subscribe(f.named("a"), func(watch.Event) {
		(<-first).Close()
		second <- f.subscribe(f.named("b"))
	})
	s := <-second
	s.expect(t, "Synced")
	equal(t, "held", f.hub.Held(), watch.Held{Pools: 1, Informers: 1, Handlers: 1, Objects: 1})
}

func TestClosingEndsAWait(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.proxy.heldLists.shut()
	s, other := f.subscribe(f.named("a")), f.subscribe(f.named("b"))
	f.proxy.heldLists.await(t, 2)
	if ready, err := s.Ready(); ready || err != nil {
		t.Fatalf("Ready() = %v, %v while listing", ready, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := s.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Wait() = %v, want the context's error", err)
	}

	go s.Close()
	equal(t, "closed alone", errors.Is(s.wait(t), watch.ErrClosed), true)
	s.Close()
	go f.hub.Close()
	equal(t, "closed with the hub", errors.Is(other.wait(t), watch.ErrClosed), true)
	equal(t, "closed from the start", errors.Is(f.subscribe(f.all()).wait(t), watch.ErrClosed), true)
}

func TestAWatchOutlivesTheConfigsTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	f := newFixture(t, func(config *rest.Config) { config.Timeout = timeout })
	s := f.synced(f.named("a"))
	requests := f.proxy.requests.all()
	for n, began := 0, time.Now(); time.Since(began) < timeout+timeout/4; n++ {
		f.put("a", fmt.Sprint(n))
		eventually(t, "the change", func() bool { return s.contents() == fmt.Sprint("a=", n) })
		time.Sleep(timeout / 10)
	}
	equal(t, "requests", f.proxy.requests.all(), requests)
}

func TestAThousandCyclesLeaveNothingBehind(t *testing.T) {
	f := newFixture(t)
	f.put("a", "1", "app: web")
	warm := f.synced(f.all())
	warm.Close()
	f.notices.expect(t, "Started configmaps", "Stopped configmaps")
	before := goleak.IgnoreCurrent()

	queries := []watch.Query{f.named("a"), f.labelled("app"), f.labelled("app=web"), f.all(), f.labelled("!db")}
	for n := range 1000 {
		// Mostly one informer, at times a wide one too; every other cycle ends before it is ready.
		var open []*subscriber
		for _, query := range queries {
			open = append(open, f.subscribe(query))
			if n%25 != 0 {
				break
			}
		}
		for _, s := range open {
			if n%2 == 0 {
				check(t, s.wait(t))
				equal(t, "contents", s.contents(), "a=1")
			}
			s.Close()
		}
	}

	equal(t, "held", f.hub.Held(), watch.Held{})
	eventually(t, "the watches to end", func() bool { return f.proxy.watches.Load() == 0 })
	eventually(t, "the goroutines to end", func() bool { return goleak.Find(before) == nil })
	eventually(t, "one connection", func() bool { return f.proxy.Conns() == 1 })
	equal(t, "stops", f.notices.count("Stopped"), f.notices.count("Started"))
	equal(t, "outages", f.notices.count("Disconnected"), 0)
	f.hub.Close()
	eventually(t, "the connection to close", func() bool { return f.proxy.Conns() == 0 })
}

func TestClosingTheHubDuringAnOutageLeavesNoGoroutine(t *testing.T) {
	f := newFixture(t)
	before := goleak.IgnoreCurrent()
	f.crowd(configMaps)
	f.synced(f.all())
	f.proxy.Cut()
	f.notices.expect(t, "Started configmaps", "Disconnected")
	f.hub.Close()
	equal(t, "stops", f.notices.count("Stopped"), 4)
	eventually(t, "the goroutines to end", func() bool { return goleak.Find(before) == nil })
}
