package definition

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// pinned says which revision an instance runs, where kro pins revisions. Elsewhere it is zero.
type pinned struct {
	// newest is the graph that the revision was chosen from.
	newest *Compiled
	// number is 0 if it is unknown, or if the instance's annotation is malformed.
	number int64
	// isEarlier is set unless the instance runs the newest revision.
	isEarlier bool
	// unavailable says why kro cannot run the revision, or is empty.
	unavailable string
}

// Newest returns the graph at its newest revision, which is the one that the CRD follows.
func (rgd *Compiled) Newest() *Compiled { return cmp.Or(rgd.pinned.newest, rgd) }

// Promoted returns the graph at its newest revision, for use on an instance whatever that is pinned to. If the
// graph is from a file and the instance runs an earlier revision, the result is a draft.
func (rgd *Compiled) Promoted() *Compiled {
	promoted, d := *rgd.Newest(), *rgd.Newest().Definition
	d.Differs = d.Differs || d.FromFile && rgd.IsBehind()
	promoted.promoted, promoted.Definition = true, &d
	return &promoted
}

// RevisionFor returns the graph at the revision that an instance runs. The result has no graph if that revision cannot be used.
func (rgd *Compiled) RevisionFor(instance *unstructured.Unstructured) *Compiled {
	newest := rgd.Newest()
	if newest.revisions == nil || newest.promoted || !newest.pinsRevisionOf(instance) {
		return newest
	}
	r, running := newest.revisions, *newest
	pin, malformed := object.PinOf(instance)
	if pin == (object.Pin{}) && newest.Definition.Header.Manual {
		pin.Number = object.RecordedRevision(instance)
	}
	running.pinned = pinned{newest: newest, number: cmp.Or(pin.Number, r.newest)}
	if malformed == nil && running.pinned.number == r.newest {
		return &running
	}

	running.pinned.isEarlier, running.Graph, running.compilation = true, nil, compilation{}
	subject := describeRevision(newest.Definition, pin.Number)
	switch earlier, isKept := r.earlier[pin.Number]; {
	case malformed != nil:
		running.pinned.number, running.pinned.unavailable = 0, malformed.Error()
	case !r.areListed:
		running.unsupported = "the instance is pinned to " + subject + ", which cannot be read"
	case !isKept:
		running.pinned.unavailable = "it is pinned to " + subject + ", which does not exist"
	case earlier.inputs.Definition.failed:
		running.pinned.unavailable = "it is pinned to " + subject + ", which kro could not compile"
	case earlier.result == nil:
		running.compilation = newest.compilation
	default:
		then := earlier.result.get()
		running.Definition, running.compilation, running.Graph = earlier.inputs.Definition, then.compilation, cmp.Or(then.graphByVersion[running.KroVersion], then.Graph)
		running.CRDState = running.CRDState.using(running.Definition.Header.Uses)
	}
	return &running
}

// pinsRevisionOf reports whether kro pins revisions, going by its CRD or, failing that, by an instance.
func (rgd *Compiled) pinsRevisionOf(instance *unstructured.Unstructured) bool {
	status, _ := instance.Object["status"].(map[string]any)
	if state := rgd.CRDState; state.CRD != nil {
		return state.recordsRevisions
	} else if status == nil { // without its first status, the instance does not show that kro ignores the annotation
		annotation, _ := applyset.Annotation(instance, applyset.AnnotationRevision)
		return annotation != "" && state.Served && (rgd.Definition.InCluster() || rgd.Definition.StoredUnknown)
	}
	return slices.ContainsFunc(object.RevisionFields, func(name string) bool { return status[name] != nil }) && !rgd.Definition.Stored().DeclaresRevisionField()
}

// PinnedRevision returns the number of the revision that [Compiled.RevisionFor] chose, or 0 if kro does not pin revisions.
func (rgd *Compiled) PinnedRevision() int64 { return rgd.pinned.number }

// IsBehind reports whether [Compiled.RevisionFor] chose anything but the newest revision.
func (rgd *Compiled) IsBehind() bool { return rgd.pinned.isEarlier }

// IssuesRevision reports whether the definition is an edit for which kro would issue a new revision.
func (rgd *Compiled) IssuesRevision() bool { return rgd.revisions != nil && !rgd.revisions.isIssued }

// IsMoving reports whether an instance's last pass ran another revision than the one that [Compiled.RevisionFor] chose.
func (rgd *Compiled) IsMoving(instance *unstructured.Unstructured) bool {
	recorded := object.RecordedRevision(instance)
	return rgd.isIssuedRevision() && recorded != 0 && recorded != rgd.pinned.number
}

func (rgd *Compiled) isIssuedRevision() bool {
	return rgd.PinnedRevision() > 0 && (rgd.IsBehind() || rgd.revisions.isIssued && !rgd.IsDraft())
}

// WhyRevisionUnavailable says why kro cannot run the revision that [Compiled.RevisionFor] chose, or returns "".
func (rgd *Compiled) WhyRevisionUnavailable() string { return rgd.pinned.unavailable }

// WithRevisions returns a status for an instance with kro's revision fields. It keeps the stored
// values unless the graph is an issued revision: without them, kro would move the instance to the newest.
func (rgd *Compiled) WithRevisions(instance *unstructured.Unstructured, status map[string]any) map[string]any {
	if rgd.Definition.Stored().DeclaresRevisionField() {
		return status
	}
	status = withRevisionsOf(instance, status)
	switch {
	case rgd.WhyRevisionUnavailable() != "" && rgd.pinned.number == 0:
		delete(status, object.TargetRevisionField)
	case rgd.isIssuedRevision() && rgd.Graph == nil:
		status[object.TargetRevisionField] = rgd.pinned.number
	case rgd.isIssuedRevision():
		status[object.RevisionField], status[object.TargetRevisionField] = rgd.pinned.number, rgd.pinned.number
	}
	return status
}

// WithoutRevisions returns a status without kro's revision fields, which never count as a change. The status may be nil.
func (rgd *Compiled) WithoutRevisions(status map[string]any) map[string]any {
	if rgd.Definition.DeclaresRevisionField() || rgd.Definition.Stored().DeclaresRevisionField() {
		return status
	}
	status = maps.Clone(status)
	maps.DeleteFunc(status, func(name string, _ any) bool { return slices.Contains(object.RevisionFields, name) })
	return status
}

// withRevisionsOf returns a copy of a status with the revision fields that an instance has.
func withRevisionsOf(instance *unstructured.Unstructured, status map[string]any) map[string]any {
	status = maps.Clone(status)
	for _, name := range object.RevisionFields {
		if stored, found := object.StatusPath.Key(name).Get(instance.Object); found {
			status[name] = stored
		}
	}
	return status
}
