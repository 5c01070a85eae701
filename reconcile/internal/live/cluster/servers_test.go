//go:build !noserver

package cluster_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// asAggregated has Widgets look as if they came from an aggregated server: they have
// no CRD, and their storage refuses a create that has a resourceVersion.
func asAggregated(s *harness.Sandbox, next func(cluster.Exchange)) *harness.Sandbox {
	s.Apply(harness.CustomKind("Widget"))
	return s.Intercepted(func(x cluster.Exchange) {
		switch {
		case x.Targets(s.Expand("/customresourcedefinitions/widgets.$NS.example.com")):
			x.RefuseWith(apierrors.NewNotFound(apiextensionsv1.Resource("customresourcedefinitions"), s.Expand("widgets.$NS.example.com")).Status())
		case strings.Contains(x.URL.Path, "/widgets/") && bytes.Contains(x.Payload, []byte(`"resourceVersion":"1"`)):
			x.Refuse(http.StatusUnprocessableEntity, "field must not be set for a Create request")
		default:
			next(x)
		}
	})
}

func TestAnAggregatedKindIsCreatedWithoutAVersion(t *testing.T) {
	t.Parallel()
	s := asAggregated(harness.NewSandbox(t), cluster.Exchange.Forward)
	s.WriteKitGraph(harness.CustomNode("Widget"))
	s.ReconcileOnce(0)
	s.Kit("a", "")
	s.Kit("b", "")
	s.Apply(`{apiVersion: $NS.example.com/v1alpha1, kind: Widget, metadata: {name: b-widget, labels: {applyset.kubernetes.io/part-of: theirs}}, spec: {text: theirs}}`)
	s.Exits(1, "diff", "-f", "graph.yaml").WantStdout(`\+ Widget/a-widget`)
	harness.WantStrings(t, "failures", harness.Gist(s.ReconcileOnce(1), api.EventError, api.EventConflict), "Conflict Widget/b-widget OwnedByOther")
	s.WantField("Widget/a-widget", ".spec.text", "hello")
	s.WantField("Widget/b-widget", ".spec.text", "theirs")
}

func TestAFailureOfOpenAPIIsNotRemembered(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	s := asAggregated(harness.NewSandbox(t), func(x cluster.Exchange) {
		if strings.HasPrefix(x.URL.Path, "/openapi/") && !up.Load() {
			x.Refuse(http.StatusServiceUnavailable, "not now")
		} else {
			x.Forward()
		}
	})
	s.WriteKitGraph(strings.Replace(harness.CustomNode("Widget"), "spec: {text", "spec: {txet", 1))
	p := s.Foreground("reconcile", 0)
	p.AwaitStderr("no schema for Widget")
	up.Store(true)
	p.AwaitEvent(api.EventError, "unknown field spec.txet")
}

func TestAKindWithoutAWatchIsReadAtEachResync(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.Node(`{id: health, externalRef: {apiVersion: v1, kind: ComponentStatus, metadata: {name: etcd-0}}}`),
		harness.PageSaying("${health.conditions[0].type}"))
	s.Kit("a", "")
	p := s.Foreground("reconcile", 1, "--resync=1s")
	p.AwaitStderr("cannot watch ComponentStatus.*--resync")
	s.WantField("ConfigMap/a-page", ".data.text", "Healthy")
	reads := func() int {
		return len(harness.Filter(s.Requests(), func(r cluster.Request) bool { return r.Resource == "componentstatuses" }))
	}
	before := reads()
	harness.Eventually(t, func() error {
		if reads() == before {
			return errors.New("it is not read again")
		}
		return nil
	})
	p.Interrupt().NeverPrinted(`"Error"`)
	s.Exits(0, "diff", "-f", "graph.yaml")
}

func TestANewCRDGetsTimeToReachTheServer(t *testing.T) {
	t.Parallel()
	const lag = 1500 * time.Millisecond
	s := harness.NewSandbox(t)
	s.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	// The document's apply and the first list each meet a server that is behind.
	firstApply, firstList := sync.OnceValue(time.Now), sync.OnceValue(time.Now)
	s.Intercepted(func(x cluster.Exchange) {
		if x.Targets("/notes/a") && time.Since(firstApply()) < lag || x.Targets("/notes") && x.URL.Query().Get("limit") != "1" && time.Since(firstList()) < lag {
			x.Misroute()
		} else {
			x.Forward()
		}
	}).Exits(0, "reconcile", "--once", "-f", "app.yaml").NeverPrinted("Error")
}

// The server is given the schema of a release that had the field, and drops it from what it is sent.
func TestTheClustersSchemaDecidesWhichFieldsABuiltInKindHas(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	old := s.Intercepted(func(x cluster.Exchange) {
		if x.Targets("/openapi/v3/api/v1") {
			_, _ = io.WriteString(x.Client, `{"components": {"schemas": {"io.k8s.api.core.v1.ConfigMap": {"type": "object", "properties": {"relic": {"type": "string"}},
				"x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "ConfigMap"}]}}}}`)
			return
		}
		payload := bytes.Replace(x.Payload, []byte(`,"relic":"old"`), nil, 1)
		x.Body, x.ContentLength = io.NopCloser(bytes.NewReader(payload)), int64(len(payload))
		x.Forward()
	})
	s.Write("app.yaml", harness.Graph("Note", harness.ChildNode("page", "v1", "ConfigMap", "relic: old"))+harness.Instance("Note", "a"))
	s.Exits(2, "diff", "-f", "app.yaml").WantStderr("unknown field relic")
	old.Exits(0, "reconcile", "--once", "-f", "app.yaml")
	old.Exits(0, "diff", "-f", "app.yaml")
}
