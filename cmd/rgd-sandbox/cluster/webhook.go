package cluster

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Review admits a request, with a JSON patch or none. An error denies it.
type Review func(*admissionv1.AdmissionRequest) (patch string, err error)

// A Webhook is a mutating admission webhook on loopback.
type Webhook struct {
	server *httptest.Server
}

// StartWebhook serves review. The caller registers the webhook, with
// [Webhook.ClientConfig], and must call [Webhook.Close].
func StartWebhook(review Review) *Webhook {
	return &Webhook{httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		patch, err := review(message.Request)
		message.Response = &admissionv1.AdmissionResponse{UID: message.Request.UID, Allowed: err == nil}
		if err != nil {
			message.Response.Result = &metav1.Status{Message: err.Error()}
		} else if patch != "" {
			message.Response.Patch, message.Response.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(w).Encode(message) // the API server may have given up
	}))}
}

// ClientConfig returns that field of a MutatingWebhookConfiguration, as one line of YAML.
func (w *Webhook) ClientConfig() string {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.server.Certificate().Raw})
	return fmt.Sprintf("{url: %q, caBundle: %q}", w.server.URL, base64.StdEncoding.EncodeToString(authority))
}

// Close waits for the reviews under way.
func (w *Webhook) Close() { w.server.Close() }

// InjectSidecar is a [Review] of Deployments. It puts the container proxy first,
// and rewrites the image web:floating to web:pinned.
func InjectSidecar(request *admissionv1.AdmissionRequest) (string, error) {
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []map[string]any }
			}
		}
	}
	pinned := bytes.ReplaceAll(request.Object.Raw, []byte(`"web:floating"`), []byte(`"web:pinned"`))
	if err := json.Unmarshal(pinned, &deployment); err != nil {
		return "", err
	}
	containers := deployment.Spec.Template.Spec.Containers
	if !slices.ContainsFunc(containers, func(c map[string]any) bool { return c["name"] == "proxy" }) {
		containers = slices.Insert(containers, 0, map[string]any{"name": "proxy", "image": "proxy:1"})
	}
	value, err := json.Marshal(containers)
	return fmt.Sprintf(`[{"op": "replace", "path": "/spec/template/spec/containers", "value": %s}]`, value), err
}
