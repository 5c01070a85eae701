package watch_test

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

func expectFailure(t *testing.T, s *subscriber, is func(error) bool) {
	t.Helper()
	s.expect(t, "Failed")
	ready, err := s.Ready()
	if ready || !is(err) || !is(s.wait(t)) || !is(s.last.Load().Err) {
		t.Fatalf("Ready() = %v, %v", ready, err)
	}
}

func TestARefusalIsReportedOnceAndRetried(t *testing.T) {
	for refused, granted := range map[string]string{"list": "watch", "watch": "list"} {
		t.Run(refused, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, as("user"))
			f.grant("user", granted, "")
			f.put("a", "1")
			s := f.subscribe(f.all())
			expectFailure(t, s, apierrors.IsForbidden)
			eventually(t, "retries", func() bool { return f.proxy.requests.count(refused+" ") >= 3 })

			f.grant("user", "list, watch", "")
			eventually(t, "recovery", s.isReady)
			eventually(t, "the event", func() bool { return s.count("Synced") == 1 })
			equal(t, "contents", s.contents(), "a=1")
			equal(t, "failures", s.count("Failed"), 1)
			f.notices.expectNow(t, "Started configmaps", "Failed configmaps")
		})
	}
}

func TestBadCredentialsFailAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(config *rest.Config) {
		*config = *rest.AnonymousClientConfig(server.Config)
		config.BearerToken = "wrong"
	})
	expectFailure(t, f.subscribe(f.all()), apierrors.IsUnauthorized)
	f.notices.expectNow(t, "Failed configmaps")
}

func TestAnOptionalResourceIsAskedForOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	absent := schema.GroupVersionResource{Group: "absent.example.com", Version: "v1", Resource: "things"}
	expectFailure(t, f.subscribe(from(watch.Source{Optional: true}, watch.Query{Resource: absent})), apierrors.IsNotFound)
	equal(t, "lists", f.proxy.requests.count("list "), 1)
}

