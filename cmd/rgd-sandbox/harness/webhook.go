package harness

import (
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// Webhook registers a mutating webhook for the writes that its rule and selector
// match, each given as YAML. The API server takes a moment to call it.
func (s *Sandbox) Webhook(rule, selector string, review cluster.Review) {
	s.T.Helper()
	hook := cluster.StartWebhook(review)
	s.T.Cleanup(hook.Close)
	s.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: hook.example.com
    clientConfig: %s
    rules: [{%s, operations: [CREATE, UPDATE]}]
    %s
    sideEffects: None
    timeoutSeconds: 30
    admissionReviewVersions: [v1]`, hook.ClientConfig(), rule, selector))
}

// AdmitWith puts a mutating webhook on a core resource in the namespace. Review
// returns a JSON patch, or nothing. Dry runs are refused, to tell when it is live.
func (s *Sandbox) AdmitWith(resource string, review func(*admissionv1.AdmissionRequest) string) {
	s.T.Helper()
	s.Webhook(`apiGroups: [""], apiVersions: [v1], resources: [`+resource+`]`, `namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}`,
		func(request *admissionv1.AdmissionRequest) (string, error) {
			if *request.DryRun {
				return "", errors.New("the webhook is live")
			}
			return review(request), nil
		})
	Eventually(s.T, func() error {
		err := s.Cluster.discovery.RESTClient().Post().AbsPath("/api/v1/namespaces", s.NS, resource).Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body([]byte(`{"metadata":{"name":"probe"}}`)).Do(s.T.Context()).Error()
		if err == nil || !strings.Contains(err.Error(), "the webhook is live") {
			return fmt.Errorf("the webhook is not in use: %w", err)
		}
		return nil
	})
}
