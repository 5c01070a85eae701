package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const (
	recordedKro       = "v0.9.3"
	handoverRecording = "testdata/handover/kro-" + recordedKro + ".yaml"
)

var record = flag.Bool("record", false, "make TestHandOver write "+handoverRecording)

// record reads what kro has stored, and saves it if the test goes on to pass.
func (h *handover) record() {
	h.wantNoWrites(h.Requests()) // or the recording would not be kro's work alone
	if version := h.Get(handoverShop + "ready").GetLabels()["kro.run/kro-version"]; version != recordedKro {
		h.T.Fatalf("KRO_BIN is kro %s, and the recording is of %s", version, recordedKro)
	}
	server, err := discovery.NewDiscoveryClientForConfigOrDie(h.Cluster.Config).ServerVersion()
	harness.Check(h.T, err)

	text := fmt.Appendf(nil, "# Recorded by TestHandOver from kro %s on Kubernetes %s. DO NOT EDIT.\n", recordedKro, server.GitVersion)
	for _, o := range h.storedObjects() {
		document, err := yaml.Marshal(o.Object)
		harness.Check(h.T, err)
		text = fmt.Appendf(text, "---\n%s", document)
	}
	h.T.Cleanup(func() {
		if !h.T.Failed() {
			harness.Check(h.T, os.WriteFile(handoverRecording, text, 0o600))
		}
	})
}

// storedObjects lists each object after those whose UID it holds. For the
// instances, that is the order of their keys: a Shop owns a Topic.
func (h *handover) storedObjects() (objects []*harness.Object) {
	for _, kind := range []string{"ResourceGraphDefinition", "GraphRevision"} {
		for _, o := range h.Cluster.ListObjects(h.T, h.Ref(kind), metav1.ListOptions{}) {
			objects = append(objects, &o)
		}
	}
	snapshot := h.Snapshot(h.subject)
	for _, group := range []map[string]*harness.Object{snapshot.CRDs, snapshot.Instances, snapshot.Children} {
		for _, key := range slices.Sorted(maps.Keys(group)) {
			objects = append(objects, group[key])
		}
	}
	return objects
}
