package kube

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"
)

type warningsKey struct{}

// heldWarnings holds, for each warning, the means to pass it on once it can be masked.
type heldWarnings struct {
	mu   sync.Mutex
	held []func(redact func(string) string)
}

// HoldWarnings keeps back the server's warnings about the requests under a context. They
// can quote what was sent, so they reach the config's handler only through release.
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

// A warningRouter stands before the handler that a config came with.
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
