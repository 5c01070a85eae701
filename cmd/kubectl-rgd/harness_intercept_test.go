package main_test

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// An exchange is a request of the binary's on its way to the API server.
type exchange struct {
	*http.Request
	body     []byte
	client   http.ResponseWriter
	upstream http.Handler
}

func (x exchange) isWrite() bool { return x.Method != http.MethodGet }

func (x exchange) targets(suffix string) bool { return strings.HasSuffix(x.URL.Path, suffix) }

// forward lets the server answer.
func (x exchange) forward() { x.serve()() }

// serve lets the server act, and returns the means to pass on its answer.
func (x exchange) serve() (answer func()) {
	reply := httptest.NewRecorder()
	x.upstream.ServeHTTP(reply, x.Request)
	return func() {
		maps.Copy(x.client.Header(), reply.Header())
		x.client.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(x.client) // the binary may be gone
	}
}

// refuse answers in the server's place.
func (x exchange) refuse(code int, message string) {
	x.client.Header().Set("Content-Type", "application/json")
	x.client.WriteHeader(code)
	_, _ = fmt.Fprintf(x.client, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"message":%q}`, code, message)
}

// intercepted returns the same sandbox, with all of the binary's requests but
// its watches going through handle.
func (s *sandbox) intercepted(handle func(exchange)) *sandbox {
	s.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	check(s.t, err)
	target, err := url.Parse(config.Host)
	check(s.t, err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.FlushInterval, upstream.ErrorLog = -1, log.New(io.Discard, "", 0)
	upstream.Transport, err = rest.TransportFor(config)
	check(s.t, err)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("watch") == "true" {
			upstream.ServeHTTP(w, r)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			handle(exchange{r, body, w, upstream})
		}
	}))
	s.t.Cleanup(server.Close)

	file, err := clientcmd.LoadFromFile(s.kubeconfig)
	check(s.t, err)
	for _, entry := range file.Clusters {
		entry.Server = server.URL
	}
	path := filepath.Join(s.t.TempDir(), "kubeconfig")
	check(s.t, clientcmd.WriteToFile(*file, path))
	return s.withEnv("KUBECONFIG=" + path)
}

// holding returns the same sandbox, with the requests that match held back.
// Overtake waits for one, acts, and then lets it through.
func (s *sandbox) holding(matches func(exchange) bool) (held *sandbox, overtake func(p *process, act func())) {
	s.t.Helper()
	arrived := make(chan chan struct{})
	held = s.intercepted(func(x exchange) {
		if matches(x) {
			released := make(chan struct{})
			select {
			case arrived <- released:
				<-released
			case <-x.Context().Done():
			}
		}
		x.forward()
	})
	return held, func(p *process, act func()) {
		s.t.Helper()
		select {
		case released := <-arrived:
			defer close(released)
			act()
		case <-p.exited:
			s.t.Fatalf("ended without the request:\n%s", p.wait())
		case <-time.After(patience):
			s.t.Fatalf("no such request:\n%s", p.dump())
		}
	}
}

// admitWith puts a mutating webhook on a core resource in the namespace. Review
// returns a JSON patch, or nothing. Dry runs are refused, to tell when it is live.
func (s *sandbox) admitWith(resource string, review func(*admissionv1.AdmissionRequest) string) {
	s.t.Helper()
	hook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			return
		}
		message.Response = &admissionv1.AdmissionResponse{UID: message.Request.UID, Allowed: true}
		if !*message.Request.DryRun {
			if patch := review(message.Request); patch != "" {
				message.Response.Patch, message.Response.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
			}
		} else {
			message.Response.Allowed, message.Response.Result = false, &metav1.Status{Message: "the webhook is live"}
		}
		_ = json.NewEncoder(w).Encode(message) // the server may have given up
	}))
	s.t.Cleanup(hook.Close)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}))
	check(s.t, err)
	s.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: hook.example.com
    clientConfig: {url: %q, caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [%s], operations: [CREATE, UPDATE]}]
    sideEffects: None
    timeoutSeconds: 30
    admissionReviewVersions: [v1]`, hook.URL, authority, resource))

	eventually(s.t, func() error {
		err := s.cluster.discovery.RESTClient().Post().AbsPath("/api/v1/namespaces", s.ns, resource).Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body([]byte(`{"metadata":{"name":"probe"}}`)).Do(s.t.Context()).Error()
		if err == nil || !strings.Contains(err.Error(), "the webhook is live") {
			return fmt.Errorf("the webhook is not in use: %w", err)
		}
		return nil
	})
}
