// Package fault classifies and words a failed request. It makes none.
package fault

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// IsPermanent reports whether sending the same request again is useless.
func IsPermanent(err error) bool {
	judged := (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) && !apierrors.IsUnexpectedServerError(err)
	return !IsDenial(err) && (judged || apierrors.IsRequestEntityTooLargeError(err) || messageContains(err, untypedPatch, undecodable))
}

// IsDenial reports whether a write was refused for how the cluster stands, which can
// change with no event for us: by a webhook, a policy, a quota, a limit range or an allocator.
func IsDenial(err error) bool {
	return messageContains(err, "denied the request", "denied request", "violates PodSecurity", "exceeded quota", "failed quota", " usage per ", "is already allocated", "range is full")
}

// IsRefusal reports whether the server looked at a write and said no, as
// opposed to failing to answer.
func IsRefusal(err error) bool {
	return IsPermanent(err) || IsDenial(err) || apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) ||
		apierrors.IsNotFound(err) && !IsUnrouted(err)
}

// IsGone reports whether the API server says of that very object that it does not exist.
func IsGone(err error, resource schema.GroupResource, name string) bool {
	if !apierrors.IsNotFound(err) || IsUnrouted(err) || IsNamespaceMissing(err) && resource.String() != "namespaces" {
		return false
	}
	return path.Base(status(err).Details.Name) == name // some servers put the namespace first
}

// IsUnrouted recognises a 404 that is about no object. A gateway sends it, and so does a
// server that lacks the resource or has not heard of its CRD yet, so it proves nothing.
func IsUnrouted(err error) bool {
	details := status(err).Details
	return apierrors.IsNotFound(err) && !IsDenial(err) && (details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err))
}

// ErrUnserved is in an error where discovery has confirmed that there is no such resource.
var ErrUnserved = errors.New("the server does not have the resource")

// A LoginError says that the kubeconfig's credential plugin gave no credentials.
type LoginError struct{ Err error }

func (e LoginError) Error() string {
	return "the login failed: " + strings.TrimPrefix(e.Err.Error(), "getting credentials: ")
}

// IsLoginFailure reports whether a request was not sent for want of credentials.
func IsLoginFailure(err error) bool {
	_, ok := errors.AsType[LoginError](err)
	return ok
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
	return noDryRun.MatchString(status(err).Message)
}

// WhyNotJudged says why the server would not look at a dry run, or is empty. It quotes nothing that was sent.
func WhyNotJudged(err error) string {
	if LacksRight(err) {
		return Describe(err)
	}
	return noDryRun.FindString(status(err).Message)
}

// IsUnreachable reports whether no answer came from the server.
func IsUnreachable(err error) bool {
	_, ok := errors.AsType[*url.Error](err)
	return ok && !IsLoginFailure(err)
}

// IsNamespaceMissing reports whether a write failed for want of its namespace.
func IsNamespaceMissing(err error) bool {
	details := status(err).Details
	return apierrors.IsNotFound(err) && !IsUnrouted(err) && details != nil && details.Kind == "namespaces"
}

// The server answers an apply that does not fit its kind with a 500 that says one of these.
const (
	untypedPatch = "failed to create typed patch object"
	undecodable  = "to proper version: unable to convert unstructured object"
)

var (
	missingRight = regexp.MustCompile(`(?:User "[^"]*" )cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)
	noDryRun     = regexp.MustCompile(`(?:admission webhook "[^"]*" )?does not support dry run`)
	// The server quotes the refused value, which can be a whole pod template.
	quotedStruct   = regexp.MustCompile(`(?s)^Invalid value: (?:[\w.]*\{.*\}|\[.*\]): `)
	decodingPrefix = regexp.MustCompile(untypedPatch + ` \(.*?\): (?:errors:)?|failed to convert new object \(.*?\) ` + undecodable + ` to .*?, Kind=\w+: `)
)

// Describe words an error in one line, without what the caller says anyway.
func Describe(err error) string {
	text := err.Error()
	if login, ok := errors.AsType[LoginError](err); ok {
		text = login.Error()
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		text = "no answer from the API server: " + failure.Err.Error()
	} else if m := missingRight.FindStringSubmatch(text); m != nil {
		text = "forbidden: cannot " + m[1] + " " + strings.TrimSuffix(m[2]+"."+m[3], ".")
		if m[4] != "" {
			text += " in namespace " + m[4]
		}
	} else if causes := invalidFields(err); len(causes) > 0 {
		text = strings.Join(causes, "; ")
	}
	return Shorten(text)
}

// Shorten makes a server's message one line, without its preface about decoding.
func Shorten(message string) string {
	return strings.Join(strings.Fields(decodingPrefix.ReplaceAllString(message, "")), " ")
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
	if !apierrors.IsInvalid(err) || details == nil || apierrors.IsUnexpectedServerError(err) {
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

// messageContains matches the errors that have no reason or cause to go by.
func messageContains(err error, texts ...string) bool {
	message := status(err).Message
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(message, text) })
}
