//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// loginPlugin gives a token that has expired, so that every request asks again. It
// fails while the file expired exists, and adds a line to that each time.
const loginPlugin = `
if [ -e expired ]; then echo >>expired; exit 1; fi
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
  "status": {"token": "%s", "expirationTimestamp": "2000-01-01T00:00:00Z"}}' "$(cat token)"`

func TestAFailingLoginIsNamedAndBacksOff(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t).Binary()
	s.Kit("a", "")
	s.Kubectl("create", "serviceaccount", "robot")
	s.Write("token", strings.TrimSpace(s.Kubectl("create", "token", "robot")))
	s.As(s.Expand("system:serviceaccount:$NS:robot")).Grant("ClusterRole", `[{apiGroups: ["", apiextensions.k8s.io, $NS.example.com], resources: ["*"], verbs: ["*"]}]`)
	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	harness.Check(t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{"-c", loginPlugin}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	}
	harness.Check(t, clientcmd.WriteToFile(*config, filepath.Join(s.Dir, "kubeconfig")))
	p := s.Foreground("reconcile", 1, "--kubeconfig=kubeconfig")

	runs := s.Write("expired", "")
	s.Patch("ConfigMap/a-base", `data: {text: scribble}`)
	p.AwaitEvent(api.EventError, "LoginFailed", "the login failed")
	p.AwaitEvent(api.EventRequeue, "retry 3 ")
	p.Signal(syscall.SIGTERM)
	p.Wait().WantCode(0).NeverPrinted("API server")
	lines, err := os.ReadFile(runs)
	harness.Check(t, err)
	if len(lines) > 3 {
		t.Errorf("the plugin ran %d times", len(lines))
	}
	s.Refuses("the login failed", "diff", "-f", "graph.yaml", "--kubeconfig=kubeconfig")
}

func TestCredentialsThatLapseAreRetriedAndThenEndTheRun(t *testing.T) {
	t.Parallel()
	var lapsed atomic.Bool
	s := harness.NewSandbox(t).Intercepted(func(x cluster.Exchange) {
		if lapsed.Load() {
			x.Refuse(http.StatusUnauthorized, "Unauthorized")
		} else {
			x.Forward()
		}
	})
	s.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	p := s.Start("reconcile", "-f", "app.yaml", "-o", "json")
	p.AwaitEvent(api.EventReady)

	lapsed.Store(true)
	s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	p.AwaitEvent(api.EventError, "Unauthorized.*will retry")
	lapsed.Store(false)
	p.AwaitEvent(api.EventRepair)

	lapsed.Store(true)
	s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	p.Wait().WantCode(2).WantStderr("refused the credentials")
}
