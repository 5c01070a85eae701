package kube

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// WhoAmI returns the user name that the server authenticates the credentials as.
func (c *Client) WhoAmI(ctx context.Context) (string, error) {
	version := authenticationv1.SchemeGroupVersion
	review := map[string]any{"apiVersion": version.String(), "kind": "SelfSubjectReview"}
	reply, err := c.sendJSON(ctx, c.rest.Post(), Ref{Resource: version.WithResource("selfsubjectreviews")}, review)
	if err != nil {
		return "", fmt.Errorf("asking the API server for your user name: %w", err)
	}
	name, _, err := unstructured.NestedString(reply.Object, "status", "userInfo", "username")
	return name, err
}