func TestABrokenGroupIsNotAnOutage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	services := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	broken := schema.GroupVersionResource{Group: f.namespace + ".example.com", Version: "v1", Resource: "things"}
	defer f.delete(services, f.apply(services, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%s},
		spec: {group: %[1]s, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: %s, name: absent}}}`, broken.Group, f.namespace))
	eventually(t, "the group to be broken", func() bool { return apierrors.IsServiceUnavailable(tryList(t, broken)) })

	healthy := f.synced(f.all())
	expectFailure(t, f.subscribe(watch.Query{Resource: broken}), apierrors.IsServiceUnavailable)
	f.put("a", "1")
	healthy.expect(t, "Added a=1")
	f.notices.expectNow(t, "Started configmaps", "Failed things")
}

func TestAnOrdinaryEndOfAWatchIsResumedQuietly(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.hub.SetWatchTimeout(time.Second)
	f.crowd(configMaps)
	s := f.synced(f.all())
	eventually(t, "new watches", func() bool { return f.proxy.requests.count("watch ") >= 12 })
	equal(t, "lists and probes", []int{f.proxy.requests.count("list "), f.proxy.requests.count("probe ")}, []int{5, 0})
	f.put("a", "1")
	s.expect(t, "Added a=1")
	f.notices.expectNow(t, "Started configmaps")
}

func TestAnOutageIsReportedOnceAndMadeGood(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		s := f.synced(f.all())
		f.proxy.Cut()
		f.notices.expect(t, "Started configmaps", "Disconnected")
		equal(t, "ready", s.isReady(), true)
		late := f.subscribe(f.named("a"))
		if err := late.wait(t); err == nil || errors.Is(err, watch.ErrClosed) {
			t.Fatalf("Wait() = %v without a server", err)
		}
		lists := f.proxy.requests.count("configmaps?limit")

		f.put("a", "1")
		f.proxy.Restore()
		s.expect(t, "Added a=1")
		eventually(t, "the late subscriber", func() bool { return late.isReady() && late.contents() == "a=1" })
		counts := []int{f.notices.count("Disconnected"), f.notices.count("Reconnected"), f.notices.count("Failed")}
		equal(t, "losses, returns and failures", counts, []int{1, 1, 0})
		equal(t, "lists", f.proxy.requests.count("configmaps?limit"), lists)
	})
}

func TestAnExpiredVersionCostsAListAndSendsOnlyDifferences(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		f.put("same", "1", "app: web")
		f.put("changed", "1", "app: web")
		f.put("unlabelled", "1", "app: web")
		deleted, replaced := f.put("deleted", "1", "app: web"), f.put("replaced", "1", "app: web")
		s := f.synced(f.labelled("app"))
		f.proxy.Cut()
		eventually(t, "the outage", func() bool { return f.notices.count("Disconnected") == 1 })
		f.put("changed", "2", "app: web")
		f.put("unlabelled", "1")
		f.put("created", "1", "app: web")
		f.delete(configMaps, deleted)
		f.delete(configMaps, replaced)
		f.put("replaced", "2", "app: web")

		lists := f.proxy.requests.count("list ")
		f.proxy.intercept(func(verb string, r *http.Request) *apierrors.StatusError {
			if query := r.URL.Query(); verb == "watch" && !query.Has("fieldSelector") && f.proxy.requests.count("list ") == lists {
				query.Set("resourceVersion", "1")
				r.URL.RawQuery = query.Encode()
			}
			return nil
		})
		f.proxy.Restore()
		s.expect(t, "Modified changed=2", "Removed unlabelled=1", "Added created=1", "Removed deleted=1", "Removed replaced=1", "Added replaced=2")
		f.put("last", "1", "app: web")
		s.expect(t, "Added last=1")
		equal(t, "failures", f.notices.count("Failed"), 0)
		equal(t, "fetches of what did not change", f.proxy.requests.count("same"), 0)
	})
}

func TestTheAnswersOfAStartingServerAreNotFinal(t *testing.T) {
	tooLarge := apierrors.NewTimeoutError("Too large resource version", 0)
	tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge}}
	for name, answer := range map[string]*apierrors.StatusError{
		"403": apierrors.NewForbidden(configMaps.GroupResource(), "", errors.New("no roles yet")),
		"404": apierrors.NewNotFound(configMaps.GroupResource(), ""),
		"429": apierrors.NewTooManyRequests("storage is (re)initializing", 3600),
		"503": apierrors.NewServiceUnavailable("starting"),
		"504": tooLarge,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			s := f.synced(f.all())
			f.proxy.Cut()
			f.notices.expect(t, "Started configmaps", "Disconnected")
			var probes, others atomic.Int64
			f.proxy.intercept(func(verb string, _ *http.Request) *apierrors.StatusError {
				if (verb == "probe" && probes.Add(1) <= 2) || (verb != "probe" && others.Add(1) <= 3) {
					return answer
				}
				return nil
			})
			f.put("a", "1")
			f.proxy.Restore()
			s.expect(t, "Added a=1")
			equal(t, "failures", f.notices.count("Failed"), 0)
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var refused atomic.Pointer[time.Time]
	f.proxy.intercept(func(string, *http.Request) *apierrors.StatusError {
		if refused.CompareAndSwap(nil, new(time.Now())) {
			return apierrors.NewTooManyRequests("busy", 1)
		}
		if waited := time.Since(*refused.Load()); waited < time.Second {
			t.Errorf("came back after %s", waited)
		}
		return nil
	})
	f.synced(f.all())
}

func TestAThrottledWatchDoesNotDelayReadiness(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.proxy.intercept(func(verb string, _ *http.Request) *apierrors.StatusError {
		if verb == "watch" {
			return apierrors.NewTooManyRequests("busy", 3600)
		}
		return nil
	})
	f.put("a", "1")
	equal(t, "contents", f.synced(f.all()).contents(), "a=1")
}

func TestSilenceIsNoticed(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T) *fixture{
		"by pings": func(t *testing.T) *fixture {
			t.Setenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS", "1")
			t.Setenv("HTTP2_PING_TIMEOUT_SECONDS", "2")
			return newFixture(t)
		},
		"by the deadline": func(t *testing.T) *fixture {
			f := newFixture(t)
			f.hub.SetWatchTimeout(time.Second)
			return f
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t)
			s := f.synced(f.all())
			f.proxy.Silence()
			f.put("a", "1")
			f.notices.expect(t, "Started configmaps", "Disconnected")
			f.proxy.Restore()
			s.expect(t, "Added a=1")
			f.notices.expectNow(t, "Reconnected")
		})
	}
}

func TestSurvivesARestartOfTheAPIServer(t *testing.T) {
	f := newFixture(t, func(config *rest.Config) {
		*config = *server.Config
		as("user")(config)
	})
	f.grant("user", "list, watch", "")
	f.put("same", "1")
	narrow := f.synced(f.all())
	f.notices.expect(t, "Started configmaps")
	f.synced(f.named("b"))
	f.synced(f.named("c"))
	wide := f.synced(f.labelled("!hidden"))
	f.notices.expect(t, "Started configmaps b", "Started configmaps c", "Started configmaps")

	check(t, server.StopAPIServer())
	eventually(t, "the outage", func() bool { return f.notices.count("Disconnected") == 1 })
	check(t, server.StartAPIServer(t.Context()))
	back := time.Now()
	f.put("a", "1")
	narrow.expect(t, "Added a=1")
	wide.expect(t, "Added a=1")
	t.Logf("caught up %s after the server was ready", time.Since(back))
	f.notices.expectNow(t, "Disconnected", "Reconnected")
}

// define applies a CRD whose objects have the given string fields under data.
func (f *fixture) define(fields string) (schema.GroupVersionResource, *unstructured.Unstructured) {
	f.t.Helper()
	widgets := schema.GroupVersionResource{Group: f.namespace + ".example.com", Version: "v1", Resource: "widgets"}
	crd := f.apply(crds, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s},
		spec: {group: %[1]s, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, properties: {data: {type: object, properties: {%s}}}}}}]}}`, widgets.Group, fields)
	eventually(f.t, "the CRD to be served", func() bool { return tryList(f.t, widgets) == nil })
	return widgets, crd
}

