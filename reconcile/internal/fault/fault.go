// Package fault classifies and words a failed request. It makes none.
package fault

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsPermanent reports whether sending the same request again is useless.
func IsPermanent(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		says(err, untypedPatch)
}

// IsRefusal reports whether the server looked at a write and said no, as
// opposed to failing to answer.
func IsRefusal(err error) bool {
	return IsPermanent(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) ||
		apierrors.IsMethodNotSupported(err) || says(err, "denied the request")
}

// LacksRight tells a missing right from admission's 403.
func LacksRight(err error) bool {
	return apierrors.IsForbidden(err) && missingRight.MatchString(err.Error())
}

// LacksRightToCreate reports whether the missing right is that to create. An
// apply to an object that exists may then still be allowed.
func LacksRightToCreate(err error) bool {
	return LacksRight(err) && missingRight.FindStringSubmatch(err.Error())[1] == "create"
}

// IsDryRunUnsupported reports whether a webhook with side effects refused a dry run.
func IsDryRunUnsupported(err error) bool {
	return says(err, "does not support dry run")
}

// IsUnreachable reports whether no answer came from the server.
func IsUnreachable(err error) bool {
	_, ok := errors.AsType[*url.Error](err)
	return ok
}

// IsNamespaceMissing reports whether a write failed for want of its namespace.
func IsNamespaceMissing(err error) bool {
	details := status(err).Details
	return apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces"
}

const untypedPatch = "failed to create typed patch object"

var (
	missingRight = regexp.MustCompile(`(?:User "[^"]*" )cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)
	// The server quotes the refused value, which can be a whole pod template.
	quotedStruct = regexp.MustCompile(`(?s)^Invalid value: (?:[\w.]*\{.*\}|\[.*\]): `)
	patchPreface = regexp.MustCompile(untypedPatch + ` \(.*?\): (?:errors:)?`)
)

// Describe words an error in one line, without what the caller says anyway.
func Describe(err error) string {
	text := err.Error()
	if failure, ok := errors.AsType[*url.Error](err); ok {
		text = "no answer from the API server: " + failure.Err.Error()
	} else if m := missingRight.FindStringSubmatch(text); m != nil {
		text = "forbidden: cannot " + m[1] + " " + strings.TrimSuffix(m[2]+"."+m[3], ".")
		if m[4] != "" {
			text += " in namespace " + m[4]
		}
	} else if causes := invalidFields(err); len(causes) > 0 {
		text = strings.Join(causes, "; ")
	}
	return strings.Join(strings.Fields(patchPreface.ReplaceAllString(text, "")), " ")
}

// Explained returns an error that reads as message, and keeps its cause for
// [errors.Is] and [errors.As].
func Explained(message string, cause error) error {
	return explained{message, cause}
}

type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }
func (e explained) Unwrap() error { return e.cause }

func invalidFields(err error) []string {
	details := status(err).Details
	if !apierrors.IsInvalid(err) || details == nil {
		return nil
	}
	var causes []string
	for _, cause := range details.Causes {
		text := quotedStruct.ReplaceAllString(cause.Message, "")
		switch {
		case cause.Field == "" || cause.Field == "<nil>":
		case strings.HasSuffix(text, "field is immutable"):
			text = cause.Field + " is immutable"
		default:
			text = cause.Field + ": " + text
		}
		causes = append(causes, text)
	}
	return slices.Compact(causes)
}

func status(err error) metav1.Status {
	if failure, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return failure.ErrStatus
	}
	return metav1.Status{}
}

// says matches the errors that have no reason or cause to go by.
func says(err error, text string) bool {
	return strings.Contains(status(err).Message, text)
}
