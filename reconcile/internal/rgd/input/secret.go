package input

import (
	"context"
	"slices"
)

// WrittenSecret says why the one definition of a request may hold a secret's value, or is empty.
func WrittenSecret(ctx context.Context, r Request) (string, error) {
	set, err := Load(ctx, r)
	if err != nil {
		return "", err
	}
	// An enclosing graph can make a field of this one secret.
	for _, d := range set.known {
		if slices.Contains(d.Header.Uses, set.Given()[0].Header.GVK) {
			set.compiler.Compile(ctx, d)
		}
	}
	rgd := set.compiler.Compile(ctx, set.Given()[0])
	if rgd.Graph == nil {
		return "it does not compile, so its secrets cannot be told", rgd.Err
	}
	if place := rgd.Graph.WrittenSecret(); place != "" {
		return place + " may hold a secret's value", nil
	}
	return "", nil
}