const widget = `{apiVersion: %s/v1, kind: Widget, metadata: {namespace: %s, name: a}, data: {%s}}`

func TestACRDGoesAndComesBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	widgets, crd := f.define("value: {type: string}")
	s := f.synced(watch.Query{Resource: widgets})
	for _, hurry := range []bool{false, true} {
		f.apply(widgets, widget, widgets.Group, f.namespace, "value: one")
		s.expect(t, "Added a=one")
		f.delete(crds, crd)
		s.expect(t, "Removed a=one")
		expectFailure(t, s, apierrors.IsNotFound)

		f.define("value: {type: string}")
		if hurry {
			f.hub.Restart(widgets.GroupResource())
		}
		s.expect(t, "Synced")
	}
	f.notices.expectNow(t, "Started widgets", "Failed widgets", "Failed widgets")
}

func TestRestartReplacesCopiesOfAnEqualVersion(t *testing.T) {
	eachInformer(t, func(t *testing.T, f *fixture) {
		widgets, _ := f.define("value: {type: string}")
		if f.hub.Held().Informers > 0 {
			f.crowd(widgets)
		}
		created := f.apply(widgets, widget, widgets.Group, f.namespace, "")
		s := f.synced(watch.Query{Resource: widgets, Namespace: f.namespace})

		f.define("value: {type: string, default: new}")
		eventually(t, "the new schema", func() bool {
			got, err := admin.Resource(widgets).Namespace(f.namespace).Get(t.Context(), "a", metav1.GetOptions{})
			return err == nil && describe(got) == "a=new"
		})
		open := f.proxy.heldLists.shut()
		f.hub.Restart(widgets.GroupResource())
		equal(t, "ready", s.isReady(), false)
		open()
		s.expect(t, "Modified a=new", "Synced")
		equal(t, "version", s.Get(f.namespace, "a").GetResourceVersion(), created.GetResourceVersion())
	})
}

func TestRestartAheadOfTheServerStillEndsOnTheNewSchema(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	widgets, _ := f.define("value: {type: string}")
	f.apply(widgets, widget, widgets.Group, f.namespace, "")
	s := f.synced(watch.Query{Resource: widgets})
	eventually(t, "the watch", func() bool { return f.proxy.watches.Load() == 1 })
	f.hub.Restart(widgets.GroupResource())
	s.expect(t, "Synced")
	f.define("value: {type: string, default: new}")
	s.expect(t, "Modified a=new")
}

func TestRestartCutsABackOffShort(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var answered atomic.Bool
	f.proxy.intercept(func(string, *http.Request) *apierrors.StatusError {
		if answered.Swap(true) {
			return nil
		}
		err := apierrors.NewForbidden(configMaps.GroupResource(), "", errors.New("not now"))
		err.ErrStatus.Details.RetryAfterSeconds = 3600
		return err
	})
	s := f.subscribe(f.all())
	s.expect(t, "Failed")
	f.hub.Restart(configMaps.GroupResource())
	s.expect(t, "Synced")
}

func tryList(t testing.TB, resource schema.GroupVersionResource) error {
	_, err := admin.Resource(resource).List(t.Context(), metav1.ListOptions{})
	return err
}
