package delta

import (
	"fmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// MarkAllocated replaces the values that the server only allocates in a real apply, such as the UID or a clusterIP, with
// [field.Unknown]. The created object is the response to a dry-run create, or the Forecast of a create.
func MarkAllocated(k *kinds.Kind, desired, created Object) Object {
	m := allocationMarker{desired: desired, object: created}
	for _, name := range []string{"uid", "resourceVersion", "creationTimestamp"} {
		m.force(field.Keys("metadata", name))
	}
	status := field.Keys("status")
	if _, declared := k.MergeSchema().Fields["status"]; k.HasStatus {
		m.force(status)
	} else if declared || k.Schema == nil {
		m.mark(status)
	}
	switch k.GVK.GroupKind().String() {
	case "Service":
		m.service()
	case "Job.batch":
		m.job()
	case "PersistentVolumeClaim":
		m.mark(dotted("spec.volumeName"))
	case "Pod":
		m.mark(dotted("spec.nodeName"))
	case "Secret":
		if created["type"] == "kubernetes.io/service-account-token" {
			m.mark(field.Keys("data", "token"), field.Keys("data", "ca.crt"), field.Keys("data", "namespace"))
		}
	}
	return m.object
}

// MarkNewlyAllocated is like [MarkAllocated] for the response to a dry-run update of live. It marks only the values that
// live does not have yet, such as the nodePort of a Service that changes its type.
func MarkNewlyAllocated(k *kinds.Kind, desired, live, updated Object) Object {
	if k.GVK.GroupKind().String() != "Service" {
		return updated
	}
	m := allocationMarker{desired: desired, object: updated}
	m.service()
	known := map[string]bool{}
	field.Leaves(live["spec"], func(_ field.Path, value any) { known[fmt.Sprint(value)] = true })
	field.Leaves(m.object, func(at field.Path, value any) {
		allocated, found := at.Get(updated)
		if list := asList(allocated); len(list) > 0 {
			allocated = list[len(list)-1]
		}
		if value == field.Unknown && found && !known[fmt.Sprint(allocated)] {
			updated = at.With(updated, field.Unknown)
		}
	})
	return updated
}

type allocationMarker struct {
	desired, object Object
}

// mark makes each path unknown unless the desired object sets it.
func (m *allocationMarker) mark(paths ...field.Path) {
	for _, path := range paths {
		if value, _ := path.Get(m.desired); isZero(value) {
			m.force(path)
		}
	}
}

func (m *allocationMarker) force(path field.Path) {
	for i := range path {
		if above, _ := path[:i].Get(m.object); above == field.Unknown {
			return
		}
	}
	m.object = path.With(m.object, field.Unknown)
}

func (m *allocationMarker) service() {
	spec, declared := asObject(m.object["spec"]), asObject(m.desired["spec"])
	if spec["type"] == "ExternalName" {
		return
	}
	if isZero(declared["clusterIP"]) && isZero(declared["clusterIPs"]) {
		m.mark(dotted("spec.clusterIP"), dotted("spec.clusterIPs"))
	} else if len(asList(spec["clusterIPs"])) > max(1, len(asList(declared["clusterIPs"]))) {
		m.force(dotted("spec.clusterIPs").Index(1)) // the other address family
	}
	if needsNodePorts(spec) || spec["type"] == field.Unknown {
		for i := range asList(spec["ports"]) {
			m.mark(dotted("spec.ports").Index(i).Key("nodePort"))
		}
	}
	if needsHealthCheckPort(spec) {
		m.mark(dotted("spec.healthCheckNodePort"))
	}
}

// jobUIDLabels are the labels in which the server gives a Job's Pods its UID. The Job selects by the first.
var jobUIDLabels = []string{"batch.kubernetes.io/controller-uid", "controller-uid"}

// jobUIDPaths returns the fields in which the server writes a new Job's UID.
func jobUIDPaths(job Object) []field.Path {
	if field.At[bool](job, "spec", "manualSelector") {
		return nil
	}
	labels := dotted("spec.template.metadata.labels")
	return []field.Path{dotted("spec.selector.matchLabels").Key(jobUIDLabels[0]), labels.Key(jobUIDLabels[0]), labels.Key(jobUIDLabels[1])}
}

func (m *allocationMarker) job() {
	m.mark(jobUIDPaths(m.desired)...)
	// A Job with no labels of its own gets those of its Pods.
	for _, label := range jobUIDLabels {
		own := dotted("metadata.labels").Key(label)
		if _, copied := own.Get(m.object); copied {
			m.mark(own)
		}
	}
}

// WithUID fills in the fields that the server derives from a new object's UID.
func WithUID(k *kinds.Kind, created Object) Object {
	if k.GVK.GroupKind().String() != "Job.batch" {
		return created
	}
	uid := field.At[any](created, "metadata", "uid")
	for _, path := range jobUIDPaths(created) {
		created = path.With(created, uid)
	}
	return created
}
