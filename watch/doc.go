// Package watch follows Kubernetes objects for a controller whose interests
// change while it runs.
//
// A [Hub] takes subscriptions by name, label selector or owner. It starts an
// informer with its first subscriber, shares it, and stops it with the last.
// The controller's own writes can be put into the caches at once with
// [Hub.Record], and a lost connection is noticed, reported and made good. The
// package sends nothing but GET requests.
//
// The informers are not client-go's. Those own their store, so nothing can be
// written through it; they retry a lost connection in silence, for up to a
// minute after the server is back; and their first list may be stale, so that a
// miss proves nothing.
package watch
