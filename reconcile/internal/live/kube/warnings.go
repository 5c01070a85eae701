package kube

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"
)

type warningsKey struct{}

// heldWarnings holds one function for each warning, which masks the warning and passes it on.
type heldWarnings struct {
	mu   sync.Mutex
	held []func(redact func(string) string)
}

// HoldWarnings returns a context that buffers the server's warnings, because they can quote secrets from the
// request. The warnings reach the config's handler only when release is called with a function that masks them.
func HoldWarnings(ctx context.Context) (_ context.Context, release func(redact func(string) string)) {
	w := &heldWarnings{}
	return context.WithValue(ctx, warningsKey{}, w), func(redact func(string) string) {
		w.mu.Lock()
		held := w.held
		w.held = nil
		w.mu.Unlock()
		for _, pass := range held {
			pass(redact)
		}
	}
}

func holdsWarnings(ctx context.Context) bool { return ctx.Value(warningsKey{}) != nil }

// A warningRouter wraps a config's own warning handler, and buffers the warnings of requests under [HoldWarnings].
type warningRouter func(ctx context.Context, code int, agent, text string)

func newWarningRouter(config *rest.Config) warningRouter {
	switch plain := config.WarningHandler; {
	case config.WarningHandlerWithContext != nil:
		return config.WarningHandlerWithContext.HandleWarningHeaderWithContext
	case plain != nil:
		return func(_ context.Context, code int, agent, text string) { plain.HandleWarningHeader(code, agent, text) }
	}
	return rest.WarningLogger{}.HandleWarningHeaderWithContext
}

func (next warningRouter) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	w, holding := ctx.Value(warningsKey{}).(*heldWarnings)
	if !holding {
		next(ctx, code, agent, text)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, func(redact func(string) string) { next(ctx, code, agent, redact(text)) })
}
