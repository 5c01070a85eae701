// Package fault classifies and describes the errors of API requests. It sends no requests itself.
package fault

import (
	"context"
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

// IsDenial reports whether a webhook, a policy, a quota, a LimitRange or an IP or port allocator denied a write. Such a denial
// depends on cluster state that can change without any event that we watch.
func IsDenial(err error) bool {
	return messageContains(err, "denied the request", "denied request", "violates PodSecurity", "exceeded quota", "failed quota", " usage per ", "is already allocated", "range is full")
}

// IsRefusal reports whether the API server evaluated a write and rejected it, as opposed to failing to answer.
func IsRefusal(err error) bool {
	return IsPermanent(err) || IsDenial(err) || apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) ||
		apierrors.IsNotFound(err) && !IsUnrouted(err)
}

// IsGone reports whether err is the API server's own confirmation that the named object does not exist.
func IsGone(err error, resource schema.GroupResource, name string) bool {
	if !apierrors.IsNotFound(err) || IsUnrouted(err) || IsNamespaceMissing(err) && resource.String() != "namespaces" {
		return false
	}
	return path.Base(status(err).Details.Name) == name // some servers put the namespace first
}

// IsUnrouted reports whether err is a 404 that names no object, and so proves nothing about the object. It comes from a gateway, or
// from an API server that lacks the resource or has not seen its CRD yet.
func IsUnrouted(err error) bool {
	details := status(err).Details
	return apierrors.IsNotFound(err) && !IsDenial(err) && (details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err))
}

// ErrUnserved is wrapped by an error when discovery has confirmed that the server has no such resource.
var ErrUnserved = errors.New("the server does not have the resource")

// A LoginError means that the kubeconfig's credential plugin returned no credentials.
type LoginError struct{ Err error }

func (e LoginError) Error() string {
	return "the login failed: " + strings.TrimPrefix(e.Err.Error(), "getting credentials: ")
}

// IsLoginFailure reports whether a request was not sent because the credential plugin failed.
func IsLoginFailure(err error) bool {
	_, ok := errors.AsType[LoginError](err)
	return ok
}

// LacksRight reports whether err is a 403 for a missing RBAC permission, as opposed to a 403 from admission.
func LacksRight(err error) bool {
	return apierrors.IsForbidden(err) && missingRight.MatchString(err.Error())
}

// LacksRightToCreate reports whether the missing permission is "create". An apply to an existing object may still be allowed.
func LacksRightToCreate(err error) bool {
	return LacksRight(err) && missingRight.FindStringSubmatch(err.Error())[1] == "create"
}

// IsDryRunUnsupported reports whether a webhook with side effects refused a dry run.
func IsDryRunUnsupported(err error) bool {
	return noDryRun.MatchString(status(err).Message)
}

// WhyNotJudged returns why the API server would not evaluate a dry run, or "" if it did. It never quotes the request.
func WhyNotJudged(err error) string {
	if LacksRight(err) {
		return Describe(err)
	}
	if apierrors.IsForbidden(err) && messageContains(err, "attempting to grant RBAC permissions not currently held") {
		return "forbidden: granting permissions that the user does not have needs the verb escalate or bind"
	}
	return noDryRun.FindString(status(err).Message)
}

// IsUnreachable reports whether no answer came from the server.
func IsUnreachable(err error) bool {
	_, ok := errors.AsType[*url.Error](err)
	return ok && !IsLoginFailure(err)
}

// IsNamespaceMissing reports whether a write failed because its namespace does not exist.
func IsNamespaceMissing(err error) bool {
	details := status(err).Details
	return apierrors.IsNotFound(err) && !IsUnrouted(err) && details != nil && details.Kind == "namespaces"
}

// The API server answers an apply that does not match the kind's schema with a 500 that contains one of these texts.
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

// Describe formats an error as one line, without the URL, user or object name that the API server repeats in it.
func Describe(err error) string {
	text := err.Error()
	if login, ok := errors.AsType[LoginError](err); ok {
		text = login.Error()
	} else if _, isExplained := errors.AsType[explained](err); !isExplained && errors.Is(err, context.Canceled) {
		text = "the command ended before the API server answered"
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

// Shorten reduces an API server message to one line, and removes its prefix about decoding the request.
func Shorten(message string) string {
	return strings.Join(strings.Fields(decodingPrefix.ReplaceAllString(message, "")), " ")
}

// Explained returns an error whose text is message, and which wraps cause for [errors.Is] and [errors.As].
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

// messageContains matches errors by their text, for those that have no distinct reason or cause.
func messageContains(err error, texts ...string) bool {
	message := status(err).Message
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(message, text) })
}
