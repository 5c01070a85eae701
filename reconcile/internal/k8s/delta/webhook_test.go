package delta

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

func TestMutatingWebhook(t *testing.T) {
	cluster.NeedsServer(t)
	hook := cluster.StartWebhook(cluster.InjectSidecar)
	defer hook.Close()
	configuration := object(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
webhooks:
- name: inject.example.com
  clientConfig: %s
  objectSelector: {matchLabels: {inject: "true"}}
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  sideEffects: None
  admissionReviewVersions: [v1]`, hook.ClientConfig()))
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
