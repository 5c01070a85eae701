package object

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// The status fields in which kro records revisions if it pins them: the revision of the last pass, and the revision that is asked for.
const (
	RevisionField       = "graphRevision"
	TargetRevisionField = "targetGraphRevision"
)

// RevisionFields holds [RevisionField] and [TargetRevisionField].
var RevisionFields = []string{RevisionField, TargetRevisionField}

// RecordedRevision returns the revision of an instance's last pass, or 0 if its status records none.
func RecordedRevision(instance *unstructured.Unstructured) int64 {
	return field.At[int64](Unwrap(instance), "status", RevisionField)
}

// A Pin is what an instance's revision annotation asks for. The zero value means that there is no annotation.
type Pin struct {
	// Latest follows the newest revision. Otherwise Number names one.
	Latest bool
	Number int64
}

// PinOf reads an instance's revision annotation. The instance may be nil.
func PinOf(instance *unstructured.Unstructured) (Pin, error) {
	value, _ := applyset.Annotation(instance, applyset.AnnotationRevision)
	if value == "" || value == "latest" {
		return Pin{Latest: value != ""}, nil
	}
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil || number < 1 {
		return Pin{}, fmt.Errorf("the annotation %s must be a revision's number or \"latest\", not %q", applyset.AnnotationRevision, value)
	}
	return Pin{Number: number}, nil
}

// Pinned returns a copy of an instance that is pinned to a revision.
func Pinned(instance *unstructured.Unstructured, revision int64) *unstructured.Unstructured {
	return Wrap(MetadataPath("annotations", applyset.AnnotationRevision).With(instance.Object, strconv.FormatInt(revision, 10)))
}
