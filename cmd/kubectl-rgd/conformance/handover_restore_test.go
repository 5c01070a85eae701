package conformance

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// restore stores recorded objects, and requires that the cluster then holds them.
// The server chooses new UIDs, so what derives from a UID is mapped to match.
func (h *handover) restore(recorded []*harness.Object) {
	var oldNew []string
	mapped := func(o *harness.Object) *harness.Object {
		return restorable(harness.ParseObjects(h.T, strings.NewReplacer(oldNew...).Replace(harness.JSON(o.Object)))[0])
	}
	for _, o := range recorded {
		was, is := o.GetUID(), h.store(mapped(o)).GetUID()
		oldNew = append(oldNew, string(was), string(is), seededPassword(was), seededPassword(is))
	}
	for _, o := range recorded {
		h.wantStored(mapped(o))
	}
	if h.T.Failed() {
		h.T.FailNow()
	}
}

// restorable returns a copy without what the server decides for itself.
func restorable(o *harness.Object) *harness.Object {
	o = o.DeepCopy()
	for _, name := range []string{"uid", "resourceVersion", "creationTimestamp"} {
		unstructured.RemoveNestedField(o.Object, "metadata", name)
	}
	if o.GetKind() == "CustomResourceDefinition" {
		delete(o.Object, "status")
	}
	return o
}

// seededPassword is the stored form of the password that the graph gives the Shop
// with that UID. It is not the plugin's code, so that the two cannot go wrong together.
func seededPassword(uid types.UID) string {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyz"
	sum := sha256.Sum256([]byte(uid))
	password := make([]byte, 8)
	for i := range password {
		password[i] = alphabet[binary.BigEndian.Uint32(sum[4*i:])%uint32(len(alphabet))]
	}
	return base64.StdEncoding.EncodeToString(password)
}

// store sets managedFields last and alone, as any other change would be added to them.
func (h *handover) store(o *harness.Object) *harness.Object {
	unmanaged := o.DeepCopy()
	unmanaged.SetManagedFields(nil)
	h.Cluster.ApplyObject(h.T, "", unmanaged)

	set := func(path string, value any, subresources ...string) *harness.Object {
		patch := fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, path, harness.JSON(value))
		return h.Cluster.PatchObject(h.T, refOf(o), patch, subresources...)
	}
	if status, ok := o.Object["status"]; ok {
		set("/status", status, "status")
	}
	return set("/metadata/managedFields", o.GetManagedFields())
}

// wantStored requires exactly the same metadata, managedFields included. Elsewhere
// it allows further fields, as a newer Kubernetes may have more defaults.
func (h *handover) wantStored(want *harness.Object) {
	h.T.Helper()
	got := restorable(h.Get(nameOf(want)))
	if !equality.Semantic.DeepEqual(want.Object["metadata"], got.Object["metadata"]) || !equality.Semantic.DeepDerivative(want.Object, got.Object) {
		h.T.Errorf("%s is not as recorded:\n%s", nameOf(want), udiff.Unified("recorded", "stored", indented(h.T, want.Object), indented(h.T, got.Object)))
	}
}

func refOf(o *harness.Object) api.ObjectRef {
	return api.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// nameOf is the name by which a sandbox knows the object.
func nameOf(o *harness.Object) string {
	return o.GetAPIVersion() + " " + harness.KeyOf(refOf(o))
}
