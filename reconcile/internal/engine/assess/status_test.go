package assess

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

func TestStatus(t *testing.T) {
	stored := func(state, status, reason, message string) func(*scene) {
		return func(s *scene) {
			s.set("shop", "status", map[string]any{"state": state, "title": "Old", "conditions": []any{map[string]any{
				"type": "Ready", "status": status, "reason": reason, "message": message, "observedGeneration": int64(1), "lastTransitionTime": "then",
			}}})
		}
	}
	unready := func(s *scene) { s.set("web", "data.ready", "no") }
	const waiting = `waiting on ConfigMap/web: web.data.ready == 'yes', is "no"`
	type shown struct {
		State, Title, Ready string
		KeptTime            bool
		Obstacles           []string
	}
	for name, c := range map[string]struct {
		changes []func(*scene)
		want    shown
	}{
		"converged": {want: shown{State: StateActive, Title: "Shop", Ready: "Ready=True (Ready)"}},
		"waiting":   {[]func(*scene){unready}, shown{State: StateInProgress, Title: "Shop", Ready: "Ready=False (NotReady): " + waiting}},
		"kro's words stay while they are true": {
			[]func(*scene){unready, stored(StateInProgress, "False", "NotReady", "kro says so")},
			shown{State: StateInProgress, Title: "Shop", Ready: "Ready=False (NotReady): kro says so", KeptTime: true},
		},
		"our own words follow the facts": {
			[]func(*scene){unready, stored(StateInProgress, "False", "NotReady", "waiting on something else")},
			shown{State: StateInProgress, Title: "Shop", Ready: "Ready=False (NotReady): " + waiting, KeptTime: true},
		},
		"a new verdict has a new time": {
			[]func(*scene){stored(StateInProgress, "False", "NotReady", "kro says so")},
			shown{State: StateActive, Title: "Shop", Ready: "Ready=True (Ready)"},
		},
		"a halted pass tells of what exists, not of what it wanted": {
			[]func(*scene){func(s *scene) { s.set("shop", "spec.title", "Store"); s.set("shop", "spec.tills", int64(0)) }},
			shown{State: StateError, Title: "Shop", Ready: "Ready=False (NotReady): failed at front: data.load: division by zero (schema.spec.tills is 0)"},
		},
		"a child that is going does not halt it": {
			[]func(*scene){func(s *scene) { s.set("shop", "spec.title", "Store"); s.terminate("front") }},
			shown{State: StateInProgress, Title: "Store", Ready: "Ready=False (ResourceDeleting): waiting on ConfigMap/front: being deleted, held by the finalizer example.com/hold"},
		},
		"a field that fails leaves the stored status": {
			[]func(*scene){func(s *scene) { s.set("shop", "spec.staff", int64(0)) }},
			shown{Obstacles: []string{"ExpressionFailed status"}},
		},
		"a teardown keeps the fields": {
			[]func(*scene){stored(StateActive, "True", "Ready", ""), func(s *scene) { s.terminate("shop") }},
			shown{State: StateDeleting, Title: "Old", Ready: "Ready=Unknown (UnderDeletion): deleting resources"},
		},
	} {
		for command, view := range map[string]View{"reconcile": passView, "watch": watchView} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := converged(t)
				for _, change := range c.changes {
					change(s)
				}
				a := s.assess(view)
				status := a.Status(t.Context(), a.Obstacles)
				got := shown{Obstacles: reasons(status.Obstacles)}
				got.State, _ = status.Fields["state"].(string)
				got.Title, _ = status.Fields["title"].(string)
				for _, entry := range object.ConditionEntries(map[string]any{"status": status.Fields}) {
					if condition := object.ReadCondition(entry); condition.Type == "Ready" {
						got.Ready, got.KeptTime = condition.String(), entry["lastTransitionTime"] == "then"
					}
				}
				equal(t, "status", got, c.want)
			})
		}
	}
}

func TestAStatusDoesNotFailOnWhatOnlyTheServerKnows(t *testing.T) {
	a := newScene(t, `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: shop}, spec: {
		schema: {apiVersion: v1alpha1, kind: Shop, spec: {title: string}, status: {share: "${10 / size(home.?status.?phase.orValue(''))}"}},
		resources: [{id: home, template: {apiVersion: v1, kind: Namespace, metadata: {name: home}}}]}}`).assess(watchView)
	equal(t, "obstacles", reasons(a.Status(t.Context(), a.Obstacles).Obstacles), nil)
}

func TestFailureAtReadsBackAConditionsMessage(t *testing.T) {
	web, front := api.ObjectRef{Kind: "Service", Name: "web"}, api.ObjectRef{Kind: "Service", Name: "front"}
	message := conditionMessage(Obstacles{{Type: api.EventWait, Object: front, Message: "later"}, {Type: api.EventError, Object: web, Message: "no such port"}})
	if failure, found := FailureAt(message, web); !found || failure != "no such port" {
		t.Errorf("of %q, read %q, %t", message, failure, found)
	}
	if _, found := FailureAt(message, front); found {
		t.Errorf("%q does not say that %s failed", message, front)
	}
}

func TestFailure(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	for name, c := range map[string]struct {
		err    error
		reason string
		retry  Retry
	}{
		"no answer":                 {errors.New("timeout"), "RequestFailed", RetrySoon},
		"a bad request":             {apierrors.NewBadRequest("no"), "Refused", NoRetry},
		"a missing right":           {apierrors.NewForbidden(pods, "a", errors.New("no")), "Forbidden", RetrySoon},
		"the same, for an informer": {CacheError{apierrors.NewForbidden(pods, "a", errors.New("no"))}, "Forbidden", NoRetry},
		"another owner":             {takenError{"Shop x"}, "OwnedByOther", NoRetry},
		"a webhook's denial":        {apierrors.NewBadRequest(`admission webhook "w" denied the request: no`), "Refused", RetryQuietly},
		"a quota":                   {apierrors.NewForbidden(pods, "a", errors.New("exceeded quota: q")), "Refused", RetryQuietly},
		"a gateway's 404":           {apierrors.NewGenericServerResponse(404, "PATCH", pods, "a", "404 page not found", 0, true), "RequestFailed", RetryPatiently},
	} {
		if o := Failure(c.err, mask.New(false)); o.Reason != c.reason || o.Retry != c.retry || !o.Failed() {
			t.Errorf("%s: got %+v, want the reason %s and retry %d", name, o, c.reason, c.retry)
		}
	}
}
