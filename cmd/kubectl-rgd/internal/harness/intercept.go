package harness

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

// An Exchange is a request of the binary's on its way to the API server.
type Exchange struct {
	*http.Request
	Payload  []byte
	Client   http.ResponseWriter
	upstream http.Handler
}

// IsWrite reports whether the request is anything but a GET.
func (x Exchange) IsWrite() bool { return x.Method != http.MethodGet }

// Targets reports whether the request's path ends in suffix.
func (x Exchange) Targets(suffix string) bool { return strings.HasSuffix(x.URL.Path, suffix) }

// Forward lets the server answer.
func (x Exchange) Forward() { x.Serve()() }

// Serve lets the server act, and returns the means to pass on its answer.
func (x Exchange) Serve() (answer func()) {
	reply := httptest.NewRecorder()
	x.upstream.ServeHTTP(reply, x.Request)
	return func() {
		maps.Copy(x.Client.Header(), reply.Header())
		x.Client.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(x.Client) // the binary may be gone
	}
}

// Refuse answers in the server's place.
func (x Exchange) Refuse(code int, message string) {
	x.Client.Header().Set("Content-Type", "application/json")
	x.Client.WriteHeader(code)
	_, _ = fmt.Fprintf(x.Client, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"message":%q}`, code, message)
}

// Intercepted returns the same sandbox, with all of the binary's requests but
// its watches going through handle.
func (s *Sandbox) Intercepted(handle func(Exchange)) *Sandbox {
	s.T.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	Check(s.T, err)
	target, err := url.Parse(config.Host)
	Check(s.T, err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.FlushInterval, upstream.ErrorLog = -1, log.New(io.Discard, "", 0)
	upstream.Transport, err = rest.TransportFor(config)
	Check(s.T, err)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("watch") == "true" {
			upstream.ServeHTTP(w, r)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			handle(Exchange{r, body, w, upstream})
		}
	}))
	s.T.Cleanup(server.Close)

	file, err := clientcmd.LoadFromFile(s.kubeconfig)
	Check(s.T, err)
	for _, entry := range file.Clusters {
		entry.Server = server.URL
	}
	path := filepath.Join(s.T.TempDir(), "kubeconfig")
	Check(s.T, clientcmd.WriteToFile(*file, path))
	return s.WithEnv("KUBECONFIG=" + path)
}

// Holding returns the same sandbox, with the requests that match held back.
// Overtake waits for one, acts, and then lets it through.
func (s *Sandbox) Holding(matches func(Exchange) bool) (held *Sandbox, overtake func(p *Process, act func())) {
	s.T.Helper()
	arrived := make(chan chan struct{})
	held = s.Intercepted(func(x Exchange) {
		if matches(x) {
			released := make(chan struct{})
			select {
			case arrived <- released:
				<-released
			case <-x.Context().Done():
			}
		}
		x.Forward()
	})
	return held, func(p *Process, act func()) {
		s.T.Helper()
		select {
		case released := <-arrived:
			defer close(released)
			act()
		case <-p.Exited:
			s.T.Fatalf("ended without the request:\n%s", p.Wait())
		case <-time.After(patience):
			s.T.Fatalf("no such request:\n%s", p.dump())
		}
	}
}

// AdmitWith puts a mutating webhook on a core resource in the namespace. Review
// returns a JSON patch, or nothing. Dry runs are refused, to tell when it is live.
func (s *Sandbox) AdmitWith(resource string, review func(*admissionv1.AdmissionRequest) string) {
	s.T.Helper()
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
	s.T.Cleanup(hook.Close)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}))
	Check(s.T, err)
	s.Apply(fmt.Sprintf(`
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

	Eventually(s.T, func() error {
		err := s.Cluster.discovery.RESTClient().Post().AbsPath("/api/v1/namespaces", s.NS, resource).Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body([]byte(`{"metadata":{"name":"probe"}}`)).Do(s.T.Context()).Error()
		if err == nil || !strings.Contains(err.Error(), "the webhook is live") {
			return fmt.Errorf("the webhook is not in use: %w", err)
		}
		return nil
	})
}
