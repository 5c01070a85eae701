package delta

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

// mutate puts a sidecar first in a Deployment, and pins the image web:floating.
func mutate(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	path := dotted("spec.template.spec.containers")
	given, _ := path.Get(object(strings.ReplaceAll(string(review.Request.Object.Raw), `"web:floating"`, `"web:pinned"`)))
	containers := asList(given)
	if itemNamed(containers, "proxy") == nil {
		containers = append([]any{Object{"name": "proxy", "image": "proxy:1"}}, containers...)
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: marshal([]Object{edit{path, containers}.operation()}),
	}
	if err := json.NewEncoder(w).Encode(review); err != nil {
		panic(err)
	}
}

func TestMutatingWebhook(t *testing.T) {
	hook := httptest.NewTLSServer(http.HandlerFunc(mutate))
	defer hook.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})
	configuration := object(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
webhooks:
- name: inject.example.com
  clientConfig: {url: %q, caBundle: %q}
  objectSelector: {matchLabels: {inject: "true"}}
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  sideEffects: None
  admissionReviewVersions: [v1]`, hook.URL, base64.StdEncoding.EncodeToString(authority)))
	registration := newSubject(t, configuration)
	registered, err := registration.apply(ourManager, configuration)
	must(t, err)
	defer registration.remove(t)
	registration.wantInSync(t, "once registered", configuration, registered)

	template := field.Keys("metadata", "labels", "inject").With(asObject(asObject(load("bases.yaml"))["deployment"]), "true")
	s, containers := newSubject(t, template), dotted("spec.template.spec.containers")
	desired := s.child(template)
	must(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		reply, err := s.apply(ourManager, desired, metav1.DryRunAll)
		_, injected := containers.Index(1).Get(reply)
		return injected, err
	}))
	live, err := s.apply(ourManager, desired)
	must(t, err)
	s.wantInSync(t, "with a sidecar", desired, live)

	desired = containers.Index(0).Key("image").With(desired, "web:floating")
	live, err = s.apply(ourManager, desired)
	must(t, err)
	wantLines(t, "Compare", ourApplier(s.kind).Compare(desired, live).Changes, []any{
		`spec.template.spec.containers[1].image: "web:pinned" -> "web:floating" (ours) from spec.template.spec.containers[0].image`,
	})
	s.wantNoOp(t, desired, live)
}
