package kube

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// accessReviewPath takes a POST that stores nothing, so every [Access] allows it.
const accessReviewPath = "/apis/authorization.k8s.io/v1/subjectaccessreviews"

// IsAllowed asks the server's authorizer whether a user may do something.
func (c *Client) IsAllowed(ctx context.Context, question authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	ref := Ref{Resource: authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews")}
	reply, err := c.sendJSON(ctx, c.rest.Post(), ref, authorizationv1.SubjectAccessReview{Spec: question})
	if err != nil {
		return false, err
	}
	allowed, _, err := unstructured.NestedBool(reply.Object, "status", "allowed")
	return allowed, err
}
