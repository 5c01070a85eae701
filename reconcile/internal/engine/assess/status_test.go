package assess_test

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

func TestStatus(t *testing.T) {
	stored := func(state, status, reason, message string) func(*assesstest.Scene) {
		return func(s *assesstest.Scene) {
			s.Set("shop", "status", map[string]any{"state": state, "title": "Old", "conditions": []any{map[string]any{
				"type": "Ready", "status": status, "reason": reason, "message": message, "observedGeneration": int64(1), "lastTransitionTime": "then",
			}}})
		}
	}
	unready := func(s *assesstest.Scene) { s.Set("web", "data.ready", "no") }
	const waiting = `waiting on ConfigMap/web: web.data.ready == 'yes', is "no"`
	type shown struct {
		State, Title, Ready string
		KeptTime            bool
		Obstacles           []string
	}
	for name, c := range map[string]struct {
		changes []func(*assesstest.Scene)
		want    shown
	}{
		"converged": {want: shown{State: assess.StateActive, Title: "Shop", Ready: "Ready=True (Ready)"}},
		"waiting":   {[]func(*assesstest.Scene){unready}, shown{State: assess.StateInProgress, Title: "Shop", Ready: "Ready=False (NotReady): " + waiting}},
		"kro's words stay while they are true": {
			[]func(*assesstest.Scene){unready, stored(assess.StateInProgress, "False", "NotReady", "kro says so")},
			shown{State: assess.StateInProgress, Title: "Shop", Ready: "Ready=False (NotReady): kro says so", KeptTime: true},
		},
		"our own words follow the facts": {
			[]func(*assesstest.Scene){unready, stored(assess.StateInProgress, "False", "NotReady", "waiting on something else")},
			shown{State: assess.StateInProgress, Title: "Shop", Ready: "Ready=False (NotReady): " + waiting, KeptTime: true},
		},
		"a new verdict has a new time": {
			[]func(*assesstest.Scene){stored(assess.StateInProgress, "False", "NotReady", "kro says so")},
			shown{State: assess.StateActive, Title: "Shop", Ready: "Ready=True (Ready)"},
		},
		"a halted pass tells of what exists, not of what it wanted": {
			[]func(*assesstest.Scene){func(s *assesstest.Scene) { s.Set("shop", "spec.title", "Store"); s.Set("shop", "spec.tills", int64(0)) }},
			shown{State: assess.StateError, Title: "Shop", Ready: "Ready=False (NotReady): failed at front: data.load: division by zero (schema.spec.tills is 0)"},
		},
		"a child that is going does not halt it": {
			[]func(*assesstest.Scene){func(s *assesstest.Scene) { s.Set("shop", "spec.title", "Store"); s.Terminate("front") }},
			shown{State: assess.StateInProgress, Title: "Store", Ready: "Ready=False (ResourceDeleting): waiting on ConfigMap/front: being deleted, held by the finalizer example.com/hold"},
		},
		"a field that fails leaves the stored status": {
			[]func(*assesstest.Scene){func(s *assesstest.Scene) { s.Set("shop", "spec.staff", int64(0)) }},
			shown{Obstacles: []string{"ExpressionFailed status"}},
		},
		"a teardown keeps the fields": {
			[]func(*assesstest.Scene){stored(assess.StateActive, "True", "Ready", ""), func(s *assesstest.Scene) { s.Terminate("shop") }},
			shown{State: assess.StateDeleting, Title: "Old", Ready: "Ready=Unknown (UnderDeletion): deleting resources"},
		},
	} {
		for command, view := range map[string]assess.View{"reconcile": assesstest.PassView, "watch": assesstest.WatchView} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := assesstest.Converged(t)
				for _, change := range c.changes {
					change(s)
				}
				a := s.Assess(view)
				status := a.Status(t.Context(), a.Obstacles)
				got := shown{Obstacles: assesstest.Reasons(status.Obstacles)}
				got.State, _ = status.Fields["state"].(string)
				got.Title, _ = status.Fields["title"].(string)
				for _, entry := range object.ConditionEntries(map[string]any{"status": status.Fields}) {
					if condition := object.ReadCondition(entry); condition.Type == "Ready" {
						got.Ready, got.KeptTime = condition.String(), entry["lastTransitionTime"] == "then"
					}
				}
				assesstest.Equal(t, "status", got, c.want)
			})
		}
	}
}

func TestAStatusDoesNotFailOnWhatOnlyTheServerKnows(t *testing.T) {
	a := assesstest.NewScene(t, `{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: shop}, spec: {
		schema: {apiVersion: v1alpha1, kind: Shop, spec: {title: string}, status: {share: "${10 / size(home.?status.?phase.orValue(''))}"}},
		resources: [{id: home, template: {apiVersion: v1, kind: Namespace, metadata: {name: home}}}]}}`).Assess(assesstest.WatchView)
	assesstest.Equal(t, "obstacles", assesstest.Reasons(a.Status(t.Context(), a.Obstacles).Obstacles), nil)
}

func TestFailureAtReadsBackAConditionsMessage(t *testing.T) {
	web, front := api.ObjectRef{Kind: "Service", Name: "web"}, api.ObjectRef{Kind: "Service", Name: "front"}
	message := assess.ConditionMessage(assess.Obstacles{{Type: api.EventWait, Object: front, Message: "later"}, {Type: api.EventError, Object: web, Message: "no such port"}})
	if failure, found := assess.FailureAt(message, web); !found || failure != "no such port" {
		t.Errorf("of %q, read %q, %t", message, failure, found)
	}
	if _, found := assess.FailureAt(message, front); found {
		t.Errorf("%q does not say that %s failed", message, front)
	}
}

func TestFailure(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	for name, c := range map[string]struct {
		err    error
		reason string
		retry  assess.Retry
	}{
		"no answer":                 {errors.New("timeout"), "RequestFailed", assess.RetrySoon},
		"a bad request":             {apierrors.NewBadRequest("no"), "Refused", assess.NoRetry},
		"a missing right":           {apierrors.NewForbidden(pods, "a", errors.New("no")), "Forbidden", assess.RetrySoon},
		"the same, for an informer": {assess.CacheError{apierrors.NewForbidden(pods, "a", errors.New("no"))}, "Forbidden", assess.NoRetry},
		"another owner":             {assess.ErrTakenBy("Shop x"), "OwnedByOther", assess.NoRetry},
		"a webhook's denial":        {apierrors.NewBadRequest(`admission webhook "w" denied the request: no`), "Refused", assess.RetryQuietly},
		"a quota":                   {apierrors.NewForbidden(pods, "a", errors.New("exceeded quota: q")), "Refused", assess.RetryQuietly},
		"a gateway's 404":           {apierrors.NewGenericServerResponse(404, "PATCH", pods, "a", "404 page not found", 0, true), "RequestFailed", assess.RetryPatiently},
	} {
		if o := assess.Failure(c.err, mask.New(api.Options{})); o.Reason != c.reason || o.Retry != c.retry || !o.Failed() {
			t.Errorf("%s: got %+v, want the reason %s and retry %d", name, o, c.reason, c.retry)
		}
	}
}
