package fault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var classes = map[string]func(error) bool{
	"permanent": IsPermanent, "refusal": IsRefusal, "right": LacksRight, "create": LacksRightToCreate,
	"dry-run": IsDryRunUnsupported, "unreachable": IsUnreachable, "namespace": IsNamespaceMissing,
	"denial": IsDenial, "unrouted": IsUnrouted, "login": IsLoginFailure,
	"gone": func(err error) bool {
		return IsGone(err, schema.GroupResource{Group: "apps", Resource: "deployments"}, "web")
	},
}

func classify(err error) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(classes)), func(name string) bool { return !classes[name](err) }), " ")
}

func TestClassifyAndDescribe(t *testing.T) {
	deployments := schema.GroupResource{Group: "apps", Resource: "deployments"}
	forbidden := func(why string) error { return apierrors.NewForbidden(deployments, "web", errors.New(why)) }
	invalid := func(errs ...*field.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{Group: "apps", Kind: "Deployment"}, "web", errs)
	}
	bare := func(code int32, message string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
	}
	// This is what client-go makes of an answer that is no Status.
	plain := func(code int) error {
		return apierrors.NewGenericServerResponse(code, "GET", deployments, "web", "a gateway's page", 0, true)
	}
	replicas := field.Invalid(field.NewPath("spec", "replicas"), -1, "must not be negative")
	for _, c := range []struct {
		err           error
		text, classes string
	}{
		{errors.New("two\n  lines"), "two lines", ""},
		{
			&url.Error{Op: "Get", URL: "https://cluster.example", Err: errors.New("connection refused")},
			"no answer from the API server: connection refused", "unreachable",
		},
		{
			forbidden(`User "u" cannot patch resource "deployments" in API group "apps" in the namespace "shop"`),
			"forbidden: cannot patch deployments.apps in namespace shop", "refusal right",
		},
		{
			forbidden(`User "u" cannot create resource "namespaces" in API group "" at the cluster scope`),
			"forbidden: cannot create namespaces", "create refusal right",
		},
		{forbidden("cannot create past the quota"), `deployments.apps "web" is forbidden: cannot create past the quota`, "refusal"},
		{apierrors.NewUnauthorized("Unauthorized"), "Unauthorized", ""},
		{apierrors.NewNotFound(deployments, "web"), `deployments.apps "web" not found`, "gone refusal"},
		{apierrors.NewNotFound(deployments, "db"), `deployments.apps "db" not found`, "refusal"},
		{apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "web"), `namespaces "web" not found`, "namespace refusal"},
		{plain(404), "the server could not find the requested resource (get deployments.apps web)", "unrouted"},
		{bare(404, "no route"), "no route", "unrouted"},
		{plain(400), "the server rejected our request for an unknown reason (get deployments.apps web)", ""},
		{
			&url.Error{Op: "Get", URL: "https://cluster.example", Err: LoginError{errors.New("getting credentials: exec: exit code 1")}},
			"the login failed: exec: exit code 1", "login",
		},
		{
			bare(500, "failed to convert new object (shop/web; /v1, Kind=Pod) to proper version: unable to convert unstructured object to /v1, Kind=Pod: quantities must match"),
			"quantities must match", "permanent refusal",
		},
		{forbidden(`violates PodSecurity "baseline:latest"`), `deployments.apps "web" is forbidden: violates PodSecurity "baseline:latest"`, "denial refusal"},
		{forbidden("maximum cpu usage per Pod is 1"), `deployments.apps "web" is forbidden: maximum cpu usage per Pod is 1`, "denial refusal"},
		{forbidden("exceeded quota: pods"), `deployments.apps "web" is forbidden: exceeded quota: pods`, "denial refusal"},
		{invalid(field.Invalid(field.NewPath("nodePort"), 30001, "provided port is already allocated")), "nodePort: Invalid value: 30001: provided port is already allocated", "denial refusal"},
		{bare(422, "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"), "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", "denial refusal"},
		{bare(400, `admission webhook "w" denied the request: no`), `admission webhook "w" denied the request: no`, "denial refusal"},
		{apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "shop"), `namespaces "shop" not found`, "namespace refusal"},
		{apierrors.NewMethodNotSupported(deployments, "patch"), `patch is not supported on resources of kind "deployments.apps"`, "refusal"},
		{apierrors.NewRequestEntityTooLargeError("limit is 3"), "Request entity too large: limit is 3", "permanent refusal"},
		{invalid(replicas, replicas), "spec.replicas: Invalid value: -1: must not be negative", "permanent refusal"},
		{
			invalid(field.Invalid(field.NewPath("spec", "selector"), map[string]string{"app": "a"}, "field is immutable"), field.Required(nil, "")),
			"spec.selector is immutable; Required value", "permanent refusal",
		},
		{
			bare(500, "failed to create typed patch object (shop/web; apps/v1, Kind=Deployment): .spec.colour: field not declared in schema"),
			".spec.colour: field not declared in schema", "permanent refusal",
		},
		{bare(500, `admission webhook "w" denied the request: no`), `admission webhook "w" denied the request: no`, "denial refusal"},
		{bare(400, `admission webhook "w" does not support dry run`), `admission webhook "w" does not support dry run`, "dry-run permanent refusal"},
		{bare(409, "the object has been modified"), "the object has been modified", ""},
		{bare(503, "unavailable"), "unavailable", ""},
		{context.Canceled, "the command ended before the API server answered", ""},
	} {
		if got := Describe(c.err); got != c.text {
			t.Errorf("got %q, want %q", got, c.text)
		}
		for _, err := range []error{c.err, fmt.Errorf("wrapped: %w", c.err)} {
			if got := classify(err); got != c.classes {
				t.Errorf("%v is %q, want %q", err, got, c.classes)
			}
		}
	}
	if got := classify(nil); got != "" {
		t.Errorf("no error is %q", got)
	}
}

func TestExplained(t *testing.T) {
	cause := apierrors.NewBadRequest("raw")
	if err := Explained("in plain words", cause); err.Error() != "in plain words" || !errors.Is(err, cause) || !IsPermanent(err) {
		t.Errorf("got %v, which is %q", err, classify(err))
	}
}
