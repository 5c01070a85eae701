package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// These tests resolve configurations and connect to nothing.
const twoContexts = `
clusters: [{name: one, cluster: {server: "https://one.invalid"}}]
contexts:
- {name: good, context: {cluster: one, namespace: shop}}
- {name: dangling, context: {cluster: two}}
`

func appWith(t *testing.T, flags string) *app {
	t.Helper()
	a := newApp(genericiooptions.NewTestIOStreamsDiscard())
	if err := a.command().ParseFlags(strings.Fields(flags)); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestServerIsNeverGuessed(t *testing.T) {
	for _, c := range []struct{ kubeconfig, flags, want string }{
		{"", "", "no kubeconfig"},
		{"", "--server=https://flag.invalid", "https://flag.invalid"},
		{twoContexts, "", "no current context"},
		{twoContexts, "--context=good", "https://one.invalid"},
		{twoContexts, "--cluster=one", "https://one.invalid"},
		{twoContexts, "--context=bad", `context "bad" does not exist`},
		{twoContexts + "current-context: good", "", "https://one.invalid"},
		{twoContexts + "current-context: dangling", "", `no server for cluster "two"`},
	} {
		useKubeconfig(t, c.kubeconfig)
		var got string
		if config, err := appWith(t, c.flags).restConfig(0); err != nil {
			got = err.Error()
		} else {
			got = config.Host
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.flags, got, c.want)
		}
	}
}

func TestFlagsAddToTheInClusterConfiguration(t *testing.T) {
	useKubeconfig(t, "")
	ca := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(ca, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	pod := func() (*rest.Config, error) {
		return &rest.Config{Host: "https://pod.invalid", BearerTokenFile: "token", TLSClientConfig: rest.TLSClientConfig{CAFile: ca}}, nil
	}
	config, err := resolveConfig(appWith(t, "--request-timeout=2s --as=viewer").kube, pod)
	if err != nil {
		t.Fatal(err)
	}
	if config.Host != "https://pod.invalid" || config.BearerTokenFile != "token" || config.CAFile != ca ||
		config.Timeout != 2*time.Second || config.Impersonate.UserName != "viewer" {
		t.Errorf("got %v", config)
	}
	if _, err := resolveConfig(appWith(t, "--context=elsewhere").kube, pod); err == nil {
		t.Error("a context that does not exist led to the Pod's own cluster")
	}
}

func TestClientSettings(t *testing.T) {
	useKubeconfig(t, twoContexts+"current-context: good")
	streams, _, _, stderr := genericiooptions.NewTestIOStreams()
	for qps, want := range map[float32]rest.Config{0: {QPS: -1}, 0.5: {QPS: 0.5, Burst: 1}} {
		stderr.Reset()
		a := newApp(streams)
		a.command()
		config, err := a.restConfig(qps)
		if err != nil {
			t.Fatal(err)
		}
		if config.QPS != want.QPS || config.Burst != want.Burst || config.UserAgent != "kubectl-rgd/"+buildVersion() {
			t.Errorf("--qps=%v: got %v", qps, config)
		}
		for range 2 {
			config.WarningHandler.HandleWarningHeader(299, "", "old\x1b")
		}
		if got := stderr.String(); got != "warning: old\\x1b\n" {
			t.Errorf("got %q", got)
		}
	}
}

func TestARequestTimeoutOfZeroMeansNone(t *testing.T) {
	useKubeconfig(t, twoContexts+"current-context: good")
	for flag, want := range map[string]time.Duration{"--context=good": 0, "--request-timeout=3s": 3 * time.Second, "--request-timeout=0": noTimeout} {
		if config, err := appWith(t, flag).restConfig(0); err != nil || config.Timeout != want {
			t.Errorf("%s: got %v and %v, want a timeout of %v", flag, config, err, want)
		}
	}
}

func TestLogShowsBodiesOnlyWithSecrets(t *testing.T) {
	t.Cleanup(klog.CaptureState().Restore)
	for _, showSecrets := range []bool{false, true} {
		if err := appWith(t, "-v=9").setUpLog(showSecrets); err != nil {
			t.Fatal(err)
		}
		if !klog.V(6).Enabled() || klog.V(8).Enabled() != showSecrets {
			t.Errorf("--show-secrets=%t: requests logged: %t, bodies: %t", showSecrets, klog.V(6).Enabled(), klog.V(8).Enabled())
		}
	}
}
