package watch_test

import (
	"fmt"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

func TestRecordIsSeenAtOnceAndOnlyOnce(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		s := f.synced(f.labelled("app"))
		open := f.proxy.heldNews.shut()
		older, newer := f.put("a", "1", "app: web"), f.put("a", "2", "app: web")
		f.hub.Record(configMaps, newer)
		s.expectNow(t, "Added a=2 recorded")
		f.hub.Record(configMaps, older)
		f.hub.Record(configMaps, newer)
		newer.SetName("the caller's to change")
		equal(t, "contents", s.contents(), "a=2")

		open()
		f.put("last", "1", "app: web")
		s.expect(t, "Added last=1")
	})
}

func TestRecordTakesOutWhatNoLongerBelongs(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		f.put("a", "1", "app: web")
		s := f.synced(f.labelled("app"))
		open := f.proxy.heldNews.shut()
		stale := f.put("a", "2", "app: web")
		f.put("never", "1", "app: web")
		f.hub.Record(configMaps, f.put("a", "3"))
		f.hub.Record(configMaps, f.put("never", "2"))
		s.expectNow(t, "Removed a=3 recorded")

		open()
		f.put("last", "1", "app: web")
		s.expect(t, "Added last=1")
		f.hub.Record(configMaps, stale)
		equal(t, "contents", s.contents(), "last=1")
	})
}

func TestALateRecordDoesNotBringBackADeletedObject(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		object := f.put("a", "1")
		s := f.synced(f.all())
		f.delete(configMaps, object)
		s.expect(t, "Removed a=1")
		f.hub.Record(configMaps, object)
		s.expectNow(t)
	})
}

func TestForgetGoesByUID(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		first := f.put("a", "1")
		s := f.synced(f.all())
		open := f.proxy.heldNews.shut()
		unseen := f.put("a", "2")
		f.delete(configMaps, first)
		f.hub.Forget(configMaps, first)
		s.expectNow(t, "Removed a=1 recorded")
		f.hub.Record(configMaps, unseen)

		open()
		f.put("a", "3")
		s.expect(t, "Added a=3")
		f.hub.Forget(configMaps, first)
		equal(t, "contents", s.contents(), "a=3")
	})
}

func TestRecordAndForgetOutrankAListUnderWay(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		f.put("changed", "1")
		deleted := f.put("deleted", "1")
		check(t, f.subscribe(f.named("other")).wait(t))
		f.proxy.heldNews.shut()
		open := f.proxy.heldLists.shut()
		s := f.subscribe(f.all())
		f.proxy.heldLists.await(t, 1)

		f.hub.Record(configMaps, f.put("changed", "2"))
		f.hub.Record(configMaps, f.put("created", "1"))
		f.delete(configMaps, deleted)
		f.hub.Forget(configMaps, deleted)
		open()
		s.expect(t, "Added changed=2 recorded", "Added created=1 recorded", "Synced")
		equal(t, "contents", s.contents(), "changed=2 created=1")
	})
}

func TestRecordKeepsToAFieldSelector(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.synced(from(watch.Source{FieldSelector: "type=wanted", ListOnly: true}, watch.Query{Resource: secrets, Namespace: f.namespace}))
	for _, kind := range []string{"wanted", "other"} {
		f.hub.Record(secrets, f.apply(secrets, `{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, type: %[2]s}`, f.namespace, kind))
	}
	s.expectNow(t, "Added wanted= recorded")
}

func TestWritersRaceTheWatchAndStillReadTheirWrites(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		s := f.synced(f.all())
		inParallel(t, 4, func(writer int) error {
			name := fmt.Sprint("w", writer)
			for n := range 25 {
				object, err := apply(configMaps, configMap, f.namespace, name, "", strconv.Itoa(n))
				if err != nil {
					return err
				}
				f.hub.Record(configMaps, object)
				if got := s.Get(f.namespace, name); got == nil || describe(got) != describe(object) {
					return fmt.Errorf("wrote %s, read %v", describe(object), got)
				}
				if n%5 == 4 {
					if err := forget(t, f, s, object); err != nil {
						return err
					}
				}
			}
			return nil
		})
		f.put("last", "1")
		eventually(t, "the last change", func() bool { return s.contents() == "last=1" })
		counts := []int{s.count("Added w"), s.count("Modified w"), s.count("Removed w")}
		equal(t, "additions, changes and removals", counts, []int{20, 80, 20})
	})
}

func forget(t *testing.T, f *fixture, s *subscriber, object *unstructured.Unstructured) error {
	if err := remove(t.Context(), configMaps, object); err != nil {
		return err
	}
	f.hub.Forget(configMaps, object)
	if s.Get(f.namespace, object.GetName()) != nil {
		return fmt.Errorf("%s is still there", describe(object))
	}
	return nil
}

func TestALaterListOutranksForget(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		living := f.put("a", "1")
		s := f.synced(f.all())
		f.hub.Forget(configMaps, living)
		s.expectNow(t, "Removed a=1 recorded")

		f.hub.Restart(configMaps.GroupResource())
		s.expect(t, "Added a=1", "Synced")
		f.put("a", "2")
		s.expect(t, "Modified a=2")
	})
}
