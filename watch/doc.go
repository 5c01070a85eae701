// Package watch follows Kubernetes objects for a controller whose interests change while it runs.
//
// A [Hub] takes subscriptions by name, label selector or owner. It starts an informer for its first subscriber, shares it, and
// stops it when the last subscriber leaves. [Hub.Record] puts the controller's own writes into the caches at once. The hub reports
// a lost connection, and catches up when the server is back. The package sends only GET requests.
//
// The informers do not use client-go's Reflector, for two reasons. It retries a refused connection without telling its caller, so
// an outage could not be reported. It also decodes a list as a whole, whereas this package decodes one object at a time.
package watch
