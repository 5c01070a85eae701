package input

import (
	"context"
)

// WrittenSecret says why the one definition of a request may hold a secret's value, or is empty.
func WrittenSecret(ctx context.Context, r Request) (string, error) {
	set, err := Load(ctx, r)
	if err != nil {
		return "", err
	}
	set.Compile(ctx)
	rgd := set.compiler.Compile(ctx, set.Given()[0])
	if rgd.Graph == nil {
		return "it does not compile, so its secrets cannot be told", rgd.Err
	}
	if place := rgd.Graph.WrittenSecret(); place != "" {
		return place + " may hold a secret's value", nil
	}
	return "", nil
}
